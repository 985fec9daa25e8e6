"""The transcript as the TUI draws it: one entry for each user turn, and one for each step with all of its blocks."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from goldcall.dialogues import Attempt, Episode, ToolCalls

from .code import WrappedCode
from .text import attempt_label, code_text, format_call, left_and_right, safe_text
from .transcript import MAX_CALLS_SHOWN, Block, transcript_blocks

Fold = Literal["folded", "shortened", "whole"]

_SHORT_LENGTH = 240  # characters of a thought or a result
_SHORT_LINES = 6
_LABEL_WIDTH = 8
_LABELS = {"unreadable": "Wrote", "editor": "Edited"}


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
    table = _new_table()
    for block in entry.blocks:
        is_marked = entry.calls > 1 and block.call == selected_call and block.kind in ("call", "search")
        indent = "▸ " if is_marked else "  " if entry.attempt else ""
        table.add_row(Text(indent) + _label(block), _body(block, fold))
    if entry.attempt is None:
        return table
    seconds = f"{entry.attempt.seconds:.1f} s" if entry.attempt.seconds >= 0.05 else ""
    return Group(left_and_right(_step_title(entry.attempt), Text(seconds, "dim")), table)


def draw_pending_step(attempt: Attempt) -> RenderableType:
    """A step that a breakpoint stopped before its calls ran."""
    table, turn = _new_table(), attempt.turn
    if isinstance(turn, ToolCalls):
        for call in turn.calls[:MAX_CALLS_SHOWN]:
            table.add_row(Text("  Call", "dim"), WrappedCode(code_text(format_call(call))))
    else:
        table.add_row(Text("  Reply", "dim"), safe_text(turn.text, limit=_SHORT_LENGTH))
    return Group(Text(f"{attempt.step + 1} ◆ paused, not yet run", "bold magenta"), table)


def _new_table() -> Table:
    table = Table.grid(expand=True)
    table.add_column(width=_LABEL_WIDTH + 2, no_wrap=True)
    table.add_column(ratio=1, overflow="fold")
    return table


def count_same_entries(first: Sequence[Entry], second: Sequence[Entry]) -> int:
    """The number of entries at the start of two transcripts that are the same."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (left, right) in pairs if left != right), min(len(first), len(second)))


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


def _body(block: Block, fold: Fold) -> RenderableType:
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
