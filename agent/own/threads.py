"""The threads on which a user's agent runs, so that one which blocks or hangs holds up nothing of ours."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

_Job = Callable[[], None]


class Outcome(NamedTuple):
    value: Any = None
    error: BaseException | None = None
    """What it raised. That is passed as a value, since `SystemExit` or `StopIteration` would break our event loop."""


class _AgentThreads:
    """They last as long as the process, since an agent's HTTP clients are tied to the loop that first used them.

    They are daemons, which an executor's are not, so that a hung agent does not keep the process from ending.
    """

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[_Job]] = []
        self._loop: asyncio.AbstractEventLoop | None = None

    async def run(self, work: Callable[[], Any], shares_loop: bool) -> Outcome:
        """Call `work` on a thread. If it gives something to await, that is done on the agents' loop or on ours."""
        outcome = await asyncio.wrap_future(self._submit(partial(contextvars.copy_context().run, work)))
        if not inspect.isawaitable(outcome.value):
            return outcome
        if shares_loop:
            return await _settle(outcome.value)
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=self._loop.run_forever, name="goldcall-agent-loop", daemon=True).start()
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_settle(outcome.value), self._loop))

    async def replace_blocked_loop(self) -> None:
        """After a timeout: a coroutine that never yields would make every later turn time out too."""
        if self._loop:
            answer = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self._loop))
            if not (await asyncio.wait([answer], timeout=1))[0]:
                self._loop = None

    def _submit(self, work: Callable[[], Any]) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_running_or_notify_cancel()
        jobs = self._idle.pop() if self._idle else self._start_thread()

        def job() -> None:
            try:
                outcome = Outcome(work())
            except BaseException as error:
                outcome = Outcome(error=error)
            self._idle.append(jobs)
            future.set_result(outcome)

        jobs.put(job)
        return future

    def _start_thread(self) -> SimpleQueue[_Job]:
        def work() -> None:
            while True:
                jobs.get()()

        jobs: SimpleQueue[_Job] = SimpleQueue()
        threading.Thread(target=work, name="goldcall-agent", daemon=True).start()
        return jobs


async def _settle(awaitable: Awaitable[Any]) -> Outcome:
    try:
        return Outcome(await awaitable)
    except BaseException as error:
        return Outcome(error=error)


AGENT_THREADS = _AgentThreads()
