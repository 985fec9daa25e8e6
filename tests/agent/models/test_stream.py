"""From a provider's response, whole or streamed, to a Reply."""

import json

import msgspec
import pytest

from goldcall.agent.models.litellm import import_litellm
from goldcall.dialogues import NativeCall
from support.providers import CLAUDE, TOOLS, both_routes, both_ways, ollama
from support.server import (
    Answer,
    Chunks,
    ToolCall,
    chunk,
)


@both_routes
@pytest.mark.parametrize(
    "answer",
    [
        Answer(" [Add(a=1)]\nObservation: 你好 \n"),
        Answer("Two calls.", [ToolCall("Add", {"a": 1, "b": "x y"}), ToolCall("Now")], reasoning="Let me see now."),
        Answer("Cut sho", finish="length"),
        Answer("again" * 120),
    ],
    ids=["text", "calls", "cut", "repetitive"],
)
async def test_streamed_and_whole_answers_give_the_same_reply(rig, name, answer):
    same = rig(answer, name=name)
    whole, streamed = await same.ask(tools=TOOLS), await same.ask(tools=TOOLS, stream=True)
    assert whole == streamed
    assert (whole.text, whole.reasoning, whole.cut_off) == (answer.text, answer.reasoning, answer.finish == "length")
    assert whole.calls == tuple(NativeCall(call.name, call.text, f"call_{n}") for n, call in enumerate(answer.calls))
    assert (same.shown(), same.shown("reasoning")) == (answer.text, answer.reasoning)
    assert [bool(body.get("stream")) for body in same.bodies] == [False, True]


@both_ways
@pytest.mark.parametrize(
    ("answer", "text", "reasoning"),
    [
        (Answer("<think>Add?</think> Yes."), " Yes.", "Add?"),
        (Answer("Add?</think> Yes."), "Add?</think> Yes.", ""),
        (Answer("Yes.", extra={"reasoning": "Add?"}), "Yes.", "Add?"),
    ],
)
async def test_reasoning_in_its_other_forms(rig, stream, answer, text, reasoning):
    reply = await rig(answer).ask(stream=stream)
    assert (reply.text, reply.reasoning) == (text, reasoning)


@both_ways
@pytest.mark.parametrize(("name", "key"), [("gpt-5.4-mini", "gpt-5.4-mini"), (CLAUDE, "claude-haiku-4-5")])
async def test_a_known_model_has_a_cost(rig, stream, name, key):
    reply = await rig(Answer("Hi", usage=(1000, 100)), name=name).ask(stream=stream)
    price = import_litellm().model_cost[key]
    assert reply.usage.cost == pytest.approx(
        1000 * price["input_cost_per_token"] + 100 * price["output_cost_per_token"]
    )


def piece(index, arguments, name=None, id=None):
    return chunk({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, '{"a":', "A", "x"), piece(0, "1}"), piece(0, '{"b":', "B", "y"), piece(0, "2}")],
        [piece(0, '{"a":', "A", "x"), piece(1, '{"b":', "B", "y"), piece(0, "1}"), piece(1, "2}")],
        [piece(0, '{"a":', "A", "x"), piece(0, '{"b":', "B", "y"), piece(0, "1}", "A", "x"), piece(0, "2}", "B", "y")],
        [piece(0, '{"a":1}', "A"), piece(0, '{"b":2}', "B")],
    ],
    ids=["all index 0", "interleaved", "ids and names repeated", "no ids"],
)
async def test_parallel_calls_are_gathered_from_a_stream(rig, pieces):
    reply = await rig(Chunks([*pieces, chunk({}, "tool_calls"), "[DONE]"])).ask(tools=TOOLS, stream=True)
    assert [(call.name, call.arguments) for call in reply.calls] == [("A", '{"a":1}'), ("B", '{"b":2}')]


async def test_half_a_character_cannot_spoil_the_stored_reply(rig):
    halves = [chunk({"content": "a\ud83d"}), chunk({"content": "\ude00b\ud83d"}), chunk({}, "stop"), "[DONE]"]
    reply = await rig(Chunks(halves)).ask(stream=True)
    assert json.loads(msgspec.json.encode(reply))["text"] == "a😀b\ufffd"


@both_ways
@pytest.mark.parametrize(
    ("arguments", "finish", "limit", "cut_off"),
    [
        ('{"a": 1}', "length", None, True),
        ('{"a": "unfini', "tool_calls", None, True),
        ('{"a": "repaired"}', "tool_calls", 20, True),
        ('{"a": 1', "tool_calls", 500, False),
        ("{a: 1}", "tool_calls", None, False),
        ("", "tool_calls", None, False),
    ],
)
async def test_a_cut_call_is_marked_and_never_repaired(rig, stream, arguments, finish, limit, cut_off):
    answer = Answer(calls=[ToolCall("Add", arguments)], finish=finish, usage=(9, 20))
    reply = await rig(answer).ask(tools=TOOLS, stream=stream, max_tokens=limit)
    assert (reply.cut_off, reply.calls[0].arguments) == (cut_off, arguments)


@both_routes
async def test_reasoning_that_spends_the_budget_is_cut_off_and_not_retried(rig, name):
    spent = rig(Answer(reasoning="First I should", finish="length"), name=name)
    reply = await spent.ask(max_tokens=50, stop=["\nObservation"])
    assert (reply.cut_off, reply.text, len(spent.bodies)) == (True, "", 1)
    assert "cut off at 50 tokens: raise max_tokens" in reply.notes[-1]


@both_routes
@both_ways
async def test_an_empty_answer_is_retried(rig, name, stream):
    shy = rig(Answer(None, usage=(10, 1)), Answer(" \n", usage=(10, 2)), Answer("Hi", usage=(10, 3)), name=name)
    reply = await shy.ask(stream=stream)
    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("Hi", 30, 6)
    assert reply.notes == ("Asked again twice after an empty answer.",)
    assert shy.shown() == ("Hi" if stream else "")


async def test_an_answer_that_stays_empty_is_returned_empty(rig):
    mute = rig(Answer(None))
    reply = await mute.ask()
    assert (reply.text, reply.calls, len(mute.bodies)) == ("", (), 4)


async def test_ollama_is_given_room_for_the_prompt(rig):
    local = rig(ollama("Hi"), ollama("Hi", read=20_000), name="ollama_chat/qwen")
    await local.ask(tools=TOOLS)
    sent, reply = await local.exchange([{"role": "user", "content": "word " * 20_000}])
    await local.ask()
    assert [body["options"]["num_ctx"] for body in local.bodies] == [8192, 65536, 65536]
    assert (sent.settings, reply.notes, local.bodies[0]["tools"]) == ({"num_ctx": 65536}, (), TOOLS)


async def test_a_prompt_that_the_server_shortened_is_flagged(rig):
    reply = await rig(Answer("Hi", usage=(2048, 1))).ask([{"role": "user", "content": "word " * 8000}])
    assert "read 2048 of about 10000 prompt tokens" in reply.notes[0]
