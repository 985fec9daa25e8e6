"""The cause that one wrong step shows by itself, where it lies in the prompt or the format."""

import re
from datetime import date

import pytest
from msgspec.structs import replace

from goldcall.agent import Observation, Template, built_in_template, estimate_tokens, from_template
from goldcall.apis import Api, Toolset
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Attempt,
    Call,
    Dialogue,
    Episode,
    NativeCall,
    Reply,
    Request,
    Tool,
    ToolCalls,
    ToolResult,
    Usage,
    UserTurn,
)
from goldcall.reports.causes import explain_step
from goldcall.suite import Dataset, new_suite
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


def cause(name, reply, observation=OBSERVATION, examples=1):
    """The cause of a reply where gold sets an alarm."""
    format, reply = format_of(name, examples), Reply(reply) if isinstance(reply, str) else reply
    gold = ToolCalls((Call("SetAlarm", {"time": "7:00"}),), (ToolResult("ok"),))
    dialogue = Dialogue("d", (*observation.history, gold), ("SetAlarm",), "t")
    toolset = Toolset({"SetAlarm": Api(ALARM, lambda *_, **__: "ok")}, {}, date(2025, 6, 10))
    suite = new_suite(Dataset(name="s", dialogues=[dialogue], toolsets={"t": toolset}))
    episode, turn = Episode(dialogue, "teacher", start=len(dialogue.steps) - 1), format.read(reply, observation)
    verdict = suite.scorer.verdict(episode, turn, reply)
    attempt = Attempt("d", episode.start, "m", name, format.request(observation), reply, turn, verdict)
    return explain_step(suite, episode, attempt)


@pytest.mark.parametrize(
    ("name", "reply", "evidence"),
    [
        ("bracket", "[API_NAME(time='7:00')]", "placeholder.*API_NAME"),
        ("paper", "[SetAlarm(time='value1')]", "placeholder.*value1"),
        ("json", '{"name": "SetAlarm", "arguments": {"key1": "7:00"}}', "placeholder.*key1"),
        ("react", "Thought: x\nAction: the API's name", "placeholder.*the API's name"),
        ("react", "Final Answer: Your message.", "placeholder.*Your message"),
        ("mine", 'Action: SetAlarm\nAction Input: {"time": <the hour>}', "placeholder.*the hour"),
        ("react", 'Action: SetAlarm\nAction Input: {"time": "RX4471"}', "example.*RX4471"),
        ("bracket", "[SetAlarm(time='out for delivery')]", "example.*out for delivery"),
        ("bracket", "[SetAlarm(time='7:00', postcode='BW1')]", "example.*postcode"),
        ("react", "Final Answer: No, your alarm is not out for delivery.", "example.*out for delivery"),
        ("native", Reply(calls=(NativeCall("TrackParcel", "{}"),)), "example.*TrackParcel"),
        ("react", "[SetAlarm(time='7:00')]", "in the bracket syntax"),
        ("bracket", '<tool_call>{"name": "SetAlarm", "arguments": {}}', "in the json syntax"),
        ("json", "Action: SetAlarm\nAction Input: {}", "in the react syntax"),
        ("bracket", "I will call Wake(hour=7)\nnow", "plain code"),
        ("react", "[TOOL_CALLS]SetAlarm[ARGS]{}", "own syntax"),
        ("paper", "[SetAlarm]", "plain code"),
        ("json", 'Result of SetAlarm: "success"', "Hallucinates.*success"),
        ("mine", "SetAlarm gave back 200", "Hallucinates.*200"),
        ("bracket", Reply("[SetAlarm(time='7", cut_off=True, usage=Usage(9, 8)), "token limit"),
        ("react", Reply("<think>Hmm", cut_off=True), "while reasoning"),
        ("json", Reply("I can do that.\n" * 5, cut_off=True), "Repeats itself.*I can do that"),
        ("react", "Final Answer: When should it ring?", "Asks the user"),
        ("react", "Final Answer: Shall I go ahead?", "confirmation"),
        ("react", "Final Answer: I'm unable to set alarms.", "Refuses"),
        ("react", "Final Answer: Your alarm has been set. Anything else?", "Says that it is done"),
        ("bracket", "[SetAlarm(time='7 AM')]", "another format"),
    ],
)
def test_a_cause_is_named_with_its_evidence(name, reply, evidence):
    assert re.search(evidence, cause(name, reply).text)


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("react", "Thought: I have what the API needs.\nAction: Wake\nAction Input: {}"),
        ("mine", 'Thought: your reasoning\nAction: SetAlarm\nAction Input: {"time": "8:15"}'),
        ("bracket", "<think>Not ApiName(key1='value1').\nObservation: none</think>Good night."),
        ("json", Reply('{"name": "SetAlarm", "arguments": {"time": "9:00"}} and th', cut_off=True)),
        ("native", "[SetAlarm(time='8:00')]"),
        ("bracket", "[SetAlarm(time='7:00')]"),
    ],
)
def test_an_ordinary_mistake_has_no_cause_and_nor_has_a_right_step(name, reply):
    assert cause(name, reply) is None


def test_what_the_conversation_holds_is_not_copied():
    asked = replace(OBSERVATION, history=(UserTurn("Label it value1, for RX4471."),))
    for value in ("value1", "RX4471"):
        assert "elsewhere in the user's message" in cause("bracket", f"[SetAlarm(time='{value}')]", asked).text


def after_error(name, error):
    failed = ToolCalls((Call(name, {}),), (ToolResult(error=error),))
    return replace(OBSERVATION, history=(*OBSERVATION.history, failed, AssistantMessage("Oh."), UserTurn("Again.")))


def test_repeating_a_tools_error_is_not_copying_the_instructions():
    error = "Each item of devices must be an object."
    assert cause("react", f"Final Answer: {error}", after_error("SetAlarm", error)) is None


def test_a_placeholder_is_named_again_after_it_failed_once():
    assert "placeholder" in cause("bracket", "[ApiName()]", after_error("ApiName", "No API called ApiName.")).text


def test_only_the_examples_that_were_shown_count():
    searching = replace(OBSERVATION, tools=(replace(ALARM, name=SEARCH),))
    assert "example" in cause("bracket", "[SetAlarm(time='track a parcel')]", searching).text
    assert [bool(cause("bracket", "[RenewLoan()]", examples=count)) for count in (1, 2)] == [False, True]
    changes = [cause("bracket", "[ApiName()]", examples=count).suggestion.settings for count in (0, 1)]
    assert changes == [{"examples": 1}, {}]


def test_tools_were_dropped_if_the_tokens_read_cover_only_the_messages():
    request = format_of("native").request(OBSERVATION)
    whole, messages = estimate_tokens(request), estimate_tokens(replace(request, tools=[]))

    def is_dropped(read, name="native", calls=()):
        return "too few prompt tokens" in str(cause(name, Reply("Sorry.", calls=calls, usage=Usage(read))))

    assert is_dropped(messages + 20)
    assert not any(
        [is_dropped(whole * 4 // 5), is_dropped(0), is_dropped(messages // 3), is_dropped(messages, "react")]
    )
    assert not is_dropped(messages, calls=(NativeCall("SetAlarm", "{}"),))


def test_the_estimate_counts_bytes_of_messages_and_tools():
    english, chinese = (Request([{"role": "user", "content": letter * 400}]) for letter in "a天")
    assert estimate_tokens(chinese) == 3 * estimate_tokens(english) == 300
    assert estimate_tokens(replace(english, tools=[{"description": "a" * 400}])) > 200


@pytest.mark.slow
def test_a_real_model_is_said_to_copy_a_placeholder_only_when_it_does():
    copied = re.compile(r"""api_?name(?!:)|["'( ](?:key|value)[12]|: your reasoning""", re.IGNORECASE)
    caught = 0
    for row in shared_rows("conformance/parser/small-model-outputs.jsonl"):
        name = row["format"].partition("-")[0].replace("react", "mine")  # the wording that the model was shown
        if "Copies a placeholder" in str(cause(name, row["text"])):
            caught += 1
            assert copied.search(row["text"]), row["text"]
    assert caught > 50


@pytest.mark.slow
def test_a_word_of_combining_marks_is_read_in_linear_time():
    """In quadratic time this would take many minutes."""
    assert cause("react", "\u0301" * 300_000) is None
