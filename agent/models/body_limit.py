"""The httpx transport that limits litellm's responses. It has a module of its own so that httpx is imported late."""

import zlib
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx

from .network import SizeLimit, find_proxy

_PIECE = 2**20
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class BodyLimit(httpx.AsyncBaseTransport):
    """Sends on the client of litellm's handler, which knows the user's proxies and certificates."""

    def __init__(self, get_handler: Callable[[], Any]) -> None:
        self._get_handler = get_handler  # called for each request, because there is one handler per event loop

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        find_proxy(str(request.url))  # only litellm knew the address until now
        handler = self._get_handler()
        response = await handler.client.send(request, stream=True, follow_redirects=False)
        # httpx would decompress after the limit, and all at once, so it is told of no encoding.
        headers = response.headers.copy()
        compressed = headers.pop("content-encoding", "").strip().lower() in ("gzip", "deflate")
        body = _LimitedStream(response.stream, SizeLimit(headers.get("content-type", "")), compressed, handler)
        return httpx.Response(response.status_code, headers=headers, stream=body)


class _LimitedStream(httpx.AsyncByteStream):
    def __init__(self, stream: Any, limit: SizeLimit, compressed: bool, handler: object) -> None:
        self._stream, self._limit, self._compressed = stream, limit, compressed
        # litellm drops its handler each hour, and one with no references left closes its connections mid-response.
        self._handler = handler

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for data in _decompress(self._stream) if self._compressed else self._stream:
                yield self._limit.count(data)
        except Exception:
            await self.aclose()
            raise

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._handler = None


async def _decompress(stream: Any) -> AsyncIterator[bytes]:
    """Yield small pieces, since a kilobyte may hold a megabyte."""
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
