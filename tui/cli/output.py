"""Results go to standard output, and all else to standard error."""

import errno
import io
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, TextIO

import click

from goldcall.dialogues import FileError, Progress, printable

_LONGEST_SILENCE = 60.0  # seconds


def prepare_streams() -> None:
    """Files and pipes are UTF-8, as our readers expect. A terminal shows ? for what its encoding lacks."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:  # it was closed, as some schedulers leave it
            setattr(sys, name, stream := Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
        if isinstance(stream, io.TextIOWrapper):
            own = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if own else "utf-8", errors="replace")


def say(text: str = "") -> None:
    with writing_results():
        click.echo(printable(text))


def say_bytes(pieces: Iterable[bytes]) -> None:
    """For a file's contents, which must not take on the terminal's encoding or line ends."""
    for piece in pieces:
        with writing_results():
            sys.stdout.buffer.write(piece)
    with writing_results():
        sys.stdout.buffer.flush()


@contextmanager
def writing_results(on_failure: Callable[[], None] = lambda: None) -> Iterator[None]:
    """After `| head` the rest goes nowhere, so that the exit status is still the command's own."""
    try:
        yield
    except OSError as error:
        _discard(sys.stdout)
        on_failure()
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives the second for a closed pipe
            raise FileError("Standard output", f"cannot write: {error.strerror}") from None


def warn(text: str) -> None:
    try:
        click.echo(printable(text), err=True)
    except OSError:  # nobody reads the progress any more, which is no reason to end a run
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say_json(value: Any) -> None:
    say(json.dumps(value))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str] = ()) -> None:
    """Columns that line up, Chinese included, and are never cut. `right` names the right-aligned ones."""
    from goldcall.reports.tables import Table

    say(Table(headings, list(rows), right).to_text())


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
