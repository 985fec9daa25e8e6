"""Ctrl-C and SIGTERM during a batch: the first lets the answers in flight land, and a second quits at once."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from goldcall.dialogues import printable

from ..quoting import quote_command, redact_command
from .output import warn

T = TypeVar("T")
INTERRUPTED = 130
GRACE = 15.0  # seconds; Kubernetes kills 30 s after its SIGTERM
_STOPS = (signal.SIGINT, signal.SIGTERM)
_SHOW_CURSOR = "\x1b[?25h"  # the progress bar hides it


def how_to_resume(kept: int, words: list[str], options: Mapping[str, Any]) -> str:
    shown = redact_command(words, options)
    hidden = " (put back what is hidden in the address)" * (shown != words)
    return f"{kept} answers are kept. To resume{hidden}: {quote_command('goldcall', *shown)}"


class Interruption:
    """Runs work that pays for answers. `stop` is given the seconds that those in flight have left."""

    def __init__(self, stop: Callable[[float], None], how_to_go_on: Callable[[], str]) -> None:
        self._stop, self._how_to_go_on = stop, how_to_go_on
        self.came = False

    def run(self, work: Coroutine[Any, Any, T]) -> T | None:
        async def watched() -> T:
            with interrupts(self._first, self.last_words):
                return await work

        try:
            return asyncio.run(watched())
        except KeyboardInterrupt:  # it came just before or after our own handler
            self.came = True
            return None

    def last_words(self) -> str:
        return f"Interrupted. {self._how_to_go_on()}"

    def _first(self) -> None:
        self.came = True
        warn(f"Stopping. Waiting up to {GRACE:.0f} s for the answers in flight; Ctrl-C again quits at once.")
        self._stop(GRACE)


@contextmanager
def interrupts(first: Callable[[], None], last_words: Callable[[], str]) -> Iterator[None]:
    """`first` runs on the event loop. Quitting needs no tidying: a journal is whole after every line."""
    loop, seen = asyncio.get_running_loop(), False

    def handle(*_: object) -> None:
        nonlocal seen
        if seen:
            try:  # not through sys.stderr, which the signal may have caught in mid-write
                os.write(2, f"{_SHOW_CURSOR * os.isatty(2)}\n{printable(last_words())}\n".encode(errors="replace"))
            finally:
                os._exit(INTERRUPTED)
        seen = True
        loop.call_soon_threadsafe(first)

    with handling_stops(handle):
        yield


@contextmanager
def handling_stops(handle: Callable[..., None], stops: Sequence[int] = _STOPS) -> Iterator[None]:
    """Ctrl-C and SIGTERM go to `handle` meanwhile. Only the main thread can take signals."""
    numbers = stops if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
