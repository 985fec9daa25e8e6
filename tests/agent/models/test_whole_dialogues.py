"""Whole dialogues through `advance` and the real litellm, against a server that refuses what providers refuse."""

import json
import re
from dataclasses import replace
from itertools import pairwise

import msgspec
import pytest

from goldcall.agent import BUILT_IN, ModelAgent, ProviderConfig, ProviderModel
from goldcall.dialogues import Episode, Tool, ToolCalls
from goldcall.step import take_step
from goldcall.suite import new_suite
from support.scripted import format_named, play_out, suite_named, suite_of
from support.server import Answer, Fail, Server, ToolCall, in_turn

CLAUDE = "anthropic/claude-haiku-4-5"
TURNS = """
- user: What is 6 times 7, and what day is it?
- say: One moment.
- call: Calculator
  arguments: {formula: 6*7}
- call: GetToday
- say: It is 42.
- user: Thanks.
- user: Bye.
- say: Bye.
"""
SUM = ToolCall("Calculator", {"formula": "6*7"})
ACTION = 'Action: Calculator\nAction Input: {"formula": "6*7"}'


def openai_violations(body):
    """What a strict chat template, OpenAI or Mistral would refuse."""
    messages = body["messages"]
    if any(message["role"] == "system" for message in messages[1:]):
        yield "late message with the first role"
    if any(one["role"] == other["role"] != "tool" for one, other in pairwise(messages)):
        yield "two turns in a row"
    calls = [call for message in messages for call in message.get("tool_calls") or ()]
    ids = [call["id"] for call in calls]
    if len(set(ids)) < len(ids) or ids != [
        message["tool_call_id"] for message in messages if message["role"] == "tool"
    ]:
        yield "calls and results do not pair up"
    if not all(re.fullmatch(r"[A-Za-z0-9]{9}|call_\d", id_) for id_ in ids):  # the second is this server's own
        yield "bad call id"
    for function in (entry["function"] for entry in (*calls, *body.get("tools", ()))):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", function["name"]):
            yield "bad function name"
        if lacks_items(function.get("parameters")):
            yield "array without items"
        try:
            json.loads(function.get("arguments", "{}"))
        except ValueError:
            yield "arguments are no JSON"


def lacks_items(schema):
    if not isinstance(schema, dict):
        return False
    return ("array" in schema.get("type", ()) and "items" not in schema) or any(map(lacks_items, schema.values()))


def anthropic_violations(body):
    def ids(message, key):
        return [block[key] for block in message["content"] if key in block]

    messages = body["messages"]
    for block in (block for message in messages for block in message["content"]):
        if block["type"] == "text" and not block["text"].strip():
            yield "empty text block"
    for one, other in pairwise([*messages, {"content": []}]):
        if ids(one, "id") != ids(other, "tool_use_id"):
            yield "a tool_use has no tool_result straight after it"


async def converse(format, *answers, suite=None, mode="free", name="test"):
    """The episode, and the requests that the server got."""
    suite, script, refused = suite or suite_of(TURNS), in_turn(*answers, "Done."), []

    def handle(body):
        refused.extend((anthropic_violations if name == CLAUDE else openai_violations)(body))
        return Fail(400, refused[0]) if refused else script(body)

    with Server(handle) as server:
        model = ProviderModel(ProviderConfig(name, server.url.removesuffix("/v1") if name == CLAUDE else server.url))
        try:
            episode = await play_out(Episode(suite.dialogues[0], mode), ModelAgent(model, format_named(format)), suite)
        finally:
            await model.close()
    assert not refused
    return episode, server.requests


@pytest.mark.parametrize("format", BUILT_IN)
@pytest.mark.parametrize("name", ["test", CLAUDE])
async def test_gold_history_is_accepted(format, name):
    episode, requests = await converse(format, mode="teacher", name=name)
    assert len(requests) == len(episode.attempts) == 3
    assert "2025-06-10" in json.dumps(requests[-1]["messages"])


@pytest.mark.parametrize("name", ["test", CLAUDE])
async def test_failed_parallel_and_empty_turns_are_accepted_as_history(name):
    calls = [SUM, ToolCall("Nothing"), ToolCall("Calculator", {"formula": "1/0"})]
    episode, requests = await converse("native", Answer(" ", calls), Answer(calls=[SUM]), *[" "] * 4, name=name)
    assert [attempt.verdict.error_class for attempt in episode.attempts[:3]] == ["invented_api", "wrong_api", "empty"]
    assert "divides by zero" in json.dumps(requests[-1])
    assert "call_2" in json.dumps(requests[-1])  # the provider's ids are kept


async def test_the_bundled_apis_are_accepted_as_tools():
    suite = suite_named("starter")
    dialogue = msgspec.structs.replace(suite.dialogues[0], tools=tuple(suite.dataset.toolsets["assistant"].apis))
    _, requests = await converse("native", suite=new_suite(replace(suite.dataset, dialogues=[dialogue])))
    assert len(requests[0]["tools"]) == len(dialogue.tools)


async def test_awkward_names_and_schemas_are_mapped_there_and_back():
    suite = suite_of(TURNS)
    toolset = suite.dataset.toolsets["assistant"]
    grid = {"properties": {"rows": {"type": "array", "items": {"type": "array"}}, "tags": {"type": ["array", "null"]}}}
    names = ("date.today", "date_today", "x" * 70, "x" * 71)
    apis = {name: replace(toolset.apis["GetToday"], tool=Tool(name, "", grid | {"type": "object"})) for name in names}
    dialogue = msgspec.structs.replace(suite.dialogues[0], tools=names)
    suite = new_suite(replace(suite.dataset, dialogues=[dialogue], toolsets={"assistant": replace(toolset, apis=apis)}))
    _, requests = await converse("native", suite=suite)
    calls = [ToolCall(tool["function"]["name"]) for tool in requests[0]["tools"]]
    episode, _ = await converse("native", Answer(calls=calls), suite=suite)
    turn = episode.attempts[0].turn
    assert [(call.name, result.error) for call, result in zip(turn.calls, turn.results, strict=True)] == [
        (name, None) for name in names
    ]


async def test_provider_specific_fields_go_back_only_to_their_model():
    signed = replace(SUM, extra={"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}})
    episode, requests = await converse("native", Answer(calls=[signed], reasoning="Hmm, a product."))
    assert "c2lnbmVk" in json.dumps(requests[1])
    assert "Hmm, a product." in [message.get("reasoning_content") for message in requests[1]["messages"]]
    with Server(in_turn("Done.")) as server:
        other = ProviderModel(ProviderConfig("other", server.url))
        begun = msgspec.structs.replace(episode, attempts=episode.attempts[:1])
        await take_step(begun, ModelAgent(other, format_named("native")), suite_of(TURNS))
        await other.close()
    assert not re.search("c2lnbmVk|Hmm|echo", json.dumps(server.requests))


@pytest.mark.parametrize(
    ("arguments", "finish", "error_class"),
    [
        ('{"formula": "6*', "", "cut_off"),  # some routers report the cut as tool_calls
        ('{"formula": "6*', "length", "cut_off"),
        ('{"formula": "6*7"}', "length", "cut_off"),
        ("", "length", "cut_off"),
        ("[1]", "", "bad_format"),
        ("null", "", "bad_format"),
    ],
)
async def test_broken_arguments_are_stored_but_never_run_or_sent_back(arguments, finish, error_class):
    answer = Answer(calls=[ToolCall("Calculator", arguments)], finish=finish)
    episode, _ = await converse("native", answer, Answer(calls=[SUM]))
    broken, retried = episode.attempts[:2]
    assert (broken.verdict.error_class, broken.reply.calls[0].arguments) == (error_class, arguments)
    assert not isinstance(broken.turn, ToolCalls)
    assert retried.verdict.status == "right"


@pytest.mark.parametrize("text", [ACTION[:-4], "Action: GetToday", "Action: Calc"])
async def test_a_cut_off_text_call_is_not_run(text):
    episode, _ = await converse("react", Answer(text, finish="length"))
    assert episode.attempts[0].verdict.error_class == "cut_off"


async def test_empty_and_twice_encoded_arguments_are_read():
    calls = [ToolCall("Calculator", json.dumps(SUM.text)), ToolCall("GetToday", "")]
    episode, _ = await converse("native", Answer(calls=calls))
    assert episode.attempts[0].verdict.matched == (0, 1)


async def test_a_hallucinated_result_is_cut_off_but_stored():
    text = f"{ACTION}\nObservation: 4100\nAction: GetToday\nAction Input: {{}}"
    episode, requests = await converse("react", text)
    assert (episode.attempts[0].reply.text, episode.attempts[0].verdict.matched) == (text, (0,))
    assert "4100" not in json.dumps(requests[1])


@pytest.mark.parametrize("format", ["react", "native"])
@pytest.mark.parametrize(
    "answer",
    [Answer("It is 42.", reasoning=ACTION), f"<think>{ACTION}</think>It is 42.", f"{ACTION}</think>It is 42."],
    ids=["field", "tags", "closing tag"],
)
async def test_reasoning_is_neither_run_nor_scored(format, answer):
    attempt = (await converse(format, answer))[0].attempts[0]
    assert (attempt.verdict.error_class, attempt.verdict.rouge_l) == ("no_call", 1)
    assert ACTION in attempt.reply.reasoning + attempt.reply.text


@pytest.mark.parametrize(("name", "error_class"), [("Calculator", None), ("OrderTaxi", "invented_api")])
async def test_a_native_call_left_in_the_text_counts_whatever_its_tool(name, error_class):
    text = f'<tool_call>{{"name": "{name}", "arguments": {{"formula": "6*7"}}}}</tool_call>'
    attempt = (await converse("native", text))[0].attempts[0]
    assert attempt.turn.recovered
    assert attempt.verdict.error_class == error_class


async def test_half_a_surrogate_pair_does_not_end_the_dialogue():
    episode, _ = await converse("native", Answer(calls=[ToolCall("Calculator", '{"formula": "\\ud83d"}')]))
    assert [attempt.verdict.status for attempt in episode.attempts] == ["wrong", "wrong", "unscored"]
