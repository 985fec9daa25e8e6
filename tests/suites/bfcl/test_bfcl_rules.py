"""BFCL's checker, its parser of Python calls, and its aggregate scores."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldcall.dialogues import Call, LiteralError, SampleScore
from goldcall.scoring.stats import Scoreboard
from goldcall.suites.bfcl.checker import check_calls, check_value
from goldcall.suites.bfcl.dataset import AGGREGATES, BfclEntry, DeclaredParameters, ExpectedCall
from goldcall.suites.bfcl.python_calls import parse_python_calls, to_json_value, write_python_calls
from goldcall.suites.bfcl.suite import select_scores
from support import shared, shared_rows

FLOATS = {"type": "array", "items": {"type": "float"}}
DICTS = {"type": "array", "items": {"type": "dict"}}


@pytest.mark.slow
def test_every_verdict_of_bfcls_own_checker(goldcall):
    rows = "conformance/bfcl/verdicts.jsonl"
    ran = goldcall("score", shared(rows), "--suite", "bfcl", "--data", shared("data/bfcl"), "--each")
    lines = [json.loads(line) for line in ran.out.splitlines()]
    assert [line["correct"] for line in lines] == [row["valid"] for row in shared_rows(rows)]
    assert all(line["reason"] and (line["error_class"] is None) == line["correct"] for line in lines)


@pytest.mark.parametrize(
    ("value", "schema", "accepted", "failed_check"),
    [
        ("NEW-york", "string", ["New York"], None),
        ("1.5", "string", ["15"], None),
        ("New York!", "string", ["New York"], "value"),
        ("", "string", ["", "x"], None),
        (3, "float", [3.0], None),
        (10**400, "float", [3.0], "type"),
        (3.0, "integer", [3], "type"),
        (True, "integer", [1], "type"),
        ("x", "integer", ["x"], None),
        ("X", "integer", ["x"], "value"),
        (None, "string", ["", None], None),
        (None, "string", ["x", None], "type"),
        ([1, 2], FLOATS, [[1.0, 2.0]], "type"),
        ([1, 2], FLOATS, [[1.0, 2.0], ""], None),
        ([], FLOATS, [[1.0], ""], None),
        ([2.0, 1.0], FLOATS, [[1.0, 2.0]], "value"),
        ((1.0,), FLOATS, [[1.0]], "type"),
        ((1.0,), FLOATS | {"type": "tuple"}, [[1.0]], None),
        ({"a": "B"}, "dict", [{"a": ["b"], "c": ["", 1]}], None),
        ({}, "dict", [{"a": ["b"]}], "value"),
        ({"a": ["B"]}, "dict", [{"a": [["b"]]}], "value"),
        ([{"a": "B"}], DICTS, [[{"a": ["b"]}]], None),
        (["a"], DICTS, ["", [{"a": ["b"]}]], "value"),
    ],
)
def test_a_value(value, schema, accepted, failed_check):
    assert check_value(value, {"type": schema} if isinstance(schema, str) else schema, accepted) == failed_check


def test_matching_is_greedy_and_says_so():
    declared = DeclaredParameters({"x": {"type": "integer"}})
    entry = BfclEntry(
        "parallel_0", "parallel", [], [], [ExpectedCall("f", {"x": xs}, declared) for xs in ([1, 2], [1])]
    )
    assert check_calls(entry, [Call("f", {"x": 2}), Call("f", {"x": 1})]).status == "right"
    verdict = check_calls(entry, [Call("f", {"x": 1}), Call("f", {"x": 2})])
    assert (verdict.status, verdict.gold, verdict.matched) == ("wrong", 1, (0,))
    assert "claimed by an earlier gold call" in verdict.reason


def test_too_few_calls_show_differences_only_for_a_call_that_is_unclaimed():
    declared = DeclaredParameters({"x": {"type": "integer"}})
    entry = BfclEntry("parallel_0", "parallel", [], [], [ExpectedCall("f", {"x": [x]}, declared) for x in (1, 2)])
    claimed, stray = check_calls(entry, [Call("f", {"x": 1})]), check_calls(entry, [Call("f", {"x": 7})])
    assert (claimed.error_class, claimed.gold, claimed.differences) == ("missing_call", None, ())
    assert (stray.error_class, stray.gold, stray.differences[0].given) == ("missing_call", 0, 7)


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        ("```\nm.g(1, b='x'), f()\n```", [("m.g", {"b": "x"}), ("f", {})]),
        ("[f(a=-2, b=(1, [2.5]), c={'k': None})", [("f", {"a": -2, "b": (1, [2.5]), "c": {"k": None}})]),
        ("[f(a=true, b=x[0], c=..., d=g(1))]", [("f", {"a": "true", "b": "x[0]", "c": "...", "d": "g(1)"})]),
        ("[f(a=g(b=1))]", [("f", {"a": {"g": {"b": 1}}})]),
        ("[f(a=1/4, b=2**10 - 1, c='\\d')]", [("f", {"a": 0.25, "b": 1023, "c": "\\d"})]),
        ("", []),
    ],
)
def test_python_calls(text, calls):
    assert repr([(call.name, call.arguments) for call in parse_python_calls(text)]) == repr(calls)


@pytest.mark.parametrize(
    "text",
    [
        *("Sure: [f(a=1)]", "[f(a=1), 2]", "[f(a=1)]\n[g(b=2)]", "```python\n[f()]\n```", "[f(a={1, 2})]"),
        *("[f(a=10**305 / 10**304)]", "[f(a=1 / 1e999)]"),
        *("[f(a=9**9**9)]", "[f(a=1/0)]", "[f(a='x' * 10**9)]", "[f(a=1 + len('x'))]", "[f(a=lambda: 1)]"),
        *("[f(a={[1]: 2})]", "[f(a='\0')]", "[f(a='\ud800')]", f"[f(a={'9' * 5000})]"),
        *(f"[f(a={'[' * 5000})]", f"[f(a={'-' * 50_000}1)]", f"[f(a={'1+' * 50_000}1)]"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_what_is_no_list_of_calls(text):
    with pytest.raises(LiteralError):
        parse_python_calls(text)


def test_a_reply_is_never_evaluated(tmp_path):
    [call] = parse_python_calls("[f(a=open('made', 'w'))]")
    assert call.arguments == {"a": "open('made', 'w')"}
    assert not (tmp_path / "made").exists()


@given(st.lists(st.sampled_from([*"[](){},:=-*.' ", "f(a=", "1", "1e999", "b''", "1j", "x", "**"])).map("".join))
def test_whatever_is_read_can_be_stored(text):
    with suppress(LiteralError):
        json.dumps([to_json_value(call.arguments) for call in parse_python_calls(text)], allow_nan=False)


def test_written_calls_are_read_back():
    calls = [Call("a.b", {"año": "it's\n", "n": [1.0, {"k": True}]}), Call("c", {})]
    assert repr(parse_python_calls(write_python_calls(calls))) == repr(calls)


def selected_scores(**right_of):
    board = Scoreboard()
    for group, (right, of) in right_of.items():
        for number in range(of):
            tags = [name for name, groups in AGGREGATES.items() if group in groups]
            board.add(group, f"{group}_{number}", [SampleScore("accuracy", number < right)], tags)
    return {score.group: score for score in select_scores(board.scores([*right_of, *AGGREGATES], [("accuracy", None)]))}


def test_aggregates_weigh_categories_or_entries():
    scores = selected_scores(
        irrelevance=(10, 10),
        live_irrelevance=(0, 30),
        **dict.fromkeys(AGGREGATES["live"], (0, 10)) | {"live_multiple": (70, 70)},
    )
    assert (scores["irrelevance_mean"].value, scores["live"].value) == (0.5, 0.7)
    # One category can err only downwards and the other only upwards, so each end is a plain mean too.
    ends = scores["irrelevance"].low / 2, (1 + scores["live_irrelevance"].high) / 2
    assert (scores["irrelevance_mean"].low, scores["irrelevance_mean"].high) == pytest.approx(ends, abs=1e-6)
    assert not {"all", "non_live_python"} & scores.keys()


def test_a_category_without_answers_is_not_a_zero():
    scores = selected_scores(irrelevance=(5, 10), live_irrelevance=(0, 0))
    assert {group: score.value for group, score in scores.items()} == {"irrelevance": 0.5, "live_irrelevance": None}
