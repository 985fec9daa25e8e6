"""Keys that are typed faster than the screen changes.

Textual hands a key to whichever widget has the focus when it arrives, and runs a binding only later. So the text typed
after Ctrl-O would reach the chat line before the picker opened, and Enter would send it to the model.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual.app import App
from textual.events import Event, Key
from textual.screen import Screen
from textual.worker import NoActiveWorker, Worker, get_current_worker

_POLL_SECONDS = 0.005
_CLOSED_WIDGET_SECONDS = 2
_TYPING_PAUSE_SECONDS = 0.5


class TypeAhead:
    """Holds each key until the one before it has had its effect."""

    def __init__(self, app: App[None], deliver: Callable[[Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._keys: deque[tuple[Event, float]] = deque()
        """Each with the time when it was typed."""
        self._commands: dict[Worker[None], Screen[object]] = {}
        """The commands that may yet open a dialog, each with the screen that it was given on."""
        self._started = self._delivering = False
        self._discard_until = 0.0
        self._discarding = False

    def add_key(self, event: Event) -> None:
        self._keys.append((event, time.monotonic()))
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

    def note_failure(self) -> None:
        """The calling command failed, so text that was meant for its dialog has nowhere to go but the chat line."""
        with suppress(NoActiveWorker):
            if get_current_worker() in self._commands:
                self._discard_until, self._discarding = time.monotonic() + _TYPING_PAUSE_SECONDS, False

    def _is_stray_text(self, event: Event, typed_at: float) -> bool:
        """Whether a key is part of a line, up to its Enter, that was typed straight after a failure."""
        in_chat_line = self._app.focused is not None and self._app.focused.id == "input"
        if isinstance(event, Key) and in_chat_line and typed_at < self._discard_until:
            if self._discarding and event.key == "enter":
                self._discard_until = 0.0
                return True
            if event.is_printable and (self._discarding or event.character not in ("/", " ")):
                self._discard_until = max(self._discard_until, typed_at + _TYPING_PAUSE_SECONDS)
                self._discarding = True
                return True
        self._discard_until = 0.0
        return False

    async def _deliver_keys(self) -> None:
        await self._wait_for_commands()
        while self._keys:
            key, typed_at = self._keys.popleft()
            if self._is_stray_text(key, typed_at):
                continue
            await self._deliver(key)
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
