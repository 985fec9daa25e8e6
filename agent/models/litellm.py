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
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from msgspec import to_builtins

from goldcall.dialogues import Request, did_you_mean

from ..tool_schemas import Json
from .base import ModelUnusable, Price
from .errors import BROKEN_CALL, MAX_ERROR_BODY, TransportError, read_error, read_error_message, read_inline_error
from .routes import OLLAMA, Route, find_direct_route, full_name, provider_names
from .secrets import is_set
from .transport import NO_KEY, ProviderConfig, find_proxy, read_key, split_address

if TYPE_CHECKING:
    from .wire import Outcome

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
_NOT_SETTINGS = {"max_retries", "extra_headers", "metadata"}  # though litellm lists them as supported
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
_open_transports: "WeakSet[LiteLLMTransport]" = WeakSet()  # they share connections, which the last one closes


class LiteLLMTransport:
    def __init__(self, config: ProviderConfig) -> None:
        self._config = config

    async def open(self, stream: bool) -> Route:
        await asyncio.to_thread(self._set_up, stream)
        _open_transports.add(self)
        return self._route

    async def send(self, request: Request, stream: bool) -> AsyncGenerator[Json, None]:
        from .wire import Outcome, patch_responses_api

        if request.tools and self._route.provider == "ollama":
            raise TransportError("no_tools", "the ollama/ route does not pass them on; ollama_chat/ does")
        if self._route.provider in _HAVE_RESPONSES_API:
            patch_responses_api(self._route.provider)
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
            failure = TransportError("refused", f"{outcome.finish_reason}: {outcome.finish_message}".removesuffix(": "))
        if failure:
            failure.usage = outcome.usage
            raise failure

    async def close(self) -> None:
        """The last one closes the connections that all models share, and ends litellm's background task."""
        _open_transports.discard(self)
        if not _open_transports:
            worker = importlib.import_module("litellm.litellm_core_utils.logging_worker").GLOBAL_LOGGING_WORKER
            await worker.flush()
            await worker.stop()
            await self._litellm.close_litellm_async_clients()
            self._litellm.in_memory_llm_clients_cache.flush_cache()  # or the next model is handed a closed client

    def _set_up(self, stream: bool) -> None:
        from .wire import make_client, make_handler

        self._litellm = litellm = import_litellm()
        if stream:  # the end of the first stream would load a tokenizer on the event loop, and freeze the display
            litellm.token_counter(text="warm")
        self._route, key = _find_route(litellm, self._config.name, self._config.api_base)
        provider = self._route.provider
        self._arguments = _connection_arguments(litellm, self._config, provider, key)
        if provider in _TAKE_A_CLIENT:
            self._arguments["client"] = make_handler()
        if litellm.aclient_session is None or litellm.aclient_session.is_closed:
            litellm.aclient_session = make_client()  # the routes through OpenAI's SDK find their client here
        # The settings that litellm renames or moves for this provider, or refuses so that we can leave them out.
        supported = litellm.get_supported_openai_params(self._route.model, provider) or ()
        in_gemini_config = ("top_k",) if provider in ("gemini", "vertex_ai") else ()
        self._translated = {*_OWN_SETTINGS, *in_gemini_config, *supported} - _NOT_SETTINGS

    async def _complete(self, request: Request, outcome: "Outcome") -> AsyncGenerator[Json, None]:
        arguments = self._split_settings(request.settings) | self._arguments
        # Copies, because some of litellm's routes rewrite these in place.
        arguments |= {"messages": to_builtins(request.messages), "tools": to_builtins(request.tools) or None}
        if outcome.stream:
            arguments["stream"] = True
        elif self._route.provider in ("bedrock", "vertex_ai"):
            arguments["logger_fn"] = outcome.read_log
        response = await self._await(self._litellm.acompletion(**arguments), request, outcome)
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

    def _split_settings(self, settings: Json) -> Json:
        """litellm's arguments for these settings. Any that it does not translate goes into the body as it is.

        As a keyword it would be refused, dropped, or taken for one of litellm's own controls.
        """
        is_ollama, controls = self._route.provider in OLLAMA, self._litellm.types.utils.all_litellm_params
        arguments: Json = {}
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
        if self._route.provider == "mistral" and "seed" in arguments:  # our `extra_body` replaces litellm's
            arguments.setdefault("extra_body", {})["random_seed"] = arguments.pop("seed")
        return arguments

    async def _await(self, step: Awaitable[Any], request: Request, outcome: "Outcome") -> Any:
        """Await litellm, and nothing else: whatever is raised in here is taken for the provider's error."""
        from .wire import current_outcome

        token = current_outcome.set(outcome)
        try:
            async with asyncio.timeout(self._config.timeout):  # litellm's own restarts with every byte of padding
                return await step
        except Exception as error:
            raise _translate_error(error, sent_tools=bool(request.tools)) from None
        finally:
            current_outcome.reset(token)

    def _read_usage(self, response: Any) -> Json | None:
        if not (usage := getattr(response, "usage", None)):
            return None
        # Despite its name, `_hidden_params` is where litellm documents the cost.
        cost = getattr(usage, "cost", None) or response._hidden_params.get("response_cost")
        # litellm says 0 where it has no price, and where the server gave no counts.
        counted = usage.prompt_tokens or usage.completion_tokens
        known = isinstance(cost, int | float) and ((self._route.price and counted) or cost > 0)
        reasoning_tokens = getattr(usage.completion_tokens_details, "reasoning_tokens", 0)
        return {
            "prompt_tokens": usage.prompt_tokens or None,
            "completion_tokens": usage.completion_tokens,
            "completion_tokens_details": {"reasoning_tokens": reasoning_tokens},
            "cost": cost if known else None,
        }


def _dump_choice(choice: Any, outcome: "Outcome") -> Json:
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
    return {
        "message": _dump(choice.message),
        "finish_reason": None if outcome.unfinished else choice.finish_reason,
        "native_finish_reason": outcome.finish_reason or native,
    }


def _dump(message: Any) -> Any:
    return message.model_dump(exclude_none=True, warnings=False)


# Errors


def _translate_error(error: Exception, sent_tools: bool) -> TransportError:
    """litellm's exception classes differ by route and are guessed from the wording, so use the errors behind them."""
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:  # it can be circular
        causes.append(cause)
    if ours := [cause for cause in causes if isinstance(cause, ModelUnusable | TransportError)]:
        raise ours[0] from None
    names = {type(cause).__name__ for cause in causes}  # litellm and the OpenAI SDK use different HTTP libraries
    http_errors = (cause for cause in causes if type(cause).__name__.endswith("HTTPStatusError"))
    response = getattr(next(http_errors, None), "response", None)
    if response is None:
        reason = getattr(causes[-1], "strerror", None) or str(causes[-1])
        if "SSLCertVerificationError" in names:
            return TransportError("certificate", reason)
        if "ConnectionRefusedError" in names:
            return TransportError("unreachable", "connection refused")
        if names & {"ConnectError", "ClientConnectorError"}:
            return TransportError("unreachable", reason)
        if names & {"Timeout", "TimeoutError", "ReadTimeout", "APITimeoutError"}:
            return TransportError("transient", "no answer in time")
    body, raised = "", str(error)[:MAX_ERROR_BODY]
    with suppress(Exception):  # there may be no response, or a stream that nobody read
        body = getattr(response, "text", "")[:MAX_ERROR_BODY]
    candidates = (read_error_message(body), read_error_message(raised), raised)
    message = next(filter(None, (_ERROR_SUFFIXES.sub("", _ERROR_PREFIXES.sub("", text)) for text in candidates)), "")
    status = getattr(error if response is None else response, "status_code", 500)
    if "UnsupportedParamsError" in names:
        status = 400
    elif not isinstance(status, int):  # litellm may take it from the `code` of an error in a 200
        status = 500
    return read_error(message or type(error).__name__, body, status, sent_tools, getattr(response, "headers", None))


# Importing


def import_litellm() -> Any:
    """Import and configure litellm. The first call takes seconds, so make it in a thread."""
    with _importing:
        # Silence it each time, since a test runner or a notebook may have reset the filters.
        if "LITELLM_LOG" not in os.environ:
            for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
                logging.getLogger(name).disabled = True
        warnings.filterwarnings("ignore", module=r"litellm\b")
        warnings.filterwarnings("ignore", "Pydantic serializer warnings|.*`ReadOnly` qualifier", module="pydantic")
        return _import_once()


@functools.cache
def _import_once() -> Any:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # The garbage collector would walk all of litellm's objects again and again, during the import and after it.
    collecting = gc.isenabled()
    gc.disable()
    try:
        litellm: Any = importlib.import_module("litellm")
        # Load now what litellm would load on the event loop, during the first request.
        importlib.import_module("openai.resources.chat")
        getattr(litellm, "logging_callback_manager", None)
        gc.freeze()
    finally:
        if collecting:
            gc.enable()
    litellm.suppress_debug_info = True
    # The request that we store must be the one that was sent, so litellm may drop or trim nothing.
    litellm.drop_params = litellm.modify_params = False
    litellm.disable_stop_sequence_limit = True
    # A model that repeats itself has given a wrong answer, streamed or not. litellm would call it a server error.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
    return litellm


# Names, addresses and keys


def listed_price(name: str, api_base: str | None = None) -> Price | None:
    """Look the price up in litellm's table. It needs no key and sends nothing, but it may take seconds."""
    return (find_direct_route(name, api_base) or _find_route(import_litellm(), name, api_base)[0]).price


def _find_route(litellm: Any, name: str, api_base: str | None) -> tuple[Route, str | None]:
    """Resolve the name that the user typed. Also returns the provider's key, if litellm has looked for it already."""
    name = full_name(name, api_base)
    try:
        model, provider, key, _ = litellm.get_llm_provider(name)
    except Exception:
        prefix, slash, _ = name.partition("/")
        hint = did_you_mean(prefix, ["local", *(provider_names() if slash else ["gold", *litellm.model_cost])])
        raise ModelUnusable(
            f"No provider is known for {name}.{hint} Write provider/model, or give --api-base for your own server."
        ) from None
    if not model.strip():
        raise ModelUnusable(f"{name} names no model. Write provider/model.")
    return Route(provider, model, _model_info(litellm, model, provider)), key


def _connection_arguments(litellm: Any, config: ProviderConfig, provider: str, key: str | None) -> Json:
    """The keyword arguments of every call. Raises `ModelUnusable` for a bad address, or a bad or missing key."""
    name, headers = full_name(config.name, config.api_base), dict(config.headers)
    arguments: Json = {"model": name, "max_retries": 0, "timeout": config.timeout}
    usual = f"{provider.removesuffix('_chat').upper()}_API_KEY"
    holders = [variable for variable, value in os.environ.items() if value == key]
    for variable in (usual, _OTHER_KEY_VARIABLES.get(provider, usual), *holders):
        read_key(variable)  # litellm would take a key that cannot be sent for a failed connection, and retry
    if config.api_base:
        # Each route adds a path of its own to the address, and all but Azure's add it after the query.
        address, login = split_address(config.api_base, allow_query=provider.startswith("azure"))
        find_proxy(address)  # litellm would retry a proxy that it cannot use, and never say why
        arguments["api_base"] = address.removesuffix("/v1") if provider in _ADD_V1 else address
        headers = login | headers  # left in the address, a login makes litellm's HTTP client refuse the request
    if not key and (missing := _missing_keys(litellm, name, provider)):
        if not config.api_base and not any(is_set(f"{provider.upper()}_{end}") for end in ("API_BASE", "BASE_URL")):
            raise ModelUnusable(f"{config.name} needs a key: set {' or '.join(missing)} in the environment or in .env.")
        arguments["api_key"] = NO_KEY
    return arguments | {"extra_headers": headers} if headers else arguments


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


def _model_info(litellm: Any, model: str, provider: str) -> Json:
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
