"""Where a session stands: the header's two lines, and each dialogue's status."""

from collections import defaultdict

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import is_finished
from goldcall.dialogues import Episode
from goldcall.reports.display import MODE_LABELS, format_value, is_percentage
from goldcall.runs.totals import CHANGED_VERDICTS
from goldcall.scoring.summary import Summary

from ..session.session import Session
from .scores import episode_score, running_score, shown_author
from .text import format_count, format_model, format_short_model, left_and_right, one_line, progress_bar, shorten_middle
from .transcript import format_plan

_BAR_WIDTH = 10
_ROUNDING = 1e-4  # of a summary's values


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
    for parent in filter(None, (dialogue.group, session.suite.name)):
        longer = Text.assemble(one_line(parent, "dim"), (" › ", "dim"), place)
        if longer.cell_len <= width:
            place = longer
    return place


def _agent(session: Session, name_width: int) -> Text:
    """Who wrote the transcript and, if that differs, who would take the next step."""
    episode, (model, format) = session.episode, shown_author(session)
    name = format_model(model) if len(model) <= name_width else format_short_model(model)
    if session.settings.constrain and model == session.agent.model.name:
        name += " (constrained)"
    mode = format_plan(episode.plan) if episode.plan else MODE_LABELS[episode.mode]
    line = one_line(f"{name} · {format} · {mode}")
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
    right, total, dialogues = running_score(session)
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
    shown = (*shown_author(session), MODE_LABELS[session.episode.mode])
    if differing := [part for part, other in zip(ran, shown, strict=True) if part != other]:
        name = Text.assemble(name, " ", one_line(f"({shorten_middle(', '.join(differing), 20)})", "yellow"))
    if any(note.startswith(CHANGED_VERDICTS) for note in summary.notes):  # the steps on screen are as logged
        measure += ", re-scored"
    return _with_bar(name, score.value, figure), one_line(measure + ("" if summary.complete else ", incomplete"), "dim")


def _with_bar(name: Text, share: float, figure: str) -> Text:
    return Text.assemble(name, "  ", progress_bar(share, _BAR_WIDTH, "green"), " ", (figure, "bold"))


def stored_statuses(session: Session) -> dict[str, str]:
    """Each dialogue's status in the open run."""
    by_dialogue = defaultdict(set)
    for step in session.browser.steps if session.browser else ():
        by_dialogue[step.dialogue].add(step.status)
    order = ("wrong", "right", "unscored")
    return {dialogue: min(statuses, key=order.index) for dialogue, statuses in by_dialogue.items()}


def episode_status(session: Session, episode: Episode) -> str:
    """A verdict's status for an episode as a whole, or `started` if it is too early to tell."""
    outcome = session.suite.scorer.outcome(episode)
    if outcome and (outcome.status == "wrong" or (outcome.status == "right" and is_finished(episode))):
        return outcome.status
    if any(attempt.verdict.status == "wrong" for attempt in episode.attempts):
        return "wrong"
    if not is_finished(episode):
        return "started"
    right, total, _ = episode_score(session, episode)
    return "wrong" if right < total else "right" if total else "unscored"
