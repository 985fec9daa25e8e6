"""The worker that runs a user's Python tools: in the sandbox on a copy of their state, or live."""

import asyncio
import copy
import ctypes
import inspect
import json
import os
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from itertools import islice
from queue import SimpleQueue
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from goldcall.dialogues import MAX_DEPTH, MAX_REPLY, ToolResult, lay_over, too_deep

from ..sandbox import State
from ..signature import FunctionSignature, to_json_data
from ..tool import ApiError, Send, error_result, success_result

_CACHE_BYTES = 32 << 20  # of outputs and states, as JSON
_ENTRY_BYTES = 1000  # what a cache entry counts for besides those

_Job = tuple[Callable[[], Any], Future[Any]]
_stdout_lock = threading.RLock()


class _WorkerTimeoutError(Exception):
    """Not `TimeoutError`, which the user's code may raise itself."""


class ToolWorker:
    """Runs user code on its own thread, so that code which hangs can be abandoned.

    A whole file shares one thread and one event loop, since what it opens, such as SQLite, may be tied to them.
    """

    def __init__(self) -> None:
        self._running: tuple[threading.Thread, SimpleQueue[_Job | None]] | None = None

    def run(self, work: Callable[[], Any], timeout: float | None, interrupt: bool = True) -> Any:
        """Return what `work` returns, awaited if need be. With `interrupt`, Python code that times out is killed."""
        outcome: Future[Any] = Future()
        with _redirect_stdout():
            thread, jobs = self._running = self._running or _start_thread()
            jobs.put((work, outcome))
            if wait([outcome], timeout).done:
                return outcome.result()
            self._running = None
            jobs.put(None)
            if interrupt:  # an endless loop would otherwise slow the rest of the run
                thread_id = ctypes.c_ulong(thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(SystemExit))
            raise _WorkerTimeoutError


def _start_thread() -> tuple[threading.Thread, SimpleQueue[_Job | None]]:
    jobs: SimpleQueue[_Job | None] = SimpleQueue()
    thread = threading.Thread(target=_run_jobs, args=(jobs,), name="goldcall-tools", daemon=True)
    thread.start()
    return thread, jobs


def _run_jobs(jobs: SimpleQueue[_Job | None]) -> None:
    loop = None
    for work, outcome in iter(jobs.get, None):
        try:
            if inspect.isawaitable(value := work()):
                loop = loop or asyncio.new_event_loop()
                value = loop.run_until_complete(value)
            outcome.set_result(value)
        except Exception as error:
            outcome.set_exception(error)
        except BaseException as error:  # sys.exit() in a tool must not end the run
            outcome.set_exception(RuntimeError(f"it raised {error!r}").with_traceback(error.__traceback__))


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


def take_snapshot(value: Any) -> StateSnapshot:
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


class CallCache:
    """An LRU cache of one file's calls. Replay and scoring repeat a call in the same state, and it runs only once."""

    def __init__(self, initial: StateSnapshot) -> None:
        self.initial = initial
        self._overlaid: dict[str, StateSnapshot] = {}
        self._entries: OrderedDict[object, tuple[_CallOutcome, int]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def initial_with(self, overlay: dict[str, Any]) -> StateSnapshot:
        """The initial state under a dialogue's `state`. Equal ones are one object, so that they share cached calls."""
        if (key := json.dumps(overlay)) not in self._overlaid:
            self._overlaid.setdefault(key, take_snapshot(lay_over(self.initial.value, overlay)))
        return self._overlaid[key]

    def get_or_run(self, key: object, run: Callable[[], _CallOutcome]) -> _CallOutcome:
        if entry := self._entries.get(key):
            with suppress(KeyError):  # another thread has just evicted it
                self._entries.move_to_end(key)
            return entry[0]
        with self._lock:
            if entry := self._entries.get(key):
                return entry[0]
            outcome = run()
            new_tables = outcome.after.tables if outcome.after and outcome.after is not outcome.before else None
            size = _ENTRY_BYTES + len(msgspec.json.encode([outcome.result, new_tables]))
            self._entries[key] = outcome, size
            self._size += size
            while self._size > _CACHE_BYTES and len(self._entries) > 1:
                _, (_, evicted_size) = self._entries.popitem(last=False)
                self._size -= evicted_size
            return outcome


def make_sandbox_runner(
    function: Callable[..., Any],
    signature: FunctionSignature,
    *,
    name: str,
    timeout: float,
    read_only: bool,
    cache: CallCache,
    worker: ToolWorker,
) -> Callable[..., Any]:
    """Wrap a function as an `Api.run`. A call that fails changes nothing."""

    def execute(before: StateSnapshot | None, arguments: Mapping[str, Any]) -> _CallOutcome:
        def work() -> Any:
            state_argument = [copy.deepcopy(before.value)] if before else []
            output = function(*state_argument, **signature.convert_arguments(arguments))
            return (
                finish_async(output, state_argument) if inspect.isawaitable(output) else finish(output, state_argument)
            )

        async def finish_async(output: Any, state_argument: list[Any]) -> _CallOutcome:
            return finish(await output, state_argument)

        def finish(output: Any, state_argument: list[Any]) -> _CallOutcome:
            # The output comes first, since a generator changes the state only as it is consumed.
            result = success_result(_output_to_json(_materialize(output)))
            after = take_snapshot(state_argument[0]) if state_argument and not read_only else before
            return _CallOutcome(before, after, result)

        try:
            outcome: _CallOutcome = worker.run(work, timeout)
        except Exception as error:
            return _CallOutcome(before, before, error_result(_describe_error(error, name, timeout)))
        return outcome

    def run(state: State, /, **arguments: Any) -> Any:
        before = (state.snapshot or {}).get(cache, cache.initial) if signature.takes_state else None
        key = (name, id(before), json.dumps(arguments, sort_keys=True))
        _, after, result = cache.get_or_run(key, lambda: execute(before, arguments))
        if result.error is not None:
            raise ApiError(result.error)
        if before and after:
            state.snapshot = {**(state.snapshot or {}), cache: after}
            state.edited |= {table: [] for table in before.tables} | after.tables
        return result.output

    return run


def make_live_sender(call: Callable[[Mapping[str, Any]], Any], name: str, timeout: float, worker: ToolWorker) -> Send:
    """Wrap a function of the arguments as a `Remote.send`. A live call that times out is left running."""

    def execute(arguments: Mapping[str, Any]) -> ToolResult:
        try:
            output = worker.run(lambda: _materialize(call(arguments)), timeout, interrupt=False)
        except Exception as error:
            origin = "lost" if isinstance(error, _WorkerTimeoutError) else "live"
            return error_result(_describe_error(error, name, timeout), origin)
        # The call has had its effect. An error now would imply that it had none, and it would not be rolled back.
        try:
            return success_result(to_json_data(_materialize(output), fallback=str), "live")
        except Exception as error:
            return success_result(f"(The result cannot be shown: {type(error).__name__}.)", "live")

    async def send(arguments: Mapping[str, Any]) -> ToolResult:
        # A daemon thread rather than `asyncio.to_thread`, whose executor would delay exit until a hung call returned.
        outcome: Future[ToolResult] = Future()
        outcome.set_running_or_notify_cancel()
        threading.Thread(target=lambda: outcome.set_result(execute(arguments)), daemon=True).start()
        return await asyncio.wrap_future(outcome)

    return send


def _materialize(output: Any) -> Any:
    """Turn an iterator or a dict view into a list. An endless one is cut off once it is too long to store anyway."""
    lazy = isinstance(output, Iterator | KeysView | ValuesView | ItemsView)
    return list(islice(output, MAX_REPLY // 3 + 1)) if lazy else output


def _output_to_json(output: Any) -> Any:
    try:
        return to_json_data(output)
    except TypeError as error:
        raise ApiError(f"The result cannot be shown: {error}.") from None
    except RecursionError:
        raise ApiError("The result cannot be shown: it holds itself, or is nested too deeply.") from None


def _describe_error(error: Exception, name: str, timeout: float) -> str:
    if isinstance(error, _WorkerTimeoutError):
        return f"{name} gave no answer in {timeout:g} s."
    text = str(error) if isinstance(error, ApiError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return text or f"{name} refused the call."
