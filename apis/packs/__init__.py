"""The built-in APIs, one file per domain.

Any module here is a pack. `SETS` names the sets that its APIs join, and `TABLES` holds the tables that they use, as
they stand in a world that brings none of its own.
"""

import pkgutil
from collections import ChainMap
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, cast

from goldcall.dialogues import UserError, did_you_mean

from ..sandbox import Toolset
from ..tool import Api


def api_set(name: str) -> dict[str, Api]:
    """The APIs of a set, such as `assistant`, in alphabetical order, without API Search."""
    found = [each for pack in _packs_of(name) for each in vars(pack).values() if isinstance(each, Api)]
    return {each.tool.name: each for each in sorted(found, key=lambda each: each.tool.name)}


def new_toolset(set_name: str, tables: Mapping[str, Any], today: date) -> Toolset:
    """A set's APIs over `tables`, which is not read until a call needs it. Tables that it lacks are the packs' own."""
    own = {name: table for pack in _packs_of(set_name) for name, table in pack.TABLES.items()}
    return Toolset(api_set(set_name), ChainMap(cast("dict[str, Any]", tables), own), today)


def _packs_of(name: str) -> list[ModuleType]:
    known = {each for pack in _packs() for each in pack.SETS}
    if name not in known:
        raise UserError(f"There is no set of APIs called {name}.{did_you_mean(name, known)}")
    return [pack for pack in _packs() if name in pack.SETS]


@cache
def _packs() -> list[ModuleType]:
    return [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
