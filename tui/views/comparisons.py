"""Attempts beside each other: branches, and a trial's before and after."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.dialogues import Attempt

from ..bench.session import Line
from ..bench.trial import Retried
from ..bench.workbench import Workbench
from .details import raw_reply
from .text import columns, heading, lines, plain, verdict_name

_OUTCOMES = {
    ("wrong", "right"): "mended",
    ("right", "wrong"): "broken",
    ("wrong", "wrong"): "still wrong",
    ("right", "right"): "still right",
}


def author(attempt: Attempt) -> str:
    return f"{attempt.model}{' (scripted)' * (attempt.model == 'gold')} · {attempt.format}"


def side_by_side(bench: Workbench, shown: Sequence[Line]) -> RenderableType:
    """Branches in columns, from the step at which they part."""
    names = [
        f"Branch {bench.branches.index(line) + 1}{' (open)' * (line is bench.line)}{', edited' * line.episode.edited}"
        for line in shown
    ]
    table = columns(*names)
    by_step = [{attempt.step: attempt for attempt in line.episode.attempts} for line in shown]
    shared = []
    for step in sorted({step for each in by_step for step in each}):
        attempts = [each.get(step) for each in by_step]
        if all(attempt == attempts[0] for attempt in attempts):
            shared.append(str(step + 1))
        else:
            table.add_row(*(_cell(attempt, bench.show_gold) if attempt else Text() for attempt in attempts))
    return Group(Text(f"The same in all: step {', '.join(shared)}", "dim"), table) if shared else table


def outcome(each: Retried) -> str:
    if each.after is None:
        return "no answer"
    return _OUTCOMES.get((each.before.verdict.status, each.after.verdict.status), "no longer scored")


def trial_line(retried: Sequence[Retried]) -> str:
    found = [outcome(each) for each in retried]
    names = dict.fromkeys([*_OUTCOMES.values(), *found])
    return ", ".join(f"{found.count(name)} {name}" for name in names)


def trial(retried: Sequence[Retried], show_gold: bool) -> RenderableType:
    order = [*_OUTCOMES.values(), "no longer scored", "no answer"]
    parts: list[RenderableType] = [heading(trial_line(retried))]
    for each in sorted(retried, key=lambda each: (order.index(outcome(each)), each.before.dialogue, each.before.step)):
        style = {"mended": "bold green", "broken": "bold red"}.get(outcome(each), "bold")
        parts.append(plain(f"\n{outcome(each)}: {each.before.dialogue}#{each.before.step + 1}", style))
        if each.after and outcome(each) != "still right":
            table = columns("", "", show_header=False)
            table.add_row(_cell(each.before, show_gold), _cell(each.after, show_gold))
            parts.append(table)
    return Group(*parts)


def _cell(attempt: Attempt, show_gold: bool) -> Text:
    title = Text.assemble(heading(f"Step {attempt.step + 1} "), verdict_name(attempt.verdict))
    reason = [plain(attempt.verdict.reason, "dim", 400)] if show_gold and attempt.verdict.status == "wrong" else []
    return lines([title, plain(author(attempt), "cyan"), raw_reply(attempt, 600), *reason, ""])
