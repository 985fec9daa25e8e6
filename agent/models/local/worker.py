"""The child process: it finds and loads a model, then runs jobs until its stdin closes."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

import msgspec

from goldcall.dialogues import Reply, UserError, sanitize_text

from ..base import ModelError, Streamed, TooLong, Working
from .model import Job, Report


class Worker:
    def __init__(self) -> None:
        # Reports get a pipe of their own, where nothing that a library prints can land.
        self._reports = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        # So do jobs: on Windows, loading a library can hang while a thread waits on the standard input.
        self._lines = os.fdopen(os.dup(0), "rb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._current = self._latest = 0
        self._last_progress = ("", 0.0)

    def run(self, name: str, cache: Path, threads: int) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        with self._report_errors():
            from .engine import Engine
            from .find import find_gguf

            path = find_gguf(name, cache, self._progress)
            self._progress("Loading the model", 0, 0)
            engine = Engine(path, threads)
            self._send(Report(0, reply=Reply()))
            while job := self._jobs.get():
                self._current = job.number
                if job.body is not None and not self._is_cancelled():
                    with self._report_errors():
                        self._send(Report(job.number, reply=engine.complete(job.body, self._emit, self._is_cancelled)))

    def _listen(self) -> None:
        for line in self._lines:
            job = msgspec.json.decode(line, type=Job)
            self._latest = job.number
            self._jobs.put(job)
        os._exit(0)  # the application has exited; the files on disk are safe against a sudden exit

    def _is_cancelled(self) -> bool:
        return self._latest != self._current

    def _send(self, report: Report) -> None:
        self._reports.write(msgspec.json.encode(report) + b"\n")
        self._reports.flush()

    def _emit(self, event: Streamed | Working) -> None:
        if isinstance(event, Streamed):
            self._send(Report(self._current, streamed=event))
        else:
            self._send(Report(self._current, working=event))

    def _progress(self, what: str, done: int, total: int) -> None:
        """A download reports thousands of times a second, and a display needs ten."""
        last, when = self._last_progress
        if what != last or done == total or time.monotonic() - when > 0.1:
            self._last_progress = (what, time.monotonic())
            self._emit(Working(what, done, total))

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            known = isinstance(error, UserError | ModelError | OSError)
            line = " ".join((str(error) if known else f"it failed with {type(error).__name__}: {error}").split())
            unusable = self._current == 0 or isinstance(error, UserError)
            too_long = isinstance(error, TooLong)
            self._send(Report(self._current, error=sanitize_text(line), unusable=unusable, too_long=too_long))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the application decides what Ctrl-C means
    Worker().run(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    os._exit(1)  # without waiting for llama.cpp's threads
