"""The httpx transport under litellm, which limits each response and reads it on its way.

litellm reads a response of any size, drops the signs that one broke off, and refuses some valid ones. This module
imports httpx, so import it late.
"""

import json
import zlib
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any
from weakref import WeakSet

import httpx
import msgspec

from ..tool_schemas import Json
from .stream import read_content, read_count
from .transport import find_proxy, limit_size, read_lines

_FINISH_KEYS = ("native_finish_reason", "finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
# What OpenAI, Anthropic, Gemini and Ollama call the two counts.
_COUNT_KEYS = {
    "prompt_tokens": ("prompt_tokens", "input_tokens", "promptTokenCount", "prompt_eval_count"),
    "completion_tokens": ("completion_tokens", "output_tokens", "candidatesTokenCount", "eval_count"),
}
_PIECE = 2**20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_HANDLERS = "litellm.llms.custom_httpx.http_handler"
_patched_handlers: "WeakSet[Any]" = WeakSet()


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
        _normalize_message(message)
        body = _as_object(event.get("response")) or event  # a stream of the Responses API wraps it
        counts = _as_object(body.get("usage") or body.get("usageMetadata"))
        _round_counts(counts)
        self._note_usage(counts or event)
        self._note_ending(body, choice)
        if self.stream and message and "delta" not in choice:  # the server cannot stream
            choice["delta"] = choice.pop("message")
            return b"data: " + msgspec.json.encode(event) + b"\n\n"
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


def make_client() -> httpx.AsyncClient:
    headers = {"Accept-Encoding": "gzip, deflate"}  # like litellm, we do not offer zstd
    return httpx.AsyncClient(transport=_Transport(), headers=headers, follow_redirects=True)


def make_handler() -> Any:
    """For the routes that take litellm's wrapper around a client."""
    return import_module(_HANDLERS).AsyncHTTPHandler(transport=_Transport())


def patch_responses_api(provider: str) -> None:
    """On its way to that API litellm drops our client, and takes a handler from its cache, which it renews hourly."""
    handler = import_module(_HANDLERS).get_async_httpx_client(provider, params={"ssl_verify": None})
    if handler not in _patched_handlers:
        handler.client = make_client()
        _patched_handlers.add(handler)


class _Transport(httpx.AsyncBaseTransport):
    """Sends on a client of litellm's own, which knows the user's proxies and certificates."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        find_proxy(str(request.url))  # only litellm knew the address until now
        handler = import_module(_HANDLERS).get_async_httpx_client("goldcall")  # there is one for each event loop
        response = await handler.client.send(request, stream=True, follow_redirects=False)
        headers = response.headers.copy()
        for name in ("content-encoding", "content-length"):  # the body is decompressed here, and may be rewritten
            headers.pop(name, None)
        return httpx.Response(response.status_code, headers=headers, stream=_Body(response, handler))


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: Any, handler: object) -> None:
        self._response = response
        self._outcome = current_outcome.get() if response.is_success else None
        # litellm drops its handler each hour, and one with no references left closes its connections mid-response.
        self._handler = handler

    async def __aiter__(self) -> AsyncIterator[bytes]:
        body, headers, outcome = self._response.stream, self._response.headers, self._outcome
        if headers.get("content-encoding", "").strip().lower() in ("gzip", "deflate"):
            body = _decompress(body)
        body = limit_size(body, headers.get("content-type", ""))
        try:
            if outcome and outcome.stream:
                async for line in read_lines(body):
                    yield outcome.read(line) + b"\n"
            else:
                whole = b"".join([data async for data in body])
                yield outcome.read(whole) if outcome else whole
        except Exception:
            await self.aclose()
            raise

    async def aclose(self) -> None:
        await self._response.stream.aclose()
        self._handler = None


async def _decompress(stream: Any) -> AsyncIterator[bytes]:
    """Yield small pieces, since a kilobyte may hold a megabyte. httpx would yield all at once."""
    decoder = None
    async for data in stream:
        if not data:
            continue
        # Some servers send `deflate` without zlib's header.
        has_header = data[0] == 0x1F or data[0] & 0x0F == zlib.DEFLATED
        decoder = decoder or zlib.decompressobj(_GZIP_OR_ZLIB if has_header else -zlib.MAX_WBITS)
        while piece := decoder.decompress(data, _PIECE):
            yield piece
            data = decoder.unconsumed_tail
        if decoder.unused_data:  # zlib would keep all that follows the end
            return


def _as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _normalize_message(message: Json) -> None:
    """Write as text the content that is a list of parts, and the arguments that are any other JSON value."""
    if isinstance(message.get("content"), list):
        message["content"], reasoning = read_content(message)
        message["reasoning_content"] = reasoning or None
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, list) else ():
        function = _as_object(_as_object(call).get("function"))
        if not isinstance(function.get("arguments"), str | None):
            function["arguments"] = json.dumps(function["arguments"])


def _round_counts(usage: Json) -> None:
    """Make token counts whole numbers, at every depth."""
    for name, value in usage.items():
        if isinstance(value, dict):
            _round_counts(value)
        elif isinstance(value, float | str) and name.endswith(("tokens", "TokenCount")):
            usage[name] = read_count(value)
