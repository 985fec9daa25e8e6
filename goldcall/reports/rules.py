"""A stored run as `--rules` asks to see it, for a benchmark that has its original rules beside corrected ones."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from goldcall.dialogues import Dialogue, Episode, SampleScore, UserError
from goldcall.store import run_names

from ..runs.stored import StoredRun
from ..scoring.stats import Scoreboard
from ..scoring.summary import Summary, Uncertain
from ..suites import benchmarks


def open_run(name: str, rules: str | None = None, data: str | None = None) -> StoredRun:
    """Open a batch run, by its name or the path of its journal.

    Without `rules`, its steps follow the headline rules and its summary has both sets.
    """
    is_path = (Path(name).name != name or name.endswith(".jsonl")) and name not in run_names()
    source = Path(name) if is_path else name
    if rules == "original":
        return OriginalRulesRun.open_batch(source, data)
    return (HeadlineRulesRun if rules else StoredRun).open_batch(source, data)


def step_weight(run: StoredRun, dialogue: Dialogue, step: int) -> int:
    """How many times the run's rules count a step. A benchmark's original rules may ask for the same step twice."""
    return run.info.step_weights(dialogue)[step] if run.rules == "original" else 1


class HeadlineRulesRun(StoredRun):
    """A run whose summary leaves out the scores and notes of the original rules."""

    def summary(self) -> Summary:
        summary = super().summary()
        original_only = set(self.info.notes_for("original")) - set(self.info.notes_for(self.rules))
        return replace(
            summary,
            scores=[score for score in summary.scores if score.rules == self.rules],
            notes=[note for note in summary.notes if note not in original_only],
        )


class OriginalRulesRun(StoredRun):
    """A run whose replies are re-scored by the benchmark's original rules, even if it is otherwise read as logged."""

    def __init__(self, name: str | Path, data: str | None = None) -> None:
        super().__init__(name, data)
        benchmark = benchmarks().get(self.info.name)
        if benchmark is None or benchmark.original_rules is None:
            names = ", ".join(benchmark.name for benchmark in benchmarks().values() if benchmark.original_rules)
            raise UserError(f"The original rules are only for {names}, and {name} ran on {self.info.name}.")
        self.rule_set = benchmark.original_rules(self)

    @property
    def rules(self) -> str:
        return "original"

    def episodes(self) -> Iterator[Episode]:
        for episode in super().episodes():
            attempts = (
                replace(attempt, verdict=replace(self.rule_set.verdict(episode, attempt), gold=attempt.verdict.gold))
                for attempt in episode.attempts
            )
            yield replace(episode, attempts=tuple(attempts))

    def scores(self, episode: Episode) -> list[SampleScore]:
        return list(self.rule_set.scores(episode))

    def summary(self) -> Summary:
        summary = super().summary()
        board, errors = Scoreboard(), Counter[str]()
        for episode in self.episodes():
            board.add(episode.dialogue.group, episode.dialogue.id, self.scores(episode))
            for attempt in episode.attempts:
                if attempt.verdict.error_class:
                    errors[attempt.verdict.error_class] += step_weight(self, episode.dialogue, attempt.step)
        notes = [note for note in summary.notes if note != self.note]
        notes += [*self.require_suite().info.notes_for(self.rules), *self.rule_set.notes]
        return replace(
            summary,
            scores=board.scores(self.require_suite().info.groups, always=[("accuracy", self.rules)]),
            errors=dict(sorted(errors.items(), key=lambda item: (-item[1], item[0]))),
            uncertain=Uncertain(0, {}),  # the original rules make no guesses
            search=None,
            notes=list(dict.fromkeys(notes)),
        )
