"""A summary's numbers as tables that fit 80 columns, the same in the terminal, the TUI and Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..scoring.scoreboard import Score
from .summary import Summary
from .wording import format_cost, format_score, format_value, model_label, score_table

MAX_ROWS = 40
_WIDTH = 80


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    labels: int = 1
    """How many columns come before the numbers."""


def summary_tables(summary: Summary) -> list[Table]:
    """Where many groups meet many metrics, the groups get a row each, for the leading metrics and without intervals."""
    whole = [score for score in summary.scores if score.group == "all"]
    if summary.leading and len(summary.scores) > MAX_ROWS:
        scores = [Table(*score_table(whole), labels=2), *_by_group(summary)]
    else:
        scores = [Table(*score_table(summary.scores), labels=2)]
    return [*scores, *count_tables(summary)]


def grid_table(summaries: Sequence[Summary]) -> Table:
    """A grid's runs as columns, for a suite that has no overall score to give each a row by."""
    cells = [{(score.group, score.metric): format_score(score) for score in each.scores} for each in summaries]
    labels = {
        "format": [each.format for each in summaries],
        "no answer": [str(each.steps.errored) for each in summaries],
        "cost": [format_cost(each.usage.cost if each.usage else None) for each in summaries],
        "run": [str(each.run) for each in summaries],
    }
    rows = [
        [group + f" {metric}" * (metric != summaries[0].metric), *(own.get((group, metric), "") for own in cells)]
        for group, metric in dict.fromkeys(key for own in cells for key in own)
    ]
    first, *rest = ([name, *values] for name, values in labels.items())
    models = [model_label(each.model, each.scripted, each.constrained) for each in summaries]
    return Table([summaries[0].metric, *models], [first, *rows, *rest])


def count_tables(summary: Summary) -> list[Table]:
    return [_counts(name, rows) for name, rows in summary.tables.items()]


def low_scores_table(metric: str, shortfalls: Sequence[tuple[str, str, float]]) -> Table:
    rows = [[dialogue, group, format_value(metric, mark)] for dialogue, group, mark in shortfalls]
    return Table(["dialogue", "group", metric], rows, labels=2)


def _by_group(summary: Summary) -> Iterator[Table]:
    cells = {(score.group, score.metric): score for score in summary.scores if score.n and score.group != "all"}
    groups = list(dict.fromkeys(group for group, _ in cells))
    metrics = [metric for metric in summary.leading if any((group, metric) in cells for group in groups)]
    columns = [[metric, *(_with_count(cells.get((group, metric))) for group in groups)] for metric in metrics]
    while columns:
        shown = [["group", *groups], columns.pop(0)]
        while columns and _width([*shown, columns[0]]) <= _WIDTH:
            shown.append(columns.pop(0))
        headings, *rows = map(list, zip(*shown, strict=True))
        yield Table(headings, [row for row in rows if any(row[1:])])


def _with_count(score: Score | None) -> str:
    return f"{format_score(score)} of {score.n}" if score else ""


def _counts(name: str, rows: Mapping[str, Mapping[str, int]]) -> Table:
    """In a confusion table that is too wide, a column goes by the number of the row of its name."""
    used = {column for row in rows.values() for column in row}
    columns = [*(label for label in rows if label in used), *sorted(used - rows.keys())]
    numbers = {label: str(at) for at, label in enumerate(rows, 1)}
    if _width([[name, *rows], *([column] for column in columns)]) <= _WIDTH or not used & rows.keys():
        numbers = {}
    cells = [
        [f"{numbers.get(label, '')} {label}".lstrip(), *(str(row.get(column, "")) for column in columns)]
        for label, row in rows.items()
    ]
    return Table([name, *(numbers.get(column, column) for column in columns)], cells)


def _width(columns: Sequence[Sequence[str]]) -> int:
    return sum(max(map(len, column)) + 2 for column in columns) - 2
