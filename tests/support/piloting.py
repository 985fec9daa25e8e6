"""Driving the real app by its keys, against a model on a loopback server.

.ci/installed copies this file out and runs it alone, so it imports nothing from `support`.
"""

import asyncio
import io
import json
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace
from rich.console import Console

from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.tui.app.app import GoldcallApp
from goldcall.tui.session.session import Session

ALARM = "early-flight-alarm"
"""Two user turns. Gold asks for a sign-in, calls GetUserToken and AddAlarm, and replies."""


def action(name, **arguments):
    return f"Thought: Needed.\nAction: {name}\nAction Input: {json.dumps(arguments)}"


def session_of(server=None, **settings):
    served = {"model": "test", "api_base": server.url} if server else {"model": "gold"}
    chosen = Settings().replace(**{"mode": "free", **served, **settings})
    if chosen.suite != "starter" or chosen.apis:
        return Session(chosen, open_suite(chosen))
    return Session(chosen, _starter(replace(chosen, model="gold", api_base=None, mode="free")))


_SUITES = {}


def _starter(settings):
    """Nothing changes a suite, and opening one takes longer than most tests."""
    if (key := repr(settings)) not in _SUITES:  # settings hold a dict, so they have no hash
        _SUITES[key] = open_suite(settings)
    return _SUITES[key]


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app, self.session = pilot, pilot.app, pilot.app.session

    async def press(self, *keys, wait=True):
        """With `wait`, until every command has ended. One that opens a picker or an editor ends only after it."""
        await self.pilot.press(*keys)
        await self.settle(wait)

    async def enter(self, line, wait=True):
        self.app.focused.insert_text_at_cursor(line)
        await self.press("enter", wait=wait)

    async def settle(self, wait=True):
        await self.pilot.pause()
        while any(not worker.is_finished and (wait or worker.group == "keys") for worker in self.app.workers):
            await asyncio.sleep(0.005)
        await self.pilot.pause()

    async def until(self, text):
        """Wait for text to come on screen."""
        with suppress(TimeoutError):
            async with asyncio.timeout(40):
                while text not in self.screen:
                    await self.pilot.pause(0.02)
        assert text in self.screen, self.screen

    @property
    def screen(self):
        """The characters on screen."""
        width, height = self.app.size
        console = Console(width=width, height=height, file=io.StringIO(), force_terminal=True, record=True)
        console.print(self.app.screen._compositor.render_update(full=True, screen_stack=[], simplify=True))
        return console.export_text()

    @property
    def status(self):
        """The status lines, unwrapped."""
        return self.app.screen_stack[0].status.content.plain

    @property
    def statuses(self):
        return [attempt.verdict.error_class or attempt.verdict.status for attempt in self.session.episode.attempts]


@asynccontextmanager
async def piloting(server=None, size=(80, 24), opening=(), welcome=False, **settings):
    app = GoldcallApp(session_of(server, **settings), opening, welcome)
    async with app.run_test(size=size, notifications=True) as pilot:
        driver = Driver(pilot)
        await driver.settle(wait=not opening)
        yield driver
