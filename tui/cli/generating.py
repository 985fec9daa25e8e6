"""Watching a generation to its end, and saying what came of it."""

import sys
from collections.abc import Mapping

import msgspec

from goldcall.dialogues import Progress
from goldcall.generate.config import DROP_REASONS
from goldcall.generate.output import GenerationReport
from goldcall.generate.pipeline import Generation

from ..loading import loading
from ..quoting import quote_command
from .interrupts import INTERRUPTED, Interruption, how_to_resume
from .output import progress_bar, say, say_json, say_table, warn

_COMMONEST = 5
_UNITS = {"domains": "domains", "apis": "domains have APIs", "dialogue": "dialogues kept"}


class Generating:
    def __init__(self, generation: Generation, as_json: bool) -> None:
        self._generation, self._as_json = generation, as_json

    def run(self) -> int:
        """The exit status."""
        interruption = Interruption(self._generation.stop, self._how_to_resume)
        report = interruption.run(self._watch())
        if left := self._generation.not_rolled_back:
            warn(f"{len(left)} live calls are not rolled back; the report lists them. The last is {left[-1]}")
        if interruption.came or not report:
            warn(interruption.last_words())
            return INTERRUPTED
        say_json(msgspec.to_builtins(report)) if self._as_json else _say_report(report)
        if report.complete:
            warn(f"To review them: {quote_command('goldcall', *report.open_with)}")
            return 0
        warn(f"{self._shortfall(report)}\n{self._how_to_resume()}")
        return 3

    async def _watch(self) -> GenerationReport:
        with progress_bar() as show:
            return await self._generation.run(lambda: self._show(show), loading(show))

    def _show(self, show: Progress) -> None:
        generation = self._generation
        if changes := generation.changes:
            generation.changes = []
            warn(f"Resuming, with changes that hold from here on: {'; '.join(changes)}.")
        journal, (done, total) = generation.journal, generation.progress
        parts = [f"{done}/{total} {_UNITS[generation.stage]}", f"{journal.drops[generation.stage].total()} dropped"]
        if generation.errors:
            parts.append(f"{len(generation.errors)} errored")
        if journal.answers:
            parts.append(_dollars(journal.usage.cost))
        show(", ".join(parts), done, total)

    def _shortfall(self, report: GenerationReport) -> str:
        generation = self._generation
        parts = [f"Incomplete: {report.kept} of {report.wanted} dialogues are kept.", generation.stop_reason]
        if generation.gave_up:
            parts.append("\nTry a stronger --model, edit the prompts (--write-prompts DIR), or raise --patience.")
        elif generation.errors:
            parts.append(f"The last error: {generation.errors[-1]}")
        return " ".join(filter(None, parts)).replace(" \n", "\n")

    def _how_to_resume(self) -> str:
        answers = self._generation.journal.answers
        return how_to_resume(answers, sys.argv[1:], msgspec.structs.asdict(self._generation.config))


def _say_report(report: GenerationReport) -> None:
    tries = report.kept + sum(report.dropped.values())
    share = f" ({report.kept / tries:.1%})" if tries else ""
    say(f"{report.out} · {report.origin}")
    say(f"Kept {report.kept} of {tries} dialogues{share}: {report.calls} calls, {report.searches} of them searches.")
    if report.domains.kept:
        say(f"Domains invented: {report.domains.kept}. APIs designed: {report.apis.kept}.")
    if report.kept:
        say("The calls were really run." if report.results == "run" else "The calls' results are model-written too.")
    stages = {"dialogues": report.dropped, "APIs": report.apis.dropped, "domains": report.domains.dropped}
    rows = [
        (what, str(count), reason, DROP_REASONS[reason])
        for what, each in stages.items()
        for reason, count in each.items()
    ]
    if rows:
        say()
        say_table(("Dropped", "n", "Reason", ""), rows, right=("n",))
    if spread := [(what, str(len(counts)), _commonest(counts)) for what, counts in report.spread.items() if counts]:
        say()
        say_table(("Spread", "n", "Dialogues"), spread, right=("n",))
    if report.agents:
        say()
        headings = ("Agent", "Model", "Answers", "Tokens in", "Tokens out", "Cost")
        figures = {
            agent: (f"{each.answers:,}", f"{each.usage.input_tokens:,}", f"{each.usage.output_tokens:,}")
            for agent, each in report.agents.items()
        }
        lines = (
            (agent, ", ".join(each.models), *figures[agent], _dollars(each.usage.cost))
            for agent, each in report.agents.items()
        )
        say_table(headings, lines, right=headings[2:])
    say()
    if (cost := report.usage["cost"]) is None:
        say("The cost is unknown; --price gives one to the answers from here on.")
    else:
        each = (
            "" if report.cost_per_dialogue is None else f", or ${report.cost_per_dialogue:.5f} for each dialogue kept"
        )
        say(f"It cost {_dollars(cost)}{each}.")
    say(f"Checked for overlap with {', '.join(report.checked_against)}.")
    for note in report.notes:
        say(note)


def _commonest(counts: Mapping[str, int]) -> str:
    shown = [f"{name} {count}" for name, count in list(counts.items())[:_COMMONEST]]
    return ", ".join(shown + ["…"] * (len(counts) > _COMMONEST))


def _dollars(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.4f}"
