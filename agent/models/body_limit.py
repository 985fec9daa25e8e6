"""An httpx transport that limits the size of a response. It has a module of its own so that httpx is imported late."""

from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx

from .errors import ResponseTooLarge

MAX_BODY = 32 * 2**20
"""JSON takes up to 12 bytes for a character, so this holds a reply well past MAX_REPLY."""
MAX_STREAM = 256 * 2**20
"""A stream spends some 250 bytes on each token."""


class BodyLimit(httpx.AsyncBaseTransport):
    """Sends on the client of litellm's handler, which knows the user's proxies and certificates."""

    def __init__(self, get_handler: Callable[[], Any]) -> None:
        self._get_handler = get_handler  # called for each request, because there is one handler per event loop

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        handler = self._get_handler()
        response = await handler.client.send(request, stream=True, follow_redirects=False)
        limit = MAX_STREAM if "text/event-stream" in response.headers.get("content-type", "") else MAX_BODY
        body = _LimitedStream(response.stream, limit, handler)
        return httpx.Response(response.status_code, headers=response.headers, stream=body)


class _LimitedStream(httpx.AsyncByteStream):
    def __init__(self, stream: Any, limit: int, handler: object) -> None:
        self._stream, self._limit = stream, limit
        # litellm drops its handler each hour, and one with no references left closes its connections mid-response.
        self._handler = handler

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for data in self._stream:
            if (size := size + len(data)) > self._limit:
                await self.aclose()
                raise ResponseTooLarge(f"over {self._limit // 2**20} MiB")
            yield data

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._handler = None
