"""Exporting a report as Markdown, CSV or JSON, and writing export files.

An exporter is a function that yields a file's text in pieces. Each one keeps a model's text from being interpreted.
"""

import csv
import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import asdict, astuple

from goldcall.dialogues import FileError, atomic_path, printable
from goldcall.store import home, runs_folder

from .analysis import Analysis
from .display import (
    format_counts,
    format_value,
    low_scores_table,
    summary_lines,
    summary_tables,
    summary_title,
    truncate_with_count,
)
from .html import export_html
from .junit import export_junit
from .report import Report
from .steps import Step
from .tables import Table, escape_markdown

_FORMULA_START = re.compile(r"\t|[\s\ufeff]*[=+\-@＝＋－＠]")
_MAX_REASON_LENGTH = 300


def export_markdown(report: Report) -> Iterator[str]:
    """The scores and the error analysis."""
    summary = report.summary
    yield f"# {escape_markdown(report.run.name)}\n\n{escape_markdown(summary_title(summary))}\n\n## Scores\n\n"
    for table in summary_tables(summary):
        yield table.to_markdown() + "\n"
    for line in (*summary_lines(summary, errors=False), *summary.notes):
        yield f"- {escape_markdown(line)}\n"
    if low_scores := report.low_scores():
        yield "\n## Dialogues below 100%\n\n"
        yield low_scores_table(summary.metric, low_scores).to_markdown()
    if report.analysis.wrong:
        yield from _analysis_markdown(report.analysis)


def _analysis_markdown(analysis: Analysis) -> Iterator[str]:
    classes = [row for row in analysis.classes if row.count]
    yield "\n## Wrong steps by class\n\n"
    rows = [[row.error_class, row.meaning, str(row.count), f"{row.share:.1%}"] for row in classes]
    yield Table(["class", "meaning", "steps", "share"], rows, right=["steps", "share"]).to_markdown()
    if analysis.apis:
        yield "\n## By API\n\n"
        rows = [
            [row.api, str(row.right), str(row.n), format_value("accuracy", row.accuracy), format_counts(row.causes)]
            for row in analysis.apis
        ]
        numbers = ["right", "of", "accuracy"]
        yield Table(["API", *numbers, "what went wrong"], rows, right=numbers).to_markdown()
    yield "\n## Examples\n\n"
    for row in classes:
        yield f"- **{escape_markdown(row.error_class)}**\n"
        for example in row.examples:
            reason = truncate_with_count(example.reason, _MAX_REASON_LENGTH)
            yield f"  - Step {escape_markdown(example.step)}: {escape_markdown(reason)}\n"


def export_csv(report: Report) -> Iterator[str]:
    """A row for each step. Every row repeats the run's labels, so that files can be concatenated."""
    summary = report.summary
    labels: dict[str, object] = {
        "run": summary.run,
        "model": summary.model,
        "format": summary.format,
        "mode": summary.mode,
        "rules": report.run.rules,
    }
    if summary.provenance:
        labels["material"] = summary.provenance
    labels |= {"scripted": summary.scripted, "constrained": summary.constrained, "complete": summary.complete}
    metrics = []
    if summary.metric != "accuracy":
        scored = {metric for result in report.episode_results.values() for metric in result.scores}
        metrics = [
            score.metric for score in summary.scores if score.group == "all" and score.n and score.metric in scored
        ]
    yield _csv_line([*Step.__struct_fields__, *labels, *(f"score_{metric}" for metric in metrics)])
    for step in report.steps():
        # An episode's scores are on its last row only, so that a column's mean counts each episode once.
        scores = result.scores if (result := report.episode_result_at(step)) else {}
        yield _csv_line([*astuple(step), *labels.values(), *map(scores.get, metrics)])


def _csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(escape_formula(value) if isinstance(value, str) else value for value in values)
    return line.getvalue()


def escape_formula(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, quoted or not. A leading apostrophe prevents that."""
    text = printable(text)
    return f"'{text}" if _FORMULA_START.match(text) else text


def export_json(report: Report) -> Iterator[str]:
    """What `show --json` prints, plus `dialogues` and `rows`, which are streamed one to a line.

    The output is ASCII, so it can hold any text and is safe to print to a terminal.
    """
    yield json.dumps(report.to_json()).removesuffix("}")
    for name, rows in (("dialogues", report.dialogue_rows()), ("rows", map(asdict, report.steps()))):
        yield f', "{name}": ['
        for index, row in enumerate(rows):
            yield (",\n" if index else "\n") + json.dumps(row)
        yield "\n]"
    yield "}\n"


EXPORTERS: dict[str, Callable[[Report], Iterator[str]]] = {
    "markdown": export_markdown,
    "csv": export_csv,
    "json": export_json,
    "junit": export_junit,
    "html": export_html,
}


# Writing files


def write_files(files: Mapping[Path, Iterable[str]]) -> None:
    """Write each file from its pieces. None is replaced until all are written, so a failure leaves the old ones."""
    with ExitStack() as stack:
        for path, pieces in files.items():
            stack.enter_context(_explain_write_errors(path))
            is_special = path.exists() and not path.is_file()  # a pipe or a device cannot be replaced
            target = path if is_special else stack.enter_context(atomic_path(_check_destination(path)))
            with target.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)


def write_folder(folder: Path, files: Mapping[str, Iterable[str]]) -> None:
    with _explain_write_errors(folder):
        folder.mkdir(exist_ok=True)
    write_files({folder / name: pieces for name, pieces in files.items()})


def _check_destination(path: Path) -> Path:
    """Resolve links, and refuse to overwrite a stored run or a read-only file."""
    target = Path(os.path.realpath(path))
    if _is_same_file(target.parent, runs_folder()) or _is_same_file(target, home() / "catalogue.json"):
        raise FileError(path, "goldcall keeps its runs there; choose another place")
    if target.exists() and not os.access(target, os.W_OK):
        raise FileError(path, "cannot write: the file is read-only")
    return target


def _is_same_file(a: Path, b: Path) -> bool:
    """Asks the file system rather than comparing paths, since it may ignore case."""
    return a.exists() and b.exists() and a.samefile(b)


@contextmanager
def _explain_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileError(path, f"cannot write: there is no folder {path.parent}") from None
    except OSError as error:
        raise FileError(path, f"cannot write: {error.strerror}") from None
