"""A session's branches, and how they are written to its journal and restored from it."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from goldcall.agent import add_attempts, all_attempts
from goldcall.dialogues import Attempt, AuxiliaryCall, Checkpoint, Episode
from goldcall.store import AuxiliaryEntry, BranchEntry, CheckpointEntry, Journal, StepEntry
from goldcall.suite import Suite


@dataclass(frozen=True)
class PendingStep:
    """A reply that is paid for and saved, but is no step of the episode yet."""

    attempt: Attempt
    """Its calls have no results. Its verdict is a preview, if one could be given without running the user's code."""
    breakpoints: tuple[str, ...]
    """Those that it reached. There are none for a reply that an earlier session left unfinished."""

    def describe(self) -> str:
        step = self.attempt.step + 1
        if not self.breakpoints:
            return f"Breakpoint: step {step} has a reply from the stored session, which has not been run."
        return f"Breakpoint on {' and '.join(self.breakpoints)}: step {step} has not been run."


@dataclass(eq=False)
class Branch:
    """One version of a dialogue. A step or an undo replaces its episode; a retry or an edit starts another branch."""

    episode: Episode
    id: int | None = None
    """Its number in the session's journal, once it is stored."""
    created: int = field(default_factory=itertools.count().__next__)
    """A counter that orders branches by age."""
    pending: PendingStep | None = None
    """Its next step, if that is paused at a breakpoint."""
    undone: list[Episode | PendingStep] = field(default_factory=list)
    """What /redo restores, the last first. Any other change to the episode empties it."""
    trial: bool = False
    """It is a step of a trial, whose sample favours failures, so it stays out of the running score."""


def find_step(branches: Iterable[Branch], step: int | None) -> tuple[Branch, int] | None:
    """The first of the branches that has a step, and the step's index in it."""
    for branch in branches:
        for index, attempt in enumerate(branch.episode.attempts):
            if attempt.step == step:
                return branch, index
    return None


class SessionWriter:
    """Writes a run of kind `session`. The journal is created with its first entry."""

    def __init__(self, name: str, suite: Suite, open_journal: Callable[[str], Journal]) -> None:
        self.name = name
        self.checkpoints: dict[str, Checkpoint] = {}
        self._suite = suite
        self._open_journal = open_journal
        self._journal: Journal | None = None
        self._branch_ids = itertools.count()
        # Branches share attempts, and each is stored once. The attempt is held so that its id() is not reused.
        self._stored: dict[int, tuple[int, Attempt]] = {}

    @property
    def is_open(self) -> bool:
        """Whether anything has been written."""
        return self._journal is not None

    def write_branch(self, branch: Branch) -> None:
        """Append the branch's new attempts, and then an entry that lists all of its attempts by position."""
        journal, episode = self._opened(), branch.episode
        for attempt in all_attempts(episode):
            if id(attempt) not in self._stored:
                journal.append(StepEntry(attempt, episode.mode))
                self._stored[id(attempt)] = (len(self._stored), attempt)
        if branch.id is None:
            branch.id = next(self._branch_ids)
        dialogue = episode.dialogue
        entry = BranchEntry(
            id=branch.id,
            dialogue=dialogue.id,
            mode=episode.mode,
            start=episode.start,
            attempts=tuple(self._stored[id(attempt)][0] for attempt in all_attempts(episode)),
            edited=episode.edited,
            script=None if self._suite.by_id.get(dialogue.id) is dialogue else dialogue,
            labels=episode.labels,
            plan=episode.plan,
            unscripted=tuple(episode.unscripted.items()),
            user=episode.user,
        )
        journal.append(entry)

    def write_checkpoint(self, dialogue: str, checkpoint: Checkpoint) -> None:
        self._opened().append(CheckpointEntry(dialogue, checkpoint))

    def write_auxiliary_call(self, dialogue: str, call: AuxiliaryCall) -> None:
        self._opened().append(AuxiliaryEntry(dialogue, call))

    def close(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None

    def _opened(self) -> Journal:
        self._journal = self._journal or self._open_journal(self.name)
        return self._journal


def share_messages(episode: Episode) -> None:
    """Make the last request hold the same message objects as the one before it, or memory would be quadratic."""
    if len(episode.attempts) < 2:
        return
    earlier, later = (attempt.request.messages for attempt in episode.attempts[-2:])
    for index, (old, new) in enumerate(zip(earlier, later, strict=False)):
        if old == new:
            later[index] = old


def restore_episode(entry: BranchEntry, attempts: Sequence[Attempt], suite: Suite, limit: int) -> Episode:
    """The inverse of `SessionWriter.write_branch`. `attempts` are those that the entry lists."""
    episode = Episode(
        dialogue=entry.script or suite.by_id[entry.dialogue],
        mode=entry.mode,
        start=entry.start,
        limit=limit,
        edited=entry.edited,
        labels=entry.labels,
        plan=entry.plan,
        unscripted=dict(entry.unscripted),
        user=entry.user,
    )
    return add_attempts(episode, attempts)
