"""`goldcall` with no subcommand and no `--batch`: the TUI or the line shell."""

import asyncio
import sys
from collections.abc import Mapping
from typing import Any

from click.exceptions import Exit

from goldcall.agent import usable_models
from goldcall.dialogues import UserError
from goldcall.runs.header import read_run_header
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.store import run_names

from ..quoting import quote_command
from ..session.runs import remember_position
from ..session.session import Session
from ..welcome import announce_download, empty_suite, welcome_line_shell
from .console import warn, warn_of_damaged_catalogues
from .jobs import INTERRUPTED, catch_interrupts


def run_shell(settings: Settings, options: Mapping[str, Any]) -> None:
    settings = settings.replace(mode=options["mode"] or ("teacher" if settings.format == "paper" else "free"))
    if options["open"]:  # the stored run brings its own settings, and --data is for its suite
        server = {"model": settings.model, "api_base": settings.api_base} if settings.headers else {}
        settings = Settings(mode="free", headers=settings.headers).replace(**server)
    at_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    needs_model = not (options["model"] or options["agent"] or options["open"])
    # Any other suite is opened first, so that a mistake in it is a usage error.
    welcome_opens_suite = needs_model and not options["plain"] and settings == Settings(mode="free")
    is_replaced = welcome_opens_suite or (options["open"] and not options["plain"])
    suite = empty_suite(settings) if is_replaced else open_suite(settings)
    suite.prepare()
    first_commands = []
    if options["open"]:
        read_run_header(options["open"])  # so that a wrong name is a usage error, not a message in an open shell
        first_commands = [f"/runs {options['open']}"]
    elif needs_model and options["plain"] and at_terminal:
        settings, first_commands = welcome_line_shell(settings, suite)
    elif needs_model and options["plain"]:  # a script's lines are commands, so it cannot be asked
        announce_download(settings.model)
        first_commands = ["/model"] if usable_models() else []
    session = Session(settings, suite, options["transport"])
    session.data = options["data"]
    if options["plain"]:
        _run_line_shell(session, first_commands)
    elif at_terminal:
        _run_tui(session, first_commands, welcome=needs_model)
    else:
        raise UserError("The TUI needs a terminal. --plain reads commands from a pipe, and --batch runs headless.")


def _run_line_shell(session: Session, first_commands: list[str]) -> None:
    from ..shell import LineShell

    shell = LineShell(session)
    asyncio.run(shell.run(first_commands))
    warn_of_damaged_catalogues()
    if sys.stdin.isatty():
        _say_how_to_return(session)
    if shell.terminated:
        raise Exit(INTERRUPTED)


def _run_tui(session: Session, first_commands: list[str], welcome: bool) -> None:
    from ..app.app import GoldcallApp

    app = GoldcallApp(session, first_commands, welcome)

    async def run_app() -> None:
        # A signal's default action would leave the terminal in raw mode, and live calls not rolled back.
        with catch_interrupts(lambda: app.exit(return_code=INTERRUPTED), lambda: "Stopped without tidying up."):
            await app.run_async()

    asyncio.run(run_app())
    warn_of_damaged_catalogues()
    if session.rollback_report:
        warn(session.rollback_report)
    _say_how_to_return(session)
    if app.return_code:
        raise Exit(app.return_code)


def _say_how_to_return(session: Session) -> None:
    if session.writer.name in run_names():
        remember_position(session)
        warn(f"To come back to this session: {quote_command('goldcall', '--open', session.writer.name)}")
