"""A stored run, open for browsing. Its journal is indexed, and an episode is read only when the user goes to it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, NoReturn

from msgspec.structs import replace

from goldcall.agent import Format, Scorer, add_attempts, all_attempts, is_finished
from goldcall.dialogues import Attempt, AuxiliaryCall, Episode, SampleScore, UserError, Verdict
from goldcall.reports.causes import Cause, StepId, cause_of, find_causes
from goldcall.runs.state import RunState
from goldcall.runs.stored import StoredRun
from goldcall.scoring.summary import Summary
from goldcall.settings import review_basis
from goldcall.step import search_plan
from goldcall.store import AuxiliaryEntry, JournalIndex, ReviewEntry, StepSummary, journal_path
from goldcall.suite import FormatRules, Suite, new_suite

from .branches import Branch, find_step, restore_episode


class _Key(NamedTuple):
    """What identifies a stored episode."""

    number: int
    """Its branch's id in a session, or its repeat in a batch."""
    dialogue: str


class StepFilter(NamedTuple):
    """The steps that /failure and /back keep to."""

    name: str
    positions: Sequence[int]


class RunBrowser:
    def __init__(self, name: str, data: str | None, suite: Suite | None = None) -> None:
        """This opens the run's suite and indexes its journal, so call it off the event loop.

        A session that began in another run is given that run's `suite`, since the two share their dialogues.
        """
        self.run = StoredRun(name, data)
        self.suite = suite or self.run.suite or _read_only_suite(self.run)
        self._index = JournalIndex(self.run.path)
        self._stored_steps = self._group_steps()
        self._steps = [(key, step) for key in self._stored_steps for step in self._final_steps(key)]
        basis = review_basis(self.run.settings)
        self.steps = [self._index.settle(step, basis) for _, step in self._steps]
        """Every step, episode by episode, without the tries that a search dropped."""
        self.position = -1
        """The index in `steps` of the step last visited."""
        self.filter: StepFilter | None = None
        self.causes: list[Cause] | None = None
        """None until `find_causes` has returned."""
        self.summary: Summary | None = None
        """None until `load_summary` has returned."""
        self._scoring = asyncio.Lock()
        self._opened: dict[_Key, list[tuple[Branch, Episode]]] = {}

    @property
    def is_batch(self) -> bool:
        return self.run.header.kind == "batch"

    @property
    def is_session(self) -> bool:
        return self.run.header.kind == "session"

    def find_causes(self) -> list[Cause]:
        """This reads every wrong step, so call it off the event loop."""
        if self.causes is None:
            self.causes = find_causes(self.run, self._index) if self.is_batch else []
        return self.causes

    def cause_of(self, attempt: Attempt) -> Cause | None:
        """The cause of one of this batch's own attempts, once the causes have been found."""
        for key, opened in self._opened.items():
            if any(attempt is own for _, stored in opened for own in stored.attempts):
                return cause_of(self.causes or (), StepId(attempt.dialogue, attempt.step, key.number))
        return None

    async def load_summary(self) -> Summary:
        """This scores the whole batch again, once."""
        async with self._scoring:
            self.summary = self.summary or await asyncio.to_thread(self.run.summary)
        return self.summary

    @cached_property
    def positions(self) -> dict[StepId, int]:
        """For a batch, each step's index in `steps`."""
        return {StepId(step.dialogue, step.step, step.repeat): index for index, step in enumerate(self.steps)}

    def wrong_steps(self) -> list[int]:
        """The positions of the wrong steps that pass the filter."""
        positions = sorted(self.filter.positions) if self.filter else range(len(self.steps))
        return [position for position in positions if self.steps[position].status == "wrong"]

    def label(self, position: int) -> str:
        key, step = self._steps[position]
        label = f"{step.dialogue}#{step.step + 1}"
        if self.is_session:
            return f"{label} branch {key.number}"
        return f"{label} repeat {step.repeat + 1}" if step.repeat else label

    def locate_step(self, position: int) -> tuple[Branch, int]:
        """Return the branch that has a step as it was stored, and the step's index in it."""
        key, step = self._steps[position]
        if found := find_step(self.branches(*key), step.step):
            return found
        raise UserError(f"The journal is damaged: {self.label(position)} is no part of its episode.")

    def follow_rename(self, name: str) -> None:
        self.run.name, self.run.path = name, journal_path(name)
        self._index = JournalIndex(self.run.path)

    def all_branches(self) -> list[Branch]:
        return [branch for key in self._stored_steps for branch in self.branches(*key)]

    def branches_of(self, dialogue: str) -> list[Branch]:
        return [branch for key in self._stored_steps if key.dialogue == dialogue for branch in self.branches(*key)]

    def branches(self, number: int, dialogue: str) -> list[Branch]:
        """An episode as it was stored. Where the user has changed the branch opened before, this gives a new one."""
        if (key := _Key(number, dialogue)) not in self._stored_steps:
            return []
        opened = self._opened.get(key) or [(Branch(episode), episode) for episode in self._read_episodes(key)]
        self._opened[key] = [
            (branch if branch.episode is stored else Branch(stored), stored) for branch, stored in opened
        ]
        return [branch for branch, _ in self._opened[key]]

    def number_of(self, branch: Branch) -> int | None:
        """For a branch that is still as this run has it: its id in a session, or its repeat in a batch."""
        for key, opened in self._opened.items():
            if any(branch is other and branch.episode is stored for other, stored in opened):
                return key.number
        return None

    def holds(self, episode: Episode) -> bool:
        """Whether an episode is only a part of one of this run's, as after an undo or a fork."""
        stored = (stored for opened in self._opened.values() for _, stored in opened)
        return any(
            episode.dialogue is other.dialogue
            and episode.labels in (None, other.labels)
            and {*map(id, all_attempts(episode))} <= {*map(id, all_attempts(other))}
            for other in stored
        )

    def auxiliary_calls(self, branch: Branch) -> list[AuxiliaryCall]:
        """The judge's and the simulator's calls for a branch that was opened from this run."""
        for key, opened in self._opened.items():
            if any(branch is other for other, _ in opened):
                entries = self._index.read_reviews(0 if self.is_session else key.number, key.dialogue)
                return [entry.call for entry in entries if isinstance(entry, AuxiliaryEntry)]
        return []

    def _group_steps(self) -> dict[_Key, list[StepSummary]]:
        """Each episode's steps in the order stored. A batch's episodes are in the suite's order."""
        steps, grouped = self._index.steps, defaultdict[_Key, list[StepSummary]](list)
        if self.is_session:
            entries = self._index.branches.values()
            return {_Key(entry.id, entry.dialogue): [steps[index] for index in entry.attempts] for entry in entries}
        order = {dialogue.id: number for number, dialogue in enumerate(self.suite.dialogues)}
        for step in sorted(steps, key=lambda step: (order[step.dialogue], step.repeat)):
            grouped[_Key(step.repeat, step.dialogue)].append(step)
        return dict(grouped)

    def _final_steps(self, key: _Key) -> list[StepSummary]:
        steps = self._stored_steps[key]
        plan = (
            self._index.branches[key.number].plan if self.is_session else search_plan(self.run.settings, self.run.info)
        )
        if not plan:  # a step that was stored twice counts once, as in the scores
            first = {step.step: step for step in reversed(steps)}
            return [first[number] for number in sorted(first)]
        last_branch: list[StepSummary] = []
        for step in steps:
            last_branch[step.step :] = [step]
        return last_branch

    def _read_episodes(self, key: _Key) -> list[Episode]:
        steps, settings = self._index.read_steps(self._stored_steps[key]), self.run.settings
        if self.is_session:
            attempts = [entry.attempt for entry in steps]
            return [restore_episode(self._index.branches[key.number], attempts, self.suite, settings.max_steps)]
        # With no scorer and no scores, the state keeps the logged verdicts and holds on to the episode.
        state = RunState(settings, self.suite.info, [self.suite.by_id[key.dialogue]])
        reviews = [entry for entry in self._index.read_reviews(*key) if isinstance(entry, ReviewEntry)]
        [episode] = state.load(self.run.path, [*steps, *reviews]).incomplete()
        episode = replace(episode, repeat=0)  # a session has no repeats
        if episode.plan:  # the state has already backtracked for the next try, and the user should see the last
            return [add_attempts(replace(episode, attempts=(), dropped=()), all_attempts(episode))]
        return _split_at_gaps(episode)


def _split_at_gaps(episode: Episode) -> list[Episode]:
    """A teacher-forced episode with an unanswered step becomes an episode on each side of that step."""
    parts: list[list[Attempt]] = []
    for attempt in episode.attempts:
        if not parts or parts[-1][-1].step + 1 != attempt.step:
            parts.append([])
        parts[-1].append(attempt)
    return [replace(episode, attempts=tuple(part), start=part[0].step) for part in parts]


def _read_only_suite(run: StoredRun) -> Suite:
    """For a run whose suite cannot be opened: its logged dialogues can be shown, but no step can be taken."""
    paper = partial(_ReadOnlyFormat, run) if run.settings.format == "paper" else None
    formats, scorer = FormatRules(paper=paper), _ReadOnlyScorer(run)
    return new_suite(run.dataset, info=run.info, scorer=scorer, formats=formats, prepare=run.require_suite)


@dataclass(frozen=True)
class _ReadOnlyScorer(Scorer):
    run: StoredRun

    def verdict(self, *_: object, **__: object) -> NoReturn:
        raise self.run.missing_suite_error()

    def scores(self, episode: Episode, format: Format) -> Iterable[SampleScore]:
        return ()

    async def review(self, *_: object, **__: object) -> NoReturn:
        raise self.run.missing_suite_error()

    def outcome(self, episode: Episode) -> Verdict | None:
        if self.run.info.overall and episode.mode == "free" and is_finished(episode):
            return Verdict("unscored", "the end state cannot be worked out again")
        return None


@dataclass
class _ReadOnlyFormat(Format):
    """A stub for a benchmark's own prompts, which only its suite can write."""

    run: StoredRun
    name: str = "paper"
    syntax: str = "bracket"

    def request(self, *_: object, **__: object) -> NoReturn:
        raise self.run.missing_suite_error()

    read = write = request
