"""A journal's lines: writing an entry as lines, and reading entries back, from either version of the format.

Version 1 has every list inline, which version 2 still allows. One reader therefore serves for both.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from goldcall.dialogues import (
    Attempt,
    FileError,
    Record,
    Request,
    dump_redacted,
    file_errors,
    load_redacted,
    newer_version_message,
    parse_json,
)

from .parts import PartReader, PartWriter
from .records import JOURNAL_VERSION, Entry, Part, StepEntry

T = TypeVar("T")

VERSION_PREFIX = re.compile(rb'\s*\{\s*"version"\s*:\s*(\d{1,9})')
"""Every version of a stored line format begins with its number, whatever follows."""

_PART_PREFIX = re.compile(rb'\{"type":"part","id":"(\w+)"')
_MAX_INLINE = 8  # items of a branch's list
_LOST = {"role": "system", "content": "[This request was lost with a line of the journal.]"}


class Location(NamedTuple):
    line: int
    offset: int


# Writing


def encode_line(record: Record) -> bytes:
    return _encode_row(msgspec.to_builtins(record))


def encode_entry(entry: Entry, parts: PartWriter) -> bytes:
    """The parts that the journal lacks, and then the entry. If the end is lost, no line names one that is missing."""
    row, part_rows = _to_row(entry), list[Any]()
    requests = [holder["request"] for holder in _request_holders(row)]
    lists = [(request, key) for request in requests for key in ("messages", "tools") if request.get(key)]
    lists += [(holder, key) for holder, key in _branch_lists(row) if len(holder[key]) > _MAX_INLINE]
    for holder, key in lists:
        holder[key], new = parts.split(holder[key])
        part_rows += map(msgspec.to_builtins, new)
    return b"".join(map(_encode_row, [*part_rows, row]))


def _to_row(entry: Entry) -> Any:
    """A step's messages and tools are plain data already. Uncopied, the `PartWriter` can recognise them."""
    if not isinstance(entry, StepEntry):
        return msgspec.to_builtins(entry)
    request = entry.attempt.request
    bare = replace(request, messages=request.messages[:1], tools=request.tools[:1])
    row = msgspec.to_builtins(replace(entry, attempt=replace(entry.attempt, request=bare)))
    row["attempt"]["request"] |= {key: items for key in ("messages", "tools") if (items := getattr(request, key))}
    return row


def _encode_row(row: Any) -> bytes:
    # msgspec's encoder refuses a lone surrogate, which a raw reply may hold. The standard one escapes it.
    return dump_redacted(row, separators=(",", ":")).encode() + b"\n"


def drop_messages(attempt: Attempt) -> Attempt:
    """The attempt without the messages and tools of its requests, which no score depends on."""
    edit = attempt.edit and replace(attempt.edit, request=Request([], settings=attempt.edit.request.settings))
    return replace(attempt, request=Request([], settings=attempt.request.settings), edit=edit)


# Reading


def read_lines(path: Path) -> Iterator[tuple[Location, bytes]]:
    """The lines, without a last one that a crash cut short. A newer format is refused."""
    with file_errors(path), path.open("rb") as file:
        offset = 0
        for number, line in enumerate(file, 1):
            if number == 1:
                _check_version(path, line)
            if _is_complete(line):
                yield Location(number, offset), line
            offset += len(line)


def decode_line(path: Path, number: int, line: bytes, kind: type[T]) -> T:
    try:
        return msgspec.convert(load_redacted(line), kind)
    except ValueError as error:
        raise _explain_damage(path, number, line, error) from None


def find_part_id(line: bytes) -> str | None:
    """The id on a line that holds a part. As we write such a line, it need not be decoded."""
    if found := _PART_PREFIX.match(line):
        return found[1].decode()
    if b'"part"' not in line or line.startswith(b'{"type":"'):
        return None
    try:  # a tool may have reformatted the journal
        row = parse_json(line, max_depth=None)
        return msgspec.convert(row, Part).id if row["type"] == "part" else None
    except (ValueError, LookupError, TypeError):
        return None


class _StoredRequest(msgspec.Struct):
    """Each list is inline, or is the id of its last part."""

    messages: str | list[Any]
    tools: str | list[Any] = []
    settings: dict[str, Any] = {}


class EntryReader:
    """Decodes a journal's entries. It reads a part only when an entry needs it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._locations: dict[str, Location] = {}
        self._parts = PartReader(self._read_part)

    def scan(self) -> Iterator[tuple[Location, bytes]]:
        """The lines of the header and the entries. An entry can be decoded once the scan has reached it."""
        for location, line in read_lines(self._path):
            if id_ := find_part_id(line):
                self._locations[id_] = location
            elif line.strip():
                yield location, line

    def read(self, location: Location) -> Entry:
        return self.decode(location.line, self._read_line(location))

    def decode(self, number: int, line: bytes, step_requests: bool = True) -> Entry:
        """Without `step_requests`, a finished step comes as `drop_messages` gives it."""
        try:
            row = load_redacted(line)
            for holder, key in _branch_lists(row):
                holder[key] = self._join(holder[key])
            # `convert` would copy the messages, which requests share, but takes a `Request` as it is.
            for holder in _request_holders(row):
                stored = msgspec.convert(holder["request"], _StoredRequest)
                is_wanted = step_requests or "attempt" not in row
                holder["request"] = self._read_request(stored) if is_wanted else Request([], settings=stored.settings)
            entry: Entry = msgspec.convert(row, Entry)
        except (ValueError, KeyError) as error:
            raise _explain_damage(self._path, number, line, error) from None
        return entry

    def _read_request(self, stored: _StoredRequest) -> Request:
        try:
            messages, tools = self._join(stored.messages), self._join(stored.tools)
        except KeyError:  # a damaged line was deleted, which must not cost the replies that follow it
            messages, tools = [dict(_LOST)], []
        if {*map(type, messages), *map(type, tools)} - {dict}:
            raise ValueError("a request's messages and tools must be objects")
        return Request(messages, tools, stored.settings)

    def _join(self, stored: str | list[Any]) -> list[Any]:
        return list(self._parts.join(stored)) if isinstance(stored, str) else stored

    def _read_part(self, id_: str) -> Part:
        location = self._locations[id_]
        return decode_line(self._path, location.line, self._read_line(location), Part)

    def _read_line(self, location: Location) -> bytes:
        with file_errors(self._path), self._path.open("rb") as file:
            file.seek(location.offset)
            return file.readline()


def _explain_damage(path: Path, number: int, line: bytes, error: Exception) -> FileError:
    problem = f"it lacks the part {error}" if isinstance(error, KeyError) else error
    cause = f"the journal is damaged: {problem}."
    if _PART_PREFIX.match(line):
        cause += " Delete that line: every reply is kept, and only the requests that held it are lost."
    elif number > 1:
        cause += (
            " Delete that line to have its step taken again;"
            " in a free-running run, delete its dialogue's later steps too."
        )
    return FileError(path, cause, number)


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


# Where an entry has lists that are stored as parts. A row that was read may have any shape.


def _request_holders(row: Any) -> list[dict[str, Any]]:
    match row:
        case {"attempt": {"request": _, "edit": {"request": _}}}:
            return [row["attempt"], row["attempt"]["edit"]]
        case {"attempt": holder} | {"consultation": holder} | {"pending": {"edit": holder}}:
            return [holder] if isinstance(holder, dict) and "request" in holder else []
    return []


def _branch_lists(row: Any) -> list[tuple[dict[str, Any], str]]:
    if not isinstance(row, dict) or row.get("type") != "branch":
        return []
    places = [(row, "attempts"), (row, "unscripted"), (row.get("script"), "turns")]
    return [(holder, key) for holder, key in places if isinstance(holder, dict) and holder.get(key)]
