"""The step that is paused at a breakpoint, beside the gold step."""

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import backtrack
from goldcall.dialogues import AssistantTurn, ToolCalls

from ..session.branches import PendingStep
from ..session.edits import next_gold_turn
from ..session.session import Session
from .code import WrappedCode
from .scores import gold_call_for, labelled_rows
from .text import code_text, format_call, heading, highlight_differences, safe_text, verdict_label

_LIMIT = 1500  # characters


def pending_details(session: Session) -> RenderableType:
    assert session.pending
    attempt = session.pending.attempt
    given = _format_turn(attempt.turn)
    title, verdict = heading(f"Step {attempt.step + 1}, pending"), attempt.verdict
    is_scored = session.pending.has_preview and verdict.status != "unscored"
    rows: list[RenderableType] = [Text.assemble(title, ": would be ", verdict_label(verdict)) if is_scored else title]
    if session.show_gold and (gold := _format_gold(session, session.pending)):
        is_right = is_scored and verdict.status == "right"  # what differs is then no mistake
        texts = (code_text(gold), code_text(given)) if is_right else highlight_differences(gold, given)
        labels = (Text("gold  ", "dim"), Text("model ", "dim"))
        rows.append(labelled_rows(*zip(labels, map(WrappedCode, texts), strict=True)))
    else:
        rows.append(safe_text(given))
    if is_scored and session.show_gold:
        rows.append(safe_text(verdict.reason, limit=1000))
    return Group(*rows)


def _format_gold(session: Session, pending: PendingStep) -> str:
    if call := gold_call_for(session, pending.attempt):
        return format_call(call)[:_LIMIT]
    turn = next_gold_turn(backtrack(session.episode), session.suite)
    return _format_turn(turn) if turn else ""


def _format_turn(turn: AssistantTurn) -> str:
    return ("\n".join(map(format_call, turn.calls)) if isinstance(turn, ToolCalls) else turn.text)[:_LIMIT]
