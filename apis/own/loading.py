"""From an `--apis` value to a world."""

import asyncio
import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from goldcall.dialogues import FileError, UserError, did_you_mean

from ..sandbox import CustomSource, Toolset
from ..tool import Api
from .connection import Connection
from .definitions import Fault, described, listed_in
from .documents import Document
from .openapi import operations
from .python_file import python_apis
from .served import served_apis
from .servers import Server, is_server, server_of, servers_in
from .simulated import Simulated
from .stand_in import Tables

_TODAY = date(2025, 6, 10)
_KINDS = 'a Python file, a file of tool definitions or OpenAPI, an MCP server\'s URL, or "mcp:COMMAND"'


def load_apis(value: str, listing: Mapping[str, Any] | None = None, *, inert: bool = False) -> Toolset:
    """The APIs that an `--apis` value names, without API Search.

    Args:
        listing: an earlier load's `Own.listing`. MCP tools are then described as they were, and no server is asked.
        inert: nobody named this file, so it may only describe APIs and must start nothing.
    """
    listing = listing or {}
    if is_server(value):
        return _served([server_of(value, listing.get("folder") or str(Path.cwd()))], listing)
    if not (path := _file(value)):
        asked, near = Path(value), ""
        with suppress(OSError, ValueError):
            near = did_you_mean(asked.name, [each.name for each in asked.parent.iterdir() if each.suffix])
        raise UserError(f"There is no file {value}.{near} --apis takes {_KINDS}.")
    if path.suffix.lower() == ".py":
        return _world(path.name, *python_apis(path))
    document = Document(path)
    if (servers := servers_in(document)) is not None:
        if inert:
            raise FileError(path, f"this names MCP servers, which are started only by --apis {path}")
        return _served(servers, listing)
    notes: list[str] = []
    if isinstance(document.data, dict) and document.data.keys() & {"openapi", "swagger"}:
        apis = operations(document)
    elif (definitions := listed_in(document.data)) is not None:
        apis, notes = described(definitions, document.error)
    else:
        raise FileError(path, "this holds no tool definitions, no OpenAPI description and no mcpServers")
    if not apis:
        raise FileError(path, "this defines no API")
    return _world(path.name, apis, {}, notes)


def names_live_apis(value: str) -> bool:
    """It starts no server."""
    if is_server(value) or not (path := _file(value)):
        return is_server(value)
    return load_apis(value).is_live if path.suffix.lower() == ".py" else servers_in(Document(path)) is not None


def described_toolset(definitions: Iterable[Any], name: str, fault: Fault) -> Toolset:
    """The world of tool definitions that are in hand, as a chat log's are."""
    apis, notes = described(definitions, fault)
    return _world(name, apis, {}, notes)


def with_simulator(toolset: Toolset, cache: Path, simulator: bool) -> Toolset:
    """The world with a cache, and perhaps a simulator, behind those of its APIs that are only described."""
    apis = {name: api for name, api in toolset.apis.items() if api.external and not api.remote}
    return dataclasses.replace(toolset, live=Simulated(apis, cache, simulator)) if apis else toolset


def _world(name: str, apis: Mapping[str, Api], tables: Mapping[str, Any], notes: Sequence[str]) -> Toolset:
    return Toolset(apis, Tables(tables), _TODAY, source=CustomSource(name, notes=tuple(notes)))


def _file(value: str) -> Path | None:
    """pathlib would raise on a name that is too long, or on the home of a user who is not there."""
    path = os.path.expanduser(value)  # noqa: PTH111
    return Path(path) if os.path.isfile(path) else None  # noqa: PTH113


def _served(servers: Sequence[Server], listing: Mapping[str, Any]) -> Toolset:
    known: Mapping[str, Any] = listing.get("servers", {})
    if known and (added := [server.name for server in servers if server.name not in known]):
        raise UserError(f"The MCP server {added[0]} was not part of the run, and opening a run starts none.")
    connections = [Connection(server) for server in servers]

    async def close() -> None:
        await asyncio.gather(*(asyncio.to_thread(each.close) for each in connections))

    apis: dict[str, Api] = {}
    try:
        lists = {each.server.name: known[each.server.name] if known else each.tools() for each in connections}
        for each in connections:
            for name, api in served_apis(each, lists[each.server.name]).items():
                if apis.setdefault(name, api) is not api:
                    raise UserError(f"Two MCP servers have a tool called {name}. Mark one of them disabled.")
        if not apis:
            raise UserError("The MCP server offers no tools.")
    except BaseException:
        for each in connections:
            each.close()
        raise
    own = CustomSource(", ".join(lists).removeprefix("at "), {"servers": lists, "folder": servers[0].cwd}, close=close)
    return Toolset(apis, Tables(), _TODAY, source=own)
