"""Watching a long job: its progress, the signals that stop it, and the message and exit status with which it ends."""

import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from click.exceptions import Exit

from goldcall.dialogues import Progress, printable

from ..quoting import quote_command, redact_command
from .console import warn

if TYPE_CHECKING:
    from goldcall.agent import Emit
    from goldcall.runs.batch import Batch

T = TypeVar("T")

# Exit statuses. 0 is success.
BELOW_THRESHOLD = 1
BAD_INPUT = 2
INCOMPLETE = 3
INTERRUPTED = 130

_SIGHUP = getattr(signal, "SIGHUP", None)  # Windows has none
TERMINATION_SIGNALS = tuple(filter(None, (signal.SIGTERM, _SIGHUP)))

_GRACE_SECONDS = 15.0  # Kubernetes kills a process 30 s after its SIGTERM
_MAX_SILENT_SECONDS = 60.0
_SHOW_CURSOR = "\x1b[?25h"  # the progress bar hides it


@dataclass(kw_only=True)
class JobWatcher:
    """The first Ctrl-C, SIGTERM or SIGHUP asks the job to stop, and the second quits at once."""

    stop: Callable[[float], None]
    """Asks the job to stop. It is given the seconds that requests in flight may still take."""
    closing_note: Callable[[], str]
    """Printed if the job ends early. It usually says what is saved, and how to resume."""
    stopping_note: str = f"Stopping. Waiting up to {_GRACE_SECONDS:.0f} s for the requests in flight."
    log: Callable[[str], None] = warn
    interrupted: bool = field(default=False, init=False)

    def run(self, job: Callable[[Progress], Awaitable[T]]) -> T:
        """Run an async job and return its result. If it is interrupted, exit instead."""
        import asyncio

        async def watched() -> T:
            with catch_interrupts(self._ask_to_stop, self._interrupted_message), progress_bar() as show:
                return await job(show)

        with suppress(KeyboardInterrupt):  # a Ctrl-C just before or after our handler was in place
            result = asyncio.run(watched())
            if not self.interrupted:
                return result
        raise self._report_interruption()

    def run_blocking(self, job: Callable[[Progress], T | None], *, graceful: bool) -> T:
        """Run a job in this thread and return its result. If it stops early, by returning None, exit instead.

        Unless it is `graceful`, the first signal quits at once.
        """

        def handle() -> None:
            if self.interrupted or not graceful:
                raise KeyboardInterrupt
            self.interrupted = True
            _write_from_signal_handler(self._stopping_message())
            self.stop(_GRACE_SECONDS)

        with suppress(KeyboardInterrupt), handle_signals(handle), progress_bar() as show:
            if (result := job(show)) is not None:
                return result
        raise self._report_interruption()

    def exit_incomplete(self, *reasons: str) -> NoReturn:
        self.log("\n".join([*reasons, self.closing_note()]))
        raise Exit(INCOMPLETE)

    def _report_interruption(self) -> Exit:
        self.log(self._interrupted_message())
        return Exit(INTERRUPTED)

    def _ask_to_stop(self) -> None:
        self.interrupted = True
        self.log(self._stopping_message())
        self.stop(_GRACE_SECONDS)

    def _stopping_message(self) -> str:
        return f"{self.stopping_note} Ctrl-C again quits at once."

    def _interrupted_message(self) -> str:
        return f"Interrupted. {self.closing_note()}"


def label_score(model: str | None) -> str:
    """What follows a score that no live model earned."""
    return {"gold": " (scripted)", "recording": " (a recording)"}.get(model or "", "")


def describe_batch_status(batch: "Batch") -> str:
    totals, scripted = batch.state.totals, batch.settings.model == "gold"
    done, total = batch.state.progress
    parts = [f"{done}/{total} {'steps' if batch.settings.mode == 'teacher' else 'dialogues'}"]
    if (accuracy := totals.headline) is not None:
        parts.append(f"{batch.suite.info.metric} {accuracy:.1%}{label_score(batch.settings.model)}")
    if batch.errors:
        parts.append(f"{len(batch.errors)} errored")
    if totals.steps and not scripted:
        parts.append(describe_cost(totals.spending.usage.cost))
    return ", ".join(parts)


def describe_cost(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.4f}"


def describe_incomplete(what: str, stop_reason: str | None, last_error: object) -> str:
    """One line on why a job is incomplete."""
    parts = [f"Incomplete: {what}.", stop_reason, f"The last error: {last_error}" if last_error else None]
    return " ".join(filter(None, parts))


def describe_resume(saved: int, arguments: list[str], options: Mapping[str, Any]) -> str:
    """Say how many replies are saved, and give the command that resumes, without any key or header's value."""
    shown = redact_command(arguments, options)
    reminder = "" if shown == arguments else " (put back what is hidden)"
    return f"{saved} answers are kept. To resume{reminder}: {quote_command('goldcall', *shown)}"


# Signals


@contextmanager
def handle_signals(
    handle: Callable[[], None], signals: Sequence[int] = (signal.SIGINT, *TERMINATION_SIGNALS)
) -> Iterator[None]:
    """Send the signals to `handle` for the duration. It does nothing off the main thread, which alone gets signals.

    A closed terminal can send SIGHUP twice, and systemd sends it together with SIGTERM. So a SIGHUP never counts
    towards a second signal, which would cut a rollback short. Under `nohup` it stays ignored.
    """
    terminals = [stream for stream in range(3) if os.isatty(stream)]
    received: set[int] = set()

    def receive(number: int, _frame: object) -> None:
        _discard_closed_terminals(terminals)
        counts = not received or (number != _SIGHUP and received != {_SIGHUP})
        received.add(number)
        if counts:
            handle()

    on_main_thread = threading.current_thread() is threading.main_thread()
    wanted = [number for number in signals if number != _SIGHUP or signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, receive) for number in wanted if on_main_thread}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _discard_closed_terminals(streams: list[int]) -> None:
    """Reading or writing a terminal that has gone raises an error, which would end the job before its rollback."""
    for stream in streams:
        if not os.isatty(stream):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)


@contextmanager
def catch_interrupts(on_first: Callable[[], None], quit_message: Callable[[], str]) -> Iterator[None]:
    """Run `on_first` on the event loop at the first Ctrl-C, SIGTERM or SIGHUP, and end the process at the second.

    Ending it needs no cleanup, because a journal is valid after every line.
    """
    import asyncio

    loop, seen = asyncio.get_running_loop(), False

    def handle() -> None:
        nonlocal seen
        if seen:
            try:
                _write_from_signal_handler(quit_message())
            finally:
                os._exit(INTERRUPTED)
        seen = True
        loop.call_soon_threadsafe(on_first)

    with handle_signals(handle):
        yield


def _write_from_signal_handler(text: str) -> None:
    """Bypass `sys.stderr`, which the signal may have caught in the middle of a write."""
    cursor = _SHOW_CURSOR if os.isatty(2) else ""
    os.write(2, f"{cursor}\n{printable(text)}\n".encode(errors="replace"))


# Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show progress on standard error, from the first report on: as a bar on a terminal, and as lines elsewhere."""
    if not sys.stderr.isatty() or os.environ.get("TERM") in ("dumb", "unknown"):
        yield PlainProgress()
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(20),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    )
    task = bar.add_task("", total=None)

    def show(what: str, done: int, total: int) -> None:
        if total and (total != bar.tasks[0].total or done < bar.tasks[0].completed):  # a new stage, with its own pace
            bar.reset(task, total=total, completed=done)
        bar.update(task, description=printable(what), completed=done)
        bar.start()

    try:
        yield show
    finally:
        bar.stop()


class PlainProgress:
    """Progress for a log: a line at each tenth of the way, or after a minute without one."""

    def __init__(self) -> None:
        self._last_milestone: object = None
        self._last_line_at = 0.0
        self._total, self._done_at_start, self._started_at = 0, 0, 0.0

    def __call__(self, what: str, done: int, total: int) -> None:
        now = time.monotonic()
        if total != self._total or done < self._done_at_start:
            self._total, self._done_at_start, self._started_at = total, done, now
        milestone = (total, 10 * done // total) if total else what
        if milestone != self._last_milestone or now - self._last_line_at >= _MAX_SILENT_SECONDS:
            self._last_milestone, self._last_line_at = milestone, now
            warn(f"{done / total:4.0%}  {what}{self._time_left(done, now)}" if total else what)

    def _time_left(self, done: int, now: float) -> str:
        if not self._done_at_start < done < self._total:
            return ""
        seconds = (now - self._started_at) * (self._total - done) / (done - self._done_at_start)
        return f", {timedelta(seconds=round(seconds))} left"


def show_model_loading(show: Progress) -> "Emit":
    """Turn a model's events about its download and loading into progress reports."""
    from goldcall.agent import Streamed, Working

    def emit(event: Streamed | Working) -> None:
        if isinstance(event, Working):
            show(event.what, event.done, event.total)

    return emit
