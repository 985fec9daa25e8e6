"""The grounding check: whether a call's argument values come from earlier messages or tool results.

A value may be written otherwise than its source: `25` for "twenty-five", or `2025-03-03` for "March 3rd".
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from goldcall.apis import SchemaError, resolve_ref, tokenize_text

_MONTHS = """jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)? oct(?:ober)?
    nov(?:ember)? dec(?:ember)?"""
_DATETIME = re.compile(
    r"(?=\d)(?:(\d{4})-(\d\d?)(?:-(\d\d?))?(?:[ t](?=\d)|$))?"
    r"(?:(\d\d?):(\d\d)(?::(\d\d)(?:\.0+)?)? ?(?:([ap])m|z|\+00:?00)?)?"
)
_DAY_PERIOD = r"(?:([ap])\.?m\b|(?:in the|at|this) (morning|afternoon|evening|night)\b)"
_TIME = re.compile(rf"(?<![\d:$€£])(\d\d?)(?:[:.点](\d\d))?(?::\d\d)? ?(o'clock ?|点)?{_DAY_PERIOD}?")
_TIME_RANGE = re.compile(r"(?<![\d:])(\d\d?)(?::(\d\d))?(?: ?[-–] ?| to | and | until )(\d\d?)(?::\d\d)? ?([ap])\.?m\b")
_YEAR_AFTER = re.compile(r"(?:,? (?:of )?|[-/.])((?:19|20)\d\d)(?!\d)")
_YEAR_BEFORE = re.compile(r"(\d{4})[-/.年]$")
_DIGIT_GROUPS = re.compile(r"(?<!\d)\d++(?:[ ()-]{1,2}\d+)+")
_MIN_PHONE_DIGITS = 7
_MAX_SCHEMA_DEPTH = 6  # anyOf and $ref may form a cycle
_MIN_FREE_TEXT_WORDS = 4
_MIN_FREE_TEXT_OVERLAP = 0.6


class GroundingContext:
    """All messages and tool results of a dialogue so far. `year` is the year of a date that is given without one."""

    def __init__(self, year: int) -> None:
        self._year = year
        self._text = ""
        self._text_in_digits = ""
        self._stems: set[str] = set()
        self._numbers: set[float] = set()

    def add(self, value: Any) -> None:
        texts, texts_in_digits = [self._text], [self._text_in_digits]
        for leaf in _leaves(value):
            text = _normalize(str(leaf))
            texts_in_digits.append(_words_to_digits(text))
            self._stems.update(tokenize_text(str(leaf)))
            self._numbers |= _find_numbers(text)
            joined = (re.sub(r"\D", "", groups) for groups in _DIGIT_GROUPS.findall(text))
            texts += [text, *(digits for digits in joined if len(digits) >= _MIN_PHONE_DIGITS)]
        self._text, self._text_in_digits = "\n".join(texts), "\n".join(texts_in_digits)

    def ungrounded_values(self, value: Any, schema: Any, root: Any = None) -> Iterator[Any]:
        """Yield the parts of a value that have no source. Booleans and a schema's own choices need none.

        `root` is the schema against which `$ref` is resolved.
        """
        schemas = list(_subschemas(schema, root))
        choices = (
            choice for sub in schemas for choice in (*_keyword(sub, "enum", list), sub.get("default"), sub.get("const"))
        )
        if value is None or isinstance(value, bool) or value in choices:
            return
        if isinstance(value, dict):
            for key, item in value.items():
                item_schemas = [_keyword(sub, "properties", dict).get(key) for sub in schemas]
                yield from self.ungrounded_values(item, {"anyOf": item_schemas}, root)
        elif isinstance(value, list):
            for item in value:
                yield from self.ungrounded_values(item, {"anyOf": [sub.get("items") for sub in schemas]}, root)
        elif not (self._has_text(value) if isinstance(value, str) else self._has_number(abs(value))):
            yield value

    def _has_number(self, number: float) -> bool:
        return number in self._numbers or (number < 1000 and f"{100 * number:g}%" in self._text)

    def _has_text(self, value: str) -> bool:
        text = _normalize(value).strip()
        if not text:
            return False
        if self._has_verbatim(text):
            return True
        if match := _DATETIME.fullmatch(text):
            return self._has_datetime(match)
        if not _find_numerals(text) <= self._numbers:
            return False
        stems = [stem for stem in tokenize_text(value) if not stem.isdigit()]
        if not stems:  # a formula, or a telephone number
            return bool(_find_numerals(text))
        if " " not in text and re.search(r"[\d@/]", text):  # an id or an address must match as a whole
            return False
        found = sum(stem in self._stems for stem in stems)
        is_free_text = len(stems) >= _MIN_FREE_TEXT_WORDS
        return found == len(stems) or (is_free_text and found >= _MIN_FREE_TEXT_OVERLAP * len(stems))

    def _has_verbatim(self, text: str) -> bool:
        """Match on word boundaries. A full stop inside an email address or a number is not one."""
        inner = r"[a-z0-9]" if "@" in text else r"\d"
        before = rf"(?<![a-z0-9])(?<!{inner}\.)" if re.match(inner, text) else "(?<![a-z0-9])"
        after = rf"(?![a-z0-9]|\.{inner})" if re.match(inner, text[-1]) else "(?![a-z0-9])"
        return bool(re.search(f"{before}{re.escape(text)}{after}", self._text))

    def _has_datetime(self, match: re.Match[str]) -> bool:
        year, month, day, hour, minute, second = (int(part) if part else None for part in match.groups()[:6])
        if hour is not None and match[7]:
            hour = _to_24_hours(hour, pm=match[7] == "p")
        if year is not None and not self._has_date(year, month or 0, day):
            return False
        if hour is None or (year is not None and not (hour or minute or second)):  # a date, perhaps with 00:00:00
            return True
        return (hour, minute or 0) in self._times() and (not second or second in self._numbers)

    def _has_date(self, year: int, month: int, day: int | None) -> bool:
        """A year that is written beside the date must match. Otherwise the current year or any number given will do."""
        if not 1 <= month <= 12:
            return False
        name, nth = rf"\b{_MONTHS.split()[month - 1]}\b\.?", rf"(?<!\d)0?{day}(?:st|nd|rd|th)?(?!\d)"
        until = r"(?: ?[-–] ?| to | and | until | through )(?:the )?"
        any_day = r"\d\d?(?:st|nd|rd|th)?"
        day_patterns = (
            rf"{name} (?:the )?(?:{any_day}{until})?{nth}",
            rf"{nth}(?:{until}{any_day})? (?:of )?{name}",
            rf"(?<!\d)0?{month}[-/月]{nth}|{nth}/0?{month}(?!\d)",
            rf"(?<=\d{{4}}\.)0?{month}\.{nth}|(?:{nth}\.0?{month}|(?<!\d)0?{month}\.{nth})(?=\.\d)",  # not a decimal
        )
        month_patterns = (name, rf"(?<=\d{{4}}[-/年])0?{month}(?!\d)")
        text = self._text_in_digits
        for pattern in month_patterns if day is None else day_patterns:
            for match in re.finditer(pattern, text):
                before = _YEAR_BEFORE.search(text, max(0, match.start() - 5), match.start())
                stated = before or _YEAR_AFTER.match(text, match.end())
                if year in ({int(stated[1])} if stated else {self._year, *self._numbers}):
                    return True
        return False

    def _times(self) -> Iterator[tuple[int, int]]:
        """Yield each time of day that is mentioned, as hour and minute. An ambiguous one gives both readings."""
        text = self._text_in_digits
        yield from ((hour, 0) for word, hour in (("noon", 12), ("midnight", 0)) if re.search(rf"\b{word}", text))
        for match in _TIME_RANGE.finditer(text):  # "11-1pm" begins before noon
            start, end, ends_pm = int(match[1]) % 12, int(match[3]) % 12, match[4] == "p"
            yield _to_24_hours(start, pm=ends_pm if start <= end else not ends_pm), int(match[2] or 0)
        for match in _TIME.finditer(text):
            hour, minute, period = int(match[1]), int(match[2] or 0), match[4] or match[5]
            if period and period != "night":
                yield _to_24_hours(hour, pm=period not in ("a", "morning")), minute
            elif period or match[2] or match[3] or text.endswith(("at ", "from ", "to ", "until "), 0, match.start()):
                yield from ((hour, minute), (hour + 12, minute))


def _to_24_hours(hour: int, pm: bool) -> int:
    return hour % 12 + (12 if pm else 0)


def _subschemas(schema: Any, root: Any, depth: int = 0) -> Iterator[Mapping[str, Any]]:
    """Yield a schema, and those that it combines or refers to."""
    if not isinstance(schema, Mapping) or depth > _MAX_SCHEMA_DEPTH:
        return
    yield schema
    children = [child for key in ("anyOf", "oneOf", "allOf") for child in _keyword(schema, key, list)]
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#/"):
        with suppress(SchemaError):
            children.append(resolve_ref(reference, root or {}))
    for child in children:
        yield from _subschemas(child, root, depth + 1)


def _keyword(schema: Mapping[str, Any], key: str, kind: type) -> Any:
    """Return a keyword's value, or an empty one if it has the wrong type: public data has invalid schemas."""
    return value if isinstance(value := schema.get(key), kind) else kind()


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _normalize(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


# Numbers as people write them. These functions take normalized text.

_UNDER_TWENTY = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_NUMBER_WORDS = {
    **{word: number for number, word in enumerate(_UNDER_TWENTY.split())},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 2)},
    **{word: number for number, word in enumerate(_ORDINALS.split(), 1)},
    "thirtieth": 30,
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6, "billion": 10**9}
_COUNT_WORDS = {"once": 1, "twice": 2, "single": 1, "both": 2, "两": 2} | {
    character: number for number, character in enumerate("零一二三四五六七八九十")
}

_UNIT = "|".join(word for word, number in _NUMBER_WORDS.items() if 0 < number < 10)
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS.split())})[ -](?:{_UNIT})|{'|'.join(_NUMBER_WORDS)})\b"
_BELOW_1000 = rf"(?:(?:{_BELOW_100} )?hundred\b(?: (?:and )?{_BELOW_100})?|{_BELOW_100})"
_SPELLED_NUMBER = re.compile(rf"\b(?:{_BELOW_1000} thousand\b(?: (?:and )?{_BELOW_1000})?|{_BELOW_1000})")
_SCALED_NUMBER = re.compile(rf"(?:(\d{{1,20}}(?:\.\d{{1,20}})?) ?|\b(?!k))({'|'.join(_SCALES)})\b")
_NUMERAL = re.compile(r"\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_DECIMAL_COMMA = re.compile(r"(?<![\d,])(\d+),(\d\d?)(?!,?\d)")


def _find_numbers(text: str) -> set[float]:
    """A comma may separate thousands, decimals or the items of a list, so all three readings count."""
    text = _words_to_digits(text)
    ungrouped = _THOUSANDS_COMMA.sub("", text)
    numbers = _find_numerals(text) | _find_numerals(ungrouped) | _find_numerals(_DECIMAL_COMMA.sub(r"\1.\2", text))
    numbers.update(float(Decimal(count or 1) * _SCALES[scale]) for count, scale in _SCALED_NUMBER.findall(ungrouped))
    return numbers | {_COUNT_WORDS[word] for word in re.findall(r"[a-z]+|\w", text) if word in _COUNT_WORDS}


def _find_numerals(text: str) -> set[float]:
    numbers: set[float] = set()
    for numeral in _NUMERAL.findall(text):
        with suppress(ValueError):  # integers stay exact, since long ids differ beyond a float's precision
            numbers.add(int(numeral) if numeral.isdigit() else float(numeral))
    return numbers


def _words_to_digits(text: str) -> str:
    """Replace `two hundred and five` with 205, and `twenty-first` with 21."""
    return _SPELLED_NUMBER.sub(lambda match: str(_parse_spelled_number(match[0])), text)


def _parse_spelled_number(text: str) -> int:
    thousands = rest = 0
    for word in re.split("[ -]", text):
        if word == "thousand":
            thousands, rest = 1000 * rest, 0
        elif word == "hundred":
            rest = 100 * (rest or 1)
        else:
            rest += _NUMBER_WORDS.get(word, 0)
    return thousands + rest
