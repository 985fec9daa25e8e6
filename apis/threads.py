"""The threads on which users' code runs, so that code which blocks or hangs holds up nothing of ours."""

import asyncio
import contextvars
import ctypes
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    value: Any = None
    error: BaseException | None = None
    """What the code raised. It is passed as a value, since `SystemExit` or `StopIteration` breaks an event loop."""


class JobThread:
    """Runs jobs in order. It is a daemon, which an executor's thread is not, so a hung job does not delay the exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Outcome]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run_jobs, name="goldcall-user-code", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[], Any]) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_running_or_notify_cancel()
        self._jobs.put((work, future))
        return future

    def stop(self, interrupt: bool) -> None:
        """End the thread after its present job. `interrupt` also ends that job, unless it is in compiled code."""
        self._jobs.put(None)
        if interrupt:
            thread_id = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(SystemExit))

    def _run_jobs(self) -> None:
        for work, future in iter(self._jobs.get, None):
            try:
                outcome = Outcome(work())
            except BaseException as error:
                outcome = Outcome(error=error)
            future.set_result(outcome)


_idle_threads: list[JobThread] = []


async def run_on_thread(work: Callable[[], Any]) -> Outcome:
    """Call `work` in the caller's context. Threads are reused, since users' clients may be tied to their loops."""
    try:
        thread = _idle_threads.pop()
    except IndexError:
        thread = JobThread()
    future = thread.submit(partial(contextvars.copy_context().run, work))
    future.add_done_callback(lambda _: _idle_threads.append(thread))
    return await asyncio.wrap_future(future)


async def await_outcome(awaitable: Awaitable[Any]) -> Outcome:
    try:
        return Outcome(await awaitable)
    except BaseException as error:
        return Outcome(error=error)
