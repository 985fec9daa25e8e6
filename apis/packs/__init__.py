"""The built-in tools. Every module here is a pack of `ToolDomain`s, and is found without being registered."""

import pkgutil
from collections import ChainMap
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib import import_module
from typing import Any, cast

from goldcall.dialogues import UserError, did_you_mean

from ..sandbox import Toolset
from ..tool import Api
from .domain import ToolDomain


def builtin_apis(set_name: str) -> dict[str, Api]:
    """Return the tools of a set, such as `assistant`, without API Search.

    They are sorted by name. Prompts and ties in search depend on that order.
    """
    apis = [api for domain in _domains_in(set_name) for api in domain.apis]
    return {api.tool.name: api for api in sorted(apis, key=lambda api: api.tool.name)}


def builtin_toolset(set_name: str, tables: Mapping[str, Any], today: date) -> Toolset:
    """Build a toolset over `tables`, which is read only when a call needs it. The domains add any it lacks."""
    defaults = {name: table for domain in _domains_in(set_name) for name, table in domain.tables.items()}
    return Toolset(builtin_apis(set_name), ChainMap(cast("dict[str, Any]", tables), defaults), today)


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
