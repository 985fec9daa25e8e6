"""The session's title line, the gold calls, and one step's verdict."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import is_finished
from goldcall.dialogues import Attempt, Call, Episode, ToolCalls
from goldcall.reports.display import MODE_LABELS
from goldcall.scoring.free_running import matched_gold_calls
from goldcall.scoring.scorer import with_actual_gold_ids

from ..session.edits import HUMAN
from ..session.session import Session
from .text import (
    equal_columns,
    format_call,
    format_json,
    format_model,
    heading,
    highlight_differences,
    one_line,
    safe_text,
    status_symbol,
    verdict_label,
)
from .transcript import format_plan

_MAX_ARGUMENTS_SHOWN = 30
_VALUE_LIMIT = 400  # characters


def session_title(session: Session) -> Text:
    """The dialogue and branch, and then the model, format and mode."""
    episode, settings = session.episode, session.settings
    place = [episode.dialogue.id, episode.dialogue.group]
    if len(branches := session.sibling_branches) > 1:
        place.append(f"branch {branches.index(session.branch) + 1}/{len(branches)}")
    model = format_model(settings.model) + (" (constrained)" if settings.constrain else "")
    mode = format_plan(episode.plan) if episode.plan else MODE_LABELS[episode.mode]
    agent = f"{model} · {session.agent.format.name} · {mode}"
    return Text.assemble(heading(" · ".join(filter(None, place))), "  ", safe_text(agent))


def gold_call_rows(episode: Episode, current: int | None) -> list[Text]:
    """A row for each gold call: made, missed, or still to come. An arrow points at `current`."""
    made = matched_gold_calls(episode)
    missed = {attempt.verdict.gold for attempt in episode.attempts if attempt.verdict.status == "wrong"}
    over = episode.mode == "free" and is_finished(episode)
    rows = []
    for index, call in enumerate(episode.dialogue.calls):
        if index in made:
            symbol = status_symbol("right")
        else:
            symbol = status_symbol("wrong") if index in missed or over else Text("○", "dim")
        row = Text.assemble(symbol, "▸" if index == current else " ", no_wrap=True, overflow="ellipsis")
        rows.append(row.append(one_line(format_call(call), "bold" if index == current else "")))
    return rows


def step_heading(attempt: Attempt) -> Text:
    return Text.assemble(heading(f"Step {attempt.step + 1} "), verdict_label(attempt.verdict))


def verdict_details(session: Session, index: int) -> RenderableType:
    """A step's verdict and its reason, its arguments beside the gold call's, and the likely causes."""
    attempt = session.episode.attempts[index]
    parts: list[RenderableType] = [step_heading(attempt)]
    if session.show_gold:
        parts.append(safe_text(attempt.verdict.reason, limit=1000))
        if gold := gold_call_for(session, attempt):
            parts += _compare_arguments(attempt, gold)
    parts += cause_rows(session, index)
    parts += [safe_text(note, "yellow") for note in attempt.reply.notes]
    return Group(*parts)


def cause_rows(session: Session, index: int) -> list[Text]:
    return [
        Text.assemble(("Likely cause: ", "bold yellow"), safe_text(f"{cause.explanation} {cause.advice}"))
        for cause in session.likely_causes(index)
    ]


def gold_call_for(session: Session, attempt: Attempt) -> Call | None:
    """The gold call that an attempt was scored against."""
    dialogue = with_actual_gold_ids(session.episode, session.suite.toolset(session.episode.dialogue)).dialogue
    calls, index = dialogue.calls, attempt.verdict.gold
    return calls[index] if index is not None and index < len(calls) else None


def _scored_call(attempt: Attempt, gold: Call) -> Call | None:
    """The attempt's call to gold's tool. Among parallel calls, the verdict's differences show which was scored."""
    calls = attempt.turn.calls if isinstance(attempt.turn, ToolCalls) else ()
    candidates = [call for call in calls if call.name == gold.name]
    for call in candidates:
        if all(call.arguments.get(found.argument) == found.given for found in attempt.verdict.differences):
            return call
    return candidates[0] if candidates else None


def _compare_arguments(attempt: Attempt, gold: Call) -> Iterator[RenderableType]:
    if (call := _scored_call(attempt, gold)) is None:
        yield Text.assemble(("gold ", "bold"), safe_text(format_call(gold), limit=600))
        return
    differing = {difference.argument for difference in attempt.verdict.differences}
    names = sorted({**gold.arguments, **call.arguments}, key=lambda name: name not in differing)
    if names:
        yield equal_columns("gold", HUMAN if attempt.model == HUMAN else "model")
    for name in names[:_MAX_ARGUMENTS_SHOWN]:
        expected, given = (
            format_json(side[name]) if name in side else "(none)" for side in (gold.arguments, call.arguments)
        )
        row = equal_columns("", "", show_header=False)
        if name in differing and attempt.verdict.status == "wrong":
            yield one_line(f"≠ {name}", "red")
            row.add_row(*highlight_differences(expected[:_VALUE_LIMIT], given[:_VALUE_LIMIT]))
        else:
            yield one_line(f"{'=' if expected == given else '≈'} {name}", "dim")
            row.add_row(safe_text(expected, "dim", _VALUE_LIMIT), safe_text(given, "dim", _VALUE_LIMIT))
        yield row
