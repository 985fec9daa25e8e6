"""A run's journal: an append-only JSON Lines file. `Journal` writes one, and `read_entries` reads one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Self, TypeVar

from filelock import BaseFileLock, FileLock, Timeout
from msgspec.structs import replace

from goldcall.dialogues import FileError, UserError, atomic_path, file_errors, redact_json_line

from .home import journal_path
from .lines import EntryReader, decode_line, encode_entry, encode_line, find_part_id, read_lines
from .parts import PartWriter
from .records import JOURNAL_VERSION, AuxiliaryEntry, Entry, ErrorEntry, Header, Part, ReviewEntry

T = TypeVar("T", ReviewEntry, AuxiliaryEntry)


class Journal:
    """A journal that is open for writing, by this process alone. If it gets no reply, closing deletes it."""

    _file: FileIO
    _parts: PartWriter

    def __init__(self, path: Path, header: Header) -> None:
        """An existing journal that holds replies is continued, and keeps its own header."""
        self.path = path
        self._lock = _lock_journal(path)
        try:
            self._has_replies = has_replies(path)
            self.header = read_header(path) if self._has_replies else header
            self._open()
        except BaseException:
            self._lock.release()
            raise

    def append(self, entry: Entry) -> None:
        self.upgrade()
        try:
            self._write(encode_entry(entry, self._parts))
        except BaseException:
            self._parts = PartWriter()  # it counts parts as stored that are not
            raise
        self._has_replies |= _is_worth_keeping(entry)

    def upgrade(self) -> None:
        """Make an older journal one of this version. Call it before paying for anything, since the disk may be full.

        Its lines are valid as they are. The new number keeps an older release from misreading those that follow.
        """
        if self.header.version < JOURNAL_VERSION:
            self.replace_header(self.header)

    def replace_header(self, header: Header) -> None:
        """The journal is copied, so that a crash leaves either the old file or the new one."""
        header = replace(header, version=JOURNAL_VERSION)
        try:
            with (
                file_errors(self.path, "cannot write"),
                atomic_path(self.path) as draft,
                self.path.open("rb") as old,
                draft.open("wb") as new,
            ):
                old.readline()
                new.write(encode_line(header))
                new.writelines(map(redact_json_line, old))  # version 1 hid no secrets
                self._file.close()  # Windows cannot replace an open file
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

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> None:
        self._parts = PartWriter()
        with file_errors(self.path, "cannot write"):
            self._file = self.path.open("r+b" if self._has_replies else "wb", buffering=0)
        try:
            if self._has_replies:
                self._continue_file()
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

    def _continue_file(self) -> None:
        """Learn which parts it has, and drop a last line that a crash cut short."""
        size, line, whole = 0, b"", {""}
        for location, line in read_lines(self.path):
            size += len(line)
            if find_part_id(line):
                part = decode_line(self.path, location.line, line, Part)
                if part.after in whole and part.same in whole:  # or a damaged line has been deleted
                    whole.add(part.id)
                    self._parts.remember(part)
        self._file.truncate(self._file.seek(size))
        if not line.endswith(b"\n"):
            self._write(b"\n")


@contextmanager
def locked_journal(name: str) -> Iterator[Path]:
    """The path of a run's journal, to delete or rename. A run that is being written is refused."""
    lock = _lock_journal(path := journal_path(name))
    try:
        yield path
    finally:
        lock.release()


def _lock_journal(path: Path) -> BaseFileLock:
    lock = FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(f"Another process is writing the run {path.stem}.") from None
    except OSError as error:
        raise FileError(path.parent, f"{error.strerror}; set GOLDCALL_HOME to a folder you can write") from None
    return lock


def read_header(path: Path) -> Header:
    for location, line in read_lines(path):
        return decode_line(path, location.line, line, Header)
    raise FileError(path, "the journal is empty")


def read_entries(path: Path, step_requests: bool = True) -> Iterator[Entry]:
    """The entries after the header, in the order written. Scoring does without `step_requests`, which is quicker."""
    return _read_matching(path, b"", step_requests)


def read_kind(path: Path, kind: type[T]) -> Iterator[T]:
    """The entries of one kind. Lines that do not contain its tag are not decoded."""
    tag = f'"{kind.__struct_config__.tag}"'.encode()
    return (entry for entry in _read_matching(path, tag, step_requests=False) if isinstance(entry, kind))


def has_replies(path: Path) -> bool:
    """Whether there is a journal at this path that holds anything paid for."""
    return path.exists() and any(map(_is_worth_keeping, read_entries(path, step_requests=False)))


def _read_matching(path: Path, text: bytes, step_requests: bool) -> Iterator[Entry]:
    reader = EntryReader(path)
    for location, line in reader.scan():
        if location.line > 1 and text in line:
            yield reader.decode(location.line, line, step_requests)


def _is_worth_keeping(entry: Entry) -> bool:
    return not isinstance(entry, ErrorEntry) or entry.usage is not None
