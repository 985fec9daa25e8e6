"""The transport for an OpenAI-compatible server. It sends what litellm would, for a small part of the CPU time.

Importing this module does not import aiohttp.
"""

import asyncio
import importlib
import json
import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import msgspec

from goldcall import __version__
from goldcall.dialogues import Request

from ..tool_schemas import Json, remove_strictness
from .base import ModelUnusable
from .errors import MAX_ERROR_BODY, TransportError, read_error, read_error_message, read_inline_error
from .routes import Route
from .secrets import public_url
from .stream import read_count
from .transport import NO_KEY, ProviderConfig, find_proxy, limit_size, read_key, read_lines, split_address

if TYPE_CHECKING:
    import aiohttp

_OPENAI_HEADERS = {
    "OPENAI_ORG_ID": "OpenAI-Organization",
    "OPENAI_ORGANIZATION": "OpenAI-Organization",
    "OPENAI_PROJECT_ID": "OpenAI-Project",
}
_MAX_COST = 1e9  # what is above is no price, and may not be finite
_KEEP_ALIVE = 120.0  # seconds; someone who steps by hand should not wait for a new connection each time
_LISTING_TIMEOUT = 10.0  # seconds
_LISTING_HINT = "Check the address, or start with --api-base URL --model NAME."


class _ListedModel(msgspec.Struct):
    id: str


class _ModelList(msgspec.Struct):
    data: list[_ListedModel] | None  # Ollama with no model says null


class DirectTransport:
    _session: "aiohttp.ClientSession"

    def __init__(self, config: ProviderConfig, route: Route) -> None:
        self._config, self._route = config, route

    async def open(self, stream: bool) -> Route:
        self._url, login = split_address(str(self._config.api_base))
        proxy = find_proxy(self._url)
        headers = _default_headers(self._route.provider) | login | dict(self._config.headers)
        # They go with each request, because aiohttp would show a session's headers, and so the key, to the proxy.
        self._headers = {name.lower(): value for name, value in headers.items()}
        aiohttp = await asyncio.to_thread(importlib.import_module, "aiohttp")
        tls = await asyncio.to_thread(_make_tls_context) if urlsplit(self._url).scheme == "https" else True
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls, keepalive_timeout=_KEEP_ALIVE),
            proxy=proxy,
            timeout=aiohttp.ClientTimeout(),  # none: ours is for a whole response, or for each chunk
        )
        return self._route

    async def send(self, request: Request, stream: bool) -> AsyncGenerator[Json, None]:
        with _translate_errors():
            body = msgspec.json.encode(_build_body(self._route, request, stream))
        async with aclosing(self._fetch("chat/completions", body, stream, bool(request.tools))) as events:
            while (event := await self._read_next(events)) is not None:
                yield self._parse_chunk(event, request)

    async def list_models(self) -> list[str]:
        """The names that the server lists. Raises `TransportError`, or `msgspec.DecodeError` for any other answer."""
        async with aclosing(self._fetch("models")) as events:
            listing = msgspec.json.decode(await self._read_next(events) or b"", type=_ModelList)
        return [model.id for model in listing.data or ()]

    async def close(self) -> None:
        await self._session.close()

    async def _fetch(
        self, path: str, body: bytes | None = None, stream: bool = False, sent_tools: bool = False
    ) -> AsyncGenerator[bytes, None]:
        """Yield the whole response, or each event of a stream."""
        method = "POST" if body else "GET"
        async with self._session.request(method, f"{self._url}/{path}", data=body, headers=self._headers) as response:
            pieces = limit_size(response.content.iter_any(), response.content_type)
            if stream and response.status < 300:
                async for event in read_events(pieces):
                    yield event
                return
            whole = b"".join([piece async for piece in pieces])
        if response.status >= 300:
            text = whole.decode(errors="replace")[:MAX_ERROR_BODY]
            message = read_error_message(text) or text.strip() or response.reason or "no message"
            raise read_error(message, text, response.status, sent_tools, response.headers)
        yield whole

    async def _read_next(self, events: AsyncIterator[bytes]) -> bytes | None:
        with _translate_errors():
            async with asyncio.timeout(self._config.timeout):
                return await anext(events, None)

    def _parse_chunk(self, data: bytes, request: Request) -> Json:
        """Parse a whole response, or one event of a stream."""
        text = data.decode("utf-8-sig", errors="replace")
        try:
            chunk = json.loads(text)  # msgspec refuses half of a surrogate pair, which a stream may well send
        except (ValueError, RecursionError):
            chunk = None
        if not isinstance(chunk, dict):
            raise TransportError("transient", f"the answer is not a chat completion: {text[:MAX_ERROR_BODY]}")
        usage = chunk["usage"] = chunk["usage"] if isinstance(chunk.get("usage"), dict) else {}
        if usage:
            usage["cost"] = self._find_cost(usage, str(chunk.get("service_tier")))
        # Older versions of vLLM and SGLang put an error's fields at the top.
        if fields := chunk.get("error") or (chunk.get("object") == "error" and chunk):
            error = read_inline_error(fields, sent_tools=bool(request.tools))
            error.usage = usage
            raise error
        return chunk

    def _find_cost(self, usage: Json, service_tier: str) -> float | None:
        """What the server says that it charged, or else the listed price of the tokens."""
        if isinstance(charged := usage.get("cost"), int | float) and 0 < charged < _MAX_COST:
            return charged
        prompt, completion = read_count(usage.get("prompt_tokens")), read_count(usage.get("completion_tokens"))
        if not self._route.price or not prompt + completion:
            return None
        details = usage.get("prompt_tokens_details")
        cached = min(prompt, read_count(details.get("cached_tokens"))) if isinstance(details, dict) else 0
        return self._route.compute_cost(prompt, cached, completion, service_tier)


async def list_served_models(api_base: str, headers: Mapping[str, str]) -> list[str]:
    """Ask an OpenAI-compatible server for the names of its models. Raises `ModelUnusable` if it gives none."""
    config = ProviderConfig("", api_base, _LISTING_TIMEOUT, headers=headers)
    transport, address = DirectTransport(config, Route("openai", "", {})), public_url(api_base)
    await transport.open(stream=False)
    try:
        names = await transport.list_models()
    except TransportError as error:
        if not error.status:
            cause = error.summarize(api_base)
            raise ModelUnusable(f"No server answers at {address} ({cause}). Is it running?") from None
        hint = "Put its key in OPENAI_API_KEY." if error.status in (401, 403) else _LISTING_HINT
        raise ModelUnusable(f"{address}/models answered {error.status}. {hint}") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise ModelUnusable(f"{address}/models is not a list of models. {_LISTING_HINT}") from None
    finally:
        await transport.close()
    if not names:
        raise ModelUnusable(f"The server at {address} has no model. Load one there first.")
    return names


async def read_events(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yield the data of each server-sent event, until `[DONE]`. A body that is plain JSON counts as one event."""
    data: list[bytes] = []
    is_plain = False
    async for line in read_lines(body):
        is_plain = is_plain or line.startswith(b"{")
        if is_plain:
            data.append(line)
        elif line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:").strip())
        elif not line.strip():
            event, data = b"\n".join(data), []
            if event == b"[DONE]":
                return
            if event:
                yield event
    if (last := b"\n".join(data)) not in (b"", b"[DONE]"):  # the end of the stream also ends its last event
        yield last


def _default_headers(provider: str) -> dict[str, str]:
    """A provider is sent its own key, and no other's. The placeholders are those that litellm sends."""
    key = read_key(f"{provider.upper()}_API_KEY") or (NO_KEY if provider == "openai" else "fake-api-key")
    headers = {
        "Authorization": f"Bearer {key}",
        "Accept": "application/json",
        "Accept-Encoding": "gzip, deflate",
        "Content-Type": "application/json",
        "User-Agent": f"goldcall/{__version__}",
    }
    if provider == "openai":
        headers |= {name: value for variable, name in _OPENAI_HEADERS.items() if (value := os.environ.get(variable))}
    return headers


def _make_tls_context() -> ssl.SSLContext | bool:
    """Honour the variables that litellm does."""
    import certifi

    verify = os.environ.get("SSL_VERIFY", "")
    if verify.strip().lower() == "false":
        return False
    authorities = next(filter(os.path.exists, (verify, os.environ.get("SSL_CERT_FILE", ""), certifi.where())))
    try:
        context = ssl.create_default_context(cafile=authorities)
        if ciphers := os.environ.get("SSL_SECURITY_LEVEL"):
            context.set_ciphers(ciphers)
        if certificate := os.environ.get("SSL_CERTIFICATE"):
            context.load_cert_chain(certificate)
    except OSError as error:
        raise ModelUnusable(
            f"TLS cannot be set up ({error}). Check SSL_CERT_FILE, SSL_VERIFY, SSL_CERTIFICATE and SSL_SECURITY_LEVEL."
        ) from None
    return context


def _build_body(route: Route, request: Request, stream: bool) -> Json:
    """Make the changes that litellm makes, so that a model sees one prompt whichever transport sends it."""
    messages = [{key: value for key, value in message.items() if value is not None} for message in request.messages]
    body = {"model": route.model, "messages": messages} | request.settings
    if route.reasons and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    if request.tools:
        body["tools"] = remove_strictness(request.tools) if route.provider == "hosted_vllm" else request.tools
    if stream:
        body["stream"] = True
    return body


@contextmanager
def _translate_errors() -> Iterator[None]:
    import aiohttp

    try:
        yield
    except TimeoutError:
        raise TransportError("transient", "no answer in time") from None
    except aiohttp.ClientConnectorCertificateError as error:
        raise TransportError("certificate", str(error.certificate_error)) from None
    except aiohttp.ClientConnectorError as error:
        refused = isinstance(error.os_error, ConnectionRefusedError)
        reason = "connection refused" if refused else error.strerror or str(error.os_error)
        by_proxy = isinstance(error, aiohttp.ClientProxyConnectionError)
        raise TransportError("unreachable", f"at the proxy: {reason}" if by_proxy else reason) from None
    except aiohttp.ClientHttpProxyError as error:
        raise TransportError("unreachable", f"the proxy answered {error.status} {error.message}") from None
    except ValueError as error:  # an address, a header or a text that HTTP cannot carry
        raise TransportError("unreachable", str(error)) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise TransportError("transient", str(error) or type(error).__name__) from None
