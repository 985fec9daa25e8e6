"""Results go to standard output, and all else to standard error."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from goldcall.dialogues import Progress

from ..printable import printable


def say(text: str = "") -> None:
    click.echo(printable(text))


def warn(text: str) -> None:
    click.echo(printable(text), err=True)


def say_json(value: Any) -> None:
    click.echo(json.dumps(value))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str] = ()) -> None:
    """Columns that line up, Chinese included, and are never cut. `right` names the right-aligned ones."""
    from rich.cells import cell_len

    lines = [[printable(cell).replace("\n", " ") for cell in row] for row in (headings, *rows)]
    widths = [max(cell_len(line[at]) for line in lines) for at in range(len(headings))]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = zip(headings, line, gaps, strict=True)
        click.echo("  ".join(gap + cell if heading in right else cell + gap for heading, cell, gap in cells).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere, a plain line at each tenth of the way."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal or console.is_dumb_terminal:
        yield _PlainProgress()
        return
    columns = (
        progress.BarColumn(20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(what: str, done: int, total: int) -> None:
            if total and total != bar.tasks[0].total:  # another job, whose pace is its own
                bar.reset(task, total=total)
            bar.update(task, description=printable(what), completed=done)

        yield show


class _PlainProgress:
    def __init__(self) -> None:
        self._last: object = None

    def __call__(self, what: str, done: int, total: int) -> None:
        stage = (total, 10 * done // total) if total else what
        if stage != self._last:
            self._last = stage
            warn(f"{done / total:4.0%}  {what}" if total else what)
