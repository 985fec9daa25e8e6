"""The score of the open episode and of the session so far, a judge's replies, and token usage."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from rich.text import Text

from goldcall.agent import is_finished, split_reasoning
from goldcall.dialogues import Attempt, AuxiliaryCall, Episode, Usage
from goldcall.reports.display import suite_label
from goldcall.scoring.free_running import count_progress
from goldcall.scoring.scorer import describe_end_state

from ..session.session import Session
from .text import divider, format_count, heading, join_lines, one_line, safe_text, status_symbol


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
    right, total, _ = _episode_score(episode)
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


def _episode_score(episode: Episode) -> _Fraction:
    """Teacher-forced: right steps out of those scored. Free-running: gold calls made out of all."""
    if episode.mode == "free":
        return _Fraction(*count_progress(episode))
    statuses = [attempt.verdict.status for attempt in episode.attempts]
    return _Fraction(statuses.count("right"), len(statuses) - statuses.count("unscored"))


def _session_score(session: Session) -> _Fraction:
    """The total over the dialogues visited with the current model, format and mode. The newest branch counts."""
    mode = session.settings.mode
    episodes = [episode for episode in _unedited(session) if episode.mode == mode and episode.dialogue.has_gold]
    if mode == "free":
        scores = {
            episode.dialogue.id: _episode_score(episode)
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
