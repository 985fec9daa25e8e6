"""The application's handle on the child process.

llama.cpp writes to stderr, aborts on some bad files and cannot be interrupted while it loads; nor can a conversion.
In a process of their own, none of that reaches the screen, and they can always be ended at once.
"""

import asyncio
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import msgspec

from .messages import Job, Report

_DEFAULTS = {
    "OMP_WAIT_POLICY": "passive",  # two threads that spin wrote 0.4 tokens a second on a busy machine
    "HF_HUB_DISABLE_TELEMETRY": "1",  # it costs a request of its own, and its wait where there is no network
}


class Child:
    """Its pipes are served by daemon threads, so a child that nobody closed never holds up the exit."""

    def __init__(self, name: str, cache: Path, threads: int) -> None:
        self.reports: asyncio.Queue[Report | None] = asyncio.Queue()
        """Ends with None."""
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[bytes] = SimpleQueue()
        self._process = subprocess.Popen(
            # -P: the user's own files in the working folder must not shadow our imports.
            [sys.executable, "-P", "-m", f"{__package__}.worker", name, str(cache), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**_DEFAULTS, **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # Out of the reach of the terminal's Ctrl-C. Each system ignores the other's way.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def status(self) -> int | None:
        """The exit status; None while it runs."""
        return self._process.returncode

    @property
    def usable(self) -> bool:
        return self.status is None and self._loop is asyncio.get_running_loop()

    def send(self, job: Job) -> None:
        self._jobs.put(msgspec.json.encode(job) + b"\n")

    def kill(self) -> None:
        self._process.kill()
        self._jobs.put(b"")

    async def close(self) -> None:
        self.kill()
        await asyncio.to_thread(self._process.wait)

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            while line := self._jobs.get():
                pipe.write(line)
                pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                with suppress(msgspec.DecodeError):  # the last line of a process that was killed
                    self._deliver(msgspec.json.decode(line, type=Report))
        self._process.wait()
        self._jobs.put(b"")
        self._deliver(None)

    def _deliver(self, report: Report | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.reports.put_nowait, report)
