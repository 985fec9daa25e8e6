"""Ctrl-C and SIGTERM during a batch: the first lets the answers in flight land, and a second quits at once."""

import asyncio
import os
import shlex
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from goldcall.dialogues import printable

INTERRUPTED = 130
GRACE = 15.0  # seconds; Kubernetes kills 30 s after its SIGTERM
_SHOW_CURSOR = "\x1b[?25h"  # the progress bar hides it


def how_to_resume(kept: int, words: Sequence[str], public: Mapping[str, str]) -> str:
    """`public` gives what to show in place of each address that may hold a secret."""
    shown = list(words)
    for address, harmless in public.items():
        shown = [word.replace(address, harmless) for word in shown]
    hidden = " (put back what is hidden in the address)" * (shown != list(words))
    return f"{kept} answers are kept. To resume{hidden}: {shlex.join(['goldcall', *shown])}"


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
def handling_stops(handle: Callable[..., None]) -> Iterator[None]:
    """Ctrl-C and SIGTERM go to `handle` meanwhile. Only the main thread can take signals."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
