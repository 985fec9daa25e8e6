"""A run's journal: a header line, then one JSON line for each attempt, appended as it arrives."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, Self

import msgspec
from filelock import FileLock, Timeout

from goldcall.dialogues import Attempt, Consultation, Dialogue, FileError, Mode, Pending, Plan, Record, UserError

VERSION = 1


class Header(Record, frozen=True):
    """What would reproduce the run."""

    version: int
    kind: Literal["batch", "session", "generation"]
    """A session is someone stepping by hand: it may mix models, formats and modes, so it has no score.
    A generation's journal lies in the folder that it writes, and is no run."""
    created: str
    settings: dict[str, Any]
    template: str
    """The format's text, since its file may change."""
    data: str
    """A hash of the dialogues and of the APIs as described."""
    software: dict[str, str]


class Answered(Record, frozen=True, tag="answered"):
    attempt: Attempt
    mode: Mode
    repeat: int = 0


class Failed(Record, frozen=True, tag="failed"):
    """A step that got no answer. Resuming asks for it again."""

    dialogue: str
    step: int
    error: str
    repeat: int = 0


class Consulted(Record, frozen=True, tag="consulted"):
    """Stored as it arrives, so that an assessment that is cut short pays for nothing twice."""

    dialogue: str
    consultation: Consultation
    repeat: int = 0


class Held(Record, frozen=True, tag="held"):
    """Stored before each call that leaves the sandbox. The dialogue's next `Answered` supersedes it."""

    dialogue: str
    pending: Pending
    repeat: int = 0


class Assessed(Record, frozen=True, tag="assessed"):
    """The findings on a batch's finished episode."""

    dialogue: str
    findings: dict[str, Any]
    repeat: int = 0
    basis: str = ""
    """The judge and the like. A run can be judged again, and only findings on its present basis count."""


class Branch(Record, frozen=True, tag="branch"):
    """Where one of a session's episodes stands. The last entry with an id supersedes the earlier ones."""

    id: int
    dialogue: str
    mode: Mode
    start: int
    attempts: tuple[int, ...]
    """Each by its place among the journal's `Answered` entries. Under a plan, all its tries."""
    edited: bool = False
    script: Dialogue | None = None
    """The dialogue itself, where it is not as the suite has it."""
    findings: dict[str, Any] | None = None
    plan: Plan | None = None


Entry = Answered | Failed | Consulted | Held | Assessed | Branch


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
        self._answered |= not isinstance(entry, Failed)

    def amend(self, header: Header) -> None:
        """Put another header in. The journal is copied, so that a crash leaves the old one or the new."""
        draft = self.path.with_suffix(".draft")
        try:
            with self.path.open("rb") as old, draft.open("wb") as new:
                old.readline()
                new.write(_line(header))
                shutil.copyfileobj(old, new)
                new.flush()
                os.fsync(new.fileno())
            self._file.close()
            draft.replace(self.path)
            self._file = self.path.open("r+b", buffering=0)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise FileError(self.path, f"cannot write: {error.strerror}") from None
        self._file.seek(0, os.SEEK_END)
        self.header = header

    def close(self) -> None:
        with suppress(OSError, ValueError):
            os.fsync(self._file.fileno())
        self._file.close()
        if not self._answered:
            self.path.unlink(missing_ok=True)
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


def has_answers(path: Path) -> bool:
    """Whether there is anything in it to keep."""
    return path.exists() and any(not isinstance(entry, Failed) for entry in read_entries(path))


def read_header(path: Path) -> Header:
    for number, line in whole_lines(path):
        return _header(path, number, line)
    raise FileError(path, "the journal is empty")


def read_entries(path: Path) -> Iterator[Entry]:
    """The entries, one at a time. A last line that a crash cut short is passed over."""
    for number, line in whole_lines(path):
        if number == 1:
            _header(path, number, line)
        elif line.strip():
            yield decode_line(path, number, line, Entry)


def whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with path.open("rb") as file:
            yield from ((number, line) for number, line in enumerate(file, 1) if _is_whole(line))
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def _is_whole(line: bytes) -> bool:
    """An editor may drop the last newline, and that line was paid for too."""
    try:
        return line.endswith(b"\n") or isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def _header(path: Path, number: int, line: bytes) -> Header:
    version = decode_line(path, number, line, dict).get("version")
    if isinstance(version, int) and version > VERSION:
        raise FileError(path, f"a newer goldcall wrote this run (format {version}); upgrade to open it")
    header: Header = decode_line(path, number, line, Header)
    return header


def decode_line(path: Path, number: int, line: bytes, kind: Any) -> Any:
    try:
        return msgspec.convert(json.loads(line), kind)
    except (ValueError, RecursionError) as error:
        later = "in a free run, delete its dialogue's later steps too"
        advice = f" Delete that line to have its step asked again; {later}." * (number > 1)
        raise FileError(path, f"the journal is damaged: {error}.{advice}", number) from None
