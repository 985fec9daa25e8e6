"""Putting a run's attempts, in whatever order they come, together into episodes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import asdict, replace

from goldcall.agent import Format, backtracked, finished, judge_again
from goldcall.dialogues import Attempt, AuxiliaryCall, Checkpoint, Dialogue, Episode, FileError, ToolCalls
from goldcall.store import (
    AuxiliaryEntry,
    CheckpointEntry,
    ErrorEntry,
    ReviewEntry,
    ScoreEntry,
    StepEntry,
    StoredMark,
    read_entries,
    read_kind,
)

from ..runs import Marked
from ..settings import Settings, basis, marking
from ..strategies import plan_for
from ..suites import Suite


class Assembly:
    """An episode's attempts are held only until it is whole, so memory follows the work in flight."""

    def __init__(self, suite: Suite, settings: Settings, format: Format) -> None:
        self.suite, self.settings, self.format = suite, settings, format
        self.dialogues = {dialogue.id: dialogue for dialogue in suite.dialogues if suite.scored(dialogue)}
        self.whole = 0
        self.duplicates = 0
        """Stored answers that were passed over, because their step had one already."""
        self.rejudged = 0
        """Stored answers that were right then and are wrong now, or the other way round."""
        self.failures: dict[tuple[int, str, int], ErrorEntry] = {}
        """The last error of each step that is still without an answer."""
        self.consulted: dict[tuple[int, str], list[AuxiliaryCall]] = {}
        """The assisting models' answers since the last attempt, for the episodes that are not yet whole."""
        self.pending: dict[tuple[int, str, int], Checkpoint] = {}
        """The replies whose calls have not all been answered."""
        self._plan = plan_for(settings, suite)
        self._dropped: dict[tuple[int, str], tuple[tuple[Attempt, ...], ...]] = {}
        self._open: dict[tuple[int, str], dict[int, Attempt]] = {}
        self._waiting: dict[tuple[int, str], Episode] = {}  # for their findings
        self._lengths = {id_: len(dialogue.steps) for id_, dialogue in self.dialogues.items()}
        self._whole = dict.fromkeys(self.dialogues, 0)  # a bit for each repeat

    def add(self, attempt: Attempt, repeat: int) -> Episode | None:
        """The episode, if this attempt makes it whole."""
        self.failures.pop((repeat, attempt.dialogue, attempt.step), None)
        attempts = self._open.setdefault((repeat, attempt.dialogue), {})
        attempts[attempt.step] = attempt
        self.pending.pop((repeat, attempt.dialogue, attempt.step), None)
        self.consulted.pop((repeat, attempt.dialogue), None)  # what its calls needed is in their results now
        if self.settings.mode == "teacher" and len(attempts) < self._lengths[attempt.dialogue]:
            return None
        episode = self._episode(repeat, self.dialogues[attempt.dialogue])
        if self._plan:  # what is open is always the branch that the next try continues
            episode = backtracked(episode)
            self._open[repeat, attempt.dialogue] = dict(enumerate(episode.attempts))
            self._dropped[repeat, attempt.dialogue] = episode.dropped
        if not finished(episode):
            return None
        if self.suite.assesses(episode):
            self._waiting[repeat, attempt.dialogue] = episode
            return None
        return self._close(repeat, episode)

    def assessed(self, entry: ReviewEntry) -> Episode | None:
        """The episode, if it was waiting for these findings."""
        episode = self.unassessed(entry.repeat, entry.dialogue) if entry.basis == basis(self.settings) else None
        return episode and self._close(entry.repeat, replace(episode, findings=entry.findings))

    def unassessed(self, repeat: int, dialogue: str) -> Episode | None:
        """The episode, if it has all its attempts and lacks only its findings."""
        return self._waiting.get((repeat, dialogue))

    def _close(self, repeat: int, episode: Episode) -> Episode:
        id_ = episode.dialogue.id
        del self._open[repeat, id_]
        self._dropped.pop((repeat, id_), None)
        self._waiting.pop((repeat, id_), None)
        self.consulted.pop((repeat, id_), None)
        self.failures.pop((repeat, id_, episode.next_step), None)
        self._whole[id_] |= 1 << repeat
        self.whole += 1
        return episode

    def fail(self, failed: ErrorEntry) -> None:
        if not self._has(failed.repeat, failed.dialogue, failed.step):
            self.failures[failed.repeat, failed.dialogue, failed.step] = failed

    def replay(
        self, journal: Path
    ) -> Iterator[tuple[int, Attempt | AuxiliaryCall | ErrorEntry | None, Episode | None]]:
        """Add each entry. Yields its repeat, what was paid for, and the episode if that is now whole."""
        for entry in read_entries(journal):
            if isinstance(entry, ErrorEntry):
                self._check(journal, entry.repeat, entry.dialogue, entry.step, failed=True)
                self.fail(entry)
                yield entry.repeat, entry, None
            elif isinstance(entry, AuxiliaryEntry):
                if not self._whole.get(entry.dialogue, 0) >> entry.repeat & 1:  # else it is another judge's
                    self.consulted.setdefault((entry.repeat, entry.dialogue), []).append(entry.consultation)
                yield entry.repeat, entry.consultation, None
            elif isinstance(entry, CheckpointEntry):
                self.pending[entry.repeat, entry.dialogue, entry.pending.step] = entry.pending
            elif isinstance(entry, ReviewEntry):
                yield entry.repeat, None, self.assessed(entry)
            elif isinstance(entry, StepEntry):
                stored, repeat = entry.attempt, entry.repeat
                self._check(journal, repeat, stored.dialogue, stored.step)
                if isinstance(stored.turn, ToolCalls) and len(stored.turn.calls) != len(stored.turn.results):
                    raise FileError(journal, f"the journal is damaged: a call in {stored.dialogue} has no result")
                if self._has(repeat, stored.dialogue, stored.step):
                    self.duplicates += 1
                    continue
                attempt = self._judged(repeat, stored)
                yield repeat, attempt, self.add(attempt, repeat)

    def partial(self) -> Iterator[tuple[int, Episode]]:
        """The episodes that have some of their answers. A teacher-forced one may have gaps: go by `Attempt.step`."""
        return ((repeat, self._episode(repeat, self.dialogues[id_])) for repeat, id_ in sorted(self._open))

    def to_do(self) -> Iterator[tuple[int, Episode]]:
        """An episode for each teacher-forced step that has no answer, or the unfinished free-running episodes."""
        for repeat in range(self.settings.repeats):
            for dialogue in self.dialogues.values():
                if self._whole[dialogue.id] >> repeat & 1:
                    continue
                if self.settings.mode == "free" or self.unassessed(repeat, dialogue.id):
                    yield repeat, self._episode(repeat, dialogue)
                    continue
                for step in range(self._lengths[dialogue.id]):
                    if not self._has(repeat, dialogue.id, step):
                        yield repeat, Episode(dialogue, "teacher", start=step)

    def _has(self, repeat: int, dialogue: str, step: int) -> bool:
        return bool(self._whole[dialogue] >> repeat & 1) or step in self._open.get((repeat, dialogue), ())

    def _check(self, journal: Path, repeat: int, dialogue: str, step: int, failed: bool = False) -> None:
        """An assessment fails at the step after the last."""
        place = f"step {step} of {dialogue}" + f" (repeat {repeat})" * (repeat != 0)
        known = dialogue in self.dialogues and 0 <= repeat < self.settings.repeats and step >= 0
        if not known or (self.settings.mode == "teacher" and step >= self._lengths[dialogue] + failed):
            raise FileError(journal, f"the journal is damaged: it holds {place}, which is no part of this run")
        follows = step == 0 or self._has(repeat, dialogue, step - 1)
        if self.settings.mode == "free" and not follows:
            raise FileError(journal, f"the journal is damaged: it holds {place} without the step before")

    def _judged(self, repeat: int, stored: Attempt) -> Attempt:
        """Under today's parser and rules."""
        dialogue, teacher = self.dialogues[stored.dialogue], self.settings.mode == "teacher"
        before = Episode(dialogue, "teacher", start=stored.step) if teacher else self._episode(repeat, dialogue)
        attempt = judge_again(before, stored, self.format, self.suite)
        self.rejudged += attempt.verdict.status != stored.verdict.status
        return attempt

    def _episode(self, repeat: int, dialogue: Dialogue) -> Episode:
        attempts = self._open.get((repeat, dialogue.id), {})
        ordered = tuple(attempts[step] for step in sorted(attempts))
        dropped, limit = self._dropped.get((repeat, dialogue.id), ()), self.settings.max_steps
        return Episode(dialogue, self.settings.mode, ordered, limit=limit, plan=self._plan, dropped=dropped)


class AsStored(Assembly):
    """For a `KeptSuite`: the attempts keep their verdicts, and the episodes carry their marks."""

    def __init__(self, suite: Suite, settings: Settings, format: Format, journal: Path) -> None:
        super().__init__(suite, settings, format)
        self._journal = journal
        self._stored = {(each.repeat, each.dialogue): each for each in stored_marks(journal, settings)}
        for each in self._stored.values():
            if not all(self._fits(mark, each.dialogue) for mark in each.marks):
                raise FileError(journal, f"the journal is damaged: it holds impossible marks for {each.dialogue}")

    def _fits(self, mark: StoredMark, dialogue: str) -> bool:
        shares = (mark.value, mark.ceiling, *mark.rounds)
        return self._are_gold(dialogue, [mark.call]) and all(each is None or 0 <= each < 1.001 for each in shares)

    def _are_gold(self, dialogue: str, calls: Iterable[int | None]) -> bool:
        count = len(self.dialogues[dialogue].calls) if dialogue in self.dialogues else 0
        return all(each is None or 0 <= each < count for each in calls)

    def _judged(self, repeat: int, stored: Attempt) -> Attempt:
        if not self._are_gold(stored.dialogue, [stored.verdict.gold, *stored.verdict.matched]):
            cause = f"a verdict on {stored.dialogue} names a gold call that it lacks"
            raise FileError(self._journal, f"the journal is damaged: {cause}")
        return stored

    def _episode(self, repeat: int, dialogue: Dialogue) -> Episode:
        return Marked(**asdict(super()._episode(repeat, dialogue)), stored=self._stored.get((repeat, dialogue.id)))

    def assessed(self, entry: ReviewEntry) -> Episode | None:
        stored = self._stored.get((entry.repeat, entry.dialogue))
        return super().assessed(entry) if stored and stored.assessed else None


def stored_marks(journal: Path, settings: Settings) -> Iterator[ScoreEntry]:
    """Those that count under these settings. An episode's last supersedes its others."""
    return (each for each in read_kind(journal, ScoreEntry) if each.basis == marking(settings))
