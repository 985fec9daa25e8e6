"""JSON and JSON Lines as a `Source`. Lines are worked out only when one is asked for."""

import json
import math
import re
from bisect import bisect_left
from functools import cached_property
from pathlib import Path
from typing import Any

from .files import json_error, skip_space
from .findings import Scan
from .limits import MAX_DEPTH
from .literals import MAX_DIGITS
from .source import TOO_DEEP, Place, Source, folded, repeated
from .text import sanitize_text

_NEXT_ROW = re.compile(r"\n(?=[\ufeff]?[{\[])")
_OPENER_ALONE = re.compile(r"[{\[][^\S\n]*$", re.MULTILINE)
_ROW_A_LINE = re.compile(r"^[{\[].*[}\]],?[ \t]*$", re.MULTILINE)


class _Repeating(dict[str, Any]):
    """An object with a key that is given twice, of which `json` would keep the last in silence."""

    key = ""


def json_source(text: str, path: Path, found: Scan) -> Source:
    """In JSON Lines, a row that cannot be read is reported, and the next is tried."""
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_constant, parse_int=_int, parse_float=_float)
    values: list[Any] = []
    starts: list[int] = []
    source = Source(path, values, _Locator(text, starts).line, found)
    at = skip_space(text, 0)
    by_lines = not _OPENER_ALONE.match(text, at) and _ROW_A_LINE.search(text)
    while at < len(text):
        try:
            value, end = decoder.raw_decode(text, at)
        except (RecursionError, ValueError) as error:
            found.report(json_error(error, text, at, path))
            in_array = text.startswith("[", at) and not _ROW_A_LINE.match(text, at)
            later = _NEXT_ROW.search(text, at) if by_lines and not in_array else None
            at = skip_space(text, later.end() if later else len(text))
            continue
        starts.append(at)
        values.append(_checked(value, (len(values),), source))
        at = _past_comma(text, end)
    return source


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    if len(plain) == len(pairs):
        return plain
    marked = _Repeating(plain)
    marked.key = repeated(key for key, _ in pairs) or ""
    return marked


def _constant(word: str) -> str | None:
    """pandas has NaN for what a row lacks. An infinity stays text, as in our YAML."""
    return None if word == "NaN" else word


def _int(text: str) -> int | str:
    return int(text) if len(text) <= MAX_DIGITS else text


def _float(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _checked(value: Any, place: Place, source: Source) -> Any:
    """It mends lists and objects in place, since a copy would double the memory that a file takes."""
    if isinstance(value, str):
        if (mended := sanitize_text(value)) != value:
            source.note(place, "half of a surrogate pair, as from text cut inside an emoji, is read as U+FFFD")
        return mended
    if isinstance(value, dict | list) and len(place) > MAX_DEPTH:
        source.report(place, TOO_DEEP)
        return None
    if isinstance(value, _Repeating):
        source.report((*place, folded(value.key)), f"the key {sanitize_text(value.key)} is repeated")
    if isinstance(value, dict):
        if not all(map(str.isascii, value)):
            value = {_checked(key, place, source): item for key, item in value.items()}
        for key, item in value.items():
            value[key] = _checked(item, (*place, folded(key)), source)
    elif isinstance(value, list):
        value[:] = [_checked(item, (*place, index), source) for index, item in enumerate(value)]
    return value


def _past_comma(text: str, at: int) -> int:
    at = skip_space(text, at)
    return skip_space(text, at + text.startswith(",", at))


class _Locator:
    def __init__(self, text: str, starts: list[int]) -> None:
        self._text, self._starts = text, starts
        self._inside: dict[int, dict[str | int, int]] = {}

    def line(self, place: Place) -> int:
        if not place or not self._starts:
            return 1
        at = self._starts[int(place[0])]
        for step in place[1:]:
            if step not in self._children(at):
                break
            at = self._children(at)[step]
        return bisect_left(self._line_ends, at) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [end.start() for end in re.finditer("\n", self._text)]

    def _children(self, start: int) -> dict[str | int, int]:
        """Where each value inside the array or object at `start` begins."""
        if start not in self._inside:
            text, decode = self._text, json.JSONDecoder(parse_int=str).raw_decode
            children = self._inside[start] = {}
            at = skip_space(text, start + 1)
            while text[start] in "[{" and text[at] not in "]}":
                step: str | int = len(children)
                if text[start] == "{":
                    key, at = decode(text, at)
                    step, at = folded(key), skip_space(text, skip_space(text, at) + 1)
                children[step] = at
                at = _past_comma(text, decode(text, at)[1])
        return self._inside[start]
