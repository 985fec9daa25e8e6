"""Keeping a model's text as text in formats that would act on it."""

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
from .html import as_html
from .junit import as_junit
from .report import Report
from .steps import Step
from .tables import Table, escape_markdown

_FORMULA = re.compile(r"\t|[\s\ufeff]*[=+\-@＝＋－＠]")


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, quoted or not. A leading apostrophe stops it."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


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


def as_markdown(report: Report) -> Iterator[str]:
    summary = report.summary
    yield f"# {escape_markdown(report.run.name)}\n\n{escape_markdown(summary_title(summary))}\n\n## Scores\n\n"
    for table in summary_tables(summary):
        yield table.to_markdown() + "\n"
    yield from (f"- {escape_markdown(line)}\n" for line in (*summary_lines(summary, errors=False), *summary.notes))
    if shortfalls := report.shortfalls():
        yield "\n## Short of full marks\n\n"
        yield low_scores_table(summary.metric, shortfalls).to_markdown()
    if report.analysis.wrong:
        yield from _errors(report.analysis)


def _errors(analysis: Analysis) -> Iterator[str]:
    classes = [row for row in analysis.classes if row.count]
    yield "\n## Wrong steps by class\n\n"
    yield Table(
        ["class", "meaning", "steps", "share"],
        [[row.error_class, row.meaning, str(row.count), f"{row.share:.1%}"] for row in classes],
        right=["steps", "share"],
    ).to_markdown()
    if analysis.apis:
        yield "\n## By API\n\n"
        yield Table(
            ["API", "right", "of", "accuracy", "what went wrong"],
            [
                [row.api, str(row.right), str(row.n), format_value("accuracy", row.accuracy), format_counts(row.causes)]
                for row in analysis.apis
            ],
            right=["right", "of", "accuracy"],
        ).to_markdown()
    yield "\n## Examples\n\n"
    for row in classes:
        yield f"- **{escape_markdown(row.error_class)}**\n"
        for each in row.examples:
            yield f"  - Step {escape_markdown(each.step)}: {escape_markdown(truncate_with_count(each.reason, 300))}\n"


WRITERS: dict[str, Callable[[Report], Iterator[str]]] = {
    "markdown": as_markdown,
    "csv": as_csv,
    "json": as_json,
    "junit": as_junit,
    "html": as_html,
}


def write_files(files: Mapping[Path, Iterable[str]]) -> None:
    """No file is replaced until all are written."""
    with ExitStack() as stack:
        for path, pieces in files.items():
            stack.enter_context(_naming(path))
            special = path.exists() and not path.is_file()  # a pipe or a device cannot be replaced
            draft = path if special else stack.enter_context(atomic_path(_checked(path)))
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)


def write_folder(folder: Path, files: Mapping[str, Iterable[str]]) -> None:
    with _naming(folder):
        folder.mkdir(exist_ok=True)
    write_files({folder / name: pieces for name, pieces in files.items()})


def _checked(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if _is_same(target.parent, runs_folder()) or _is_same(target, home() / "catalogue.json"):
        raise FileError(path, "goldcall keeps its runs there; choose another place")
    if target.exists() and not os.access(target, os.W_OK):
        raise FileError(path, "cannot write: the file is read-only")
    return target


def _is_same(a: Path, b: Path) -> bool:
    """By the disk's own word, since it may ignore case."""
    return a.exists() and b.exists() and a.samefile(b)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileError(path, f"cannot write: there is no folder {path.parent}") from None
    except OSError as error:
        raise FileError(path, f"cannot write: {error.strerror}") from None
