"""Results for the tools that have only a definition, from the virtual server's cache or a simulator model."""

import dataclasses
import hashlib
import json
from functools import cache, partial
from pathlib import Path

import msgspec

from goldcall.dialogues import Call, Tool, ToolResult

from ..sandbox import CompleteByRole, Toolset
from ..virtual.server import VirtualServer
from ..virtual.webapi import WebApi, WebApiParameter, safe_name

_MISS = ToolResult(error="There is no result for these arguments.", origin="miss")


def with_simulator(toolset: Toolset, folder: Path, simulates: bool) -> Toolset:
    """Answer the tools that have no code from the cache in `folder` and, if `simulates` is set, by a simulator."""
    tools = {name: api.tool for name, api in toolset.apis.items() if api.external and not api.remote}

    @cache
    def open_server() -> VirtualServer:  # on first use, so that a stored run opens without the cache
        return VirtualServer(folder, apis=map(_to_web_api, tools.values()) if simulates else ())

    async def answer(call: Call, complete: CompleteByRole) -> ToolResult:
        simulator = partial(complete, "simulator") if simulates else None
        response = await open_server().call(*_to_web_api(tools[call.name]).key, call.arguments, simulator)
        return _MISS if response.origin == "miss" else response.result

    return dataclasses.replace(toolset, external_call=answer) if tools else toolset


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
