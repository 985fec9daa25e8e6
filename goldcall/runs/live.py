"""A run's live calls: the file behind their write-ahead log, and how a batch makes them and rolls them back."""

import errno
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import msgspec

from goldcall.agent import history, redact_secrets
from goldcall.apis import Effect, LiveCaller, Rollback, Toolset, WriteAheadLog, check_recordable, write_recording
from goldcall.dialogues import Episode, FileError, Record, UserError, load_redacted, newer_version_message, read_bytes
from goldcall.store import VERSION_PREFIX, encode_line, journal_path, write_ahead_log_path

from ..environment import refuse_live_call
from ..settings import Settings
from ..suite import Suite
from .stored import StoredRun

_VERSION = 1

NOT_ALLOWED = (
    "These APIs are live, so their calls can change the world. Add --allow-live to make them, "
    "or --mode teacher to score the calls without making any."
)


class _Line(Record, frozen=True):
    version: int
    run: str
    """When the run was created. The lines of a deleted run of the same name are ignored."""
    effect: Effect


class LiveCallFile:
    """`RUN.live`, beside the journal. Each line is synced to the disk before its call is sent."""

    def __init__(self, run: str, created: str = "") -> None:
        self.path = write_ahead_log_path(journal_path(run))
        self._created = created

    def read(self) -> list[Effect]:
        """A last line that a crash cut short is removed from the file: nothing was sent after it."""
        data = read_bytes(self.path) if self.path.exists() else b""
        *texts, last = data.split(b"\n")
        for number, text in enumerate([*texts, last], 1):
            if (found := VERSION_PREFIX.match(text)) and int(found[1]) > _VERSION:
                raise FileError(self.path, newer_version_message(int(found[1]), _VERSION), number)
        lines = [self._decode(number, text) for number, text in enumerate(texts, 1) if text.strip()]
        if last:
            try:
                lines.append(self._decode(len(texts) + 1, last))  # an editor may drop the last newline
            except FileError:
                self._write(b"", len(data) - len(last))
            else:
                self._write(b"\n")
        return [line.effect for line in lines if line.run == self._created]

    def append(self, effect: Effect) -> None:
        self._write(encode_line(_Line(_VERSION, self._created, effect)))

    def _decode(self, number: int, text: bytes) -> _Line:
        try:
            return msgspec.convert(load_redacted(text), _Line)
        except ValueError as error:
            raise FileError(self.path, f"the log of live calls is damaged: {error}", number) from None

    def _write(self, data: bytes, offset: int | None = None) -> None:
        """Write all of the data or none, in place of what follows `offset`. By default that is the end."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab", buffering=0) as file:
                end = file.truncate(offset)
                if file.write(data) < len(data):
                    file.truncate(end)
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                os.fsync(file.fileno())
        except OSError as error:
            raise FileError(self.path, f"cannot write: {error.strerror}") from None


def open_log(
    toolset: Toolset, run: str, created: str = "", on_rollback: Callable[[Rollback], None] = lambda _: None
) -> WriteAheadLog:
    """The write-ahead log of a batch or a session, with the calls that it has made so far."""
    file = LiveCallFile(run, created)
    return WriteAheadLog(toolset, file.read(), store=file.append, redact=redact_secrets, on_rollback=on_rollback)


def live_toolset(suite: Suite) -> Toolset | None:
    return next((toolset for toolset in suite.dataset.toolsets.values() if toolset.is_live), None)


def _has_server(suite: Suite) -> bool:
    """Whether any tool is live, or is a recording of a live one."""
    apis = (api for toolset in suite.dataset.toolsets.values() for api in toolset.apis.values())
    return any(api.remote or api.recorded is not None for api in apis)


class BatchLiveCalls:
    """Where no call is live, as in any teacher-forced run, it does nothing."""

    def __init__(self, run: str, settings: Settings, suite: Suite) -> None:
        self._run, self._allowed, self._suite = run, settings.allow_live, suite
        self.toolset = live_toolset(suite) if settings.mode == "free" else None
        self._log: WriteAheadLog | None = None
        self._recording = Path(settings.record).expanduser() if settings.record else None
        if (settings.record and not self.toolset) or (settings.reset and not _has_server(suite)):
            flag = "--record" if settings.record else "--reset"
            raise UserError(f"{flag} is for live tools, such as an MCP server's, under --mode free.")
        if self._recording:
            check_recordable(self._recording)

    def record(self) -> None:
        """Under `--record`, write the results from the journal, so that a resumed run gives all of them."""
        if self._recording and self.toolset:
            histories = ((episode.dialogue.id, history(episode)) for episode in StoredRun(self._run).episodes())
            write_recording(self._recording, self.toolset, histories)

    @property
    def remaining(self) -> list[str]:
        """In words, the live calls whose effects may remain."""
        return self._log.remaining if self._log else []

    @asynccontextmanager
    async def around_run(self, created: str, has_work: bool) -> AsyncIterator[None]:
        """On leaving, it also rolls back what a killed run left behind, even if there was no work to do."""
        try:
            if self.toolset:
                if has_work and not self._allowed:
                    raise UserError(NOT_ALLOWED)
                self._log = open_log(self.toolset, self._run, created)
            yield
            if self._log and self._allowed and self._log.remaining:
                await self._log.reset()
        finally:
            if self._log and self._allowed:
                await self._log.roll_back()
            if self.toolset:
                await self._suite.dataset.close()

    @asynccontextmanager
    async def around_episode(
        self, episode: Episode, is_due: Callable[[], bool]
    ) -> AsyncIterator[tuple[LiveCaller, bool]]:
        """Gives the way to make the episode's calls, and whether some that it made earlier have been rolled back.

        `is_due` says, once its turn has come, whether it will still be run, and so needs a reset.
        """
        if self._log is None:
            yield refuse_live_call, False
            return
        scope = f"{episode.dialogue.id}@{episode.repeat + 1}"
        async with self._log.episode():
            await self._log.roll_back(scope)
            if is_due():
                await self._log.reset()
            yield partial(self._log.call, scope), self._log.is_undone(scope)
