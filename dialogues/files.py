"""Reading files as people save them. Every reader of users' files starts here."""

import codecs
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from .errors import FileError
from .limits import MAX_DEPTH, MAX_FILE_BYTES, too_deep

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder()
_CHUNK = 2**20


def read_bytes(path: Path, most: int = MAX_FILE_BYTES) -> bytes:
    """All of a file, a pipe or a device, provided that it holds at most `most` bytes."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > most:
                raise _too_large(path, most)
            return read_stream(file, path, most)
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from None
    except ValueError:
        raise FileError(path, "no file can have this name") from None


def read_stream(stream: IO[bytes], source: Path | str, most: int = MAX_FILE_BYTES) -> bytes:
    """`read_bytes` for what is open already, such as standard input. `source` names it in errors."""
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        if (size := size + len(chunk)) > most:
            raise _too_large(source, most)
        if len(chunk) < _CHUNK and stream.isatty():  # to read on would wait for a second Ctrl-D
            break
    return b"".join(chunks)


def _too_large(source: Path | str, most: int) -> FileError:
    return FileError(source, f"this is larger than {most / 2**20:g} MiB, the limit for such a file; split it")


def check_size(text: str, source: Path | str, most: int) -> None:
    """For a format whose limit is lower, and which only the text shows."""
    if len(text) > most:
        raise _too_large(source, most)


def read_text(path: Path, most: int = MAX_FILE_BYTES) -> str:
    """A file's text with plain newlines, whatever its byte-order mark and line ends."""
    return decode_text(read_bytes(path, most), path)


def decode_text(data: bytes, source: Path | str) -> str:
    """`read_text` for bytes that are already in hand."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(source, "this is not UTF-8 text; save the file as UTF-8", line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, depth: int = MAX_DEPTH) -> Any:
    """The one JSON value in a file, provided that it is nested at most `depth` deep."""
    text = read_text(path)
    value, end = _value(text, skip_space(text, 0), path, depth)
    if skip_space(text, end) < len(text):
        raise FileError(path, "more follows the JSON value", _line(text, skip_space(text, end)))
    return value


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a JSON Lines file or a JSON array, with the line that it starts on."""
    return parse_rows(read_text(path), path)


def parse_rows(text: str, source: Path | str) -> Iterator[tuple[int, dict[str, Any]]]:
    """`read_rows` for text that is already in hand."""
    at = skip_space(text, 0)
    in_array = text.startswith("[", at)
    at = skip_space(text, at + in_array)
    line, counted = 1, 0
    while at < len(text):
        line, counted = line + text.count("\n", counted, at), at
        if in_array and text[at] == "]":
            in_array, at = False, skip_space(text, at + 1)
            continue
        row, at = _value(text, at, source)
        if not isinstance(row, dict):
            raise FileError(source, "each row must be a JSON object", line)
        yield line, row
        at = skip_space(text, at)
        at = skip_space(text, at + text.startswith(",", at))
    if in_array:
        raise FileError(source, "the array never closes; the file may be cut short", _line(text, at))


def _value(text: str, at: int, source: Path | str, depth: int = MAX_DEPTH) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, at)
    except (RecursionError, ValueError) as error:
        raise json_error(error, text, at, source) from None
    if text.count("[", at, end) + text.count("{", at, end) > depth and too_deep(value, depth):
        raise FileError(source, f"the JSON is nested too deeply: the limit is {depth} levels", _line(text, at))
    return value, end


def json_error(error: Exception, text: str, at: int, source: Path | str) -> FileError:
    """Why the value that starts at `at` could not be decoded."""
    first = _line(text, at)
    if isinstance(error, RecursionError):
        return FileError(source, "the JSON is nested too deeply", first)
    if not isinstance(error, json.JSONDecodeError):
        return FileError(source, "the JSON holds too long a number", first)
    # A row that lacks its closing brace is only noticed on a later line.
    where = f"column {error.colno}" if error.lineno == first else f"line {error.lineno}, column {error.colno}"
    return FileError(source, f"invalid JSON: {error.msg.removesuffix(' at')} at {where}{_hint(text, error.pos)}", first)


def _hint(text: str, at: int) -> str:
    if text.startswith("```", at):
        return "; remove the Markdown code fence"
    if text.startswith(("#", "//", "/*"), at):
        return "; JSON has no comments"
    if text.startswith(("}", "]"), at) and text[:at].rstrip().endswith(","):
        return "; remove the comma before it"
    return "; JSON puts text in straight double quotes" if text.startswith(("'", "“", "‘"), at) else ""


def skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _line(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1


T = TypeVar("T")


def validate_json(value: Any, kind: type[T], what: str, path: Path, line: int | None = None) -> T:
    """`value` as a `kind`. Further fields are ignored. `what` names it in the error, as in `a query`."""
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise FileError(path, f"this is not {what}: {error}", line) from None


_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6) if os.name == "nt" else ()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden draft to write and close. It takes the place of `path`, with its permissions, if the block ends well."""
    draft = path.with_name(f".goldcall-{secrets.token_hex(8)}.draft")
    try:
        yield draft
        with draft.open("r+b") as file:  # Windows syncs only what is open for writing
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        _put(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(data)


def _put(draft: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)
