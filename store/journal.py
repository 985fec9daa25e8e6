"""A run's journal: an append-only JSON Lines file. `Journal` writes one, and `read_entries` reads one."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

import msgspec
from filelock import FileLock, Timeout

from goldcall.dialogues import FileError, Record, UserError, atomic_path, newer_version_message, parse_json

from .records import JOURNAL_VERSION, AuxiliaryEntry, Entry, ErrorEntry, Header, ReviewEntry

T = TypeVar("T", ReviewEntry, AuxiliaryEntry)

VERSION_PREFIX = re.compile(rb'\s*\{\s*"version"\s*:\s*(\d{1,9})')
"""Every version of a stored line format begins with its number, whatever follows."""


class Journal:
    """A journal that is open for writing, by this process alone. If it gets no reply, closing deletes it."""

    _file: FileIO

    def __init__(self, path: Path, header: Header) -> None:
        """An existing journal that holds replies is continued, and keeps its own header."""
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
            self._has_replies = has_replies(path)
            self.header = read_header(path) if self._has_replies else header
            self._open()
        except BaseException:
            self._lock.release()
            raise

    def append(self, entry: Entry) -> None:
        self._write(encode_line(entry))
        self._has_replies |= _is_worth_keeping(entry)

    def replace_header(self, header: Header) -> None:
        """The journal is copied, so that a crash leaves either the old file or the new one."""
        try:
            with atomic_path(self.path) as draft, self.path.open("rb") as old, draft.open("wb") as new:
                old.readline()
                new.write(encode_line(header))
                shutil.copyfileobj(old, new)
                self._file.close()  # Windows cannot replace an open file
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
        if not self._has_replies:
            with suppress(OSError):  # on Windows, another process may be reading it
                self.path.unlink()
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def _open(self) -> None:
        try:
            self._file = self.path.open("r+b" if self._has_replies else "wb", buffering=0)
        except OSError as error:
            raise FileError(self.path, f"cannot write: {error.strerror}") from None
        try:
            if self._has_replies:
                self._drop_torn_line()
            else:
                self._write(encode_line(self.header))
        except BaseException:
            self.close()
            raise

    def _write(self, data: bytes) -> None:
        """Write all of the data or, on a full disk, none of it."""
        rest, start = memoryview(data), self._file.tell()
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._file.seek(start))
            raise FileError(self.path, f"cannot write: {error.strerror}") from None

    def _drop_torn_line(self) -> None:
        size, line = 0, b""
        for _, line in read_lines(self.path):
            size += len(line)
        self._file.truncate(self._file.seek(size))
        if not line.endswith(b"\n"):
            self._write(b"\n")


def encode_line(record: Record) -> bytes:
    # msgspec's encoder refuses a lone surrogate, which a raw reply may hold. The standard one escapes it.
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode() + b"\n"


def read_header(path: Path) -> Header:
    for number, line in read_lines(path):
        header: Header = decode_line(path, number, line, Header)
        return header
    raise FileError(path, "the journal is empty")


def read_entries(path: Path) -> Iterator[Entry]:
    """The entries after the header, in the order written."""
    return _decode_entries(path, read_lines(path))


def read_kind(path: Path, kind: type[T]) -> Iterator[T]:
    """The entries of one kind. Lines that do not contain its tag are not decoded."""
    tag = f'"{kind.__struct_config__.tag}"'.encode()
    lines = ((number, line) for number, line in read_lines(path) if tag in line)
    return (entry for entry in _decode_entries(path, lines) if isinstance(entry, kind))


def has_replies(path: Path) -> bool:
    """Whether there is a journal at this path that holds anything paid for."""
    return path.exists() and any(map(_is_worth_keeping, read_entries(path)))


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The numbered lines, without a last one that a crash cut short. A newer format is refused."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if number == 1:
                    _check_version(path, line)
                if _is_complete(line):
                    yield number, line
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def decode_line(path: Path, number: int, line: bytes, kind: Any) -> Any:
    try:
        return msgspec.convert(parse_json(line, max_depth=None), kind)
    except ValueError as error:
        cause = f"the journal is damaged: {error}."
        if number > 1:
            cause += (
                " Delete that line to have its step requested again;"
                " in a free-running run, delete its dialogue's later steps too."
            )
        raise FileError(path, cause, number) from None


def _decode_entries(path: Path, lines: Iterable[tuple[int, bytes]]) -> Iterator[Entry]:
    return (decode_line(path, number, line, Entry) for number, line in lines if number > 1 and line.strip())


def _is_worth_keeping(entry: Entry) -> bool:
    return not isinstance(entry, ErrorEntry) or entry.usage is not None


class _Versioned(msgspec.Struct):
    version: int


def _check_version(path: Path, line: bytes) -> None:
    if found := VERSION_PREFIX.match(line):
        version = int(found[1])
    elif b'{"version":'.startswith(line) or not line.strip(b"\0"):  # all that a crash left of the header
        return
    else:  # a tool that sorts keys may have moved the version
        version = decode_line(path, 1, line, _Versioned).version
    if version > JOURNAL_VERSION:
        raise FileError(path, newer_version_message(version, JOURNAL_VERSION))


def _is_complete(line: bytes) -> bool:
    """An editor may drop the file's last newline, and that line was paid for too."""
    try:
        return line.endswith(b"\n") or isinstance(parse_json(line, max_depth=None), dict)
    except ValueError:
        return False
