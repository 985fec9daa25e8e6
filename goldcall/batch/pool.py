"""Running jobs that ask a model, several at a time, until they are done or there is cause to stop."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

from goldcall.agent import LocalCluster, OutOfRetries, Stopped, StopSignal
from goldcall.dialogues import Usage

from .budget import Budget

Job = TypeVar("Job")

_SILENT_FAILURES = 3
_STAGGER = 0.004  # seconds; requests that start together are all sent late, come back together, and stay so


class Pool:
    """It knows nothing of steps or scores. A job asks inside `request`, and calls `paid` there."""

    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self.brake = StopSignal()
        self.budget: Budget | None = None
        self.local_cluster = LocalCluster()
        """Whoever has it started closes it."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()
        self._landed = asyncio.Event()
        self._in_flight: Counter[str] = Counter()
        self._error: BaseException | None = None
        self._answers: Counter[str] = Counter()
        self._silent_failures: Counter[str] = Counter()

    async def run(self, jobs: Iterable[Job], work: Callable[[Job], Awaitable[None]]) -> None:
        """If a job raises, no more are begun, and the error is raised here once the others have ended."""
        try:
            for number, job in enumerate(jobs):
                await self._room()
                if not self.may_ask():
                    break
                task = asyncio.create_task(self._guarded(work, job))
                self._tasks.add(task)
                task.add_done_callback(self._ended)
                await asyncio.sleep(_STAGGER if number < self.concurrency else 0)
            await self._drain()
        finally:
            self.abandon()
            await self._drain()
        if self._error:
            raise self._error

    def may_ask(self) -> bool:
        if self.budget and self.budget.used_up:
            self.brake.stop("The spending has reached --max-cost. Raise it to go on.")
        return self.brake.reason is None

    @asynccontextmanager
    async def request(self, model: str, kind: str = "") -> AsyncIterator[None]:
        """Wait until the budget allows a request, and note how it ends. Raises Stopped if none may be made."""
        while self._in_flight.total() and self.budget and not self.budget.allows_another(self._in_flight):
            self._landed.clear()
            await self._landed.wait()
        if not self.may_ask():
            raise Stopped(self.brake.reason)
        answers_before = self._answers[model]
        self._in_flight[kind] += 1
        try:
            yield
        except OutOfRetries:
            # Give up on a model that has fallen silent, or every job would spend minutes on its retries.
            self._silent_failures[model] += self._answers[model] == answers_before
            if self._silent_failures[model] >= _SILENT_FAILURES:
                self.brake.stop(f"The model {model} has stopped answering.")
            raise
        finally:
            self._in_flight[kind] -= 1
            self._landed.set()

    def paid(self, model: str, usage: Usage, kind: str = "") -> None:
        """Count an answer that the model gave just now."""
        self._answers[model] += 1
        self._silent_failures[model] = 0
        self.billed(usage, kind)

    def billed(self, usage: Usage, kind: str = "") -> None:
        """Count what a request cost, answered or not."""
        if self.budget:
            self.budget.add(usage, kind)
            if usage.cost is None:
                self.brake.stop("--max-cost cannot be kept, because an answer came without token counts.")

    def stop(self, grace: float | None = None) -> None:
        """Ask no more, and after `grace` seconds stop waiting."""
        self.brake.stop("The run was stopped.")
        if grace is not None:
            asyncio.get_running_loop().call_later(grace, self.abandon)

    def abandon(self) -> None:
        """Stop waiting for the answers in flight."""
        for task in self._tasks:
            task.cancel()

    async def _room(self) -> None:
        while len(self._tasks) >= self.concurrency:
            self._freed.clear()
            await self._freed.wait()

    async def _drain(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _guarded(self, work: Callable[[Job], Awaitable[None]], job: Job) -> None:
        try:
            await work(job)
        except Exception as error:
            self._error = self._error or error
            self.brake.stop(str(error) or type(error).__name__)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._freed.set()
