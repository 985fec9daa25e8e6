"""Sending a model's calls to the virtual API server, and turning its responses into tool results."""

import json
import os
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.apis import RealServer, VirtualServer, WebApi, WebApiPool, safe_name, standardize_name
from goldcall.dialogues import Call, FileError, Reply, Request, ToolResult
from goldcall.store import home

from ...settings import Settings
from .options import ToolBenchOptions

Complete = Callable[[str, Request], Awaitable[Reply]]
"""Gets the reply of an episode's model in a role, such as `simulator`."""

_MAX_OBSERVATION_LENGTH = 1024

# All episodes share one server, so that a call is simulated only once. The simulator's request goes through the models
# of the episode that caused it, so that it is logged with that episode.
_current_complete: ContextVar[Complete] = ContextVar("complete")


class ServerConnection:
    """The server is made on first use, so a stored run opens without its folders."""

    def __init__(self, settings: Settings, pool: WebApiPool) -> None:
        self._settings, self._pool = settings, pool

    @cached_property
    def server(self) -> VirtualServer:
        settings, options = self._settings, self._settings.of(ToolBenchOptions)
        cache_dir = Path(settings.cache_dir) if settings.cache_dir else home() / "cache" / "tool_response_cache"
        if settings.cache_dir and not cache_dir.exists() and not (settings.simulator or options.real_server):
            raise FileError(cache_dir, "there is no such cache, and no --simulator to fill one")
        key = os.environ.get("TOOLBENCH_KEY", "").strip()
        return VirtualServer(
            cache_dir,
            Path(options.tools_dir) if options.tools_dir else None,
            apis=self._pool.apis.values(),
            simulator=_simulate if settings.simulator else None,
            real=RealServer(options.real_server, key) if options.real_server else None,
            down=options.down,
            seed=settings.seed,
        )

    async def call(self, api: WebApi, call: Call, complete: Complete) -> ToolResult:
        # These are the names that the original's agent sends, so that its cache is hit in the same files.
        tool, name = standardize_name(api.tool), safe_name(api.name)
        token = _current_complete.set(complete)
        try:
            response = await self.server.call(api.category, tool, name, call.arguments)
        finally:
            _current_complete.reset(token)
        shown = format_observation(response.body)
        if shown == json.dumps(response.body):
            return replace(response.result, shown=shown)
        # A response can run to megabytes. The cache has all of it, and the journal only what the model read.
        return ToolResult(output=shown, error=response.result.error, origin=response.origin, shown=shown)

    async def close(self) -> None:
        if "server" in vars(self):
            await self.server.close()


def _simulate(request: Request) -> Awaitable[Reply]:
    return _current_complete.get()("simulator", request)


def format_observation(body: Any) -> str:
    """A server's response as the model reads it."""
    text = json.dumps(body)
    return text if len(text) <= _MAX_OBSERVATION_LENGTH else f"{text[:_MAX_OBSERVATION_LENGTH]}..."
