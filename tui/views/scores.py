"""How a session is doing: the episode's score and the running score, each dialogue's status, and the header."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import RECORDING, is_finished, read_recording
from goldcall.dialogues import SEARCH, Attempt, AuxiliaryCall, Episode, Usage
from goldcall.reports.display import MODE_LABELS, drop_folder, format_count, format_value, is_percentage, suite_label
from goldcall.runs.totals import CHANGED_VERDICTS
from goldcall.scoring.calls import matched_gold_calls
from goldcall.scoring.free_running import count_progress
from goldcall.scoring.scorer import describe_end_state
from goldcall.scoring.summary import Summary
from goldcall.store import StepSummary

from ..session.edits import HUMAN
from ..session.session import Session
from .text import (
    format_model,
    format_short_model,
    heading,
    join_lines,
    left_and_right,
    one_line,
    progress_bar,
    safe_text,
    shorten_middle,
    status_symbol,
)
from .transcript import format_plan

_WORST_FIRST = ("wrong", "right", "unscored")
_BAR_WIDTH = 10
_ROUNDING = 1e-4  # of a summary's values


class _Score(NamedTuple):
    right: int
    total: int
    dialogues: int = 1


def _shown_author(session: Session) -> tuple[str, str]:
    """The model and format of the steps on screen, or else of the next step."""
    attempts = session.episode.attempts
    selected = [session.selected_attempt] if attempts else []
    authors = ((step.model, step.format) for step in (*selected, *reversed(attempts)) if step.model != HUMAN)
    return next(authors, (session.agent.model.name, session.agent.format.name))


def _running_score(session: Session) -> _Score:
    """The score over the dialogues visited, for the model, format and mode on screen. Trials do not count."""
    return _session_score(session) if session.suite.info.overall else _group_score(session)


def score_text(session: Session) -> Text:
    episode, rows = session.episode, episode_score_rows(session)
    if session.suite.info.finish and episode.dialogue.id in session.suite.by_id:
        return join_lines(rows)
    right, total, dialogues = _running_score(session)
    if total:
        scope = "All" if session.suite.info.overall else episode.dialogue.group
        rows.append(safe_text(f"{scope} {right}/{total} = {right / total:.0%}, {format_count(dialogues, 'dialogue')}"))
    if session.suite.info.provenance:
        rows.append(one_line(suite_label(session.suite.name, session.suite.info.provenance), "yellow"))
    models = {session.agent.model.name, *(attempt.model for attempt in episode.attempts)}
    if "gold" in models:
        rows.append(Text("gold is a scripted model", "yellow"))
    if RECORDING in models:
        rows.append(Text(f"A recording of {read_recording().model}", "yellow"))
    return join_lines(rows)


def episode_score_rows(session: Session) -> list[Text]:
    """The open episode's score, and then how it came out by the suite's own measure."""
    episode = session.episode
    if session.suite.info.finish and episode.dialogue.id in session.suite.by_id:
        return _score_without_gold(session)
    if not episode.dialogue.has_gold:
        return [heading("No gold, so no score")]
    right, total, _ = _episode_score(session, episode)
    if episode.edited:
        return [Text.assemble((f"{right}/{total} edited, not scored", "bold yellow"))]
    unit = "calls right" if episode.mode == "teacher" else "gold calls"
    if episode.dialogue.has_checks:
        unit = "calls and checks"
    rows = [Text.assemble((f"Score {right}/{total}", "bold"), f" {unit}")]
    made = [episode.dialogue.calls[index].name for index in matched_gold_calls(episode)]
    if episode.mode == "free" and SEARCH in made and right < len(made):
        rows.append(Text("A search counts once its tool is called.", "dim"))
    if outcome := session.suite.scorer.outcome(episode):
        rows.append(Text.assemble(status_symbol(outcome.status), safe_text(f" {outcome.reason}", limit=200)))
    elif episode.mode == "free" and is_finished(episode):
        if tables := describe_end_state(episode, session.suite.toolset(episode.dialogue)):
            rows.append(status_symbol("wrong") + safe_text(f" end state differs: {', '.join(tables)}"))
        else:
            rows.append(status_symbol("right") + Text(" end state matches gold"))
    return rows


def _episode_score(session: Session, episode: Episode) -> _Score:
    """Teacher-forced: right steps out of those scored. Free-running: gold calls made out of all."""
    if episode.mode == "free":
        return _Score(*count_progress(episode, session.suite.toolset(episode.dialogue)))
    statuses = [attempt.verdict.status for attempt in episode.attempts]
    return _Score(statuses.count("right"), len(statuses) - statuses.count("unscored"))


def _session_score(session: Session) -> _Score:
    """Of several branches, the newest counts."""
    mode, author = session.episode.mode, _shown_author(session)
    episodes = [episode for episode in _counted_episodes(session) if episode.mode == mode and episode.dialogue.has_gold]
    if mode == "free":
        scores = {
            episode.dialogue.id: _episode_score(session, episode)
            for episode in episodes
            if is_finished(episode) and all(_is_by(author, attempt) for attempt in episode.attempts)
        }.values()
        return _Score(sum(score.right for score in scores), sum(score.total for score in scores), len(scores))
    steps = {
        (attempt.dialogue, attempt.step): attempt.verdict.status == "right"
        for episode in episodes
        for attempt in episode.attempts
        if _is_by(author, attempt) and attempt.verdict.status != "unscored"
    }
    return _Score(sum(steps.values()), len(steps), len({dialogue for dialogue, _ in steps}))


def _group_score(session: Session) -> _Score:
    """Right dialogues out of those visited in the open dialogue's group, for a suite with no overall score."""
    author = _shown_author(session)
    outcomes = {
        episode.dialogue.id: outcome.status == "right"
        for episode in _counted_episodes(session)
        if episode.dialogue.group == session.episode.dialogue.group
        if (outcome := session.suite.scorer.outcome(episode)) and _is_by(author, episode.attempts[0])
    }
    return _Score(sum(outcomes.values()), len(outcomes), len(outcomes))


def _is_by(author: tuple[str, str], attempt: Attempt) -> bool:
    return (attempt.model, attempt.format) == author


def _counted_episodes(session: Session) -> list[Episode]:
    return [branch.episode for branch in session.branches_by_age if not (branch.episode.edited or branch.trial)]


def _score_without_gold(session: Session) -> list[Text]:
    if session.episode.edited:
        return [Text("Edited, not scored", "bold yellow")]
    first, *rest = session.suite.scorer.describe_scores(session.episode, session.agent.format) or ["No score yet"]
    return [heading(first), *map(safe_text, rest)]


def usage_text(attempts: Sequence[Attempt], auxiliary_calls: Sequence[AuxiliaryCall] = ()) -> Text:
    usages = [*(attempt.usage for attempt in attempts), *(call.reply.usage for call in auxiliary_calls)]
    total = reduce(Usage.plus, usages, Usage(cost=0.0))
    cost = "cost unknown"
    if total.cost is not None:
        cost = f"${total.cost:.4f}" if total.cost else "$0"
    seconds = sum(attempt.seconds for attempt in attempts)
    return Text(f"{total.input_tokens:,}→{total.output_tokens:,} tok · {cost} · {seconds:.1f} s", "dim")


def dialogue_statuses(steps: Iterable[StepSummary]) -> dict[str, str]:
    """Each dialogue's worst status among some stored steps."""
    statuses: dict[str, str] = {}
    for step in steps:
        statuses[step.dialogue] = min(step.status, statuses.get(step.dialogue, step.status), key=_WORST_FIRST.index)
    return statuses


def latest_episodes(session: Session) -> dict[str, Episode]:
    """By dialogue, the model's own episode that was last on screen in this mode. It gives the dialogue its status."""
    episodes = (branch.episode for branch in session.branches if not (branch.trial or branch.episode.edited))
    mode = session.episode.mode
    return {episode.dialogue.id: episode for episode in episodes if episode.attempts and episode.mode == mode}


def episode_status(session: Session, episode: Episode) -> str:
    """A verdict's status for an episode as a whole, or `started` if it is too early to tell."""
    outcome = session.suite.scorer.outcome(episode)
    if outcome and (outcome.status == "wrong" or (outcome.status == "right" and is_finished(episode))):
        return outcome.status
    if any(attempt.verdict.status == "wrong" for attempt in episode.attempts):
        return "wrong"
    if not is_finished(episode):
        return "started"
    right, total, _ = _episode_score(session, episode)
    return "wrong" if right < total else "right" if total else "unscored"


# The header


def draw_header(session: Session, position: int | None, width: int) -> RenderableType:
    """`position` is the open dialogue's index in the suite."""
    score, measure = _describe_score(session, width // 5)
    place = _place(session, position, width - score.cell_len - 2)
    agent = _agent(session, width // 3)
    notes = [note for note in (measure, one_line(session.suite.info.provenance, "yellow")) if note]
    while notes and agent.cell_len + sum(note.cell_len + 3 for note in notes) > width:
        del notes[0]
    return Group(left_and_right(place, score), left_and_right(agent, Text(" · ", "dim").join(notes)))


def _place(session: Session, position: int | None, width: int) -> Text:
    dialogue = session.episode.dialogue
    number = "" if position is None else f"  {position + 1:,} of {len(session.suite.dialogues):,}"
    place = one_line(shorten_middle(dialogue.id, width - len(number)), "bold") + Text(number, "dim not bold")
    for parent in filter(None, (dialogue.group, drop_folder(session.suite.name))):
        longer = Text.assemble(one_line(parent, "dim"), (" › ", "dim"), place)
        if longer.cell_len <= width:
            place = longer
    return place


def _agent(session: Session, name_width: int) -> Text:
    """Who wrote the transcript and, if that differs, who would take the next step."""
    episode, (model, format) = session.episode, _shown_author(session)
    name = format_model(model) if len(model) <= name_width else format_short_model(model)
    if session.settings.constrain and model == session.agent.model.name:
        name += " (constrained)"
    line = one_line(f"{name} · {format} · {_format_mode(episode)}")
    pairs = ((model, session.agent.model.name), (format, session.agent.format.name))
    if changed := [current for shown, current in pairs if shown != current]:
        line.append("  ").append(one_line(f"next: {' · '.join(changed)}", "yellow"))
    if session.breakpoints:
        line.append("  ").append(one_line(f"◆ {', '.join(session.breakpoints)}", "magenta"))
    return line


def _describe_score(session: Session, name_width: int) -> tuple[Text, Text]:
    """The score with its bar, and what it measures. It is the open run's, if there is one."""
    browser = session.browser
    name = one_line(f"Run {shorten_middle(browser.run.name, name_width)}" if browser else "This session", "bold")
    if browser and browser.is_batch:
        if browser.summary is None:
            return name, Text("scoring…", "dim")
        return _describe_summary(session, browser.summary, name)
    if browser:
        return name, Text("stepped by hand", "dim")
    right, total, dialogues = _running_score(session)
    if not total:
        return Text("No running score yet" if session.episode.dialogue.has_gold else "", "dim"), Text()
    scope = "" if session.suite.info.overall else f" of {session.episode.dialogue.group}"
    score = _with_bar(name, right / total, f"{right / total:.0%} ({right:,}/{total:,})")
    return score, one_line(format_count(dialogues, "dialogue") + scope, "dim")


def _describe_summary(session: Session, summary: Summary, name: Text) -> tuple[Text, Text]:
    in_group = (score for score in summary.headlines if score.group == session.episode.dialogue.group)
    score = summary.headline or next(in_group, None)
    if score is None or score.value is None or not score.n:
        return name, Text("no score", "dim")
    figure, right = format_value(score.metric, score.value), score.value * score.n
    if is_percentage(score.metric):
        is_count = score.metric.endswith("accuracy") and abs(score.value - round(right) / score.n) < _ROUNDING
        figure = f"{score.value:.0%} ({round(right):,}/{score.n:,})" if is_count else f"{score.value:.0%}"
    measure = score.metric if score.group == "all" else f"{score.metric} of {score.group}"
    # A retry or a change of mode puts other steps on screen than those that the score counts.
    ran = (summary.model or "", summary.format, MODE_LABELS[summary.mode])
    shown = (*_shown_author(session), MODE_LABELS[session.episode.mode])
    if differing := [part for part, other in zip(ran, shown, strict=True) if part != other]:
        name = Text.assemble(name, " ", one_line(f"({shorten_middle(', '.join(differing), 20)})", "yellow"))
    if any(note.startswith(CHANGED_VERDICTS) for note in summary.notes):  # the steps on screen are as logged
        measure += ", re-scored"
    return _with_bar(name, score.value, figure), one_line(measure + ("" if summary.complete else ", incomplete"), "dim")


def _with_bar(name: Text, share: float, figure: str) -> Text:
    return Text.assemble(name, "  ", progress_bar(share, _BAR_WIDTH, "green"), " ", (figure, "bold"))


def session_title(session: Session) -> Text:
    """The line shell's header: the dialogue and branch, and then the model, format and mode."""
    episode, settings = session.episode, session.settings
    place = [episode.dialogue.id, episode.dialogue.group, describe_branch(session)]
    model = format_model(settings.model) + (" (constrained)" if settings.constrain else "")
    agent = f"{model} · {session.agent.format.name} · {_format_mode(episode)}"
    return Text.assemble(heading(" · ".join(filter(None, place))), "  ", safe_text(agent))


def describe_branch(session: Session) -> str:
    """Empty if the dialogue has only one."""
    branches = session.sibling_branches
    return f"branch {branches.index(session.branch) + 1}/{len(branches)}" if len(branches) > 1 else ""


def _format_mode(episode: Episode) -> str:
    return format_plan(episode.plan) if episode.plan else MODE_LABELS[episode.mode]
