"""Gold calls that cannot be worked out: finding them, and what verdicts and summaries say."""

import json
from collections import Counter
from datetime import date
from pathlib import Path

import pytest

from goldcall.apis import builtin_toolset
from goldcall.dialogues import AssistantMessage, Call, Dialogue, ToolCalls, ToolResult, UserTurn
from goldcall.suites.api_bank.faulty_gold import find_faults
from support import shared
from support.scripted import suite_named

TOOLSET = builtin_toolset("assistant", {}, date(2023, 3, 31))


def faults(call, *before, mode="teacher", tools=None):
    turns = (*before, ToolCalls((call,), (ToolResult("success"),)))
    return find_faults(Dialogue("one", turns, (call.name,) if tools is None else tools, "assistant"), TOOLSET, mode)


@pytest.mark.parametrize(
    ("said", "moment", "given"),
    [
        ("May 3rd at 7 pm", "2023-05-03 19:00:00", True),
        ("the 3rd of May 2021, at noon", "2021-05-03 12:00:00", True),
        ("tomorrow at 6:15 a.m.; today is 2022-12-31", "2023-01-01 06:15:00", True),
        ("Friday; today is 2023.5.2", "2023-05-05 00:00:00", True),
        ("20 minutes before 3pm on May 3", "2023-05-03 14:40:00", True),
        ("May 3rd at 7 pm", "2023-05-03 07:00:00", False),
        ("May 3rd at 7 pm", "2023-05-04 19:00:00", False),
        ("May 3rd at 7 pm", "2020-05-03 19:00:00", False),
        ("tomorrow at 7 pm", "2023-05-03 19:00:00", False),
    ],
)
def test_a_time_must_be_named_or_follow_from_one(said, moment, given):
    assert (not faults(Call("AddAlarm", {"time": moment}), UserTurn(said))) is given


def test_only_the_missing_values_are_named():
    [fault] = faults(Call("GetUserToken", {"username": "kim", "password": "k1"}), UserTurn("I am Kim, k12.")).values()
    assert fault == ("value not given", "nothing earlier gives password='k1'")


def test_gold_s_own_messages_give_a_value_only_under_teacher_forcing():
    call, before = Call("PlayMusic", {"music_name": "Jolene"}), (UserTurn("Play."), AssistantMessage("Jolene, then."))
    assert (len(faults(call, *before)), len(faults(call, *before, mode="free"))) == (0, 1)


def test_a_free_running_model_can_search_for_an_api_that_gold_never_found():
    call = Call("GetToday", {})
    assert (faults(call, tools=())[0].kind, faults(call, tools=(), mode="free")) == ("API not shown", {})


@pytest.mark.parametrize(("mode", "by_level"), [("teacher", [15, 17, 21]), ("free", [18, 10, 21])])
def test_the_counts_that_the_manual_gives(mode, by_level):
    suite = suite_named("api-bank")
    groups = Counter(each.group for each in suite.dialogues for _ in find_faults(each, suite.toolset(each), mode))
    assert list(groups.values()) == by_level


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_a_run_reports_the_faulty_calls_that_it_met(goldcall, mode):
    suite = ("--suite", "api-bank", "--data", shared("data/api-bank"), "--only", "level-3-3[56]")
    summary = goldcall("--batch", *suite, "--model", "gold", "--mode", mode, "--run", "r", "--json").json
    assert summary["tables"] == {"faulty gold calls": {"value not given": {"right": 3}}}
    assert "faulty gold calls" in goldcall("show", "r").out


def test_a_miss_stays_wrong_and_its_verdict_blames_gold(goldcall):
    row = {"sample_id": 27, "api_id": 7, "pred": "[Calculator(formula='70+80+90')]"}
    Path("rows.jsonl").write_text(json.dumps(row), encoding="utf-8")
    options = ("score", "rows.jsonl", "--suite", "api-bank", "--data", shared("data/api-bank"))
    each, summary = goldcall(*options, "--each").json, goldcall(*options, "--json").json
    assert "The gold call is at fault: nothing earlier gives formula='30 / 3'." in each["reason"]
    assert summary["tables"]["faulty gold calls"] == {
        "value not given": {"wrong": 12},
        "unsigned longitude": {"wrong": 9},
    }
    assert {(score["value"], score["n"]) for score in summary["scores"] if score["metric"] == "accuracy"} == {(0, 245)}
