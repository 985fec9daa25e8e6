"""The parts of the provider model that need no litellm."""

import asyncio

import pytest

from goldcall.agent import Observation, ProviderConfig
from goldcall.agent.models.errors import TransportError
from goldcall.agent.models.provider import ProviderModel, RateLimiter, retry_delay
from goldcall.agent.models.routes import Route
from goldcall.dialogues import Request, Usage


class ScriptedTransport:
    """Each try yields the next list of chunks, or raises the next error."""

    def __init__(self, *tries):
        self.tries, self.settings = iter(tries), []

    async def open(self, stream):
        return Route("scripted", "mine", {})

    async def send(self, request, stream):
        self.settings.append(request.settings)
        if isinstance(chunks := next(self.tries), TransportError):
            raise chunks
        for chunk in chunks:
            yield chunk

    async def close(self):
        pass


async def test_any_transport_gets_retries_adaptation_streaming_and_redaction(monkeypatch):
    text = {"choices": [{"delta": {"content": "Hi"}}]}
    end = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 7, "completion_tokens": 2}}
    transport = ScriptedTransport(
        TransportError("refused", "seed is not supported", status=400),
        TransportError("transient", "Got sk-abcdefgh12345678", status=500),
        [text],  # no finish reason
        [text, end],
    )
    monkeypatch.setattr("goldcall.agent.models.provider.LiteLLMTransport", lambda _: transport)
    model, events = ProviderModel(ProviderConfig("mine"), lambda _: asyncio.sleep(0)), []
    request = Request([{"role": "user", "content": "Hello"}], settings={"seed": 1})
    sent, reply = await model.complete(request, Observation(), events.append)
    assert (sent.settings, reply.text, reply.usage) == ({}, "Hi", Usage(7, 2))
    assert transport.settings[1:] == [{"stream_options": {"include_usage": True}}] * 3
    assert "HTTP 500: Got [hidden]" in str(events)


def test_waits_have_jitter_above_retry_after():
    waits = {retry_delay(3, retry_after=5) for _ in range(20)}
    assert len(waits) > 1
    assert all(5 <= wait <= 6 for wait in waits)


async def most_at_once(limiter, callers):
    inside, most = set(), 0

    async def call(caller):
        nonlocal most
        async with limiter:
            inside.add(caller)
            await asyncio.sleep(0)
            most = max(most, len(inside))
            inside.remove(caller)
            limiter.increase()

    await asyncio.gather(*map(call, range(callers)))
    return most


async def test_the_limit_falls_on_a_429_and_recovers():
    limiter = RateLimiter()
    assert await most_at_once(limiter, 64) == 64
    async with limiter, limiter, limiter:
        limiter.decrease()
    assert await most_at_once(limiter, 6) == 2
    await most_at_once(limiter, 500)
    assert await most_at_once(limiter, 64) == 64


async def test_a_stray_rate_limit_at_a_quiet_moment_only_halves_the_limit():
    limiter = RateLimiter()
    limiter.limit = 12
    async with limiter:
        limiter.decrease()
    assert await most_at_once(limiter, 7) == 6


@pytest.mark.parametrize("admitted", [False, True])
async def test_a_cancelled_caller_keeps_no_place(admitted):
    limiter = RateLimiter()
    async with limiter:
        limiter.decrease()
        waiting = asyncio.create_task(limiter.__aenter__())
        await asyncio.sleep(0)
        if not admitted:
            waiting.cancel()
    waiting.cancel()
    await asyncio.wait([waiting])
    assert await asyncio.wait_for(most_at_once(limiter, 1), 30) == 1
