"""The loader that turns an `--apis` value into a toolset, and the simulator for its tools that have no code."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec

from goldcall.dialogues import Call, FileError, Reply, Request, Tool, ToolResult, UserError, did_you_mean

from ..sandbox import CustomSource, Toolset
from ..tool import Api
from ..virtual.server import VirtualServer
from ..virtual.webapi import WebApi, WebApiParameter, safe_name
from .definitions import ErrorFactory, ToolFile, ToolProblems, find_definitions, read_definitions
from .mcp import is_mcp_server, load_mcp_tools, parse_mcp_server, read_mcp_servers
from .merge import merge_tools
from .modules import PythonSource
from .openapi import read_openapi
from .python import load_python_tools
from .recording import is_recording, load_recording
from .reset import add_reset

_TODAY = date(2025, 6, 10)
_SOURCE_KINDS = 'a Python file, a file of tool definitions or OpenAPI, an MCP server\'s URL, or "mcp:COMMAND"'
_NO_RESULT = "There is no result for these arguments."

_CompleteByRole = Callable[[str, Request], Awaitable[Reply]]
_current_complete: ContextVar[_CompleteByRole] = ContextVar("complete")


class _OpenTables(dict[str, Any]):
    """Custom tools may add a table at any time, so a missing table reads as empty."""

    def __missing__(self, table: str) -> list[Any]:
        return []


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
    toolsets = [_load_source(one, stored, inert, live) for one, stored in zip(values, listings, strict=True)]
    return _build_toolset(*merge_tools(toolsets))


def _load_source(value: str, listing: Mapping[str, Any], inert: bool, live: bool) -> Toolset:
    if is_mcp_server(value):
        server = parse_mcp_server(value, listing.get("folder") or str(Path.cwd()))
        return _build_toolset(*load_mcp_tools([server], listing))
    if isinstance(stored := listing.get("definitions"), list) and not live:
        name = Path(PythonSource.parse(value).location).name
        toolset = toolset_from_definitions(stored, name, lambda cause, *_: UserError(cause))
        return _build_toolset(toolset.apis, CustomSource(name, listing))
    if python := _find_python(value):
        tools = load_python_tools(*python, live)
        kept = {"definitions": tools.definitions} if tools.definitions else {}
        source = CustomSource(python[0].name, kept, tuple(tools.warnings), states=tools.states)
        return _build_toolset(tools.apis, source, tools.tables)
    if not (path := _find_file(value)):
        missing, hint = Path(value), ""
        with suppress(OSError, ValueError):
            hint = did_you_mean(missing.name, [sibling.name for sibling in missing.parent.iterdir() if sibling.suffix])
        raise UserError(f"There is no file {value}.{hint} --apis takes {_SOURCE_KINDS}.")

    file = ToolFile(path)
    if is_recording(file.data):
        return _build_toolset(load_recording(path), CustomSource(path.name))
    if (servers := read_mcp_servers(file)) is not None:
        if inert:
            raise FileError(path, f"this names MCP servers, which are started only by --apis {path}")
        return _build_toolset(*load_mcp_tools(servers, listing))
    if file.is_openapi:
        toolset = _stub_toolset(partial(read_openapi, file), path.name, file.error)
    elif (definitions := find_definitions(file.data)) is not None:
        toolset = toolset_from_definitions(definitions, path.name, file.error)
    else:
        raise FileError(path, "this holds no tool definitions, no OpenAPI description and no mcpServers")
    if not toolset.apis:
        raise FileError(path, "this defines no API")
    return toolset


def toolset_from_definitions(definitions: Iterable[Any], name: str, make_error: ErrorFactory) -> Toolset:
    """Build a toolset from tool definitions that are already parsed, such as a chat log's."""
    return _stub_toolset(partial(read_definitions, definitions), name, make_error)


def _stub_toolset(read: Callable[[ToolProblems], dict[str, Api]], name: str, make_error: ErrorFactory) -> Toolset:
    problems = ToolProblems(make_error)
    problems.require_any(apis := read(problems))
    return _build_toolset(apis, CustomSource(name, warnings=problems.warnings))


def has_live_tools(value: str, live: bool = False) -> bool:
    """Whether an `--apis` value names any live tool, or a recording of one. No server is started to find out."""
    if is_mcp_server(value):
        return True
    if _find_python(value):
        return load_apis(value, live=live).is_live
    if not (path := _find_file(value)):
        return False
    return is_recording((file := ToolFile(path)).data) or read_mcp_servers(file) is not None


def with_reset(toolset: Toolset, reset: str) -> Toolset:
    """The toolset under `--reset`. A recording needs none."""
    if not (toolset.source and toolset.is_live):
        return toolset
    apis, source = add_reset(toolset.apis, toolset.source, reset)
    return dataclasses.replace(toolset, apis=apis, source=source)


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
    return dataclasses.replace(toolset, tables=_OpenTables({**toolset.tables, **tables}), snapshot=snapshots)


def _find_python(value: str) -> tuple[Path, PythonSource] | None:
    source = PythonSource.parse(value)
    file = source.find_file() if source.is_file or not _find_file(value) else None
    return (file, source) if file else None


def _build_toolset(apis: Mapping[str, Api], source: CustomSource, tables: Mapping[str, Any] = {}) -> Toolset:
    return Toolset(apis, _OpenTables(tables), _TODAY, source=source)


def _find_file(value: str) -> Path | None:
    """Uses `os.path`, since pathlib raises on a name that is too long and on the home of an unknown user."""
    path = os.path.expanduser(value)  # noqa: PTH111
    return Path(path) if os.path.isfile(path) else None  # noqa: PTH113


def with_simulator(toolset: Toolset, cache: Path, simulator: bool) -> Toolset:
    """Answer the toolset's tools that have no code from a cache and, if `simulator` is set, by a simulator model."""
    apis = {name: api for name, api in toolset.apis.items() if api.external and not api.remote}
    return dataclasses.replace(toolset, external_call=SimulatedTools(apis, cache, simulator)) if apis else toolset


class SimulatedTools:
    """Answers calls through a virtual server.

    All episodes share the server, but each brings its own `complete`, so that a simulator request is journaled by the
    episode that caused it.
    """

    def __init__(self, apis: Mapping[str, Api], cache: Path, simulator: bool) -> None:
        self._apis = apis
        self._cache = cache
        self._simulator = simulator

    async def __call__(self, call: Call, complete: _CompleteByRole) -> ToolResult:
        api = _to_web_api(self._apis[call.name].tool)
        token = _current_complete.set(complete)
        try:
            response = await self._server.call(*api.key, call.arguments)
        finally:
            _current_complete.reset(token)
        return ToolResult(error=_NO_RESULT, origin="miss") if response.origin == "miss" else response.result

    @cached_property
    def _server(self) -> VirtualServer:
        if not self._simulator:
            return VirtualServer(self._cache)
        return VirtualServer(
            self._cache,
            apis=(_to_web_api(api.tool) for api in self._apis.values()),
            simulator=lambda request: _current_complete.get()("simulator", request),
        )


def _to_web_api(tool: Tool) -> WebApi:
    """The category is a hash of the definition, so that two projects' `search` tools never share cached results."""
    digest = hashlib.sha256(json.dumps(msgspec.to_builtins(tool), sort_keys=True).encode()).hexdigest()[:12]
    parameters = [
        WebApiParameter(name, str(schema.get("type", "")), str(schema.get("description", "")))
        for name, schema in tool.parameters["properties"].items()
    ]
    required = tool.parameters["required"]
    return WebApi(
        category=f"own-{digest}",
        tool="tools",
        name=safe_name(tool.name)[:60] or "api",
        description=tool.description,
        required=tuple(parameter for parameter in parameters if parameter.name in required),
        optional=tuple(parameter for parameter in parameters if parameter.name not in required),
        template_response=tool.returns or None,
    )
