"""Reading users' files as text or JSON, and writing files atomically."""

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

from .errors import FileError, file_errors
from .untrusted import MAX_DEPTH, MAX_FILE_BYTES, too_deep

T = TypeVar("T")

_SPACE = re.compile(r"[\s\ufeff]*")  # concatenated files have a byte-order mark at each join
_DECODER = json.JSONDecoder()
_CHUNK_BYTES = 2**20
_RENAME_RETRY_DELAYS = (0.01, 0.03, 0.1, 0.3, 0.6) if os.name == "nt" else ()


def read_bytes(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Read all of a file, a pipe or a device. Raises `FileError` if it cannot be read or is too large."""
    try:
        with file_errors(path), path.open("rb") as file:
            check_size(os.fstat(file.fileno()).st_size, path, max_bytes)
            return read_stream(file, path, max_bytes)
    except ValueError:
        raise FileError(path, "no file can have this name") from None


def read_stream(stream: IO[bytes], source: Path | str, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    """Read all of an open stream, such as standard input. `source` names it in errors."""
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK_BYTES):
        chunks.append(chunk)
        size += len(chunk)
        check_size(size, source, max_bytes)
        if len(chunk) < _CHUNK_BYTES and stream.isatty():  # another read would wait for a second Ctrl-D
            break
    return b"".join(chunks)


def check_size(size: int, source: Path | str, max_bytes: int) -> None:
    if size > max_bytes:
        raise FileError(source, f"this is larger than {max_bytes / 2**20:g} MiB, the limit for such a file; split it")


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Read a file and decode it with `decode_text`."""
    return decode_text(read_bytes(path, max_bytes), path)


def decode_text(data: bytes, source: Path | str) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and normalize line ends. `source` names the data in errors."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(source, "this is not UTF-8 text; save the file as UTF-8", line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, max_depth: int = MAX_DEPTH) -> Any:
    """Read a file that holds one JSON value."""
    text = read_text(path)
    value, end = _decode_value(text, skip_space(text, 0), path, max_depth)
    end = skip_space(text, end)
    if end < len(text):
        raise FileError(path, "more follows the JSON value", line_at(text, end))
    return value


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the line number and value of each object in a JSON Lines file or a JSON array."""
    return parse_rows(read_text(path), path)


def parse_rows(text: str, source: Path | str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Like `read_rows`, for text. `source` names it in errors."""
    position = skip_space(text, 0)
    in_array = text.startswith("[", position)
    if in_array:
        position = skip_space(text, position + 1)
    line, counted_to = 1, 0
    while position < len(text):
        line, counted_to = line + text.count("\n", counted_to, position), position
        if in_array and text[position] == "]":
            in_array, position = False, skip_space(text, position + 1)
            continue
        row, end = _decode_value(text, position, source)
        if not isinstance(row, dict):
            raise FileError(source, "each row must be a JSON object", line)
        yield line, row
        position = skip_comma(text, end)
    if in_array:
        raise FileError(source, "the array never closes; the file may be cut short", line_at(text, position))


def validate_json(value: Any, kind: type[T], what: str, path: Path, line: int | None = None) -> T:
    """Convert JSON data to `kind`, ignoring unknown fields. `what` names it in the error, as in "a query"."""
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise FileError(path, f"this is not {what}: {error}", line) from None


def _decode_value(text: str, start: int, source: Path | str, max_depth: int = MAX_DEPTH) -> tuple[Any, int]:
    """Return the JSON value at `start`, and the position after it."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except (RecursionError, ValueError) as error:
        raise explain_json_error(error, text, start, source) from None
    brackets = text.count("[", start, end) + text.count("{", start, end)  # far quicker than walking the value
    if brackets > max_depth and too_deep(value, max_depth):
        raise FileError(source, f"the JSON is nested too deeply: the limit is {max_depth} levels", line_at(text, start))
    return value, end


def explain_json_error(error: Exception, text: str, start: int, source: Path | str) -> FileError:
    """Turn the error from decoding the value at `start` into a `FileError`, with a hint where the cause is common."""
    line = line_at(text, start)
    if isinstance(error, RecursionError):
        return FileError(source, "the JSON is nested too deeply", line)
    if not isinstance(error, json.JSONDecodeError):
        return FileError(source, "the JSON holds too long a number", line)
    # A row that lacks its closing brace is only noticed on a later line.
    where = f"column {error.colno}" if error.lineno == line else f"line {error.lineno}, column {error.colno}"
    hint = _json_hint(text, error.pos)
    return FileError(source, f"invalid JSON: {error.msg.removesuffix(' at')} at {where}{hint}", line)


def _json_hint(text: str, position: int) -> str:
    if text.startswith("```", position):
        return "; remove the Markdown code fence"
    if text.startswith(("#", "//", "/*"), position):
        return "; JSON has no comments"
    if text.startswith(("}", "]"), position) and text[:position].rstrip().endswith(","):
        return "; remove the comma before it"
    if text.startswith(("'", "“", "‘"), position):
        return "; JSON puts text in straight double quotes"
    return ""


def skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def skip_comma(text: str, position: int) -> int:
    """Skip white space with at most one comma in it."""
    position = skip_space(text, position)
    return skip_space(text, position + 1) if text.startswith(",", position) else position


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. If the block succeeds, that file replaces `path` and keeps its permissions.

    A crash, a full disk or a second writer therefore leaves the old file or the new one, never a mix.
    """
    temporary = path.with_name(f".goldcall-{secrets.token_hex(8)}.draft")
    try:
        yield temporary
        with temporary.open("r+b") as file:  # Windows syncs only a file that is open for writing
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        _rename(temporary, path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)


def _rename(source: Path, target: Path) -> None:
    """Rename with retries, since Windows refuses while a reader or a virus scanner has either file open."""
    for delay in _RENAME_RETRY_DELAYS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(delay)
    source.replace(target)
