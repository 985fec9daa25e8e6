"""YAML as a `Source`."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .errors import FileError
from .files import check_size
from .findings import Overrun, Scan
from .limits import MAX_DEPTH, MAX_YAML_CSV_BYTES, too_deep
from .source import TOO_DEEP, Place, Source, folded
from .text import sanitize_text

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# Only numbers that JSON can spell: 0123, +15550100 and 0x1F are ids and codes far more often than amounts.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_MOST_REPEATED = 64 * 2**20
"""The weight that aliases may add: a value weighs `_VALUE`, and its text one more for each character."""
_VALUE = 64
_PASTED = "; a no-break space, as in text copied from a web page, stands where YAML needs a plain one"


def yaml_source(text: str, path: Path, found: Scan) -> Source:
    document = _Document(text, path, found)
    return Source(path, [document.data], document.line, found)


def parse_yaml(text: str, path: Path) -> Any:
    """The plain data of one document. Values that an alias repeats are shared."""
    found = Scan()
    with suppress(Overrun):
        data = _Document(text, path, found).data
    if found.problems:
        raise found.problems[0]
    return data


class _Anchored(NamedTuple):
    value: Any
    weight: int


class _Document:
    """It is built from the parser's events because PyYAML's own loaders follow YAML 1.1, where `on` and `no` are
    booleans and `07:30:00` is a number, and they let a repeated key replace the first in silence."""

    def __init__(self, text: str, path: Path, found: Scan) -> None:
        self._path, self._found = path, found
        self._lines: dict[Place, int] = {}
        self._anchors: dict[str, _Anchored] = {}
        self._weight = self._repeated = 0
        self._events = _events(text, path)
        documents = (event for event in self._events if _kind(event) == "DocumentStartEvent")
        self.data = self._value(next(self._events), (0,)) if next(documents, None) else None
        for later in documents:
            if getattr(next(self._events), "value", None) != "":  # a closing --- starts an empty one
                raise FileError(path, "a second YAML document starts here; keep to one", _line(later))

    def line(self, place: Place) -> int:
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)

    def _value(self, event: Any, place: Place) -> Any:
        self._lines.setdefault(place, _line(event))
        kind, before = _kind(event), self._weight
        if kind == "AliasEvent":
            return self._alias(event, place)
        if event.tag:
            raise FileError(self._path, "tags are not supported; quote text that starts with !", _line(event))
        self._weight += _VALUE
        if kind == "ScalarEvent":
            self._weight += len(event.value)
            value = sanitize_text(event.value) if event.style else plain_scalar(event.value)
        elif len(place) > MAX_DEPTH:
            raise FileError(self._path, TOO_DEEP, _line(event))
        elif kind == "SequenceStartEvent":
            value = [self._value(item, (*place, index)) for index, item in enumerate(self._until("SequenceEndEvent"))]
        else:
            value = self._mapping(place)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._weight - before)
        return value

    def _alias(self, event: Any, place: Place) -> Any:
        if event.anchor not in self._anchors:
            cause = f"no earlier value has the anchor &{event.anchor}; quote text that starts with *"
            raise FileError(self._path, cause, _line(event))
        value, weight = self._anchors[event.anchor]
        self._weight, self._repeated = self._weight + weight, self._repeated + weight
        if self._repeated > _MOST_REPEATED:
            raise FileError(self._path, "aliases repeat more than a million values, or 64 MiB of text", _line(event))
        if too_deep(value, MAX_DEPTH + 1 - len(place)):
            raise FileError(self._path, TOO_DEEP, _line(event))
        return value

    def _mapping(self, place: Place) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._until("MappingEndEvent"):
            if _kind(key) != "ScalarEvent" or key.tag:
                raise FileError(self._path, "a key must be text; quote one that starts with * or !", _line(key))
            name = sanitize_text(key.value)
            if name in mapping:
                self._found.report(FileError(self._path, f"the key {name} is repeated", _line(key)))
            self._lines[at := (*place, folded(name))] = _line(key)
            self._weight += len(name)
            value = self._value(next(self._events), at)
            if name != "<<" or key.style:
                mapping[name] = value
                continue
            for each in value if isinstance(value, list) else [value]:
                if not isinstance(each, dict):
                    raise FileError(self._path, "<< takes a mapping, or a list of mappings", _line(key))
                merged.update({name: item for name, item in each.items() if name not in merged})
        return merged | mapping if merged else mapping

    def _until(self, end: str) -> Iterator[Any]:
        while _kind(event := next(self._events)) != end:
            yield event


def _events(text: str, path: Path) -> Iterator[Any]:
    import yaml  # here, so that importing the package stays quick

    check_size(text, path, MAX_YAML_CSV_BYTES)
    # The two parsers count such a character's position differently, one in bytes.
    if stray := yaml.reader.Reader.NON_PRINTABLE.search(text):
        cause = f"YAML does not allow the character U+{ord(stray[0]):04X}"
        raise FileError(path, cause, text.count("\n", 0, stray.start()) + 1)
    try:
        yield from yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, path) from None


def _syntax_error(error: Any, text: str, path: Path) -> FileError:
    """One of PyYAML's marked errors, with the likely cause."""
    # An unclosed quote or bracket is only noticed lines after it opened.
    began = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    line = error.problem_mark.line + 1 if error.problem_mark else None
    lines = [*text.split("\n"), ""][max(line - 2, 0) : line] if line else [""]
    pasted = any(":\xa0" in each or each.lstrip(" -").startswith("\xa0") for each in lines)
    hint = _PASTED if pasted else _hint(str(error.problem), lines[-1] if lines else "")
    return FileError(path, f"invalid YAML: {error.problem}{began}{hint}", line)


def _hint(problem: str, line: str) -> str:
    if line.lstrip(" ").startswith("\t"):
        return "; indent with spaces, not tabs"
    if line.lstrip().startswith("```"):
        return "; remove the Markdown code fence"
    return "; put text that holds a colon in quotes" if "mapping values" in problem else ""


def plain_scalar(text: str) -> Any:
    """What an unquoted value means."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if not number or math.isinf(float(text)):
        return text
    return float(text) if number.lastindex else int(text)


def _kind(event: Any) -> str:
    return type(event).__name__


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
