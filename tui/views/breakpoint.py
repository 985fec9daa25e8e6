"""The step that is paused at a breakpoint, beside the gold step."""

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import backtrack
from goldcall.dialogues import AssistantTurn, ToolCalls

from ..session.breakpoints import PendingStep
from ..session.edits import next_gold_turn
from ..session.session import Session
from .scores import gold_call_for
from .text import equal_columns, format_call, heading, highlight_differences, safe_text, verdict_label

_LIMIT = 1500  # characters


def pending_details(session: Session) -> RenderableType:
    assert session.pending
    attempt = session.pending.attempt
    given = _format_turn(attempt.turn)
    parts: list[RenderableType] = [heading(f"Step {attempt.step + 1}, pending")]
    if session.pending.has_preview and attempt.verdict.status != "unscored":
        reason = safe_text(f" {attempt.verdict.reason}" if session.show_gold else "", limit=1000)
        parts.append(Text.assemble("Would be ", verdict_label(attempt.verdict), ".", reason))
    if session.show_gold and (gold := _format_gold(session, session.pending)):
        table = equal_columns("gold", "model")
        table.add_row(*highlight_differences(gold, given))
        return Group(*parts, table)
    return Group(*parts, safe_text(given))


def _format_gold(session: Session, pending: PendingStep) -> str:
    if call := gold_call_for(session, pending.attempt):
        return format_call(call)[:_LIMIT]
    turn = next_gold_turn(backtrack(session.episode), session.suite)
    return _format_turn(turn) if turn else ""


def _format_turn(turn: AssistantTurn) -> str:
    return ("\n".join(map(format_call, turn.calls)) if isinstance(turn, ToolCalls) else turn.text)[:_LIMIT]
