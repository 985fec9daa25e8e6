"""What `run` and `score` give back."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from goldcall.dialogues import UserError, did_you_mean, printable

from ..batch.summary import Summary
from ..reports.display import summary_lines, summary_tables, summary_title
from ..reports.judged import open_judged
from ..reports.report import Report
from ..reports.tables import Table

_LISTED = 5


class Result:
    """The scores of a run or of prediction files. Printed, it is the command line's summary."""

    def __init__(self, summary: Summary, rows: Callable[[], Iterable[dict[str, Any]]]) -> None:
        self._summary, self._rows = summary, rows

    @property
    def name(self) -> str | None:
        """The stored run, as `goldcall show` and `goldcall compare` take it. None for prediction files."""
        return self._summary.run

    @property
    def complete(self) -> bool:
        """Whether every step got an answer. One that did not is in no score."""
        return self._summary.complete

    def value(self, metric: str | None = None, group: str | None = None, *, rules: str | None = None) -> float:
        """A score as a fraction: by default the suite's headline metric, over all that was run.

        `rules` is `original` for API-Bank's own.

        Raises `UserError` where there is no such score. It is never given as 0.
        """
        metric = metric or self._summary.metric
        scores = self._summary.scores
        rules = rules or next((each.rules for each in scores), None)  # the headline's come first
        alike = [each for each in scores if (each.metric, each.rules) == (metric, rules) and each.value is not None]
        values = {each.group: each.value for each in alike}
        if not values:
            known = list(dict.fromkeys(each.metric for each in scores if each.rules == rules and each.n))
            under = f" under the {rules} rules" if rules else ""
            others = f" There are scores for {', '.join(known)}." if known else ""
            raise UserError(f"Nothing was scored for {metric}{under}.{did_you_mean(metric, known)}{others}")
        groups = list(dict.fromkeys(each.group for each in alike))
        value = values.get(group or (groups[0] if len(self._summary.headlines) == len(groups) == 1 else "all"))
        if value is None:
            cause = f"There is no {metric} for {group}" if group else f"{self._summary.suite} has no overall score"
            raise UserError(f"{cause}. Pass as group one of: {', '.join(groups)}.")
        return value

    def require(self, at_least: float) -> None:
        """Raise `AssertionError` if the run is incomplete, or if `--fail-under` would fail it."""
        __tracebackhide__ = True  # pytest then shows the caller's line
        if not 0 <= at_least <= 1:
            raise UserError(f"at_least is a fraction from 0 to 1, not {at_least}.")
        steps = self._summary.steps
        faults = [f"The {each}: below {at_least}." for each in self._summary.below(at_least)]
        faults += [f"Incomplete: {steps.errored} of {steps.total} steps have no answer."] * (not self.complete)
        if faults:
            raise AssertionError(printable("\n".join([*faults, *self._failures()])))

    def steps(self) -> list[dict[str, Any]]:
        """A row for each step, as in `goldcall export`; for prediction files, as from `goldcall score --each`."""
        return list(self._rows())

    def to_json(self) -> dict[str, Any]:
        """The object that `--json` prints, as `json.loads` would give it."""
        fields: dict[str, Any] = json.loads(json.dumps(self._summary.to_json()))
        return fields

    def __repr__(self) -> str:
        summary = self._summary
        prose = [*summary_lines(summary), *summary.notes, *[f"Run: {summary.run}"] * bool(summary.run)]
        return printable(
            "\n\n".join([summary_title(summary), *map(Table.to_text, summary_tables(summary)), "\n".join(prose)])
        )

    def _failures(self) -> list[str]:
        if not self.name:
            return []
        rows = [row for row in self._rows() if row["status"] in ("wrong", "unanswered")]
        lines = [f"  {row['dialogue']}#{row['step']}: {row['reason']}" for row in rows[:_LISTED]]
        more = [f"  and {len(rows) - _LISTED} more"] * (len(rows) > _LISTED)
        return [*lines, *more, f"To look into it: goldcall show {self.name}"]


def stored_steps(name: str, data: str | None) -> Iterator[dict[str, Any]]:
    return map(msgspec.structs.asdict, Report(open_judged(name, data=data)).steps())
