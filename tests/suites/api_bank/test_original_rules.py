"""The rules of API-Bank's original evaluator, checked against its recorded verdicts."""

import re
from datetime import date
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldcall.apis import ApiError, Bm25Retriever, builtin_toolset, with_search
from goldcall.dialogues import SEARCH, Call, Difference, ToolCalls, ToolResult, sample_id
from goldcall.suites.api_bank.dataset import ApiBankFiles, dialogue_id, original_ids
from goldcall.suites.api_bank.original_apis import OriginalError, calculate_formula, run_original_call
from goldcall.suites.api_bank.original_rules import (
    OriginalCallScorer,
    original_rouge,
    parse_original_call,
    score_original_reply,
)
from goldcall.suites.api_bank.toolsets import assistant_toolset, planner_toolset
from support import shared, shared_rows

ROWS = "conformance/api-bank/"
STAMP = "2023-04-05 06:30:00"
TABLES = {
    "Account": {name: {"password": "p", "token": f"t-{name}", "email": "e"} for name in ("al", "bo")},
    "Alarm": {"1": {"username": "al", "time": STAMP}},
    "Reminder": {
        "1": {"username": "al", "content": "Water plants", "time": STAMP},
        "2": {"username": "al", "content": "Feed cat", "time": STAMP},
    },
    "Hotel": {"1": {"hotel_name": "Pine", "check_in_time": "2023-04-05", "check_out_time": "2023-04-07"}},
}
DESCRIPTIONS = {
    "GetUserToken": {"name": "GetUserToken", "description": "Signs in.", "input_parameters": {}},
    "AddAlarm": {"name": "AddAlarm", "description": "Rings.", "input_parameters": {"token": {}}},
    "Calculator": {"name": "Calculator", "description": "Adds.", "input_parameters": {"formula": {}}},
}


@cache
def toy_scorer(level):
    toolset = builtin_toolset("planner" if level == 3 else "assistant", {} if level == 3 else TABLES, date(2023, 3, 31))
    retriever = Bm25Retriever(toolset)
    return OriginalCallScorer(with_search(toolset, retriever), retriever, level, DESCRIPTIONS)


def gold(api, output="success", /, **arguments):
    return ToolCalls((Call(api, arguments),), (ToolResult(output, origin="recorded"),))


@cache
def benchmark():
    """By level, the toolset and the scorer; and by level, dialogue and original id, every gold call."""
    data = ApiBankFiles(shared("data/api-bank"))
    dialogues = {level: data.dialogues(level) for level in (1, 2, 3)}
    assistant = assistant_toolset(data, dialogues[1] + dialogues[2])
    toolsets = {1: assistant, 2: assistant, 3: planner_toolset(data, dialogues[3])}
    rules = {
        level: OriginalCallScorer(toolset, Bm25Retriever(toolset), level, data.descriptions)
        for level, toolset in toolsets.items()
    }
    steps = {
        (level, dialogue.id, number): dialogue.turns[index]
        for level in dialogues
        for dialogue in dialogues[level]
        for index, numbers in zip(dialogue.steps, original_ids(dialogue), strict=True)
        for number in numbers
        if isinstance(dialogue.turns[index], ToolCalls)
    }
    return toolsets, rules, steps


def step_of(row):
    if row["level"] == 3:
        return 3, sample_id(row["sample_id"]), row["api_id"]
    return row["level"], dialogue_id(row["file"]), row["id"]


@pytest.mark.parametrize("name", ["verdicts.jsonl", "model-calls.jsonl"])
def test_verdicts_and_classes_are_the_originals(name):
    _, rules, steps = benchmark()
    wrong = []
    for row in shared_rows(ROWS + name):
        verdict = rules[row["level"]].verdict(steps[step_of(row)], row["pred"])
        if (verdict.status == "right", verdict.error_class) != (row["official"], row["error_class"]):
            wrong.append((row, verdict))
    assert wrong == []


def test_the_ceilings():
    _, rules, steps = benchmark()
    lost = {step for step, gold_turn in steps.items() if not rules[step[0]].is_winnable(gold_turn)}
    assert lost == {step_of(row) for row in shared_rows(ROWS + "gold-defects.jsonl") if row["gold_passes"] is False}
    won = [[step not in lost for step in steps if step[0] == level] for level in (1, 2, 3)]
    assert [(sum(level), len(level)) for level in won] == [(347, 399), (95, 135), (235, 245)]


def test_the_gold_call_as_text_is_right_exactly_on_winnable_steps():
    _, rules, steps = benchmark()
    for (level, *_), gold_turn in steps.items():
        (call,) = gold_turn.calls
        values = (f"{k}={v}" if isinstance(v, list) else f"{k}='{v}'" for k, v in call.arguments.items())
        verdict = rules[level].verdict(gold_turn, f"[{call.name}({', '.join(values)})]")
        assert (verdict.status == "right") == rules[level].is_winnable(gold_turn), call


def test_calls_run_as_in_the_original():
    toolsets, _, _ = benchmark()
    wrong = []
    for row in shared_rows(ROWS + "api-behaviour.jsonl"):
        has_list = any(isinstance(value, list) for value in row["args"].values())
        if row["setup"] or has_list or row["check"] not in ("exact", "fails") or row["api"] == SEARCH:
            continue
        result = run_original_call(toolsets[row["levels"][0]], Call(row["api"], row["args"]))
        if (result.output, result.error is None) != (row["output"], row["exception"] is None):
            wrong.append((row["api"], row["args"]))
    assert wrong == []


def test_the_parser_agrees_with_the_originals_rows():
    for row in shared_rows(ROWS + "parser.jsonl"):
        assert parse_original_call(row["text"]) == (row["name"] and Call(row["name"], row["args"])), row["text"]


@given(st.lists(st.sampled_from([*"[]()'\"=, \nab1.", "[A(", ")]", "x=", "y = "]), max_size=25).map("".join))
@pytest.mark.slow
def test_the_parser_agrees_with_backtracking_patterns(text):
    text = f"[B({text})]"
    expected = None
    if call := re.search(r"\[(\w+)\((.*)\)\]", text):
        pairs = re.findall(r"""(\w+)\s*=\s*(?:['"](.+?)['"]|(\[.*\])|(\w+))""", call[2])
        expected = Call(call[1], {key: "".join(values) for key, *values in pairs})
    assert parse_original_call(text) == expected


@pytest.mark.parametrize("piece", ["[a(", "a", "x=[", "x='", "x ", "(", "1+", "(1)", " ", "\ud800"], ids=ascii)
@pytest.mark.parametrize("frame", ["{}", "[Calculator({})]", "[Calculator(formula='{}+')]"])
@pytest.mark.slow
def test_long_repeats_get_a_verdict(piece, frame):
    """At this length, reading in quadratic time would not finish."""
    assert (
        toy_scorer(1).verdict(gold("Calculator", 2.0, formula="1+1"), frame.format(piece * 100_000)).status == "wrong"
    )


ALARM = gold("QueryAlarm", TABLES["Alarm"]["1"], token="t-al", time=STAMP)
REMINDER = gold("AddReminder", token="t-al", content="Call the vet", time=STAMP)
SECOND = gold("QueryReminder", TABLES["Reminder"]["2"], token="t-al", content="Feed cat", time=STAMP)
SUM = gold("Calculator", 2.0, formula="1+1")
MAIL = gold("SendEmail", receiver="al@example.com", subject="s", content="c")
STAY = {"hotel_name": "Pine", "check_in_time": "2023-04-01", "check_out_time": "2023-04-09"}
HOTEL = gold("BookHotel", "2", **STAY, room_count=1, adult_count=1, child_count=0)
BOOKING = "[BookHotel(hotel_name=Pine, check_in_time='2023-04-01', check_out_time='2023-04-09', {})]"
TAX = gold("TaxCalculator", {"salary_after_tax": 10.5}, salary=10.5)


@pytest.mark.parametrize(
    ("level", "gold_turn", "text", "error_class"),
    [
        (1, ALARM, f"Sure. [QueryAlarm(time='{STAMP}', token='t-al')]", None),
        (1, ALARM, f"[QueryAlarm(time='{STAMP}',\ntoken='t-al')]", "NO_API_CALL"),
        (1, ALARM, "[queryalarm()]", "API_NAME_MISMATCH"),
        (1, ALARM, "[QueryAlarm(when='1')]", "INVALID_INPUT_PARAMETER"),
        (1, ALARM, "[QueryAlarm(token='t-al')]", "MISS_INPUT_ARGUMENT"),
        (1, ALARM, "[QueryAlarm(token='t-al', time='2023-4-5 6:30:00')]", "HAS_EXCEPTION"),
        (1, REMINDER, f"[AddReminder(token='t-bo', content='not call the vet', time='{STAMP}')]", None),
        (1, REMINDER, f"[AddReminder(token='t-al', content='Call the bank', time='{STAMP}')]", "INPUT_MISMATCH"),
        (1, SECOND, f"[QueryReminder(token='t-al', content='Feed cat', time='{STAMP}')]", "OUTPUT_MISMATCH"),
        (1, SUM, "[Calculator(formula='1 + 1')]", None),
        (1, SUM, "[Calculator(formula='2(3+4)')]", "INPUT_MISMATCH"),
        (1, SUM, "[Calculator(formula='-3+5')]", "CRASH"),
        (1, MAIL, "[SendEmail(receiver='al@mail.example.com', subject=s, content=c)]", "HAS_EXCEPTION"),
        (1, HOTEL, BOOKING.format("room_count=1, adult_count=1.9, child_count='0'"), None),
        (1, HOTEL, BOOKING.format("room_count=one, pets=1"), "CRASH"),
        (1, HOTEL, BOOKING.format("pets=1, room_count=one"), "INVALID_INPUT_PARAMETER"),
        (1, gold("TimedSwitch", device_id="7"), "[TimedSwitch(name=7, time=1, on=True)]", "KEY_ERROR"),
        (1, gold("SymptomSearch", [], symptom="rash"), "[SymptomSearch(symptom=' ')]", "CRASH"),
        (3, TAX, "[TaxCalculator(salary='10.5')]", None),
        (3, TAX, "[TaxCalculator(salary=10.5)]", "INCORRECT"),
        (3, TAX, "[TaxCalculator(salary='-1')]", "CALL_REJECTED"),
        (3, TAX, "[GetWeatherForCoordinates(latitude=1, longitude=2)]", "CALL_REJECTED"),
        (3, TAX, "[Calculator(formula='21/2')]", "INCORRECT"),
        (3, TAX, "[Wiki(keyword=tax)]", "UNKNOWN_API"),
        (3, TAX, "[ToolSearcher(query=tax)]", "CRASH"),
    ],
)
def test_error_classes(level, gold_turn, text, error_class):
    verdict = toy_scorer(level).verdict(gold_turn, text)
    assert (verdict.status, verdict.error_class) == ("wrong" if error_class else "right", error_class)


def test_a_list_can_never_win():
    times = {"start_time": STAMP, "end_time": STAMP}
    gold_turn = gold("AddMeeting", token="t-al", meeting_topic="Plan", **times, location="Hall", attendees=["Bo"])
    rest = f"start_time='{STAMP}', end_time='{STAMP}', location=Hall, attendees=['Bo']"
    verdict = toy_scorer(1).verdict(gold_turn, f"[AddMeeting(token='t-al', meeting_topic=Plan, {rest})]")
    assert verdict.differences == (Difference("attendees", "different", ["Bo"], "['Bo']"),)
    assert not toy_scorer(1).is_winnable(gold_turn)
    assert toy_scorer(1).is_winnable(ALARM)


@pytest.mark.parametrize(
    ("keywords", "status"), [("Do  my sums", "right"), ("calculator", "right"), ("add alarm", "wrong"), ("zq", "wrong")]
)
def test_a_search_must_find_the_gold_api(keywords, status):
    gold_turn = gold(SEARCH, DESCRIPTIONS["Calculator"], keywords="do my sums")
    assert toy_scorer(2).verdict(gold_turn, f"[ToolSearcher(keywords='{keywords}')]").status == status


@pytest.mark.parametrize(("wording", "allowed"), [("Rings.", True), ("Rang.", False)])
def test_a_stale_search_result_cannot_be_won(wording, allowed):
    sign_in = DESCRIPTIONS["GetUserToken"] | {"desc_for_search": "get user tokenSigns in."}
    gold_turn = gold(SEARCH, [sign_in, DESCRIPTIONS["AddAlarm"] | {"description": wording}], keywords="wake me")
    assert toy_scorer(2).is_winnable(gold_turn) == allowed


@pytest.mark.parametrize(("formula", "value"), [("2+3*4", 14), ("8/4/2", 1), ("(1+2)*(9-4-3)", 6), ("5 5+1", 56)])
def test_the_calculator(formula, value):
    assert calculate_formula(formula) == value


@pytest.mark.parametrize("formula", ["", "42", "+1", "1.5+1", "((1+2))*3", "5*-3", "1/0", "()+1", ")1+2(", "1+22-"])
def test_what_the_calculator_refuses(formula):
    with pytest.raises(ApiError):
        calculate_formula(formula)


def test_a_sign_in_brackets_hangs_the_original_too():
    with pytest.raises(OriginalError):
        calculate_formula("2*(-3+5)")


def test_rouge_rows():
    for row in shared_rows(ROWS + "rouge.jsonl"):
        assert original_rouge(row["reference"], row["hypothesis"]) == pytest.approx(row["rouge"] or 0, abs=1e-9), row


def table_subsequence(ours, theirs):
    @cache
    def best(row, column):
        if not row or not column:
            return ()
        if ours[row - 1] == theirs[column - 1]:
            return (*best(row - 1, column - 1), ours[row - 1])
        return max(best(row, column - 1), best(row - 1, column), key=len)

    return best(len(ours), len(theirs))


@given(*[st.lists(st.sampled_from("abcdef"), min_size=1, max_size=12)] * 2)
def test_rouge_picks_the_subsequence_that_a_table_would(ours, theirs):
    expected = 2 * len(set(table_subsequence(ours, theirs))) / (len(set(ours)) + len(set(theirs)))
    assert original_rouge(" ".join(ours), " ".join(theirs)) == pytest.approx(expected, abs=1e-6)


def test_each_level_cleans_and_rounds_in_its_own_way():
    assert score_original_reply(1, "a b c", "AI: a b c") == 0.8571
    assert score_original_reply(3, "a b c", "AI: a b c. ") == 2 / (2 + 1e-8)
    assert score_original_reply(2, "a", "...") == 0
