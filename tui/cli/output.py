"""Results go to standard output, and all else to standard error."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import click

from goldcall.dialogues import Progress, printable

_LONGEST_SILENCE = 60.0  # seconds


def say(text: str = "") -> None:
    click.echo(printable(text))


def warn(text: str) -> None:
    try:
        click.echo(printable(text), err=True)
    except BrokenPipeError:  # nobody reads the progress any more, which is no reason to end a run
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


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
    """A bar on a terminal. Elsewhere, a plain line at each tenth of the way, or after a minute."""
    if not sys.stderr.isatty() or os.environ.get("TERM") in ("dumb", "unknown"):
        yield PlainProgress()
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.BarColumn(20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=None)

        def show(what: str, done: int, total: int) -> None:
            if total and total != bar.tasks[0].total:  # another job, whose pace is its own
                bar.reset(task, total=total, completed=done)
            bar.update(task, description=printable(what), completed=done)

        yield show


class PlainProgress:
    def __init__(self) -> None:
        self._stage: object = None
        self._said = 0.0
        self._began = (0, 0, 0.0)

    def __call__(self, what: str, done: int, total: int) -> None:
        now = time.monotonic()
        if total != self._began[0] or done < self._began[1]:
            self._began = (total, done, now)
        stage = (total, 10 * done // total) if total else what
        if stage != self._stage or now - self._said >= _LONGEST_SILENCE:
            self._stage, self._said = stage, now
            warn(f"{done / total:4.0%}  {what}{self._time_left(done, now)}" if total else what)

    def _time_left(self, done: int, now: float) -> str:
        total, first, began = self._began
        if not first < done < total:
            return ""
        return f", {timedelta(seconds=round((now - began) * (total - done) / (done - first)))} left"
