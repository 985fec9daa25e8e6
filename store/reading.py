"""Reading a journal, a line at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from goldcall.dialogues import FileError, newer_version_message

from .entries import VERSION, AuxiliaryEntry, Entry, ErrorEntry, Header, ReviewEntry, ScoreEntry

T = TypeVar("T", ReviewEntry, AuxiliaryEntry, ScoreEntry)

_FORMAT = re.compile(rb'\s*\{\s*"version"\s*:\s*(\d{1,9})')


def read_header(path: Path) -> Header:
    for number, line in whole_lines(path):
        header: Header = decode_line(path, number, line, Header)
        return header
    raise FileError(path, "the journal is empty")


def read_entries(path: Path) -> Iterator[Entry]:
    """The entries, one at a time. A last line that a crash cut short is passed over."""
    return (decode_line(path, number, line, Entry) for number, line in whole_lines(path) if number > 1 and line.strip())


def read_kind(path: Path, kind: type[T]) -> Iterator[T]:
    """The entries of one kind. Lines that do not name it are not decoded."""
    tag = f'"{kind.__struct_config__.tag}"'.encode()
    for number, text in whole_lines(path):
        if number > 1 and tag in text and isinstance(entry := decode_line(path, number, text, Entry), kind):
            yield entry


def has_answers(path: Path) -> bool:
    """Whether there is anything in it to keep."""
    return path.exists() and any(map(is_worth_keeping, read_entries(path)))


def is_worth_keeping(entry: Entry) -> bool:
    return not isinstance(entry, ErrorEntry) or entry.usage is not None


def whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Every reader starts here, so none gets at a file that is no journal of this format."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if number == 1:
                    _check_format(path, line)
                if _is_whole(line):
                    yield number, line
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def decode_line(path: Path, number: int, line: bytes, kind: Any) -> Any:
    try:
        return msgspec.convert(json.loads(line), kind)
    except (ValueError, RecursionError) as error:
        later = "in a free run, delete its dialogue's later steps too"
        advice = f" Delete that line to have its step asked again; {later}." * (number > 1)
        raise FileError(path, f"the journal is damaged: {error}.{advice}", number) from None


def _check_format(path: Path, line: bytes) -> None:
    """Every format begins with its version, whatever follows. A tool that sorts keys may have moved ours."""
    if found := _FORMAT.match(line):
        version = int(found[1])
    elif b'{"version":'.startswith(line) or not line.strip(b"\0"):  # all that a crash left
        return
    else:
        version = decode_line(path, 1, line, _Versioned).version
    if version > VERSION:
        raise FileError(path, newer_version_message(version, VERSION))


class _Versioned(msgspec.Struct):
    version: int


def _is_whole(line: bytes) -> bool:
    """An editor may drop the last newline, and that line was paid for too."""
    try:
        return line.endswith(b"\n") or isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
