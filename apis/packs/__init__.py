"""The built-in tools: `ToolDomain`, which makes them from typed functions, and the checks that they share.

Every module here is a pack of `ToolDomain`s, and is found without being registered.
"""

import json
import pkgutil
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

from goldcall.dialogues import Tool, UserError, did_you_mean

from ..sandbox import State, Toolset
from ..schema import TYPE_ALIASES
from ..signature import FunctionSignature
from ..tool import Api, ApiError, quote_argument

F = TypeVar("F", bound=Callable[..., Any])


class ToolDomain:
    """Related tools, such as those for alarms, and their tables.

    Args:
        name: its key in phrases.json, and its tools' `Api.domain`.
        sets: the sets that its tools join. A dialogue's `world` chooses a set.
        tables: its tables as they start, unless a toolset brings its own. Long ones go in a TOML file that is named
            for the set, as in chinese.toml.
        by_result: `Api.by_result` for each of its tools that does not give its own.
    """

    def __init__(self, name: str, sets: Sequence[str], tables: Mapping[str, Any] = {}, by_result: bool = False) -> None:
        self.name = name
        self.sets = sets
        self.tables = tables
        self._by_result = by_result
        self._builders: list[Callable[[], Api]] = []

    def api(
        self,
        *,
        returns: Mapping[str, str | tuple[type, str]],
        writes: bool = False,
        by_result: bool | None = None,
        search_table: str | None = None,
        normalizers: Mapping[str, Callable[[str], str]] = {},
        provides: str | None = None,
    ) -> Callable[[F], F]:
        """Register `add_alarm(state, ...)` as the tool `AddAlarm`. Models see its docstring and `Arg` descriptions.

        `returns` gives each output field a description, or `(type, description)` if the field is not a string. The
        other arguments are the fields of `Api`.
        """

        def register(function: F) -> F:
            def build() -> Api:
                name = "".join(word.capitalize() for word in function.__name__.split("_"))
                description = " ".join((function.__doc__ or "").split())
                parameters, matching = FunctionSignature(function).build_schema(show_defaults=False)
                outputs = {field: _output_schema(output) for field, output in returns.items()}
                return Api(
                    Tool(name, description, parameters, outputs),
                    function,
                    matching,
                    writes=writes,
                    by_result=self._by_result if by_result is None else by_result,
                    phrases=tuple(_load_phrases().get(self.name, {}).get(name, ())),
                    bundled=True,
                    search_table=search_table,
                    normalizers=normalizers,
                    provides=provides,
                    domain=self.name,
                )

            self._builders.append(build)
            return function

        return register

    @cached_property
    def apis(self) -> list[Api]:
        """Built on first use, so that a run pays only for the sets that it needs."""
        return [build() for build in self._builders]


def _output_schema(output: str | tuple[type, str]) -> dict[str, str]:
    kind, description = (str, output) if isinstance(output, str) else output
    return {"type": TYPE_ALIASES[kind.__name__], "description": description}


@cache
def _load_phrases() -> dict[str, dict[str, list[str]]]:
    """Return `Api.phrases` by domain and tool."""
    phrases: dict[str, dict[str, list[str]]] = json.loads(Path(__file__).with_name("phrases.json").read_bytes())
    return phrases


def require_text(text: str, name: str) -> str:
    """Return the argument `name` stripped, or raise `ApiError` if it is blank."""
    if not text.strip():
        raise ApiError(f"{name} must not be blank.")
    return text.strip()


def look_up(table: Mapping[str, Any], key: str, what: str, *, suggest: bool = True) -> Any:
    """Return `table[key]`, or raise `ApiError`. Turn `suggest` off where a similar key is someone else's id."""
    if key not in table:
        raise ApiError(f"There is no {what} {quote_argument(key)}.{did_you_mean(key, table) if suggest else ''}")
    return table[key]


def new_row_id(state: State, table: str, *seed: str) -> str:
    """Return eight seeded digits that are not yet a key of the table."""
    generator = state.random(table, *seed)
    while (key := str(generator.randrange(10**7, 10**8))) in state.read(table):
        pass
    return key


def get_or_add_entry(entries: list[dict[str, Any]], time: str) -> dict[str, Any]:
    """Return a list's entry for a time, appending one if there is none."""
    for entry in entries:
        if entry["time"] == time:
            return entry
    entries.append({"time": time})
    return entries[-1]


def builtin_apis(set_name: str) -> dict[str, Api]:
    """Return the tools of a set, such as `assistant`, without API Search.

    They are sorted by name. Prompts and ties in search depend on that order.
    """
    apis = [api for domain in _domains_in(set_name) for api in domain.apis]
    return {api.tool.name: api for api in sorted(apis, key=lambda api: api.tool.name)}


def builtin_toolset(set_name: str, tables: Mapping[str, Any], today: date) -> Toolset:
    """Build a toolset over `tables`, which is read only when a call needs it. The domains add any it lacks."""
    return Toolset(builtin_apis(set_name), ChainMap(cast("dict[str, Any]", tables), _initial_tables(set_name)), today)


def _initial_tables(set_name: str) -> dict[str, Any]:
    tables = {name: table for domain in _domains_in(set_name) for name, table in domain.tables.items()}
    if (file := Path(__file__).with_name(f"{set_name}.toml")).exists():
        import tomllib

        tables |= tomllib.loads(file.read_text("utf-8"))
    return tables


@cache
def all_domains() -> list[ToolDomain]:
    packs = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    domains = {value for pack in packs for value in vars(pack).values() if isinstance(value, ToolDomain)}
    return sorted(domains, key=lambda domain: domain.name)


def _domains_in(set_name: str) -> list[ToolDomain]:
    known = {name for domain in all_domains() for name in domain.sets}
    if set_name not in known:
        raise UserError(f"There is no set of APIs called {set_name}.{did_you_mean(set_name, known)}")
    return [domain for domain in all_domains() if set_name in domain.sets]
