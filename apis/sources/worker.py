"""The worker that runs a user's Python tools: in the sandbox on a copy of their state, or live."""

import asyncio
import copy
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from concurrent.futures import wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from goldcall.dialogues import MAX_DEPTH, MAX_REPLY, ToolResult, lay_over, too_deep

from ..lru import LruCache
from ..sandbox import State
from ..signature import FunctionSignature, to_json_data
from ..threads import JobThread, run_on_thread
from ..tool import ApiError, Send, error_result, success_result

_CACHE_BYTES = 32 << 20  # of outputs and states, as JSON
_ENTRY_BYTES = 1000  # what a cache entry counts for besides those

_stdout_lock = threading.RLock()
_thread_data = threading.local()


class _WorkerTimeoutError(Exception):
    """Not `TimeoutError`, which the user's code may raise itself."""


class ToolWorker:
    """Runs user code on its own thread, so that code which hangs can be abandoned.

    A whole file shares one thread and one event loop, since what it opens, such as SQLite, may be tied to them.
    """

    def __init__(self) -> None:
        self._thread: JobThread | None = None

    def run(self, work: Callable[[], Any], timeout: float | None = None, interrupt: bool = True) -> Any:
        """Return what `work` returns. `interrupt` ends it if it times out, since an endless loop would slow the run."""
        with _redirect_stdout():
            thread = self._thread = self._thread or JobThread()
            job = thread.submit(work)
            if not wait([job], timeout).done:
                self._thread = None
                thread.stop(interrupt)
                raise _WorkerTimeoutError
        value, error = job.result()
        if error is None:
            return value
        if isinstance(error, Exception):
            raise error
        # sys.exit() in a tool must not end the run.
        raise RuntimeError(f"it raised {error!r}").with_traceback(error.__traceback__)


@contextmanager
def _redirect_stdout() -> Iterator[None]:
    """Send what a tool or its child processes print to stderr, since stdout is for results.

    The lock also serialises calls, so that no call's timeout runs while it waits for another.
    """
    with _stdout_lock, redirect_stdout_descriptor():
        original, sys.stdout = sys.stdout, sys.stderr
        redirected = sys.stdout
        try:
            yield
        finally:
            if sys.stdout is redirected:  # the TUI may have replaced it meanwhile
                sys.stdout = original


@contextmanager
def redirect_stdout_descriptor() -> Iterator[None]:
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(original, 1)
        os.close(original)


class StateSnapshot(NamedTuple):
    """The user's `STATE` between two calls. It never changes: each call works on a copy."""

    value: Any
    tables: dict[str, Any]
    """The state as JSON, by key or attribute, for scoring to compare and the TUI to show."""


def _take_snapshot(value: Any) -> StateSnapshot:
    data = to_json_data(value, fallback=_object_to_json)
    if too_deep(data):
        raise ValueError(f"the state is nested more than {MAX_DEPTH} deep")
    return StateSnapshot(value, data if isinstance(data, dict) else {"state": data})


def _object_to_json(item: Any) -> Any:
    if hasattr(item, "__dict__") and not callable(item) and not isinstance(item, ModuleType):
        return vars(item)
    return list(item) if hasattr(item, "__len__") and hasattr(item, "__iter__") else type(item).__name__


class _CallOutcome(NamedTuple):
    before: StateSnapshot | None
    """Its `id` is in the cache key, and this reference stops Python from reusing that id."""
    after: StateSnapshot | None
    result: ToolResult


class FileState:
    """One file's `STATE`, and the calls made on it. Replay and scoring repeat a call, but its function runs once."""

    def __init__(self, value: Any) -> None:
        self.initial = _take_snapshot(copy.deepcopy(value))
        self._overlaid: dict[str, StateSnapshot] = {}
        self._calls: LruCache[_CallOutcome] = LruCache(_CACHE_BYTES)
        self._lock = threading.Lock()

    def initial_with(self, overlay: dict[str, Any]) -> StateSnapshot:
        """The initial state under a dialogue's `state`. Equal ones are one object, so that they share cached calls."""
        if (key := json.dumps(overlay)) not in self._overlaid:
            self._overlaid.setdefault(key, _take_snapshot(lay_over(self.initial.value, overlay)))
        return self._overlaid[key]

    def run_once(self, key: tuple[Any, ...], run: Callable[[], _CallOutcome]) -> _CallOutcome:
        if outcome := self._calls.get(key):  # without waiting for another thread's call
            return outcome
        with self._lock:
            if not (outcome := self._calls.get(key)):
                before, after, result = outcome = run()
                new_tables = after.tables if after and after is not before else None
                self._calls.put(key, outcome, _ENTRY_BYTES + len(msgspec.json.encode([result, new_tables])))
            return outcome


@dataclass(frozen=True)
class SandboxedFunction:
    """A user's function as an `Api.run`. A call that fails changes nothing."""

    name: str
    function: Callable[..., Any]
    signature: FunctionSignature
    timeout: float
    read_only: bool
    file: FileState
    worker: ToolWorker

    def __call__(self, state: State, /, **arguments: Any) -> Any:
        snapshots = state.snapshot or {}
        before = snapshots.get(self.file, self.file.initial) if self.signature.takes_state else None
        key = (self.name, id(before), json.dumps(arguments, sort_keys=True))
        _, after, result = self.file.run_once(key, lambda: self._run(before, arguments))
        if result.error is not None:
            raise ApiError(result.error)
        if before and after:
            state.snapshot = {**snapshots, self.file: after}
            state.edited |= {table: [] for table in before.tables} | after.tables
        return result.output

    def _run(self, before: StateSnapshot | None, arguments: Mapping[str, Any]) -> _CallOutcome:
        def work() -> tuple[StateSnapshot | None, ToolResult]:
            states = [copy.deepcopy(before.value)] if before else []
            # The output comes before the snapshot, since a generator changes the state only as it is consumed.
            output = _finish_call(self.function(*states, **self.signature.convert_arguments(arguments)))
            result = success_result(_output_to_json(output))
            return _take_snapshot(states[0]) if states and not self.read_only else before, result

        try:
            return _CallOutcome(before, *self.worker.run(work, self.timeout))
        except Exception as error:
            return _CallOutcome(before, before, error_result(_describe_error(error, self.name, self.timeout)))


def make_live_sender(call: Callable[[Mapping[str, Any]], Any], name: str, timeout: float, worker: ToolWorker) -> Send:
    """Wrap a function of the arguments as a `Remote.send`. A live call that times out is left running."""

    async def send(arguments: Mapping[str, Any]) -> ToolResult:
        output, error = await run_on_thread(
            lambda: worker.run(lambda: _finish_call(call(arguments)), timeout, interrupt=False)
        )
        if error is not None:
            origin = "lost" if isinstance(error, _WorkerTimeoutError) else "live"
            return error_result(_describe_error(error, name, timeout), origin)
        # The call has had its effect. An error now would imply that it had none, and it would not be rolled back.
        result, error = await run_on_thread(lambda: success_result(to_json_data(output, fallback=str), "live"))
        return result or success_result(f"(The result cannot be shown: {type(error).__name__}.)", "live")

    return send


def _finish_call(output: Any) -> Any:
    """On a worker's thread, await a coroutine and list an iterator, up to the length that could be stored."""
    if inspect.isawaitable(output):
        if not hasattr(_thread_data, "loop"):
            _thread_data.loop = asyncio.new_event_loop()
        output = _thread_data.loop.run_until_complete(output)
    is_lazy = isinstance(output, Iterator | KeysView | ValuesView | ItemsView)
    return list(islice(output, MAX_REPLY // 3 + 1)) if is_lazy else output


def _output_to_json(output: Any) -> Any:
    try:
        return to_json_data(output)
    except TypeError as error:
        raise ApiError(f"The result cannot be shown: {error}.") from None
    except RecursionError:
        raise ApiError("The result cannot be shown: it holds itself, or is nested too deeply.") from None


def _describe_error(error: BaseException, name: str, timeout: float) -> str:
    if isinstance(error, _WorkerTimeoutError):
        return f"{name} gave no answer in {timeout:g} s."
    text = str(error) if isinstance(error, ApiError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return text or f"{name} refused the call."
