"""A limit on the bytes of an answer. litellm reads a body whole however long it runs, so it is given our client."""

import importlib
from collections.abc import AsyncIterator
from typing import Any

import httpx

MAX_BODY = 32 * 2**20
"""JSON takes up to 12 bytes for a character, so this holds a reply well past MAX_REPLY."""
MAX_STREAM = 256 * 2**20
"""A stream spends some 250 bytes on each token."""

_TAKE_A_HANDLER = ("anthropic", "gemini", "hosted_vllm", "ollama", "ollama_chat")


class EndlessBody(Exception):
    pass


def bound_bodies(litellm: Any, provider: str) -> dict[str, Any]:
    """The arguments that put a route under the limit. The routes through OpenAI's SDK find their client in a global."""
    http = importlib.import_module("litellm.llms.custom_httpx.http_handler")
    if litellm.aclient_session is None or litellm.aclient_session.is_closed:
        headers = {"Accept-Encoding": "gzip, deflate"}  # like litellm, we do not offer zstd
        litellm.aclient_session = httpx.AsyncClient(transport=_Counting(http), headers=headers, follow_redirects=True)
    return {"client": http.AsyncHTTPHandler(transport=_Counting(http))} if provider in _TAKE_A_HANDLER else {}


class _Counting(httpx.AsyncBaseTransport):
    """It sends on litellm's own client, which knows the user's proxies and certificates, and is one per event loop."""

    def __init__(self, http: Any) -> None:
        self._http = http

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        handler = self._http.get_async_httpx_client("goldcall")
        answer = await handler.client.send(request, stream=True, follow_redirects=False)
        most = MAX_STREAM if "text/event-stream" in answer.headers.get("content-type", "") else MAX_BODY
        body = _Counted(answer.stream, most, handler)
        return httpx.Response(answer.status_code, headers=answer.headers, stream=body)


class _Counted(httpx.AsyncByteStream):
    def __init__(self, stream: Any, most: int, handler: object) -> None:
        self._stream, self._most = stream, most
        self._handler = handler
        """litellm lets go of its handler each hour, and one that nobody holds closes its connections in mid-answer."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for data in self._stream:
            if (size := size + len(data)) > self._most:
                await self.aclose()
                raise EndlessBody(f"over {self._most // 2**20} MiB")
            yield data

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._handler = None
