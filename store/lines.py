"""A journal's lines: writing an entry as lines, and reading entries back, from either version of the format.

Version 1 has every list inline, which version 2 still allows. One reader therefore serves for both.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from goldcall.dialogues import (
    Attempt,
    FileError,
    Record,
    Request,
    dump_redacted,
    load_redacted,
    newer_version_message,
    parse_json,
)

from .parts import PartReader, PartWriter
from .records import JOURNAL_VERSION, AuxiliaryEntry, BranchEntry, CheckpointEntry, Entry, Part, StepEntry

VERSION_PREFIX = re.compile(rb'\s*\{\s*"version"\s*:\s*(\d{1,9})')
"""Every version of a stored line format begins with its number, whatever follows."""

_PART_PREFIX = re.compile(rb'\{"type":"part","id":"(\w+)"')
_REQUEST_PATHS = {
    "answered": (("attempt", "request"), ("attempt", "edit", "request")),
    "consulted": (("consultation", "request"),),
    "held": (("pending", "edit", "request"),),
}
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
    lists = [(request, key) for request in _request_rows(row) for key in ("messages", "tools") if request.get(key)]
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
    try:
        with path.open("rb") as file:
            offset = 0
            for number, line in enumerate(file, 1):
                if number == 1:
                    _check_version(path, line)
                if _is_complete(line):
                    yield Location(number, offset), line
                offset += len(line)
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None


def decode_line(path: Path, number: int, line: bytes, kind: Any) -> Any:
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


class EntryReader:
    """Decodes a journal's entries. It is shown where the parts are, and reads one only when an entry needs it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._locations: dict[str, Location] = {}
        self._parts = PartReader(self._read_part)

    def note_part(self, line: bytes, location: Location) -> bool:
        """Returns whether the line holds a part."""
        if id_ := find_part_id(line):
            self._locations[id_] = location
        return bool(id_)

    def read(self, location: Location) -> Entry:
        return self.decode(location.line, self._read_line(location))

    def decode(self, number: int, line: bytes, step_requests: bool = True) -> Entry:
        """Without `step_requests`, a finished step comes as `drop_messages` gives it."""
        try:
            row = load_redacted(line)
            for holder, key in _branch_lists(row):
                if isinstance(holder[key], str):
                    holder[key] = self._parts.join(holder[key])
            # Converting a list would copy its items, which requests share. So they are put in afterwards.
            ids = [(_take_id(request, "messages"), _take_id(request, "tools")) for request in _request_rows(row)]
            entry: Entry = msgspec.convert(row, Entry)
        except (ValueError, KeyError) as error:
            raise _explain_damage(self._path, number, line, error) from None
        if isinstance(entry, StepEntry) and not step_requests:
            return replace(entry, attempt=drop_messages(entry.attempt))
        for request, (messages, tools) in zip(_requests(entry), ids, strict=False):
            self._fill_request(request, messages, tools)
        return entry

    def _fill_request(self, request: Request, messages_id: str, tools_id: str) -> None:
        try:
            messages, tools = self._parts.join(messages_id), self._parts.join(tools_id)
        except KeyError:  # a damaged line was deleted, which must not cost the replies that follow it
            messages, tools = [dict(_LOST)], []
        if {*map(type, messages), *map(type, tools)} - {dict}:
            raise FileError(self._path, f"the journal is damaged: the part {messages_id} is no list of messages")
        request.messages.extend(messages)
        request.tools.extend(tools)

    def _read_part(self, id_: str) -> Part:
        location = self._locations[id_]
        part: Part = decode_line(self._path, location.line, self._read_line(location), Part)
        return part

    def _read_line(self, location: Location) -> bytes:
        try:
            with self._path.open("rb") as file:
                file.seek(location.offset)
                return file.readline()
        except OSError as error:
            raise FileError(self._path, str(error.strerror)) from None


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


def _requests(entry: Entry) -> list[Request]:
    match entry:
        case StepEntry(attempt=attempt):
            return [attempt.request, attempt.edit.request] if attempt.edit else [attempt.request]
        case AuxiliaryEntry(call=call):
            return [call.request]
        case CheckpointEntry(checkpoint=checkpoint) if checkpoint.edit:
            return [checkpoint.edit.request]
    return []


def _request_rows(row: Any) -> list[dict[str, Any]]:
    """The stored form of `_requests`, in the same order."""
    found = (_follow(row, path) for path in _REQUEST_PATHS.get(str(_follow(row, ("type",))), ()))
    return [request for request in found if isinstance(request, dict)]


def _branch_lists(row: Any) -> list[tuple[dict[str, Any], str]]:
    if _follow(row, ("type",)) != BranchEntry.__struct_config__.tag:
        return []
    places = [(row, "attempts"), (row, "unscripted"), (row.get("script"), "turns")]
    return [(holder, key) for holder, key in places if _follow(holder, (key,))]


def _follow(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _take_id(request: dict[str, Any], key: str) -> str:
    """Put an empty list in place of a part's id, and return the id. An inline list stays."""
    if not isinstance(id_ := request.get(key), str):
        return ""
    request[key] = []
    return id_
