"""Results for APIs that are only described: from the virtual server's cache, or else its simulator."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

import msgspec

from goldcall.dialogues import Call, Reply, Request, Tool, ToolResult

from ..tool import Api
from ..virtual import VirtualServer
from ..virtual.webapi import Parameter, WebApi, safe_name

AskRole = Callable[[str, Request], Awaitable[Reply]]

_MISS = "There is no result for these arguments."
_asking: ContextVar[AskRole] = ContextVar("asking")


class Simulated:
    """A world's `live`. One server serves all episodes, and the episode that causes a request journals it."""

    def __init__(self, apis: Mapping[str, Api], cache: Path, simulator: bool) -> None:
        self._apis, self._cache, self._simulator = apis, cache, simulator

    async def __call__(self, call: Call, ask: AskRole) -> ToolResult:
        api, token = _as_web_api(self._apis[call.name].tool), _asking.set(ask)
        try:
            answer = await self._server.call(*api.key, call.arguments)
        finally:
            _asking.reset(token)
        return ToolResult(error=_MISS, origin="miss") if answer.origin == "miss" else answer.result

    @cached_property
    def _server(self) -> VirtualServer:
        if not self._simulator:
            return VirtualServer(self._cache)
        manuals = (_as_web_api(each.tool) for each in self._apis.values())
        return VirtualServer(self._cache, apis=manuals, ask=lambda request: _asking.get()("simulator", request))


def _as_web_api(tool: Tool) -> WebApi:
    """Filed under a hash of its definition, so that two teams' `search` never share a reply."""
    digest = hashlib.sha256(json.dumps(msgspec.to_builtins(tool), sort_keys=True).encode()).hexdigest()[:12]
    parameters = [
        Parameter(name, str(schema.get("type", "")), str(schema.get("description", "")))
        for name, schema in tool.parameters["properties"].items()
    ]
    required = tool.parameters["required"]
    return WebApi(
        f"own-{digest}",
        "tools",
        safe_name(tool.name)[:60] or "api",
        tool.description,
        required=tuple(each for each in parameters if each.name in required),
        optional=tuple(each for each in parameters if each.name not in required),
        template_response=tool.returns or None,
    )
