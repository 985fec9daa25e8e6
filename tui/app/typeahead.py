"""Keys that are typed faster than the screen changes.

Textual hands a key to whichever widget has the focus when it arrives, and runs a binding only later. So the text typed
after Ctrl-O would reach the chat line before the picker opened, and Enter would send it to the model.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual.app import App
from textual.events import Event
from textual.screen import Screen
from textual.worker import NoActiveWorker, Worker, get_current_worker

_POLL_SECONDS = 0.005
_CLOSED_WIDGET_SECONDS = 2


class TypeAhead:
    """Holds each key until the one before it has had its effect."""

    def __init__(self, app: App[None], deliver: Callable[[Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._keys: deque[Event] = deque()
        self._commands: dict[Worker[None], Screen[object]] = {}
        """The commands that may yet open a dialog, each with the screen that it was given on."""
        self._started = self._delivering = False

    def add_key(self, event: Event) -> None:
        self._keys.append(event)
        if self._started:
            self.start()

    def start(self) -> None:
        """Keys are held until this is called, since the first commands may open a dialog too."""
        self._started = True
        if not self._delivering:
            self._delivering = True
            self._app.run_worker(self._deliver_keys(), group="keys")

    def wait_for(self, command: Worker[None]) -> None:
        """Hold keys until this command has ended or has opened another screen."""
        self._commands[command] = self._app.screen

    def release_current_command(self) -> None:
        """The calling command has begun a long job, during which keys must work."""
        with suppress(NoActiveWorker):
            self._commands.pop(get_current_worker(), None)

    async def _deliver_keys(self) -> None:
        await self._wait_for_commands()
        while self._keys:
            await self._deliver(self._keys.popleft())
            await self._wait_for_messages()  # the key goes up to the app, which runs its binding
            await self._wait_for_messages()  # and so does a message that the binding posts
            await self._wait_for_commands()
        self._delivering = False

    async def _wait_for_commands(self) -> None:
        if not self._commands:
            return
        while any(not worker.is_finished and screen is self._app.screen for worker, screen in self._commands.items()):
            await asyncio.sleep(_POLL_SECONDS)
        self._commands = {worker: screen for worker, screen in self._commands.items() if not worker.is_finished}
        await self._wait_for_messages()  # a new screen is mounted, and takes the focus

    async def _wait_for_messages(self) -> None:
        """Wait until the focused widget, and then each of its ancestors, has handled what it was sent."""
        for node in (self._app.focused or self._app.screen).ancestors_with_self:
            handled = asyncio.Event()
            if node.call_later(handled.set):
                with suppress(TimeoutError):  # a widget that closes meanwhile never answers
                    await asyncio.wait_for(handled.wait(), _CLOSED_WIDGET_SECONDS)
