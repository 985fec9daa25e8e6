"""A step beside gold: the gold calls and checks, the verdict with its arguments and cause, and a pending step."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from goldcall.agent import backtrack, exchange_numbers, exchanges, is_finished
from goldcall.dialogues import AssistantMessage, Attempt, Call, Episode, ReplyChecks, ToolCalls
from goldcall.reports.display import format_count
from goldcall.scoring.calls import matched_gold_calls
from goldcall.scoring.external import with_actual_gold_ids

from ..session.branches import PendingStep
from ..session.edits import HUMAN, next_gold_turn
from ..session.session import Session
from .code import WrappedCode
from .text import (
    VALUE_LIMIT,
    ByWidth,
    attempt_label,
    code_text,
    common_length,
    format_call,
    format_json,
    format_turn,
    heading,
    highlight_differences,
    labelled_rows,
    one_line,
    safe_text,
    status_symbol,
    verdict_label,
)

_MAX_ARGUMENTS_SHOWN = 30
_UNCERTAIN = "Uncertain: a guess about free text decided this. /judge MODEL settles it."
_PENDING_LIMIT = 1500  # characters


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
    notes = [] if attempt.verdict.certain else [_UNCERTAIN]
    sections.append([safe_text(note, "yellow") for note in (*notes, *attempt.reply.notes)])
    return Group(*[part for section in sections if section for part in (Text(), *section)][1:])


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
    if not session.show_gold or (cause := session.likely_cause(index)) is None:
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


def format_argument(call: Call, name: str) -> str:
    return format_json(call.arguments[name]) if name in call.arguments else "(none)"


def _compare_arguments(attempt: Attempt, gold: Call) -> Iterator[RenderableType]:
    if (call := scored_call(attempt, gold)) is None:
        yield labelled_rows(("gold  ", WrappedCode(code_text(format_call(gold), 600))))
        return
    differing, rows, identical = {found.argument for found in attempt.verdict.differences}, [], []
    names = sorted({**gold.arguments, **call.arguments}, key=lambda name: name not in differing)
    for name in names[:_MAX_ARGUMENTS_SHOWN]:
        expected, given = format_argument(gold, name), format_argument(call, name)
        if name in differing and attempt.verdict.status == "wrong":
            rows.append((one_line(f"≠ {name}", "red"), *_highlight_values(expected, given)))
        elif expected == given:
            identical.append(name)
        else:
            label = one_line(f"≈ {name}", "cyan")
            rows.append((label, safe_text(expected, "dim", VALUE_LIMIT), safe_text(given, "dim", VALUE_LIMIT)))
    if rows:
        yield _argument_table(HUMAN if attempt.model == HUMAN else "model", rows)
    if identical:
        yield safe_text(f"= {', '.join(identical)}", "dim")


def _highlight_values(expected: str, given: str) -> tuple[Text, Text]:
    """Long values are cut, and begin shortly before their first difference."""
    if (same := common_length(expected, given)) > VALUE_LIMIT // 2:
        expected, given = (f"…{value[same - VALUE_LIMIT // 10 :]}" for value in (expected, given))
    expected, given = (value[:VALUE_LIMIT] + "…" if value[VALUE_LIMIT:] else value for value in (expected, given))
    return highlight_differences(expected, given)


def _argument_table(author: str, rows: Sequence[tuple[Text, Text, Text]]) -> ByWidth:
    """Gold's values beside the author's or, where a row would wrap, above them."""
    titles = (Text(), Text("gold", "dim"), Text(author, "dim"))
    beside, above = Table.grid(padding=(0, 2)), list[RenderableType]()
    beside.add_row(*titles)
    for name, expected, given in rows:
        beside.add_row(name, expected, given)
        above += [name, labelled_rows(("  gold ", expected), (f"  {author} ", given))]
    widths = (max(cell.cell_len for cell in column) for column in zip(titles, *rows, strict=True))
    return ByWidth(sum(widths) + 4, beside, Group(*above))


def pending_details(session: Session, pending: PendingStep) -> RenderableType:
    """The step that is paused at a breakpoint, beside the gold step."""
    attempt, verdict = pending.attempt, pending.attempt.verdict
    title, given = heading(f"Step {attempt.step + 1}, pending"), format_turn(attempt.turn)[:_PENDING_LIMIT]
    is_scored = verdict.status != "unscored"
    rows: list[RenderableType] = [Text.assemble(title, ": would be ", verdict_label(verdict)) if is_scored else title]
    if session.show_gold and (gold := _format_pending_gold(session, attempt)[:_PENDING_LIMIT]):
        is_right = verdict.status == "right"  # what differs is then no mistake
        texts = (code_text(gold), code_text(given)) if is_right else highlight_differences(gold, given)
        rows.append(labelled_rows(("gold  ", WrappedCode(texts[0])), ("model ", WrappedCode(texts[1]))))
    else:
        rows.append(safe_text(given))
    if is_scored and session.show_gold:
        rows.append(safe_text(verdict.reason, limit=1000))
    return Group(*rows)


def _format_pending_gold(session: Session, attempt: Attempt) -> str:
    if call := gold_call_for(session, attempt):
        return format_call(call)
    turn = next_gold_turn(backtrack(session.episode), session.suite)
    return format_turn(turn) if turn else ""
