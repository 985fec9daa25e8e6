"""The loader that turns the values of `--apis` into one toolset."""

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import FileError, UserError, did_you_mean

from ..sandbox import CustomSource, Toolset
from ..tool import Api
from .definitions import OpenTables, ToolFile, custom_toolset, find_definitions, stub_api, toolset_from_definitions
from .mcp import is_mcp_server, load_mcp_tools, parse_mcp_server, read_mcp_servers
from .modules import PythonSource, find_file
from .openapi import load_openapi
from .python import load_python_tools
from .recording import is_recording, load_recording

_SOURCE_KINDS = 'a Python file, a file of tool definitions or OpenAPI, an MCP server\'s URL, or "mcp:COMMAND"'
_LONGEST_PREFIX = 20


def list_apis(value: str | Sequence[str] | None) -> list[str]:
    """The sources in an `--apis` setting, which is a single text unless the flag was repeated."""
    return [value] if isinstance(value, str) else list(value or ())


def load_apis(
    value: str | Sequence[str], listing: Mapping[str, Any] | None = None, *, inert: bool = False, live: bool = False
) -> Toolset:
    """Load the tools that `--apis` names, without API Search.

    Args:
        listing: a stored run's `CustomSource.listing`. MCP tools are then defined as they were, and no server starts.
        inert: the user did not name this file, so it may define tools but must not start a server.
        live: a framework's tools may be run. Otherwise they are only described.
    """
    listing, values = listing or {}, list_apis(value)
    if len(values) == 1:
        return _load_source(values[0], listing, inert, live)
    listings = listing.get("sources") or [{}] * len(values)
    if len(listings) != len(values):
        raise UserError("The run had another number of --apis sources.")
    return _merge([_load_source(one, stored, inert, live) for one, stored in zip(values, listings, strict=True)])


def _load_source(value: str, listing: Mapping[str, Any], inert: bool, live: bool) -> Toolset:
    if is_mcp_server(value):
        return load_mcp_tools([parse_mcp_server(value, listing.get("folder") or str(Path.cwd()))], listing)
    source = PythonSource.parse(value)
    if isinstance(stored := listing.get("definitions"), list) and not live:
        name = Path(source.location).name
        toolset = toolset_from_definitions(stored, name, lambda cause, *_: UserError(cause))
        return custom_toolset(toolset.apis, CustomSource(name, listing))
    if path := _find_python(value):
        return load_python_tools(path, source, live)
    if not (path := find_file(value)):
        missing, hint = Path(value), ""
        with suppress(OSError, ValueError):
            hint = did_you_mean(missing.name, [sibling.name for sibling in missing.parent.iterdir() if sibling.suffix])
        raise UserError(f"There is no file {value}.{hint} --apis takes {_SOURCE_KINDS}.")

    file = ToolFile(path)
    if is_recording(file.data):
        return load_recording(path)
    if (servers := read_mcp_servers(file)) is not None:
        if inert:
            raise FileError(path, f"this names MCP servers, which are started only by --apis {path}")
        return load_mcp_tools(servers, listing)
    if file.is_openapi:
        toolset = load_openapi(file)
    elif (definitions := find_definitions(file.data)) is not None:
        toolset = toolset_from_definitions(definitions, path.name, file.error)
    else:
        raise FileError(path, "this holds no tool definitions, no OpenAPI description and no mcpServers")
    if not toolset.apis:
        raise FileError(path, "this defines no API")
    return toolset


def has_live_tools(value: str, live: bool = False) -> bool:
    """Whether an `--apis` value names any live tool, or a recording of one. No server is started to find out."""
    if is_mcp_server(value):
        return True
    if _find_python(value):
        return load_apis(value, live=live).is_live
    if not (path := find_file(value)):
        return False
    return is_recording((file := ToolFile(path)).data) or read_mcp_servers(file) is not None


def with_state(toolset: Toolset, state: Mapping[str, Any]) -> Toolset:
    """The toolset with a dialogue's `state` laid over its Python files' `STATE`. A misfit raises `ValueError`."""
    if not state or not toolset.source or not (files := toolset.source.states):  # a run read as logged has no code
        return toolset
    owners = {key: next((file for file in files if key in file.initial.tables), files[0]) for key in state}
    snapshots = {
        file: file.initial_with({key: value for key, value in state.items() if owners[key] is file})
        for file in owners.values()
    }
    tables = {name: table for snapshot in snapshots.values() for name, table in snapshot.tables.items()}
    return dataclasses.replace(toolset, tables=OpenTables({**toolset.tables, **tables}), snapshot=snapshots)


def _find_python(value: str) -> Path | None:
    """A value that could name a module or another kind of file is taken for the file."""
    source = PythonSource.parse(value)
    return source.find_file() if source.is_file or not find_file(value) else None


def _merge(toolsets: Sequence[Toolset]) -> Toolset:
    """Each tool whose name is shared gets its source's name as a prefix."""
    sources = [toolset.source for toolset in toolsets if toolset.source]
    uses = Counter(name for toolset in toolsets for name in toolset.apis)
    apis: dict[str, Api] = {}
    tables: dict[str, Any] = {}
    renamed: list[str] = []
    for toolset, source, prefix in zip(toolsets, sources, _choose_prefixes(sources), strict=True):
        new_names = {name: f"{prefix}_{name}" for name in toolset.apis if uses[name] > 1}
        if taken := [name for name in new_names.values() if name in uses]:
            raise UserError(f"A shared name in {source.name} would become {taken[0]}, which is taken too.")
        if shared := tables.keys() & toolset.tables.keys():
            raise UserError(f"Two --apis files have {min(shared)} in their STATE. Rename it in {source.name}.")
        apis |= {new_names.get(name, name): _rename(api, new_names) for name, api in toolset.apis.items()}
        tables |= toolset.tables
        renamed += new_names.values()
    notes = [f"Tools that shared a name are called {', '.join(renamed)}."] if renamed else []
    return custom_toolset(apis, _merge_sources(sources, notes), tables)


def _choose_prefixes(sources: Sequence[CustomSource]) -> list[str]:
    """A file's name without its suffix, or the last word of a server's. Equal ones are numbered."""
    stems = [re.sub(r"\.[A-Za-z]+$", "", re.split(r"[\s/\\]+", source.name.rstrip("/"))[-1]) for source in sources]
    words = [re.sub(r"\W+", "_", stem, flags=re.ASCII)[:_LONGEST_PREFIX] or "apis" for stem in stems]
    return [f"{word}{number}" if words.count(word) > 1 else word for number, word in enumerate(words, 1)]


def _rename(api: Api, new_names: Mapping[str, str]) -> Api:
    """A stub logs its calls under its name, and a rollback knows an inverse by its name, so both must follow."""
    if api.remote and (inverse := api.remote.inverse) and inverse.name in new_names:
        inverse = dataclasses.replace(inverse, name=new_names[inverse.name])
        api = dataclasses.replace(api, remote=dataclasses.replace(api.remote, inverse=inverse))
    if api.tool.name not in new_names:
        return api
    tool = replace(api.tool, name=new_names[api.tool.name])
    run = stub_api(tool, api.matching, api.writes).run if api.external else api.run
    return dataclasses.replace(api, tool=tool, run=run)


def _merge_sources(sources: Sequence[CustomSource], notes: list[str]) -> CustomSource:
    async def close() -> None:
        async with AsyncExitStack() as stack:
            for source in sources:
                if source.close:
                    stack.push_async_callback(source.close)

    listings = [dict(source.listing) for source in sources]
    folder = next((listing["folder"] for listing in listings if "folder" in listing), None)
    return CustomSource(
        ", ".join(source.name for source in sources),
        listing={"sources": listings, "folder": folder},
        notes=(*notes, *(note for source in sources for note in source.notes)),
        close=close,
        resets=[reset for source in sources for reset in source.resets],
        states=[state for source in sources for state in source.states],
        warnings=[warning for source in sources for warning in source.warnings],
        skipped={name: warning for source in sources for name, warning in source.skipped.items()},
    )
