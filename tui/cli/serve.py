"""`goldcall serve`."""

import logging
import os
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldcall.dialogues import FileError, Reply, Request

from .completion import MODELS
from .kinds import POSITIVE, Command, Number, Option
from .options import (
    folder_option,
)
from .output import say, warn

if TYPE_CHECKING:
    from goldcall.agent import Model
    from goldcall.apis import Ask, VirtualServer

_FOLDER = click.Path(path_type=Path)


@click.command(
    cls=Command,
    params=[
        folder_option(
            "--cache", "--cache-dir", "cache", type=_FOLDER, required=True, help="A tool_response_cache folder."
        ),
        folder_option(
            "--tools", "--tools-dir", "tools", type=_FOLDER, help="The tool definitions, which guide the simulator."
        ),
        folder_option("--data", type=_FOLDER, help="Queries that describe APIs. Default: those fetched, if any."),
        folder_option("--save-to", type=_FOLDER, help="Keep new replies here, and only read --cache."),
        Option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default 127.0.0.1. Clients need no key."),
        Option("--port", type=click.IntRange(0, 65535), default=8080, metavar="N", help="Default 8080; 0 picks one."),
        Option(
            "--simulator", metavar="MODEL", shell_complete=MODELS, help="The model that answers what the cache cannot."
        ),
        Option("--api-base", "--simulator-api-base", metavar="URL", help="The simulator's server."),
        Option("--real-server", metavar="URL", help="A ToolBench server to ask first; its key is $TOOLBENCH_KEY."),
        Option("--down", type=Number(0, 1), default=0.0, metavar="SHARE", help="Make this share of the APIs fail."),
        Option("--seed", type=int, default=0, metavar="N", help="Chooses the APIs that fail; default 0."),
        Option(
            "--max-body", type=POSITIVE, default=1 << 20, metavar="BYTES", help="The largest request; default 1 MiB."
        ),
    ],
    examples=["goldcall serve --cache tool_response_cache --tools tools --simulator openai/gpt-4o-mini"],
)
@click.pass_context
def serve(ctx: click.Context, /, **options: Any) -> None:
    """Offer StableToolBench's virtual API server as POST /virtual. The first line of output is its URL."""
    import asyncio

    from .interrupts import INTERRUPTED

    if options["api_base"] and not options["simulator"]:
        raise click.UsageError("--api-base needs --simulator.")
    if not options["cache"].exists() and not (options["simulator"] or options["real_server"]):
        raise FileError(options["cache"], "there is no such folder, and no --simulator to fill it")
    logging.getLogger("goldcall").addHandler(_Warnings())
    asyncio.run(_serve(options))
    ctx.exit(INTERRUPTED)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


async def _serve(options: dict[str, Any]) -> None:
    import asyncio

    from goldcall.apis import serving

    from .interrupts import interrupts

    model = _model(options["simulator"], options["api_base"]) if options["simulator"] else None
    server, stop = _server(options, model), asyncio.Event()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(server.close)
        if model:
            stack.push_async_callback(model.close)
            warn(f"Loading {model.name}")
            await model.load()
        with interrupts(stop.set, lambda: "Stopped without waiting."):
            async with serving(server, options["host"], options["port"], options["max_body"]) as url:
                say(url)
                warn(f"Point clients at {url}/virtual. Ctrl-C stops the server.")
                await stop.wait()
                warn("Stopping once the calls in flight are answered. Ctrl-C again quits at once.")
    warn(f"Answered: {', '.join(f'{count} {origin}' for origin, count in server.counts.most_common()) or 'nothing'}.")


def _server(options: dict[str, Any], model: "Model | None") -> "VirtualServer":
    from goldcall.apis import RealServer, VirtualServer
    from goldcall.store import data_folder
    from goldcall.suites.stabletoolbench import data as stb

    data = options["data"] or data_folder("stabletoolbench")
    described = model and (options["data"] or (data / "solvable_queries").is_dir())
    real = options["real_server"]
    return VirtualServer(
        options["cache"],
        options["tools"],
        apis=stb.pool(stb.read_queries(data)) if described else (),
        ask=_asking(model) if model else None,
        real=RealServer(real, os.environ.get("TOOLBENCH_KEY", "").strip()) if real else None,
        save_to=options["save_to"],
        down=options["down"],
        seed=options["seed"],
    )


def _model(name: str, api_base: str | None) -> "Model":
    from goldcall.assistants import assistant, settings_for
    from goldcall.settings import Settings

    return assistant(settings_for("simulator", Settings(simulator=name, api_base=api_base)))


def _asking(model: "Model") -> "Ask":
    from goldcall.agent import Observation
    from goldcall.consulting import fitted

    async def ask(request: Request) -> Reply:
        return (await model.complete(fitted(request, model), Observation()))[1]

    return ask
