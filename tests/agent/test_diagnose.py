import re

import pytest
from msgspec.structs import replace

from goldcall.agent import Observation, Template, built_in_template, diagnose, estimate_tokens, from_template
from goldcall.dialogues import (
    SEARCH,
    Attempt,
    Call,
    Episode,
    NativeCall,
    Reply,
    Request,
    Tool,
    ToolCalls,
    ToolResult,
    Usage,
    UserTurn,
    Verdict,
)
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import observe
from goldcall.suites.api_bank.suite import PaperFormat
from support import shared_rows

TIME = {"type": "string", "description": "When it rings, as hours and minutes on a 24-hour clock. " * 20}
ALARM = Tool("SetAlarm", "Sets an alarm.", {"type": "object", "properties": {"time": TIME}})
OBSERVATION = Observation((UserTurn("Wake me at 7."),), (ALARM,), wants="call")
MINE = """{% set syntax = "react" %}
{% block system %}{{ tools | json }}
Thought: your reasoning
Action: API_NAME
Action Input: {"key1": "value1", "when": <the hour>}{% endblock %}
{% block result %}{{ name }} gave back {{ result | json }}{% endblock %}"""


def format_of(name, examples=1):
    if name == "paper":
        return PaperFormat(lambda dialogue, turn: "Write [ApiName(key1='value1')].\nUser: Wake me at 7.")
    return from_template(name, Template(MINE, name) if name == "mine" else built_in_template(name), examples)


def causes(name, reply, observation=OBSERVATION, examples=1, status="wrong"):
    format, reply = format_of(name, examples), Reply(reply) if isinstance(reply, str) else reply
    attempt = Attempt(
        "d", 0, "m", name, format.request(observation), reply, format.read(reply, observation), Verdict(status, "")
    )
    return diagnose(attempt, observation, format)


@pytest.mark.parametrize(
    ("name", "reply", "kind", "evidence"),
    [
        ("bracket", "[API_NAME(time='7:00')]", "placeholder", "API_NAME"),
        ("paper", "[SetAlarm(time='value1')]", "placeholder", "value1"),
        ("json", '{"name": "SetAlarm", "arguments": {"key1": "7:00"}}', "placeholder", "“key1” from"),
        ("react", "Thought: x\nAction: the API's name", "placeholder", "the API's name"),
        ("react", "Final Answer: Your message.", "placeholder", "Your message"),
        ("mine", "Thought: your reasoning\nAction: SetAlarm", "placeholder", "your reasoning"),
        ("mine", 'Action: SetAlarm\nAction Input: {"time": <the hour>}', "placeholder", "the hour"),
        ("react", 'Action: SetAlarm\nAction Input: {"time": "RX4471"}', "example", "RX4471"),
        ("bracket", "[SetAlarm(time='out for delivery')]", "example", "out for delivery"),
        ("bracket", "Yes, your parcel is out for delivery.", "example", "your parcel"),
        ("native", Reply(calls=(NativeCall("TrackParcel", "{}"),)), "example", "TrackParcel"),
        ("react", "[SetAlarm(time='7:00')]", "other_format", "in the bracket format, but react"),
        ("bracket", '<tool_call>{"name": "SetAlarm", "arguments": {}}', "other_format", "in the json format"),
        ("json", "Action: SetAlarm\nAction Input: {}", "other_format", "in the react format"),
        ("react", "Action: SetAlarm(time='7:00')", "other_format", "“SetAlarm(time='7:00')”"),
        ("bracket", "I will call Wake(hour=7)\nnow", "other_format", "“Wake(hour=7)”"),
        ("react", "[TOOL_CALLS]SetAlarm[ARGS]{}", "other_format", "in its own syntax"),
        ("paper", "[SetAlarm]", "other_format", "“[SetAlarm]”"),
        ("react", "Action: SetAlarm\nAction Input: {}\nObservation: it is set", "invented_result", "it is set"),
        ("bracket", "[SetAlarm()] -> success", "invented_result", "success"),
        ("json", 'Result of SetAlarm: "success"', "invented_result", "success"),
        ("mine", "SetAlarm gave back 200", "invented_result", "200"),
        ("bracket", Reply("[SetAlarm(time='7", cut_off=True, usage=Usage(9, 8)), "cut_off", "after 8 tokens, at “[Set"),
        ("react", Reply("<think>Hmm", cut_off=True), "cut_off", "before any answer"),
        ("json", Reply("I can do that.\n" * 5, cut_off=True), "cut_off", "“I can do that.” 5 times"),
    ],
)
def test_a_cause_is_named_with_its_evidence(name, reply, kind, evidence):
    (cause,) = causes(name, reply)
    assert cause.kind == kind
    assert evidence in cause.explanation
    assert not causes(name, reply, status="right")


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("react", 'Thought: I have what the API needs.\nAction: Wake\nAction Input: {"number": "7", "year": 2023}'),
        ("react", "Final Answer: Do you mean 7 (in the morning)? SetAlarm needs to know."),
        ("bracket", "[SetAlarm(time='7:00' "),
        ("bracket", "<think>Not ApiName(key1='value1').\nObservation: none</think>Which day?"),
        ("json", '{"name": "SetAlarm", "arguments": {"name": "conversation"}}'),
        ("json", Reply('{"name": "SetAlarm", "arguments": {}} and th', cut_off=True)),
        ("native", "[SetAlarm(time='8:00')]"),
    ],
)
def test_an_ordinary_mistake_has_no_cause(name, reply):
    assert causes(name, reply) == []


def test_what_the_conversation_holds_is_not_copied_or_hallucinated():
    asked = replace(OBSERVATION, history=(UserTurn("Label it value1, for RX4471."),))
    assert not causes("bracket", "[SetAlarm(time='value1', label='RX4471')]", asked)
    answered = replace(
        OBSERVATION, history=(*OBSERVATION.history, ToolCalls((Call("SetAlarm", {}),), (ToolResult("it is set"),)))
    )
    assert not causes("react", 'Observation: "it is set"', answered)


def test_a_placeholder_is_named_again_after_it_failed_once():
    failed = ToolCalls((Call("ApiName", {}),), (ToolResult(error="There is no API called ApiName."),))
    assert (
        causes("bracket", "[ApiName()]", replace(OBSERVATION, history=(*OBSERVATION.history, failed)))[0].kind
        == "placeholder"
    )


def test_only_the_examples_that_were_shown_count():
    searching = replace(OBSERVATION, tools=(replace(ALARM, name=SEARCH),))
    assert causes("bracket", f"[{SEARCH}(keywords='track a parcel')]", searching)[0].kind == "example"
    assert [len(causes("bracket", "[RenewLoan()]", examples=count)) for count in (1, 2)] == [0, 1]
    advice = [causes("bracket", "[ApiName()]", examples=count)[0].advice for count in (0, 1)]
    assert ["--examples 1" in text for text in advice] == [True, False]


def test_tools_were_dropped_if_the_tokens_read_cover_only_the_messages():
    request = format_of("native").request(OBSERVATION)
    whole, messages = estimate_tokens(request), estimate_tokens(replace(request, tools=[]))

    def kinds(read, name="native", calls=()):
        return [cause.kind for cause in causes(name, Reply("Sorry.", calls=calls, usage=Usage(read)))]

    assert kinds(messages + 20) == ["tools_dropped"]
    assert kinds(whole * 4 // 5) == kinds(0) == kinds(messages // 3) == kinds(messages, "react") == []
    assert kinds(messages, calls=(NativeCall("SetAlarm", "{}"),)) == []


def test_the_estimate_counts_bytes_of_messages_and_tools():
    english, chinese = (Request([{"role": "user", "content": letter * 400}]) for letter in "a天")
    assert estimate_tokens(chinese) == 3 * estimate_tokens(english) == 300
    assert estimate_tokens(replace(english, tools=[{"description": "a" * 400}])) > 200


@pytest.mark.slow
@pytest.mark.parametrize("name", ["react", "bracket", "json", "native"])
def test_gold_turns_show_no_cause(name):
    suite, format = open_suite(Settings()), format_of(name)
    for dialogue in suite.dialogues[::3]:
        for step, index in enumerate(dialogue.steps):
            observation = observe(Episode(dialogue, "teacher", start=step), suite)
            assert causes(name, format.write(dialogue.turns[index], observation), observation) == [], dialogue.id


@pytest.mark.slow
def test_a_real_model_is_caught_each_time_it_copies_and_only_then():
    copied = re.compile(r"""api_?name(?!:)|["'( ](?:key|value)[12]|: your reasoning""", re.IGNORECASE)
    rows = shared_rows("conformance/parser/small-model-outputs.jsonl")
    for row in rows:
        name = row["format"].partition("-")[0].replace("react", "mine")  # the wording that the model was shown
        kinds = [cause.kind for cause in causes(name, row["text"])]
        assert ("placeholder" in kinds) == bool(copied.search(row["text"])), row["text"]
    assert sum(bool(copied.search(row["text"])) for row in rows) > 50


@pytest.mark.slow
def test_a_word_of_combining_marks_is_diagnosed_in_linear_time():
    """In quadratic time this would take many minutes."""
    assert causes("react", "\u0301" * 300_000) == []
