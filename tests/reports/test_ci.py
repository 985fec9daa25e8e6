"""What changed between two runs, the regression gate, and the baseline file."""

import shutil
from pathlib import Path

import pytest

from goldcall.store import journal_path
from support.server import Answer, Server, ToolCall
from support.stored import NO_ANSWER, store_run

TOOLS = '''
from pathlib import Path
from goldcall import tool

Path("loaded").touch()

@tool
def find_order(number: int) -> dict:
    """Find an order.

    Args:
        number: Its number.
    """
    return {"customer": "Private Person"}
'''
DIALOGUES = """
version: 1
dialogues:
  - {id: one, turns: [{user: Where is 1?}, {call: find_order, arguments: {number: 1}}]}
  - {id: two, turns: [{user: Where is 2?}, {call: find_order, arguments: {number: 2}}]}
"""
WRONG = "[find_order(number=77)]"


@pytest.fixture(autouse=True)
def files():
    Path("tools.py").write_text(TOOLS, encoding="utf-8")
    Path("own.yaml").write_text(DIALOGUES, encoding="utf-8")


def store(name, answers=None, **settings):
    store_run(name, answers, suite="own.yaml", apis="tools.py", **settings)


def edit(name, old, new):
    Path(name).write_text(Path(name).read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def fails(*repeats):
    return {"one#1" + f"@{repeat}" * (repeat > 1): WRONG for repeat in repeats}


@pytest.mark.parametrize("a_is", ["a", "base.json"])
@pytest.mark.parametrize(
    ("a", "b", "status", "words"),
    [
        ({}, {}, 0, "No regression: 2 dialogues"),
        ({"answers": {"two#1": WRONG}}, {"answers": fails(1)}, 1, "fail in b: 1 (one)"),  # the scores are equal
        ({"answers": fails(1)}, {"answers": fails(1)}, 0, "No regression"),
        ({"only": ("two",)}, {"answers": fails(1)}, 0, "No regression"),
        ({}, {"only": ("two",)}, 1, "have no score in b: 1 (one)"),
        ({}, {"answers": {"one#1": NO_ANSWER}}, 3, "b is incomplete"),
        ({}, {"answers": fails(1) | {"two#1": NO_ANSWER}}, 1, "b is incomplete"),
        ({}, {"answers": fails(2), "repeats": 3}, 1, "fail in b: 1 (one)"),
        ({"answers": fails(1), "repeats": 3}, {"answers": fails(1, 2), "repeats": 3}, 0, "already flaky"),
        ({"answers": fails(1), "repeats": 3}, {"answers": fails(1)}, 0, "already flaky"),
        ({"answers": fails(1), "repeats": 2}, {"answers": fails(1, 2), "repeats": 2}, 1, "fail in b: 1 (one)"),
    ],
)
def test_the_gate(goldcall, a_is, a, b, status, words):
    store("a", **a)
    store("b", **b)
    goldcall("baseline", "a", "--out", "base.json")
    ran = goldcall("compare", a_is, "b", "--fail-on-regression", "--json")
    assert (ran.status, words in ran.err) == (status, True), ran.err
    assert ran.json["differences"]


def test_an_edited_dialogue_that_fails_does_not_slip_through(goldcall):
    store("a")
    edit("own.yaml", "Where is 1?", "And 1?")
    store("b", fails(1))
    ran = goldcall("compare", "a", "b", "--fail-on-regression")
    assert (ran.status, "one#1 (edited)" in ran.out, goldcall("compare", "a", "b").status) == (1, True, 0)


def test_a_baseline_works_elsewhere_and_holds_nothing_local(goldcall, tmp_path, monkeypatch):
    store("a", {"two#1": WRONG}, api_base="http://user:hunter2@127.0.0.1:9/v1")
    store("b", fails(1))
    direct = goldcall("compare", "a", "b", "--json").json
    goldcall("baseline", "a", "--out", "base.json")
    text = Path("base.json").read_text(encoding="utf-8")
    assert [part for part in (tmp_path.name, "hunter2", "127.0.0.1", "Private", "=77", "is 77") if part in text] == []

    shutil.copy(journal_path("b"), "b.jsonl")
    Path("loaded").unlink()
    monkeypatch.setenv("GOLDCALL_HOME", str(tmp_path / "empty"))
    ran = goldcall("compare", "base.json", "b.jsonl", "--fail-on-regression", "--json")
    assert (ran.status, ran.json["settings"], ran.json["diffs"]) == (1, {}, [])
    assert ran.json["differences"] == direct["differences"]
    assert not Path("loaded").exists()


def test_a_bad_baseline_is_refused(goldcall):
    store("a", {"one#1": NO_ANSWER})
    assert "incomplete" in goldcall("baseline", "a", "--out", "base.json").err
    assert not Path("base.json").exists()
    for text, words in [("{\n<<<<", "line 2"), ("[]", "not a baseline"), ('{"version": 9}', "a newer goldcall")]:
        Path("base.json").write_text(text, encoding="utf-8")
        ran = goldcall("compare", "base.json", "a", "--fail-on-regression")
        assert (ran.status, words in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "removed"),
    [
        ("{% block descriptions %}\nfind_order:\n  description: Be brief.\n{% endblock %}", []),
        ("{% block result %}\nBe brief. {{ result }}\n{% endblock %}", ["Observation: {{ result | json }}"]),
        ("Be brief.", ["Final Answer: your message", "The user says:"]),
    ],
)
def test_compare_does_not_show_an_inherited_block_as_removed(goldcall, text, removed):
    Path("own.jinja").write_text(f'{{% set syntax = "react" %}}\n{text}\n', encoding="utf-8")
    store("a", format="react")
    store("b", format="own.jinja")
    diffs = {diff["name"]: diff["lines"] for diff in goldcall("compare", "a", "b", "--json").json["diffs"]}
    watched = ["Final Answer: your message", "The user says:", "Observation: {{ result | json }}"]
    assert [line for line in watched if f"-{line}" in diffs["template"]] == removed
    assert any(line.startswith("+") and "Be brief." in line for line in diffs["template"])
    assert goldcall("compare", "a", "b").out.startswith("own.yaml · ")


def test_compare_shows_what_changed_and_why_a_dialogue_regressed(goldcall):
    def run(name, number):
        with Server(lambda body: Answer(calls=[ToolCall("find_order", {"number": number})])) as server:
            model = ("--model", "test", "--api-base", server.url, "--price", "1,1", "--mode", "teacher")
            own = ("--suite", "own.yaml", "--apis", "tools.py", "--only", "one", "--system", "system.txt")
            assert goldcall("--batch", *own, *model, "--run", name).status == 0

    Path("system.txt").write_text("Be kind.\nUse the number as given.\n", encoding="utf-8")
    run("a", 1)
    edit("system.txt", "Use the number as given.", "Guess.")
    edit("tools.py", "Its number.", "Any number.")
    run("b", 77)
    result = goldcall("compare", "a", "b", "--json").json
    assert {diff["name"]: diff["lines"] for diff in result["diffs"]} == {
        "system prompt": [" Be kind.", "-Use the number as given.", "+Guess."],
        "tool find_order": [
            "-parameters.number.description: Its number.",
            "+parameters.number.description: Any number.",
        ],
    }
    (regressed,) = result["regressed_dialogues"]
    assert (regressed["step"], "77" in regressed["reason"]) == ("one#1", True)
    assert result["usage"]["a"]["cost"] == goldcall("show", "a", "--json").json["usage"]["cost"] > 0
    text = goldcall("compare", "a", "b").out
    places = [
        text.index(part)
        for part in (
            "100.0 points below",
            "Dialogues passed: 100.0% → 0.0%",
            regressed["cause"],
            "+Guess.",
            "Per dialogue: tokens",
        )
    ]
    assert (places == sorted(places), "one text" in text) == (True, False)
