"""A batch run: all of a suite's steps, several at a time, into a journal."""

import asyncio
import dataclasses
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, suppress

from msgspec.structs import replace

from goldcall.agent import (
    BUILT_IN,
    Checkpoints,
    Emit,
    FunctionModel,
    Model,
    ModelError,
    ModelFunction,
    Stopped,
    Working,
    backtrack,
    is_finished,
    unscripted_reply,
)
from goldcall.apis import LiveCaller
from goldcall.dialogues import Episode, FileError, UserError
from goldcall.store import (
    AuxiliaryEntry,
    CheckpointEntry,
    Entry,
    ErrorEntry,
    Journal,
    StepEntry,
    drop_messages,
    record_run,
)

from ..environment import Services
from ..own_agent import tests_own_agent
from ..scoring.summary import Summary
from ..selection import open_suite
from ..settings import ROLES, RunOptions, Settings, is_free, is_local
from ..step import take_step
from ..suite import Suite
from .agents import AGENT, make_agent, make_client, make_format
from .client import EpisodeModels
from .header import open_journal, resumed_header, with_stored_clock
from .live import BatchLiveCalls
from .state import RunState, review_entry
from .upgrade import restore_suite

_REPLAYED_AT_ONCE = 50  # entries, between chances for the screen to update


class Batch:
    """One run. A new batch with the same name resumes it, and requests only the steps that have no reply."""

    _journal: Journal
    _changed: Callable[[], None]

    def __init__(
        self,
        name: str,
        settings: Settings,
        options: RunOptions | None = None,
        suite: Suite | None = None,
        model: Model | ModelFunction | None = None,
    ) -> None:
        """`suite` and `model` are used in place of those that the settings name."""
        options = options or RunOptions.from_options({"agent": tests_own_agent(settings)})
        header, template = resumed_header(name), ""
        if suite is None:
            settings = with_stored_clock(settings, [header])
            suite = open_suite(settings)
        if header and header.prompts == 1:
            suite = restore_suite(header, settings, suite)
        if header and settings.format in BUILT_IN and settings.format == header.settings.get("format"):
            template = header.template  # a later release may have reworded it
        if options.scheduler and is_local(settings.model):
            raise UserError("--scheduler spreads a provider's requests. Serve the local model, and use --api-base.")
        self.name, self.settings, self.options, self.suite = name, settings, options, suite
        format = make_format(settings, suite, template)
        concurrency = options.concurrency if model or _gains_from_concurrency(settings) else 1
        if callable(model):
            model = FunctionModel(model, format, concurrency)
        self.client = make_client(settings, suite, format, replace(options, concurrency=concurrency), model)
        self.agent = make_agent(settings, suite, format, self.client.model(AGENT), options)
        self.state = RunState.of(settings, suite, format)
        self.client.shared_replies = self.state.shared_replies
        self.live_calls = BatchLiveCalls(name, settings, suite)
        self.errors: list[ErrorEntry] = []
        """The steps that got no reply this time."""
        self.new_steps = 0
        """The steps that were taken this time."""

    async def run(self, changed: Callable[[], None] = lambda: None, emit: Emit | None = None) -> Summary:
        """`changed` is called after each step, and `emit` is told about loading. `client.stop` ends it early."""
        await asyncio.to_thread(self.suite.prepare)
        with open_journal(self.name, "batch", self.settings, self.suite, self.agent.format) as journal:
            self._journal, self._changed = journal, changed
            await self._replay(emit)
            has_work = next(self.state.to_do(), None) is not None
            async with self.live_calls.around_run(journal.header.created, has_work):
                if has_work:
                    journal.upgrade()
                    await self._run_remaining(emit)
            changed()
            self._log_scores(incomplete=True)
            summary = self.state.summary(self.name)
            with suppress(FileError):  # the catalogue is only an index, and a full disk must not hide the scores
                record_run(self.name, journal.header, summary.to_json())
            self.live_calls.record()
            return self._note_reuse(summary)

    def _note_reuse(self, summary: Summary) -> Summary:
        steps = self.state.totals.steps
        asked_nothing = summary.cached == steps or not self.new_steps
        return replace(summary, reused=steps - self.new_steps, all_reused=summary.complete and asked_nothing)

    async def _replay(self, emit: Emit | None) -> None:
        for count, _ in enumerate(self.state.replay(self._journal.path), 1):
            if count % _REPLAYED_AT_ONCE == 0:
                if emit:
                    emit(Working(f"Reading the stored steps of {self.name}"))
                await asyncio.sleep(0)
        self._log_scores()

    async def _run_remaining(self, emit: Emit | None) -> None:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.client.close)
            stack.push_async_callback(self.suite.dataset.close)
            if self.client.is_paid:
                await self.client.limit_cost(self.state.cost)
            only_reviews = all(map(is_finished, self.state.to_do()))
            await self.client.load([role for role in self.client.roles if role == "judge" or not only_reviews], emit)
            self._changed()
            await self.client.run_jobs(self._jobs(), self._run_job)

    def _jobs(self) -> Iterator[Episode]:
        """Steps that failed before come last, so that those which always fail do not make a resumed run give up."""
        failed, later = set(self.state.errors), []
        for episode in self.state.to_do():
            if (*episode.key, episode.next_step) in failed:
                later.append(episode)
            else:
                yield episode
        yield from later

    async def _run_job(self, episode: Episode) -> None:
        """One teacher-forced step, or the rest of a free-running episode; then the review, if that is due."""
        async with self.live_calls.around_episode(episode, self.client.may_send) as (call_live, rolled_back):
            if self.live_calls.toolset and not self.client.may_send():  # it was stopped while it waited for its turn
                return
            id_, repeat, services = episode.dialogue.id, episode.repeat, self._services(episode, call_live)
            agent = dataclasses.replace(self.agent, model=self.client.model(AGENT, repeat))
            try:
                while not is_finished(episode):
                    episode = await take_step(episode, agent, self.suite, services)
                    episode = self._record_step(episode)
                    episode = backtrack(episode)  # so that an error is stored under the step that was due
                    self.new_steps += 1
                    self._changed()
                    if episode.mode == "teacher" or not self.client.may_send():
                        break
                if finished := self.state.awaiting_review(episode.key):
                    episode = replace(finished, rolled_back=rolled_back)
                    labels = await self.suite.scorer.review(episode, services.models)
                    self._record(review_entry(episode, labels, self.suite, self.settings))
                    self._changed()
            except Stopped:
                return
            except ModelError as error:
                self.errors.append(ErrorEntry(id_, episode.next_step, str(error), repeat, error.usage))
                self._record(self.errors[-1])
                self._changed()

    def _services(self, episode: Episode, call_live: LiveCaller) -> Services:
        id_, repeat = episode.dialogue.id, episode.repeat
        calls = self.state.auxiliary_calls.get(episode.key, ())
        saved = {saved.key: saved for step, saved in self.state.checkpoints.items() if step[:2] == episode.key}
        return Services(
            models=EpisodeModels(
                self.client, id_, repeat, calls, lambda call: self._record(AuxiliaryEntry(id_, call, repeat))
            ),
            checkpoints=Checkpoints(saved, lambda checkpoint: self._record(CheckpointEntry(id_, checkpoint, repeat))),
            call_live=call_live,
        )

    def _record_step(self, episode: Episode) -> Episode:
        """Store the last step. Returns the episode without that request's messages, which nothing reads again."""
        entry = StepEntry(episode.attempts[-1], episode.mode, episode.repeat, unscripted_reply(episode))
        self._journal.append(entry)
        attempt = drop_messages(entry.attempt)
        self._apply(replace(entry, attempt=attempt))
        return replace(episode, attempts=(*episode.attempts[:-1], attempt))

    def _record(self, entry: Entry) -> None:
        self._journal.append(entry)
        self._apply(entry)

    def _apply(self, entry: Entry) -> None:
        if self.state.apply(entry):
            self._log_scores()

    def _log_scores(self, incomplete: bool = False) -> None:
        """If the disk is full, the next step says so, and resuming logs the scores that are missing."""
        for entry in self.state.take_unlogged_scores(incomplete):
            with suppress(FileError):
                self._journal.append(entry)


def _gains_from_concurrency(settings: Settings) -> bool:
    """A local model answers one request at a time, and reuses its work if they come in order."""
    models = filter(None, (getattr(settings, role) for role in ("model", *ROLES)))
    return tests_own_agent(settings) or (not is_local(settings.model) and not all(map(is_free, models)))
