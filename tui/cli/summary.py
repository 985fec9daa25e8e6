"""A summary, for people."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

from .output import say, say_json, say_table

if TYPE_CHECKING:
    from goldcall.reports.summary import Summary
    from goldcall.scoring.scoreboard import Score


def say_summary(summary: "Summary", as_json: bool) -> None:
    if as_json:
        say_json(summary.to_json())
        return
    say_overview(summary)
    if summary.run:
        say(f"Run: {summary.run}")


def say_overview(summary: "Summary", errors: bool = True) -> None:
    from goldcall.reports.layout import summary_tables
    from goldcall.reports.wording import summary_lines, summary_title

    say(f"{summary_title(summary)}\n")
    for headings, rows, labels in summary_tables(summary):
        say_table(headings, rows, right=headings[labels:])
        say()
    for line in (*summary_lines(summary, errors), *summary.notes):
        say_prose(line)


def say_scores(scores: list["Score"]) -> None:
    from goldcall.reports.wording import score_table

    headings, rows = score_table(scores)
    say_table(headings, rows, right=headings[2:])


def say_prose(text: str) -> None:
    """Broken between words on a terminal. In a pipe a sentence stays on its line, for grep."""
    if sys.stdout.isatty():
        text = textwrap.fill(text, columns(), subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    say(text)


def columns() -> int:
    return max(40, shutil.get_terminal_size().columns)
