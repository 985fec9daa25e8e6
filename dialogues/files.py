"""Reading files as people save them. Every reader of users' files starts here."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import FileError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SPACE = re.compile(r"[\s\ufeff]*")


def read_text(path: Path) -> str:
    """A file's text with plain newlines, whatever its byte-order mark and line ends."""
    try:
        return decode_text(path.read_bytes(), path)
    except OSError as error:
        raise FileError(path, error.strerror or str(error)) from None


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


def read_json(path: Path) -> Any:
    """The one JSON value in a file."""
    text = read_text(path)
    value, end = _value(text, skip_space(text, 0), path)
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


def _value(text: str, at: int, source: Path | str) -> tuple[Any, int]:
    try:
        return json.JSONDecoder().raw_decode(text, at)
    except (RecursionError, ValueError) as error:
        raise json_error(error, text, at, source) from None


def json_error(error: Exception, text: str, at: int, source: Path | str) -> FileError:
    """Why the value that starts at `at` could not be decoded."""
    first = _line(text, at)
    if not isinstance(error, json.JSONDecodeError):
        return FileError(source, "the JSON is nested too deeply or holds too long a number", first)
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
