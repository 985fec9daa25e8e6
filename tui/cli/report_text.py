"""The text that `runs`, `show` and `compare` print. They import this late, because it loads the scoring code."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from rich.cells import cell_len

from goldcall.agent import call_results, write_call
from goldcall.dialogues import Attempt, Episode, UserError, did_you_mean
from goldcall.reports.analysis import Analysis
from goldcall.reports.compare import ChangedDialogue, ChangedItem, Comparison
from goldcall.reports.compare_text import (
    comparison_lines,
    comparison_title,
    describe_changed_dialogue,
    describe_dialogues_passed,
    describe_difference,
    difference_table,
)
from goldcall.reports.display import format_counts, format_value, low_scores_table, model_label, suite_label
from goldcall.reports.items import item_scores, mean_by_metric
from goldcall.reports.report import Report
from goldcall.reports.steps import Step, as_text, find_steps, message_text
from goldcall.reports.tables import Table
from goldcall.runs.stored import StoredRun
from goldcall.scoring.summary import edit_outcome, edited_call
from goldcall.store import run_names

from ..quoting import quote_command
from .console import echo, echo_json, echo_summary, echo_table, echo_wrapped, terminal_width

_LIST_LIMIT = 10
"""How long a list may be without --all."""
_DIFF_LIMIT = 20
_DIFF_COLORS = {"-": "red", "+": "green"}
_NO_SUMMARY = "incomplete?"

Section = tuple[str, str]
"""A heading and the text under it."""


def _truncation_note(shown: int, total: int) -> str:
    return f" (the first {shown}; --all lists all)" if shown < total else ""


def _shorten(text: str) -> str:
    return textwrap.shorten(text, 400, placeholder="…")


# goldcall runs


def echo_runs(runs: Sequence[dict[str, Any]]) -> None:
    """Print a line for each run if that fits, and otherwise two. Nothing is cut, since people copy the names."""
    rows = [_run_cells(run) for run in runs]
    table = Table(["run", "created", "suite", "model", "format", "mode", "score"], rows)
    if table.width <= terminal_width():
        echo(table.to_text())
    else:
        name_width = min(table.column_widths[0], 44)
        for name, created, *settings, score in rows:
            echo(f"{name}{' ' * (name_width - cell_len(name))}  {created}  {score}")
            echo(f"  {' · '.join(settings)}")
    if any(row[-1] == _NO_SUMMARY for row in rows):
        echo(f"\n{_NO_SUMMARY} means that no score is on record; `goldcall show RUN` works it out.")


def _run_cells(run: dict[str, Any]) -> list[str]:
    settings, summary = run["settings"], run["summary"] or {}
    return [
        run["run"],
        run["created"][:16].replace("T", " "),
        suite_label(Path(settings["suite"]).name, summary.get("material", "")),
        model_label(settings["model"], settings["model"] == "gold", bool(settings.get("constrain"))),
        Path(settings["format"]).name,
        " ".join(str(settings[key]) for key in ("mode", "strategy", "tries") if settings.get(key)),
        describe_run_score(run["kind"], summary),
    ]


def describe_run_score(kind: str, summary: dict[str, Any]) -> str:
    if not summary.get("complete"):
        if kind == "session":
            return "stepped by hand"
        # A killed run has no summary, and neither has one whose catalogue entry was rebuilt from its journal.
        return "incomplete" if summary else _NO_SUMMARY
    metric = summary.get("metric", "accuracy")
    scores = [score for score in summary["scores"] if score["metric"] == metric]
    scores = [score for score in scores if score["group"] == "all"][:1] or scores
    cell = format_value(metric, scores[0]["value"]) if len(scores) == 1 else "by group"
    if metric != "accuracy":
        cell += f" {metric}"
    if len(scores) == 1 and scores[0]["group"] != "all":
        cell += f" on {scores[0]['group']}"
    if summary.get("judge"):
        cell += f", judged by {summary['judge']}"
    return cell


# goldcall show


def echo_report(report: Report, show_all: bool, data: str | None) -> None:
    analysis, limit = report.analysis, None if show_all else _LIST_LIMIT
    words = ["goldcall", "show", report.run.name]
    if analysis.rules == "original":
        words += ["--rules", "original"]
    if data:
        words += ["--data", data]
    command = quote_command(*words)

    echo_summary(report.summary, as_json=False, show_all=show_all, causes=report.causes)
    if low_scores := report.low_scores():
        table = low_scores_table(report.summary.metric, low_scores[:limit])
        echo(f"\nDialogues below 100%: {len(low_scores)}{_truncation_note(len(table.rows), len(low_scores))}\n")
        echo(table.to_text())
    if analysis.wrong and show_all:
        _echo_analysis(analysis)
    echo()
    if low_scores:
        echo(f"One dialogue:  {command} --step {quote_command(low_scores[0][0])}")
    if analysis.wrong:
        echo(f"One step:    {command} --step {quote_command(analysis.classes[0].examples[0].step)}")
        echo(f"One class:   {command} --error {analysis.classes[0].error_class}")
        if report.run.name in run_names():
            echo(f"In the TUI:  {quote_command('goldcall', '--open', report.run.name)}")
    if not report.summary.complete:
        echo(f"Unanswered:  {command} --error unanswered")
    if not show_all:
        echo(f"Everything:  {command} --all")


def _echo_analysis(analysis: Analysis) -> None:
    echo(f"\nWrong steps by class{f' ({analysis.rules} rules)' if analysis.rules else ''}\n")
    rows = ([row.error_class, str(row.count), f"{row.share:.1%}", row.meaning] for row in analysis.classes if row.count)
    echo_table(["class", "steps", "share", "meaning"], rows, right=["steps", "share"])
    if analysis.apis:
        echo("\nBy API\n")
        rows = ([row.api, f"{row.right}/{row.n}", format_counts(row.causes)] for row in analysis.apis)
        echo_table(["API", "right", "what went wrong"], rows, right=["right"])
    echo("\nExamples\n")
    for row in analysis.classes:
        for example in row.examples:
            _echo_verdict(example.step, row.error_class, example.reason)


def _echo_verdict(step: str, verdict: str, reason: str) -> None:
    echo(f"{step}  {verdict}")
    echo_wrapped(f"  {_shorten(reason)}")


def echo_failures(report: Report, error: str | None, api: str | None, as_json: bool) -> None:
    """List the wrong and unanswered steps of an error class, of an API, or of both."""
    analysis = report.analysis
    _require_known("class", error, [*(row.error_class for row in analysis.classes), "unanswered"])
    _require_known("API", api, [row.api for row in analysis.apis])
    failed = (step for step in report.steps() if step.status in ("wrong", "unanswered"))
    steps = (step for step in failed if error in (None, step.counted_error or step.status) and api in (None, step.api))
    _echo_steps(steps, as_json)


def _require_known(kind: str, name: str | None, known: list[str]) -> None:
    if name is not None and name not in known:
        hint = did_you_mean(name, known) or f" It has {', '.join(known)}."
        raise UserError(f"This run has no {kind} called {name}.{hint}")


def _echo_steps(steps: Iterable[Step], as_json: bool) -> None:
    if as_json:
        echo_json([msgspec.structs.asdict(step) for step in steps])
        return
    step = None
    for step in steps:
        _echo_verdict(step.ref, step.error_class or step.status, step.reason)
    if step is None:
        echo("No such steps.")


def echo_step(stored: StoredRun, reference: str, as_json: bool) -> None:
    """Print one step in full or, if `reference` has no step number, list the dialogue's steps."""
    episode, steps, step = find_steps(stored, reference)
    attempt = next((attempt for attempt in episode.attempts if step and attempt.step + 1 == step.step), None)
    if step is None:
        _echo_steps(steps, as_json)
    elif as_json:
        echo_json(msgspec.structs.asdict(step) | {"attempt": msgspec.to_builtins(attempt)})
    else:
        echo(f"{step.ref} of {stored.name}")
        _echo_sections(_step_sections(step, attempt, stored.rules))
    reaches_the_end = step in (None, *steps[-1:])
    if not as_json and reaches_the_end and stored.info.metric != "accuracy":
        _echo_sections(_dialogue_sections(stored, episode))


def _echo_sections(sections: Iterable[Section]) -> None:
    for heading, text in sections:
        echo(f"\n── {heading} ".ljust(61, "─") + f"\n{text}")


def _dialogue_sections(stored: StoredRun, episode: Episode) -> Iterator[Section]:
    if scores := mean_by_metric(item_scores(stored, episode)):
        lines = (f"{name} {format_value(name, value)}" for name, value in scores.items())
        yield "the dialogue's scores", "\n".join(lines)
    if outcome := stored.outcome(episode):
        yield "outcome", f"{outcome.status}: {outcome.reason}"
    if episode.labels:
        yield "labels", as_text(episode.labels)


def _step_sections(step: Step, attempt: Attempt | None, rules: str | None) -> Iterator[Section]:
    if attempt:
        yield from _attempt_sections(attempt, step)
    yield "gold", step.gold or "(no call is due)"
    verdict = f"{step.status}, {step.error_class}" if step.error_class else step.status
    verdict += "" if step.certain else ", uncertain"
    yield f"verdict ({rules} rules)" if rules else "verdict", f"{verdict}: {step.reason}"


def _attempt_sections(attempt: Attempt, step: Step) -> Iterator[Section]:
    request, reply = attempt.request, attempt.reply
    for message in request.messages:
        yield f"request: {message.get('role')}", message_text(message)
    if request.tools:
        yield "request: tools", "\n".join(map(as_text, request.tools))
    if request.settings:
        yield "request: settings", as_text(request.settings)
    if reply.reasoning:
        yield "reasoning", reply.reasoning
    yield "raw reply (cut off)" if reply.cut_off else "raw reply", step.reply or "(empty)"
    if attempt.edit:
        yield "argument editor: request", as_text(attempt.edit.request.messages[-1].get("content"))
        yield "argument editor: raw reply", step.editor or "(empty)"
        calls = zip(("before", "after "), map(write_call, edited_call(attempt) or ()), strict=False)
        yield "argument editor", "\n".join([f"{edit_outcome(attempt)}.", *map(" ".join, calls)])
    for call, result in call_results([attempt.turn]):
        yield f"result of {call.name[:40]}", f"Error: {result.error}" if result.error else as_text(result.output)


# goldcall compare


def echo_comparison(comparison: Comparison, show_all: bool) -> None:
    limit = None if show_all else _LIST_LIMIT
    echo(comparison_title(comparison))
    echo()
    echo_wrapped("\n".join(filter(None, [describe_difference(comparison), describe_dialogues_passed(comparison)])))
    _echo_changed_dialogues("Regressed", comparison.regressed_dialogues, limit, with_reasons=True)
    _echo_changed_dialogues("Fixed", comparison.fixed_dialogues, limit, with_reasons=False)
    for diff in comparison.diffs[:limit]:
        lines = diff.lines if show_all else diff.lines[:_DIFF_LIMIT]
        echo(f"\nChanged: {diff.name}{_truncation_note(len(lines), len(diff.lines))}")
        for line in lines:
            echo(f"  {line}", color=_DIFF_COLORS.get(line[:1]))
    if hidden := len(comparison.diffs) - len(comparison.diffs[:limit]):
        echo(f"\nOther texts that changed: {hidden}; --all lists all.")
    echo()
    for line in comparison_lines(comparison):
        echo_wrapped(line)
    if not show_all:
        echo("--all adds every metric of every group, and the changed steps.")
        return
    echo(f"\n{difference_table(comparison).to_text()}")
    a, b = comparison.a, comparison.b
    metric = comparison.item_metric if max(a.repeats, b.repeats) > 1 or comparison.item_metric != "accuracy" else None
    _echo_changed_steps("Fixed", comparison.fixed, worse_run=a.run, metric=metric)
    _echo_changed_steps("Regressed", comparison.regressed, worse_run=b.run, metric=metric)


def _echo_changed_dialogues(
    heading: str, changed: list[ChangedDialogue], limit: int | None, *, with_reasons: bool
) -> None:
    """Each is listed under its cause in the run where it is worse, the commonest cause first."""
    if not changed:
        return
    counts = Counter(change.cause for change in changed)
    shown = sorted(changed, key=lambda change: (-counts[change.cause], change.cause))[:limit]
    echo(f"\n{heading} dialogues: {len(changed)}{_truncation_note(len(shown), len(changed))}")
    for cause, changes in groupby(shown, key=lambda change: change.cause):
        echo_wrapped(f"{counts[cause]:>4}  {_shorten(cause) or 'No cause is stored'}")
        for change in changes:
            reason = f"  {_shorten(change.reason)}" if with_reasons and change.reason != cause else ""
            echo_wrapped(f"      {describe_changed_dialogue(change)}{reason}")


def _echo_changed_steps(heading: str, changed: list[ChangedItem], *, worse_run: str, metric: str | None) -> None:
    """`metric` adds a column of scores, for when a step can be partly right."""
    echo(f"\n{heading} in B: {len(changed)}")
    columns = {
        f"step in {worse_run}": [change.step for change in changed],
        "class": [change.error_class or "" for change in changed],
    }
    if metric:
        columns[metric] = [f"{change.a:.0%} → {change.b:.0%}" for change in changed]
    if columns := {name: cells for name, cells in columns.items() if any(cells)}:
        echo_table(list(columns), zip(*columns.values(), strict=True))
