"""Toolsets, and the sandbox that runs their calls on in-memory tables, with a frozen clock and seeded ids.

The sandbox isolates state, not code: its tools use no network and no files by convention, and nothing enforces that.
"""

import copy
import json
import operator
import random
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from typing import Any, TypeVar

from goldcall.dialogues import SCRIPTED, Call, Reply, Request, ToolResult, UserError, did_you_mean

from .arguments import coerce_arguments
from .lru import LruCache
from .tool import Api, ApiError, error_result

T = TypeVar("T")

CompleteByRole = Callable[[str, Request], Awaitable[Reply]]
"""Gets the reply of an episode's model in a role, such as `simulator`."""


@dataclass(frozen=True)
class CustomSource:
    """Where a toolset of custom tools came from: a file, or MCP servers."""

    name: str
    listing: Mapping[str, Any] = field(default_factory=dict)
    """The tools that MCP servers listed, as JSON, so that a stored run opens without starting the servers."""
    notes: tuple[str, ...] = ()
    """Warnings for the user."""
    close: Callable[[], Awaitable[None]] | None = None
    """Disconnects from the MCP servers."""
    warnings: Sequence[UserError] = ()
    """The definitions that were repaired or left out, with their lines."""
    skipped: Mapping[str, UserError] = field(default_factory=dict)
    """By name, the warning for each tool that was left out."""
    resets: Sequence[Callable[[], Awaitable[None]]] = ()
    """They put the live tools back to their first state, or raise `UserError`."""
    states: Sequence[Any] = ()
    """The `FileState` of each Python file."""


@dataclass(frozen=True)
class Toolset:
    """Tools, their initial tables and a clock. Sandboxes share a toolset and never change it."""

    apis: Mapping[str, Api]
    tables: Mapping[str, Any]
    today: date
    external_call: Callable[[Call, CompleteByRole], Awaitable[ToolResult]] | None = None
    """Answers a call from the virtual server, given a way to call a model by role. Its results are never replayed."""
    hour: time | None = None
    """The time of day, for tools whose results depend on it."""
    source: CustomSource | None = None
    """Set for custom tools. `external_call` then answers only the tools that have a definition and no code."""
    boilerplate: re.Pattern[str] | None = None
    """Stock phrases of a benchmark's gold, which are left out when free text is compared."""
    snapshot: Any = None
    """The first `State.snapshot`, for a dialogue that has its own `state`."""
    indexes: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """The cache behind `State.index`."""

    @property
    def now(self) -> datetime:
        return datetime.combine(self.today, self.hour or time())

    @property
    def is_live(self) -> bool:
        """Whether some call could change the real world."""
        return self.source is not None and any(api.remote for api in self.apis.values())

    def is_external(self, name: str) -> bool:
        """Whether this is a custom tool for which the sandbox has only a stub."""
        return name in self.apis and self.apis[name].external

    def at(self, clock: datetime | None) -> "Toolset":
        """Return the toolset with its clock set to `clock`, or unchanged for None."""
        return replace(self, today=clock.date(), hour=clock.time()) if clock else self


class State:
    """A sandbox's tables and clock, as a tool sees them. Tables are copied on first write."""

    def __init__(self, toolset: Toolset) -> None:
        self._toolset = toolset
        self.today, self.now = toolset.today, toolset.now
        self.edited: dict[str, Any] = {}
        """The tables that calls have written to."""
        self._unshared: set[str] = set()
        """Those of them that no fork has too, and that may therefore be changed in place."""
        self.snapshot: Any = toolset.snapshot
        """The state of each file of custom tools. A call replaces it rather than changing it, so forks can share it."""

    def read(self, table: str) -> Any:
        """Return a table's current contents, which the caller must not change."""
        return self.edited[table] if table in self.edited else self._toolset.tables[table]

    def edit(self, table: str) -> Any:
        """Return this sandbox's copy of a table, to change in place. Call it only after all checks have passed."""
        if table not in self._unshared:
            self.edited[table] = _copy_json(self.read(table))
            self._unshared.add(table)
        return self.edited[table]

    def index(self, table: str, build: Callable[[Any], T]) -> T:
        """Return `build(table)` for a table that no tool edits. It is built once and shared by all sandboxes."""
        indexes = self._toolset.indexes
        if (table, build) not in indexes:
            indexes[table, build] = build(self._toolset.tables[table])
        index: T = indexes[table, build]
        return index

    def random(self, *seed: object) -> random.Random:
        """Return a seeded generator. Seed it with what the value is for, so that unrelated calls do not affect it."""
        return random.Random(json.dumps(seed))

    def fork(self) -> "State":
        fork = copy.copy(self)
        fork.edited = dict(self.edited)
        fork._unshared, self._unshared = set(), set()
        return fork


# Each step replays its history, which would make a dialogue's cost quadratic. So a long replay continues from the last.
_LONG_REPLAY = 8  # writes
_last_replays: LruCache[tuple[list[Call], State]] = LruCache(16)


class Sandbox:
    """Runs calls against a fresh copy of a toolset's state, after replaying the writes among `replay`."""

    def __init__(self, toolset: Toolset, replay: Iterable[Call] = ()) -> None:
        self.toolset = toolset
        self.state = State(toolset)
        writes = [call for call in replay if call.name in toolset.apis and toolset.apis[call.name].writes]
        key = (id(toolset), id(writes[0])) if len(writes) >= _LONG_REPLAY else None
        done: list[Call] = []
        if key and (last := _last_replays.get(key)) and _starts_with(writes, last[0]):
            done, self.state = last[0], last[1].fork()
        for call in writes[len(done) :]:
            self.run(call)
        if key:
            _last_replays.put(key, (writes, self.state.fork()))

    def run(self, call: Call) -> ToolResult:
        """Run a call. A bad one gives an error result that a model can act on."""
        api = self.toolset.apis.get(call.name)
        if api is None:
            return error_result(f"There is no API called {call.name}.{did_you_mean(call.name, self.toolset.apis)}")
        if call.scripted_error:
            return error_result(call.scripted_error, SCRIPTED)
        try:
            arguments = _copy_json(coerce_arguments(api.tool, call.arguments))
            return ToolResult(_copy_json(api.run(self.state, **arguments)))
        except ApiError as error:
            return error_result(str(error))

    def fork(self) -> "Sandbox":
        """Return an independent sandbox in the same state."""
        fork = copy.copy(self)
        fork.state = self.state.fork()
        return fork


def _starts_with(calls: list[Call], first: list[Call]) -> bool:
    """By identity, since calls with the arguments 1 and true are equal."""
    return len(calls) >= len(first) and all(map(operator.is_, calls, first))


def _copy_json(value: Any) -> Any:
    """Deep-copy JSON data, several times faster than `copy.deepcopy`."""
    if isinstance(value, dict):
        return {key: _copy_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_copy_json(item) for item in value]
    return value
