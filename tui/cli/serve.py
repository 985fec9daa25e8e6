"""`goldcall serve`: the virtual API server, over HTTP."""

import logging
import os
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from goldcall.dialogues import FileError
from goldcall.settings import RunOptions, Settings

from .console import echo, warn
from .jobs import INTERRUPTED, catch_interrupts
from .options import PATH, POSITIVE, Command, Flag, run_flag

if TYPE_CHECKING:
    from goldcall.apis import VirtualServer
    from goldcall.runs.client import ModelClient

_SIMULATOR = "simulator"


@click.command(
    cls=Command,
    params=[
        Flag(
            "--cache",
            "--cache-dir",
            "cache",
            type=PATH,
            metavar="DIR",
            required=True,
            help="A tool_response_cache folder.",
        ),
        Flag("--tools", "--tools-dir", "tools", type=PATH, metavar="DIR", help="Tool definitions for the simulator."),
        run_flag("data", help="Queries that describe APIs. Default: those fetched, if any."),
        Flag("--save-to", type=PATH, metavar="DIR", help="Save new responses here, and only read --cache."),
        Flag("--host", default="127.0.0.1", metavar="ADDRESS", help="Default 127.0.0.1. Clients need no key."),
        Flag("--port", type=click.IntRange(0, 65535), default=8080, metavar="N", help="Default 8080; 0 picks one."),
        run_flag("simulator", help="The model that answers what the cache cannot."),
        run_flag("api_base", "--simulator-api-base", help="The simulator's server."),
        run_flag("real_server", help="A ToolBench server to try first; its key is $TOOLBENCH_KEY."),
        run_flag("down", default=0.0),
        run_flag("seed", default=0, help="Chooses the APIs that fail; default 0."),
        Flag("--max-body", type=POSITIVE, default=1 << 20, metavar="BYTES", help="The largest request; default 1 MiB."),
    ],
    examples=["goldcall serve --cache tool_response_cache --tools tools --simulator openai/gpt-5.4-mini"],
)
@click.pass_context
def serve(ctx: click.Context, /, **options: Any) -> None:
    """Serve the virtual API server as POST /virtual. The first line of output is its URL."""
    import asyncio

    if options["api_base"] and not options["simulator"]:
        raise click.UsageError("--api-base needs --simulator.")
    if not options["cache"].exists() and not (options["simulator"] or options["real_server"]):
        raise FileError(options["cache"], "there is no such folder, and no --simulator to fill it")
    logging.getLogger("goldcall").addHandler(_WarningHandler())
    asyncio.run(_serve_until_interrupted(options))
    ctx.exit(INTERRUPTED)


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = record.exc_info[1] if record.exc_info else None
        warn(f"{record.getMessage()}: {' '.join(str(cause).split())}" if cause else record.getMessage())


async def _serve_until_interrupted(options: dict[str, Any]) -> None:
    import asyncio

    from goldcall.apis import serve_http

    client = _build_client(options["simulator"], options["api_base"]) if options["simulator"] else None
    server, stop = _build_server(options, client), asyncio.Event()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(server.close)
        if client:
            stack.push_async_callback(client.close)
            warn(f"Loading {options['simulator']}")
            await client.load([_SIMULATOR])
        with catch_interrupts(stop.set, lambda: "Stopped without waiting."):
            async with serve_http(server, options["host"], options["port"], options["max_body"]) as url:
                echo(url)
                warn(f"Point clients at {url}/virtual. Ctrl-C stops the server.")
                await stop.wait()
                warn("Stopping once the calls in flight are answered. Ctrl-C again quits at once.")
    warn(f"Answered: {', '.join(f'{count} {origin}' for origin, count in server.counts.most_common()) or 'nothing'}.")


def _build_server(options: dict[str, Any], client: "ModelClient | None") -> "VirtualServer":
    from goldcall.apis import RealServer, VirtualServer
    from goldcall.runs.client import EpisodeModels
    from goldcall.suites import benchmarks

    # Only the simulator needs the APIs' descriptions.
    apis = [api for benchmark in benchmarks().values() for api in benchmark.web_apis(options["data"])] if client else []
    real = options["real_server"]
    return VirtualServer(
        options["cache"],
        options["tools"],
        apis=apis,
        simulator=partial(EpisodeModels(client, dialogue="").complete, _SIMULATOR) if client else None,
        real=RealServer(real, os.environ.get("TOOLBENCH_KEY", "").strip()) if real else None,
        save_to=options["save_to"],
        down=options["down"],
        seed=options["seed"],
    )


def _build_client(simulator: str, api_base: str | None) -> "ModelClient":
    from goldcall.runs.agents import run_roles
    from goldcall.runs.client import ModelClient

    roles = run_roles(Settings(simulator=simulator, api_base=api_base), RunOptions())
    return ModelClient({_SIMULATOR: roles[_SIMULATOR]}, RunOptions())
