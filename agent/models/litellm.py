"""The transport for any model that litellm can reach. Importing this module does not import litellm."""

import asyncio
import functools
import gc
import importlib
import logging
import os
import re
import sys
import threading
import warnings
from collections.abc import AsyncGenerator, Awaitable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from msgspec import to_builtins

from goldcall.dialogues import Request, did_you_mean

from .base import ModelUnusable, Price
from .direct import find_direct_route
from .errors import (
    BROKEN_CALL,
    MAX_ERROR_BODY,
    ResponseTooLarge,
    TransportError,
    classify_error,
    finish_error,
    read_error_message,
    read_inline_error,
    read_retry_after,
)
from .litellm_tables import read_price
from .network import NO_KEY, find_proxy, read_key, split_address
from .secrets import is_set

if TYPE_CHECKING:
    from .wire import Outcome

OLLAMA = ("ollama", "ollama_chat")
_OWN_LOGIN = ("azure", "bedrock", "sagemaker", "vertex_ai")  # these also find credentials outside the environment
_TAKE_A_CLIENT = (
    *OLLAMA,
    "anthropic",
    "databricks",
    "deepseek",
    "fireworks_ai",
    "gemini",
    "groq",
    "hosted_vllm",
    "huggingface",
    "mistral",
    "openrouter",
    "together_ai",
    "vercel_ai_gateway",
    "xai",
)
_HAVE_RESPONSES_API = ("openai", "azure", "xai")
_OTHER_KEY_VARIABLES = {"anthropic": "ANTHROPIC_AUTH_TOKEN", "gemini": "GOOGLE_API_KEY"}
_OWN_SETTINGS = ("temperature", "max_tokens", "max_completion_tokens", "stop", "response_format", "stream_options")
_ADD_V1 = ("anthropic", *OLLAMA)
_ERROR_PREFIXES = re.compile(r"^(?:\s*(?:litellm\.\w+:|\w+(?:Error|Exception)(?::| -)))+\s*")
_ERROR_SUFFIXES = re.compile(
    r"(?<!\s)\s*+(?:Original exception:|Handle with `|To drop |Traceback \(most|LiteLLM Retried).*", re.S
)
_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or the import fetches a price table
    "LITELLM_OFFLINE_MODE": "true",  # or it fetches other tables and tokenizers
    "LITELLM_MODE": "PRODUCTION",  # or it loads whichever .env it finds
}
_importing = threading.Lock()
_limited_handlers: "WeakSet[Any]" = WeakSet()
_open_transports: "WeakSet[LiteLLMTransport]" = WeakSet()  # they share connections, which the last one closes


class LiteLLMTransport:
    def __init__(self, name: str, api_base: str | None, timeout: float, headers: Mapping[str, str] = {}) -> None:
        self.provider = ""
        self.reasoning_model = False
        self.price: Price | None = None
        self._name, self._api_base, self._timeout = name, api_base, timeout
        self._headers = headers
        self._translated: set[str] = set()
        self._litellm: Any = None
        self._arguments: dict[str, Any] = {}

    async def open(self, stream: bool) -> None:
        await asyncio.to_thread(self._set_up, stream)
        _open_transports.add(self)

    async def send(self, request: Request, stream: bool) -> AsyncGenerator[dict[str, Any], None]:
        from .wire import Outcome

        if request.tools and self.provider == "ollama":
            raise TransportError("no_tools", "the ollama/ route does not pass them on; ollama_chat/ does")
        outcome, failure = Outcome(stream), None
        try:
            async with aclosing(self._complete(request, outcome)) as chunks:
                async for chunk in chunks:
                    if not outcome.error:
                        yield chunk
        except TransportError as error:
            failure = error
        if outcome.error:
            failure = read_inline_error(outcome.error, sent_tools=bool(request.tools))
        elif BROKEN_CALL.search(outcome.finish_reason):  # litellm makes it a server error, or a plain `stop`
            failure = finish_error(outcome.finish_reason, outcome.finish_message)
        if failure:
            failure.usage = outcome.usage
            raise failure

    async def _complete(self, request: Request, outcome: "Outcome") -> AsyncGenerator[dict[str, Any], None]:
        arguments = (
            self._split_settings(request.settings) | self._arguments | ({"stream": True} if outcome.stream else {})
        )
        if not outcome.stream and self.provider in ("bedrock", "vertex_ai"):
            arguments["logger_fn"] = outcome.read_log
        # Copies, because some of litellm's routes rewrite these in place.
        arguments |= {"messages": to_builtins(request.messages), "tools": to_builtins(request.tools) or None}
        if self.provider in _HAVE_RESPONSES_API:
            _limit_responses_api(self.provider)
        response = await self._await(self._litellm.acompletion(timeout=self._timeout, **arguments), request, outcome)
        if not outcome.stream:
            choices = [_dump_choice(choice, outcome) for choice in (response.choices or [])[:1]]
            billed_nothing = outcome.usage and not any(outcome.usage.values())  # litellm may put in an estimate
            yield {"usage": outcome.usage if billed_nothing else self._read_usage(response), "choices": choices}
            return
        finish_reason = None
        try:
            while (chunk := await self._await(anext(response, None), request, outcome)) is not None:
                choices = []
                for choice in chunk.choices[:1]:
                    finish_reason = choice.finish_reason or finish_reason
                    choices.append({"delta": _dump(choice.delta)})
                yield {"usage": self._read_usage(chunk), "choices": choices}
        finally:
            await response.aclose()
        # litellm's last chunk says `stop` even if the provider gave no reason, or `error`. So the reason comes last.
        native = outcome.finish_reason or response.received_finish_reason or response.intermittent_finish_reason
        if (native or response.received_any_finish_reason) and not outcome.unfinished:
            yield {"choices": [{"finish_reason": finish_reason or "stop", "native_finish_reason": native}]}

    async def close(self) -> None:
        _open_transports.discard(self)
        if not _open_transports:
            await close_litellm(self._litellm)

    def _set_up(self, stream: bool) -> None:
        self._litellm = litellm = import_litellm()
        if stream:  # the end of the first stream would load a tokenizer on the event loop, and freeze the display
            litellm.token_counter(text="warm")
        route = find_route(litellm, self._name, self._api_base)
        self.provider = route.provider
        self.reasoning_model = bool(route.info.get("supports_reasoning"))
        self.price = read_price(route.info)
        self._arguments = route.arguments | _limit_bodies(litellm, route.provider)
        if self._headers:
            self._arguments["extra_headers"] = self._arguments.get("extra_headers", {}) | dict(self._headers)
        self._translated = _translated_settings(litellm, route)

    def _split_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """litellm's arguments for these settings. Any that it does not translate goes into the body as it is.

        As a keyword it would be refused, dropped, or taken for one of litellm's own controls.
        """
        is_ollama, controls = self.provider in OLLAMA, self._litellm.types.utils.all_litellm_params
        arguments: dict[str, Any] = {}
        for name, value in settings.items():
            # Ollama wants its own settings under `options`, where litellm puts the keywords that it does not know.
            is_option = is_ollama and name not in (*controls, *self._litellm.OPENAI_CHAT_COMPLETION_PARAMS)
            if name == "cache_control":
                # The end of a teacher-forced prompt is a cue that no later request repeats, so it is not cached.
                points = ({"role": "system"}, {"index": -2})
                arguments["cache_control_injection_points"] = [
                    {"location": "message", "control": value} | point for point in points
                ]
            elif name in self._translated or is_option:
                arguments[name] = value
            else:
                arguments.setdefault("extra_body", {})[name] = value
        if self.provider == "mistral" and "seed" in arguments:  # our `extra_body` replaces litellm's
            arguments.setdefault("extra_body", {})["random_seed"] = arguments.pop("seed")
        return arguments

    async def _await(self, step: Awaitable[Any], request: Request, outcome: "Outcome") -> Any:
        """Await litellm, and nothing else: whatever is raised in here is taken for the provider's error."""
        from .wire import current_outcome

        token = current_outcome.set(outcome)
        try:
            async with asyncio.timeout(self._timeout):  # litellm's own timeout restarts with every byte of padding
                return await step
        except Exception as error:
            raise _translate_error(error, sent_tools=bool(request.tools)) from None
        finally:
            current_outcome.reset(token)

    def _read_usage(self, response: Any) -> dict[str, Any] | None:
        if not (usage := getattr(response, "usage", None)):
            return None
        # Despite its name, `_hidden_params` is where litellm documents the cost.
        cost = getattr(usage, "cost", None) or response._hidden_params.get("response_cost")
        # litellm says 0 where it has no price, and where the server gave no counts.
        counted = usage.prompt_tokens or usage.completion_tokens
        known = isinstance(cost, int | float) and ((self.price and counted) or cost > 0)
        reasoning_tokens = getattr(usage.completion_tokens_details, "reasoning_tokens", 0)
        return {
            "prompt_tokens": usage.prompt_tokens or None,
            "completion_tokens": usage.completion_tokens,
            "completion_tokens_details": {"reasoning_tokens": reasoning_tokens},
            "cost": cost if known else None,
        }


def _translated_settings(litellm: Any, route: "Route") -> set[str]:
    """The settings that litellm renames or moves for this provider, or refuses so that goldcall can leave them out."""
    supported = litellm.get_supported_openai_params(route.model, route.provider) or ()
    in_gemini_config = ("top_k",) if route.provider in ("gemini", "vertex_ai") else ()
    return {*_OWN_SETTINGS, *in_gemini_config, *supported} - {"max_retries", "extra_headers", "metadata"}


def _dump_choice(choice: Any, outcome: "Outcome") -> dict[str, Any]:
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    return {
        "message": _dump(choice.message),
        "finish_reason": None if outcome.unfinished else choice.finish_reason,
        "native_finish_reason": outcome.finish_reason or native,
    }


def _dump(message: Any) -> Any:
    return message.model_dump(exclude_none=True, warnings=False)


def _limit_bodies(litellm: Any, provider: str) -> dict[str, Any]:
    """Return the arguments that make litellm use our client, since its own reads a response of any size.

    The routes through OpenAI's SDK take no argument, and find their client in a global.
    """
    if litellm.aclient_session is None or litellm.aclient_session.is_closed:
        litellm.aclient_session = _make_client()
    return {"client": _handlers().AsyncHTTPHandler(transport=_make_transport())} if provider in _TAKE_A_CLIENT else {}


def _limit_responses_api(provider: str) -> None:
    """On its way to that API litellm drops our client, and takes a handler from its cache, which it renews hourly."""
    handler = _handlers().get_async_httpx_client(provider, params={"ssl_verify": None})
    if handler not in _limited_handlers:
        handler.client = _make_client()
        _limited_handlers.add(handler)


def _make_client() -> Any:
    import httpx

    headers = {"Accept-Encoding": "gzip, deflate"}  # like litellm, we do not offer zstd
    return httpx.AsyncClient(transport=_make_transport(), headers=headers, follow_redirects=True)


def _make_transport() -> Any:
    from .body_limit import BodyLimit
    from .wire import OutcomeReader

    return OutcomeReader(BodyLimit(lambda: _handlers().get_async_httpx_client("goldcall")))


def _handlers() -> Any:
    return importlib.import_module("litellm.llms.custom_httpx.http_handler")


def _translate_error(error: Exception, sent_tools: bool) -> TransportError:
    """litellm's exception classes differ by route and are guessed from the wording, so use the errors behind them."""
    causes = list(_causes(error))
    names = {type(cause).__name__ for cause in causes}  # litellm and the OpenAI SDK use different HTTP libraries
    if unusable := [cause for cause in causes if isinstance(cause, ModelUnusable)]:
        raise unusable[0] from None
    if too_large := [cause for cause in causes if isinstance(cause, ResponseTooLarge)]:
        return TransportError("too_large", str(too_large[0]))
    http_errors = (cause for cause in causes if type(cause).__name__.endswith("HTTPStatusError"))
    response = getattr(next(http_errors, None), "response", None)
    if response is None:
        if "SSLCertVerificationError" in names:
            return TransportError("certificate", _describe_connection_error(causes))
        if names & {"ConnectError", "ClientConnectorError", "ConnectionRefusedError"}:
            return TransportError("unreachable", _describe_connection_error(causes))
        if names & {"Timeout", "TimeoutError", "ReadTimeout", "APITimeoutError"}:
            return TransportError("transient", "no answer in time")
    body, raised = _read_body(response), str(error)[:MAX_ERROR_BODY]
    candidates = (read_error_message(body), read_error_message(raised), raised)
    message = next(filter(None, (_ERROR_SUFFIXES.sub("", _ERROR_PREFIXES.sub("", text)) for text in candidates)), "")
    status = getattr(error if response is None else response, "status_code", 500)
    if "UnsupportedParamsError" in names:
        status = 400
    elif not isinstance(status, int):  # litellm may take it from the `code` of an error in a 200
        status = 500
    retry_after = read_retry_after({} if response is None else response.headers, body)
    return TransportError(
        classify_error(status, f"{message} {body}", retry_after, sent_tools),
        message or type(error).__name__,
        status=0 if response is None else status,
        retry_after=retry_after,
        body=body,
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(12):  # the chain can be circular
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _describe_connection_error(causes: list[BaseException]) -> str:
    if any(isinstance(cause, ConnectionRefusedError) for cause in causes):
        return "connection refused"
    return getattr(causes[-1], "strerror", None) or str(causes[-1])


def _read_body(response: Any) -> str:
    try:
        return str(response.text)[:MAX_ERROR_BODY]
    except Exception:  # there is no response, or it is a stream that nobody read
        return ""


def import_litellm() -> Any:
    """Import and configure litellm. The first call takes seconds, so make it in a thread."""
    with _importing:
        _silence()  # each time, since a test runner or a notebook may have reset the filters
        return _import_once()


@functools.cache
def _import_once() -> Any:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    with _gc_paused():
        litellm: Any = importlib.import_module("litellm")
        _warm_up(litellm)
    litellm.suppress_debug_info = True
    # The request that we store must be the one that was sent, so litellm may drop or trim nothing.
    litellm.drop_params = litellm.modify_params = False
    litellm.disable_stop_sequence_limit = True
    # A model that repeats itself has given a wrong answer, streamed or not. litellm would call it a server error.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
    return litellm


@contextmanager
def _gc_paused() -> Iterator[None]:
    """The garbage collector would walk all of litellm's objects again and again, during the import and after it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        if collecting:
            gc.enable()


def _silence() -> None:
    if "LITELLM_LOG" not in os.environ:
        for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
            logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", module=r"litellm\b")
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings|.*`ReadOnly` qualifier", module="pydantic")


def _warm_up(litellm: Any) -> None:
    """Load now what litellm would load on the event loop, during the first request."""
    importlib.import_module("openai.resources.chat")
    getattr(litellm, "logging_callback_manager", None)


async def close_litellm(litellm: Any) -> None:
    """Close the connections that all models share, and end litellm's background task."""
    worker = importlib.import_module("litellm.litellm_core_utils.logging_worker").GLOBAL_LOGGING_WORKER
    await worker.flush()
    await worker.stop()
    await litellm.close_litellm_async_clients()
    litellm.in_memory_llm_clients_cache.flush_cache()  # or the next model is handed a closed client


@dataclass(frozen=True)
class Route:
    """How litellm is to reach a model."""

    provider: str
    model: str
    """The provider's name for it."""
    arguments: dict[str, Any] = field(repr=False)
    """The keyword arguments of every call. They may hold a login."""
    info: dict[str, Any]
    """The model's entry in litellm's table."""


def find_route(litellm: Any, name: str, api_base: str | None) -> Route:
    """Resolve the name that the user typed to a provider, an address and a key. Raises `ModelUnusable`."""
    full_name = _full_name(litellm, name, api_base)
    model, provider, key = _resolve(litellm, full_name)
    _check_keys(provider, key)
    arguments: dict[str, Any] = {"model": full_name, "max_retries": 0}
    if api_base:
        arguments |= _address_arguments(provider, api_base)
    if not key and (missing := _missing_keys(litellm, full_name, provider)):
        if not api_base and not any(is_set(f"{provider.upper()}_{end}") for end in ("API_BASE", "BASE_URL")):
            raise ModelUnusable(f"{name} needs a key: set {' or '.join(missing)} in the environment or in .env.")
        arguments["api_key"] = NO_KEY
    return Route(provider, model, arguments, _model_info(litellm, model, provider))


def listed_price(name: str, api_base: str | None = None) -> Price | None:
    """Look the price up in litellm's table. It needs no key and sends nothing, but it may take seconds."""
    if route := find_direct_route(name, api_base):
        return read_price(route.info)
    litellm = import_litellm()
    model, provider, _ = _resolve(litellm, _full_name(litellm, name, api_base))
    return read_price(_model_info(litellm, model, provider))


def _full_name(litellm: Any, name: str, api_base: str | None) -> str:
    return f"openai/{name}" if api_base and not _has_provider(litellm, name) else name


def _address_arguments(provider: str, api_base: str) -> dict[str, Any]:
    """Each route adds a path of its own to the address, and all but Azure's add it after the query."""
    address, login = split_address(api_base, allow_query=provider.startswith("azure"))
    find_proxy(address)  # litellm would retry a proxy that it cannot use, and never say why
    arguments: dict[str, Any] = {"api_base": address.removesuffix("/v1") if provider in _ADD_V1 else address}
    if login:  # left in the address, it makes litellm's HTTP client refuse the request
        arguments["extra_headers"] = login
    return arguments


def _providers(litellm: Any) -> list[str]:
    return [getattr(provider, "value", provider) for provider in litellm.provider_list]


def _has_provider(litellm: Any, name: str) -> bool:
    prefix, slash, _ = name.partition("/")
    return bool(slash) and prefix in _providers(litellm)


def _resolve(litellm: Any, name: str) -> tuple[str, str, str | None]:
    """The provider's name for the model, the provider, and its key if litellm has looked for it already."""
    try:
        model, provider, key, _ = litellm.get_llm_provider(name)
    except Exception:
        prefix, slash, _ = name.partition("/")
        hint = did_you_mean(prefix, ["local", *(_providers(litellm) if slash else ["gold", *litellm.model_cost])])
        raise ModelUnusable(
            f"No provider is known for {name}.{hint} Write provider/model, or give --api-base for your own server."
        ) from None
    if not model.strip():
        raise ModelUnusable(f"{name} names no model. Write provider/model.")
    return model, provider, key


def _check_keys(provider: str, key: str | None) -> None:
    """litellm would take a key that cannot be sent for a failed connection, and retry."""
    usual = f"{provider.removesuffix('_chat').upper()}_API_KEY"
    holders = [variable for variable, value in os.environ.items() if value == key]
    for variable in (usual, _OTHER_KEY_VARIABLES.get(provider, usual), *holders):
        read_key(variable)


def _missing_keys(litellm: Any, name: str, provider: str) -> list[str]:
    """If no variable holds the key, list those that could."""
    usual = f"{provider.upper()}_API_KEY"
    if provider in _OWN_LOGIN or provider in OLLAMA or is_set(usual):
        return []
    unset = litellm.validate_environment(name)["missing_keys"]
    missing = [variable for variable in unset if variable.endswith(("KEY", "TOKEN"))]
    if not missing and usual in os.environ and not is_set(_OTHER_KEY_VARIABLES.get(provider, usual)):
        return [usual]  # litellm takes an empty variable for a key
    return list(dict.fromkeys(missing))


def _model_info(litellm: Any, model: str, provider: str) -> dict[str, Any]:
    """Return the model's entry in litellm's table. A missing one is added, or every request would search again."""
    name = f"{provider}/{model}"
    entry = {"litellm_provider": provider, "mode": "chat"}
    if provider in OLLAMA:
        # For a model that is not in the table, litellm asks Ollama at its default address, whatever address we gave.
        return dict(litellm.model_cost.setdefault(name, entry))
    try:
        return dict(litellm.get_model_info(model, provider))
    except Exception:
        litellm.register_model({name: entry}, add_to_provider_model_sets=False)
        return entry
