"""A run's live calls: the file that records them, and how a batch makes them and rolls them back."""

import asyncio
import errno
import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from goldcall.agent import PLACEHOLDER, Caller, Effect, Ledger, no_caller
from goldcall.apis import Toolset
from goldcall.dialogues import Call, FileError, Record, ToolResult, UserError, newer_version_message, read_bytes
from goldcall.store import journal_path

from .settings import Settings
from .suites import ROLLED_BACK, Suite

VERSION = 1
_VERSION = re.compile(rb'\s*\{\s*"version"\s*:\s*(\d{1,9})')  # each line of any format begins so

NOT_ALLOWED = (
    "These APIs are live, so their calls can change the world. Add --allow-live to make them, "
    "or --mode teacher to score the calls without making any."
)


class _Line(Record, frozen=True):
    version: int
    run: str
    """When the run was created. Lines of a deleted run of the same name answer for nothing."""
    effect: Effect


class LedgerFile:
    """`RUN.live`, beside the journal. Each line is on the disk before its call is sent."""

    def __init__(self, run: str, created: str = "") -> None:
        self.path: Path = journal_path(run).with_suffix(".live")
        self._created = created

    def read(self) -> list[Effect]:
        """Once all is read, a last line that a crash cut short is dropped: nothing was sent after it."""
        data = read_bytes(self.path) if self.path.exists() else b""
        *texts, last = data.split(b"\n")
        for number, text in enumerate([*texts, last], 1):
            if (found := _VERSION.match(text)) and int(found[1]) > VERSION:
                raise FileError(self.path, newer_version_message(int(found[1]), VERSION), number)
        lines = [self._decoded(number, text) for number, text in enumerate(texts, 1) if text.strip()]
        if last:
            try:
                lines.append(self._decoded(len(texts) + 1, last))  # an editor may drop the last newline
            except FileError:
                self._write(b"", len(data) - len(last))
            else:
                self._write(b"\n")
        return [line.effect for line in lines if line.run == self._created]

    def append(self, effect: Effect) -> None:
        # The standard encoder, because it can escape a lone surrogate.
        self._write(json.dumps(msgspec.to_builtins(_Line(VERSION, self._created, effect))).encode() + b"\n")

    def _decoded(self, number: int, text: bytes) -> _Line:
        try:
            return msgspec.convert(json.loads(text), _Line)
        except (ValueError, RecursionError) as error:
            raise FileError(self.path, f"the record of live calls is damaged: {error}", number) from None

    def _write(self, data: bytes, at: int | None = None) -> None:
        """All or nothing, in place of what follows `at`. By default that is the end."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab", buffering=0) as file:
                end = file.truncate(at)
                if file.write(data) < len(data):
                    file.truncate(end)
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                os.fsync(file.fileno())
        except OSError as error:
            raise FileError(self.path, f"cannot write: {error.strerror}") from None


def live_toolset(suite: Suite) -> Toolset | None:
    return next((toolset for toolset in suite.toolsets.values() if toolset.is_live), None)


def rehearsed(suite: Suite) -> Suite:
    """For a dry run: the suite with gold's results alone behind a user's APIs, so that nothing at all is called."""

    async def nothing(call: Call, ask: object) -> ToolResult:
        return PLACEHOLDER

    toolsets = {
        name: replace(toolset, apis={key: replace(api, remote=None) for key, api in toolset.apis.items()}, live=nothing)
        for name, toolset in suite.toolsets.items()
        if toolset.source
    }
    return replace(suite, toolsets={**suite.toolsets, **toolsets}) if toolsets else suite


class LiveRun:
    """Where no call is live, as in any teacher-forced run, it does nothing."""

    def __init__(self, name: str, settings: Settings, suite: Suite) -> None:
        self._name, self._allowed, self._suite = name, settings.allow_live, suite
        self._world = live_toolset(suite) if settings.mode == "free" else None
        self._ledger: Ledger | None = None
        self._turns = asyncio.Lock()

    @property
    def active(self) -> bool:
        return self._world is not None

    @property
    def left(self) -> list[str]:
        """In words, the live calls whose effects may remain."""
        return self._ledger.left if self._ledger else []

    @asynccontextmanager
    async def opened(self, created: str, waiting: bool) -> AsyncIterator[None]:
        """Around a run's work. It rolls back what a killed run left too, even if no step is `waiting`."""
        try:
            if self._world:
                if waiting and not self._allowed:
                    raise UserError(NOT_ALLOWED)
                file = LedgerFile(self._name, created)
                self._ledger = Ledger(self._world, file.append, lambda _: None, file.read())
            yield
        finally:
            if self._ledger and self._allowed:
                await self._ledger.roll_back()
            if self._world:
                await self._suite.close()

    @asynccontextmanager
    async def episode(self, repeat: int, dialogue: str) -> AsyncIterator[None]:
        """Episodes share the real world, so they take turns, and each is rolled back however it ends."""
        if self._ledger is None:
            yield
            return
        async with self._turns:
            await self._ledger.roll_back(_scope(repeat, dialogue))
            token = ROLLED_BACK.set(self._ledger.is_undone(_scope(repeat, dialogue)))
            try:
                yield
            finally:
                ROLLED_BACK.reset(token)
                await self._ledger.roll_back()

    def caller(self, repeat: int, dialogue: str) -> Caller:
        return partial(self._ledger.call, _scope(repeat, dialogue)) if self._ledger else no_caller


def _scope(repeat: int, dialogue: str) -> str:
    return f"{dialogue}@{repeat + 1}"
