"""Running a coroutine to its end from plain code, whether or not that code's thread has an event loop running."""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from goldcall.dialogues import UserError

T = TypeVar("T")

_THREAD = "goldcall-loop"
_POLL = 0.2  # seconds; on Windows, Ctrl-C does not end a wait without a timeout


def finish(begin: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Ctrl-C cancels it, and is raised once it has wound up. A second Ctrl-C cancels that too."""
    if threading.current_thread().name == _THREAD:
        raise UserError("goldcall.run would block its own event loop here. Use `await goldcall.arun(...)`.")
    loop, ended, started = _loop(os.getpid()), threading.Event(), Future[asyncio.Task[T]]()

    def start() -> None:
        task = loop.create_task(begin())
        task.add_done_callback(lambda _: ended.set())
        started.set_result(task)

    def wait() -> None:
        try:
            while not ended.wait(_POLL):
                pass
        except BaseException:
            loop.call_soon_threadsafe(lambda: started.result().cancel())
            raise

    loop.call_soon_threadsafe(start)
    try:
        wait()
    except BaseException:
        wait()
        raise
    return started.result().result()


@functools.cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    """One for all runs: a user's async client keeps connections, which work only on the loop that opened them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop
