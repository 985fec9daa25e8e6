"""A stored run's scores."""

from rich.console import Group, RenderableType
from rich.table import Table

from goldcall.reports.summary import Summary
from goldcall.reports.wording import facts, score_table, title

from .text import heading, plain


def run_summary(summary: Summary) -> RenderableType:
    headings, rows = score_table(summary.scores)
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)
    for at, name in enumerate(headings):
        table.add_column(plain(name), justify="right" if at > 1 else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return Group(heading(f"{summary.run}: {title(summary)}"), table, *map(plain, (*facts(summary), *summary.notes)))
