"""JUnit XML, for CI. A wrong answer is a failure, and a step without an answer is an error."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from goldcall.dialogues import printable

from ..scoring.stats import Score
from .display import format_value, summary_title, truncate_with_count
from .report import Report
from .steps import Step, reference

_Result = Literal["failure", "error", "skipped"]
_RESULTS: dict[str, _Result] = {"wrong": "failure", "unanswered": "error", "unscored": "skipped"}
_LONGEST = 4000


class _Case(NamedTuple):
    group: str
    name: str
    seconds: float
    result: _Result | None = None
    kind: str = ""
    message: str = ""
    detail: str = ""


def as_junit(report: Report) -> Iterator[str]:
    """The counts stand before the cases, so the cases are gone through once for those, then once for each group."""
    counts: dict[str, Counter[str | None]] = defaultdict(Counter)
    for case in _cases(report):
        counts[case.group][case.result] += 1
    scores = defaultdict(list)
    for score in report.summary.scores:
        scores[score.group].append(score)
    name = f"{report.run.name}: {summary_title(report.summary)}"
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f"<testsuites{_attributes(name=name, **_totals(sum(counts.values(), Counter())))}>\n"
    for group, count in counts.items():
        yield f"  <testsuite{_attributes(name=f'{name} · {group}' if group else name, **_totals(count))}>\n"
        yield from _properties(report, scores[group or "all"])
        classname = ".".join(filter(None, [report.run.name, group]))
        yield from (_written(case, classname) for case in _cases(report, group))
        yield "  </testsuite>\n"
    yield "</testsuites>\n"


def _cases(report: Report, group: str | None = None) -> Iterator[_Case]:
    """Free-running, a case is a dialogue: its steps differ from run to run, and a wrong one can be put right."""
    if not report.judged.by_episode:
        return map(_step_case, report.steps(group))
    episodes = groupby(report.steps(group), key=lambda step: (step.dialogue, step.repeat))
    return (_dialogue_case(report, list(steps)) for _, steps in episodes)


def _step_case(step: Step) -> _Case:
    detail = f"Gold: {step.gold}\nModel: {truncate_with_count(step.reply, _LONGEST)}" if step.status == "wrong" else ""
    kind = step.error_class or step.status
    return _Case(step.group, step.ref, step.seconds or 0.0, _RESULTS.get(step.status), kind, step.reason, detail)


def _dialogue_case(report: Report, steps: list[Step]) -> _Case:
    last = steps[-1]
    case = _Case(last.group, reference(last.dialogue, None, last.repeat), sum(step.seconds or 0.0 for step in steps))
    ending = report.endings.get((last.dialogue, last.repeat))
    if ending is None:
        return case._replace(result="error", kind="unanswered", message=last.reason)
    metric = report.summary.metric
    detail = "\n".join(f"{step.ref} {step.error_class}: {step.reason}" for step in steps if step.error_class)
    if metric != "accuracy" and ending.scores.get(metric, 1) < 1:
        kind, message = metric, f"Its {metric} is {format_value(metric, ending.scores[metric])}."
    elif ending.missed:
        kind, message = "missed_call", f"Never called as gold does: {', '.join(ending.missed)}."
    elif ending.scores.get("end_state", 1) < 1:
        kind, message = "end_state", "The APIs' data ended otherwise than under gold's calls."
    elif metric in ending.scores or all(step.status == "right" for step in steps):
        return case
    elif last.error_class:
        kind, message = last.error_class, last.reason
    else:
        return case._replace(result="skipped", message=f"It has no mark for {metric}.")
    return case._replace(result="failure", kind=kind, message=message, detail=detail)


def _properties(report: Report, scores: list[Score]) -> Iterator[str]:
    of = report.summary
    values: dict[str, object] = {"model": of.model, "format": of.format, "mode": of.mode}
    values |= {"scripted": of.scripted, "constrained": of.constrained, "complete": of.complete}
    for score in scores:
        if score.value is not None:
            values[".".join(filter(None, [score.metric, score.rules]))] = score.value
    yield "    <properties>\n"
    for name, value in (*values.items(), *(("note", note) for note in of.notes)):
        yield f"      <property{_attributes(name=name, value=value)}/>\n"
    yield "    </properties>\n"


def _written(case: _Case, classname: str) -> str:
    opening = f"    <testcase{_attributes(classname=classname, name=case.name, time=f'{case.seconds:.3f}')}"
    if case.result is None:
        return f"{opening}/>\n"
    kind = {} if case.result == "skipped" else {"type": case.kind}
    attributes = _attributes(message=truncate_with_count(case.message, _LONGEST), **kind)
    return f"{opening}><{case.result}{attributes}>{escape(printable(case.detail))}</{case.result}></testcase>\n"


def _totals(count: Counter[str | None]) -> dict[str, int]:
    return {"tests": count.total(), "failures": count["failure"], "errors": count["error"], "skipped": count["skipped"]}


def _attributes(**values: object) -> str:
    texts = {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in values.items()}
    return "".join(f" {name}={quoteattr(printable(text))}" for name, text in texts.items())
