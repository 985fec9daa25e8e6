"""Running all of a suite's steps, several at a time, into a journal."""

import asyncio
import dataclasses
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, closing, suppress

from goldcall.agent import Emit, Model, ModelError, Outside, Stopped, Working, advance, backtracked, finished
from goldcall.dialogues import AuxiliaryCall, Checkpoint, Episode, FileError, UserError
from goldcall.store import (
    AuxiliaryEntry,
    CheckpointEntry,
    ErrorEntry,
    Journal,
    ReplyCache,
    ReviewEntry,
    ScoreEntry,
    StepEntry,
    record_run,
)

from ..agents import is_local, make_agent
from ..assistants import Assistants, assistant, roles_in, settings_for
from ..consulting import Consulting
from ..live import LiveRun
from ..runs import open_run
from ..settings import MAX_REPEATS, RunOptions, Settings, basis, is_free
from ..suites import Suite, open_suite
from .asking import Asking, conducted, load
from .assembly import Assembly, stored_marks
from .budget import Budget, given_price, required_prices, spending
from .pool import Pool
from .summary import Summary
from .tally import Tally

_REPLAYED_AT_ONCE = 50


class Batch:
    """One run. A new Batch of the same name asks only for the steps that have no answer."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        run_options: RunOptions | int | None = None,
        suite: Suite | None = None,
        model: Model | None = None,
    ) -> None:
        """A number for `run_options` is its concurrency. `suite` and `model` stand for those that the settings name."""
        self.name, self.settings = name, settings
        self.run_options = (
            RunOptions(concurrency=run_options) if isinstance(run_options, int) else run_options or RunOptions()
        )
        if settings.repeats > MAX_REPEATS:
            raise UserError(f"--repeats goes up to {MAX_REPEATS:,}.")
        self.suite = suite or open_suite(settings)
        self._live = LiveRun(name, settings, self.suite)
        if self.run_options.scheduler and is_local(settings.model):
            raise UserError("--scheduler spreads a provider's requests. Serve the local model, and use --api-base.")
        self._paid = not all(is_free(getattr(settings, role)) for role in ("model", *roles_in(settings)))
        # A local model answers one request at a time, and reuses its work if they come in order.
        at_once = model is not None or (self._paid and not is_local(settings.model))
        self._pool = Pool(self.run_options.concurrency if at_once else 1)
        agent = make_agent(settings, self.suite, model=model)
        self.agent = dataclasses.replace(agent, model=conducted(agent.model, settings, self.run_options, self._pool))
        self._assistants = Assistants(settings, self.agent.model, self._assistant)
        self.tally = Tally(Assembly(self.suite, settings, self.agent.format))
        self.failures: list[ErrorEntry] = []
        """The steps that got no answer this time."""
        self.fresh = 0
        """The answers that came this time."""
        self._cache: ReplyCache | None = None
        self._marked: dict[tuple[int, str], tuple[int, bool]] = {}
        """By episode, what its marks in the journal cover."""

    @property
    def stopped(self) -> str | None:
        """Why it stopped asking, if it did."""
        return self._pool.brake.reason

    @property
    def left_standing(self) -> list[str]:
        """In words, the live calls that could not be rolled back."""
        return self._live.left

    def stop(self, grace: float | None = None) -> None:
        """Ask no more. `run` returns when the answers in flight are stored, or after `grace` seconds."""
        self._pool.stop(grace)

    async def run(self, changed: Callable[[], None] = lambda: None, emit: Emit | None = None) -> Summary:
        """`changed` is called after each step; `emit` hears of the model's loading."""
        await asyncio.to_thread(self.suite.prepare)
        with open_run(self.name, "batch", self.settings, self.suite, self.agent.format) as journal:
            self._marked = dict(map(_covered, stored_marks(journal.path, self.settings)))
            for count, marks in enumerate(self.tally.replay(journal.path), 1):
                self._keep(marks, journal)
                if count % _REPLAYED_AT_ONCE == 0:
                    if emit:
                        emit(Working(f"Reading the stored answers of {self.name}"))
                    await asyncio.sleep(0)
            waiting = next(self.tally.assembly.to_do(), None) is not None
            async with self._live.opened(journal.header.created, waiting):
                if waiting:
                    await self._ask_the_rest(journal, changed, emit)
            changed()
            for marks in self.tally.unfinished():
                self._keep(marks, journal)
            summary = self.tally.close(self.name)
            with suppress(FileError):  # the catalogue is only an index, and a full disk must not hide the scores
                record_run(self.name, journal.header, summary.to_json())
            return summary

    def _keep(self, marks: ScoreEntry | None, journal: Journal) -> None:
        """If the disk is full, the next answer says so; and resuming stores the marks that are lacking."""
        if marks and _covered(marks) not in self._marked.items():
            with suppress(FileError):
                journal.append(marks)

    async def _ask_the_rest(self, journal: Journal, changed: Callable[[], None], emit: Emit | None) -> None:
        async with AsyncExitStack() as stack:
            if self.run_options.max_cost is not None and self._paid:
                prices = await asyncio.to_thread(required_prices, self.settings, self.run_options)
                self._pool.budget = Budget(self.run_options.max_cost, spending(journal.path, prices))
            if self.run_options.cache and self.settings.model != "gold":
                self._cache = stack.enter_context(closing(ReplyCache()))
            stack.push_async_callback(self._pool.local_cluster.close)
            stack.push_async_callback(self.agent.model.close)
            stack.push_async_callback(self._assistants.close)
            stack.push_async_callback(self.suite.close)
            for model in self._needed():
                if self._pool.may_ask():
                    await load(model, self._pool, emit)
            changed()
            await self._pool.run(self._jobs(), lambda job: self._in_turn(*job, journal, changed))

    def _needed(self) -> list[Model]:
        """All are loaded first, so that a judge's missing key shows before the agent is paid."""
        models = self._assistants.models
        if all(finished(episode) for _, episode in self.tally.assembly.to_do()):
            return [models["judge"]] if "judge" in models else []
        return list({id(each): each for each in (self.agent.model, *models.values())}.values())

    def _jobs(self) -> Iterator[tuple[int, Episode]]:
        """Steps that failed before come last: those that always fail must not make a resumed run give up."""
        failed, later = set(self.tally.assembly.failures), []
        for repeat, episode in self.tally.assembly.to_do():
            if (repeat, episode.dialogue.id, episode.next_step) in failed:
                later.append((repeat, episode))
            else:
                yield repeat, episode
        yield from later

    async def _in_turn(self, repeat: int, episode: Episode, journal: Journal, changed: Callable[[], None]) -> None:
        """Episodes that make live calls run one at a time, and are rolled back however they end."""
        async with self._live.episode(repeat, episode.dialogue.id):
            if self._pool.may_ask() or not self._live.active:
                await self._carry_on(repeat, episode, journal, changed)

    async def _carry_on(self, repeat: int, episode: Episode, journal: Journal, changed: Callable[[], None]) -> None:
        """One teacher-forced step, or the rest of a free-running episode; then its assessment, if that is due."""
        agent = dataclasses.replace(self.agent, model=self._asking(self.agent.model, "", repeat))
        id_ = episode.dialogue.id
        ask = self._consulting(repeat, id_, journal)
        outside = self._outside(repeat, id_, ask, journal)
        try:
            while not finished(episode):
                episode = await advance(episode, agent, self.suite, outside=outside)
                journal.append(StepEntry(episode.attempts[-1], episode.mode, repeat))
                self._keep(self.tally.add(episode.attempts[-1], repeat), journal)
                episode = backtracked(episode)  # so that a failure is stored under the step that was due
                self.fresh += 1
                changed()
                if episode.mode == "teacher" or not self._pool.may_ask():
                    break
            if waiting := self.tally.assembly.unassessed(repeat, id_):
                episode = waiting
                entry = ReviewEntry(id_, await self.suite.assess(episode, ask), repeat, basis(self.settings))
                journal.append(entry)
                self._keep(self.tally.assessed(entry), journal)
                changed()
        except Stopped:
            return
        except ModelError as error:
            self.failures.append(ErrorEntry(id_, episode.next_step, str(error), repeat, error.usage))
            journal.append(self.failures[-1])
            self.tally.failed(self.failures[-1])
            changed()

    def _asking(self, model: Model, role: str, repeat: int) -> Asking:
        settings = settings_for(role, self.settings) if role else self.settings
        price = given_price(self.settings, self.run_options, role)
        cache = None if role == "simulator" else self._cache  # it has its own, which takes no failure
        return Asking(model, settings, self._pool, price, cache, repeat)

    def _outside(self, repeat: int, dialogue: str, ask: Consulting, journal: Journal) -> Outside:
        def store(pending: Checkpoint) -> None:
            journal.append(CheckpointEntry(dialogue, pending, repeat))
            self.tally.assembly.pending[repeat, dialogue, pending.step] = pending

        held = {each.key: each for at, each in self.tally.assembly.pending.items() if at[:2] == (repeat, dialogue)}
        return Outside(ask, held, store, ask.paid, self._live.caller(repeat, dialogue))

    def _consulting(self, repeat: int, dialogue: str, journal: Journal) -> Consulting:
        def model_for(role: str) -> Model:
            return self._asking(self._assistants.models[role], role, repeat)

        def keep(consultation: AuxiliaryCall) -> None:
            journal.append(entry := AuxiliaryEntry(dialogue, consultation, repeat))
            self.tally.consulted(entry)

        return Consulting(model_for, dialogue, self.tally.assembly.consulted.get((repeat, dialogue), ()), keep)

    def _assistant(self, settings: Settings) -> Model:
        return conducted(assistant(settings), settings, self.run_options, self._pool)


def _covered(marks: ScoreEntry) -> tuple[tuple[int, str], tuple[int, bool]]:
    return (marks.repeat, marks.dialogue), (marks.answers, marks.whole)
