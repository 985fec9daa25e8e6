"""A Model that sends requests from a Dask cluster's workers. Prompts, verdicts and the journal stay in this process.

Requests go through `Client.run`, not as tasks. A task holds one of a worker's few threads, while a request only
waits; and Dask may compute a task twice, which here means paying twice.

Importing this module does not import Dask.
"""

import asyncio
import logging
import secrets
import tempfile
import time
from collections.abc import Callable, Set
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from goldcall import __version__
from goldcall.dialogues import Reply, Request, UserError

from ..observation import Observation
from .base import Emit, ModelError, ModelUnusable, OutOfRetries, StopSignal, Working
from .provider import ProviderModel
from .secrets import register_headers
from .transport import ProviderConfig

_POLL_INTERVAL = 0.5
_CONNECT_TIMEOUT = 10.0
_WAIT_FOR_SCHEDULER = 120.0
_WAIT_FOR_WORKERS = 120.0
_WAIT_FOR_LOADING = 900.0
_SPARE_CONNECTIONS = 512
_MAX_LOST_WORKERS = 5  # for one request
_MAX_LOCAL_WORKERS = 8  # each holds litellm's 250 MB, and this process cannot feed more
# Ctrl-C and a hangup reach the whole process group, and the workers must still deliver the replies in flight.
_IGNORE_TERMINAL_SIGNALS = """
import signal
for name in {"SIGINT", "SIGHUP"} & set(dir(signal)):
    signal.signal(getattr(signal, name), signal.SIG_IGN)
"""
_LOCAL_CONFIG = {
    "distributed.scheduler.reuse-broadcast-comm": True,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


class LocalCluster:
    """The cluster that `--scheduler local` starts. A run's agent, judge and simulator share one."""

    def __init__(self) -> None:
        self._stack = AsyncExitStack()
        self._starting = asyncio.Lock()
        self._address = ""

    async def address(self) -> str:
        """Return the scheduler's address. The first call starts the cluster."""
        async with self._starting:
            self._address = self._address or await self._start()
            return self._address

    async def close(self) -> None:
        self._address = ""
        await self._stack.aclose()

    async def _start(self) -> str:
        import dask.config
        import dask.system
        import distributed

        self._stack.enter_context(dask.config.set(_LOCAL_CONFIG))
        cluster = distributed.LocalCluster(
            n_workers=max(2, min(dask.system.CPU_COUNT, _MAX_LOCAL_WORKERS)),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=self._stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)),
            memory_limit=None,
            preload=[_IGNORE_TERMINAL_SIGNALS],
            silence_logs=logging.CRITICAL,
            asynchronous=True,
        )
        await self._stack.enter_async_context(cluster)
        return str(cluster.scheduler_address)


@dataclass
class _WorkerStatus:
    state: Literal["unknown", "loading", "ready"] = "unknown"
    calls: set[asyncio.Task[Any]] = field(default_factory=set)


class DaskModel:
    """A provider's model, run on each worker. `scheduler` is an address, or `local` for `cluster`. It never streams."""

    def __init__(
        self, config: ProviderConfig, scheduler: str, concurrency: int, stop: StopSignal, cluster: LocalCluster
    ) -> None:
        register_headers(config.headers)
        self.name, self._config = config.name, config
        self._scheduler, self._stop, self._cluster = scheduler, stop, cluster
        self._token = secrets.token_hex(8)  # identifies this client, since several may share a cluster
        # Each request holds a connection. At Dask's limit of 512, the polls and the stop signal would wait behind them.
        self._connections = concurrency + _SPARE_CONNECTIONS
        self._stack = AsyncExitStack()
        self._loading = asyncio.Lock()
        self._client: Any = None
        self._workers: dict[str, _WorkerStatus] = {}
        self._changed = asyncio.Event()
        self._unusable: ModelUnusable | None = None
        self._background: set[asyncio.Task[None]] = set()

    async def load(self, emit: Emit | None = None) -> None:
        async with self._loading:
            if self._client:
                return
            if emit:
                emit(Working(f"Loading {self.name} on the Dask cluster"))
            self._client = await self._connect()
            self._background |= {asyncio.create_task(self._poll_workers()), asyncio.create_task(self._forward_stop())}
            await self._wait_until(lambda states: states == {"ready"})

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        if not self._client:
            await self.load(emit)
        for _ in range(_MAX_LOST_WORKERS):
            address = await self._choose_worker()
            match await self._run_on(address, _complete_on_worker, self._token, request):
                case (sent, reply):
                    return sent, reply
                case Exception() as error:
                    raise error
            await self._stop.sleep(0)
        raise OutOfRetries(f"{_MAX_LOST_WORKERS} Dask workers were lost while they had this request.")

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        if self._client and self._scheduler != "local":
            await self._broadcast(_close_on_worker)
        self._client = None
        await self._stack.aclose()

    async def _connect(self) -> Any:
        import distributed

        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what matters is raised as one message
        if self._scheduler == "local":  # our own scheduler certainly exists, though it may be slow
            address, timeout = await self._cluster.address(), _WAIT_FOR_SCHEDULER
        else:
            address, timeout = self._scheduler, _CONNECT_TIMEOUT
        try:
            client = distributed.Client(
                address, asynchronous=True, timeout=timeout, set_as_default=False, connection_limit=self._connections
            )
            self._stack.push_async_callback(client.close)
            return await client
        except (OSError, ValueError, TypeError) as error:
            raise ModelUnusable(f"Cannot connect to the Dask scheduler at {address}: {error}") from None

    async def _poll_workers(self) -> None:
        """Load the model on workers that join, and cancel the calls to those that leave."""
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
                worker = self._workers.setdefault(address, _WorkerStatus())
                if worker.state == "unknown":
                    worker.state = "loading"
                    self._background.add(task := asyncio.create_task(self._set_up_worker(address, worker)))
                    task.add_done_callback(self._background.discard)
            self._changed.set()
            await asyncio.sleep(_POLL_INTERVAL)

    async def _set_up_worker(self, address: str, worker: _WorkerStatus) -> None:
        try:
            outcome = await self._run_on(address, _load_on_worker, self._token, __version__, self._config)
        except ModelError as error:
            outcome = ModelUnusable(f"{error} Install goldcall {__version__} on every worker.")
        if outcome is True:
            worker.state = "ready"
        elif outcome:
            self._fail(f"On the Dask worker {address}: {outcome}")
        self._changed.set()

    async def _run_on(self, address: str, function: Callable[..., Any], *arguments: object) -> Any:
        """Return the function's result on that worker, or None if the worker is lost."""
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
            worker.state = "unknown"  # if it is still alive, the next poll sets it up again
        return outcome

    async def _choose_worker(self) -> str:
        """Return the address of the least busy worker that is ready."""
        await self._wait_until(lambda states: "ready" in states)
        ready = [address for address, worker in self._workers.items() if worker.state == "ready"]
        return min(ready, key=lambda address: len(self._workers[address].calls))

    async def _wait_until(self, condition: Callable[[Set[str]], bool]) -> None:
        """The limits are long because, on a busy machine, a healthy worker may take minutes to import litellm."""
        began = time.monotonic()
        while not self._unusable and not condition(states := {worker.state for worker in self._workers.values()}):
            waited = time.monotonic() - began
            if "ready" in states and waited > _WAIT_FOR_WORKERS:
                break  # the others join when they can
            if waited > (_WAIT_FOR_LOADING if "loading" in states else _WAIT_FOR_WORKERS):
                self._fail(f"The Dask cluster has had no worker ready for {waited:.0f} s.")
                break
            await self._stop.sleep(0)
            self._changed.clear()
            await self._changed.wait()  # it is set at every poll
        if self._unusable:
            raise self._unusable

    def _fail(self, message: str) -> None:
        self._unusable = self._unusable or ModelUnusable(message)

    async def _forward_stop(self) -> None:
        await self._stop.wait()
        await self._broadcast(_stop_on_worker, self._stop.reason)

    async def _broadcast(self, function: Callable[..., Any], *arguments: object) -> None:
        with suppress(Exception):  # a cluster that cannot be reached is doing no more work for us
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                await self._client.run(function, self._token, *arguments, on_error="ignore")


# The rest runs on the workers. They read no file of the run, and use the keys in their own environment.
# Errors are returned, not raised: Dask logs the arguments of a call that raises, and an address may hold a login.


@dataclass
class _HostedModel:
    model: ProviderModel
    stop: StopSignal
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)


_hosted: dict[str, _HostedModel] = {}  # by the client's token


async def _load_on_worker(token: str, version: str, config: ProviderConfig) -> Literal[True] | UserError:
    if version != __version__:
        return UserError(f"It has goldcall {__version__}, not {version}.")
    logging.getLogger("distributed.worker").addFilter(_should_log)
    stop = StopSignal()
    try:
        await _hosted.setdefault(token, _HostedModel(ProviderModel(config, stop.sleep), stop)).model.load()
    except UserError as error:
        return error
    return True


async def _complete_on_worker(token: str, request: Request) -> tuple[Request, Reply] | ModelError | UserError | None:
    """Return None if this worker was restarted, and has to be set up again."""
    if (hosted := _hosted.get(token)) is None:
        return None
    task = asyncio.create_task(hosted.model.complete(request, Observation()))
    hosted.tasks.add(task)
    await asyncio.wait([task])
    hosted.tasks.discard(task)
    try:
        return ModelError("The run ended first.") if task.cancelled() else task.result()
    except (ModelError, UserError) as error:
        return error


async def _stop_on_worker(token: str, reason: str) -> None:
    if hosted := _hosted.get(token):
        hosted.stop.stop(reason)


async def _close_on_worker(token: str) -> None:
    if hosted := _hosted.pop(token, None):
        for task in hosted.tasks:
            task.cancel()
        await hosted.model.close()


def _should_log(record: logging.LogRecord) -> bool:
    """Drop the line that Dask would log for every request."""
    return not (str(record.msg).startswith("Run out-of-band") and record.args == (_complete_on_worker.__name__,))
