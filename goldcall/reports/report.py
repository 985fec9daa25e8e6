"""The report on one stored run, which `goldcall show` prints and `goldcall export` writes."""

import json
import sqlite3
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from goldcall.dialogues import Episode, FileError, dump_redacted

from ..runs.stored import StoredRun
from .analysis import GoldCallCounts, analyse_errors
from .causes import CauseFinder
from .items import item_scores, mean_by_metric
from .steps import Step, is_scored_by_episode, step_from_attempt, step_reference, unanswered_steps


class EpisodeResult(NamedTuple):
    """The scores of an episode that ran to its end."""

    group: str
    last_step: int
    missed: tuple[str, ...]
    """The tools of the gold calls that were never matched."""
    scores: dict[str, float]
    """The mean of its sample scores, by metric."""
    labels: dict[str, Any] | None
    """What its review gave, such as a judge's labels."""


class Report:
    """A run's summary, steps, episode results and error analysis."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        self.summary = run.summary()
        self.episode_results: dict[tuple[str, int], EpisodeResult] = {}
        """By dialogue and repeat (from 1). Empty if the steps' verdicts say it all, as for teacher-forced accuracy."""
        self.undecided: dict[str, str] = {}
        """By a step's reference, why a part of it could not be scored."""
        self._positions = {dialogue.id: index for index, dialogue in enumerate(self.run.dataset.dialogues)}
        self._gold_calls = GoldCallCounts()
        self._steps = _StepStore(self._positions)
        finder = CauseFinder(run.dataset)
        try:
            for episode in run.episodes():
                self._add_episode(episode)
                finder.add(episode)
            if not self.summary.complete:
                for step in unanswered_steps(run):
                    self._steps.add(step)
        except sqlite3.OperationalError as error:
            raise FileError("The temporary folder", f"{error}; set TMPDIR to one that has room") from None
        self.causes = finder.causes()
        self.analysis = analyse_errors(run, self.steps(), self._gold_calls, [cause.to_json() for cause in self.causes])

    def steps(self) -> Iterator[Step]:
        """Every step, in the suite's order, whatever order the replies arrived in."""
        return iter(self._steps)

    def episode_result_at(self, step: Step) -> EpisodeResult | None:
        """The result of a step's episode, if this is its last step."""
        result = self.episode_results.get((step.dialogue, step.repeat))
        return result if result and result.last_step == step.step else None

    def low_scores(self) -> list[tuple[str, str, float]]:
        """The reference, group and score of each free-running episode that is below 1 on a benchmark's own headline.

        Such an episode may have no wrong step, as when a judge rejects its final answer.
        """
        return [
            (step_reference(dialogue, None, repeat), result.group, result.scores[self.summary.metric])
            for (dialogue, repeat), result in self._sorted_results()
            if self.is_low(result)
        ]

    def is_low(self, result: EpisodeResult | None) -> bool:
        """Whether it is the result of an episode in `low_scores`."""
        if result is None or self.summary.mode != "free" or self.summary.metric == "accuracy":
            return False
        return result.scores.get(self.summary.metric, 1) < 1

    def dialogue_rows(self) -> Iterator[dict[str, Any]]:
        """The `dialogues` of the JSON export."""
        for (dialogue, repeat), result in self._sorted_results():
            yield {
                "dialogue": dialogue,
                "repeat": repeat,
                "group": result.group,
                "scores": result.scores,
                "findings": result.labels,
            }

    def to_json(self) -> dict[str, Any]:
        """What `goldcall show --json` prints."""
        header = self.run.header
        return self.summary.to_json() | {
            "analysis": msgspec.to_builtins(self.analysis),
            "created": header.created,
            "settings": header.settings,
            "software": header.software,
        }

    def _sorted_results(self) -> list[tuple[tuple[str, int], EpisodeResult]]:
        return sorted(self.episode_results.items(), key=lambda item: (self._positions[item[0][0]], item[0][1]))

    def _add_episode(self, episode: Episode) -> None:
        for attempt in episode.attempts:
            step = step_from_attempt(self.run, episode, attempt)
            self._steps.add(step)
            if attempt.verdict.undecided:
                self.undecided[step.ref] = attempt.verdict.undecided
        items = list(item_scores(self.run, episode))
        for item in items:
            self._gold_calls.add(item)
        if self.run.is_complete(episode) and (is_scored_by_episode(self.run) or self.summary.metric != "accuracy"):
            self.episode_results[episode.dialogue.id, episode.repeat + 1] = EpisodeResult(
                group=episode.dialogue.group,
                last_step=episode.next_step,
                missed=tuple(item.api for item in items if item.api and not item.value),
                scores=mean_by_metric(items),
                labels=episode.labels,
            )


class _StepStore:
    """Steps, sorted in a temporary SQLite database, so that a long run's replies are not all held in memory."""

    def __init__(self, positions: dict[str, int]) -> None:
        """`positions` gives each dialogue's index in its suite."""
        self._positions = positions
        # An empty name asks for a temporary file. The garbage collector may close it from any thread.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("CREATE TABLE steps (position, repeat, step, fields)")
        self._database.execute("CREATE INDEX in_order ON steps (position, repeat, step)")

    def add(self, step: Step) -> None:
        # As ASCII, since a reply may hold a lone surrogate; and redacted before an export shortens or escapes it.
        fields = dump_redacted(msgspec.structs.asdict(step))
        row = (self._positions[step.dialogue], step.repeat, step.step, fields)
        self._database.execute("INSERT INTO steps VALUES (?, ?, ?, ?)", row)

    def __iter__(self) -> Iterator[Step]:
        for (fields,) in self._database.execute("SELECT fields FROM steps ORDER BY position, repeat, step, rowid"):
            yield Step(**json.loads(fields))
