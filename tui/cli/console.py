"""Writing to the terminal or a pipe. Results go to standard output, and everything else to standard error."""

import errno
import io
import os
import re
import shutil
import sys
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from goldcall.dialogues import FileError, dump_redacted, printable, redact_text

if TYPE_CHECKING:
    from goldcall.reports.causes import Cause
    from goldcall.scoring.summary import Summary


def prepare_streams() -> None:
    """Make files and pipes UTF-8, as our readers expect. A terminal shows ? for what its encoding lacks."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:  # some schedulers start a process with the stream closed
            setattr(sys, name, stream := Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
        if isinstance(stream, io.TextIOWrapper):
            keep_encoding = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if keep_encoding else "utf-8", errors="replace")


@contextmanager
def writing_results(on_failure: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Guard a write to standard output. After `| head` the rest is discarded, and the exit status is unaffected."""
    try:
        yield
    except OSError as error:
        _discard(sys.stdout)
        on_failure()
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives EINVAL for a closed pipe
            raise FileError("Standard output", f"cannot write: {error.strerror}") from None


@contextmanager
def diverting_prints() -> Iterator[None]:
    """Send to standard error what a user's agent prints, from its threads or from its child processes.

    A thread that hung may outlast the run, so other threads' prints stay diverted afterwards.
    """
    from goldcall.apis import redirect_stdout_descriptor

    sys.stdout = _MainThreadStream(sys.stdout)
    with redirect_stdout_descriptor():
        yield


class _MainThreadStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream if threading.current_thread() is threading.main_thread() else sys.stderr, name)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(text: str) -> None:
    try:
        click.echo(printable(redact_text(text)), err=True)
    except OSError:  # nobody reads standard error any more, which is no reason to end a run
        _discard(sys.stderr)


def echo(text: str = "", color: str | None = None) -> None:
    text = printable(redact_text(text))
    with writing_results():
        click.echo(click.style(text, fg=color) if color and not os.environ.get("NO_COLOR") else text)


def echo_bytes(chunks: Iterable[bytes]) -> None:
    """Print a file's contents, which must not take on the terminal's encoding or line endings."""
    for chunk in chunks:
        with writing_results():
            sys.stdout.buffer.write(chunk)
    with writing_results():
        sys.stdout.buffer.flush()


def echo_json(value: Any) -> None:
    echo(dump_redacted(value))


def echo_wrapped(text: str) -> None:
    """Wrap between words on a terminal. In a pipe a sentence stays on one line, for grep."""
    if sys.stdout.isatty():
        text = "\n".join(map(_wrap_line, text.split("\n")))
    echo(text)


def _wrap_line(line: str) -> str:
    """Further lines hang under the text, which may follow a count."""
    indent = " " * max(2, len(line) - len(re.sub(r"^ +(\d+  )?", "", line)))
    return textwrap.fill(
        line, terminal_width(), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def terminal_width() -> int:
    return max(40, shutil.get_terminal_size().columns)


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str] = ()) -> None:
    """`right` names the right-aligned columns."""
    from goldcall.reports.tables import Table

    echo(Table(headings, list(rows), right).to_text())


def echo_summary(
    summary: "Summary", as_json: bool, show_all: bool, causes: "Sequence[Cause] | None" = None, hint: str = ""
) -> None:
    """`causes` are by default those of the summary's run. `hint` ends the short form, and says where the rest is."""
    from goldcall.reports.display import summary_tables
    from goldcall.reports.summary_text import closing_lines, opening_paragraphs, read_causes

    if as_json:
        echo_json(summary.to_json())
        return
    causes = read_causes(summary) if causes is None else causes
    for paragraph in opening_paragraphs(summary, causes, show_all):
        echo_wrapped(f"{paragraph}\n")
    for table in summary_tables(summary) if show_all else ():
        echo(f"{table.to_text()}\n")
    echo_wrapped("\n".join(closing_lines(summary, bool(causes), show_all)))
    if hint and not show_all:
        echo(hint)


def warn_of_damaged_catalogues() -> None:
    from goldcall.store import damaged_catalogues

    for damage in damaged_catalogues():
        warn(f"Warning: {damage}")
