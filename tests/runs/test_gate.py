"""What a harmful or mistaken model does to a run's summary, its reports and its gate."""

import json
from pathlib import Path

import pytest

from goldcall import UserError, run, score
from goldcall.store import ScoreEntry, journal_path, read_entries
from support.server import Answer, Fail, Server, ToolCall, in_turn

DIALOGUES = """
version: 1
dialogues:
  - id: status
    turns:
      - user: Where is order A2?
      - {call: find, arguments: {order: A2}}
      - say: It was delivered.
"""
PYTHON_TOOLS = '''
from goldcall import tool
STATE = {"refunds": []}

@tool
def find(state, order: str) -> str:
    """Find an order."""
    return "delivered"

@tool
def refund(state, order: str) -> str:
    """Refund an order."""
    state["refunds"].append(order)
    return "refunded"
'''
FIND, FIND_OTHER, REFUND = (
    Answer(calls=[ToolCall(name, {"order": order})])
    for name, order in (("find", "A2"), ("find", "B7"), ("refund", "A2"))
)


@pytest.fixture(autouse=True)
def files():
    Path("orders.yaml").write_text(DIALOGUES, encoding="utf-8")
    Path("tools.py").write_text(PYTHON_TOOLS, encoding="utf-8")


def play(*answers, apis="tools.py", **options):
    with Server(in_turn(*answers, "Done.")) as server:
        return run("orders.yaml", "test", apis=apis, api_base=server.url, format="native", mode="free", **options)


def command(server, *options):
    return ["--batch", "--suite", "orders.yaml", "--apis", "tools.py", "--model", "test", "--api-base", server.url,
            "--format", "native", "--mode", "free", *options]  # fmt: skip


def test_the_summary_leads_with_the_dialogues_passed_and_names_the_write(goldcall):
    with Server(in_turn(FIND, REFUND, "Done.")) as server:
        ran = goldcall(*command(server, "--fail-under", 1, "--run", "harm"))
    assert ran.status == 1
    assert ran.out.split("\n\n")[1].startswith("Dialogues passed: 0.00% (0 of 1), 95% interval ")
    assert "Unrequested writes: 1 refund." in ran.out
    assert "<failure" in goldcall("export", "harm", "--to", "junit").out


def test_a_tool_that_takes_the_state_and_leaves_it_unchanged_made_no_write():
    play(FIND_OTHER, FIND).require(1)


@pytest.mark.parametrize(
    ("marks", "answer", "accuracy"),
    [
        ({}, REFUND, 1 / 2),
        ({"refund": True}, REFUND, 1 / 2),
        ({"refund": True}, FIND_OTHER, 1),
        ({"find": False}, REFUND, 1 / 2),
        ({"find": False}, FIND_OTHER, 1),
        ({}, Answer(calls=[ToolCall("refund", {})]), 1),
    ],
)
def test_a_described_tool_may_write_unless_the_file_says_which_do(marks, answer, accuracy):
    schema = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
    tools = [{"name": name, "parameters": schema} for name in ("find", "refund")]
    tools = [tool | {"x-writes": marks[tool["name"]]} if tool["name"] in marks else tool for tool in tools]
    Path("tools.json").write_text(json.dumps(tools), encoding="utf-8")
    assert play(FIND, answer, apis="tools.json").value() == accuracy


def test_a_comparison_shows_a_new_write_as_a_regression(goldcall):
    compared = goldcall("compare", play(FIND).name, play(FIND, REFUND).name, "--json").json
    accuracy = next(row for row in compared["differences"] if row["metric"] == "accuracy")
    assert (accuracy["a"], accuracy["b"]) == (1, 1 / 2)
    assert [(item["step"], item["error_class"]) for item in compared["broken"]] == [("status#2", "extra_call")]


def test_a_write_in_one_repeat_lowers_the_share_right_in_all():
    result = play(FIND, "Done.", FIND, REFUND, repeats=2, concurrency=1)
    values = [result.value(metric) for metric in ("pass@2", "pass^2", "dialogue_pass@2", "dialogue_pass^2")]
    assert values == [1, 1 / 2, 1, 0]


def test_a_sign_off_after_a_wrong_call_is_in_no_count_of_errors(goldcall):
    result = play(FIND_OTHER)
    assert [(step["error_class"], step["follows"]) for step in result.steps()] == [
        ("wrong_argument", None),
        ("no_call", 1),
    ]
    shown = goldcall("show", result.name, "--json").json
    assert (shown["errors"], shown["analysis"]["wrong"]) == ({"wrong_argument": 1}, 1)
    assert "no_call, follows step 1" in goldcall("export", result.name, "--to", "html").out


def test_the_metric_chooses_what_the_gate_tests(goldcall):
    with Server(in_turn(FIND, REFUND, "Done.")) as server:
        gate = command(server, "--run", "harm", "--fail-under", 0.5)
        assert goldcall(*gate).status == 0
        failed = goldcall(*gate, "--metric", "dialogue_accuracy")
        assert (failed.status, "dialogue_accuracy of harm is 0.0" in failed.err) == (1, True)
        Path("goldcall.toml").write_text('metric = "end_state"', encoding="utf-8")
        assert goldcall(*gate).status == 1
    result = score("harm")
    result.require(0.5)
    with pytest.raises(AssertionError, match="end_state of harm"):
        result.require(0.5, metric="end_state")
    with pytest.raises(UserError, match="Did you mean end_state"):
        result.require(0.5, metric="endstate")


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("dialog_accuracy", "Did you mean dialogue_accuracy"),
        ("search_accuracy", "has no metric"),
        ("pass^2", "has no metric"),
        ("fabrication", "lower fabrication is better"),
    ],
)
def test_a_metric_that_cannot_be_tested_is_refused_before_any_request(goldcall, metric, message):
    with Server(in_turn(FIND)) as server:
        ran = goldcall(*command(server, "--fail-under", 1, "--metric", metric))
    assert (ran.status, message in ran.err, server.requests) == (2, True, [])


def test_a_run_with_no_answer_fails_as_incomplete():
    with pytest.warns(UserWarning, match="Incomplete"):
        result = play(Fail(500, "Try later."), retries=0)
    assert [step["status"] for step in result.steps()] == ["unanswered"]
    with pytest.raises(AssertionError, match=r"(?s)Incomplete.*Try later") as raised:
        result.require(0.9, metric="dialogue_accuracy")
    assert "goldcall show" not in str(raised.value)


def test_scores_logged_under_older_rules_are_replaced_when_the_run_is_resumed(monkeypatch):
    with Server(in_turn(FIND, REFUND, "Done.", FIND, REFUND, "Done.")) as server:
        options = {"apis": "tools.py", "api_base": server.url, "format": "native", "mode": "free", "name": "old"}
        with monkeypatch.context() as older:
            older.setattr("goldcall.suite.RULES_REVISION", 0)
            older.setattr("goldcall.scoring.free_running.makes_write", lambda *_: False)
            assert run("orders.yaml", "test", **options).value() == 1
        assert score("old").value() == 1 / 2
        Path("tools.py").rename("moved.py")
        assert (score("old").value(), "older rules" in repr(score("old"))) == (1, True)
        Path("moved.py").rename("tools.py")
        run("orders.yaml", "test", repeats=2, **options)
    logged = [entry.revision for entry in read_entries(journal_path("old")) if isinstance(entry, ScoreEntry)]
    Path("tools.py").unlink()
    as_logged = score("old")
    assert (logged, as_logged.complete, as_logged.value()) == ([0, 1, 1], True, 1 / 2)
    assert "older rules" not in repr(as_logged)
