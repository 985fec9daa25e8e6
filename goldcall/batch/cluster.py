"""A Model that answers on a Dask cluster's workers. Prompts, verdicts and the journal stay in this process.

Requests go through `Client.run`, not as tasks. A task holds one of a worker's few threads, while a request only
waits; and Dask may compute a task twice, which here means paying twice.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import distributed

from goldcall.agent import Emit, ModelError, ModelUnusable, Observation, OutOfRetries, Working
from goldcall.dialogues import Reply, Request

from .. import __version__
from . import remote
from .brake import StopSignal
from .conduct import RunOptions
from .local_cluster import LocalCluster

_POLL = 0.5
_CONNECT = 10.0
_WAIT_FOR_SCHEDULER = 120.0
_WAIT_FOR_WORKERS = 120.0
_WAIT_FOR_LOADING = 900.0
_SPARE_CONNECTIONS = 512
_LOST_WORKERS = 5  # that one request may outlive


@dataclass
class _Worker:
    state: Literal["unknown", "loading", "ready"] = "unknown"
    calls: set[asyncio.Task[Any]] = field(default_factory=set)

    @property
    def ready(self) -> bool:
        return self.state == "ready"


class ClusterModel:
    def __init__(
        self, name: str, api_base: str | None, run_options: RunOptions, brake: StopSignal, local: LocalCluster
    ) -> None:
        self.name = name
        self._scheduler, self._brake, self._local = str(run_options.scheduler), brake, local
        self._order = remote.Order(
            secrets.token_hex(8), __version__, name, api_base, run_options.timeout, run_options.retries
        )
        # Each request holds a connection. At Dask's limit of 512, the polls and the brake would wait behind them.
        self._connections = run_options.concurrency + _SPARE_CONNECTIONS
        self._stack = AsyncExitStack()
        self._loading = asyncio.Lock()
        self._client: Any = None
        self._workers: dict[str, _Worker] = {}
        self._changed = asyncio.Event()
        self._unusable: ModelUnusable | None = None
        self._chores: set[asyncio.Task[None]] = set()

    async def load(self, emit: Emit | None = None) -> None:
        async with self._loading:
            if self._client:
                return
            if emit:
                emit(Working(f"Loading {self.name} on the Dask cluster"))
            self._client = await self._connect()
            self._chores |= {asyncio.create_task(chore) for chore in (self._follow_workers(), self._pass_on_brake())}
            await self._until(lambda: bool(self._workers) and all(each.ready for each in self._workers.values()))

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        """It does not stream."""
        if not self._client:
            await self.load(emit)
        for _ in range(_LOST_WORKERS):
            address = await self._least_busy()
            match await self._call(address, remote.answer, self._order.token, request):
                case (sent, reply):
                    return sent, reply
                case Exception() as error:
                    raise error
            await self._brake.sleep(0)
        raise OutOfRetries(f"{_LOST_WORKERS} Dask workers were lost while they had this request.")

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        if self._client and self._scheduler != "local":
            await self._tell_all(remote.close_desk)
        self._client = None
        await self._stack.aclose()

    async def _connect(self) -> Any:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters is raised as one message
        address = await self._local.address() if self._scheduler == "local" else self._scheduler
        timeout = _WAIT_FOR_SCHEDULER if self._scheduler == "local" else _CONNECT  # ours is there, if slow
        try:
            client = distributed.Client(
                address, asynchronous=True, timeout=timeout, set_as_default=False, connection_limit=self._connections
            )
            self._stack.push_async_callback(client.close)
            return await client
        except (OSError, ValueError, TypeError) as error:
            raise ModelUnusable(f"Cannot connect to the Dask scheduler at {address}: {error}") from None

    async def _follow_workers(self) -> None:
        """Workers may come and go at any time."""
        while True:
            try:
                async with asyncio.timeout(_WAIT_FOR_SCHEDULER):
                    present = await self._client.nthreads()
            except Exception:  # a client that has lost its scheduler fails in several ways
                present = {}
                self._fail(f"The Dask scheduler at {self._scheduler} is gone.")
            for address in self._workers.keys() - present.keys():
                for call in self._workers.pop(address).calls:
                    call.cancel()
            for address in present:
                worker = self._workers.setdefault(address, _Worker())
                if worker.state == "unknown":
                    worker.state = "loading"
                    self._chores.add(chore := asyncio.create_task(self._set_up(address, worker)))
                    chore.add_done_callback(self._chores.discard)
            self._changed.set()
            await asyncio.sleep(_POLL)

    async def _set_up(self, address: str, worker: _Worker) -> None:
        try:
            outcome = await self._call(address, remote.open_desk, self._order)
        except ModelError as error:
            outcome = ModelUnusable(f"{error} Install goldcall {__version__} on every worker.")
        if outcome is True:
            worker.state = "ready"
        elif outcome:
            self._fail(f"On the Dask worker {address}: {outcome}")
        self._changed.set()

    async def _call(self, address: str, function: Callable[..., Any], *arguments: object) -> Any:
        """What the function returns on that worker; None if the worker is lost."""
        if (worker := self._workers.get(address)) is None:
            return None
        call = asyncio.ensure_future(self._client.run(function, *arguments, workers=[address]))
        worker.calls.add(call)
        try:
            await asyncio.wait([call])
            outcome = None if call.cancelled() else call.result()[address]
        except OSError:
            outcome = None
        except Exception as error:
            raise ModelError(f"The worker failed with {type(error).__name__}.") from None
        finally:
            call.cancel()
            worker.calls.discard(call)
        if outcome is None:
            worker.state = "unknown"  # if it lives after all, it is set up again
        return outcome

    async def _least_busy(self) -> str:
        await self._until(lambda: any(worker.ready for worker in self._workers.values()))
        return min((len(worker.calls), address) for address, worker in self._workers.items() if worker.ready)[1]

    async def _until(self, condition: Callable[[], bool]) -> None:
        """On a busy machine, a worker that is there and sound may take minutes to import litellm."""
        began = time.monotonic()
        while not self._unusable and not condition():
            states, waited = {worker.state for worker in self._workers.values()}, time.monotonic() - began
            if "ready" in states and waited > _WAIT_FOR_WORKERS:
                break  # the others join when they can
            if waited > (_WAIT_FOR_LOADING if "loading" in states else _WAIT_FOR_WORKERS):
                self._fail(f"The Dask cluster has had no worker ready for {waited:.0f} s.")
                break
            await self._brake.sleep(0)
            self._changed.clear()
            await self._changed.wait()  # it is set at every poll
        if self._unusable:
            raise self._unusable

    def _fail(self, message: str) -> None:
        self._unusable = self._unusable or ModelUnusable(message)

    async def _pass_on_brake(self) -> None:
        await self._brake.wait()
        await self._tell_all(remote.pull_brake, self._brake.reason)

    async def _tell_all(self, function: Callable[..., Any], *arguments: object) -> None:
        with suppress(Exception):  # a cluster that cannot be told has nothing of ours left to do
            async with asyncio.timeout(_CONNECT):
                await self._client.run(function, self._order.token, *arguments, on_error="ignore")
