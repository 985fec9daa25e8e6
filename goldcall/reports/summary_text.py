"""A summary as plain text: the answer first, then why, then what a reader must know to trust it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from goldcall.dialogues import UserError

from ..runs.stored import StoredRun
from ..scoring.stats import Score
from ..scoring.summary import Summary
from ..scoring.writes import WRITES_TABLE
from .causes import Cause, find_causes
from .display import (
    ALL_REUSED,
    format_counts,
    format_interval,
    format_score,
    summary_lines,
    summary_notes,
    summary_title,
)

_CAUSES_SHOWN = 5
_GROUPS_SHOWN = 12
_TOOLS_SHOWN = 5
_PASS_RATE = re.compile(r"pass[@^]\d+$")


def read_causes(summary: Summary) -> list[Cause]:
    """Those of the summary's stored run. A journal that cannot be read again must not hide the scores."""
    if summary.run and summary.errors:
        with suppress(UserError):
            return find_causes(StoredRun(summary.run))
    return []


def opening_paragraphs(summary: Summary, causes: Sequence[Cause], show_all: bool) -> list[str]:
    paragraphs = [summary_title(summary), ALL_REUSED if summary.all_reused else "", "\n".join(_headline_lines(summary))]
    paragraphs.append("\n".join(_cause_lines(causes, None if show_all else _CAUSES_SHOWN)))
    return list(filter(None, paragraphs))


def closing_lines(summary: Summary, has_causes: bool, show_all: bool) -> list[str]:
    """The short form has no tables, so it gives in a sentence each of their figures that bears on trust."""
    lines = summary_lines(summary, errors=not has_causes, brief=not show_all)
    if not show_all:
        lines[1:1] = _warning_lines(summary)
    return [*lines, *summary_notes(summary), *([f"Run: {summary.run}"] if summary.run else [])]


def _headline_lines(summary: Summary) -> Iterator[str]:
    """Free-running, the share of dialogues passed comes before the headline metric."""
    if (passed := summary.dialogues_passed) and passed.value is not None:
        count = f"{round(passed.value * passed.n)} of {passed.n}"
        yield f"Dialogues passed: {format_score(passed)} ({count}), 95% interval {format_interval(passed)}."
        yield from _group_lines(summary, passed)
    scores = [score for score in summary.scores if score.metric == summary.metric]
    overall = [score for score in scores if score.group == "all"]
    for score in overall or scores:
        yield _describe_score(score)
        if overall and not passed:
            yield from _group_lines(summary, score)
    if others := [f"{score.metric} {format_score(score)}" for score in _secondary_scores(summary)]:
        yield f"Also: {', '.join(others)}."


def _describe_score(score: Score) -> str:
    name = score.metric if score.group == "all" else f"{score.metric} on {score.group}"
    if score.rules:
        name += f" ({score.rules} rules)"
    name = name.replace("accuracy", "Accuracy", 1) if name.startswith("accuracy") else name
    if score.value is None:
        return f"{name}: not available, since nothing was scored."
    interval = f", 95% interval {format_interval(score)}" if score.low is not None else ""
    ceiling = f" Ceiling: {score.ceiling:.2%}." if score.ceiling is not None and score.ceiling < 1 else ""
    return f"{name}: {format_score(score)} of {score.n}{interval}.{ceiling}"


def _group_lines(summary: Summary, overall: Score) -> Iterator[str]:
    scores = (score for score in summary.scores if (score.metric, score.rules) == (overall.metric, overall.rules))
    groups = [f"{score.group} {format_score(score)}" for score in scores if score.group != "all" and score.n]
    if len(groups) > _GROUPS_SHOWN:
        groups[_GROUPS_SHOWN:] = [f"and {len(groups) - _GROUPS_SHOWN} more"]
    if len(groups) > 1:
        yield f"  {' · '.join(groups)}"


def _secondary_scores(summary: Summary) -> Iterator[Score]:
    """The suite's main metrics, or else those for dialogues and replies; and those for repeats."""
    names = {*(summary.leading or ("dialogue_accuracy", "rouge_l"))} - {summary.metric, "fabrication"}
    for score in summary.scores:
        wanted = score.metric in names or (_PASS_RATE.search(score.metric) and not score.metric.endswith("^1"))
        is_headline_rules = score.rules == summary.scores[0].rules
        if wanted and is_headline_rules and score.group == "all" and score.n and score != summary.dialogues_passed:
            yield score


def _cause_lines(causes: Sequence[Cause], limit: int | None) -> Iterator[str]:
    if not causes:
        return
    total = sum(cause.count for cause in causes)
    yield f"Causes of {total} wrong step{'' if total == 1 else 's'}"
    for cause in causes[:limit]:
        yield f"{cause.count:>4}  {' '.join(cause.text.split())}"
        yield f"      {'At' if cause.count == 1 else 'First at'} {cause.steps[0].ref}"
        if cause.suggestion:
            yield f"      Try: {cause.suggestion.text}"
    if rest := causes[len(causes[:limit]) :]:
        yield f"{sum(cause.count for cause in rest):>4}  with other causes; --all lists them"


def _warning_lines(summary: Summary) -> Iterator[str]:
    if writes := summary.tables.get(WRITES_TABLE):
        counts = sorted(((tool, sum(row.values())) for tool, row in writes.items()), key=lambda item: -item[1])
        yield f"Unrequested writes: {format_counts(dict(counts), _TOOLS_SHOWN)}."
    totals = {title: sum(sum(row.values()) for row in rows.values()) for title, rows in summary.tables.items()}
    if others := [f"{title} ({total})" for title, total in totals.items() if title != WRITES_TABLE]:
        yield f"--all has tables of: {', '.join(others)}."
    for score in summary.overall("fabrication"):
        if score.value:
            where = "" if score.group == "all" else f" on {score.group}"
            yield f"Hallucinated tool results (fabrication){where}: {format_score(score)} of {score.n} dialogues."
