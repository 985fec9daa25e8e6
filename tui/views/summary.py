"""A stored run's scores."""

from rich.console import Group, RenderableType
from rich.table import Table

from goldcall.reports.layout import summary_tables
from goldcall.reports.summary import Summary
from goldcall.reports.wording import summary_lines, summary_title

from .text import heading, plain


def run_summary(summary: Summary) -> RenderableType:
    shown = [part for each in summary_tables(summary) for part in (plain(""), _table(*each))][1:]
    return Group(
        heading(f"{summary.run}: {summary_title(summary)}"),
        *shown,
        *map(plain, (*summary_lines(summary), *summary.notes)),
    )


def _table(headings: list[str], rows: list[list[str]], labels: int) -> Table:
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)
    for at, name in enumerate(headings):
        table.add_column(plain(name), justify="right" if at >= labels else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table
