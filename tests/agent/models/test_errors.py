"""What is retried, what fails one request, and what stops a run."""

import asyncio
import json
import pickle
import socket
import sys
import threading

import msgspec
import pytest

from goldcall.agent import is_overlong
from goldcall.agent.models.base import ModelError, ModelUnusable, Streamed, Working
from goldcall.agent.observation import Observation
from goldcall.dialogues import MAX_REPLY, Request, Usage
from support.providers import CLAUDE, HELLO, LONG, TOOLS, Rig, both_routes, both_ways, every_way
from support.server import (
    Answer,
    Cut,
    Delay,
    Drop,
    Endless,
    Fail,
    Raw,
    Server,
    Stall,
    ToolCall,
    chunk,
)


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound, so that nothing else can take it, but not listening
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        if sys.platform == "darwin":  # which leaves a connection to such a port waiting
            held.close()
        yield port


@every_way
async def test_transient_errors_do_not_change_the_reply(rig, name, stream):
    failures = [Fail(429), Fail(500), Fail(503), Fail(529), Drop(), Cut(LONG), Cut(LONG, cleanly=True), Raw("<html>")]
    flaky = rig(*failures, LONG, name=name)
    assert await flaky.ask(stream=stream) == await flaky.ask()
    assert len(flaky.bodies) == len(failures) + 2
    assert len(flaky.waits) == len(failures)
    assert flaky.shown() == (LONG if stream else "")
    assert sum("Trying again" in e.what for e in flaky.events if isinstance(e, Working)) == len(failures) * stream


@both_ways
@pytest.mark.parametrize(
    "failure",
    [Answer("Half an ans", finish="error"), Raw({"choices": []}), Raw({"error": {"message": "Upstream", "code": 502}})],
)
async def test_a_failure_sent_as_a_200_is_no_answer(rig, stream, failure):
    reply = await rig(failure, "ok").ask(stream=stream)
    assert (reply.text, reply.notes) == ("ok", ())


@pytest.mark.slow
@pytest.mark.parametrize(("silence", "stream"), [(Delay(60, "late"), False), (Stall(LONG), True)])
async def test_a_timeout_is_retried(rig, silence, stream):
    slow = rig(silence, "ok", timeout=0.5)
    assert (await slow.ask(stream=stream)).text == "ok"
    assert slow.waits


@both_routes
async def test_an_error_that_persists_fails_the_request_after_growing_waits(rig, name):
    down = rig(Fail(503, "Overloaded"), name=name)
    with pytest.raises(ModelError, match=r"gave no answer in 11 tries \(HTTP 503: Overloaded\)\.$"):
        await down.ask()
    assert len(down.bodies) == 11  # so neither litellm nor the SDK adds tries
    assert down.waits[:6] == sorted(down.waits[:6])
    assert sum(down.waits) > 60
    assert max(down.waits) <= 30


@every_way
@pytest.mark.parametrize(
    "limit",
    [
        Fail(429, headers={"Retry-After": "17"}),
        Fail(429, headers={"retry-after-ms": "17000"}),
        Fail(429, "You exceeded your current quota, please check your plan. Please retry in 17.0s."),
    ],
)
async def test_retry_after_is_honoured(rig, name, stream, limit):
    limited = rig(limit, "ok", name=name)
    await limited.ask(stream=stream)
    assert 17 <= limited.waits[0] < 18


@pytest.mark.slow
async def test_64_callers_slow_down_to_what_the_server_takes(rig):
    places = threading.Semaphore(4)

    def handler(body):
        if not places.acquire(blocking=False):
            return Fail(429)
        threading.Event().wait(0.03)
        places.release()
        return "ok"

    busy = rig(handler)
    replies = await asyncio.gather(*(busy.ask() for _ in range(64)))
    assert [reply.text for reply in replies] == ["ok"] * 64
    assert len(busy.bodies) < 64 * 3


@both_routes
@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (Fail(400, "'max_tokens' is too large: this model's maximum context length is 4096"), "too long"),
        (Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"), "too long"),
        (Fail(429, "Request too large for gpt on tokens per min"), "too long"),
        (Fail(400, "Rejected by our safety system", code="content_policy_violation"), "content policy"),
        (Fail(403, "Your input was flagged by moderation"), "content policy"),
        (Answer("I", finish="content_filter"), "content policy"),
        (Fail(400, "Function call is missing a thought_signature in functionCall parts"), "Use a text format"),
        (Fail(400, "tools[0].function.parameters: 'format' is not supported"), "refused the request"),
        (Fail(422, "Something else"), r"refused the request \(HTTP 422: Something else\)"),
    ],
)
async def test_a_request_that_cannot_succeed_is_an_error_at_once(rig, name, failure, words):
    hopeless = rig(failure, name=name)
    with pytest.raises(ModelError, match=words):
        await hopeless.ask(tools=TOOLS, max_tokens=9)
    assert len(hopeless.bodies) == 1


@every_way
@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (Fail(401, "Wrong key\nSee the docs."), r"Check (OPENAI|ANTHROPIC)_API_KEY"),
        (Fail(400, "API key not valid. Please pass a valid API key."), "was not accepted"),
        (Fail(403, "Not in your region"), "was denied"),
        (Fail(404, "The model `qwen` does not exist."), "Check the model's name"),
        (Fail(400, "Model Not Exist"), "Check the model's name"),
        (Fail(429, "Check your plan", code="insufficient_quota"), "Add credit"),
        (Fail(400, "Your credit balance is too low"), "Add credit"),
        (Fail(429, "Come back tomorrow", {"Retry-After": "80000"}), "used up"),
        (Fail(400, "gemma:2b does not support tools"), "Use a text format"),
        (Fail(400, '"auto" tool choice requires --enable-auto-tool-choice'), "Use a text format"),
        (Fail(500, "tools param requires --jinja flag"), "Use a text format"),
    ],
)
async def test_an_unusable_model_stops_at_once_with_one_line(rig, name, stream, failure, words):
    unusable = rig(failure, name=name)
    with pytest.raises(ModelUnusable, match=words) as caught:
        await unusable.ask(tools=TOOLS, stream=stream)
    assert f"(HTTP {failure.status}: {' '.join(failure.message.split()).rstrip('.')})" in str(caught.value)
    assert "\n" not in str(caught.value)
    assert len(unusable.bodies) == 1


async def test_a_route_that_would_drop_the_tools_is_not_used(rig):
    local = rig("ok", name="ollama/qwen")
    with pytest.raises(ModelUnusable, match="ollama_chat/"):
        await local.ask(tools=TOOLS)
    assert local.bodies == []


@both_routes
async def test_a_server_that_never_answered_is_unusable(rig, name, closed_port):
    absent = rig("unused", name=name, api_base=f"http://me:open-sesame@127.0.0.1:{closed_port}/v1")
    with pytest.raises(ModelUnusable) as caught:
        await absent.ask()
    assert str(caught.value).startswith(f"Cannot connect to http://127.0.0.1:{closed_port}/v1 (connection refused).")
    assert sum(absent.waits) < 1


async def test_a_server_that_has_answered_is_waited_for():
    with Server(lambda body: "ok") as server:
        gone = Rig(server, "qwen")
        await gone.ask()
    with pytest.raises(ModelError, match="11 tries"):
        await gone.ask()
    await gone.model.close()


@both_routes
async def test_no_key_reaches_a_message(rig, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "plain words")
    said = "Got plain words, sk-proj-abcdefgh12345678 and ab12****wxyz"
    leaky = rig(Fail(500, said), Fail(401, said), name=name)
    with pytest.raises(ModelUnusable) as caught:
        await leaky.ask(stream=True)
    assert f"{caught.value} {leaky.events}".count("Got [hidden], [hidden] and [hidden])") == 2
    assert caught.value.__cause__ is caught.value.__context__ is None


def is_text(event):
    return isinstance(event, Streamed) and event.kind == "text"


@both_routes
async def test_cancelling_hangs_up_in_mid_stream(rig, name):
    stall, started = Stall(LONG * 3), asyncio.Event()
    stuck = rig(stall, "ok", name=name)
    await stuck.model.load()
    task = asyncio.create_task(
        stuck.model.complete(Request(HELLO), Observation(), lambda event: is_text(event) and started.set())
    )
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(stall.hung_up.wait, 30)
    assert (await stuck.ask()).text == "ok"


async def test_an_error_in_the_display_is_not_blamed_on_the_provider(rig):
    fine = rig("ok")
    await fine.model.load()
    with pytest.raises(ZeroDivisionError):
        await fine.model.complete(Request(HELLO), Observation(), lambda event: is_text(event) and 1 / 0)
    assert len(fine.bodies) == 1


@both_routes
@both_ways
async def test_a_filtered_answer_is_an_error_that_says_what_was_paid(rig, name, stream):
    filtered = rig(Answer(None, usage=(9, 1)), Answer("I", finish="content_filter", usage=(9, 2)), name=name)
    with pytest.raises(ModelError, match="content policy") as caught:
        await filtered.ask(stream=stream)
    usage = pickle.loads(pickle.dumps(caught.value)).usage  # as from a cluster's worker
    assert (usage.input_tokens, usage.output_tokens, bool(usage.cost)) == (18, 3, name == CLAUDE)


async def test_an_answer_that_broke_off_is_paid_for_with_the_next(rig):
    reply = await rig(Answer("Half", finish="error", usage=(9, 1)), Answer("ok", usage=(9, 2))).ask()
    assert reply.usage == Usage(18, 3)


@pytest.mark.parametrize(
    "name", ["qwen", CLAUDE, "azure/mine", "gemini/gemini-3.5-flash", "hosted_vllm/qwen", "ollama_chat/qwen"]
)
@pytest.mark.parametrize(("content_type", "stream"), [("application/json", False), ("text/event-stream", True)])
async def test_a_body_that_never_ends_is_cut_off(rig, monkeypatch, name, content_type, stream):
    monkeypatch.setattr("goldcall.agent.models.transport.MAX_BODY", 2**20)
    monkeypatch.setattr("goldcall.agent.models.transport.MAX_STREAM", 2**20)
    monkeypatch.setenv("AZURE_API_KEY", "made-up-key")
    endless = Endless(" " * 2**16, content_type)
    with pytest.raises(ModelError, match=r"did not end \(over 1 MiB\)"):
        await rig(endless, name=name).ask(stream=stream)
    assert await asyncio.to_thread(endless.hung_up.wait, 30)


@pytest.mark.parametrize(
    "delta",
    [
        {"content": "again" * 10_000},
        {"reasoning_content": "again" * 10_000},
        {"tool_calls": [{"index": 0, "function": {"name": "Add", "arguments": "again" * 10_000}}]},
    ],
    ids=["text", "reasoning", "arguments"],
)
async def test_a_model_that_never_ends_is_disconnected_and_its_reply_kept(rig, delta):
    endless = Endless(f"data: {json.dumps(chunk(delta))}\n\n", "text/event-stream")
    talker = rig(endless)
    assert is_overlong(await talker.ask(stream=True))
    assert len(talker.bodies) == 1
    assert await asyncio.to_thread(endless.hung_up.wait, 30)


@both_ways
@pytest.mark.parametrize("field", ["reasoning", "reasoning_details", "thinking_blocks", "extra_content", "of a call"])
async def test_reasoning_fields_count_towards_the_limit_on_a_reply(rig, stream, field):
    long = "again" * (MAX_REPLY // 2)
    value = {"reasoning": long, "extra_content": {"a": long}}.get(field, [{"type": "thinking", "thinking": long}])
    answer = Answer("Hi", extra={field: value})
    if field == "of a call":
        answer = Answer(calls=[ToolCall("Add", extra={"extra_content": {"signature": long}})])
    reply = await rig(answer).ask(tools=TOOLS, stream=stream)
    assert len(msgspec.json.encode(reply)) < 1.01 * MAX_REPLY
    assert is_overlong(reply) or field == "extra_content"  # litellm drops that from a stream
