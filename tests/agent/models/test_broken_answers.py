"""Answers that a server rejects, breaks off or writes in an unusual shape, in each provider's own wire format."""

import json

import pytest

from goldcall.agent.models.base import ModelError, OutOfRetries
from goldcall.dialogues import Usage
from support.providers import CLAUDE, TOOLS, both_ways, ollama
from support.server import Answer, Chunks, Fail, Raw, chunk

GEMINI, GROQ, OLLAMA = "gemini/gemini-2.5-flash", "groq/openai/gpt-oss-20b", "ollama_chat/qwen"
BROKEN = '<function=Add{"a": 1'
GROQ_ERROR = {"error": {"message": "The call failed.", "code": "tool_use_failed", "failed_generation": BROKEN}}
OLLAMA_ERROR = f"error parsing tool call: raw='{BROKEN}', err=unexpected end of JSON input"
GEMINI_ERROR = {
    "candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": f"Malformed function call: {BROKEN}"}],
    "usageMetadata": {"promptTokenCount": 9, "totalTokenCount": 9},
}
COUNTS = {"prompt_tokens": 5, "completion_tokens": 2}


def completion(content, finish="stop", usage=COUNTS, **fields):
    """A handler that gives exactly this content, finish reason and usage, streamed or whole."""

    def handler(body):
        message = {"role": "assistant", "content": content}
        if body.get("stream"):
            last = chunk({}) | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish} | fields]}
            return Chunks([chunk(message), last | {"usage": usage}, "[DONE]"])
        choice = {"index": 0, "message": message, "finish_reason": finish} | fields
        return Raw({"id": "1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage})

    return handler


def in_200(event):
    return lambda body: Chunks([event]) if body.get("stream") else Raw(event)


@both_ways
@pytest.mark.parametrize(
    ("name", "action", "text"),
    [
        (GROQ, Raw(GROQ_ERROR, 400), BROKEN),
        (GROQ, in_200(GROQ_ERROR), BROKEN),
        ("qwen", Raw(GROQ_ERROR, 400), BROKEN),
        ("qwen", in_200(GROQ_ERROR), BROKEN),
        ("qwen", Raw(GROQ_ERROR), BROKEN),
        ("qwen", Fail(400, "Invalid arguments: temperature must be an integer", code="tool_use_failed"), ""),
        (OLLAMA, Raw({"error": OLLAMA_ERROR}, 500), BROKEN),
        (OLLAMA, Raw(json.dumps({"error": OLLAMA_ERROR}) + "\n"), BROKEN),
        ("qwen", Fail(500, OLLAMA_ERROR), BROKEN),
        ("qwen", Fail(500, f"Failed to parse input at pos 12: {BROKEN}"), BROKEN),
        ("qwen", completion(None, "function_call_filter: MALFORMED_FUNCTION_CALL"), ""),
        ("openrouter/google/gemini", completion("", "error", native_finish_reason="MALFORMED_FUNCTION_CALL"), ""),
    ],
)
async def test_a_call_that_the_server_rejects_is_the_reply_and_is_not_asked_for_again(rig, name, action, text, stream):
    strict = rig(action, name=name)
    reply = await strict.ask(tools=TOOLS, stream=stream, temperature=0)
    assert reply.rejected
    assert (reply.text, reply.calls, len(strict.bodies)) == (text, (), 1)
    assert reply.usage.input_tokens > 0


@both_ways
async def test_geminis_malformed_call_is_the_reply_and_is_billed(rig, stream):
    gemini = rig(Chunks([GEMINI_ERROR]) if stream else Raw(GEMINI_ERROR), name=GEMINI)
    reply = await gemini.ask(tools=TOOLS, stream=stream)
    assert reply.rejected.startswith("MALFORMED_FUNCTION_CALL")
    assert (reply.text, reply.usage.input_tokens, len(gemini.bodies)) == (BROKEN, 9, 1)
    assert reply.usage.cost > 0


async def test_a_rejected_call_has_an_estimated_cost_and_no_key(rig, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "a-secret-value")
    error = {"message": "Failed with a-secret-value", "code": "tool_use_failed", "failed_generation": "a-secret-value"}
    reply = await rig(Raw({"error": error}, 400), name=GROQ).ask(tools=TOOLS)
    assert reply.usage.cost > 0
    assert "estimated" in reply.notes[0]
    assert "a-secret-value" not in repr(reply)


async def test_an_error_that_only_quotes_such_words_from_the_request_is_retried(rig):
    busy = rig(Raw({"error": {"message": "Overloaded"}, "request": json.dumps([GROQ_ERROR, OLLAMA_ERROR])}, 500), "ok")
    reply = await busy.ask(tools=TOOLS)
    assert (reply.text, reply.rejected) == ("ok", "")


@both_ways
@pytest.mark.parametrize("name", ["qwen", GROQ, "deepseek/deepseek-chat"])
@pytest.mark.parametrize(
    "broken",
    [
        completion("Half an", None),
        completion("Half an", "timeout"),
        completion("Half an", "cancelled"),
        completion("Half an", "server_error"),
        completion("Half an", error={"code": 502, "message": "The upstream went away"}),
    ],
)
async def test_an_answer_that_breaks_off_with_status_200_is_asked_for_again(rig, name, broken, stream):
    flaky = rig(lambda body: broken(body) if len(flaky.bodies) == 1 else Answer("Whole", usage=(5, 2)), name=name)
    reply = await flaky.ask(stream=stream)
    assert (reply.text, len(flaky.waits)) == ("Whole", 1)
    assert stream or reply.usage.input_tokens == 10


@pytest.mark.parametrize("choice", [{}, {"message": None, "finish_reason": "stop"}, {"text": "Hi"}])
async def test_a_choice_without_a_message_is_not_the_models_answer(rig, choice):
    with pytest.raises(OutOfRetries):
        await rig(Raw({"choices": [{"index": 0} | choice]})).ask()


@both_ways
@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        ({"function_call": {"name": "Add", "arguments": '{"a": 1}'}}, '{"a": 1}'),
        ({"tool_calls": [{"id": "a", "type": "function", "function": {"name": "Add", "arguments": [1]}}]}, "[1]"),
    ],
)
async def test_an_unusual_call_is_read_even_from_a_server_that_cannot_stream(rig, fields, arguments, stream):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Adding."} | fields, "finish_reason": "stop"}
    odd = rig(Raw({"choices": [choice], "usage": COUNTS | {"completion_tokens_details": 0.5}}))
    reply = await odd.ask(tools=TOOLS, stream=stream)
    assert (reply.text, [(call.name, call.arguments) for call in reply.calls]) == ("Adding.", [("Add", arguments)])


def response(text, status, stream=False, tokens=5, **fields):
    """An answer of the Responses API."""
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}
    body = {"id": "r", "object": "response", "created_at": 1, "model": "m", "status": status, "output": [message]}
    body |= {"usage": {"input_tokens": tokens, "output_tokens": 2, "total_tokens": tokens + 2}} | fields
    delta = {"type": "response.output_text.delta", "item_id": "m", "output_index": 0, "content_index": 0, "delta": text}
    last = {"type": "response.incomplete" if status == "incomplete" else "response.completed", "response": body}
    return Chunks([delta, last]) if stream else Raw(body)


@both_ways
@pytest.mark.parametrize("status", ["cancelled", "failed", "in_progress", "queued", "incomplete"])
@pytest.mark.parametrize("name", ["openai/responses/gpt-6-luna"])
async def test_an_unfinished_answer_of_the_responses_api_is_asked_for_again(rig, name, status, stream):
    flaky = rig(response("Half", status, stream), response("Whole", "completed", stream, tokens=5.2), name=name)
    reply = await flaky.ask(stream=stream)
    assert (reply.text, reply.usage.input_tokens, len(flaky.bodies)) == ("Whole", 10, 2)


@both_ways
async def test_a_request_that_litellm_moves_to_the_responses_api_is_read_likewise(rig, stream):
    cut = response("Long", "incomplete", stream, incomplete_details={"reason": "max_output_tokens"})
    flaky = rig(response("Half", "cancelled", stream), cut, name="openai/gpt-5.6", transport="litellm")
    reply = await flaky.ask(tools=TOOLS, stream=stream, reasoning_effort="low")
    assert (reply.text, reply.cut_off, flaky.server.paths) == ("Long", True, ["/v1/responses"] * 2)


@pytest.mark.parametrize("name", ["openai/responses/gpt-6-luna"])
async def test_the_response_limit_applies_to_the_responses_api(rig, name, monkeypatch):
    monkeypatch.setattr("goldcall.agent.models.transport.MAX_BODY", 1000)
    with pytest.raises(ModelError, match="did not end"):
        await rig(response("a" * 2000, "completed"), name=name).ask()


async def test_ollama_and_anthropic_say_in_their_own_ways_that_an_answer_broke_off(rig):
    unfinished = Raw({"model": "qwen", "message": {"role": "assistant", "content": "Half"}, "done": False})
    assert (await rig(unfinished, ollama("Whole"), name=OLLAMA).ask()).text == "Whole"
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "stop_reason": None}
    message |= {"content": [{"type": "text", "text": "Half"}], "usage": {"input_tokens": 5, "output_tokens": 1}}
    assert (await rig(Raw(message), "Whole", name=CLAUDE).ask()).text == "Whole"


@pytest.mark.parametrize(
    ("name", "nothing"),
    [
        ("qwen", completion("", usage={"prompt_tokens": 0, "completion_tokens": 0})),
        (OLLAMA, Raw({"model": "qwen", "message": {"role": "assistant", "content": ""}, "done": True})),
    ],
)
async def test_nothing_from_a_server_that_read_no_prompt_is_not_the_models_answer(rig, name, nothing):
    with pytest.raises(OutOfRetries, match="read no prompt"):
        await rig(nothing, name=name).ask()


async def test_an_empty_answer_without_any_token_counts_is_still_the_models(rig):
    reply = await rig(completion("", usage=None)).ask()
    assert (reply.text, reply.notes) == ("", ("Asked again 3 times after an empty answer.",))


@both_ways
@pytest.mark.parametrize("name", ["qwen", GROQ, "mistral/magistral"])
async def test_content_in_parts_and_counts_as_floats_are_read(rig, name, stream):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "A greeting."}]}
    parts = [thinking, {"type": "text", "text": "Hel"}, {"type": "text", "text": "lo."}]
    odd = rig(
        completion(parts, usage={"prompt_tokens": 10.4, "completion_tokens": 3.0, "total_tokens": 13.4}), name=name
    )
    reply = await odd.ask(stream=stream)
    assert (reply.text, reply.reasoning, len(odd.bodies)) == ("Hello.", "A greeting.", 1)
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (10, 3)


async def test_an_answer_that_cannot_be_read_is_still_billed(rig):
    unreadable = Raw({"choices": [{"message": {"tool_calls": 7}, "finish_reason": "stop"}], "usage": COUNTS})
    reply = await rig(unreadable, Answer("ok", usage=(5, 2)), name="gpt-4o").ask()
    assert reply.usage == Usage(10, 4, pytest.approx(2 * (5 * 2.5 + 2 * 10) / 1e6))
