"""Attempts side by side: the branches of a dialogue, and the steps of a /try before and after."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.dialogues import Attempt

from ..session.branches import Branch
from ..session.session import Session
from ..session.trial import Retry
from .step_pages import raw_reply_text
from .text import equal_columns, format_model, heading, join_lines, safe_text
from .verdicts import step_heading

_OUTCOMES = {
    ("wrong", "right"): "fixed",
    ("right", "wrong"): "regressed",
    ("wrong", "wrong"): "still wrong",
    ("right", "right"): "still right",
}
_OUTCOME_ORDER = [*_OUTCOMES.values(), "no longer scored", "no answer"]
_OUTCOME_STYLES = {"fixed": "bold green", "regressed": "bold red"}


def format_author(attempt: Attempt) -> str:
    return f"{format_model(attempt.model)} · {attempt.format}"


def branch_columns(session: Session, branches: Sequence[Branch]) -> RenderableType:
    """A column for each branch, and a row for each step at which they differ."""
    table = equal_columns(*(_branch_heading(session, branch) for branch in branches))
    columns = [{attempt.step: attempt for attempt in branch.episode.attempts} for branch in branches]
    shared = []
    for step in sorted({step for column in columns for step in column}):
        attempts = [column.get(step) for column in columns]
        if all(attempt == attempts[0] for attempt in attempts):
            shared.append(str(step + 1))
        else:
            table.add_row(*(_attempt_cell(attempt, session.show_gold) if attempt else Text() for attempt in attempts))
    return Group(Text(f"The same in all: step {', '.join(shared)}", "dim"), table) if shared else table


def format_trial_counts(retries: Sequence[Retry]) -> str:
    outcomes = [_outcome(retry) for retry in retries]
    return ", ".join(f"{outcomes.count(name)} {name}" for name in dict.fromkeys([*_OUTCOMES.values(), *outcomes]))


def trial_page(retries: Sequence[Retry], show_gold: bool) -> RenderableType:
    def sort_key(retry: Retry) -> tuple[int, str, int]:
        return _OUTCOME_ORDER.index(_outcome(retry)), retry.before.dialogue, retry.before.step

    parts: list[RenderableType] = [heading(format_trial_counts(retries))]
    for retry in sorted(retries, key=sort_key):
        outcome, before = _outcome(retry), retry.before
        style = _OUTCOME_STYLES.get(outcome, "bold")
        parts.append(safe_text(f"\n{outcome}: {before.dialogue}#{before.step + 1}", style))
        if retry.after and outcome != "still right":
            table = equal_columns("", "", show_header=False)
            table.add_row(_attempt_cell(before, show_gold), _attempt_cell(retry.after, show_gold))
            parts.append(table)
    return Group(*parts)


def _branch_heading(session: Session, branch: Branch) -> str:
    name = f"Branch {session.sibling_branches.index(branch) + 1}"
    if branch is session.branch:
        name += " (open)"
    return f"{name}, edited" if branch.episode.edited else name


def _outcome(retry: Retry) -> str:
    if retry.after is None:
        return "no answer"
    return _OUTCOMES.get((retry.before.verdict.status, retry.after.verdict.status), "no longer scored")


def _attempt_cell(attempt: Attempt, show_gold: bool) -> Text:
    rows = [step_heading(attempt), safe_text(format_author(attempt), "cyan"), raw_reply_text(attempt, 600)]
    if show_gold and attempt.verdict.status == "wrong":
        rows.append(safe_text(attempt.verdict.reason, "dim", 400))
    return join_lines([*rows, ""])
