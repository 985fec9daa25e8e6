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
    yield _line([*Step.__struct_fields__, *labels, *flags])
    for step in report.steps():
        yield _line([*astuple(step), *labels.values(), *flags.values()])


def _line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(spreadsheet_text(each) if isinstance(each, str) else each for each in values)
    return line.getvalue()


def as_json(report: Report) -> Iterator[str]:
    """What `show --json` prints, and `rows`. It is ASCII, so it holds any text exactly and is safe on a terminal."""
    yield json.dumps(report.to_json()).removesuffix("}") + ', "rows": ['
    for number, step in enumerate(report.steps()):
        yield (",\n" if number else "\n") + json.dumps(asdict(step))
    yield "\n]}\n"
