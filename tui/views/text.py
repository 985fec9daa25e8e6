"""The pieces that every view is made of."""

import json
from collections.abc import Iterable
from typing import Any

from rich.table import Table
from rich.text import Text

from goldcall.agent import write_call
from goldcall.dialogues import Call, ToolResult, Verdict, printable

MARKS = {"right": ("✓", "green"), "wrong": ("✗", "red"), "unscored": ("·", "dim"), "": (" ", "")}
_MOST = 100_000
_SHORT_LINE = 40  # a line takes as long to draw as this many characters, however few it has


def plain(text: str, style: str = "", most: int = _MOST) -> Text:
    """Outside text, safe to show. What would stall the screen is cut; the journal has it whole."""
    shown = "\n".join(text[:most].split("\n")[: most // _SHORT_LINE + 1])
    safe = Text(printable(shown), style)
    return safe.append(f"… ({len(text) - len(shown):,} more characters)", "dim") if shown != text else safe


def one_line(text: str, style: str = "", most: int = 300) -> Text:
    line = plain(" ".join(text[:most].split()), style)
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def lines(parts: Iterable[Text | str]) -> Text:
    return Text("\n").join(part if isinstance(part, Text) else plain(part) for part in parts)


def heading(text: str) -> Text:
    return plain(text, "bold")


def mark(status: str) -> Text:
    return Text.assemble(MARKS[status])


def verdict_name(verdict: Verdict) -> Text:
    """A symbol and a word, so that colour is never the only sign."""
    symbol, style = MARKS[verdict.status]
    if verdict.status == "unscored" and verdict.rouge_l is not None:
        return Text(f"≈ ROUGE-L {verdict.rouge_l:.2f}", "cyan")
    return plain(f"{symbol} {(verdict.error_class or verdict.status).replace('_', ' ')}", style)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def call_text(call: Call) -> str:
    return write_call(call).removeprefix("[").removesuffix("]")


def result_text(result: ToolResult) -> str:
    return result.shown or as_json(result.output if result.error is None else {"error": result.error})


def columns(*headings: Text | str, show_header: bool = True) -> Table:
    """Equal columns that wrap their text."""
    table = Table(box=None, expand=True, padding=(0, 1, 0, 0), pad_edge=False, show_header=show_header)
    for each in headings:
        table.add_column(each if isinstance(each, Text) else plain(each), ratio=1, overflow="fold")
    return table
