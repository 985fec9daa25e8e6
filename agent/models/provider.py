"""The Model for hosted providers and users' own servers: retries, rate limiting and request adaptation.

A `Transport` makes one try. `ProviderModel` keeps trying until it has a reply, or knows that there can be none.
"""

import asyncio
import math
import random
from collections import deque
from collections.abc import Awaitable, Callable, Set
from contextlib import aclosing
from dataclasses import dataclass, field

from msgspec.structs import replace

from goldcall.dialogues import Reply, Request, Usage, sanitize_text

from ..formats.base import is_overlong
from ..observation import Observation
from ..tool_schemas import restore_parameters
from .adapt import (
    OMIT_STOP,
    RENAME_PARAMETERS,
    adapt_request,
    bind_thinking,
    find_adaptation,
    find_refused_param,
    known_adaptations,
)
from .base import Emit, ModelError, ModelUnusable, OutOfRetries, Streamed, Working, estimate_tokens
from .direct import DirectTransport
from .errors import TransportError
from .litellm import LiteLLMTransport
from .routes import OLLAMA, Route, find_direct_route
from .secrets import redact_secrets, register_headers
from .stream import ReplyBuilder, has_reasoning, is_empty
from .transport import ProviderConfig, Transport

# In seconds. With the default retries, the waits add up to more than a minute, the window of most rate limits.
_FIRST_WAIT = 0.5
_LONGEST_WAIT = 30.0
_LONGEST_RETRY_AFTER = 600.0
_MAX_EMPTY_RETRIES = 3
_MAX_FREE_RETRIES = 50
_LIMIT_GROWTH = 0.125  # added to the rate limiter's limit with each reply, which doubles it in six rounds of requests
_MIN_OLLAMA_CONTEXT = 8192
_DEFAULT_REPLY_TOKENS = 4096
_CACHE_ON_REQUEST = ("anthropic", "bedrock", "vertex_ai", "openrouter")  # these cache a prompt for Claude if asked


def retry_delay(failures: int, retry_after: float) -> float:
    """Exponential backoff. The jitter keeps requests that failed together from returning together."""
    backoff = min(_LONGEST_WAIT, _FIRST_WAIT * 2.0 ** (failures - 1))
    earliest = max(backoff / 2, min(retry_after, _LONGEST_RETRY_AFTER))
    return earliest + random.uniform(0, backoff / 2)


class RateLimiter:
    """Limits the requests in flight. There is no limit until the provider sends a 429, and each reply raises it."""

    def __init__(self) -> None:
        self.limit = math.inf
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def __aenter__(self) -> None:
        slot = asyncio.get_running_loop().create_future()
        self._waiting.append(slot)
        self._admit()
        try:
            await slot
        except asyncio.CancelledError:
            if not slot.cancelled():  # it was admitted just before the cancellation
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._in_flight -= 1
        self._admit()

    def decrease(self) -> None:
        """Lower the limit to the number of other requests in flight. Call it while holding a slot."""
        # Few may be in flight by chance, so one 429 at most halves the limit.
        lowest = self.limit / 2 if math.isfinite(self.limit) else 1
        self.limit = max(1, lowest, min(self.limit, self._in_flight - 1))

    def increase(self) -> None:
        self.limit += _LIMIT_GROWTH

    def _admit(self) -> None:
        while self._waiting and self._in_flight + 1 <= self.limit:
            slot = self._waiting.popleft()
            if not slot.cancelled():
                self._in_flight += 1
                slot.set_result(None)


@dataclass
class _Completion:
    """The state of one call of `ProviderModel.complete`, across its tries."""

    request: Request
    emit: Emit | None
    replies_seen: int
    """The model's count of replies when this request last failed, or else when it began."""
    trial_adaptations: set[str] = field(default_factory=set)
    """Adaptations that error messages seemed to ask for. The model keeps them only if they lead to a reply."""
    usages: list[Usage] = field(default_factory=list)
    """One for each try that the provider billed, successful or not."""
    reasoned: bool = False
    """Whether the latest reply came with reasoning, as text or only as a token count."""
    failures: int = 0
    free_retries: int = 0
    """Retries that do not count as failures."""

    def announce(self, what: str) -> None:
        if self.emit:
            self.emit(Streamed("", "restart"))
            self.emit(Working(what))

    def total_usage(self) -> Usage:
        costs = [usage.cost for usage in self.usages if usage.cost is not None]
        return Usage(
            input_tokens=sum(usage.input_tokens for usage in self.usages),
            output_tokens=sum(usage.output_tokens for usage in self.usages),
            cost=sum(costs) if costs else None,
        )


class ProviderModel:
    _route: Route  # known after `load`

    def __init__(self, config: ProviderConfig, sleep: Callable[[float], Awaitable[object]] = asyncio.sleep) -> None:
        """`sleep` waits before a retry. It may raise, to stop."""
        register_headers(config.headers)
        self.name, self._api_base = config.name, config.api_base
        self._config, self._sleep = config, sleep
        route = find_direct_route(config.name, config.api_base) if config.transport == "auto" else None
        self._transport: Transport = DirectTransport(config, route) if route else LiteLLMTransport(config)
        self._loaded = False
        self._loading = asyncio.Lock()
        self._limiter = RateLimiter()
        self._adaptations: set[str] = set()
        self._ollama_context = _MIN_OLLAMA_CONTEXT
        self._replies = 0
        self._server_reached = False

    async def load(self, emit: Emit | None = None) -> None:
        async with self._loading:
            if self._loaded:
                return
            if emit:
                emit(Working(f"Loading {self.name}"))
            self._route = await self._transport.open(stream=emit is not None)
            self._adaptations |= known_adaptations(self._config, self._route)
            self._loaded = True

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        if not self._loaded:
            await self.load(emit)
        completion = _Completion(request, emit, replies_seen=self._replies)
        completion.announce(f"Waiting for {self.name}")
        try:
            sent, reply = await self._get_usable_reply(completion)
        except ModelError as error:
            error.usage = completion.total_usage() if completion.usages else None
            raise
        return sent, replace(reply, usage=completion.total_usage())

    async def close(self) -> None:
        if self._loaded:
            self._loaded = False
            await self._transport.close()

    async def _get_usable_reply(self, completion: _Completion) -> tuple[Request, Reply]:
        """Send again while the reply is empty, or a stop sequence may have ended its reasoning."""
        notes: list[str] = []
        empty_replies = 0
        while True:
            sent, reply = await self._send_with_retries(completion)
            if is_overlong(reply) or reply.rejected:
                break
            if self._stopped_in_reasoning(completion, sent, reply):
                notes.append("Asked again, because stop may have ended the reasoning.")
                completion.announce("Asking again without stop")
            elif is_empty(reply) and not reply.cut_off and empty_replies < _MAX_EMPTY_RETRIES:
                empty_replies += 1
                completion.announce("The answer was empty; asking again")
            else:
                break
        if empty_replies:
            notes.append(f"Asked again {('once', 'twice', '3 times')[empty_replies - 1]} after an empty answer.")
        return sent, replace(reply, notes=(*reply.notes, *notes))

    async def _send_with_retries(self, completion: _Completion) -> tuple[Request, Reply]:
        """Try until the provider gives a complete reply, even an empty one."""
        while True:
            async with self._limiter:
                # Adapt only now, to use what other requests have learnt while this one waited.
                adaptations = self._adaptations | completion.trial_adaptations
                sent, notes = adapt_request(self._add_provider_settings(completion.request), self.name, adaptations)
                stream = completion.emit and "stream" not in adaptations
                streaming = {"stream", "stream_options"} - adaptations if stream else set()
                try:
                    return sent, await self._send_once(completion, sent, streaming, notes)
                except TransportError as caught:
                    error = caught  # handled outside this block, so that no traceback chains to its unredacted text
                    if error.kind == "rate_limit":
                        self._limiter.decrease()
            if adaptation := find_adaptation(error, sent, streaming, adaptations):
                completion.trial_adaptations.add(adaptation)
            elif not self._replies and (param := find_refused_param(error, sent)):
                raise ModelUnusable(f"{self.name} refuses --param {param} ({error.summarize(self._api_base)}).")
            else:
                await self._back_off(completion, error)

    async def _send_once(
        self, completion: _Completion, request: Request, streaming: Set[str], notes: list[str]
    ) -> Reply:
        """`streaming` names the streaming parameters to send. They are not part of the stored request."""
        options = {"stream_options": {"include_usage": True}} if "stream_options" in streaming else {}
        chunks = self._transport.send(replace(request, settings=request.settings | options), stream=bool(streaming))
        builder = ReplyBuilder(completion.emit)
        try:
            async with aclosing(chunks):
                await builder.read(chunks, stream=bool(streaming))
            reply = bind_thinking(builder.build(request), request)
        except TransportError as error:
            if (call := error.find_broken_call()) is None:
                raise
            reply = self._build_rejected_reply(builder, request, error, call)
        finally:
            if builder.usage != Usage():
                completion.usages.append(self._add_cost(builder.usage))
        self._replies += 1
        self._server_reached = True
        self._limiter.increase()
        self._adaptations |= completion.trial_adaptations
        completion.reasoned = builder.reasoning_tokens > 0 or has_reasoning(reply)
        if completion.reasoned:
            self._adaptations.add(OMIT_STOP)
        if RENAME_PARAMETERS in self._adaptations:
            reply = restore_parameters(reply, completion.request.tools)
        return replace(reply, notes=(*notes, *reply.notes))

    def _build_rejected_reply(self, builder: ReplyBuilder, sent: Request, error: TransportError, call: str) -> Reply:
        """The model answered, and the server could not parse its call. Asking again would hide the model's error."""
        partial, notes = builder.build(sent), []
        text = sanitize_text(redact_secrets(call, self._api_base)) or partial.text
        if not builder.usage.input_tokens:  # the tokens were spent all the same, and --max-cost must count them
            builder.usage = Usage(estimate_tokens(sent), len(text + partial.reasoning) // 4 + 1)
            notes.append("The server's error had no token counts, so they are estimated.")
        rejected = sanitize_text(error.summarize(self._api_base))
        return Reply(text, partial.reasoning, notes=tuple(notes), rejected=rejected)

    def _add_cost(self, usage: Usage) -> Usage:
        price = self._route.price
        return replace(usage, cost=price.of(usage)) if price and usage.cost is None else usage

    def _add_provider_settings(self, request: Request) -> Request:
        """The request's own settings win, so `--param` can change these or leave them out."""
        if self._route.provider in OLLAMA:
            return self._set_ollama_context(request)
        if self._route.is_claude and self._route.provider in _CACHE_ON_REQUEST:
            return replace(request, settings={"cache_control": {"type": "ephemeral"}} | request.settings)
        return request

    def _set_ollama_context(self, request: Request) -> Request:
        """Ollama silently drops the start of a prompt that exceeds its small default context."""
        needed = 2 * estimate_tokens(request) + int(request.settings.get("max_tokens") or _DEFAULT_REPLY_TOKENS)
        # Ollama reloads the model for each new size, so the size is a power of two and never shrinks.
        self._ollama_context = max(self._ollama_context, 1 << (needed - 1).bit_length())
        return replace(request, settings={"num_ctx": self._ollama_context} | request.settings)

    def _stopped_in_reasoning(self, completion: _Completion, sent: Request, reply: Reply) -> bool:
        if "stop" not in sent.settings or OMIT_STOP not in self._adaptations or reply.cut_off or reply.calls:
            return False
        # Where the chat template writes the opening tag, reasoning that `stop` ended looks like an answer.
        return is_empty(reply) or not completion.reasoned

    async def _back_off(self, completion: _Completion, error: TransportError) -> None:
        """Wait before the next try, or raise if there is to be none."""
        self._server_reached |= error.status > 0
        if not self._is_retryable(completion, error):
            raise error.to_model_error(self.name, self._route.provider, self._api_base)
        # While other requests get replies, a rate limit is only a queue, and no sign that this request will fail.
        queued = error.kind == "rate_limit" and self._replies > completion.replies_seen
        if queued and completion.free_retries < _MAX_FREE_RETRIES:
            completion.free_retries += 1
        else:
            completion.failures += 1
        completion.replies_seen = self._replies
        summary = error.summarize(self._api_base)
        if completion.failures > self._config.retries:
            tries = completion.failures + completion.free_retries
            raise OutOfRetries(f"{self.name} gave no answer in {tries} tries ({summary}).")
        seconds = retry_delay(max(1, completion.failures), error.retry_after)
        completion.announce(f"Trying again in {seconds:.1f} s ({summary})")
        await self._sleep(seconds)

    def _is_retryable(self, completion: _Completion, error: TransportError) -> bool:
        match error.kind:
            case "unreachable":
                return self._server_reached or not completion.failures
            case "not_found" | "forbidden":  # a reply has proved the name right, so the server is probably restarting
                return self._replies > 0
            case kind:
                return kind in ("transient", "rate_limit")
