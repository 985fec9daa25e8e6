"""How a session is doing: its title line, a step's verdict beside the gold calls, the score so far and token usage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from goldcall.agent import RECORDING, exchange_numbers, exchanges, is_finished, read_recording
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Attempt,
    AuxiliaryCall,
    Call,
    Episode,
    ReplyChecks,
    ToolCalls,
    Usage,
    split_reasoning,
)
from goldcall.reports.display import MODE_LABELS, suite_label
from goldcall.scoring.calls import matched_gold_calls
from goldcall.scoring.external import with_actual_gold_ids
from goldcall.scoring.free_running import count_progress
from goldcall.scoring.scorer import describe_end_state

from ..session.edits import HUMAN
from ..session.session import Session
from .code import WrappedCode
from .text import (
    attempt_label,
    code_text,
    divider,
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


def gold_call_rows(episode: Episode, current: int | None, breakpoints: Sequence[str] = ()) -> list[RenderableType]:
    """A row for each gold call: made, missed, or still to come. An arrow points at `current`."""
    made = matched_gold_calls(episode)
    missed = {attempt.verdict.gold for attempt in episode.attempts if attempt.verdict.status == "wrong"}
    over = episode.mode == "free" and is_finished(episode)
    rows: list[RenderableType] = []
    for index, call in enumerate(episode.dialogue.calls):
        status = "right" if index in made else "wrong" if index in missed or over else "waiting"
        pointer = ("▸", "bold") if index == current else ("◆" if call.name in breakpoints else " ", "magenta")
        marks = Text.assemble(status_symbol(status), pointer)
        rows.append(labelled_rows((marks, WrappedCode(code_text(format_call(call))))))
    return rows


def check_rows(episode: Episode) -> list[RenderableType]:
    """A row for each of the dialogue's checks: passed, failed, or not yet decided."""
    dialogue, rows = episode.dialogue, list[tuple[str, str]]()
    failed = {kind for attempt in episode.attempts for kind in attempt.verdict.failed_checks}
    so_far = "right" if episode.attempts and is_finished(episode) else "waiting"
    for index, checks in dialogue.reply_checks.items():
        if description := _describe_checks(checks):
            rows.append((_reply_status(episode, index), f"reply: {description}"))
    if dialogue.forbid:
        rows.append(("wrong" if "forbid" in failed else so_far, f"forbid: {', '.join(dialogue.forbid)}"))
    if dialogue.ordered and episode.mode == "free":
        rows.append(("wrong" if "order" in failed else so_far, "in this order"))
    if dialogue.allow:
        rows.append(("unscored", f"allow: {', '.join(dialogue.allow)}"))
    return [labelled_rows((status_symbol(status) + Text(" "), safe_text(text, limit=500))) for status, text in rows]


def _describe_checks(checks: ReplyChecks) -> str:
    parts = [f"contains “{text}”" for text in checks.contains]
    parts += [f"not “{text}”" for text in checks.not_contains]
    parts += [f"regex {pattern}" for pattern in checks.regex]
    return ", ".join([*parts, f"rubric “{checks.rubric}”"] if checks.rubric else parts)


def _reply_status(episode: Episode, index: int) -> str:
    """How the model did on the checks of the gold turn at `index`."""
    dialogue = episode.dialogue
    if episode.mode == "teacher":
        attempts = [attempt for attempt in episode.attempts if dialogue.steps[attempt.step] == index]
    else:
        exchange = len(exchanges(replace(dialogue, turns=dialogue.turns[: index + 1]))) - 1
        numbered = zip(exchange_numbers(episode), episode.attempts, strict=False)
        attempts = [attempt for number, attempt in numbered if number == exchange]
    if any("reply" in attempt.verdict.failed_checks for attempt in attempts):
        return "wrong"
    if not attempts or not isinstance(attempts[-1].turn, AssistantMessage):
        return "waiting"
    return "unscored" if attempts[-1].verdict.undecided else "right"


def labelled_rows(*rows: tuple[Text, RenderableType]) -> Table:
    table = Table.grid(expand=True)
    table.add_column(width=max(label.cell_len for label, _ in rows), no_wrap=True)
    table.add_column(ratio=1, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def step_heading(attempt: Attempt) -> Text:
    return Text.assemble(heading(f"Step {attempt.step + 1} "), attempt_label(attempt))


def verdict_details(session: Session, index: int) -> RenderableType:
    """A step's verdict and its reason, its arguments beside the gold call's, and its cause."""
    attempt = session.episode.attempts[index]
    # The reason of a step that follows from another names that step, so the title gives its own error.
    title = attempt_label(replace(attempt, verdict=replace(attempt.verdict, follows=None)))
    title.stylize("bold")
    sections: list[list[RenderableType]] = [[title]]
    if session.show_gold:
        comparison: list[RenderableType] = []
        if gold := gold_call_for(session, attempt):
            comparison = [*_compare_arguments(attempt, gold)]
        elif reply := _gold_reply(session.episode, index):
            comparison = [Text("Gold reply", "dim"), safe_text(reply, limit=3000)]
        cause: list[RenderableType] = [*cause_rows(session, index)]
        if attempt.verdict.differences and comparison:  # the reason says the same at more length, so it goes last
            sections = [[title, *comparison], cause, [safe_text(attempt.verdict.reason, "dim", 1000)]]
        else:
            sections = [[title, safe_text(attempt.verdict.reason, limit=1000)], cause, comparison]
    sections.append([*_verdict_notes(attempt), *(safe_text(note, "yellow") for note in attempt.reply.notes)])
    return Group(*[part for section in sections if section for part in (Text(), *section)][1:])


def _verdict_notes(attempt: Attempt) -> Iterator[Text]:
    if not attempt.verdict.certain:
        yield Text("Uncertain: a guess about free text decided this. /judge MODEL settles it.", "yellow")


def _gold_reply(episode: Episode, index: int) -> str:
    """What gold says where the model's step is a reply, or should have been one."""
    dialogue, attempt = episode.dialogue, episode.attempts[index]
    if episode.mode == "teacher":
        turns = [dialogue.turns[dialogue.steps[attempt.step]]]
    elif isinstance(attempt.turn, AssistantMessage) and episode.user == "script" and not attempt.answer:
        number = exchange_numbers(episode)[index]
        turns = [turn for exchange in exchanges(dialogue)[number : number + 1] for turn in exchange.gold]
    else:
        return ""
    return next((turn.text for turn in reversed(turns) if isinstance(turn, AssistantMessage)), "")


def cause_rows(session: Session, index: int) -> list[Text]:
    if (cause := session.likely_cause(index)) is None:
        return []
    rows = [Text.assemble(("Likely cause: ", "bold yellow"), safe_text(f"{cause.text}."))]
    if cause.count > 1:
        others = format_count(cause.count - 1, "more step of this run has", "more steps of this run have")
        rows.append(Text(f"{others} this cause.", "bold"))
    return [*rows, safe_text(cause.suggestion.text)] if cause.suggestion else rows


def gold_call_for(session: Session, attempt: Attempt) -> Call | None:
    """The gold call that an attempt was scored against."""
    dialogue = with_actual_gold_ids(session.episode, session.suite.toolset(session.episode.dialogue)).dialogue
    calls, index = dialogue.calls, attempt.verdict.gold
    return calls[index] if index is not None and index < len(calls) else None


def scored_call(attempt: Attempt, gold: Call) -> Call | None:
    """The call to gold's tool that the verdict is about. Among parallel calls, only its differences show which."""
    calls = attempt.turn.calls if isinstance(attempt.turn, ToolCalls) else ()
    if len(calls) > 1 and attempt.verdict.status == "wrong" and not attempt.verdict.differences:
        return None
    candidates = [call for call in calls if call.name == gold.name]
    for call in candidates:
        if all(call.arguments.get(found.argument) == found.given for found in attempt.verdict.differences):
            return call
    return candidates[0] if candidates else None


def _compare_arguments(attempt: Attempt, gold: Call) -> Iterator[RenderableType]:
    if (call := scored_call(attempt, gold)) is None:
        yield labelled_rows((Text("gold  ", "dim"), WrappedCode(code_text(format_call(gold), 600))))
        return
    differing = {difference.argument for difference in attempt.verdict.differences}
    names = sorted({**gold.arguments, **call.arguments}, key=lambda name: name not in differing)
    rows, identical = [], []
    for name in names[:_MAX_ARGUMENTS_SHOWN]:
        expected, given = (
            format_json(side[name]) if name in side else "(none)" for side in (gold.arguments, call.arguments)
        )
        if name in differing and attempt.verdict.status == "wrong":
            rows.append((one_line(f"≠ {name}", "red"), *_highlight_values(expected, given)))
        elif expected == given:
            identical.append(name)
        else:
            values = (safe_text(value, "dim", _VALUE_LIMIT) for value in (expected, given))
            rows.append((one_line(f"≈ {name}", "cyan"), next(values), next(values)))
    if rows:
        yield _ArgumentDiff(HUMAN if attempt.model == HUMAN else "model", rows)
    if identical:
        yield safe_text(f"= {', '.join(identical)}", "dim")


def _highlight_values(expected: str, given: str) -> tuple[Text, Text]:
    """Long values are cut, and begin shortly before their first difference."""
    pairs = enumerate(zip(expected, given, strict=False))
    first = next((index for index, (left, right) in pairs if left != right), min(len(expected), len(given)))
    if first > _VALUE_LIMIT // 2:
        expected, given = (f"…{value[first - _VALUE_LIMIT // 10 :]}" for value in (expected, given))
    expected, given = (value[:_VALUE_LIMIT] + "…" if value[_VALUE_LIMIT:] else value for value in (expected, given))
    return highlight_differences(expected, given)


@dataclass(frozen=True)
class _ArgumentDiff:
    """Gold's values beside the model's or, where a row would wrap, above them."""

    author: str
    rows: Sequence[tuple[Text, Text, Text]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        rows = [(Text(), Text("gold", "dim"), safe_text(self.author, "dim")), *self.rows]
        widths = (max(cell.cell_len for cell in column) for column in zip(*rows, strict=True))
        if sum(widths) + 4 <= options.max_width:
            table = Table.grid(padding=(0, 2))
            for row in rows:
                table.add_row(*row)
            yield table
            return
        for name, expected, given in self.rows:
            yield name
            yield labelled_rows((Text("  gold ", "dim"), expected), (safe_text(f"  {self.author} ", "dim"), given))


class Tally(NamedTuple):
    right: int
    total: int
    dialogues: int = 1


def shown_author(session: Session) -> tuple[str, str]:
    """The model and format of the steps on screen, or else of the next step."""
    attempts = session.episode.attempts
    selected = [session.selected_attempt] if attempts else []
    authors = ((step.model, step.format) for step in (*selected, *reversed(attempts)) if step.model != HUMAN)
    return next(authors, (session.agent.model.name, session.agent.format.name))


def running_score(session: Session) -> Tally:
    """The score over the dialogues visited, for the model, format and mode on screen. Trials do not count."""
    return _session_score(session) if session.suite.info.overall else _group_score(session)


def score_text(session: Session) -> Text:
    episode, rows = session.episode, episode_score_rows(session)
    if session.suite.info.finish and episode.dialogue.id in session.suite.by_id:
        return join_lines(rows)
    right, total, dialogues = running_score(session)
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
    right, total, _ = episode_score(session, episode)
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


def episode_score(session: Session, episode: Episode) -> Tally:
    """Teacher-forced: right steps out of those scored. Free-running: gold calls made out of all."""
    if episode.mode == "free":
        return Tally(*count_progress(episode, session.suite.toolset(episode.dialogue)))
    statuses = [attempt.verdict.status for attempt in episode.attempts]
    return Tally(statuses.count("right"), len(statuses) - statuses.count("unscored"))


def _session_score(session: Session) -> Tally:
    """Of several branches, the newest counts."""
    mode, author = session.episode.mode, shown_author(session)
    episodes = [episode for episode in _counted_episodes(session) if episode.mode == mode and episode.dialogue.has_gold]
    if mode == "free":
        scores = {
            episode.dialogue.id: episode_score(session, episode)
            for episode in episodes
            if is_finished(episode) and all(_is_by(author, attempt) for attempt in episode.attempts)
        }.values()
        return Tally(sum(score.right for score in scores), sum(score.total for score in scores), len(scores))
    steps = {
        (attempt.dialogue, attempt.step): attempt.verdict.status == "right"
        for episode in episodes
        for attempt in episode.attempts
        if _is_by(author, attempt) and attempt.verdict.status != "unscored"
    }
    return Tally(sum(steps.values()), len(steps), len({dialogue for dialogue, _ in steps}))


def _group_score(session: Session) -> Tally:
    """Right dialogues out of those visited in the open dialogue's group, for a suite with no overall score."""
    author = shown_author(session)
    outcomes = {
        episode.dialogue.id: outcome.status == "right"
        for episode in _counted_episodes(session)
        if episode.dialogue.group == session.episode.dialogue.group
        if (outcome := session.suite.scorer.outcome(episode)) and _is_by(author, episode.attempts[0])
    }
    return Tally(sum(outcomes.values()), len(outcomes), len(outcomes))


def _is_by(author: tuple[str, str], attempt: Attempt) -> bool:
    return (attempt.model, attempt.format) == author


def _counted_episodes(session: Session) -> list[Episode]:
    return [branch.episode for branch in session.branches_by_age if not (branch.episode.edited or branch.trial)]


def _score_without_gold(session: Session) -> list[Text]:
    if session.episode.edited:
        return [Text("Edited, not scored", "bold yellow")]
    first, *rest = session.suite.scorer.describe_scores(session.episode, session.agent.format) or ["No score yet"]
    return [heading(first), *map(safe_text, rest)]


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
