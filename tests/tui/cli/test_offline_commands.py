"""`score`, `parse`, `search`, `formats` and `data fetch`, run in this process."""

import io
import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from goldcall.agent import BUILT_IN, built_in_template
from goldcall.dialogues import download
from goldcall.tui import main
from support import shared
from support.file_server import pin_files, serving


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def goldcall(monkeypatch, capsys):
    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["goldcall", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def score(goldcall):
    def run(rows, *options):
        Path("rows.jsonl").write_text(lines(rows))
        return goldcall("score", "rows.jsonl", "--suite", "api-bank", "--data", shared("data/api-bank"), *options)

    return run


def prompts(name):
    return json.loads(shared(f"data/api-bank/test-data/{name}.json").read_bytes())


def figures(outcome, metric):
    scores = outcome.rows[0]["scores"]
    return {s["rules"]: (s["value"], s["n"]) for s in scores if (s["group"], s["metric"]) == ("all", metric)}


TODAY = {"file": "GetToday-level-3-1.jsonl", "id": 2, "pred": "[GetToday()]"}


@pytest.mark.parametrize(
    ("text", "hint"),
    [('<tool_call>{"name": "GetToday"}</tool_call>', "--format json"), ("[TOOL_CALLS]GetToday{}", "own syntax")],
)
def test_predictions_without_a_readable_call_get_a_warning(score, text, hint):
    warnings = score([TODAY | {"pred": text}], "--each").err
    assert "No call could be read" in warnings
    assert hint in warnings


@pytest.mark.parametrize(("text", "status"), [("[TOOL_CALLS]GetToday{}", 2), ("I cannot.", 0)])
def test_a_misread_file_gets_no_score_unless_its_format_is_named(score, text, status):
    rows = [TODAY | {"pred": text}]
    ran = score(rows, "--json")
    assert (ran.status, bool(ran.out)) == (status, not status)
    assert score(rows, "--format", "bracket").status == 0


def test_many_answers_without_a_call_are_taken_for_an_unknown_syntax(score):
    due = prompts("level-1-api")[:10]
    rows = [{"file": row["file"], "id": row["id"], "pred": f"CALL tool WITH {n}"} for n, row in enumerate(due)]
    assert (score(rows).status, score([row | {"pred": ""} for row in rows]).status) == (2, 0)


@pytest.mark.slow
def test_the_datas_own_answers_score_100_percent_and_reach_the_original_rules_ceiling(score):
    rows = [{"file": row["file"], "id": row["id"], "pred": row["expected_output"]} for row in prompts("level-1-api")]
    outcome = score(rows, "--json")
    assert (outcome.status, outcome.err) == (0, "")
    assert figures(outcome, "accuracy") == {"corrected": (1, 389), "original": (round(347 / 399, 6), 399)}
    assert figures(outcome, "rouge_l") == {}


@pytest.mark.slow
def test_level_3_replies_are_found_by_their_reference(score):
    rows = [{"output": row["output"], "pred": row["output"]} for row in prompts("level-3-batch-inf-response")]
    assert figures(score(rows[10:], "--json"), "rouge_l") == {"corrected": (0.8, 50), "original": (0.8, 50)}


def test_leaving_rows_out_cannot_raise_a_score(score):
    rows = [{"sample_id": 0, "api_id": 1, "pred": "[QueryMeeting(user_name='John')]"}]
    outcome = score(rows, "--json")
    assert figures(outcome, "accuracy") == dict.fromkeys(("corrected", "original"), (round(1 / 245, 6), 245))
    assert figures(outcome, "dialogue_accuracy")["corrected"] == (0, 50)
    assert "244 steps are missing" in outcome.err


def test_missing_steps_are_reported_under_a_judge_too(score):
    outcome = score([TODAY], "--judge", "local", "--json")  # no verdict is uncertain, so the judge is never loaded
    assert outcome.status == 0
    assert "steps are missing" in outcome.err


@pytest.mark.parametrize(("rules", "error_class"), [("corrected", "empty"), ("original", "NO_API_CALL")])
def test_each_scores_every_row_by_itself(score, rules, error_class):
    rows = [TODAY, TODAY | {"pred": None, "note": 1}, {"output": "a b c d", "pred": "a b"}]
    right, wrong, reply = score(rows, "--each", "--rules", rules).rows
    assert (right["correct"], right["error_class"]) == (True, None)
    assert (wrong["correct"], wrong["error_class"]) == (False, error_class)
    assert reply == {"rouge_l": pytest.approx(2 / 3)}


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], [], "no predictions"),
        ([TODAY, TODAY], [], "line 2: step 2 of GetToday-level-3-1 is at rows.jsonl, line 1 too"),
        ([TODAY | {"id": 9}], [], "line 1: GetToday-level-3-1 has no step 9"),
        ([TODAY | {"id": True}], [], "id must be a whole number"),
        ([TODAY | {"file": "GetTodya-level-3-1"}], [], "Did you mean GetToday-level-3-1"),
        ([TODAY | {"pred": ["x"]}], [], "pred must be"),
        ([TODAY], ["--level", "1"], "which --level leaves out"),
        ([{"sample_id": 0, "api_id": 5, "pred": ""}], [], "api_id goes from 0 to 4"),
        ([{"output": "Not gold's.", "pred": ""}], [], "none of level 3's gold replies"),
        ([TODAY], ["--rules", "original", "--format", "json"], "only bracket calls"),
    ],
)
def test_bad_predictions_are_refused_with_the_cause(score, rows, options, message):
    outcome = score(rows, *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_parse_each(goldcall):
    rows = [
        {"format": "bracket", "text": "[A(b='\\ud800', c=[1])]"},
        {"Format": "ReAct", "Text": "Final Answer: Hi"},
        {"format": "json", "text": '{"name": "A", "arguments": {'},
    ]
    call, reply, malformed = goldcall("parse", "--each", stdin=lines(rows)).rows
    assert call == {"calls": [{"name": "A", "arguments": {"b": "\ud800", "c": [1]}}]}
    assert reply == {"reply": True}
    assert malformed["malformed"]
    assert "cannot be read" in malformed["reason"]


def test_parse_takes_plain_text_too(goldcall):
    assert goldcall("parse", stdin="Action: A").rows == [{"calls": [{"name": "A", "arguments": {}}]}]


@pytest.mark.parametrize("row", ['{"format": "xml", "text": ""}', '{"format": "json"}', "[A()]"])
def test_parse_names_the_bad_line(goldcall, row):
    outcome = goldcall("parse", "--each", stdin='{"text": "Hi"}\n' + row)
    assert outcome.status == 2
    assert "standard input, line 2" in outcome.err


def test_search_gives_a_list_for_each_query(goldcall):
    assert goldcall("search", "set an alarm", "qqq", "--top", 1, "--json").rows == [["AddAlarm"], []]
    assert "FlightSearch" in goldcall("search", "flights", "--level", 3).out


def test_search_evaluates_the_retriever_on_golds_queries(goldcall):
    [report] = goldcall("search", "--evaluate", "--json").rows
    scores = {each["metric"]: each["value"] for each in report["scores"] if each["group"] == "all"}
    assert 0.5 < scores["hit@1"] <= scores["ndcg@5"] <= scores["hit@5"]


@pytest.mark.parametrize("arguments", ["search", "search x --evaluate", "search x --search off", "formats paper"])
def test_bad_usage(goldcall, arguments):
    outcome = goldcall(*arguments.split())
    assert (outcome.status, outcome.out) == (2, "")


def test_formats_prints_each_template_as_it_is(goldcall):
    assert goldcall("formats").out.split() == [*BUILT_IN, "paper"]
    assert [goldcall("formats", name).out for name in BUILT_IN] == [built_in_template(name).source for name in BUILT_IN]


def test_data_fetch_verifies_checksums_and_resumes(goldcall, home, monkeypatch):
    files = {"a.json": b"one", "test-data/b.json": b"two"}
    monkeypatch.setattr(download, "_RETRY_DELAYS", (0,))
    with serving(files | {"a.json": b"eno"}) as mirror:
        pin_files(monkeypatch, "api-bank", files, f"{mirror.url}/no")
        refused = goldcall("data", "fetch", "api-bank", "--mirror", mirror.url)
        mirror.files = files
        fetched = goldcall("data", "fetch", "api-bank", "--mirror", mirror.url)
    assert (refused.status, fetched.status) == (2, 0)
    assert "a.json" in refused.err
    folder = Path(fetched.out.strip())
    assert home in folder.parents
    assert {path: (folder / path).read_bytes() for path in files} == files


def test_a_level_that_was_asked_for_and_has_no_rows_is_wrong(score):
    row = {"file": "Calculator-level-1-1.jsonl", "id": 0, "pred": "[Calculator(formula='(5+6)*3')]"}
    ran = score([row], "--level", 1, "--level", 2, "--rules", "corrected", "--json")
    assert json.loads(ran.out)["errors"] == {"missing": 389 + 119 - 1}
