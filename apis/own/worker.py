"""The thread that a user's code runs on, so that code which hangs can be left behind."""

import asyncio
import ctypes
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

_Job = tuple[Callable[[], Any], Future[Any]]
_diverting = threading.RLock()


class Hung(Exception):
    """The time ran out."""


class Worker:
    """One thread and one event loop for a whole file, since what it opens, such as SQLite, may be tied to them."""

    def __init__(self) -> None:
        self._running: tuple[threading.Thread, SimpleQueue[_Job | None]] | None = None

    def run(self, work: Callable[[], Any], timeout: float | None, interrupt: bool = True) -> Any:
        """What `work` returns, awaited if need be. With `interrupt`, Python code that overruns is also ended."""
        outcome: Future[Any] = Future()
        with _prints_to_stderr():
            thread, jobs = self._running = self._running or _started()
            jobs.put((work, outcome))
            if wait([outcome], timeout).done:
                return outcome.result()
            self._running = None
            jobs.put(None)
            if interrupt:  # or an endless loop would slow the rest of the run
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
                )
            raise Hung


def _started() -> tuple[threading.Thread, "SimpleQueue[_Job | None]"]:
    jobs: SimpleQueue[_Job | None] = SimpleQueue()
    thread = threading.Thread(target=_serve, args=(jobs,), name="goldcall-tools", daemon=True)
    thread.start()
    return thread, jobs


def _serve(jobs: "SimpleQueue[_Job | None]") -> None:
    loop = None
    for work, outcome in iter(jobs.get, None):
        try:
            if inspect.isawaitable(value := work()):
                loop = loop or asyncio.new_event_loop()
                value = loop.run_until_complete(value)
            outcome.set_result(value)
        except Exception as error:
            outcome.set_exception(error)
        except BaseException as error:  # sys.exit() in a tool must not end the run
            outcome.set_exception(RuntimeError(f"it raised {error!r}").with_traceback(error.__traceback__))


@contextmanager
def _prints_to_stderr() -> Iterator[None]:
    """Standard output is for results. The lock also makes calls take turns, so none is timed while it waits."""
    with _diverting:
        before, sys.stdout = sys.stdout, sys.stderr
        diverted = sys.stdout
        try:
            yield
        finally:
            if sys.stdout is diverted:
                sys.stdout = before
