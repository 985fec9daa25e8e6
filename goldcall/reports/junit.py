"""The JUnit XML export, for CI. A wrong answer is a failure, and a step that got no answer is an error."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from goldcall.dialogues import printable

from ..scoring.summary import Summary
from .display import format_value, summary_title, truncate_with_count
from .report import Report
from .steps import Step, is_scored_by_episode, step_reference

_Tag = Literal["failure", "error", "skipped"]
_TAGS: dict[str, _Tag] = {"wrong": "failure", "unanswered": "error", "unscored": "skipped"}
_MAX_TEXT_LENGTH = 4000


class _Outcome(NamedTuple):
    """Why a test case did not pass."""

    tag: _Tag
    type: str
    message: str
    detail: str = ""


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
            cases[step.group].append(_test_case(report, step.ref, [step], _step_outcome(step)))

    title = f"{report.run.name}: {summary_title(report.summary)}"
    root = _element("testsuites", name=title, **_count_cases([case for group in cases.values() for case in group]))
    for group, group_cases in cases.items():
        suite = _element("testsuite", name=f"{title} · {group}" if group else title, **_count_cases(group_cases))
        suite.extend([_properties(report.summary, group or "all"), *group_cases])
        root.append(suite)
    ElementTree.indent(root)
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield ElementTree.tostring(root, encoding="unicode") + "\n"


def _step_outcome(step: Step) -> _Outcome | None:
    if step.status == "right":
        return None
    detail = ""
    if step.status == "wrong":
        detail = f"Gold: {step.gold}\nModel: {truncate_with_count(step.reply, _MAX_TEXT_LENGTH)}"
    return _Outcome(_TAGS[step.status], step.error_class or step.status, step.reason, detail)


def _episode_outcome(report: Report, steps: list[Step]) -> _Outcome | None:
    last, metric = steps[-1], report.summary.metric
    result = report.episode_results.get((last.dialogue, last.repeat))
    if result is None:
        return _Outcome("error", "unanswered", last.reason)
    detail = "\n".join(f"{step.ref} {step.error_class}: {step.reason}" for step in steps if step.error_class)
    if metric != "accuracy" and result.scores.get(metric, 1) < 1:
        return _Outcome("failure", metric, f"Its {metric} is {format_value(metric, result.scores[metric])}.", detail)
    if result.missed:
        return _Outcome("failure", "missed_call", f"Gold calls never matched: {', '.join(result.missed)}.", detail)
    if result.scores.get("end_state", 1) < 1:
        return _Outcome("failure", "end_state", "The end state differs from the gold end state.", detail)
    if metric in result.scores or all(step.status == "right" for step in steps):
        return None
    if last.error_class:
        return _Outcome("failure", last.error_class, last.reason, detail)
    return _Outcome("skipped", "unscored", f"It has no score for {metric}.")


def _test_case(report: Report, name: str, steps: list[Step], outcome: _Outcome | None) -> Element:
    classname = ".".join(filter(None, [report.run.name, steps[0].group]))
    seconds = sum(step.seconds or 0.0 for step in steps)
    case = _element("testcase", classname=classname, name=name, time=f"{seconds:.3f}")
    if outcome:
        child = _element(outcome.tag, message=truncate_with_count(outcome.message, _MAX_TEXT_LENGTH))
        if outcome.tag != "skipped":
            child.set("type", printable(outcome.type))
        child.text = printable(outcome.detail)
        case.append(child)
    return case


def _properties(summary: Summary, group: str) -> Element:
    values: dict[str, object] = {
        "model": summary.model,
        "format": summary.format,
        "mode": summary.mode,
        "scripted": summary.scripted,
        "constrained": summary.constrained,
        "complete": summary.complete,
    }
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
