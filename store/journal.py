"""Writing a run's journal: each entry is appended as it arrives."""

import json
import os
import shutil
from contextlib import suppress
from io import FileIO
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec
from filelock import FileLock, Timeout

from goldcall.dialogues import FileError, Record, UserError, atomic_path

from .entries import Entry, Header
from .reading import has_answers, is_worth_keeping, read_header, whole_lines


class Journal:
    """A journal open for writing, by this process alone. A run that got no answer leaves nothing behind."""

    _file: FileIO

    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        self._lock = FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise UserError(f"Another process is writing the run {path.stem}.") from None
        except OSError as error:
            raise FileError(path.parent, f"{error.strerror}; set GOLDCALL_HOME to a folder you can write") from None
        try:
            self._answered = has_answers(path)
            self.header = read_header(path) if self._answered else header
            self._open()
        except BaseException:
            self._lock.release()
            raise

    def append(self, entry: Entry) -> None:
        self._write(entry)
        self._answered |= is_worth_keeping(entry)

    def amend(self, header: Header) -> None:
        """Put another header in. The journal is copied, so that a crash leaves the old one or the new."""
        try:
            with atomic_path(self.path) as draft, self.path.open("rb") as old, draft.open("wb") as new:
                old.readline()
                new.write(_line(header))
                shutil.copyfileobj(old, new)
                self._file.close()  # Windows replaces no file that is open
        except OSError as error:
            raise FileError(self.path, f"cannot write: {error.strerror}") from None
        else:
            self.header = header
        finally:
            self._file.close()
            self._open()

    def close(self) -> None:
        with suppress(OSError, ValueError):
            os.fsync(self._file.fileno())
        self._file.close()
        if not self._answered:
            with suppress(OSError):  # on Windows, another process may be reading it
                self.path.unlink()
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def _open(self) -> None:
        try:
            self._file = self.path.open("r+b" if self._answered else "wb", buffering=0)
        except OSError as error:
            raise FileError(self.path, f"cannot write: {error.strerror}") from None
        try:
            self._drop_torn_line() if self._answered else self._write(self.header)
        except BaseException:
            self.close()
            raise

    def _write(self, record: Record) -> None:
        self._put(_line(record))

    def _put(self, data: bytes) -> None:
        line = memoryview(data)
        start = self._file.tell()
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._file.seek(start))
            raise FileError(self.path, f"cannot write: {error.strerror}") from None

    def _drop_torn_line(self) -> None:
        whole, line = 0, b""
        for _, line in whole_lines(self.path):
            whole += len(line)
        self._file.truncate(self._file.seek(whole))
        if not line.endswith(b"\n"):
            self._put(b"\n")


def _line(record: Record) -> bytes:
    # The standard encoder, because it can escape a lone surrogate in a reply.
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode() + b"\n"
