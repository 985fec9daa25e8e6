"""Running all of a suite's steps, several at a time, into a journal."""

import asyncio
from collections.abc import Callable, Iterator

from goldcall.agent import Agent, Emit, ModelError, advance, finished
from goldcall.dialogues import Episode, UserError
from goldcall.store import Answered, Failed, Journal, record_run

from ..agents import is_local, make_agent
from ..reports.summary import Summary
from ..runs import open_run
from ..settings import Settings
from ..suites import open_suite
from .tally import Tally


class Batch:
    """One run. Running it again under the same name asks only for the steps that have no answer."""

    def __init__(self, name: str, settings: Settings, concurrency: int = 8) -> None:
        self.name, self.settings = name, settings
        self.suite = open_suite(settings)
        self.agent: Agent = make_agent(settings, self.suite)
        self.tally = Tally(self.suite, settings, self.agent.format)
        self.failures: list[Failed] = []
        # A local model answers one request at a time, and reuses its work if they come in order.
        self._concurrency = 1 if is_local(settings.model) else concurrency
        self._stopped_by: UserError | None = None

    async def run(self, changed: Callable[[], None] = lambda: None, emit: Emit | None = None) -> Summary:
        """`changed` is called after each step; `emit` hears of the model's loading."""
        with open_run(self.name, "batch", self.settings, self.suite, self.agent.format) as journal:
            self.tally.add_stored(journal.path)
            try:
                if next(self.tally.assembly.to_do(), None):
                    await self.agent.model.load(emit)
                changed()
                to_do = self.tally.assembly.to_do()
                await asyncio.gather(*(self._work(to_do, journal, changed) for _ in range(self._concurrency)))
            finally:
                await self.agent.model.close()
            if self._stopped_by:
                raise self._stopped_by
            summary = self.tally.close(self.name)
            record_run(self.name, journal.header, summary.to_json())
            return summary

    async def _work(self, to_do: Iterator[tuple[int, Episode]], journal: Journal, changed: Callable[[], None]) -> None:
        for repeat, episode in to_do:
            try:
                await self._carry_on(repeat, episode, journal, changed)
            except UserError as error:  # the other workers still store the answers that are on their way
                self._stopped_by = self._stopped_by or error
            if self._stopped_by:
                return

    async def _carry_on(self, repeat: int, episode: Episode, journal: Journal, changed: Callable[[], None]) -> None:
        """One teacher-forced step, or the rest of a free-running episode."""
        while not self._stopped_by:
            try:
                episode = await advance(episode, self.agent, self.suite)
            except ModelError as error:
                self.failures.append(Failed(episode.dialogue.id, episode.next_step, str(error), repeat))
                journal.append(self.failures[-1])
                changed()
                return
            journal.append(Answered(episode.attempts[-1], episode.mode, repeat))
            self.tally.add(episode.attempts[-1], repeat)
            changed()
            await asyncio.sleep(0)  # a scripted model never waits, and Ctrl-C must get through
            if episode.mode == "teacher" or finished(episode):
                return
