"""Exporting a report as JUnit XML, Markdown, CSV or JSON, and writing export files.

An exporter is a function that yields a file's text in pieces. Each one keeps a model's text from being interpreted.
"""

import csv
import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from msgspec.structs import asdict, astuple

from goldcall.dialogues import FileError, atomic_path, printable, redact_text
from goldcall.store import home, runs_folder

from ..scoring.checks import FAILED_CHECK
from ..scoring.summary import Summary
from .display import (
    format_counts,
    format_value,
    low_scores_table,
    summary_lead,
    summary_lines,
    summary_notes,
    summary_tables,
    summary_title,
    truncate_with_count,
)
from .html import export_html
from .report import Report
from .steps import Step, is_scored_by_episode, step_reference
from .tables import Table, escape_markdown

# JUnit XML, for CI. A wrong answer is a failure, and a step that got no answer is an error.

_TAGS = {"wrong": "failure", "unanswered": "error", "unscored": "skipped"}
_MAX_TEXT_LENGTH = 4000


def export_junit(report: Report) -> Iterator[str]:
    """A `testsuite` for each group, and a `testcase` for each step or, free-running, for each episode."""
    cases: dict[str, list[Element]] = defaultdict(list)
    if is_scored_by_episode(report.run):  # the steps differ from run to run, and the model may recover from a wrong one
        for (dialogue, repeat), episode_steps in groupby(report.steps(), key=lambda step: (step.dialogue, step.repeat)):
            steps = list(episode_steps)
            name = step_reference(dialogue, None, repeat)
            cases[steps[0].group].append(_test_case(report, name, steps, _episode_outcome(report, steps)))
    else:
        for step in report.steps():
            cases[step.group].append(_test_case(report, step.ref, [step], _step_outcome(report, step)))

    title = f"{report.run.name}: {summary_title(report.summary)}"
    root = _element("testsuites", name=title, **_count_cases([case for group in cases.values() for case in group]))
    for group, group_cases in cases.items():
        suite = _element("testsuite", name=f"{title} · {group}" if group else title, **_count_cases(group_cases))
        suite.extend([_properties(report.summary, group or "all"), *group_cases])
        root.append(suite)
    ElementTree.indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield ElementTree.tostring(root, encoding="unicode") + "\n"


def _step_outcome(report: Report, step: Step) -> Element | None:
    if step.status == "right":
        return _undecided_outcome(report, [step])
    detail = ""
    if step.status == "wrong":
        detail = f"Gold: {step.gold}\nModel: {truncate_with_count(step.reply, _MAX_TEXT_LENGTH)}"
    return _outcome(_TAGS[step.status], step.error_class or step.status, step.reason, detail)


def _episode_outcome(report: Report, steps: list[Step]) -> Element | None:
    last, metric = steps[-1], report.summary.metric
    result = report.episode_results.get((last.dialogue, last.repeat))
    if result is None:
        return _outcome("error", "unanswered", last.reason)
    detail = "\n".join(f"{step.ref} {step.error_class}: {step.reason}" for step in steps if step.error_class)
    if metric != "accuracy" and result.scores.get(metric, 1) < 1:
        return _outcome("failure", metric, f"Its {metric} is {format_value(metric, result.scores[metric])}.", detail)
    if result.missed:
        return _outcome("failure", "missed_call", f"Gold calls never matched: {', '.join(result.missed)}.", detail)
    if result.scores.get("end_state", 1) < 1:
        return _outcome("failure", "end_state", "The end state differs from the gold end state.", detail)
    if metric == "accuracy" and result.scores.get(metric, 1) < 1:
        if failed := next((step for step in steps if step.error_class == FAILED_CHECK), None):
            return _outcome("failure", FAILED_CHECK, failed.reason, detail)
        return _outcome("failure", "extra_call", "It made a call that gold does not.", detail)
    if metric in result.scores or all(step.status == "right" for step in steps):
        return _undecided_outcome(report, steps)
    if last.error_class:
        return _outcome("failure", last.error_class, last.reason, detail)
    return _outcome("skipped", "unscored", f"It has no score for {metric}.")


def _undecided_outcome(report: Report, steps: list[Step]) -> Element | None:
    """A case that has not failed does not pass either if a part of it, such as a rubric, could not be scored."""
    reason = next((report.undecided[step.ref] for step in steps if step.ref in report.undecided), None)
    return _outcome("skipped", "unscored", f"{reason}.") if reason else None


def _outcome(tag: str, type_: str, message: str, detail: str = "") -> Element:
    """Why a test case did not pass."""
    outcome = _element(tag, message=truncate_with_count(message, _MAX_TEXT_LENGTH))
    if tag != "skipped":
        outcome.set("type", printable(type_))
    outcome.text = printable(detail)
    return outcome


def _test_case(report: Report, name: str, steps: list[Step], outcome: Element | None) -> Element:
    classname = ".".join(filter(None, [report.run.name, steps[0].group]))
    seconds = sum(step.seconds or 0.0 for step in steps)
    case = _element("testcase", classname=classname, name=name, time=f"{seconds:.3f}")
    if outcome is not None:
        case.append(outcome)
    return case


def _properties(summary: Summary, group: str) -> Element:
    names = ("model", "format", "mode", "scripted", "constrained", "complete")
    values = {name: getattr(summary, name) for name in names}
    for score in summary.scores:
        if score.group == group and score.value is not None:
            values[".".join(filter(None, [score.metric, score.rules]))] = score.value
    properties = Element("properties")
    for name, value in (*values.items(), *(("note", note) for note in summary.notes)):
        properties.append(_element("property", name=name, value=value))
    return properties


def _count_cases(cases: list[Element]) -> dict[str, int]:
    tags = [child.tag for case in cases for child in case]
    return {
        "tests": len(cases),
        "failures": tags.count("failure"),
        "errors": tags.count("error"),
        "skipped": tags.count("skipped"),
    }


def _element(tag: str, **attributes: object) -> Element:
    """ElementTree escapes markup but lets control characters through, which XML forbids. `printable` replaces them."""
    texts = {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in attributes.items()}
    return Element(tag, {name: printable(text) for name, text in texts.items()})


# Markdown, CSV and JSON

_FORMULA_START = re.compile(r"\t|[\s\ufeff]*[=+\-@＝＋－＠]")
_MAX_REASON_LENGTH = 300


def export_markdown(report: Report) -> Iterator[str]:
    """The scores and the error analysis."""
    summary = report.summary
    yield f"# {escape_markdown(report.run.name)}\n\n{escape_markdown(summary_title(summary))}\n\n## Scores\n\n"
    yield from (f"{line}\n\n" for line in summary_lead(summary))
    for table in summary_tables(summary):
        yield table.to_markdown() + "\n"
    for line in (*summary_lines(summary, errors=False), *summary_notes(summary)):
        yield f"- {escape_markdown(line)}\n"
    if low_scores := report.low_scores():
        yield "\n## Dialogues below 100%\n\n"
        yield low_scores_table(summary.metric, low_scores).to_markdown()
    if report.analysis.wrong:
        yield from _analysis_markdown(report)


def _analysis_markdown(report: Report) -> Iterator[str]:
    analysis = report.analysis
    classes = [row for row in analysis.classes if row.count]
    yield "\n## Causes\n\n"
    rows = [
        [str(cause.count), cause.text, cause.steps[0].ref, cause.suggestion.text if cause.suggestion else ""]
        for cause in report.causes
    ]
    yield Table(["steps", "cause", "first step", "suggestion"], rows, right=["steps"]).to_markdown()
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
                file.writelines(map(redact_text, pieces))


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
