"""A stored run's scores."""

from rich.console import Group, RenderableType

from goldcall.batch.summary import Summary
from goldcall.reports.display import summary_lines, summary_tables, summary_title

from .text import heading, plain


def run_summary(summary: Summary) -> RenderableType:
    shown = [part for each in summary_tables(summary) for part in (plain(""), each.to_rich())][1:]
    return Group(
        heading(f"{summary.run}: {summary_title(summary)}"),
        *shown,
        *map(plain, (*summary_lines(summary), *summary.notes)),
    )
