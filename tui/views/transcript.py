"""An episode as the blocks of a transcript, the TUI's entries that hold them, and a backtracking search as a tree."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import (
    all_attempts,
    answers_user,
    dropped_at,
    exchange_numbers,
    gives_up,
    gold_turn_index,
    is_exhausted,
    is_finished,
    list_said_turns,
    search_hits,
)
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Attempt,
    Call,
    Episode,
    ParseError,
    SearchPlan,
    ToolCalls,
    ToolResult,
    Turn,
    UserTurn,
    split_reasoning,
)
from goldcall.reports.display import format_count
from goldcall.scoring.summary import edit_outcome, edited_call

from .code import WrappedCode
from .text import (
    attempt_label,
    code_text,
    format_call,
    format_result,
    has_failed_call,
    highlight_differences,
    join_lines,
    labelled_rows,
    left_and_right,
    one_line,
    safe_text,
)

_BLOCK_LIMIT = 3000  # characters
_EDIT_LIMIT = 600
_MAX_CALLS_SHOWN = 20
_MAX_TREE_INDENT = 16
_ORIGIN_LABELS = {
    "agent": "as recorded",
    "cache": "cached",
    "real": "real server",
    "simulator": "simulated",
    "miss": "not cached",
    "down": "API down",
    "lost": "live, outcome unknown",
    "after rollback": "live, after a rollback",
    "declined": "not allowed",
}

_SPEAKER_LABELS = {"model": "simulated", "if_asked": "if asked", "person": "you"}
Fold = Literal["folded", "shortened", "whole"]

_SHORT_LENGTH = 240  # characters of a thought or a result
_SHORT_LINES = 6
_LABEL_WIDTH = 10
_LABELS = {"unreadable": "Wrote", "editor": "Edited"}


class Block(NamedTuple):
    kind: Literal["user", "thought", "editor", "search", "call", "result", "reply", "unreadable", "gold", "note"]
    body: Text
    badge: Text | None = None
    """The step's verdict, or where a result or a user turn came from."""
    attempt: int | None = None
    """The index of the attempt that it belongs to."""
    call: int = 0
    """The index of its call in that attempt."""
    turn: int | None = None
    """For a user block, the turn's index: in the dialogue if teacher-forced, and otherwise in `list_said_turns`."""
    failed: bool = False
    """Whether it is a result that is an error."""


def transcript_blocks(episode: Episode, show_gold: bool = True) -> list[Block]:
    if episode.mode == "teacher":
        return list(_teacher_forced_blocks(episode, show_gold))
    return list(_free_running_blocks(episode))


def backtrack_note(episode: Episode, index: int) -> Block | None:
    """A note to put before attempt `index`, if the search dropped other tries at that step."""
    if count := len(dropped_at(episode, index)):
        dropped = format_count(count, "dropped try", "dropped tries")
        return _note(f"Back at step {index + 1}, after {dropped}. /tree shows all.")
    return None


def argument_edit_text(attempt: Attempt) -> Text:
    """What the argument editor did and, if it changed anything, the call before and after."""
    rows = [safe_text(f"{edit_outcome(attempt)}.", "dim")]
    if calls := edited_call(attempt):
        old, new = (format_call(call)[:_EDIT_LIMIT] for call in calls)
        before, after = highlight_differences(old, new, ("yellow", "cyan"))
        rows += [Text.assemble(("before ", "bold"), before), Text.assemble(("after  ", "bold"), after)]
    return join_lines(rows)


def _free_running_blocks(episode: Episode) -> Iterator[Block]:
    numbers, user_blocks = exchange_numbers(episode), defaultdict[int, list[Block]](list)
    for index, said in enumerate(list_said_turns(episode)):
        user_blocks[said.steps_before].append(_user_block(said.turn, index))
    yield from user_blocks[0]
    for index, attempt in enumerate(episode.attempts):
        if note := backtrack_note(episode, index):
            yield note
        yield from _attempt_blocks(attempt, index)
        if numbers[index] < numbers[index + 1] and not answers_user(attempt.turn) and not attempt.verdict.closes:
            yield _note(f"No reply after {episode.limit} steps, so the user goes on.")
        yield from user_blocks[index + 1]
    if episode.user != "script" and episode.unscripted.get(numbers[-1]) == ():
        yield _note("The conversation has reached its limit.")
    if is_exhausted(episode):
        yield _note("The search has reached its limits with no answer.")


def _teacher_forced_blocks(episode: Episode, show_gold: bool) -> Iterator[Block]:
    """Gold turns appear where the model sees them: between the steps, and after each step that was not right."""
    dialogue = episode.dialogue
    attempt_of_turn = {dialogue.steps[attempt.step]: index for index, attempt in enumerate(episode.attempts)}
    for turn_index, turn in enumerate(dialogue.turns[: None if is_finished(episode) else gold_turn_index(episode)]):
        if isinstance(turn, UserTurn):
            yield _user_block(turn, turn_index)
        elif (index := attempt_of_turn.get(turn_index)) is None:
            yield Block("gold", _gold_text(turn))
        else:
            attempt = episode.attempts[index]
            yield from _attempt_blocks(attempt, index)
            edited = isinstance(turn, ToolCalls) and turn.results[0].origin == "edited"
            if edited or (show_gold and attempt.verdict.status != "right"):
                yield Block("gold", _gold_text(turn), attempt=index)


def _attempt_blocks(attempt: Attempt, index: int) -> Iterator[Block]:
    turn = attempt.turn
    badge = Text.assemble((f"step {attempt.step + 1} ", "dim"), attempt_label(attempt))
    if isinstance(turn, ParseError):
        rows = [_body(turn.text), _body(turn.reason, "red")] if turn.text.strip() else [safe_text(turn.reason)]
        yield Block("unreadable", join_lines(rows), badge, index)
        return
    thoughts = (attempt.reply.reasoning or split_reasoning(attempt.reply.text)[0], turn.thought)
    if thought := "\n".join(text.strip() for text in thoughts if text.strip()):
        yield Block("thought", _body(thought, "dim italic"), attempt=index)
    if isinstance(turn, AssistantMessage):
        yield Block("reply", _body(turn.text), badge, index)
        return
    if attempt.edit:
        yield Block("editor", argument_edit_text(attempt), attempt=index)
    for number, (call, result) in enumerate(zip(turn.calls[:_MAX_CALLS_SHOWN], turn.results, strict=False)):
        call_badge = badge if number == 0 else None
        if call.name == SEARCH and search_hits(call, result) and result.origin != "edited":
            yield Block("search", _search_text(call, result), call_badge, index, number)
        else:
            failed = result.error is not None
            body = code_text(format_result(result)) if result.error is None else _body(result.error, "red")
            yield Block("call", code_text(format_call(call)), call_badge, index, number)
            yield Block("result", body, _origin_badge(result), index, number, failed=failed)
    if len(turn.calls) > _MAX_CALLS_SHOWN:
        yield _note(f"{len(turn.calls) - _MAX_CALLS_SHOWN:,} more calls are not shown.", index)


def _body(text: str, style: str = "") -> Text:
    return safe_text(text, style, _BLOCK_LIMIT)


def _note(text: str, attempt: int | None = None) -> Block:
    return Block("note", Text(text, "dim"), attempt=attempt)


def _user_block(turn: UserTurn, index: int) -> Block:
    label = _SPEAKER_LABELS.get(turn.by)
    badge = Text(f"{label}, leaves" if turn.leaves else label, "yellow") if label else None
    return Block("user", _body(turn.text), badge, turn=index)


def _origin_badge(result: ToolResult) -> Text | None:
    if result.origin in ("sandbox", "recorded"):
        return None
    colour = "cyan" if result.origin in ("cache", "real", "live") else "yellow"
    return safe_text(_ORIGIN_LABELS.get(result.origin, result.origin), colour)


def _search_text(call: Call, result: ToolResult) -> Text:
    found: list[dict[str, Any]] = result.output if isinstance(result.output, list) else [result.output]
    rows = [_body(str(call.arguments.get("keywords")))]
    for rank, hit in enumerate(found, 1):
        name = safe_text(hit["name"], "bold")
        if "score" in hit:
            rows.append(Text.assemble(f"{rank}. ", name, (f"  {hit['score']}", "dim")))
        else:
            rows.append(Text.assemble("+  ", name, ("  for the token", "dim")))
    return join_lines(rows)


def _gold_text(turn: Turn) -> Text:
    if not isinstance(turn, ToolCalls):
        return _body(turn.text, "dim")
    call, result = turn.calls[0], turn.results[0]
    outcome = ", ".join(search_hits(call, result)) or format_result(result)
    note = " (edited)" if result.origin == "edited" else ""
    return join_lines([_body(format_call(call), "dim"), safe_text(f"→ {outcome}{note}", "dim", 300)])


# In the TUI, an entry for each user turn, and one for each step with all of its blocks


class Entry(NamedTuple):
    blocks: tuple[Block, ...]
    attempt: Attempt | None

    @property
    def kind(self) -> str:
        return "step" if self.attempt else self.blocks[0].kind

    @property
    def calls(self) -> int:
        return max(block.call for block in self.blocks) + 1

    @property
    def is_long(self) -> bool:
        return any(_shorten(block) is not block.body for block in self.blocks)


def transcript_entries(episode: Episode, show_gold: bool) -> list[Entry]:
    entries = []
    for index, blocks in groupby(transcript_blocks(episode, show_gold), lambda block: block.attempt):
        if index is None:
            entries += [Entry((block,), None) for block in blocks]
        else:
            entries.append(Entry(tuple(blocks), episode.attempts[index]))
    return entries


def draw_entry(entry: Entry, fold: Fold, selected_call: int | None = None) -> RenderableType:
    if fold == "folded":
        return Group(_folded_line(entry))  # Textual would wrap a bare Text
    if entry.kind == "note":
        return entry.blocks[0].body
    rows = []
    for block in entry.blocks:
        is_marked = entry.calls > 1 and block.call == selected_call and block.kind in ("call", "search")
        indent = "▸ " if is_marked else "  " if entry.attempt else ""
        rows.append((Text(indent) + _label(block), _draw_body(block, fold)))
    table = labelled_rows(*rows, label_width=_LABEL_WIDTH)
    if entry.attempt is None:
        return table
    seconds = f"{entry.attempt.seconds:.1f} s" if entry.attempt.seconds >= 0.05 else ""
    return Group(left_and_right(_step_title(entry.attempt), Text(seconds, "dim")), table)


def draw_pending_step(attempt: Attempt) -> RenderableType:
    """A step that a breakpoint stopped before its calls ran."""
    rows: list[tuple[str, RenderableType]]
    if isinstance(turn := attempt.turn, ToolCalls):
        rows = [("  Call", WrappedCode(code_text(format_call(call)))) for call in turn.calls[:_MAX_CALLS_SHOWN]]
    else:
        rows = [("  Reply", safe_text(turn.text, limit=_SHORT_LENGTH))]
    table = labelled_rows(*rows, label_width=_LABEL_WIDTH)
    return Group(Text(f"{attempt.step + 1} ◆ paused, not yet run", "bold magenta"), table)


def _step_title(attempt: Attempt) -> Text:
    title = Text.assemble(f"{attempt.step + 1} ", attempt_label(attempt))
    title.stylize("bold")
    return title


def _folded_line(entry: Entry) -> Text:
    block = next((block for block in entry.blocks if block.kind != "thought"), entry.blocks[0])
    body = block.body[:_SHORT_LENGTH]
    body.plain = body.plain.replace("\n", " ")
    title = _step_title(entry.attempt) if entry.attempt else _label(block)
    return Text.assemble(title, (" ▸ ", "dim"), body, no_wrap=True, overflow="ellipsis")


def _label(block: Block) -> Text:
    if block.failed:
        return Text("Error", "red")
    return Text(_LABELS.get(block.kind, block.kind.capitalize()), "bold blue" if block.kind == "user" else "dim")


def _draw_body(block: Block, fold: Fold) -> RenderableType:
    body = _shorten(block) if fold == "shortened" else block.body
    if block.kind in ("result", "user") and block.badge:
        body = Text.assemble(block.badge, " ", body)
    if block.kind == "gold" and "\n→ " in body.plain:
        call, *_, result = body.split("\n")
        result.no_wrap, result.overflow = True, "ellipsis"
        return Group(WrappedCode(call), result)
    return WrappedCode(body) if block.kind in ("call", "result") and not block.failed else body


def _shorten(block: Block) -> Text:
    length = len("\n".join(block.body.plain[:_SHORT_LENGTH].split("\n")[:_SHORT_LINES]))
    if block.kind not in ("thought", "result") or len(block.body) <= length + _SHORT_LENGTH // 4:
        return block.body
    return block.body[:length].append("… ").append("Space shows all", "dim italic")


# The search tree


def format_plan(plan: SearchPlan) -> str:
    return f"dfs width {plan.tries}" if plan.strategy == "dfs" else f"react@{plan.tries}"


def tree_title(episode: Episode) -> str:
    assert episode.plan
    title = f"{format_plan(episode.plan)}: {format_count(len(all_attempts(episode)), 'try', 'tries')}"
    return f"{title}, no answer" if is_exhausted(episode) else title


def tree_rows(episode: Episode, selected: Attempt | None = None) -> list[Text]:
    """A numbered row for each try. Only a fork indents, so a long chain fits a narrow pane. Dropped tries are dim."""
    attempts, kept = all_attempts(episode), set(map(id, episode.attempts))
    number_width = len(str(len(attempts)))
    rows, indents = [], {0: ""}
    for index, attempt in enumerate(attempts):
        if _has_sibling(attempt, attempts[index + 1 :]):
            connector, child_indent = "├ ", "│ "
        elif _has_sibling(attempt, attempts[:index][::-1]):
            connector, child_indent = "└ ", "  "
        else:
            connector = child_indent = ""
        indent = indents.get(attempt.step, "")
        indents[attempt.step + 1] = indent + child_indent
        prefix = indent + connector
        if len(prefix) > _MAX_TREE_INDENT:
            prefix = f"…{prefix[1 - _MAX_TREE_INDENT :]}"
        pointer, style = ("▸", "bold") if attempt is selected else (" ", "" if id(attempt) in kept else "dim")
        row = Text(f"{index + 1:>{number_width}}{pointer}{prefix}", no_wrap=True, overflow="ellipsis")
        rows.append(row.append(_try_symbol(attempt)).append(one_line(_describe_try(attempt), style)))
    return rows


def _has_sibling(attempt: Attempt, neighbours: list[Attempt]) -> bool:
    """Whether `neighbours`, nearest first, has another try at the same step under the same parent."""
    return next((other.step for other in neighbours if other.step <= attempt.step), None) == attempt.step


def _try_symbol(attempt: Attempt) -> Text:
    if attempt.verdict.status == "wrong":
        return Text("✗ ", "red")
    if gives_up(attempt.turn):
        return Text("↩ ", "yellow")
    if has_failed_call(attempt):
        return Text("! ", "red")
    return Text("■ ", "green") if answers_user(attempt.turn) else Text("• ")


def _describe_try(attempt: Attempt) -> str:
    turn = attempt.turn
    if isinstance(turn, ParseError):
        return f"not parsed: {turn.text}"
    if gives_up(turn):
        return "gave up"
    if not isinstance(turn, ToolCalls):
        return f"answer: {turn.text}"
    if answers_user(turn):
        return f"answer: {turn.calls[-1].arguments.get('final_answer', '')}"
    return ", ".join(map(format_call, turn.calls))
