"""The one way to a model, for batch runs, judges, the generator and the debugger.

`ModelClient` owns the reply cache, the cost limit, concurrency and stopping. `EpisodeModels` adds replay for the
judge, the simulator and the simulated user.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TypeVar

from msgspec import convert, to_builtins
from msgspec.structs import replace

from goldcall.agent import (
    SHARED_KEY,
    USER,
    DaskModel,
    Emit,
    LocalCluster,
    LocalModel,
    Model,
    ModelError,
    Observation,
    OutOfRetries,
    Price,
    ProviderConfig,
    ProviderModel,
    Stopped,
    StopSignal,
    Working,
    endpoint,
    listed_price,
    register_address,
    spoken_text,
)
from goldcall.dialogues import AuxiliaryCall, Reply, Request, Usage, UserError, missing_extra_message, redact_data
from goldcall.store import ReplyCache, cache_key, models_folder

from ..options import Prices
from ..settings import RunOptions, is_free, is_local

Job = TypeVar("Job")

CACHED = "Taken from the cache, at no cost."
"""The note on a reply for which no request was sent."""

_MAX_UNANSWERED = 3  # requests that ran out of retries with no reply in between, before a model is given up on
_STAGGER = 0.004  # seconds between the first jobs, or they would all be sent late and stay in lockstep


@dataclass(frozen=True)
class Role:
    """The model that plays one part, such as the agent or the judge."""

    model: str
    api_base: str | None = None
    price: Prices | None = None
    """The user's price, in place of litellm's."""
    price_flag: str = "--price IN,OUT"
    """How the user can give a price, for the message that asks for one."""
    cached: bool = True
    """Whether `--cache` applies to it."""
    constrain: bool = False
    """The run's `--constrain`, which is part of the cache's keys."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def given_price(self) -> Price | None:
        return Price(*self.price) if self.price and not is_free(self.model) else None

    def find_price(self) -> Price | None:
        """The user's price, or else litellm's, which may take seconds to load."""
        return Price(0.0, 0.0) if is_free(self.model) else self.given_price or listed_price(self.model, self.api_base)

    def require_price(self) -> Price:
        if not (price := self.find_price()):
            raise UserError(
                f"--max-cost cannot be kept, because the price of {self.model} is unknown. "
                f"Give it as {self.price_flag}, in US dollars for a million tokens."
            )
        return price

    def cache_key(self, request: Request, observation: Observation, repeat: int) -> bytes:
        """Two dialogues that begin alike get a reply each, as they would without the cache."""
        address, dropped = endpoint(self.model, self.api_base), [observation.dropped] if observation.dropped else []
        return cache_key(self.model, address, self.constrain, request, observation.dialogue, repeat, *dropped)


class _Budget:
    def __init__(self, limit: float, spent: float) -> None:
        self.limit, self.spent = limit, spent
        self._costs: defaultdict[str, float] = defaultdict(float)
        self._requests: Counter[str] = Counter()

    def add(self, role: str, usage: Usage) -> None:
        self.spent += usage.cost or 0.0
        self._costs[role] += usage.cost or 0.0
        self._requests[role] += 1

    def allows_another(self, in_flight: Counter[str]) -> bool:
        """Each request in flight is expected to cost its role's mean so far. A role's first request goes alone."""
        expected = 0.0
        for role, count in (+in_flight).items():
            if not self._requests[role]:
                return False
            expected += count * self._costs[role] / self._requests[role]
        return self.spent + expected < self.limit


class SharedReplies:
    """A run's replies to requests under `SHARED_KEY`. Of equal requests, one is sent and the others wait for it."""

    def __init__(self) -> None:
        self._replies: dict[bytes, Reply] = {}
        self._locks: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)

    def add(self, call: AuxiliaryCall) -> None:
        if call.key == SHARED_KEY:
            self._replies.setdefault(cache_key(call.role, call.model, call.request), call.reply)

    async def find_or_send(
        self, role: str, model: str, request: Request, send: Callable[[], Awaitable[Reply]]
    ) -> Reply:
        key = cache_key(role, model, request)
        async with self._locks[key]:
            if key in self._replies:
                return replace(self._replies[key], usage=Usage(cost=0.0))
            self._replies[key] = await send()
            return self._replies[key]


class ModelClient:
    def __init__(
        self, roles: Mapping[str, Role], options: RunOptions, models: Mapping[str, Model] | None = None
    ) -> None:
        """Nothing is loaded yet. `models` are ready-made ones by role, such as `gold` or a user's function."""
        if options.scheduler and not find_spec("distributed"):
            raise UserError(missing_extra_message("--scheduler", "dask"))
        self.roles, self.options = roles, options
        for role in roles.values():
            register_address(role.api_base or "")
        self._stop, self._cluster = StopSignal(), LocalCluster()
        self.models = self._make_models(models or {})
        """By role. Roles that name the same model at the same address share one."""
        self._cache: ReplyCache | None = None
        self._budget: _Budget | None = None
        self._in_flight: Counter[str] = Counter()
        self._request_ended = asyncio.Event()
        self._replies: Counter[str] = Counter()
        self._unanswered: Counter[str] = Counter()
        self._jobs: set[asyncio.Task[None]] = set()
        self.shared_replies = SharedReplies()
        self.hides_secrets = False
        """Whether requests are redacted, as they are for a server that the user did not choose."""

    def model(self, role: str, repeat: int = 0) -> Model:
        """A `Model` whose requests go through this client."""
        return _RoleModel(self, role, repeat)

    async def complete(
        self, role: str, request: Request, observation: Observation, emit: Emit | None = None, repeat: int = 0
    ) -> tuple[Request, Reply]:
        """The request as it was sent, and its reply. Raises `Stopped` if no more requests may be sent."""
        if self._cache is None or not self.roles[role].cached:
            return await self._send(role, request, observation, emit)
        key = self.roles[role].cache_key(request, observation, repeat)
        if found := self._cache.get(key):
            sent, reply = found
            return sent, replace(reply, usage=Usage(cost=0.0), notes=(*reply.notes, CACHED))
        sent, reply = await self._send(role, request, observation, emit)
        if _is_reusable(role, reply) and not self._cache.put(key, sent, reply):
            reply = replace(reply, notes=(*reply.notes, "The cache could not be written."))
        return sent, reply

    @property
    def is_paid(self) -> bool:
        """Whether any role's model costs money."""
        return not all(is_free(role.model) for role in self.roles.values())

    async def limit_cost(
        self, spent: Callable[[Mapping[str, Price]], float] = lambda _: 0.0, roles: Iterable[str] | None = None
    ) -> None:
        """Enforce `--max-cost` on these roles, by default all. `spent` gives the earlier spending at their prices."""
        if self.options.max_cost is not None:
            used = {name: self.roles[name] for name in (self.roles if roles is None else roles)}
            prices = await asyncio.to_thread(lambda: {name: role.require_price() for name, role in used.items()})
            self._budget = _Budget(self.options.max_cost, spent(prices))

    async def load(self, roles: Iterable[str], emit: Emit | None = None) -> None:
        """Open the cache and load these roles' models, so that a judge's missing key shows before the agent is paid."""
        if self.options.cache and self._cache is None and any(role.cached for role in self.roles.values()):
            self._cache = ReplyCache()
        for model in _distinct(self.models[role] for role in roles):
            if self.may_send():
                await self._load_until_stopped(model, emit)

    async def run_jobs(self, jobs: Iterable[Job], work: Callable[[Job], Awaitable[None]]) -> None:
        """Do the work for each job, `--concurrency` at a time, until all are done or the client is stopped.

        If one raises, no more are begun, and its error is raised here once the others have ended.
        """
        errors: list[Exception] = []
        slots = asyncio.Semaphore(self.options.concurrency)

        async def guarded(job: Job) -> None:
            try:
                await work(job)
            except Exception as error:
                errors.append(error)
                self._stop.stop(str(error) or type(error).__name__)

        try:
            for number, job in enumerate(jobs):
                await slots.acquire()
                if not self.may_send():
                    break
                self._jobs.add(task := asyncio.create_task(guarded(job)))
                task.add_done_callback(self._jobs.discard)
                task.add_done_callback(lambda _: slots.release())
                await asyncio.sleep(_STAGGER if number < self.options.concurrency else 0)
            await self._wait_for_jobs()
        finally:
            self._cancel_jobs()
            await self._wait_for_jobs()
        if errors:
            raise errors[0]

    @property
    def stop_reason(self) -> str | None:
        return self._stop.reason

    def may_send(self) -> bool:
        if self._budget and self._budget.spent >= self._budget.limit:
            self._stop.stop("The spending has reached --max-cost. Raise it to go on.")
        return self._stop.reason is None

    def stop(self, grace: float | None = None, reason: str = "The run was stopped.") -> None:
        """Send no more requests. After `grace` seconds, stop waiting for those in flight."""
        self._stop.stop(reason)
        if grace is not None:
            asyncio.get_running_loop().call_later(grace, self._cancel_jobs)

    async def close(self, keep: Iterable[Model] = ()) -> None:
        """Release everything but the models in `keep`, which another client has taken over."""
        kept = {id(model) for model in keep}
        async with AsyncExitStack() as stack:
            if self._cache:
                stack.callback(self._cache.close)
                self._cache = None
            stack.push_async_callback(self._cluster.close)
            for model in _distinct(self.models.values()):
                if id(model) not in kept:
                    stack.push_async_callback(model.close)

    async def _send(
        self, role: str, request: Request, observation: Observation, emit: Emit | None
    ) -> tuple[Request, Reply]:
        if self.hides_secrets:
            request = convert(redact_data(to_builtins(request)), Request)
        async with self._request(role):
            try:
                sent, reply = await self.models[role].complete(request, observation, emit)
            except ModelError as error:
                if error.usage:  # billed all the same, as for a reply that a content filter withheld
                    error.usage = self._charge(role, error.usage)
                raise
            return sent, replace(reply, usage=self._charge(role, reply.usage))

    @asynccontextmanager
    async def _request(self, role: str) -> AsyncIterator[None]:
        """Wait until the budget allows a request, and keep count of how it ends."""
        while self._in_flight.total() and self._budget and not self._budget.allows_another(self._in_flight):
            self._request_ended.clear()
            await self._request_ended.wait()
        if not self.may_send():
            raise Stopped(self._stop.reason)
        model = self.models[role].name
        replies_before = self._replies[model]
        self._in_flight[role] += 1
        try:
            yield
        except OutOfRetries:
            # Without this, each of the remaining jobs would spend minutes on its retries.
            self._unanswered[model] += self._replies[model] == replies_before
            if self._jobs and self._unanswered[model] >= _MAX_UNANSWERED:
                self._stop.stop(f"The model {model} has stopped answering.")
            raise
        else:
            self._replies[model] += 1
            self._unanswered[model] = 0
        finally:
            self._in_flight[role] -= 1
            self._request_ended.set()

    def _charge(self, role: str, usage: Usage) -> Usage:
        """Count a request's usage against the budget, and return it with the user's price applied."""
        if (price := self.roles[role].given_price) and usage.input_tokens + usage.output_tokens:
            usage = replace(usage, cost=price.of(usage))
        if self._budget:
            self._budget.add(role, usage)
            if usage.cost is None:
                self._stop.stop("--max-cost cannot be kept, because a reply came without token counts.")
        return usage

    def _make_models(self, given: Mapping[str, Model]) -> dict[str, Model]:
        shared = {(self.roles[name].model, self.roles[name].api_base): model for name, model in given.items()}
        for role in self.roles.values():
            if (role.model, role.api_base) not in shared:
                shared[role.model, role.api_base] = self._make_model(role)
        return {name: given.get(name) or shared[role.model, role.api_base] for name, role in self.roles.items()}

    def _make_model(self, role: Role) -> Model:
        options = self.options
        if is_local(role.model):
            return LocalModel(role.model, models_folder())
        config = ProviderConfig(
            role.model, role.api_base, options.timeout, options.retries, options.transport, dict(role.headers)
        )
        if options.scheduler:
            return DaskModel(config, options.scheduler, options.concurrency, self._stop, self._cluster)
        return ProviderModel(config, self._stop.sleep)

    async def _load_until_stopped(self, model: Model, emit: Emit | None) -> None:
        if emit and isinstance(model, ProviderModel):
            emit(Working(f"Loading {model.name}"))
            emit = None  # or it would also load what streaming needs
        loading, stopping = asyncio.create_task(model.load(emit)), asyncio.create_task(self._stop.wait())
        try:
            await asyncio.wait([loading, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopping.cancel()
            loading.cancel()
            await asyncio.wait([loading])
        if not loading.cancelled():
            loading.result()

    def _cancel_jobs(self) -> None:
        for task in self._jobs:
            task.cancel()

    async def _wait_for_jobs(self) -> None:
        if self._jobs:
            await asyncio.wait(self._jobs)


@dataclass(frozen=True)
class _RoleModel:
    client: ModelClient
    role: str
    repeat: int

    @property
    def name(self) -> str:
        return self.client.models[self.role].name

    async def load(self, emit: Emit | None = None) -> None:
        await self.client.models[self.role].load(emit)

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        return await self.client.complete(self.role, request, observation, emit, self.repeat)

    async def close(self) -> None:
        """The client closes its models."""


class EpisodeModels:
    """The `AuxiliaryModels` of one episode: stored replies are replayed, and each new one is handed to `store`.

    A stored reply is used once, so a simulator that wrote nonsense is asked again when the call is repeated.
    """

    def __init__(
        self,
        client: ModelClient,
        dialogue: str,
        repeat: int = 0,
        stored: Iterable[AuxiliaryCall] = (),
        store: Callable[[AuxiliaryCall], None] = lambda _: None,
    ) -> None:
        self._client, self._dialogue, self._repeat = client, dialogue, repeat
        self._stored, self._store = [call for call in stored if _is_reusable(call.role, call.reply)], store

    async def complete(self, role: str, request: Request, key: str = "") -> Reply:
        model = self._client.models[role].name
        for index, call in enumerate(self._stored):
            if (call.role, call.key, call.model, call.request) == (role, key, model, request):
                return self._stored.pop(index).reply

        async def send(dialogue: str = "", repeat: int = 0) -> Reply:
            # The cache's key includes the observation's dialogue, which must therefore tell a judge's rounds apart.
            seen = Observation(dialogue=f"{dialogue} {role} {key}")
            _, reply = await self._client.complete(role, _with_one_constraint(request, model), seen, repeat=repeat)
            return reply

        if key == SHARED_KEY:
            reply = await self._client.shared_replies.find_or_send(role, model, request, send)
        else:
            reply = await send(self._dialogue, self._repeat)
        self._store(AuxiliaryCall(role, key, model, request, reply))
        return reply

    def take_stored(self, key: str) -> bool:
        before = len(self._stored)
        self._stored = [call for call in self._stored if call.key != key]
        return len(self._stored) < before


def _is_reusable(role: str, reply: Reply) -> bool:
    """A simulated user's empty reply is an error, which a resumed run must be able to get past."""
    return role != USER or bool(spoken_text(reply))


def _with_one_constraint(request: Request, model: str) -> Request:
    """A request may offer a grammar, which only a local model takes, and a response format for the others."""
    if "grammar" not in request.settings:
        return request
    unused = "response_format" if is_free(model) else "grammar"
    return replace(request, settings={key: value for key, value in request.settings.items() if key != unused})


def _distinct(models: Iterable[Model]) -> Iterable[Model]:
    return {id(model): model for model in models}.values()
