"""Running a user's functions: in the sandbox over a copy of their state, or live."""

import asyncio
import copy
import inspect
import json
import threading
from collections import OrderedDict
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from goldcall.dialogues import MAX_DEPTH, MAX_REPLY, ToolResult, too_deep

from ..results import refusal, success
from ..sandbox import State
from ..tool import ApiError, Send
from .decorator import Options
from .signatures import Signature, as_json
from .worker import Hung, Worker

_REMEMBERED = 32 << 20  # bytes of outputs and states, as JSON
_ENTRY = 1000  # what an outcome counts for besides those


class Snapshot(NamedTuple):
    """The user's state between two calls. It is never changed: a call works on a copy."""

    value: Any
    tables: dict[str, Any]
    """As JSON, by key or attribute, for scoring to compare and the TUI to show."""


class _Outcome(NamedTuple):
    before: Snapshot | None
    """Held so that its id, which is in the key, stays its own."""
    after: Snapshot | None
    result: ToolResult


class Outcomes:
    """Of a file's latest calls. Replay and scoring ask for one call in one state many times, and it runs once."""

    def __init__(self, start: Snapshot) -> None:
        self.start = start
        self._kept: OrderedDict[object, tuple[_Outcome, int]] = OrderedDict()
        self._size = 0
        self._turns = threading.Lock()

    def of(self, key: object, attempt: Callable[[], _Outcome]) -> _Outcome:
        if kept := self._kept.get(key):
            with suppress(KeyError):  # another thread has just dropped it
                self._kept.move_to_end(key)
            return kept[0]
        with self._turns:
            if not (kept := self._kept.get(key)):
                before, after, result = outcome = attempt()
                new = after.tables if after and after is not before else None
                kept = self._kept[key] = outcome, _ENTRY + len(msgspec.json.encode([result, new]))
                self._size += kept[1]
                while self._size > _REMEMBERED and len(self._kept) > 1:
                    self._size -= self._kept.popitem(last=False)[1][1]
            return kept[0]


def snapshot(value: Any) -> Snapshot:
    data = as_json(value, _attributes)
    if too_deep(data):
        raise ValueError(f"the state is nested more than {MAX_DEPTH} deep")
    return Snapshot(value, data if isinstance(data, dict) else {"state": data})


def sandboxed(
    function: Callable[..., Any], signature: Signature, options: Options, outcomes: Outcomes, worker: Worker
) -> Callable[..., Any]:
    """An `Api.run`. A call that fails changes nothing."""
    name = signature.tool.name

    def attempt(before: Snapshot | None, arguments: Mapping[str, Any]) -> _Outcome:
        async def awaited(output: Any, own: list[Any]) -> _Outcome:
            return ended(await output, own)

        def ended(output: Any, own: list[Any]) -> _Outcome:
            result = success(_shown(_drained(output)))  # first, since a generator changes the state only as it runs
            return _Outcome(before, snapshot(own[0]) if own and not options.read_only else before, result)

        def work() -> Any:
            own = [copy.deepcopy(before.value)] if before else []
            output = function(*own, **signature.typed(arguments))
            return awaited(output, own) if inspect.isawaitable(output) else ended(output, own)

        try:
            outcome: _Outcome = worker.run(work, options.timeout)
        except Exception as error:
            return _Outcome(before, before, refusal(_in_words(error, name, options.timeout)))
        return outcome

    def run(state: State, /, **arguments: Any) -> Any:
        before = (state.own or outcomes.start) if signature.takes_state else None
        key = (name, id(before), json.dumps(arguments, sort_keys=True))
        _, after, result = outcomes.of(key, lambda: attempt(before, arguments))
        if result.error is not None:
            raise ApiError(result.error)
        if before and after:
            state.own = after
            state.edited |= {table: [] for table in before.tables} | after.tables
        return result.output

    return run


def live(call: Callable[[Mapping[str, Any]], Any], name: str, timeout: float, worker: Worker) -> Send:
    def make(arguments: Mapping[str, Any]) -> ToolResult:
        try:
            output = worker.run(lambda: _drained(call(arguments)), timeout, interrupt=False)
        except Exception as error:
            return refusal(_in_words(error, name, timeout), "lost" if isinstance(error, Hung) else "live")
        # What was done is done. An error now would say that nothing had changed, and it would not be rolled back.
        try:
            return success(as_json(_drained(output), str), "live")
        except Exception as error:
            return success(f"(The result cannot be shown: {type(error).__name__}.)", "live")

    async def send(arguments: Mapping[str, Any]) -> ToolResult:
        outcome: Future[ToolResult] = Future()
        outcome.set_running_or_notify_cancel()
        threading.Thread(target=lambda: outcome.set_result(make(arguments)), daemon=True).start()
        return await asyncio.wrap_future(outcome)

    return send


def _drained(output: Any) -> Any:
    """A generator or the like as a list. An endless one is cut where it is sure to be too long to keep."""
    lazy = isinstance(output, Iterator | KeysView | ValuesView | ItemsView)
    return list(islice(output, MAX_REPLY // 3 + 1)) if lazy else output


def _shown(output: Any) -> Any:
    try:
        return as_json(output)
    except TypeError as error:
        raise ApiError(f"The result cannot be shown: {error}.") from None
    except RecursionError:
        raise ApiError("The result cannot be shown: it holds itself, or is nested too deeply.") from None


def _attributes(item: Any) -> Any:
    if hasattr(item, "__dict__") and not callable(item) and not isinstance(item, ModuleType):
        return vars(item)
    return list(item) if hasattr(item, "__len__") and hasattr(item, "__iter__") else type(item).__name__


def _in_words(error: Exception, name: str, timeout: float) -> str:
    if isinstance(error, Hung):
        return f"{name} gave no answer in {timeout:g} s."
    text = str(error) if isinstance(error, ApiError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return text or f"{name} refused the call."
