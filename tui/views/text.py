"""The small pieces of text that the views are built from."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from typing import Any

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from goldcall.agent import write_call
from goldcall.dialogues import AssistantTurn, Attempt, Call, ToolCalls, ToolResult, Verdict, printable

from .code import highlight_code

_SYMBOLS = {
    "right": ("✓", "green"),
    "wrong": ("✗", "red"),
    "unscored": ("·", "dim"),
    "started": ("◐", "yellow"),
    "waiting": ("○", "dim"),
    "": (" ", ""),
}
VALUE_LIMIT = 400
"""The characters of an argument or a field that are shown."""
TEXT_LIMIT = 100_000
_LINE_COST = 40  # even an empty line takes as long to draw as this many characters
_MIN_SIMILARITY = 0.6


def safe_text(text: str, style: str = "", limit: int = TEXT_LIMIT) -> Text:
    """Make untrusted text safe to show, and cut what would stall the screen. The journal has all of it."""
    shown = "\n".join(text[:limit].split("\n")[: limit // _LINE_COST + 1])
    safe = Text(printable(shown), style)
    return safe.append(f"… ({len(text) - len(shown):,} more characters)", "dim") if shown != text else safe


def one_line(text: str, style: str = "", limit: int = 300) -> Text:
    line = safe_text(" ".join(text[:limit].split()), style)
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def code_text(text: str, limit: int = 3000) -> Text:
    """A call or a JSON value, in syntax colour."""
    return highlight_code(safe_text(text, limit=limit))


def shorten_middle(text: str, width: int) -> str:
    """Ids tend to differ at their ends, so the end is kept."""
    if cell_len(text) <= width:
        return text
    tail = text[len(text) - max(1, width // 3) :]
    head = Text(text)
    head.truncate(max(1, width - cell_len(tail)), overflow="ellipsis")
    return head.plain + tail


def progress_bar(share: float, width: int, style: str) -> Text:
    filled = round(max(0.0, min(1.0, share)) * width)
    return Text.assemble(("━" * filled, style), ("┄" * (width - filled), "dim"))


def join_lines(parts: Iterable[Text | str]) -> Text:
    return Text("\n").join(part if isinstance(part, Text) else safe_text(part) for part in parts)


def heading(text: str) -> Text:
    return safe_text(text, "bold")


def divider(label: str) -> Text:
    return safe_text(f"── {label}", "bold cyan")


def status_symbol(status: str) -> Text:
    return Text.assemble(_SYMBOLS[status])


def verdict_label(verdict: Verdict) -> Text:
    """A symbol and a word, so that colour is never the only signal."""
    symbol, style = _SYMBOLS[verdict.status]
    if verdict.status == "unscored" and verdict.rouge_l is not None:
        return Text(f"≈ ROUGE-L {verdict.rouge_l:.2f}", "cyan")
    if verdict.follows is not None:
        return Text(f"{symbol} follows step {verdict.follows + 1}", style)
    word = (verdict.error_class or verdict.status).replace("_", " ")
    return safe_text(f"{symbol} {word}" if verdict.certain else f"{symbol} {word} (uncertain)", style)


def has_failed_call(attempt: Attempt) -> bool:
    return isinstance(attempt.turn, ToolCalls) and any(result.error is not None for result in attempt.turn.results)


def attempt_label(attempt: Attempt) -> Text:
    """The verdict's label, except that a call which failed stands out even if it is not scored."""
    if attempt.verdict.status == "unscored" and has_failed_call(attempt):
        return Text("! call failed", "red")
    return verdict_label(attempt.verdict)


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """The number of items at the start of two sequences that are the same."""
    differing = (index for index, (left, right) in enumerate(zip(first, second, strict=False)) if left != right)
    return next(differing, min(len(first), len(second)))


def highlight_differences(first: str, second: str, colours: tuple[str, str] = ("green", "red")) -> tuple[Text, Text]:
    left, right = safe_text(first), safe_text(second)
    matcher = SequenceMatcher(None, left.plain, right.plain, autojunk=False)
    if matcher.ratio() > _MIN_SIMILARITY:
        spans = [opcode[1:] for opcode in matcher.get_opcodes() if opcode[0] != "equal"]
    else:  # letters that unrelated values happen to share would only distract
        spans = [(0, len(left), 0, len(right))]
    for left_start, left_end, right_start, right_end in spans:
        left.stylize(f"bold underline {colours[0]}", left_start, left_end)
        right.stylize(f"bold underline {colours[1]}", right_start, right_end)
    return left, right


def changed_lines(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """The lines that a diff removes and adds, each after its sign."""
    return [line for line in list(unified_diff(old, new, n=0))[2:] if not line.startswith("@@")]


def diff_line(line: str, limit: int = 1000) -> Text:
    style = {"+": "green", "-": "red"}.get(line[:1])
    return safe_text(f"{line[0]} {line[1:]}", style, limit) if style else safe_text(line)


def labelled_rows(*rows: tuple[Text | str, RenderableType], label_width: int = 0) -> Table:
    """A column of labels, which are dim unless they have a style, beside one that wraps."""
    labels = [label if isinstance(label, Text) else safe_text(label, "dim") for label, _ in rows]
    table = Table.grid(expand=True)
    table.add_column(width=label_width or max(label.cell_len for label in labels), no_wrap=True)
    table.add_column(ratio=1, overflow="fold")
    for label, (_, content) in zip(labels, rows, strict=True):
        table.add_row(label, content)
    return table


def equal_columns(*headings: Text) -> Table:
    """An empty grid whose columns share the width equally and wrap their text."""
    table = Table(box=None, expand=True, padding=(0, 1, 0, 0), pad_edge=False)
    for title in headings:
        table.add_column(title, ratio=1, overflow="fold")
    return table


@dataclass(frozen=True)
class ByWidth:
    """One layout where there is room for it, and otherwise another."""

    min_width: int
    wide: RenderableType
    narrow: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.wide if options.max_width >= self.min_width else self.narrow


def left_and_right(left: Text, right: Text) -> Table:
    """One line. It is the left part that is cut, if they do not both fit."""
    table = Table.grid(expand=True)
    table.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
    table.add_column(no_wrap=True, justify="right")
    table.add_row(left, right)
    return table


def format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def format_call(call: Call) -> str:
    return write_call(call).removeprefix("[").removesuffix("]")


def format_turn(turn: AssistantTurn, separator: str = "\n") -> str:
    return separator.join(map(format_call, turn.calls)) if isinstance(turn, ToolCalls) else turn.text


def format_result(result: ToolResult) -> str:
    return result.shown or format_json(result.output if result.error is None else {"error": result.error})


def format_model(name: str) -> str:
    return f"{name} (scripted)" if name == "gold" else name


def format_short_model(name: str) -> str:
    """Without its provider or folder."""
    return format_model(name) if "/" not in name else name.rstrip("/").rpartition("/")[2]
