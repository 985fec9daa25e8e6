"""`goldcall score` for StableToolBench: scoring the original's result files, and having a judge grade their answers."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goldcall.agent import AuxiliaryModels
from goldcall.dialogues import FileError, SampleScore, UserError

from ...predictions import Predictions
from ...scoring.stats import Scoreboard, add_group_means, nest_counts
from ...scoring.summary import Steps, Summary
from ...settings import Settings
from . import NAME, ToolBenchOptions
from .judge import (
    JUDGED_METRICS,
    Judge,
    PassLabel,
    Reference,
    describe_rounds,
    judge_notes,
    label_counts,
    label_scores,
    majority_label,
    pass_scores,
    win_scores,
)
from .queries import GROUPS, Query, apis_by_function, read_queries_if_any, resolve_function
from .results import Results, read_results
from .scorer import relevant_api_scores
from .solutions import Solution

_LABEL_FILE_DECIMALS = 12  # enough to check the scores of the original's label files against its own
_METRIC_ORDER = (
    *("sopr", "sopr_all_ids", "sowr", "sowr_all_ids", "sowr_tie", "fac", "fac_all_ids"),
    *("finished", "relevant_apis"),
)


def read_predictions(paths: Sequence[Path], settings: Settings, rules: str | None, syntax: str | None) -> Predictions:
    """With a judge, `--reference` is a path to other answers. Without one, it names a side of preference labels."""
    reference = settings.of(ToolBenchOptions).reference or None
    results = read_results(paths, None if settings.judge else reference, settings.seed)
    scorer = _ResultsScorer(results, read_queries_if_any(settings.data), settings)
    warnings = []
    if results.solutions and not any(solution.calls or solution.finished for solution in results.solutions.values()):
        warnings.append("No call and no final answer could be read in any answer. Check how the model wrote its calls.")
    if not settings.judge:
        return Predictions(summary=scorer.summary, warnings=warnings)
    references = _read_references(Path(reference), results.solutions, settings.seed) if reference else {}

    async def grade(id_: str, models: AuxiliaryModels) -> None:
        graded = None
        if other := references.get(id_):
            graded = Reference(other, majority_label(await Judge(models, other, settings).pass_labels()))
        scorer.judged[id_] = await Judge(models, results.solutions[id_], settings).grade(graded)

    tasks = {id_: partial(grade, id_) for id_ in results.solutions}
    return Predictions(summary=scorer.summary, warnings=warnings, judge_tasks=tasks)


def _read_references(path: Path, query_ids: Iterable[str], seed: int) -> Mapping[str, Solution]:
    references = read_results([path], seed=seed).solutions
    if not references:
        raise FileError(path, "a reference must hold answers, raw or converted")
    if missing := [id_ for id_ in query_ids if id_ not in references]:
        raise UserError(f"The reference has no answer to {len(missing)} of these queries, such as {missing[0]}.")
    return references


class _ResultsScorer:
    """`queries` may be empty, and then nothing that needs them is scored."""

    def __init__(self, results: Results, queries: Collection[Query], settings: Settings) -> None:
        options = settings.of(ToolBenchOptions)
        self._results, self._settings = results, settings
        self._queries = {query.id: query for query in queries}
        for id_, path in results.files.items():
            if queries and id_ not in self._queries:
                raise FileError(path, f"query {id_} is not among the solvable queries; is --data the right folder?")
        if settings.judge and (results.labels or results.votes):
            raise UserError("Label files are judged already. Give --judge the answer files alone.")
        if options.reference and not (settings.judge or results.votes):
            raise UserError("--reference needs a --judge to compare answers, or preference labels to name a side of.")
        if options.rounds and not (settings.judge or results.labels):
            raise UserError("--rounds needs a --judge, or pass labels.")

        self._group_of = {id_: self._queries[id_].group if queries else results.group(id_) for id_ in results.files}
        present = {*self._group_of.values()} - {""}
        self._groups = [*dict.fromkeys(group for group in (*GROUPS, *self._group_of.values()) if group in present)]
        last_round = max((round for labels in results.labels.values() for round in labels), default=0)
        self._rounds = options.rounds or last_round + 1
        self.judged: dict[str, dict[str, Any]] = {}
        """The judge's labels so far, by query."""

    def summary(self) -> Summary:
        results, judge = self._results, self._settings.judge
        scores = self._build_scoreboard().scores(self._groups, always=[("sopr", None)] if judge else [])
        scores.sort(key=lambda score: ([*self._groups, "all"].index(score.group), _METRIC_ORDER.index(score.metric)))
        unjudged = len(results.solutions) - len(self.judged) if judge else 0
        methods = sorted({solution.method for solution in results.solutions.values() if solution.method})
        return Summary(
            run=None,
            suite=NAME,
            model=results.sides[1] if results.sides and not (results.solutions or results.labels) else None,
            format=", ".join(methods) or ("answers" if results.solutions else "labels"),
            mode="free",
            complete=not unjudged,
            steps=Steps(total=len(results.files), errored=unjudged),
            metric=scores[0].metric,
            leading=tuple(dict.fromkeys(score.metric for score in scores if score.group == "all")),
            judge=judge,
            scores=add_group_means(scores, JUDGED_METRICS),
            tables=nest_counts(Counter(cell for labels in self.judged.values() for cell in label_counts(labels))),
            errors={},
            notes=list(self._notes()),
        )

    def _build_scoreboard(self) -> Scoreboard:
        results = self._results
        board = Scoreboard(_LABEL_FILE_DECIMALS) if results.labels or results.votes else Scoreboard()
        for id_, solution in results.solutions.items():
            scores = [SampleScore("finished", solution.finished)]
            if query := self._queries.get(id_):
                functions = apis_by_function(query.apis)
                called = {resolve_function(call.name, functions) for call in solution.calls}
                scores += relevant_api_scores({api.function for api in query.relevant}, called)
            board.add(self._group_of[id_], id_, scores)
        if self.judged:
            by_query = {id_: label_scores(labels) for id_, labels in self.judged.items()}
            failure = label_scores(_failure_labels(like=next(iter(self.judged.values()))))
            # A query that has an answer is not missing, even if the judge has not yet graded it.
            self._add_judged_scores(board, by_query, failure, present=results.solutions)
        if results.labels:
            by_query = {id_: self._pass_scores(labels) for id_, labels in results.labels.items()}
            self._add_judged_scores(board, by_query, self._pass_scores({}), present=by_query)
        if results.votes:
            by_query = {id_: win_scores(votes.candidate - votes.reference) for id_, votes in results.votes.items()}
            self._add_judged_scores(board, by_query, win_scores(0), present=by_query)
        return board

    def _add_judged_scores(
        self,
        board: Scoreboard,
        by_query: Mapping[str, list[SampleScore]],
        failure: list[SampleScore],
        present: Collection[str],
    ) -> None:
        """If queries are missing, this also adds the `_all_ids` metrics, in which those get the `failure` scores."""
        missing = self._missing_queries(present)
        for id_, scores in by_query.items():
            board.add(self._group_of[id_], id_, [*scores, *(_as_all_ids(scores) if missing else ())])
        for query in missing:
            board.add(query.group, query.id, _as_all_ids(failure))

    def _missing_queries(self, present: Collection[str]) -> list[Query]:
        """Only the groups that occur in the files count."""
        return [query for query in self._queries.values() if query.group in self._groups and query.id not in present]

    def _pass_scores(self, labels: Mapping[int, PassLabel]) -> list[SampleScore]:
        return pass_scores(labels.get(round, "unsolved") for round in range(self._rounds))

    def _notes(self) -> Iterator[str]:
        results, judge = self._results, self._settings.judge
        if judge:
            yield from judge_notes(self._settings)
        elif results.labels or results.votes:
            yield "The labels are as stored, and their files do not name the judge."
        else:
            yield "No judge, so no SoPR. --judge MODEL grades these answers."
        if results.labels:
            note = f"SoPR is over {describe_rounds(self._rounds)}."
            missing = sum(round not in labels for labels in results.labels.values() for round in range(self._rounds))
            yield f"{note} Missing labels count 0, as in the original: {missing}." if missing else note
        if results.sides:
            yield f"SoWR is {results.sides[1]}'s, against {results.sides[0]}. A tie earns nothing."
        if results.incomplete:
            yield f"Rounds of voting that the original did not finish: {results.incomplete}."
        if not self._queries:
            yield "Without the queries (--data), relevant APIs and missing queries are not counted."
        elif missing := len(self._missing_queries(results.files)):
            note = f"The files lack {missing} of their groups' {missing + len(results.files)} queries."
            yield f"{note} The _all_ids scores count those as 0." if results.labels or results.votes or judge else note


def _failure_labels(like: Mapping[str, Any]) -> dict[str, Any]:
    """The labels of a query that has no answer, with the same keys and number of rounds as another's."""
    labels: dict[str, Any] = {"labels": ["unsolved"] * len(like["labels"]), "fac": False}
    if "votes" in like:
        labels["votes"] = ["reference"]
    return labels


def _as_all_ids(scores: Iterable[SampleScore]) -> list[SampleScore]:
    return [replace(score, metric=f"{score.metric}_all_ids") for score in scores if score.metric in JUDGED_METRICS]
