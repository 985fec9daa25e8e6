"""Whether a call's values come from what was said or returned before it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from goldcall.apis import words

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_SPELT = {
    **{word: number for number, word in enumerate(_SMALL.split())},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 2)},
    **{"dozen": 12, "thousand": 1000, "once": 1, "twice": 2, "single": 1, "both": 2},
    **{word: number for number, word in enumerate("零一二三四五六七八九十")},
    "两": 2,
}
_NUMERAL = re.compile(r"\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_MOMENT = re.compile(r"(?:(\d{4})-(\d\d?)-(\d\d?))?[ t]?(?:(\d\d?):(\d\d)(?::(\d\d))?z?)?")
_CLOCK = re.compile(r"(?<![\d:])(\d\d?)(?:[:.点](\d\d))?(?::\d\d)? ?(?:([ap])\.?m\b|(o'clock|点))?")
_LONG = 4  # words, from which a text may be reworded


class Known:
    """All that the assistant has heard, said or been given so far."""

    def __init__(self, year: int) -> None:
        self._year = year
        self._text = ""
        self._stems: set[str] = set()
        self._numbers: set[float] = set()

    def add(self, value: Any) -> None:
        for leaf in _leaves(value):
            text = _folded(str(leaf))
            self._text += f"\n{text}"
            self._stems.update(words(str(leaf)))
            self._numbers |= _numbers(text) | _numbers(_THOUSANDS.sub("", text))
            self._numbers.update(_SPELT[word] for word in re.findall(r"[a-z]+|\w", text) if word in _SPELT)

    def strangers(self, value: Any, schema: Any) -> Iterator[Any]:
        """The parts of a value that have no source. Flags and a schema's own choices need none."""
        schema = schema if isinstance(schema, Mapping) else {}
        branches = [schema, *(each for each in schema.get("anyOf", ()) if isinstance(each, Mapping))]
        offered = (each for one in branches for each in (*one.get("enum", ()), one.get("default"), one.get("const")))
        if value is None or isinstance(value, bool) or value in offered:
            return
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self.strangers(item, schema.get("properties", {}).get(key))
        elif isinstance(value, list):
            for item in value:
                yield from self.strangers(item, schema.get("items"))
        elif not (self._has_text(value) if isinstance(value, str) else self._has_number(abs(value))):
            yield value

    def _has_number(self, number: float) -> bool:
        return number in self._numbers or f"{100 * number:g}%" in self._text

    def _has_text(self, value: str) -> bool:
        text = _folded(value).strip()
        if not text:
            return False
        if re.search(rf"(?<![a-z0-9]){re.escape(text)}(?![a-z0-9])", self._text):
            return True
        if moment := _MOMENT.fullmatch(text):
            return self._has_moment(*(int(part) if part else None for part in moment.groups()))
        if not _numbers(text) <= self._numbers:
            return False
        stems = [stem for stem in words(value) if not stem.isdigit()]
        if not stems:  # a formula, or a telephone number
            return bool(_numbers(text))
        if " " not in text and re.search(r"[\d@/]", text):  # an id or an address is right only as a whole
            return False
        found = sum(stem in self._stems for stem in stems)
        return found == len(stems) or (len(stems) >= _LONG and found >= 0.6 * len(stems))

    def _has_moment(self, *parts: int | None) -> bool:
        year, month, day, hour, minute, second = parts
        if year is not None and not (self._has_day(month or 0, day or 0) and year in {self._year, *self._numbers}):
            return False
        if hour is None or (year is not None and not (hour or minute or second)):
            return True
        return (hour, minute or 0) in self._times() and (not second or second in self._numbers)

    def _has_day(self, month: int, day: int) -> bool:
        if not 1 <= month <= 12:
            return False
        name, nth = rf"\b{_MONTHS.split()[month - 1]}[a-z]*\.?", rf"(?<!\d)0?{day}(?:st|nd|rd|th)?(?!\d)"
        until = r"(?: ?[-–] ?| to | and | until | through )(?:the )?"
        other = r"\d\d?(?:st|nd|rd|th)?"
        ways = (
            rf"{name} (?:the )?(?:{other}{until})?{nth}",
            rf"{nth}(?:{until}{other})? (?:of )?{name}",
            rf"(?<!\d)0?{month}[-/.月]{nth}",
            rf"{nth}[/.]0?{month}(?!\d)",
        )
        return any(re.search(way, self._text) for way in ways)

    def _times(self) -> Iterator[tuple[int, int]]:
        yield from ((hour, 0) for word, hour in (("noon", 12), ("midnight", 0)) if re.search(rf"\b{word}", self._text))
        for found in _CLOCK.finditer(self._text):
            hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
            if half:
                yield hour % 12 + 12 * (half == "p"), minute
            elif found[2] or found[4] or self._text.endswith(("at ", "from ", "to ", "until "), 0, found.start()):
                yield from ((hour, minute), (hour + 12, minute))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _numbers(text: str) -> set[float]:
    found: set[float] = set()
    for numeral in _NUMERAL.findall(text):
        with suppress(ValueError):  # whole numbers stay exact, since long ids differ past a float's digits
            found.add(int(numeral) if numeral.isdigit() else float(numeral))
    return found
