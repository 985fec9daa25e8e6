"""Scoring the original's answer and label files."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import FileError, SampleScore, UserError

from ...scoring.stats import Scoreboard, add_group_means, nest_counts
from ...scoring.summary import Steps, Summary
from ...settings import Settings
from . import data as stb
from .judge import judge_notes
from .marks import AVERAGED, judged_counts, judged_marks, pass_marks, relevant_marks, win_marks
from .options import ToolBenchOptions

_ALL_IDS = "_all_ids"
_AS_THE_ORIGINAL = 12  # decimals, so that the scores of its own label files can be checked against its own
_ORDER = (
    *("sopr", "sopr_all_ids", "sowr", "sowr_all_ids", "sowr_tie", "fac", "fac_all_ids"),
    *("finished", "relevant_apis"),
)


class Files:
    """One model's results. `queries` may be empty, and then nothing that needs them is scored."""

    def __init__(self, results: stb.Results, queries: Collection[stb.Query], settings: Settings) -> None:
        self._results, self._settings = results, settings
        self._queries = {query.id: query for query in queries}
        for id_, path in results.files.items():
            if queries and id_ not in self._queries:
                raise FileError(path, f"query {id_} is not among the solvable queries; is --data the right folder?")
        self._group = {id_: self._queries[id_].group if queries else results.group(id_) for id_ in results.files}
        present = {*self._group.values()} - {""}
        self._groups = [*dict.fromkeys(each for each in (*stb.GROUPS, *self._group.values()) if each in present)]
        self._rounds = settings.of(ToolBenchOptions).rounds or 1 + max(
            (at for each in results.labels.values() for at in each), default=0
        )
        if settings.judge and (results.labels or results.votes):
            raise UserError("Label files are judged already. Give --judge the answer files alone.")
        if settings.of(ToolBenchOptions).reference and not (settings.judge or results.votes):
            raise UserError("--reference needs a --judge to compare answers, or preference labels to name a side of.")
        if settings.of(ToolBenchOptions).rounds and not (settings.judge or results.labels):
            raise UserError("--rounds needs a --judge, or pass labels.")

    def summary(self, labels: Mapping[str, dict[str, Any]] | None = None) -> Summary:
        """With a judge, `labels` has its grades by query. A query that is absent got no reply."""
        results, findings, graded = self._results, labels or {}, labels is not None
        board = self._board(findings)
        scores = board.scores(self._groups, always=[("sopr", None)] if graded else [])
        scores.sort(key=lambda each: ([*self._groups, "all"].index(each.group), _ORDER.index(each.metric)))
        unjudged = len(results.solutions) - len(findings) if graded else 0
        methods = sorted({each.method for each in results.solutions.values() if each.method})
        return Summary(
            run=None,
            suite=self._settings.suite,
            model=None if results.solutions or results.labels else results.sides and results.sides[1],
            format=", ".join(methods) or ("answers" if results.solutions else "labels"),
            mode="free",
            complete=not unjudged,
            steps=Steps(len(results.files), unjudged),
            metric=scores[0].metric,
            leading=tuple(dict.fromkeys(score.metric for score in scores if score.group == "all")),
            judge=self._settings.judge,
            scores=add_group_means(scores, AVERAGED),
            tables=nest_counts(Counter(cell for each in findings.values() for cell in judged_counts(each))),
            errors={},
            notes=list(self._notes()),
        )

    def _absent(self) -> list[stb.Query]:
        """The queries that the files lack, of the groups that they have."""
        return [each for each in self._queries.values() if each.group in self._groups and each.id not in self._group]

    def _board(self, findings: Mapping[str, dict[str, Any]]) -> Scoreboard:
        results = self._results
        board = Scoreboard(_AS_THE_ORIGINAL) if results.labels or results.votes else Scoreboard()
        for id_, solution in results.solutions.items():
            marks = [SampleScore("finished", solution.finished)]
            if asked := self._queries.get(id_):
                offered = stb.by_function(asked.apis)
                called = {stb.select(step.name, offered) for step in solution.steps if isinstance(step, stb.Called)}
                marks += relevant_marks({api.function for api in asked.relevant}, called)
            board.add(self._group[id_], id_, marks)
        for given, lost in self._judged(findings):
            # A query that awaits its judge is not lost.
            known = results.solutions if findings else given
            lacking = [each for each in self._queries.values() if each.group in self._groups and each.id not in known]
            for id_, marks in given.items():
                board.add(self._group[id_], id_, [*marks, *(_over_all_ids(marks) if lacking else ())])
            for query in lacking:
                board.add(query.group, query.id, _over_all_ids(lost))
        return board

    def _judged(
        self, findings: Mapping[str, dict[str, Any]]
    ) -> Iterator[tuple[dict[str, list[SampleScore]], list[SampleScore]]]:
        """For each source of judgements, the marks by query, and those of a query that it lacks."""
        results = self._results

        def passes(labels: Mapping[int, stb.Label]) -> list[SampleScore]:
            return [*pass_marks(labels.get(at, "unsolved") for at in range(self._rounds))]

        if findings:
            lost = _lost(next(iter(findings.values())))
            yield {id_: [*judged_marks(each)] for id_, each in findings.items()}, [*judged_marks(lost)]
        if results.labels:
            yield {id_: passes(each) for id_, each in results.labels.items()}, passes({})
        if results.votes:
            yield {id_: win_marks(each.candidate - each.reference) for id_, each in results.votes.items()}, win_marks(0)

    def _notes(self) -> Iterator[str]:
        results = self._results
        if self._settings.judge:
            yield from judge_notes(self._settings)
        elif results.labels or results.votes:
            yield "The labels are as stored, and their files do not name the judge."
        else:
            yield "No judge, so no SoPR. --judge MODEL grades these answers."
        if results.labels:
            lacking = sum(at not in each for each in results.labels.values() for at in range(self._rounds))
            yield f"SoPR is over {self._rounds} round{'s' * (self._rounds > 1)}." + (
                f" Missing labels count 0, as in the original: {lacking}." * bool(lacking)
            )
        if results.sides:
            yield f"SoWR is {results.sides[1]}'s, against {results.sides[0]}. A tie earns nothing."
        if results.incomplete:
            yield f"Rounds of voting that the original did not finish: {results.incomplete}."
        if not self._queries:
            yield "Without the queries (--data), relevant APIs and missing queries are not counted."
        elif absent := len(self._absent()):
            yield f"The files lack {absent} of their groups' {absent + len(results.files)} queries." + (
                " The _all_ids scores count those as 0." * bool(results.labels or results.votes or self._settings.judge)
            )


def _lost(like: Mapping[str, Any]) -> dict[str, Any]:
    """The findings on a query that has no answer, in as many rounds as another's."""
    rounds = len(like["labels"])
    return {"labels": ["unsolved"] * rounds, "fac": False} | ({"votes": ["reference"]} if "votes" in like else {})


def _over_all_ids(marks: Iterable[SampleScore]) -> list[SampleScore]:
    return [replace(mark, metric=mark.metric + _ALL_IDS) for mark in marks if mark.metric in AVERAGED]
