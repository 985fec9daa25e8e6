"""A summary, for people."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

from .output import say, say_json

if TYPE_CHECKING:
    from goldcall.batch.summary import Summary
    from goldcall.scoring.stats import Score


def say_summary(summary: "Summary", as_json: bool) -> None:
    if as_json:
        say_json(summary.to_json())
        return
    say_overview(summary)
    if summary.run:
        say(f"Run: {summary.run}")


def say_overview(summary: "Summary", errors: bool = True) -> None:
    from goldcall.reports.display import summary_lines, summary_tables, summary_title

    say(f"{summary_title(summary)}\n")
    for table in summary_tables(summary):
        say(table.to_text())
        say()
    for line in (*summary_lines(summary, errors), *summary.notes):
        say_prose(line)


def say_scores(scores: list["Score"]) -> None:
    from goldcall.reports.display import score_table

    say(score_table(scores).to_text())


def say_prose(text: str) -> None:
    """Broken between words on a terminal. In a pipe a sentence stays on its line, for grep."""
    if sys.stdout.isatty():
        text = textwrap.fill(text, columns(), subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    say(text)


def columns() -> int:
    return max(40, shutil.get_terminal_size().columns)
