"""Running calls with no network, no files, a frozen clock and seeded ids."""

import json
import random
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from typing import Any, TypeVar

from goldcall.dialogues import Call, Reply, Request, ToolResult, did_you_mean

from .arguments import conform
from .results import refusal
from .tool import Api, ApiError

T = TypeVar("T")


@dataclass(frozen=True)
class CustomSource:
    """What a world of a user's own APIs knows of their source."""

    name: str
    listing: Mapping[str, Any] = field(default_factory=dict)
    """What MCP servers listed, as JSON. With it, a stored run opens without asking them."""
    notes: tuple[str, ...] = ()
    close: Callable[[], Awaitable[None]] | None = None


@dataclass(frozen=True)
class Toolset:
    """A set of APIs and the data that they start from. Sandboxes share it and never change it."""

    apis: Mapping[str, Api]
    tables: Mapping[str, Any]
    today: date
    live: Callable[[Call, Callable[[str, Request], Awaitable[Reply]]], Awaitable[ToolResult]] | None = None
    """Answers calls from outside, given a way to ask a model by its role. Its results are stored, never replayed."""
    hour: time | None = None
    """The time of day, in a world whose answers follow the clock."""
    source: CustomSource | None = None
    """In such a world, `live` answers only the APIs that are described and nothing more."""
    derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def now(self) -> datetime:
        return datetime.combine(self.today, self.hour or time())

    @property
    def is_live(self) -> bool:
        """Whether some call could change the real world."""
        return self.source is not None and any(api.remote for api in self.apis.values())

    def is_external(self, name: str) -> bool:
        """Whether this is a user's API that the sandbox has only a stand-in for."""
        return name in self.apis and self.apis[name].external

    def at(self, clock: datetime | None) -> "Toolset":
        """The world with its clock set, or as it is."""
        return replace(self, today=clock.date(), hour=clock.time()) if clock else self


class State:
    """What an API sees of its sandbox. A table is copied when it is first edited."""

    def __init__(self, toolset: Toolset, edited: dict[str, Any] | None = None) -> None:
        self._world = toolset
        self.today, self.now = toolset.today, toolset.now
        self.edited = edited or {}
        self.own: Any = None
        """The state of a user's Python tools. A call replaces it and never changes it, so forks share it."""

    def read(self, table: str) -> Any:
        """A table as it stands. The caller must not change it."""
        return self.edited[table] if table in self.edited else self._world.tables[table]

    def edit(self, table: str) -> Any:
        """This sandbox's own copy of a table, to change in place once the call has passed all its checks."""
        if table not in self.edited:
            self.edited[table] = _copied(self._world.tables[table])
        return self.edited[table]

    def index(self, table: str, build: Callable[[Any], T]) -> T:
        """`build(table)` for a table that no API edits, made once and shared by all sandboxes."""
        if (table, build) not in self._world.derived:
            self._world.derived[table, build] = build(self._world.tables[table])
        built: T = self._world.derived[table, build]
        return built

    def random(self, *seed: object) -> random.Random:
        """A generator for ids. Seed it with what the id is for, so that unrelated calls do not shift it."""
        return random.Random(json.dumps(seed))


class Sandbox:
    """A world's fresh state, and the calls run in it."""

    def __init__(self, toolset: Toolset, replay: Iterable[Call] = ()) -> None:
        self.toolset = toolset
        self.state = State(toolset)
        for call in replay:
            if call.name in toolset.apis and toolset.apis[call.name].writes:
                self.run(call)

    def run(self, call: Call) -> ToolResult:
        """Run a call. A bad one gives an error that a model can act on."""
        api = self.toolset.apis.get(call.name)
        if api is None:
            return refusal(f"There is no API called {call.name}.{did_you_mean(call.name, self.toolset.apis)}")
        try:
            return ToolResult(_copied(api.run(self.state, **_copied(conform(api.tool, call.arguments)))))
        except ApiError as error:
            return refusal(str(error))

    def fork(self) -> "Sandbox":
        """A second sandbox in the same state."""
        other = Sandbox(self.toolset)
        other.state.edited, other.state.own = _copied(self.state.edited), self.state.own
        return other


def _copied(value: Any) -> Any:
    """A deep copy of JSON data, several times quicker than `copy.deepcopy`."""
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_copied(item) for item in value]
    return value
