"""Gold calls that break their schema, and gold calls that are scripted to fail."""

import json

import pytest

from goldcall.dialogues import FileError
from goldcall.reports.items import item_scores
from goldcall.runs.stored import StoredRun
from goldcall.selection import open_suite
from support import make_settings
from support.custom_dialogues import own_suite
from support.custom_tools import calls, live_tools, played, results, suite_over, verdicts, write
from support.scripted import format_named, means, suite_of

WEATHER = {
    "name": "weather",
    "description": "The weather.",
    "x-writes": True,
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}, "days": {"type": "integer", "maximum": 7}},
        "required": ["city"],
    },
}
ROME, OSLO = "[weather(city='Rome')]", "[weather(city='Oslo')]"


def scores(suite, episode):
    return means(suite.scorer.scores(episode, format_named("bracket")))


@pytest.mark.parametrize("outcome", ["", ", result: warm", ", error: refused"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("{cty: Rome}", "cty"), ("{}", "needs city"), ("{city: [Rome]}", "must be text"), ("{city: Rome, days: 9}", "7")],
)
def test_a_gold_call_that_breaks_its_schema_is_refused(goldcall, arguments, cause, outcome):
    call = f"{{call: weather, arguments: {arguments}{outcome}}}"
    write("a.yaml", f"version: 1\ndialogues:\n- id: a\n  turns:\n  - user: Rome?\n  - {call}\n")
    write("tools.json", [WEATHER])
    for command in (("--batch", "--model", "gold", "--suite", "a.yaml"), ("data", "check", "a.yaml")):
        ran = goldcall(*command, "--apis", "tools.json")
        assert ran.status == 2
        assert "a.yaml, line 6" in ran.out + ran.err and cause in ran.out + ran.err


def test_it_is_refused_over_python_tools_and_bundled_tools_too():
    with pytest.raises(FileError, match="'K' is not one of"):
        own_suite("\n- user: Rome?\n- {call: weather, arguments: {city: Rome, unit: K}, result: warm}")
    with pytest.raises(FileError, match="no parameter word"):
        suite_of("\n- user: Hm?\n- {call: Wiki, arguments: {word: Rome}, result: A city}")


def logged(*arguments):
    messages = [{"role": "user", "content": "Rome?"}]
    for number, given in enumerate(arguments):
        call = {"id": f"c{number}", "type": "function", "function": {"name": "weather", "arguments": json.dumps(given)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": "warm"})
    write("log.json", {"messages": messages, "tools": [WEATHER]})
    return open_suite(make_settings(suite="log.json"))


def test_in_a_chat_log_the_step_is_not_scored(goldcall):
    suite = logged({"cty": "Rome"}, {"city": "Rome"})
    assert "not scored: 1" in suite.dataset.note
    episode = played(suite, "No.", ROME, mode="teacher")
    assert verdicts(episode) == ["unscored", "right"] and "cty" in episode.attempts[0].verdict.reason
    assert scores(suite, episode)["dialogue_accuracy"] == 1
    checked = goldcall("data", "check", "log.json", "--json")
    assert checked.status == 0 and "cty" in checked.json["warnings"][0]["cause"]


def test_free_running_the_logs_corrected_call_is_the_one_to_match():
    suite = logged({"cty": "Rome"}, {"city": "Rome"})
    assert scores(suite, played(suite, ROME))["dialogue_accuracy"] == 1
    assert verdicts(played(suite, OSLO))[0] == "wrong_argument"


def test_free_running_a_call_in_the_place_of_an_invalid_one_is_neither_right_nor_wrong():
    suite = logged({"city": "Rome"}, {"cty": "Oslo"})
    episode = played(suite, ROME, OSLO)
    assert verdicts(episode) == ["right", "unscored", "unscored"]
    assert [scores(suite, episode)[metric] for metric in ("accuracy", "dialogue_accuracy")] == [1, 1]
    assert scores(suite, played(suite, OSLO))["accuracy"] == 0
    only_invalid = logged({"cty": "Rome"})
    assert scores(only_invalid, played(only_invalid, ROME)).keys() == {"fabrication"}


def test_free_running_a_report_puts_no_score_on_an_invalid_call(goldcall):
    logged({"cty": "Rome"}, {"city": "Rome"})
    goldcall("--batch", "--model", "gold", "--suite", "log.json", "--mode", "free", "--run", "r")
    run = StoredRun("r")
    [episode] = run.episodes()
    [item] = [item for item in item_scores(run, episode) if item.api]
    assert (item.value, item.step, item.error_class) == (1, 2, None)


OUTAGE = "\n- user: Book Roma.\n- {call: book, arguments: {place: Roma}, error: 503 down}"
BOOK = "[book(place='Roma')]"


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_a_gold_error_reaches_the_model_and_the_call_has_no_effect(mode):
    suite = own_suite(OUTAGE + "\n- {call: book, arguments: {place: Roma}}")
    episode = played(suite, BOOK, BOOK, mode=mode)
    failed, retried = results(episode)
    assert (failed.error, retried.output["id"]) == ("503 down", 1)
    assert scores(suite, episode)["dialogue_accuracy"] == 1


def test_a_model_that_gives_up_where_gold_tries_again_fails():
    suite = own_suite(OUTAGE + "\n- {call: book, arguments: {place: Roma}}")
    scored = scores(suite, played(suite, BOOK))
    assert (scored["accuracy"], scored["end_state"]) == (0.5, 0)


def test_the_error_lasts_and_only_a_matching_call_gets_it():
    suite = own_suite(OUTAGE)
    episode = played(suite, BOOK, BOOK)
    assert [result.error for result in results(episode)] == ["503 down"] * 2
    assert scores(suite, episode)["dialogue_accuracy"] == 1
    episode = played(suite, "[book(place='Pisa')]")
    assert results(episode)[0].error is None and scores(suite, episode)["end_state"] == 0


def test_a_bundled_tool_gives_the_gold_error_too():
    suite = suite_of("\n- user: Sum?\n- {call: Calculator, arguments: {formula: 1+2}, error: Busy}")
    episode = played(suite, "[Calculator(formula='2+1')]")
    assert (results(episode)[0].error, verdicts(episode)[0]) == ("Busy", "right")


def test_a_live_call_that_is_scripted_to_fail_is_not_sent():
    page = "call: page, arguments: {person: Ann}"
    dialogue = f"{{version: 1, dialogues: [{{id: a, turns: [user: Page Ann, {{{page}, error: Busy}}]}}]}}"
    episode = played(suite_over(live_tools(), dialogue, allow_live=True), "[page(person='Ann')]")
    assert (results(episode)[0].error, verdicts(episode)[0], calls()) == ("Busy", "right", [])
