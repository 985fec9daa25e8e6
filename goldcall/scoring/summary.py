"""The summary that `--json` prints. Users' scripts rely on its fields."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from goldcall.dialogues import Attempt, Call, Mode, ToolCalls, Usage, UserError, did_you_mean
from goldcall.store import ScoreEntry

from .stats import Cluster, Score


class Steps(Struct, frozen=True, omit_defaults=True):
    total: int
    errored: int
    """Steps that have no answer. They are in no score."""
    missing: int = 0
    """Steps that a prediction file leaves out. They count as wrong."""


class Conversations(Struct, frozen=True):
    """What an imported run was made from."""

    conversations: int
    matched: int
    unmatched: int
    """Those that match no dialogue of the suite. They are in no score."""


class Search(Struct, frozen=True):
    retriever: str
    gold_queries: int
    gold_found: int
    """The gold queries whose tool is in the retriever's top three."""
    retriever_misses: int
    """The model's searches that failed where the gold query fails too."""
    model_misses: int


class Uncertain(Struct, frozen=True):
    count: int
    """The verdicts that a guess about free text decided."""
    ranges: dict[str, tuple[float, float]]
    """By metric, its value over `all` if they all went wrong and if they all went right, where those differ."""


class UncertainTotals:
    """Adds up the episodes' scores at both extremes. A run's mean under its actual guesses counts as a third."""

    def __init__(self) -> None:
        self._count = 0
        self._sums = defaultdict[tuple[str, str | None], list[Cluster]](lambda: [Cluster(), Cluster(), Cluster()])

    def add(self, entry: ScoreEntry) -> None:
        self._count += entry.uncertain
        for case, scores in enumerate([entry.scores, *(entry.extremes or [entry.scores] * 2)][:3]):
            for score in scores:
                self._sums[score.metric, score.rules][case].add(score)

    def summary(self) -> Uncertain:
        ranges = {}
        for (metric, _), cases in self._sums.items():
            means = [round(case.total / case.n, 4) for case in cases if case.n]
            if min(means) < max(means):
                ranges[metric] = min(means), max(means)
        if all(metric != "search_accuracy" for metric, _ in self._sums):  # it is then not among the scores either
            ranges.pop("call_accuracy", None)
        return Uncertain(self._count, dict(sorted(ranges.items())))


class Summary(Struct, frozen=True, kw_only=True):
    run: str | None
    suite: str
    provenance: str = msgspec.field(default="", name="material")
    """See `SuiteInfo.provenance`."""
    model: str | None
    scripted: bool = False
    imported: Conversations | None = None
    constrained: bool = False
    format: str
    mode: Mode
    repeats: int = 1
    complete: bool
    steps: Steps
    metric: str = "accuracy"
    """The headline."""
    leading: tuple[str, ...] = ()
    """The main metrics of a suite that has many."""
    judge: str | None = None
    scores: list[Score]
    tables: dict[str, dict[str, dict[str, int]]] = {}
    """A suite's own tables of counts, by title, row and column."""
    errors: dict[str, int]
    """Wrong steps by class, under the headline rules."""
    uncertain: Uncertain = Uncertain(0, {})
    search: Search | None = None
    usage: Usage | None = None
    cached: int = 0
    """Answers that came from the cache. They add nothing to `usage`."""
    reused: int = 0
    """For a batch that has just run: the answers that its journal already had."""
    all_reused: bool = False
    """That batch asked the model nothing: every answer came from its journal or the cache."""
    notes: list[str] = []

    @property
    def headlines(self) -> list[Score]:
        return self.overall(self.metric)

    def overall(self, metric: str) -> list[Score]:
        """What `--fail-under` tests: the score over `all`, or each group's in a suite without an overall score."""
        scores = [score for score in self.scores if score.metric == metric]
        return [score for score in scores if score.group == "all"][:1] or scores

    @property
    def headline(self) -> Score | None:
        return self.headlines[0] if len(self.headlines) == 1 else None

    @property
    def dialogues_passed(self) -> Score | None:
        """What a free-running summary leads with, unless the suite has a headline of its own."""
        if self.mode != "free" or self.metric != "accuracy":
            return None
        return next((score for score in self.overall("dialogue_accuracy") if score.group == "all" and score.n), None)

    def below(self, floor: float, metric: str | None = None) -> list[str]:
        """A clause for each score of the metric, by default the headline, that is under `floor` or unknown."""
        clauses, metric = [], metric or self.metric
        for score in self.overall(metric) or [Score(group="all", metric=metric, value=None, n=0)]:
            if score.value is None or score.value < floor:
                name = score.metric if score.group == "all" else f"{score.metric} on {score.group}"
                value = "unknown" if score.value is None else score.value
                clauses.append(f"{name} of {self.run or 'the predictions'} is {value}")
        return clauses

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields | {"usage": self.usage and msgspec.structs.asdict(self.usage)}


def check_gate_metric(metric: str, known: Iterable[str]) -> None:
    """Refuse a metric that is not among a run's, or on which a floor makes no sense."""
    if metric == "fabrication":
        raise UserError("A lower fabrication is better, so it cannot be required to reach a score.")
    names = [name for name in dict.fromkeys(known) if name != "fabrication"]
    if metric not in names:
        raise UserError(f"This run has no metric {metric}.{did_you_mean(metric, names)} It has {', '.join(names)}.")


def search_summary(gold_searches: tuple[str, int, int] | None, errors: Mapping[str, int]) -> Search | None:
    if gold_searches is None:
        return None
    return Search(*gold_searches, errors.get("retriever_miss", 0), errors.get("failed_search", 0))


def edited_call(attempt: Attempt) -> tuple[Call, Call] | None:
    """The call before and after the argument editor, if that changed it."""
    if not (attempt.edit and attempt.edit.used and isinstance(attempt.turn, ToolCalls)):
        return None
    before, after = attempt.edit.before, attempt.turn.calls[0]
    return None if before.arguments == after.arguments else (before, after)


def edit_outcome(attempt: Attempt) -> str:
    """A note on what the argument editor did."""
    if not (attempt.edit and attempt.edit.used):
        return "The argument editor's reply was unusable, so the first arguments stand"
    return f"The argument editor {'changed' if edited_call(attempt) else 'kept'} the arguments"
