"""Keeping what is done by hand, as it is done."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from goldcall.agent import tries
from goldcall.dialogues import Attempt, AuxiliaryCall, Checkpoint, Episode
from goldcall.store import AuxiliaryEntry, BranchEntry, CheckpointEntry, Journal, StepEntry
from goldcall.suites import Suite


@dataclass(eq=False)
class Line:
    """One line of inquiry: an episode that steps and undo replace. A retry starts another."""

    episode: Episode
    id: int | None = None
    """Its number in the session's journal, once it is there."""
    born: int = field(default_factory=itertools.count().__next__)


@dataclass
class Session:
    """A run of kind `session`. It is not created until there is something to keep."""

    name: str
    suite: Suite
    start: Callable[[str], Journal]
    pending: dict[str, Checkpoint] = field(default_factory=dict)
    _journal: Journal | None = None
    _lines: int = 0
    _places: dict[int, tuple[int, Attempt]] = field(default_factory=dict)
    """By identity, each stored attempt and its place. Branches share attempts, which are stored once."""

    @property
    def exists(self) -> bool:
        return self._journal is not None

    def keep(self, line: Line) -> None:
        self._journal = journal = self._journal or self.start(self.name)
        episode = line.episode
        for attempt in tries(episode):
            if id(attempt) not in self._places:
                journal.append(StepEntry(attempt, episode.mode))
                self._places[id(attempt)] = (len(self._places), attempt)
        if line.id is None:
            line.id, self._lines = self._lines, self._lines + 1
        dialogue = episode.dialogue
        places = tuple(self._places[id(attempt)][0] for attempt in tries(episode))
        script = None if self.suite.by_id.get(dialogue.id) is dialogue else dialogue
        state = (episode.edited, script, episode.findings, episode.plan)
        journal.append(BranchEntry(line.id, dialogue.id, episode.mode, episode.start, places, *state))

    def held(self, dialogue: str, pending: Checkpoint) -> None:
        self._journal = self._journal or self.start(self.name)
        self._journal.append(CheckpointEntry(dialogue, pending))

    def consulted(self, dialogue: str, consultation: AuxiliaryCall) -> None:
        self._journal = self._journal or self.start(self.name)
        self._journal.append(AuxiliaryEntry(dialogue, consultation))

    def close(self) -> None:
        if self._journal:
            self._journal.close()
            self._journal = None
