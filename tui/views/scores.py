"""How a session is doing: its title line, a step's verdict beside the gold calls, the score so far and token usage."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import is_finished
from goldcall.dialogues import Attempt, AuxiliaryCall, Call, Episode, ToolCalls, Usage, split_reasoning
from goldcall.reports.display import MODE_LABELS, suite_label
from goldcall.scoring.free_running import count_progress, matched_gold_calls
from goldcall.scoring.scorer import describe_end_state, with_actual_gold_ids

from ..session.edits import HUMAN
from ..session.session import Session
from .text import (
    divider,
    equal_columns,
    format_call,
    format_count,
    format_json,
    format_model,
    heading,
    highlight_differences,
    join_lines,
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


def scored_call(attempt: Attempt, gold: Call) -> Call | None:
    """The attempt's call to gold's tool. Among parallel calls, the verdict's differences show which was scored."""
    calls = attempt.turn.calls if isinstance(attempt.turn, ToolCalls) else ()
    candidates = [call for call in calls if call.name == gold.name]
    for call in candidates:
        if all(call.arguments.get(found.argument) == found.given for found in attempt.verdict.differences):
            return call
    return candidates[0] if candidates else None


def _compare_arguments(attempt: Attempt, gold: Call) -> Iterator[RenderableType]:
    if (call := scored_call(attempt, gold)) is None:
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


class _Fraction(NamedTuple):
    right: int
    total: int
    dialogues: int = 1


def score_text(session: Session) -> Text:
    episode = session.episode
    if session.suite.info.finish and episode.dialogue.id in session.suite.by_id:
        return _score_without_gold(session)
    rows = _episode_rows(session)
    right, total, dialogues = _session_score(session) if session.suite.info.overall else _group_score(session)
    if total:
        scope = "All" if session.suite.info.overall else episode.dialogue.group
        rows.append(safe_text(f"{scope} {right}/{total} = {right / total:.0%}, {format_count(dialogues, 'dialogue')}"))
    if session.suite.info.provenance:
        rows.append(one_line(suite_label(session.suite.name, session.suite.info.provenance), "yellow"))
    if "gold" in {session.agent.model.name, *(attempt.model for attempt in episode.attempts)}:
        rows.append(Text("gold is a scripted model", "yellow"))
    return join_lines(rows)


def _episode_rows(session: Session) -> list[Text]:
    episode = session.episode
    if not episode.dialogue.has_gold:
        return [heading("No gold, so no score")]
    right, total, _ = _episode_score(session, episode)
    if episode.edited:
        return [Text.assemble((f"{right}/{total} edited, not scored", "bold yellow"))]
    unit = "calls right" if episode.mode == "teacher" else "gold calls"
    rows = [Text.assemble((f"Score {right}/{total}", "bold"), f" {unit}")]
    if outcome := session.suite.scorer.outcome(episode):
        rows.append(status_symbol(outcome.status) + safe_text(f" {outcome.reason}", limit=200))
    elif episode.mode == "free" and is_finished(episode):
        if tables := describe_end_state(episode, session.suite.toolset(episode.dialogue)):
            rows.append(status_symbol("wrong") + safe_text(f" end state differs: {', '.join(tables)}"))
        else:
            rows.append(status_symbol("right") + Text(" end state matches gold"))
    return rows


def _episode_score(session: Session, episode: Episode) -> _Fraction:
    """Teacher-forced: right steps out of those scored. Free-running: gold calls made out of all."""
    if episode.mode == "free":
        return _Fraction(*count_progress(episode, session.suite.toolset(episode.dialogue)))
    statuses = [attempt.verdict.status for attempt in episode.attempts]
    return _Fraction(statuses.count("right"), len(statuses) - statuses.count("unscored"))


def _session_score(session: Session) -> _Fraction:
    """The total over the dialogues visited with the current model, format and mode. The newest branch counts."""
    mode = session.settings.mode
    episodes = [episode for episode in _unedited(session) if episode.mode == mode and episode.dialogue.has_gold]
    if mode == "free":
        scores = {
            episode.dialogue.id: _episode_score(session, episode)
            for episode in episodes
            if is_finished(episode) and all(map(session.is_by_current_agent, episode.attempts))
        }.values()
        return _Fraction(sum(score.right for score in scores), sum(score.total for score in scores), len(scores))
    steps = {
        (attempt.dialogue, attempt.step): attempt.verdict.status == "right"
        for episode in episodes
        for attempt in episode.attempts
        if session.is_by_current_agent(attempt) and attempt.verdict.status != "unscored"
    }
    return _Fraction(sum(steps.values()), len(steps), len({dialogue for dialogue, _ in steps}))


def _group_score(session: Session) -> _Fraction:
    """Right dialogues out of those visited in the open dialogue's group, for a suite with no overall score."""
    outcomes = {
        episode.dialogue.id: outcome.status == "right"
        for episode in _unedited(session)
        if episode.dialogue.group == session.episode.dialogue.group
        if (outcome := session.suite.scorer.outcome(episode)) and session.is_by_current_agent(episode.attempts[0])
    }
    return _Fraction(sum(outcomes.values()), len(outcomes), len(outcomes))


def _unedited(session: Session) -> list[Episode]:
    return [branch.episode for branch in session.branches_by_age if not branch.episode.edited]


def _score_without_gold(session: Session) -> Text:
    if session.episode.edited:
        return Text("Edited, not scored", "bold yellow")
    first, *rest = session.suite.scorer.describe_scores(session.episode, session.agent.format) or ["No score yet"]
    return join_lines([heading(first), *map(one_line, rest)])


def judge_replies_text(calls: Sequence[AuxiliaryCall]) -> Text:
    rows = []
    for call in calls:
        note = ", cut off by the token limit" if call.reply.cut_off else ""
        rows += [divider(f"{call.model} {call.key}{note}"), safe_text(split_reasoning(call.reply.text)[1])]
    return join_lines(rows or ["The judge was not asked: the rules alone decide this episode."])


def usage_text(attempts: Sequence[Attempt], auxiliary_calls: Sequence[AuxiliaryCall] = ()) -> Text:
    usages = [*(attempt.usage for attempt in attempts), *(call.reply.usage for call in auxiliary_calls)]
    total = reduce(Usage.plus, usages, Usage(cost=0.0))
    cost = "cost unknown"
    if total.cost is not None:
        cost = f"${total.cost:.4f}" if total.cost else "$0"
    seconds = sum(attempt.seconds for attempt in attempts)
    return Text(f"{total.input_tokens:,}→{total.output_tokens:,} tok · {cost} · {seconds:.1f} s", "dim")
