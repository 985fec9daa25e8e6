"""Reading a response on its way to litellm, which drops the signs that it broke off, and refuses some valid ones.

This module imports httpx, so import it late.
"""

import json
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx
import msgspec

from .stream import Json, read_content, read_count

_FINISH_KEYS = ("native_finish_reason", "finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
# What OpenAI, Anthropic, Gemini and Ollama call the two counts.
_COUNT_KEYS = {
    "prompt_tokens": ("prompt_tokens", "input_tokens", "promptTokenCount", "prompt_eval_count"),
    "completion_tokens": ("completion_tokens", "output_tokens", "candidatesTokenCount", "eval_count"),
}


@dataclass
class Outcome:
    """How one response ended, in the server's own words."""

    stream: bool
    error: Any = None
    """An error that came with status 200."""
    finish_reason: str = ""
    finish_message: str = ""
    unfinished: bool = False
    """Whether the response says that it has not ended."""
    usage: Json = field(default_factory=dict)

    def read_log(self, entry: Json) -> None:
        """litellm's `logger_fn`, which is given a whole response on routes that do not use our HTTP client."""
        if isinstance(body := entry.get("original_response"), str):
            self.read(body.encode(errors="replace"))

    def read(self, data: bytes) -> bytes:
        """Take note of a whole body or a line of a stream, and return it in a form that litellm can read."""
        payload = data.removeprefix(b"data:")
        try:
            event = msgspec.json.decode(payload)
        except (ValueError, RecursionError):
            return data
        if not isinstance(event, dict):
            return data
        choices = event.get("choices") or event.get("candidates")
        choice = _as_object(choices[0]) if isinstance(choices, list) else event
        message = _as_object(choice.get("delta") or choice.get("message")) if "choices" in event else {}
        rewritten = _join_content(message) | _encode_arguments(message)
        body = _as_object(event.get("response")) or event  # a stream of the Responses API wraps it
        counts = _as_object(body.get("usage") or body.get("usageMetadata"))
        rounded = _round_counts(counts)
        self._note_usage(counts or event)
        self._note_ending(body, choice)
        if self.stream and message and "delta" not in choice:  # the server cannot stream
            choice["delta"] = choice.pop("message")
            return b"data: " + msgspec.json.encode(event) + b"\n\n"
        if not rewritten and not rounded:
            return data
        return (b"data: " if len(payload) < len(data) else b"") + msgspec.json.encode(event)

    def _note_usage(self, counts: Json) -> None:
        if "done" in counts:  # Ollama leaves out a count of 0
            self.usage.setdefault("prompt_tokens", 0)
        for name, keys in _COUNT_KEYS.items():
            if key := next((key for key in keys if counts.get(key) is not None), None):
                self.usage[name] = read_count(counts[key])

    def _note_ending(self, event: Json, choice: Json) -> None:
        self.error = self.error or event.get("error") or choice.get("error")
        reasons = [choice[key] for key in _FINISH_KEYS if key in choice]
        self.finish_reason = next(
            (reason for reason in reasons if reason and isinstance(reason, str)), self.finish_reason
        )
        self.finish_message = str(choice.get("finishMessage") or self.finish_message)
        if "done" in event:
            self.unfinished = not event["done"]
        elif "output" in event and event.get("status"):  # the Responses API
            reason = _as_object(event.get("incomplete_details")).get("reason")
            self.unfinished = event["status"] != "completed" and reason not in ("max_output_tokens", "content_filter")
        elif reasons:
            self.unfinished = not self.finish_reason


current_outcome: ContextVar[Outcome | None] = ContextVar("current_outcome", default=None)
"""Set around each call of litellm, since all requests share one HTTP client."""


class OutcomeReader(httpx.AsyncBaseTransport):
    """Passes each successful response through the current `Outcome`."""

    def __init__(self, inner: httpx.AsyncBaseTransport) -> None:
        self._inner = inner

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await self._inner.handle_async_request(request)
        if (outcome := current_outcome.get()) is None or not response.is_success:
            return response
        headers = response.headers.copy()
        for name in ("content-encoding", "content-length"):  # the body is decoded here, and may be rewritten
            headers.pop(name, None)
        return httpx.Response(response.status_code, headers=headers, stream=_ReadBody(response, outcome))


class _ReadBody(httpx.AsyncByteStream):
    def __init__(self, response: httpx.Response, outcome: Outcome) -> None:
        self._response, self._outcome = response, outcome

    async def __aiter__(self) -> AsyncIterator[bytes]:
        unread = bytearray()
        async for data in self._response.aiter_bytes():
            unread += data
            if self._outcome.stream and b"\n" in data:
                *lines, unread = unread.split(b"\n")
                for line in lines:
                    yield self._outcome.read(bytes(line)) + b"\n"
        yield self._outcome.read(bytes(unread))

    async def aclose(self) -> None:
        await self._response.aclose()


def _as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _join_content(message: Json) -> bool:
    """Replace a list of parts by its text and its reasoning. Returns whether there was one."""
    if not isinstance(message.get("content"), list):
        return False
    message["content"], reasoning = read_content(message)
    message["reasoning_content"] = reasoning or None
    return True


def _encode_arguments(message: Json) -> bool:
    """Write as text the arguments that are any other JSON value. Returns whether there were some."""
    calls, changed = message.get("tool_calls"), False
    for call in calls if isinstance(calls, list) else ():
        function = _as_object(_as_object(call).get("function"))
        if not isinstance(function.get("arguments"), str | None):
            function["arguments"], changed = json.dumps(function["arguments"]), True
    return changed


def _round_counts(usage: Json) -> bool:
    """Make token counts whole numbers, at every depth. Returns whether any was not."""
    changed = False
    for name, value in usage.items():
        if isinstance(value, dict):
            changed |= _round_counts(value)
        elif isinstance(value, float | str) and name.endswith(("tokens", "TokenCount")):
            usage[name], changed = read_count(value), True
    return changed
