"""The transport for an OpenAI-compatible server. It sends what litellm would, for a small part of the CPU time.

Importing this module does not import aiohttp.
"""

import asyncio
import importlib
import json
import os
import re
import ssl
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from goldcall import __version__
from goldcall.dialogues import Request

from ..tool_schemas import remove_strictness
from .base import ModelUnusable, Price
from .errors import (
    MAX_ERROR_BODY,
    ResponseTooLarge,
    TransportError,
    classify_error,
    read_error_message,
    read_inline_error,
    read_retry_after,
)
from .events import read_events
from .litellm_tables import compute_cost, find_model_info, provider_names, read_price
from .network import NO_KEY, SizeLimit, find_proxy, read_key, split_address
from .secrets import public_url
from .stream import read_count

if TYPE_CHECKING:
    import aiohttp

Json = dict[str, Any]

_PROVIDERS = ("openai", "hosted_vllm", "lm_studio", "llamafile")
_OPENAI_HEADERS = {
    "OPENAI_ORG_ID": "OpenAI-Organization",
    "OPENAI_ORGANIZATION": "OpenAI-Organization",
    "OPENAI_PROJECT_ID": "OpenAI-Project",
}
_MAX_COST = 1e9  # what is above is no price, and may not be finite
_KEEP_ALIVE = 120.0  # seconds; someone who steps by hand should not wait for a new connection each time
_LISTING_TIMEOUT = 10.0  # seconds
_LISTING_HINT = "Check the address, or start with --api-base URL --model NAME."
_OPENAI_HOST = re.compile(r"\w+://[^/]*\bapi\.openai\.com(?:[:/]|$)")


class DirectRoute(NamedTuple):
    provider: str
    model: str
    """The server's name for it."""
    api_base: str
    info: Json
    """The model's entry in litellm's table."""


def find_direct_route(name: str, api_base: str | None) -> DirectRoute | None:
    """Return None if the model needs litellm: for another provider, for OpenAI's Responses API, or for an alias."""
    if not api_base or _OPENAI_HOST.match(api_base.strip()):
        return None
    provider, slash, model = name.partition("/")
    if not slash or provider not in provider_names():
        provider, model = "openai", name
    if provider not in _PROVIDERS or not model.strip() or model.startswith("responses/"):
        return None
    info = find_model_info(provider, model)
    if "alias_of" in info or info.get("mode", "chat") != "chat":
        return None
    return DirectRoute(provider, model, api_base, info)


class _ListedModel(msgspec.Struct):
    id: str


class _ModelList(msgspec.Struct):
    data: list[_ListedModel] | None  # Ollama with no model says null


class DirectTransport:
    def __init__(self, route: DirectRoute, timeout: float, headers: Mapping[str, str] | None = None) -> None:
        self.provider = route.provider
        self.reasoning_model = bool(route.info.get("supports_reasoning"))
        self.price: Price | None = read_price(route.info)
        self._route, self._timeout, self._given_headers = route, timeout, headers or {}
        self._headers: dict[str, str] = {}
        self._url = ""
        self._session: aiohttp.ClientSession | None = None

    async def open(self, stream: bool) -> None:
        address, login = split_address(self._route.api_base)
        self._url, proxy = address, find_proxy(address)
        headers = _default_headers(self.provider) | login | dict(self._given_headers)
        # They go with each request, because aiohttp would show a session's headers, and so the key, to the proxy.
        self._headers = {name.lower(): value for name, value in headers.items()}
        await asyncio.to_thread(importlib.import_module, "aiohttp")
        tls = await asyncio.to_thread(_make_tls_context) if urlsplit(address).scheme == "https" else True
        import aiohttp

        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls, keepalive_timeout=_KEEP_ALIVE),
            proxy=proxy,
            timeout=aiohttp.ClientTimeout(),  # none: ours is for a whole response, or for each chunk
        )

    async def send(self, request: Request, stream: bool) -> AsyncGenerator[Json, None]:
        async with aclosing(self._post(request, stream)) as chunks:
            while True:
                with _translate_errors():
                    async with asyncio.timeout(self._timeout):
                        chunk = await anext(chunks, None)
                if chunk is None:
                    return
                yield chunk

    async def list_models(self) -> list[str]:
        """The names that the server lists. Raises `TransportError`, or `msgspec.DecodeError` for any other answer."""
        assert self._session, "the transport is open"
        with _translate_errors():
            async with (
                asyncio.timeout(self._timeout),
                self._session.get(f"{self._url}/models", headers=self._headers) as response,
            ):
                limit = SizeLimit("application/json")
                whole = b"".join([limit.count(data) async for data in response.content.iter_any()])
        if response.status >= 300:
            raise _make_error(response, whole, sent_tools=False)
        return [model.id for model in msgspec.json.decode(whole, type=_ModelList).data or ()]

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _post(self, request: Request, stream: bool) -> AsyncGenerator[Json, None]:
        assert self._session, "the transport is open"
        body = msgspec.json.encode(_build_body(self._route, request, stream))
        async with self._session.post(f"{self._url}/chat/completions", data=body, headers=self._headers) as response:
            limit = SizeLimit(response.content_type)
            pieces = (limit.count(data) async for data in response.content.iter_any())
            if stream and response.status < 300:
                async for event in read_events(pieces):
                    yield self._read_chunk(event, request)
                return
            whole = b"".join([piece async for piece in pieces])
            if response.status >= 300:
                raise _make_error(response, whole, sent_tools=bool(request.tools))
            yield self._read_chunk(whole, request)

    def _read_chunk(self, data: bytes, request: Request) -> Json:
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
        if not self.price or not prompt + completion:
            return None
        details = usage.get("prompt_tokens_details")
        cached = min(prompt, read_count(details.get("cached_tokens"))) if isinstance(details, dict) else 0
        return compute_cost(self._route.info, prompt, cached, completion, service_tier)


async def list_served_models(api_base: str, headers: Mapping[str, str]) -> list[str]:
    """Ask an OpenAI-compatible server for the names of its models. Raises `ModelUnusable` if it gives none."""
    transport = DirectTransport(DirectRoute("openai", "", api_base, {}), _LISTING_TIMEOUT, headers)
    address = public_url(api_base)
    try:
        await transport.open(stream=False)
        names = await transport.list_models()
    except TransportError as error:
        if not error.status:
            raise ModelUnusable(
                f"No server answers at {address} ({error.summarize(api_base)}). Is it running?"
            ) from None
        hint = "Put its key in OPENAI_API_KEY." if error.status in (401, 403) else _LISTING_HINT
        raise ModelUnusable(f"{address}/models answered {error.status}. {hint}") from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise ModelUnusable(f"{address}/models is not a list of models. {_LISTING_HINT}") from None
    finally:
        await transport.close()
    if not names:
        raise ModelUnusable(f"The server at {address} has no model. Load one there first.")
    return names


# The request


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


def _build_body(route: DirectRoute, request: Request, stream: bool) -> Json:
    """Make the changes that litellm makes, so that a model sees one prompt whichever transport sends it."""
    messages = [{key: value for key, value in message.items() if value is not None} for message in request.messages]
    body = {"model": route.model, "messages": messages} | request.settings
    if route.info.get("supports_reasoning") and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    if request.tools:
        body["tools"] = remove_strictness(request.tools) if route.provider == "hosted_vllm" else request.tools
    if stream:
        body["stream"] = True
    return body


# Errors


def _make_error(response: "aiohttp.ClientResponse", data: bytes, sent_tools: bool) -> TransportError:
    body = data.decode(errors="replace")[:MAX_ERROR_BODY]
    message = read_error_message(body) or body.strip() or response.reason or "no message"
    retry_after = read_retry_after(response.headers, body)
    kind = classify_error(response.status, f"{message} {body}", retry_after, sent_tools)
    return TransportError(kind, message, status=response.status, retry_after=retry_after, body=body)


@contextmanager
def _translate_errors() -> Iterator[None]:
    import aiohttp

    try:
        yield
    except ResponseTooLarge as error:
        raise TransportError("too_large", str(error)) from None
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
    except ValueError as error:  # an address or a header that HTTP cannot carry
        raise TransportError("unreachable", str(error)) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise TransportError("transient", str(error) or type(error).__name__) from None
