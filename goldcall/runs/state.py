"""The state of a batch run, built by applying its journal's entries one at a time.

A running batch applies each entry as it writes it. Resuming, reports and the cost limit apply the stored ones.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.agent import Format, Price, all_attempts, backtrack, conclude_episode, is_finished, with_user_turns
from goldcall.dialogues import AuxiliaryCall, Checkpoint, Dialogue, Episode, FileError, ToolCalls, missing_secret
from goldcall.store import (
    AuxiliaryEntry,
    CheckpointEntry,
    Entry,
    ErrorEntry,
    ReviewEntry,
    ScoreEntry,
    StepEntry,
    SuiteInfo,
    read_entries,
)

from ..scoring.summary import Steps, Summary
from ..settings import Settings, review_basis, score_basis
from ..step import new_episode, rescore
from ..suite import Suite, is_valid_score, score_episode
from .agents import AGENT
from .client import SharedReplies
from .totals import Spending, Totals

EpisodeKey = tuple[int, str]
"""A repeat and a dialogue's id: `Episode.key`."""
StepKey = tuple[int, str, int]


class RunState:
    """An episode is held only until it is complete, so memory follows the work in flight and not the run's length.

    Given the suite, it scores every episode from the raw replies. Without it, it takes the scores as they were logged.
    """

    def __init__(
        self,
        settings: Settings,
        info: SuiteInfo,
        dialogues: Sequence[Dialogue],
        scoring: tuple[Suite, Format] | None = None,
    ) -> None:
        unscored = set(info.unscored)
        self.settings, self.info, self._scoring = settings, info, scoring
        self.dialogues = {dialogue.id: dialogue for dialogue in dialogues if dialogue.id not in unscored}
        self.totals = Totals(settings, info)
        self.errors: dict[StepKey, ErrorEntry] = {}
        """The last error of each step that still has no reply."""
        self.checkpoints: dict[StepKey, Checkpoint] = {}
        """The paid replies of steps that have not finished."""
        self.auxiliary_calls: dict[EpisodeKey, list[AuxiliaryCall]] = {}
        """For each incomplete episode, the other models' replies since its last step."""
        self.shared_replies = SharedReplies()
        self._empty = {id_: new_episode(dialogue, settings, info) for id_, dialogue in self.dialogues.items()}
        self._step_counts = {id_: len(dialogue.steps) for id_, dialogue in self.dialogues.items()}
        self._review_basis, self._score_basis = review_basis(settings), score_basis(settings)
        self._open: dict[EpisodeKey, Episode] = {}
        counts = info.imported.counts if info.imported else {}
        self._repeats = {id_: counts.get(id_, settings.repeats) for id_ in self.dialogues}
        self._total_episodes = sum(self._repeats.values())
        self._complete = dict.fromkeys(self.dialogues, 0)  # a bit for each repeat
        self._logged: dict[EpisodeKey, ScoreEntry] = {}
        self._unlogged: dict[EpisodeKey, ScoreEntry] = {}
        self._duplicates = Spending()

    @classmethod
    def of(cls, settings: Settings, suite: Suite, format: Format) -> "RunState":
        """An empty state that scores with this suite."""
        return cls(settings, suite.info, suite.dialogues, (suite, format))

    def apply(self, entry: Entry) -> Episode | None:
        """Take in one entry. Returns the episode that it completes, if any."""
        match entry:
            case StepEntry():
                return self._apply_step(entry)
            case ReviewEntry():
                key = entry.repeat, entry.dialogue
                if entry.basis == self._review_basis and (episode := self.awaiting_review(key)):
                    return self._apply_review(episode, entry)
            case ScoreEntry():
                # Scores under older rules are only compared with today's, and never added to them.
                usable = entry.basis == self._score_basis and (self._scoring or entry.revision == self.info.revision)
                return self._apply_scores(entry) if usable else None
            case ErrorEntry():
                if not self._has_step(entry.repeat, entry.dialogue, entry.step):
                    self.errors[entry.repeat, entry.dialogue, entry.step] = entry
                if entry.usage:
                    self.totals.spending.add(AGENT, entry.usage)
            case CheckpointEntry():
                if not self._has_step(entry.repeat, entry.dialogue, entry.checkpoint.step):
                    self.checkpoints[entry.repeat, entry.dialogue, entry.checkpoint.step] = entry.checkpoint
            case AuxiliaryEntry():
                self.shared_replies.add(entry.call)
                if not self._is_complete(entry.repeat, entry.dialogue):  # or it is from an earlier judge
                    self.auxiliary_calls.setdefault((entry.repeat, entry.dialogue), []).append(entry.call)
                self.totals.spending.add(entry.call.role, entry.call.reply.usage)
        return None

    def replay(self, journal: Path, entries: Iterable[Entry] | None = None) -> Iterator[Episode | None]:
        """Check, re-score and apply the journal's entries, or only those given, yielding what `apply` returns.

        The episodes have their requests' messages only if the entries are given with them.
        """
        for entry in read_entries(journal, step_requests=False) if entries is None else entries:
            if damage := self._find_damage(entry):
                raise FileError(journal, f"the journal is damaged: {damage}")
            if isinstance(entry, StepEntry):
                if self._has_step(entry.repeat, entry.attempt.dialogue, entry.attempt.step):
                    self.totals.duplicate_steps += 1
                    self._duplicates.add(AGENT, entry.attempt.usage)
                    continue
                entry = self._rescore(entry)
            yield self.apply(entry)

    def load(self, journal: Path, entries: Iterable[Entry] | None = None) -> "RunState":
        for _ in self.replay(journal, entries):
            pass
        return self

    def to_do(self) -> Iterator[Episode]:
        """The work that is left: an episode for each teacher-forced step with no reply, or each incomplete episode."""
        for repeat in range(self.settings.repeats):
            for id_ in self.dialogues:
                if self._is_complete(repeat, id_) or repeat >= self._repeats[id_]:
                    continue
                if self.settings.mode == "free" or self._has_all_steps(self._episode(repeat, id_)):
                    yield self._episode(repeat, id_)
                    continue
                for step in range(self._step_counts[id_]):
                    if not self._has_step(repeat, id_, step):
                        yield self._teacher_step(repeat, id_, step)

    def missing_steps(self) -> list[ErrorEntry]:
        """Every step that has no reply, with its last error. Free-running, that is each incomplete episode's next step.

        An episode that lacks only its review or its scores is listed at the step after its last.
        """
        missing = []
        for episode in self.to_do():
            cause = "Not scored yet." if is_finished(episode) else "Not asked yet."
            unasked = ErrorEntry(episode.dialogue.id, episode.next_step, cause, episode.repeat)
            missing.append(self.errors.get((*episode.key, episode.next_step), unasked))
        return missing

    def incomplete(self) -> list[Episode]:
        """The episodes that are begun but not complete. A teacher-forced one may have gaps: go by `Attempt.step`."""
        return [self._open[key] for key in sorted(self._open)]

    def awaiting_review(self, key: EpisodeKey) -> Episode | None:
        """The episode, if it has all its steps and is not complete."""
        episode = self._open.get(key)
        return episode if episode and episode.labels is None and self._has_all_steps(episode) else None

    def logged_scores(self, episode: Episode) -> ScoreEntry | None:
        """The episode's scores from the journal, unless it has had further steps since."""
        logged = self._logged.get(episode.key)
        return logged if logged and logged.attempts == len(all_attempts(episode)) else None

    def take_unlogged_scores(self, incomplete: bool = False) -> list[ScoreEntry]:
        """The scores that the journal lacks: of complete episodes and, if asked for, of the others."""
        entries, self._unlogged = list(self._unlogged.values()), {}
        for episode in self.incomplete() if incomplete else ():
            logged = self.logged_scores(episode)
            outdated = logged is None or logged.complete or logged.revision != self.info.revision
            if outdated and (scores := self.scores(episode, complete=False)):
                entries.append(scores)
        return entries

    def scores(self, episode: Episode, complete: bool) -> ScoreEntry | None:
        if self._scoring is None:
            return self.logged_scores(episode)
        return score_episode(episode, *self._scoring, complete, self._score_basis)

    def cost(self, prices: Mapping[str, Price]) -> float:
        """All that the run has paid. `prices`, by role, apply to the replies that were stored without a cost."""
        return self._spending().cost_at(prices) + self._duplicates.cost_at(prices)

    @property
    def progress(self) -> tuple[int, int]:
        """Done and total: steps if teacher-forced, and otherwise episodes, whose length is not known beforehand."""
        if self.settings.mode == "free":
            return self.totals.episodes, self._total_episodes
        return self.totals.steps, self._total_steps

    @cached_property
    def _total_steps(self) -> int:
        return self.settings.repeats * sum(self._step_counts.values())

    def summary(self, run: str) -> Summary:
        """The summary so far, with the finished steps of incomplete episodes counted in."""
        scored = ((episode.dialogue, self.scores(episode, complete=False)) for episode in self.incomplete())
        return self.totals.summary(
            run,
            complete=self.totals.episodes == self._total_episodes,
            steps=self._count_steps(),
            usage=self._spending().usage,
            gold_searches=self._scoring[0].dataset.gold_searches if self._scoring else self.info.search,
            partial=[(dialogue, entry) for dialogue, entry in scored if entry],
        )

    def _spending(self) -> Spending:
        """With the replies of the steps that have not finished."""
        spending = deepcopy(self.totals.spending)
        for checkpoint in self.checkpoints.values():
            spending.add(AGENT, checkpoint.usage)
        return spending

    def _apply_step(self, entry: StepEntry) -> Episode | None:
        attempt, episode = entry.attempt, self._episode(entry.repeat, entry.attempt.dialogue)
        self.errors.pop((*episode.key, attempt.step), None)
        self.checkpoints.pop((*episode.key, attempt.step), None)
        self.auxiliary_calls.pop(episode.key, None)  # what its calls needed is in their results now
        self.totals.add_step(attempt)
        self.totals.spending.add(AGENT, attempt.usage)
        if entry.opening:
            episode = with_user_turns(episode, entry.opening)
        attempts = tuple(sorted((*episode.attempts, attempt), key=lambda attempt: attempt.step))
        episode = replace(episode, attempts=attempts)
        if entry.user is not None:
            episode = with_user_turns(episode, entry.user)
        # Under a search plan, the open episode is always the branch that the next try continues.
        return self._update(backtrack(episode))

    def _apply_review(self, episode: Episode, entry: ReviewEntry) -> Episode | None:
        reviewed = replace(episode, labels=entry.labels)
        if self._scoring:
            reviewed = self._scoring[0].scorer.settle(reviewed)
        else:
            verdicts = dict(entry.verdicts)
            logged = (replace(one, verdict=verdicts.get(one.step, one.verdict)) for one in episode.attempts)
            reviewed = replace(reviewed, attempts=tuple(logged))
        for before, after in zip(episode.attempts, reviewed.attempts, strict=True):
            self.totals.replace_verdict(before.verdict, after.verdict)
        return self._update(reviewed)

    def _apply_scores(self, logged: ScoreEntry) -> Episode | None:
        key = logged.repeat, logged.dialogue
        if not self._is_complete(*key):
            self._logged[key] = logged
            return self._update(self._open[key]) if key in self._open and self._scoring is None else None
        if key in self._unlogged:
            self._compare_with_logged(self._unlogged.pop(key), logged)
        return None

    def _update(self, episode: Episode) -> Episode | None:
        """Keep the episode open, or score and release it if it is complete."""
        self._open[episode.key] = episode
        if not self._has_all_steps(episode) or not self._can_be_scored(episode):
            return None
        entry = self.scores(episode, complete=True)
        assert entry
        self.totals.add_episode(episode.dialogue, entry)
        if self._scoring:
            self._compare_with_logged(entry, self._logged.pop(episode.key, None))
        del self._open[episode.key]
        self.auxiliary_calls.pop(episode.key, None)
        self.errors.pop((*episode.key, episode.next_step), None)
        self._complete[episode.dialogue.id] |= 1 << episode.repeat
        return episode

    def _can_be_scored(self, episode: Episode) -> bool:
        if self._scoring:
            return not self._scoring[0].scorer.awaits_review(episode)
        logged = self.logged_scores(episode)
        return logged is not None and logged.complete and (episode.labels is not None or not logged.reviewed)

    def _compare_with_logged(self, entry: ScoreEntry, logged: ScoreEntry | None) -> None:
        """Scores that cover other steps, such as some that were deleted from a damaged journal, do not count."""
        if logged and logged.complete and logged.attempts == entry.attempts:
            metrics = {score.metric for score in logged.scores}  # a later release may add some
            self.totals.changed_episodes += _rounded(entry, metrics) != _rounded(logged, metrics)
            if logged.revision == entry.revision:
                return
        self._unlogged[entry.repeat, entry.dialogue] = entry

    def _rescore(self, entry: StepEntry) -> StepEntry:
        if self._scoring is None:
            return entry
        (suite, format), stored = self._scoring, entry.attempt
        if name := missing_secret((stored.reply, stored.turn, stored.edit and stored.edit.reply)):
            self.totals.note_missing_secret(name)  # its placeholder would be scored in place of what the model wrote
            return entry
        if self.settings.mode == "teacher":
            before = self._teacher_step(entry.repeat, stored.dialogue, stored.step)
        else:
            before = self._episode(entry.repeat, stored.dialogue)
        attempt = rescore(before, stored, format, suite)
        if entry.user is not None:
            after = with_user_turns(replace(before, attempts=(*before.attempts, attempt)), entry.user)
            attempt = conclude_episode(after, suite.scorer).attempts[-1]
        self.totals.changed_verdicts += attempt.verdict.status != stored.verdict.status
        return replace(entry, attempt=attempt)

    def _count_steps(self) -> Steps:
        if self.settings.mode == "free":
            done, total = self.progress
            return Steps(self.totals.steps + total - done, total - done)
        weights = {id_: self.info.step_weights(dialogue) for id_, dialogue in self.dialogues.items()}
        left = sum(weights[episode.dialogue.id][episode.start] for episode in self.to_do())
        return Steps(self.settings.repeats * sum(map(sum, weights.values())), left)

    def _episode(self, repeat: int, dialogue: str) -> Episode:
        return self._open.get((repeat, dialogue)) or replace(self._empty[dialogue], repeat=repeat)

    def _teacher_step(self, repeat: int, dialogue: str, step: int) -> Episode:
        return Episode(self.dialogues[dialogue], "teacher", start=step, repeat=repeat)

    def _is_complete(self, repeat: int, dialogue: str) -> bool:
        return bool(self._complete.get(dialogue, 0) >> repeat & 1)

    def _has_step(self, repeat: int, dialogue: str, step: int) -> bool:
        episode = self._open.get((repeat, dialogue))
        attempts = episode.attempts if episode else ()
        return self._is_complete(repeat, dialogue) or any(attempt.step == step for attempt in reversed(attempts))

    def _has_all_steps(self, episode: Episode) -> bool:
        if episode.mode == "teacher":
            return len(episode.attempts) >= max(1, self._step_counts[episode.dialogue.id])
        return is_finished(episode)

    def _find_damage(self, entry: Entry) -> str | None:
        """Why a stored entry cannot belong to this run, if it cannot."""
        if isinstance(entry, ErrorEntry):
            return self._find_misplaced_step(entry.repeat, entry.dialogue, entry.step, after_last=True)
        if isinstance(entry, StepEntry):
            attempt, turn, verdict = entry.attempt, entry.attempt.turn, entry.attempt.verdict
            if damage := self._find_misplaced_step(entry.repeat, attempt.dialogue, attempt.step):
                return damage
            if isinstance(turn, ToolCalls) and len(turn.calls) != len(turn.results):
                return f"a call in {attempt.dialogue} has no result"
            if not self._scoring and not self._are_gold_calls(attempt.dialogue, [verdict.gold, *verdict.matched]):
                return f"a verdict on {attempt.dialogue} names a gold call that it lacks"
        if isinstance(entry, ScoreEntry) and not self._scoring and entry.basis == self._score_basis:
            values = (value for score in entry.scores for value in (score.value, score.ceiling, *score.rounds))
            in_range = all(value is None or is_valid_score(value) for value in values)
            if not (in_range and self._are_gold_calls(entry.dialogue, [score.call for score in entry.scores])):
                return f"it holds impossible scores for {entry.dialogue}"
        return None

    def _find_misplaced_step(self, repeat: int, dialogue: str, step: int, after_last: bool = False) -> str | None:
        """`after_last` allows the step after the last one, which is where a review's error is stored."""
        place = f"step {step} of {dialogue} (repeat {repeat})" if repeat else f"step {step} of {dialogue}"
        known = dialogue in self.dialogues and 0 <= repeat < self._repeats[dialogue] and step >= 0
        if not known or (self.settings.mode == "teacher" and step >= self._step_counts[dialogue] + after_last):
            return f"it holds {place}, which is no part of this run"
        if self.settings.mode == "free" and step and not self._has_step(repeat, dialogue, step - 1):
            return f"it holds {place} without the step before"
        return None

    def _are_gold_calls(self, dialogue: str, indexes: Iterable[int | None]) -> bool:
        count = len(self.dialogues[dialogue].calls) if dialogue in self.dialogues else 0
        return all(index is None or 0 <= index < count for index in indexes)


def review_entry(episode: Episode, labels: dict[str, Any], suite: Suite, settings: Settings) -> ReviewEntry:
    """A review as it is stored: with the verdicts that its labels change, for reading the run without its suite."""
    settled = suite.scorer.settle(replace(episode, labels=labels)).attempts
    changed = tuple((attempt.step, attempt.verdict) for attempt in settled if attempt not in episode.attempts)
    return ReviewEntry(episode.dialogue.id, labels, episode.repeat, review_basis(settings), changed)


def _rounded(entry: ScoreEntry, metrics: set[str]) -> list[tuple[str, float]]:
    return [(score.metric, round(score.value, 4)) for score in entry.scores if score.metric in metrics]
