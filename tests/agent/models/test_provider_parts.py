"""The parts of the provider model that need no litellm."""

import asyncio

import pytest

from goldcall.agent.models.provider import RateLimiter, RetryPolicy
from goldcall.agent.models.secrets import public_url, redact_secrets


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("http://localhost:8000/v1", "http://localhost:8000/v1"),
        ("http://[::1]:8000/v1", "http://[::1]:8000/v1"),
        ("https://me:pa/ss@word@example.org/v1?key=secret#x", "https://example.org/v1"),
        ("me:secret@example.org/v1", "example.org/v1"),
    ],
)
def test_public_url(given, public):
    assert public_url(given) == public


@pytest.mark.parametrize("secret", ["sk-abcdefgh1234567", "aaaa1111" * 4])
def test_addresses_that_differ_only_in_what_is_hidden_stay_apart(secret):
    one, other = (public_url(f"https://example.org/{secret}{end}/v1") for end in "ab")
    assert one != other
    assert secret[-8:] not in one
    assert public_url(one) == one


def test_redaction_hides_secrets_and_nothing_else(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "from/the+environment")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    text = "false: from/the+environment, open sesame, in-query, Bearer abc.def.ghi, max_completion_tokens"
    assert (
        redact_secrets(text, "http://me:open%20sesame@example.org/?code=in-query")
        == "false: [hidden], [hidden], [hidden], Bearer [hidden], max_completion_tokens"
    )


def test_a_long_word_is_redacted_in_linear_time():
    assert redact_secrets("a" * 300_000 + " ab****yz") == "a" * 300_000 + " [hidden]"


def test_waits_have_jitter_above_retry_after():
    waits = {RetryPolicy().delay(3, retry_after=5) for _ in range(20)}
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
