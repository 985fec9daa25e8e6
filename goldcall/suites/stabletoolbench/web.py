"""The virtual server as the engine's sandbox, and the `Finish` call."""

import json
import os
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from goldcall.apis import ApiDocumentation, RealServer, VirtualServer, WebApi, WebApiPool, safe_name, standardize_name
from goldcall.dialogues import Call, FileError, Reply, Request, ToolResult
from goldcall.store import home

from ...settings import Settings
from . import data as stb
from .options import ToolBenchOptions

AskRole = Callable[[str, Request], Awaitable[Reply]]

_LONGEST_ABOUT = 512
_GUIDANCE = """\
In the real conversation nobody can answer a question, so work from the request and the results alone. If a call \
fails, change its arguments or try another API. End by calling Finish: with give_answer and an answer to every part \
of the request, or with give_up_and_restart if there is no way on. The user reads nothing but that answer."""

# One server serves all episodes, so that a call is simulated once. The episode that causes the request journals it.
_asking: ContextVar[AskRole] = ContextVar("asking")


class Web:
    """The server is made on first use, so a stored run opens without its folders."""

    def __init__(self, settings: Settings, pool: WebApiPool) -> None:
        self._settings, self._pool = settings, pool
        self._tools = Path(tools) if (tools := settings.of(ToolBenchOptions).tools_dir) else None
        self._about = cache(ApiDocumentation(self._tools).service_description)

    @cached_property
    def server(self) -> VirtualServer:
        settings = self._settings
        folder = Path(settings.cache_dir) if settings.cache_dir else home() / "cache" / "tool_response_cache"
        if (
            settings.cache_dir
            and not folder.exists()
            and not (settings.simulator or settings.of(ToolBenchOptions).real_server)
        ):
            raise FileError(folder, "there is no such cache, and no --simulator to fill one")
        return VirtualServer(
            folder,
            self._tools,
            apis=self._pool.apis.values(),
            simulator=_simulator if settings.simulator else None,
            real=RealServer(address, os.environ.get("TOOLBENCH_KEY", "").strip())
            if (address := settings.of(ToolBenchOptions).real_server)
            else None,
            down=settings.of(ToolBenchOptions).down,
            seed=settings.seed,
        )

    def guidance(self, offered: Iterable[WebApi]) -> str:
        """For the system message: how the task ends, and what `--tools-dir` says of the services on offer."""
        services = {api.tool: self._about(api.category, api.tool).strip()[:_LONGEST_ABOUT] for api in offered}
        return "\n".join([_GUIDANCE, *(f"About {tool}: {text}" for tool, text in services.items() if text)])

    async def call(self, api: WebApi, call: Call, ask: AskRole) -> ToolResult:
        token = _asking.set(ask)
        try:
            # The names that the original's agent sends, so that its cache is hit in the same files.
            answer = await self.server.call(
                api.category, standardize_name(api.tool), safe_name(api.name), call.arguments
            )
        finally:
            _asking.reset(token)
        shown = stb.observation(answer.body)
        whole = shown == json.dumps(answer.body)
        # A reply can run to megabytes. The cache has all of it, and the journal what the model read.
        return (
            replace(answer.result, shown=shown)
            if whole
            else ToolResult(shown, answer.result.error, answer.origin, shown)
        )

    async def close(self) -> None:
        if "server" in vars(self):
            await self.server.close()


def _simulator(request: Request) -> Awaitable[Reply]:
    return _asking.get()("simulator", request)


def finish(call: Call) -> ToolResult:
    kind = call.arguments.get("return_type")
    if kind == "give_up_and_restart":
        return ToolResult("This attempt is dropped.", ends="give_up")
    if kind != "give_answer":
        return ToolResult(error="return_type must be give_answer or give_up_and_restart.")
    if call.arguments.get("final_answer") is None:
        return ToolResult(error="give_answer needs a final_answer.")
    return ToolResult("The answer is given.", ends="answer")
