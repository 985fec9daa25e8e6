"""Whether a call's values come from what was said or returned before it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

from goldcall.apis import words

from .numbers import in_digits, numerals, said

_MONTHS = """jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)? oct(?:ober)?
    nov(?:ember)? dec(?:ember)?"""
_MOMENT = re.compile(
    r"(?=\d)(?:(\d{4})-(\d\d?)(?:-(\d\d?))?(?:[ t](?=\d)|$))?"
    r"(?:(\d\d?):(\d\d)(?::(\d\d)(?:\.0+)?)? ?(?:([ap])m|z|\+00:?00)?)?"
)
_HALF = r"(?:([ap])\.?m\b|(?:in the|at|this) (morning|afternoon|evening|night)\b)"
_CLOCK = re.compile(rf"(?<![\d:$€£])(\d\d?)(?:[:.点](\d\d))?(?::\d\d)? ?(o'clock ?|点)?{_HALF}?")
_SPAN = re.compile(r"(?<![\d:])(\d\d?)(?::(\d\d))?(?: ?[-–] ?| to | and | until )(\d\d?)(?::\d\d)? ?([ap])\.?m\b")
_YEAR_AFTER = re.compile(r"(?:,? (?:of )?|[-/.])((?:19|20)\d\d)(?!\d)")
_YEAR_BEFORE = re.compile(r"(\d{4})[-/.年]$")
_GROUPED = re.compile(r"(?<!\d)\d++(?:[ ()-]{1,2}\d+)+")
_PHONE = 7  # digits, from which a number may be written in groups
_MOST_HOPS = 6  # through anyOf and $ref, which may lead in a circle
_LONG = 4  # words, from which a text may be reworded


class Known:
    """All that the assistant has heard, said or been given so far."""

    def __init__(self, year: int) -> None:
        self._year = year
        self._text = ""
        self._dates = ""
        """The same text, with its spelt numbers in digits."""
        self._stems: set[str] = set()
        self._numbers: set[float] = set()

    def add(self, value: Any) -> None:
        texts, dates = [self._text], [self._dates]
        for leaf in _leaves(value):
            text = _folded(str(leaf))
            dates.append(in_digits(text))
            self._stems.update(words(str(leaf)))
            self._numbers |= said(text)
            joined = (re.sub(r"\D", "", groups) for groups in _GROUPED.findall(text))
            texts += [text, *(digits for digits in joined if len(digits) >= _PHONE)]
        self._text, self._dates = "\n".join(texts), "\n".join(dates)

    def strangers(self, value: Any, schema: Any, root: Any = None) -> Iterator[Any]:
        """The parts of a value that have no source. Flags and a schema's own choices need none.

        `root` is the schema that references lead into.
        """
        branches = list(_branches(schema, root))
        offered = (
            each for one in branches for each in (*_part(one, "enum", list), one.get("default"), one.get("const"))
        )
        if value is None or isinstance(value, bool) or value in offered:
            return
        if isinstance(value, dict):
            for key, item in value.items():
                inner = [_part(one, "properties", dict).get(key) for one in branches]
                yield from self.strangers(item, {"anyOf": inner}, root)
        elif isinstance(value, list):
            for item in value:
                yield from self.strangers(item, {"anyOf": [one.get("items") for one in branches]}, root)
        elif not (self._has_text(value) if isinstance(value, str) else self._has_number(abs(value))):
            yield value

    def _has_number(self, number: float) -> bool:
        return number in self._numbers or (number < 1000 and f"{100 * number:g}%" in self._text)

    def _has_text(self, value: str) -> bool:
        text = _folded(value).strip()
        if not text:
            return False
        joint = r"[a-z0-9]" if "@" in text else r"\d"  # across a full stop, an address or a number goes on
        before = rf"(?<![a-z0-9])(?<!{joint}\.)" if re.match(joint, text) else "(?<![a-z0-9])"
        after = rf"(?![a-z0-9]|\.{joint})" if re.match(joint, text[-1]) else "(?![a-z0-9])"
        if re.search(f"{before}{re.escape(text)}{after}", self._text):
            return True
        if moment := _MOMENT.fullmatch(text):
            year, month, day, hour, minute, second = (int(part) if part else None for part in moment.groups()[:6])
            if hour is not None and moment[7]:
                hour = hour % 12 + 12 * (moment[7] == "p")
            return self._has_moment(year, month, day, hour, minute, second)
        if not numerals(text) <= self._numbers:
            return False
        stems = [stem for stem in words(value) if not stem.isdigit()]
        if not stems:  # a formula, or a telephone number
            return bool(numerals(text))
        if " " not in text and re.search(r"[\d@/]", text):  # an id or an address is right only as a whole
            return False
        found = sum(stem in self._stems for stem in stems)
        return found == len(stems) or (len(stems) >= _LONG and found >= 0.6 * len(stems))

    def _has_moment(self, *parts: int | None) -> bool:
        year, month, day, hour, minute, second = parts
        if year is not None and not self._has_day(year, month or 0, day):
            return False
        if hour is None or (year is not None and not (hour or minute or second)):
            return True
        return (hour, minute or 0) in self._times() and (not second or second in self._numbers)

    def _has_day(self, year: int, month: int, day: int | None) -> bool:
        """A year that is said beside the day is its year."""
        if not 1 <= month <= 12:
            return False
        name, nth = rf"\b{_MONTHS.split()[month - 1]}\b\.?", rf"(?<!\d)0?{day}(?:st|nd|rd|th)?(?!\d)"
        until = r"(?: ?[-–] ?| to | and | until | through )(?:the )?"
        other = r"\d\d?(?:st|nd|rd|th)?"
        ways = (
            rf"{name} (?:the )?(?:{other}{until})?{nth}",
            rf"{nth}(?:{until}{other})? (?:of )?{name}",
            rf"(?<!\d)0?{month}[-/月]{nth}|{nth}/0?{month}(?!\d)",
            rf"(?<=\d{{4}}\.)0?{month}\.{nth}|(?:{nth}\.0?{month}|(?<!\d)0?{month}\.{nth})(?=\.\d)",  # not a decimal
        )
        for way in ways if day is not None else (name, rf"(?<=\d{{4}}[-/年])0?{month}(?!\d)"):
            for found in re.finditer(way, self._dates):
                beside = _YEAR_BEFORE.search(self._dates, max(0, found.start() - 5), found.start())
                beside = beside or _YEAR_AFTER.match(self._dates, found.end())
                if year in ({int(beside[1])} if beside else {self._year, *self._numbers}):
                    return True
        return False

    def _times(self) -> Iterator[tuple[int, int]]:
        text = self._dates
        yield from ((hour, 0) for word, hour in (("noon", 12), ("midnight", 0)) if re.search(rf"\b{word}", text))
        for found in _SPAN.finditer(text):  # "11-1pm" begins before noon
            hour, later = int(found[1]) % 12, found[4] == "p"
            yield hour + 12 * (later == (hour <= int(found[3]) % 12)), int(found[2] or 0)
        for found in _CLOCK.finditer(text):
            hour, minute, half = int(found[1]), int(found[2] or 0), found[4] or found[5]
            if half and half != "night":
                yield hour % 12 + 12 * (half not in ("a", "morning")), minute
            elif half or found[2] or found[3] or text.endswith(("at ", "from ", "to ", "until "), 0, found.start()):
                yield from ((hour, minute), (hour + 12, minute))


def _branches(schema: Any, root: Any, depth: int = 0) -> Iterator[Mapping[str, Any]]:
    """A schema, and those that it stands for. Public data has schemas that are no JSON Schema."""
    if not isinstance(schema, Mapping) or depth > _MOST_HOPS:
        return
    yield schema
    inner = [each for key in ("anyOf", "oneOf", "allOf") for each in _part(schema, key, list)]
    if isinstance(path := schema.get("$ref"), str) and path.startswith("#/"):
        inner.append(reduce(lambda node, key: _part(node, key, dict), path[2:].split("/"), root or {}))
    for each in inner:
        yield from _branches(each, root, depth + 1)


def _part(schema: Mapping[str, Any], key: str, kind: type) -> Any:
    return found if isinstance(found := schema.get(key), kind) else kind()


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
