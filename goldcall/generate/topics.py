"""What each dialogue is to be about: a domain and its APIs, out of a catalogue that stays fixed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any

from goldcall.apis import Bm25, Toolset, sign_in_for, with_search
from goldcall.dialogues import SEARCH, Tool

from .shapes import Domain

_SHOWN = 8
"""The most APIs that the planner chooses among."""
_NEIGHBOURS = 3


@dataclass(frozen=True)
class Setting:
    """A set of APIs under one API Search."""

    apis: Toolset
    real: bool
    """Calls are run. If not, the writer makes their results up."""
    borrowed: str = ""
    """Where the APIs are another suite's, the `toolset` by which a dialogue names them."""

    @cached_property
    def retriever(self) -> Bm25:
        return Bm25(self.apis)

    @cached_property
    def toolset(self) -> Toolset:
        return with_search(self.apis, self.retriever)

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.apis.apis if name != SEARCH]

    def neighbours(self, name: str) -> list[str]:
        """The APIs that are most easily taken for this one."""
        hits = self.retriever.rank(f"{name} {self.apis.apis[name].tool.description}", _NEIGHBOURS + 1)
        return [hit.name for hit in hits if hit.name != name][:_NEIGHBOURS]

    def around(self, name: str, companions: Iterable[str], chance: Random) -> list[Tool]:
        """An API, those that go with it or resemble it, and others by chance."""
        others = chance.sample(self.names, min(_SHOWN, len(self.names)))
        names = list(dict.fromkeys([name, *companions, *self.neighbours(name), *others]))[:_SHOWN]
        return [self.apis.apis[each].tool for each in (*names, *sign_in_for(names, self.apis))]


@dataclass(frozen=True)
class Topic:
    domain: Domain
    tools: Sequence[Tool]
    setting: Setting
    target: str = ""
    """An API that the dialogue must call."""
    error_class: str = ""
    """The kind of error that it is to teach against."""
    tables: Mapping[str, Any] = field(default_factory=dict)
    """The data that the calls will run on, where that is known."""


Topics = Callable[[int, Random], Topic]
"""The topic of each try, by its number."""


class Designed:
    """The designer's APIs. The domains take turns."""

    def __init__(self, domains: Sequence[Domain], tools: Mapping[str, Sequence[Tool]], setting: Setting) -> None:
        self._topics = [Topic(each, tools[each.name], setting) for each in domains if each.name in tools]

    def __call__(self, number: int, chance: Random) -> Topic:
        return self._topics[number % len(self._topics)]


class Own:
    """The user's APIs. Each in turn is the one that a dialogue must call, so that none is left out."""

    def __init__(self, name: str, setting: Setting) -> None:
        self._domain, self._setting = Domain(name), setting

    def __call__(self, number: int, chance: Random) -> Topic:
        name = self._setting.names[number % len(self._setting.names)]
        tools = self._setting.around(name, (), chance)
        return Topic(self._domain, tools, self._setting, name, tables=self._setting.apis.tables)
