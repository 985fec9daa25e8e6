"""A lenient parser of Python and JSON literals, as models and people write them.

Nothing is evaluated, and the time taken is linear in the length of the text.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .lazy_patterns import lazy_regex
from .untrusted import MAX_DEPTH, parse_json, sanitize_data

MAX_DIGITS = 300  # every integer that is read can still become a float

# `\w` leaves out the combining marks without which Hindi, Thai or decomposed accents cannot be written.
NAME_PATTERN = r"[\w.\-\u0300-\u167f\u1681-\u1fff\u200c\u200d\u3099\u309a\ua800-\uabff]++"
"""The name of a tool or of a keyword argument."""

_QUOTED = (
    r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.|'(?=\w))*+'|‘[^‘’]*+’|“[^“”]*+”|「[^「」]*+」|＂[^＂]*+＂|＇[^＇]*+＇)"""
)
_KEY = rf"(?:{NAME_PATTERN}|{_QUOTED})"


def _string_ending(pattern: str) -> re.Pattern[str]:
    # A `+` between strings also ends the first, so that the expression is an error instead of passing for one string.
    return lazy_regex(rf"""\s*+(?:{pattern}|\+\s*+['"]|\Z)""", re.DOTALL)


# Models seldom escape apostrophes, so one closes its string only if what follows could validly come next.
_AFTER_ALL = _string_ending(r"\Z")
# So does the next item with its comma missing, which is then an error instead of passing for more of the string.
_AFTER_ITEM = _string_ending(r"""[,，\]］】)）]|(?<=\s)['"‘“]""")
_AFTER_KEY = _string_ending(r"[:：=＝,，}｝]")
_AFTER_ENTRY = _string_ending(rf"(?:[,，]\s*+)?(?:[}}｝]|{_QUOTED}\s*+[:：])|[,，]\s*+{NAME_PATTERN}\s*+[:：]")
_WITHOUT_COMMA = (
    rf"""(?:(?<=\s)|[;；、]\s*+){NAME_PATTERN}\s*+[=＝]|{NAME_PATTERN}[=＝]['"‘“]"""
    rf"""|[,，]\s*+{NAME_PATTERN}\s*+[:：]\s*+['"‘“]"""
    rf"|[)）][\s;\[]*+{NAME_PATTERN}[(（]\s*+{NAME_PATTERN}\s*+[=＝]"
)
_AFTER_ARGUMENT = _string_ending(
    rf"[,，]\s*+{_KEY}\s*+[=＝]|(?:[,，]\s*+)?[)）]\s*+(?:[\]］】]|\Z|[,，]\s*+(?:[\]］】]|{NAME_PATTERN}[(（]))"
    rf"|{_WITHOUT_COMMA}"
)

# Full-width punctuation, as typed on a Chinese keyboard. Inside a string it is left alone.
_FULL_WIDTH = dict(zip("（）［］【】｛｝＝，：", "()[][]{}=,:", strict=True))
_SPACE = lazy_regex(r"\s*+")
_NAME = lazy_regex(NAME_PATTERN)
_OPENER = lazy_regex(r"""([rRuU]?)('''|\"\"\"|['"‘“「＂＇])""")
_CLOSERS = {"'": "'", '"': '"', "‘": "’", "“": "”", "「": "」", "＂": "＂", "＇": "＇", "'''": "'''", '"""': '"""'}
_STOPS = {opener: lazy_regex(rf"\\.|{closer}", re.DOTALL) for opener, closer in _CLOSERS.items()}
_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_NUMBER = lazy_regex(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]++)?")
_CONSTANT = lazy_regex(r"(?:True|true|False|false|None|null)\b")
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_ESCAPE = lazy_regex(
    r"\\(?:u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})"
    r"|(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|([0-7]{1,3})|(.))",
    re.DOTALL,
)
_ESCAPED = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\n": ""} | {
    character: character for character in "\\/'\"’”"
}


class LiteralError(ValueError):
    """The text is not a valid literal. The message is a clause that tells its author, often a model, what to fix."""


def read_literal(text: str) -> Any:
    """Parse the whole of `text` as one value. Tuples become lists, and keys become strings."""
    scanner = Scanner(text)
    value = scanner.value(_AFTER_ALL)
    if scanner.peek():
        raise scanner.expected("nothing after the value")
    return value


class Scanner:
    """Reads literals out of a longer text. `position` is just past what has been read."""

    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.position = position
        self._depth = 0

    def peek(self) -> str:
        """Skip white space and return the next character, with full-width punctuation as ASCII. Empty at the end."""
        self.match(_SPACE)
        character = self.text[self.position : self.position + 1]
        return _FULL_WIDTH.get(character, character)

    def take(self, characters: str) -> bool:
        """Consume the next character if it is one of `characters`."""
        character = self.peek()
        found = bool(character) and character in characters
        if found:
            self.position += 1
        return found

    def expected(self, what: str) -> LiteralError:
        if not self.peek():
            return LiteralError(f"the text ends where it needs {what}")
        return LiteralError(f"expected {what} at {self.text[self.position : self.position + 20]!r}")

    def name(self) -> str:
        """Read an unquoted name, or return an empty string if none comes next."""
        self.peek()
        found = self.match(_NAME)
        return found[0] if found else ""

    def items(self, closer: str) -> Iterator[None]:
        """Yield at the start of each comma-separated item, for the caller to read it. Then consume `closer`."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise LiteralError(f"values are nested more than {MAX_DEPTH} deep")
        while not self.take(closer):
            yield
            if not self.take(",") and self.peek() != closer:
                raise self.expected(f"a comma or {closer}")
        self._depth -= 1

    def value(self, ending: re.Pattern[str] = _AFTER_ITEM) -> Any:
        if self.take("{"):
            return self._read_object()
        if self.take("["):
            return [self.value() for _ in self.items("]")]
        if self.take("("):
            return self._read_tuple()
        if opener := self.match(_OPENER):
            return self._read_string(opener, ending)
        if number := self.match(_NUMBER):
            return _parse_number(number[0])
        if constant := self.match(_CONSTANT):
            return _CONSTANTS[constant[0].lower()]
        raise self.expected("a value (text in quotes, a number, true, false, null, a list or an object)")

    def keywords(self) -> dict[str, Any]:
        """Read the `key=value` arguments that follow a call's opening parenthesis, and consume the closing one."""
        arguments: dict[str, Any] = {}
        for _ in self.items(")"):
            start = self.position
            opener = self.match(_OPENER)
            key = self._read_string(opener, _AFTER_KEY) if opener else self.name()
            if self.position == start or not self.take("="):
                self.position = start
                raise self.expected("an argument written as name=value")
            add_unique(arguments, key, self.value(_AFTER_ARGUMENT))
        return arguments

    def _read_object(self) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for _ in self.items("}"):
            if opener := self.match(_OPENER):
                key = self._read_string(opener, _AFTER_KEY)
            elif number := self.match(_NUMBER):
                key = str(_parse_number(number[0]))
            else:
                raise self.expected("a key in quotes")
            if not self.take(":"):
                raise self.expected("a colon")
            add_unique(entries, key, self.value(_AFTER_ENTRY))
        return entries

    def _read_tuple(self) -> Any:
        values, end = [], self.position
        for _ in self.items(")"):
            values.append(self.value())
            end = self.position
        is_grouping = len(values) == 1 and self.text[end : self.position].strip() in (")", "）")
        return values[0] if is_grouping else values

    def _read_string(self, opener: re.Match[str], ending: re.Pattern[str]) -> str:
        prefix, quote = opener.groups()
        may_be_apostrophe = quote in ("'", "‘", "“", "「", "＇")
        for stop in _STOPS[quote].finditer(self.text, self.position):
            if stop[0][0] != "\\" and (not may_be_apostrophe or ending.match(self.text, stop.end())):
                body, self.position = self.text[self.position : stop.start()], stop.end()
                return body if prefix in ("r", "R") else _ESCAPE.sub(_unescape, body)
        self.position = len(self.text)
        raise LiteralError(f"the string that starts {self.text[opener.start() : opener.end() + 20]!r} never ends")

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Consume what `pattern` matches at the position, if anything."""
        found = pattern.match(self.text, self.position)
        if found:
            self.position = found.end()
        return found


def add_unique(entries: dict[str, Any], key: str, value: Any) -> None:
    if key in entries:
        raise LiteralError(f"{key[:40]!r} is given twice")
    entries[key] = value


def _parse_number(text: str) -> int | float:
    digits = text.lstrip("+-").replace("_", "")
    if not digits.isdigit():
        if math.isfinite(number := float(text)):
            return number
    elif digits[0] == "0" and digits.strip("0"):
        raise LiteralError(f"{text[:20]} starts with a zero, so it needs quotes")
    elif len(digits) <= MAX_DIGITS:
        return int(text)
    raise LiteralError(f"the number that starts {text[:20]} is too large")


def _unescape(escape: re.Match[str]) -> str:
    high, low, hexadecimal, octal, other = escape.groups()
    if high:
        return chr(0x10000 + (int(high, 16) - 0xD800) * 0x400 + int(low, 16) - 0xDC00)
    if hexadecimal:
        return chr(int(hexadecimal[1:], 16))
    if octal:
        return chr(int(octal, 8))
    return _ESCAPED.get(other, escape[0])  # as in Python, an unknown escape keeps its backslash


def read_arguments(given: Any) -> dict[str, Any]:
    """Read a call's arguments from a mapping, or from text that holds one. Raises `LiteralError`."""
    if isinstance(given, str):
        given = _sanitize_escapes(read_literal(given), given) if given.strip() else None
    if given is not None and not isinstance(given, dict):
        raise LiteralError("they must be an object of names and values")
    return given or {}


def read_keywords(given: Any) -> dict[str, Any]:
    """Like `read_arguments`, but also accept text such as `city='Paris', days=2`."""
    if not isinstance(given, str) or not re.match(r"[\w.-]+\s*=", given):
        return dict(read_arguments(given))
    scanner = Scanner(f"{given})")
    keywords = scanner.keywords()
    if scanner.peek():
        raise scanner.expected("nothing after the arguments")
    return dict(_sanitize_escapes(keywords, given))


def read_output(content: Any) -> Any:
    """Read a logged tool result. Logs hold results as text, so text that is a JSON object or array is parsed."""
    if isinstance(content, str) and content.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            parse_json(content)  # `read_literal` alone would accept text that is not JSON
            return _sanitize_escapes(read_literal(content), content)  # it refuses NaN, huge numbers and repeated keys
    return content


def read_names(given: Any) -> list[str]:
    """Read names from a list, or from text with commas or semicolons between them."""
    if isinstance(given, str) and given.startswith("["):
        try:
            given = _sanitize_escapes(read_literal(given), given)
        except LiteralError:
            given = given.strip("[]")
    names = map(str, given) if isinstance(given, list) else re.split("[,;]", str(given))
    return [name.strip() for name in names if name.strip()]


def _sanitize_escapes(value: Any, text: str) -> Any:
    """Sanitize a value parsed from `text`, where an escape may have produced a lone surrogate."""
    return sanitize_data(value) if "\\" in text else value
