"""The JSON and YAML parsers for files that people write. They give a `Document`, which knows each value's line.

CSV and workbooks are parsed in `readers/table.py`, because finding the header takes that reader's column names.
"""

import json
import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from .document import Document, LoadResult, Location, TooManyProblems, first_duplicate, normalize_key
from .errors import FileError
from .files import check_size, explain_json_error, line_at, skip_comma, skip_space
from .literals import MAX_DIGITS
from .untrusted import MAX_DEPTH, MAX_YAML_CSV_BYTES, sanitize_text, too_deep

_TOO_DEEP = f"this is nested too deeply: the limit is {MAX_DEPTH} levels"


# JSON and JSON Lines

_NEXT_ROW = re.compile(r"\n(?=[\ufeff]?[{\[])")
_BRACKET_ALONE = re.compile(r"[{\[][^\S\n]*$", re.MULTILINE)
_ONE_LINE_ROW = re.compile(r"^[{\[].*[}\]],?[ \t]*$", re.MULTILINE)


def parse_json_document(text: str, path: Path, result: LoadResult) -> Document:
    """Parse JSON or JSON Lines. In JSON Lines, a bad row is reported and parsing continues with the next."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_parse_object, parse_constant=_parse_constant, parse_int=_parse_int, parse_float=_parse_float
    )
    values: list[Any] = []
    starts: list[int] = []
    document = Document(path, values, _json_line_finder(text, starts), result)
    position = skip_space(text, 0)
    is_json_lines = not _BRACKET_ALONE.match(text, position) and _ONE_LINE_ROW.search(text)
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except (RecursionError, ValueError) as error:
            result.report(explain_json_error(error, text, position, path))
            in_array = text.startswith("[", position) and not _ONE_LINE_ROW.match(text, position)
            next_row = _NEXT_ROW.search(text, position) if is_json_lines and not in_array else None
            position = skip_space(text, next_row.end() if next_row else len(text))
            continue
        starts.append(position)
        values.append(_check_json(value, (len(values),), document))
        position = skip_comma(text, end)
    return document


class _ObjectWithDuplicate(dict[str, Any]):
    """An object that gives `key` twice. `json` alone would silently keep the last value."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.key = first_duplicate(key for key, _ in pairs) or ""


def _parse_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    return mapping if len(mapping) == len(pairs) else _ObjectWithDuplicate(pairs)


def _parse_constant(word: str) -> str | None:
    """pandas writes NaN for a missing value. An infinity stays text, as it does in YAML."""
    return None if word == "NaN" else word


def _parse_int(text: str) -> int | str:
    return int(text) if len(text) <= MAX_DIGITS else text


def _parse_float(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _check_json(value: Any, location: Location, document: Document) -> Any:
    """Report duplicate keys and deep nesting, and sanitize text. It works in place: a copy would double the memory."""
    if isinstance(value, str):
        if (sanitized := sanitize_text(value)) != value:
            document.note(location, "half of a surrogate pair, as from text cut inside an emoji, is read as U+FFFD")
        return sanitized
    if not isinstance(value, (dict, list)):
        return value
    if len(location) > MAX_DEPTH:
        document.report(location, _TOO_DEEP)
        return None
    if isinstance(value, _ObjectWithDuplicate):
        document.report((*location, normalize_key(value.key)), f"the key {sanitize_text(value.key)} is repeated")
    if isinstance(value, dict):
        if not all(map(str.isascii, value)):
            value = {_check_json(key, location, document): item for key, item in value.items()}
        for key, item in value.items():
            value[key] = _check_json(item, (*location, normalize_key(key)), document)
    else:
        value[:] = [_check_json(item, (*location, index), document) for index, item in enumerate(value)]
    return value


def _json_line_finder(text: str, starts: list[int]) -> Callable[[Location], int]:
    """It re-reads the text on demand, so that a file with no problems pays nothing."""
    children = cache(partial(_find_children, text))
    line_ends = cache(lambda: [end.start() for end in re.finditer("\n", text)])

    def line(location: Location) -> int:
        position = starts[int(location[0])] if location and starts else 0
        for key in location[1:]:
            if key not in children(position):
                break
            position = children(position)[key]
        return bisect_left(line_ends(), position) + 1

    return line


def _find_children(text: str, start: int) -> dict[str | int, int]:
    """Map each index or key of the array or object at `start` to the position of its value."""
    decode = json.JSONDecoder(parse_int=str).raw_decode
    children: dict[str | int, int] = {}
    position = skip_space(text, start + 1)
    while text[start] in "[{" and text[position] not in "]}":
        key: str | int = len(children)
        if text[start] == "{":
            name, end = decode(text, position)
            key, position = normalize_key(name), skip_space(text, skip_space(text, end) + 1)
        children[key] = position
        position = skip_comma(text, decode(text, position)[1])
    return children


# YAML

_YAML_CONSTANTS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# Only numbers that JSON can spell: 0123, +15550100 and 0x1F are ids and codes far more often than amounts.
_YAML_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_YAML_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_LOOKS_LIKE_TEXT = re.compile(r"[ \t]+#[^\s#]\S*| # \d+")  # a comment has a space after its #, and then words
_MAX_ALIASED_SIZE = 64 * 2**20
"""The total size that aliases may repeat. A value counts as `_VALUE_SIZE` plus the length of its text."""
_VALUE_SIZE = 64


def parse_yaml_document(text: str, path: Path, result: LoadResult) -> Document:
    builder = _YamlBuilder(text, path, result)
    return Document(path, [builder.build()], builder.line, result)


def parse_yaml(text: str, path: Path) -> Any:
    """Parse one YAML document to plain data, raising the first problem. Aliased values are shared, not copied."""
    result = LoadResult()
    with suppress(TooManyProblems):
        data = _YamlBuilder(text, path, result).build()
    if result.problems:
        raise result.problems[0]
    return data


def parse_plain_scalar(text: str) -> Any:
    """Interpret an unquoted value as null, a boolean, a number or text."""
    if text in _YAML_CONSTANTS:
        return _YAML_CONSTANTS[text]
    number = _YAML_NUMBER.fullmatch(text)
    if not number or math.isinf(float(text)):
        return text
    return float(text) if number.lastindex else int(text)


class _YamlBuilder:
    """Builds plain data and line numbers from the events of libyaml's parser.

    PyYAML's loaders follow YAML 1.1, where `on` is a boolean and `07:30:00` a number, and let a repeated key replace
    the first. ruamel.yaml's loader gets these right and gives lines, but takes over 200 ms for the starter suite,
    which the TUI loads before its first frame.
    """

    def __init__(self, text: str, path: Path, result: LoadResult) -> None:
        self._path, self._result = path, result
        self._events = _yaml_events(text, path)
        self._source_lines = _YAML_LINE_BREAK.split(text) if "#" in text else []
        self._lines: dict[Location, int] = {}
        self._anchors: dict[str, tuple[Any, int]] = {}  # each with its size
        self._size = self._aliased_size = 0

    def build(self) -> Any:
        starts = (event for event in self._events if _event_type(event) == "DocumentStartEvent")
        data = self._build_value(next(self._events), (0,)) if next(starts, None) else None
        for start in starts:
            if getattr(next(self._events), "value", None) != "":  # a trailing --- starts an empty document
                raise self._error(start, "a second YAML document starts here; keep to one")
        return data

    def line(self, location: Location) -> int:
        while location and location not in self._lines:
            location = location[:-1]
        return self._lines.get(location, 1)

    def _build_value(self, event: Any, location: Location) -> Any:
        self._lines.setdefault(location, event.start_mark.line + 1)
        kind, size_before = _event_type(event), self._size
        if kind == "AliasEvent":
            return self._resolve_alias(event, location)
        if event.tag:
            raise self._error(event, "tags are not supported; quote text that starts with !")
        self._size += _VALUE_SIZE
        if kind == "ScalarEvent":
            self._size += len(event.value)
            value = sanitize_text(event.value) if event.style else parse_plain_scalar(event.value)
            self._check_comment_after(event)
        elif len(location) > MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        elif kind == "SequenceStartEvent":
            items = self._events_until("SequenceEndEvent")
            value = [self._build_value(item, (*location, index)) for index, item in enumerate(items)]
        else:
            value = self._build_mapping(location)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _check_comment_after(self, event: Any) -> None:
        end = event.end_mark
        if event.style or end.line >= len(self._source_lines):
            return
        if found := _LOOKS_LIKE_TEXT.match(self._source_lines[end.line], end.column):
            cause = f"the text ends before `{found[0].strip()[:40]}`, which starts a comment; put it in quotes"
            self._result.notes.append(FileError(self._path, cause, end.line + 1))

    def _resolve_alias(self, event: Any, location: Location) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"no earlier value has the anchor &{event.anchor}; quote text that starts with *")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased_size += size
        if self._aliased_size > _MAX_ALIASED_SIZE:
            raise self._error(event, "aliases repeat more than a million values, or 64 MiB of text")
        if too_deep(value, MAX_DEPTH + 1 - len(location)):
            raise self._error(event, _TOO_DEEP)
        return value

    def _build_mapping(self, location: Location) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._events_until("MappingEndEvent"):
            if _event_type(event) != "ScalarEvent" or event.tag:
                raise self._error(event, "a key must be text; quote one that starts with * or !")
            key = sanitize_text(event.value)
            if key in mapping:
                self._result.report(self._error(event, f"the key {key} is repeated"))
            inner = (*location, normalize_key(key))
            self._lines[inner] = event.start_mark.line + 1
            self._size += len(key)
            value = self._build_value(next(self._events), inner)
            if key != "<<" or event.style:
                mapping[key] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise self._error(event, "<< takes a mapping, or a list of mappings")
                merged.update({name: item for name, item in base.items() if name not in merged})
        return merged | mapping if merged else mapping

    def _events_until(self, end: str) -> Iterator[Any]:
        while _event_type(event := next(self._events)) != end:
            yield event

    def _error(self, event: Any, cause: str) -> FileError:
        return FileError(self._path, cause, event.start_mark.line + 1)


def _event_type(event: Any) -> str:
    return type(event).__name__


def _yaml_events(text: str, path: Path) -> Iterator[Any]:
    import yaml

    check_size(len(text), path, MAX_YAML_CSV_BYTES)
    # Checked here because libyaml gives such a character's position in bytes, with no line.
    if forbidden := yaml.reader.Reader.NON_PRINTABLE.search(text):
        cause = f"YAML does not allow the character U+{ord(forbidden[0]):04X}"
        raise FileError(path, cause, line_at(text, forbidden.start()))
    try:
        yield from yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or bracket is only noticed lines after it opened.
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        line = error.problem_mark.line + 1 if error.problem_mark else None
        hint = _yaml_hint(str(error.problem), text, line or 0)
        raise FileError(path, f"invalid YAML: {error.problem}{context}{hint}", line) from None


def _yaml_hint(problem: str, text: str, line: int) -> str:
    """Name the likely cause of a syntax error, from its line and the one above."""
    nearby = [*text.split("\n"), ""][max(line - 2, 0) : line] or [""]
    if any(":\xa0" in row or row.lstrip(" -").startswith("\xa0") for row in nearby):
        return "; a no-break space, as in text copied from a web page, stands where YAML needs a plain one"
    if nearby[-1].lstrip(" ").startswith("\t"):
        return "; indent with spaces, not tabs"
    if nearby[-1].lstrip().startswith("```"):
        return "; remove the Markdown code fence"
    return "; put text that holds a colon in quotes" if "mapping values" in problem else ""
