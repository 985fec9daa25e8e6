"""An answer that is endless, too long or not even text is one wrong step, in every suite and under both rules."""

import json

import pytest

import goldcall as api
from goldcall.agent import write_call
from goldcall.dialogues import MAX_REPLY, Reply
from goldcall.scoring.judge import read_choice
from goldcall.scoring.values import same_value
from goldcall.suites.ctooleval.scorer import contains_value, read_grade
from support import shared
from support.bfcl import write_data, write_rows
from support.scripted import suite_named
from support.toolbench import write_queries

ENDLESS = "[a(" * 100_000
SURROGATE = "[a\ud800(b='\udfff')] [a(b='\ud800')]"
PADDING = " " * MAX_REPLY
REPLIES = {"endless": ENDLESS, "too long": "Done." + PADDING, "surrogate": SURROGATE}


@pytest.mark.parametrize("reply", REPLIES)
@pytest.mark.parametrize(
    "name",
    [
        *("bfcl", "stabletoolbench"),
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in ("starter", "api-bank", "multiapi", "multiapi-style", "ctooleval-style")
        ),
    ],
)
def test_in_a_run(name, reply, tmp_path):
    options = {"limit": 1}
    if name == "bfcl":
        options |= {"data": write_data(tmp_path), "group": "simple_python"}
    elif name == "stabletoolbench":
        options |= {"data": write_queries(1)}
    elif name in ("api-bank", "multiapi"):
        options |= {"data": shared(f"data/{name}")}
    answers = iter([REPLIES[reply]])
    format = "paper" if name in ("api-bank", "bfcl") else "bracket"
    result = api.run(name, lambda _: next(answers, "Done."), format=format, name="run", concurrency=1, **options)
    assert result.to_json()["complete"]
    assert result.steps()[0]["status"] == "wrong"
    assert api.score("run").to_json()["scores"] == result.to_json()["scores"]


@pytest.mark.parametrize("rules", ["corrected", "original"])
def test_in_api_banks_files(goldcall, rules):
    dialogue = suite_named("api-bank").by_id["Calculator-level-1-1"]
    right, said = write_call(dialogue.calls[0]), dialogue.turns[dialogue.steps[1]].text
    calls = [right, ENDLESS, right + PADDING, SURROGATE, right.replace("='", "='\ud800")]
    replies = [said, ENDLESS, said + PADDING, "\ud800"]
    rows = [
        {"file": dialogue.id, "id": id_, "pred": text} for id_, texts in enumerate([calls, replies]) for text in texts
    ]
    options = ("--suite", "api-bank", "--data", shared("data/api-bank"), "--level", 1, "--rules", rules, "--each")
    lines = map(json.loads, goldcall("score", write_rows("rows.jsonl", rows), *options).out.splitlines())
    assert [line.get("correct", line.get("rouge_l")) for line in lines] == [True, *[False] * 4, 1, 0, 0, 0]


def test_in_bfcls_files(goldcall, tmp_path):
    deep = '{"side": ' + "[" * 900 + "]" * 900 + "}"
    due = [ENDLESS, "[geo.area(side=3)]" + PADDING, "[geo.area(side='\\ud800')]", SURROGATE, [{"geo_area": deep}]]
    rows = [{"id": "simple_python_0", "result": each} for each in due]
    # Where no call is due, BFCL passes what it cannot read. It could read these.
    rows += [{"id": "irrelevance_0", "result": f"[geo.area(side='{'x' * size}')]"} for size in (300_000, MAX_REPLY)]
    options = ("--suite", "bfcl", "--data", write_data(tmp_path), "--group", "simple_python", "--group", "irrelevance")
    lines = goldcall("score", write_rows("rows.json", rows), *options, "--each").out.splitlines()
    assert [json.loads(line)["correct"] for line in lines] == [False] * len(rows)


@pytest.mark.parametrize(
    "text",
    ["a" * 300_000, "verdict:" * 50_000, "Verdict: solved" + "_" * 200_000 + "?", "a" + "\u0301\u0316" * 200_000],
    ids=["letters", "labels", "underscores", "combining marks"],
)
@pytest.mark.slow
def test_texts_that_would_take_minutes_if_the_time_were_quadratic(text):
    assert not contains_value(text, 5)
    assert not same_value("Call John", text, "prose")
    assert read_choice(Reply(text), ("first", "second")) is None
    assert read_grade(Reply(text)) is None
