"""What `goldcall show` prints for people."""

import json
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from goldcall.agent import write_call
from goldcall.batch.summary import edit_outcome, edited_call
from goldcall.dialogues import Attempt, Episode, ToolCalls, UserError, did_you_mean
from goldcall.reports.analysis import Analysis, item_scores, mean_by_metric
from goldcall.reports.display import format_counts, format_value, low_scores_table
from goldcall.reports.judged import Judged
from goldcall.reports.report import Report
from goldcall.reports.steps import Step, StepDetail, find_steps

from ..quoting import quote_command
from .output import say, say_json, say_table
from .summary import say_overview, say_prose

_WORST = 10


def say_report(report: Report, everything: bool, data: str | None) -> None:
    say_overview(report.summary, errors=False)
    say(f"Run: {report.run.name}")
    analysis = report.analysis
    options = [*["--rules", "original"] * (analysis.rules == "original"), *(["--data", data] if data else [])]
    command = quote_command("goldcall", "show", report.run.name, *options)
    if shortfalls := report.low_scores():
        _say_shortfalls(report.summary.metric, shortfalls, None if everything else _WORST)
        say(f"\nOne dialogue:  {command} --step {quote_command(shortfalls[0][0])}")
    if analysis.wrong:
        _say_classes(analysis)
        _say_apis(analysis, None if everything else _WORST)
        _say_examples(analysis, None if everything else 1)
        say(f"\nOne step:    {command} --step {quote_command(analysis.classes[0].examples[0].step)}")
        say(f"One class:   {command} --error {analysis.classes[0].error_class}")
        say(f"In the TUI:  {quote_command('goldcall', '--open', report.run.name)}")
    if not report.summary.complete:
        say(f"Unanswered:  {command} --error unanswered")


def _say_shortfalls(metric: str, shortfalls: list[tuple[str, str, float]], most: int | None) -> None:
    table = low_scores_table(metric, shortfalls[:most])
    cut = f" (the first {most}; --all lists all)" * (len(table.rows) < len(shortfalls))
    say(f"\nShort of full marks: {len(shortfalls)}{cut}\n")
    say(table.to_text())


def _say_classes(analysis: Analysis) -> None:
    say(f"\nWrong steps by class{f' ({analysis.rules} rules)' if analysis.rules else ''}\n")
    rows = ([row.error_class, str(row.count), f"{row.share:.1%}", row.meaning] for row in analysis.classes if row.count)
    say_table(["class", "steps", "share", "meaning"], rows, right=["steps", "share"])


def _say_apis(analysis: Analysis, most: int | None) -> None:
    failing = [row for row in analysis.apis if row.causes or row.right < row.n]
    shown = failing[:most] if most else analysis.apis
    if not shown:
        return
    say("\nBy API" + f" (the worst {most} of {len(failing)}; --all lists all)" * (len(shown) < len(failing)) + "\n")
    rows = ([row.api, f"{row.right}/{row.n}", format_counts(row.causes, most and 2)] for row in shown)
    say_table(["API", "right", "what went wrong"], rows, right=["right"])


def _say_examples(analysis: Analysis, most: int | None) -> None:
    say("\nExamples\n")
    for row in analysis.classes:
        for example in row.examples[:most]:
            _say_entry(example.step, row.error_class, example.reason)


def _say_entry(step: str, verdict: str, reason: str) -> None:
    say(f"{step}  {verdict}")
    say_prose(f"  {textwrap.shorten(reason, 400, placeholder='…')}")


def say_failures(report: Report, error: str | None, api: str | None, as_json: bool) -> None:
    analysis = report.analysis
    _check("class", error, [*(row.error_class for row in analysis.classes), "unanswered"])
    _check("API", api, [row.api for row in analysis.apis])
    failed = (step for step in report.steps() if step.status in ("wrong", "unanswered"))
    steps = (step for step in failed if error in (None, step.error_class or step.status) and api in (None, step.api))
    _say_steps(steps, as_json)


def _check(kind: str, name: str | None, known: list[str]) -> None:
    if name is not None and name not in known:
        hint = did_you_mean(name, known) or f" It has {', '.join(known)}."
        raise UserError(f"This run has no {kind} called {name}.{hint}")


def _say_steps(steps: Iterable[Step], as_json: bool) -> None:
    if as_json:
        say_json([msgspec.structs.asdict(step) for step in steps])
        return
    step = None
    for step in steps:
        _say_entry(step.ref, step.error_class or step.status, step.reason)
    if step is None:
        say("No such steps.")


def say_step(judged: Judged, reference: str, as_json: bool) -> None:
    episode, steps, found = find_steps(judged, reference)
    if found is None:
        _say_steps((each.step for each in steps), as_json)
    elif as_json:
        say_json(msgspec.structs.asdict(found.step) | {"attempt": msgspec.to_builtins(found.attempt)})
    else:
        say(f"{found.step.ref} of {judged.run.name}")
        _say_sections(_sections(found, judged.rules))
    if not as_json and found in (None, *steps[-1:]) and judged.run.suite.metric != "accuracy":
        _say_sections(_ending(judged, episode))


def _say_sections(sections: Iterable[tuple[str, str]]) -> None:
    for heading, text in sections:
        say(f"\n── {heading} ".ljust(61, "─") + f"\n{text}")


def _ending(judged: Judged, episode: Episode) -> Iterator[tuple[str, str]]:
    if scores := mean_by_metric(item_scores(judged, episode)):
        yield (
            "the dialogue's scores",
            "\n".join(f"{name} {format_value(name, value)}" for name, value in scores.items()),
        )
    if outcome := judged.run.suite.outcome(episode):
        yield "outcome", f"{outcome.status}: {outcome.reason}"
    if episode.findings:
        yield "findings", _text(episode.findings)


def _sections(found: StepDetail, rules: str | None) -> Iterator[tuple[str, str]]:
    step, attempt = found
    if attempt:
        yield from _exchange(attempt, step)
    yield "gold", step.gold or "(no call is due)"
    verdict = step.status + f", {step.error_class}" * bool(step.error_class)
    yield f"verdict ({rules} rules)" if rules else "verdict", f"{verdict}: {step.reason}"


def _exchange(attempt: Attempt, step: Step) -> Iterator[tuple[str, str]]:
    request, reply = attempt.request, attempt.reply
    for message in request.messages:
        rest = {key: value for key, value in message.items() if key not in ("role", "content")}
        parts = [message.get("content"), rest]
        yield f"request: {message.get('role')}", "\n".join(_text(part) for part in parts if part)
    if request.tools:
        yield "request: tools", "\n".join(map(_text, request.tools))
    if request.settings:
        yield "request: settings", _text(request.settings)
    if reply.reasoning:
        yield "reasoning", reply.reasoning
    yield "raw reply" + " (cut off)" * reply.cut_off, step.reply or "(empty)"
    if attempt.edit:
        yield "argument editor: request", _text(attempt.edit.request.messages[-1].get("content"))
        yield "argument editor: raw reply", step.editor or "(empty)"
        calls = zip(("before", "after "), map(write_call, edited_call(attempt) or ()), strict=False)
        yield "argument editor", "\n".join([f"{edit_outcome(attempt)}.", *map(" ".join, calls)])
    if isinstance(attempt.turn, ToolCalls):
        for call, result in zip(attempt.turn.calls, attempt.turn.results, strict=True):
            yield f"result of {call.name[:40]}", f"Error: {result.error}" if result.error else _text(result.output)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
