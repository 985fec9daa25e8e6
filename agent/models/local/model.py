"""The `local` model, which runs llama.cpp in a child process.

llama.cpp writes to stderr, aborts on some bad files and cannot be interrupted while it loads; nor can a conversion.
In a child process, none of that reaches the screen, and the work can always be ended at once.
"""

import asyncio
import itertools
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec

from goldcall.dialogues import Record, Reply, Request, sanitize_data

from ...observation import Observation
from ..base import Emit, ModelError, ModelUnusable, Streamed, TooLong, Working

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"

_DEFAULT_SETTINGS = {"temperature": 0, "max_tokens": 256}
# What llama.cpp's server reads from a request. It ignores any other key without a word.
_PARAMS = (
    *("temperature", "dynatemp_range", "dynatemp_exponent", "top_k", "top_p", "min_p", "typical_p", "top_n_sigma"),
    *("presence_penalty", "frequency_penalty", "repeat_penalty", "repeat_last_n", "xtc_probability", "xtc_threshold"),
    *("dry_multiplier", "dry_base", "dry_allowed_length", "dry_penalty_last_n", "dry_sequence_breakers"),
    *("mirostat", "mirostat_tau", "mirostat_eta", "samplers", "seed", "logit_bias", "stop", "max_tokens"),
    *("chat_template_kwargs", "tool_choice", "parallel_tool_calls", "response_format", "grammar", "cache_prompt"),
)
_DEFAULT_ENVIRONMENT = {
    "OMP_WAIT_POLICY": "passive",  # two threads that spin wrote 0.4 tokens a second on a busy machine
    "HF_HUB_DISABLE_TELEMETRY": "1",  # it costs an extra request, which has to time out where there is no network
}


class Job(Record, frozen=True):
    """A JSON line to the child. It cancels any earlier job, and without a body does only that. Job 0 is the loading."""

    number: int
    body: dict[str, Any] | None = None


class Report(Record, frozen=True):
    """A JSON line from the child: an event of a job, or how the job ended."""

    number: int
    streamed: Streamed | None = None
    working: Working | None = None
    reply: Reply | None = None
    error: str = ""
    unusable: bool = False
    too_long: bool = False


class ChildProcess:
    """The child process. Its pipes are served by daemon threads, so an unclosed one never holds up the exit."""

    def __init__(self, name: str, cache: Path, threads: int) -> None:
        self.reports: asyncio.Queue[Report | None] = asyncio.Queue()
        """None marks the end of the process."""
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[bytes] = SimpleQueue()
        self._process = subprocess.Popen(
            # -P: the user's own files in the working folder must not shadow our imports.
            [sys.executable, "-P", "-m", f"{__package__}.worker", name, str(cache), str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**_DEFAULT_ENVIRONMENT, **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # Out of the reach of the terminal's Ctrl-C. POSIX uses the first option, and Windows the second.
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


class LocalModel:
    """`name` is `local` or `local/X`. Downloads and converted files go in `cache`."""

    DEFAULT = DEFAULT_REPOSITORY

    def __init__(self, name: str, cache: Path) -> None:
        self.name = name
        self._cache = cache
        self._child: ChildProcess | None = None
        self._lock = asyncio.Lock()
        self._job_numbers = itertools.count(1)
        self._times_closed = 0

    @staticmethod
    def threads() -> int:
        """By default half the cores. Threads wait for each other at every layer, so one without a core slows all."""
        if setting := os.environ.get("GOLDCALL_THREADS", "").strip():
            if not (setting.isdecimal() and 1 <= int(setting) <= 512):
                raise ModelUnusable(f"GOLDCALL_THREADS must be a whole number from 1 to 512, not {setting!r}.")
            return int(setting)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return max(1, min(cores // 2, 8))

    @staticmethod
    def check_params(params: Mapping[str, Any]) -> None:
        """Raise `ModelUnusable` for a `--param` that would have no effect."""
        for name, value in params.items():
            if value is not None and name not in _PARAMS:
                raise ModelUnusable(f"A local model cannot honour --param {name}. It takes {', '.join(_PARAMS)}.")

    @staticmethod
    def conversion_error(folder: Path) -> str:
        """Why a model with this folder's configuration and tokenizer cannot be converted; empty if it can."""
        from .convert import read_config, read_vocabulary

        try:
            read_vocabulary(folder, read_config(folder).vocab_size)
        except ModelUnusable as error:
            return str(error)
        return ""

    async def load(self, emit: Emit | None = None) -> None:
        times_closed = self._times_closed
        async with self._lock:
            await self._get_child(times_closed, emit)

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        sent = _prepare_request(request)
        body = sent.settings | {"messages": sent.messages} | ({"tools": sent.tools} if sent.tools else {})
        times_closed = self._times_closed
        async with self._lock:
            child, number = await self._get_child(times_closed, emit), next(self._job_numbers)
            child.send(Job(number, body))
            try:
                return sent, await self._await_reply(child, number, emit)
            except BaseException:
                child.send(Job(next(self._job_numbers)))
                raise

    async def close(self) -> None:
        child, self._child = self._child, None
        self._times_closed += 1
        if child:
            await child.close()

    async def _get_child(self, times_closed: int, emit: Emit | None) -> ChildProcess:
        if times_closed != self._times_closed:  # a caller that was queued when the model closed must not restart it
            raise ModelError(f"{self.name}: the model was closed.")
        if self._child and self._child.usable:
            return self._child
        if self._child:
            self._child.kill()
        child = self._child = ChildProcess(self.name, self._cache, self.threads())
        try:
            await self._await_reply(child, 0, emit)
        except BaseException:
            self._child = None
            child.kill()
            raise
        return child

    async def _await_reply(self, child: ChildProcess, number: int, emit: Emit | None) -> Reply:
        while report := await child.reports.get():
            if report.number != number:  # the tail of a request that was stopped
                continue
            if report.error:
                kind = ModelUnusable if report.unusable else TooLong if report.too_long else ModelError
                raise kind(f"{self.name}: {report.error}")
            if report.reply:
                return report.reply
            if emit and (event := report.streamed or report.working):
                emit(event)
        if child is not self._child:
            raise ModelError(f"{self.name}: the model was closed.")
        ended = f"{self.name}: the model's process ended with status {child.status}"
        if number:
            raise ModelError(f"{ended}. The next request starts it again.")
        raise ModelUnusable(f"{ended} while loading. Check that the file is whole and that it fits in memory.")


def _prepare_request(request: Request) -> Request:
    messages = [{key: value for key, value in message.items() if key != "echo"} for message in request.messages]
    settings = _DEFAULT_SETTINGS | {key: value for key, value in request.settings.items() if value is not None}
    if request.settings.get("temperature", 0) is None:  # llama.cpp's own default is wanted
        del settings["temperature"]
    return Request(sanitize_data(messages), sanitize_data(request.tools), sanitize_data(settings))
