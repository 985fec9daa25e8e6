"""CSV and JSON: a row for each step."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from msgspec.structs import asdict, astuple

from ..report import Report
from ..steps import Step
from .escapes import spreadsheet_text


def as_csv(report: Report) -> Iterator[str]:
    """Each row names its run, so that files can be joined and no label gets lost."""
    of = report.summary
    labels = {"run": of.run, "model": of.model, "format": of.format, "mode": of.mode, "rules": report.judged.rules}
    labels |= {"material": of.material} if of.material else {}
    flags = {"scripted": of.scripted, "constrained": of.constrained, "complete": of.complete}
    # A dialogue's own scores stand on its last row alone, so that a column's mean counts each dialogue once.
    metrics = [score.metric for score in of.scores if score.group == "all" and score.n and of.metric != "accuracy"]
    metrics = [metric for metric in metrics if any(metric in each.scores for each in report.endings.values())]
    yield _line([*Step.__struct_fields__, *labels, *flags, *(f"score_{metric}" for metric in metrics)])
    for step in report.steps():
        scores = ending.scores if (ending := report.ending_at(step)) else {}
        yield _line([*astuple(step), *labels.values(), *flags.values(), *map(scores.get, metrics)])


def _line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(spreadsheet_text(each) if isinstance(each, str) else each for each in values)
    return line.getvalue()


def as_json(report: Report) -> Iterator[str]:
    """What `show --json` prints, `dialogues` and `rows`. Being ASCII, it holds any text and is safe on a terminal."""
    yield json.dumps(report.to_json()).removesuffix("}")
    for name, rows in (("dialogues", report.dialogues()), ("rows", map(asdict, report.steps()))):
        yield f', "{name}": ['
        yield from ((",\n" if number else "\n") + json.dumps(row) for number, row in enumerate(rows))
        yield "\n]"
    yield "}\n"
