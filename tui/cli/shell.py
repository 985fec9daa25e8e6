"""`goldcall` and `goldcall --plain`."""

import sys
from collections.abc import Mapping
from typing import Any

from goldcall.dialogues import UserError
from goldcall.settings import Settings

from ..quoting import quote_command
from .interrupts import INTERRUPTED, interrupts
from .options import settings_from
from .output import warn


def run(given: Mapping[str, Any]) -> None:
    import asyncio

    from goldcall.agent import usable_models
    from goldcall.runs import stored_run
    from goldcall.suites import open_suite

    from ..session.session import Session

    model, format = given["model"], given["format"] or "react"
    if given["api_base"] and not model:
        raise UserError("--api-base needs --model: the name that the server gives its model.")
    mode = given["mode"] or ("teacher" if format == "paper" else "free")
    settings = settings_from({**given, "model": model or "local", "format": format, "mode": mode})
    if given["open"]:  # it brings its own suite, and --data is for that
        settings = Settings(mode="free")
    session = Session(settings, open_suite(settings))
    session.data = given["data"]
    session.suite.prepare()
    opening = []
    if given["open"]:
        stored_run(given["open"])  # a wrong name is a usage error, not a message in an open shell
        opening = [f"/runs {given['open']}"]
    elif not model and usable_models():
        opening = ["/model"]
    if given["plain"]:
        from ..shell import LineShell

        shell = LineShell(session)
        asyncio.run(shell.run(opening))
        _warn_of_damage()
        if shell.terminated:
            sys.exit(INTERRUPTED)
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError("The TUI needs a terminal. --plain reads commands from a pipe, and --batch runs headless.")
    from goldcall.store import run_names

    from ..app.app import GoldcallApp

    if not opening and not model and not settings.apis and not run_names():
        opening = ["/run"]  # a newcomer sees it work without knowing a key; `local` costs nothing
    app = GoldcallApp(session, opening)

    async def run_app() -> None:  # a signal's own action would leave the terminal raw, and live calls standing
        with interrupts(lambda: app.exit(return_code=INTERRUPTED), lambda: "Stopped without tidying up."):
            await app.run_async()

    asyncio.run(run_app())
    _warn_of_damage()
    if session.rollback_report:
        warn(session.rollback_report)
    if session.writer.name in run_names():
        warn(f"To come back to this session: {quote_command('goldcall', '--open', session.writer.name)}")
    if app.return_code:
        sys.exit(app.return_code)


def _warn_of_damage() -> None:
    from goldcall.store import damaged_catalogues

    for each in damaged_catalogues():
        warn(f"Warning: {each}")
