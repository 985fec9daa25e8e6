"""The Transport protocol, and what both transports need: the address, the key, the proxy and a response's bytes."""

import os
from base64 import b64encode
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Mapping
from typing import Any, Literal, NamedTuple, Protocol
from urllib.parse import unquote_to_bytes, urlsplit, urlunsplit

from goldcall.dialogues import Request, is_http_url

from .base import ModelUnusable
from .errors import TransportError
from .routes import Route
from .secrets import public_url

NO_KEY = "no-key"
"""Sent when no key is set. The SDKs send nothing without one, even to a server that wants none."""
MAX_BODY = 32 * 2**20
"""JSON takes up to 12 bytes for a character, so this holds a reply well past MAX_REPLY."""
MAX_STREAM = 256 * 2**20
"""A stream spends some 250 bytes on each token."""


class ProviderConfig(NamedTuple):
    """Which model to reach, and how."""

    name: str
    api_base: str | None = None
    timeout: float = 600.0
    """The seconds to wait for a response, or for a stream's next chunk."""
    retries: int = 10
    transport: Literal["auto", "litellm"] = "auto"
    headers: Mapping[str, str] = {}


class Transport(Protocol):
    """Sends one request to one model, with no retries. Everything else is in `ProviderModel`."""

    async def open(self, stream: bool) -> Route:
        """Do the slow set-up, off the event loop, or raise `ModelUnusable`. `stream` says if streaming is expected."""

    def send(self, request: Request, stream: bool) -> AsyncGenerator[dict[str, Any], None]:
        """Yield the response, or its chunks, in OpenAI's chat completion shape. Raises `TransportError`.

        As in OpenRouter's responses, `usage` may have a `cost` in dollars, and a choice a `native_finish_reason`.
        Closing the generator hangs up, so that the provider stops generating, and charging.
        """

    async def close(self) -> None:
        """Release the connections. The transport may be opened again."""


def split_address(api_base: str, allow_query: bool = False) -> tuple[str, dict[str, str]]:
    """Return the base address, which people paste in several forms, and the header for a login in it."""
    if not is_http_url(api_base):
        raise ModelUnusable(f"{public_url(api_base)} is not a server's address. Write it as http://localhost:8000/v1.")
    url = urlsplit(api_base.strip())
    if url.query and not allow_query:
        raise ModelUnusable(f"The address {public_url(api_base)} has a query (?...), which only azure/ models can use.")
    login, _, host = url.netloc.rpartition("@")
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    headers = {"Authorization": f"Basic {b64encode(unquote_to_bytes(login)).decode()}"} if login else {}
    return urlunsplit((url.scheme, host, path, url.query, "")), headers


def read_key(variable: str) -> str:
    """The key in this variable, if any. Raises `ModelUnusable` if no header could carry it."""
    key = os.environ.get(variable, "").strip()
    if odd := next((character for character in key if not " " <= character <= "~"), None):
        raise ModelUnusable(
            f"{variable} has a character that no key has (U+{ord(odd):04X}), such as a curly quote. Paste it again."
        )
    return key


def find_proxy(address: str) -> str | None:
    """The proxy that the environment names for this address. Raises `ModelUnusable` if it is not an HTTP proxy."""
    import urllib.request  # slow to import

    url, proxies = urlsplit(address), urllib.request.getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    if not (proxy := proxies.get(scheme)) or urllib.request.proxy_bypass(url.netloc):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_http_url(proxy):
        raise ModelUnusable(
            f"{scheme.upper()}_PROXY is {public_url(proxy)}, and only an HTTP proxy can be used, not SOCKS. "
            f"Name one, or add {url.hostname} to NO_PROXY."
        )
    return proxy


async def limit_size(body: AsyncIterable[bytes], content_type: str) -> AsyncIterator[bytes]:
    """Pass on a response's body, which is decompressed already, or raise `TransportError` if it is too large."""
    limit, size = MAX_STREAM if "text/event-stream" in content_type else MAX_BODY, 0
    async for data in body:
        size += len(data)
        if size > limit:
            raise TransportError("too_large", f"over {limit // 2**20} MiB")
        yield data


async def read_lines(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """aiohttp's own reader of lines refuses a long one, such as a whole answer in one event."""
    unfinished: list[bytes] = []
    async for data in body:
        *lines, rest = data.split(b"\n")
        for line in lines:
            yield b"".join([*unfinished, line])
            unfinished.clear()
        unfinished.append(rest)
    yield b"".join(unfinished)
