"""Requests that a model refuses in part, and the fields that it wants back."""

import asyncio

import pytest

from goldcall.agent.models.base import ModelError
from goldcall.dialogues import NativeCall
from support.providers import CLAUDE, HELLO, TOOLS, WITH_SYSTEM, both_ways
from support.server import (
    Answer,
    Chunks,
    Drop,
    Fail,
    Raw,
    ToolCall,
)


def refusing(*names):
    def handler(body):
        refused = [name for name in names if name in body]
        return (
            Fail(400, f"Unsupported parameter: '{refused[0]}' is not supported with this model.") if refused else "ok"
        )

    return handler


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "System role not supported"),
        Fail(500, "jinja2.exceptions.TemplateError: System role not supported"),
        Fail(400, "Conversation roles must alternate user/assistant/user/assistant/..."),
        Fail(400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
    ],
)
async def test_a_refused_system_message_moves_into_the_first_user_turn(rig, refusal):
    strict = rig(lambda body: refusal if body["messages"][0]["role"] == "system" else "ok")
    for _ in range(2):
        sent, reply = await strict.exchange(WITH_SYSTEM)
        assert sent.messages == strict.bodies[-1]["messages"] == [{"role": "user", "content": "Be brief.\n\nHello"}]
        assert "system message" in reply.notes[0]
    assert len(strict.bodies) == 3


async def test_a_user_turn_that_is_refused_after_a_result_moves_into_it(rig):
    call = {"id": "call00000", "type": "function", "function": {"name": "Add", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "call00000", "content": "3"}
    messages = [*HELLO, {"role": "assistant", "tool_calls": [call]}, result, {"role": "user", "content": "Reply now."}]
    refusal = Fail(400, "Unexpected role 'user' after role 'tool'")
    strict = rig(lambda body: refusal if body["messages"][-1]["role"] == "user" else "ok")
    sent, reply = await strict.exchange(messages)
    assert sent.messages[2:] == strict.bodies[-1]["messages"][2:] == [result | {"content": "3\n\nReply now."}]
    assert "after a result" in reply.notes[0]


@pytest.mark.parametrize("callers", [3, pytest.param(64, marks=pytest.mark.slow)])
async def test_refused_parameters_are_left_out_by_requests_at_once_and_after(rig, callers):
    picky = rig(refusing("stop", "temperature", "max_tokens"))
    settings = {"stop": ["x"], "temperature": 0, "max_tokens": 9, "seed": 1}
    for sent, reply in await asyncio.gather(*(picky.exchange(**settings) for _ in range(callers))):
        assert (sent.settings, len(reply.notes)) == ({"max_completion_tokens": 9, "seed": 1}, 3)
    before = len(picky.bodies)
    await picky.ask(**settings)
    assert picky.bodies[before:] == [{"model": "qwen", "messages": HELLO, "max_completion_tokens": 9, "seed": 1}]
    assert picky.waits == []


async def test_a_parameter_that_litellm_cannot_send_is_noted(rig):
    sent, reply = await rig("ok", name="anthropic/claude-haiku-5-5").exchange(
        max_tokens=9, temperature=0.5, cache_control=None
    )
    assert (sent.settings, reply.notes) == ({"max_tokens": 9}, ("The model refuses temperature, so it was left out.",))


async def test_an_adaptation_that_did_not_help_is_forgotten(rig):
    quoting = Fail(400, "Invalid message in {'temperature': 0, 'messages': []}")
    model = rig(quoting, quoting, "ok")
    with pytest.raises(ModelError):
        await model.ask(temperature=0)
    assert (await model.exchange(temperature=0))[0].settings == {"temperature": 0}


@pytest.mark.parametrize("parameter", ["stream", "stream_options"])
async def test_a_server_that_refuses_streaming_still_feeds_the_display(rig, parameter):
    plain = rig(refusing(parameter))
    assert (await plain.ask(stream=True)).text == plain.shown() == "ok"


async def test_a_known_reasoning_model_is_sent_no_stop(rig):
    known = rig("ok", name=CLAUDE)
    sent, _ = await known.exchange(stop=["\nObservation"])
    assert "stop" not in sent.settings
    assert "stop_sequences" not in known.bodies[0]


@both_ways
@pytest.mark.parametrize("stopped", [Answer(reasoning="I expect"), Answer("<think>I expect")])
async def test_a_model_stopped_in_its_reasoning_is_retried_without_stop(rig, stream, stopped):
    thinker = rig(lambda body: stopped if "stop" in body else Answer("Done", reasoning="I expect an Observation"))
    for _ in range(2):
        sent, reply = await thinker.exchange(stop=["Observation"], stream=stream)
        assert (reply.text, sent.settings) == ("Done", {})
    assert ["stop" in body for body in thinker.bodies] == [True, False, False]


async def test_a_reasoned_answer_is_kept_though_stop_was_sent(rig):
    thinker = rig(Answer("Done", reasoning="Easy"))
    await thinker.ask(stop=["Observation"])
    await thinker.ask(stop=["Observation"])
    assert ["stop" in body for body in thinker.bodies] == [True, False]


def history(echo):
    call = {"id": "call_0", "type": "function", "function": {"name": "Add", "arguments": "{}"}}
    return [
        *HELLO,
        {"role": "assistant", "content": None, "tool_calls": [call], "echo": echo},
        {"role": "tool", "tool_call_id": "call_0", "content": "3"},
    ]


@both_ways
async def test_provider_specific_fields_go_back_only_to_their_model(rig, stream):
    signed = {"extra_content": {"google": {"thought_signature": "signed"}}}
    details = {"reasoning_details": [{"type": "reasoning.encrypted", "data": "sealed"}]}
    own = rig(Answer(calls=[ToolCall("Add", extra=signed)], reasoning="Add them.", extra=details), "3")
    other = rig("3", name="llama")
    messages = history({"qwen": (await own.ask(tools=TOOLS, stream=stream)).echo})
    sent, _ = await own.exchange(messages, TOOLS)
    await other.ask(messages, TOOLS)
    back = own.bodies[1]["messages"][1]
    assert (back["reasoning_content"], back["reasoning_details"]) == ("Add them.", details["reasoning_details"])
    assert back["tool_calls"][0]["extra_content"] == signed["extra_content"]
    assert "echo" not in back
    assert "echo" not in sent.messages[1]
    assert not any(word in str(other.bodies) for word in ("echo", "signed", "sealed", "Add them"))
    assert "extra_content" not in messages[1]["tool_calls"][0]


@both_ways
async def test_anthropic_gets_its_thinking_back(rig, stream):
    claude = rig(Answer(calls=[ToolCall("Add")], reasoning="Add them up."), "3", name=CLAUDE)
    await claude.ask(history({CLAUDE: (await claude.ask(tools=TOOLS, stream=stream)).echo}), TOOLS)
    block = claude.bodies[1]["messages"][1]["content"][0]
    assert block == {"type": "thinking", "thinking": "Add them up.", "signature": "signed"}


@both_ways
async def test_gemini_gets_its_thought_signature_back(rig, stream):
    parts = [{"functionCall": {"name": "Add", "args": {"a": 1}}, "thoughtSignature": "c2lnbmVk"}]
    body = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 4, "totalTokenCount": 13},
    }
    name = "gemini/gemini-3.5-flash"
    gemini = rig(Chunks([body]) if stream else Raw(body), name=name)
    reply = await gemini.ask(tools=TOOLS, stream=stream)
    assert (reply.calls[0].arguments, reply.usage.input_tokens, gemini.waits) == ('{"a": 1}', 9, [])
    await gemini.ask(history({name: reply.echo}), TOOLS, stream=stream)
    assert [part.get("thoughtSignature") for part in gemini.bodies[1]["contents"][1]["parts"]] == ["c2lnbmVk"]


@pytest.mark.slow
@both_ways
async def test_openais_responses_route_gets_its_reasoning_back(rig, stream):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_a", "name": "Add", "arguments": '{"a": 1}'}
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6-luna", "status": "completed"}
    body |= {"output": [thought, call], "usage": {"input_tokens": 9, "output_tokens": 4, "total_tokens": 13}}
    events = [
        {"type": "response.output_item.done", "output_index": 0, "item": thought},
        {"type": "response.output_item.added", "output_index": 1, "item": call | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "output_index": 1, "item_id": "fc_1", "delta": '{"a": 1}'},
        {"type": "response.output_item.done", "output_index": 1, "item": call},
        {"type": "response.completed", "response": body},
    ]
    name = "openai/responses/gpt-6-luna"
    gpt = rig(*([Chunks(events[:3]), Chunks(events)] if stream else [Drop(), Raw(body)]), name=name)
    reply = await gpt.ask(tools=TOOLS, stream=stream)
    assert (reply.calls, len(gpt.waits)) == ((NativeCall("Add", '{"a": 1}', "call_a"),), 1)
    assert reply.usage.cost
    await gpt.ask(history({name: reply.echo}), TOOLS, stream=stream)
    assert [item["encrypted_content"] for item in gpt.bodies[-1]["input"] if item["type"] == "reasoning"] == ["sealed"]


async def test_reasoning_is_not_sent_back_to_a_server_that_refuses_it(rig):
    refusal = Fail(400, "property 'reasoning_content' is unsupported")
    picky = rig(lambda body: refusal if "reasoning_content" in str(body) else "3")
    reply = await picky.ask(history({"qwen": {"reasoning_content": "Add them."}}), TOOLS)
    assert (reply.text, len(reply.notes)) == ("3", 1)
