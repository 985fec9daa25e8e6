"""Running a user's functions: in the sandbox over a copy of their state, or live."""

import asyncio
import copy
import inspect
import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from types import ModuleType
from typing import Any, NamedTuple

from goldcall.dialogues import Result

from ..sandbox import State
from ..tool import ApiError, Send
from .decorator import Options
from .signatures import Signature, as_json
from .worker import Hung, Worker

_REMEMBERED = 4096


class Snapshot(NamedTuple):
    """The user's state between two calls. It is never changed: a call works on a copy."""

    value: Any
    tables: dict[str, Any]
    """As JSON, by key or attribute, for scoring to compare and the TUI to show."""


class _Outcome(NamedTuple):
    before: Snapshot | None
    """Held so that its id, which is in the key, stays its own."""
    after: Snapshot | None
    output: Any
    error: str | None


def snapshot(value: Any) -> Snapshot:
    data = as_json(value, _attributes)
    return Snapshot(value, data if isinstance(data, dict) else {"state": data})


def sandboxed(
    function: Callable[..., Any], signature: Signature, options: Options, start: Snapshot, worker: Worker
) -> Callable[..., Any]:
    """An `Api.run`. A call that fails changes nothing.

    Replay and scoring ask for the same call in the same state many times. It runs once, so a hang is waited for once.
    """
    outcomes: OrderedDict[tuple[int, str], _Outcome] = OrderedDict()
    turns = threading.Lock()

    def attempt(before: Snapshot | None, arguments: Mapping[str, Any]) -> _Outcome:
        async def awaited(output: Any, own: list[Any]) -> _Outcome:
            return ended(await output, own)

        def ended(output: Any, own: list[Any]) -> _Outcome:
            return _Outcome(before, snapshot(own[0]) if own and not options.read_only else before, _out(output), None)

        def work() -> Any:
            own = [copy.deepcopy(before.value)] if before else []
            output = function(*own, **signature.typed(arguments))
            return awaited(output, own) if inspect.isawaitable(output) else ended(output, own)

        try:
            outcome: _Outcome = worker.run(work, options.timeout)
        except Exception as error:
            return _Outcome(before, before, None, _in_words(error, signature.tool.name, options.timeout))
        return outcome

    def run(state: State, /, **arguments: Any) -> Any:
        before = (state.own or start) if signature.takes_state else None
        key = (id(before), json.dumps(arguments, sort_keys=True))
        if (outcome := outcomes.get(key)) is None:
            with turns:
                outcome = outcomes[key] = outcomes.get(key) or attempt(before, arguments)
                if len(outcomes) > _REMEMBERED:
                    outcomes.popitem(last=False)
        if outcome.error is not None:
            raise ApiError(outcome.error)
        if after := outcome.after:
            state.own = after
            state.edited |= {name: [] for name in (before or start).tables} | after.tables
        return outcome.output

    run.__module__ = function.__module__  # MultiAPI's method takes an API's file for its domain
    return run


def live(call: Callable[[Mapping[str, Any]], Any], name: str, timeout: float, worker: Worker) -> Send:
    def make(arguments: Mapping[str, Any]) -> Result:
        try:
            # What was done is done, so a result that is not JSON is kept as text rather than taken for a failure.
            return Result(as_json(worker.run(lambda: call(arguments), timeout, interrupt=False), str), origin="live")
        except Exception as error:
            return Result(error=_in_words(error, name, timeout), origin="lost" if isinstance(error, Hung) else "live")

    async def send(arguments: Mapping[str, Any]) -> Result:
        outcome: Future[Result] = Future()
        outcome.set_running_or_notify_cancel()
        threading.Thread(target=lambda: outcome.set_result(make(arguments)), daemon=True).start()
        return await asyncio.wrap_future(outcome)

    return send


def _out(output: Any) -> Any:
    try:
        return as_json(list(output) if inspect.isgenerator(output) else output)
    except TypeError as error:
        raise ApiError(f"The result cannot be shown: {error}.") from None


def _attributes(item: Any) -> Any:
    if hasattr(item, "__dict__") and not callable(item) and not isinstance(item, ModuleType):
        return vars(item)
    return list(item) if hasattr(item, "__len__") and hasattr(item, "__iter__") else type(item).__name__


def _in_words(error: Exception, name: str, timeout: float) -> str:
    if isinstance(error, Hung):
        return f"{name} gave no answer in {timeout:g} s."
    text = str(error) if isinstance(error, ApiError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return text[:2000].encode(errors="replace").decode() or f"{name} refused the call."
