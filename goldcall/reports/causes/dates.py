"""How a date or a time differs from gold's: in its format, or in the time that it names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import product

from goldcall.apis import parse_datetime

from .clues import Clue, Strength, Suggestion, instruct

_CHECK_DATES = instruct("Work out each date and time from the user's words, and do not convert it to another zone.")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d)?")
_DATE_WORDS = re.compile(r"\d[-/:.年月点]\d|\b\d+ ?(am|pm|st|nd|rd|th)\b|day\b|tomorrow|tonight|noon", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELD_NAMES = ("YYYY", "MM", "DD", "HH", "MM", "SS")
_OTHER_FORMAT = "The right date or time, in another format"
_USE_DECLARED_FORMAT = instruct("Write each date and time in the format that its parameter's description asks for.")

# The formats besides ISO's that gold may be in, each with its layout for a suggestion.
_DATE_FORMATS = {
    "%m/%d/%Y": "MM/DD/YYYY",
    "%d/%m/%Y": "DD/MM/YYYY",
    "%m-%d-%Y": "MM-DD-YYYY",
    "%d-%m-%Y": "DD-MM-YYYY",
    "%d.%m.%Y": "DD.MM.YYYY",
    "%Y/%m/%d": "YYYY/MM/DD",
    "%Y.%m.%d": "YYYY.MM.DD",
    "%Y%m%d": "YYYYMMDD",
    "%B %d, %Y": "Month DD, YYYY",
    "%b %d, %Y": "Mon DD, YYYY",
    "%d %B %Y": "DD Month YYYY",
    "%d %b %Y": "DD Mon YYYY",
    "": "",
}
_TIME_FORMATS = {"%H:%M": "HH:MM", "%H:%M:%S": "HH:MM:SS", "%I:%M %p": "HH:MM AM/PM", "": ""}


def _parse_date_or_time(text: str) -> datetime | None:
    if _TIME_OF_DAY.fullmatch(text):
        text = f"2000-01-01 {text}" if text.count(":") == 2 else f"2000-01-01 {text}:00"
    if "-" not in text[1:5]:  # `fromisoformat` would take an id of eight digits
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text).replace(tzinfo=None)
    return parse_datetime(text)


def _describe_layout(text: str) -> str:
    """Such as YYYY-MM-DD, for a text that `_parse_date_or_time` reads. An offset from UTC is left out."""
    first = 3 if _TIME_OF_DAY.fullmatch(text) else 0 if re.match(r"\d{4}", text) else 1
    names = iter(_FIELD_NAMES[first:])
    text = re.sub(r"(?<=:\d\d)(\.\d+)?([+-][\d:]+)?$", "", text)
    return re.sub(r"\d+", lambda _: next(names, ""), text)


def _suggest_layout(layout: str) -> Suggestion:
    noun = "a date" if "HH" not in layout else "a date with a time" if "DD" in layout else "a time of day"
    return instruct(f"Write {noun} as {layout}, unless its parameter asks for another format.")


def _outline(text: str) -> str:
    """A text with its words and numbers blanked out. A year stays apart from a day or a month."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d\d?", "9", text))


@cache
def _formats_by_outline() -> dict[str, list[tuple[str, str]]]:
    """`strptime` is too slow to try every format on every value."""
    formats = defaultdict(list)
    for parts in product(_DATE_FORMATS.items(), _TIME_FORMATS.items()):
        format, layout = (" ".join(pair).strip() for pair in zip(*parts, strict=True))
        if format:
            formats[_outline(datetime(2000, 1, 1).strftime(format))].append((format, layout))
    return formats


def _read_other_formats(text: str) -> dict[str, datetime]:
    """What a text means in each layout that it fits: 06/12/2025 has two readings."""
    readings: dict[str, datetime] = {}
    for format, layout in _formats_by_outline().get(_outline(text), ()):
        with suppress(ValueError):
            if 1900 <= (when := datetime.strptime(text, format)).year < 2100 and when not in readings.values():
                readings[layout] = when
    return readings


def _compare_with_other_format(gold: str, given: str) -> Iterator[Clue]:
    readings, written = _read_other_formats(gold), _read_other_formats(given)
    if shared := readings.keys() & written.keys():
        clues = [[*_compare_times(readings[layout], written[layout])] for layout in sorted(shared)]
        if not gold.isdigit():  # two ids may look like dates
            yield from (clue for clue in clues[0] if all(clue in others for others in clues))
        if any(clues):
            return
    if layouts := [layout for layout, when in readings.items() if _names_datetime(given, when, layout)]:
        layouts = [layout for layout in layouts if readings[layout] == _parse_date_or_time(given)] or layouts
        advice = _suggest_layout(layouts[0]) if len(layouts) == 1 else _USE_DECLARED_FORMAT
        yield Clue(_OTHER_FORMAT, Strength.EXACT, advice)


def compare_dates(gold: str, given: str) -> Iterator[Clue]:
    if _read_other_formats(gold) and not _TIME_OF_DAY.fullmatch(gold):
        yield from _compare_with_other_format(gold, given)
        return
    if (expected := _parse_date_or_time(gold)) is None:
        return
    written, layout = _parse_date_or_time(given), _describe_layout(gold)
    use_layout = _suggest_layout(layout)
    has_other_layout = written is None or _describe_layout(given) != layout or written == expected
    if has_other_layout and _names_datetime(given, expected, layout):
        yield Clue(_OTHER_FORMAT, Strength.EXACT, use_layout)
    elif written is not None:
        if "DD" not in layout:  # 02:00 is three hours after 23:00
            written = datetime.combine(expected, written.time())
            written -= timedelta(days=round((written - expected) / timedelta(days=1)))
        yield from _compare_times(expected, written)
    elif _DATE_WORDS.search(given):
        yield Clue("A date or time is not in the format asked for", Strength.BROAD, use_layout)


def _names_datetime(text: str, when: datetime, layout: str) -> bool:
    """Whether a text has some of a datetime's fields, in any order and notation, and no number that contradicts it."""
    digits = re.sub(r"\D", "", text)
    seconds = int(when.replace(tzinfo=UTC).timestamp())
    if len(digits) >= 8 and (f"{when:%Y%m%d%H%M%S}".startswith(digits) or digits in (f"{seconds}", f"{seconds}000")):
        return True
    text = re.sub(r"(?<=:\d\d)(\.\d+)?([+-]\d\d:?\d\d)?$", "", text.casefold())
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    numbers += [_MONTHS.index(word[:3]) + 1 for word in re.findall(r"[a-z]{3,}", text) if word[:3] in _MONTHS]
    fields = [when.month, when.day] if "DD" in layout else []
    if "YYYY" in layout:
        fields.append(when.year if when.year in numbers or re.search(r"\d{4}", text) else when.year % 100)
    else:
        numbers = [number for number in numbers if number < 1000]
    if "HH" in layout:
        half = re.search(r"(?<![a-z])([ap])\.?m\b", text)
        if half and (half[1] == "p") != (when.hour >= 12):
            return False
        fields += [when.hour % 12 or 12 if half else when.hour, when.minute, when.second]
    enough = len(numbers) >= 2 or (bool(numbers) and "DD" not in layout)
    return enough and Counter(filter(None, numbers)) <= Counter(fields)


def _compare_times(expected: datetime, written: datetime) -> Iterator[Clue]:
    gold, given = expected.timetuple()[:6], written.timetuple()[:6]
    offset = written - expected
    if gold[1:] == given[1:]:
        year = instruct("A date that is given without a year is in the current year.")
        yield Clue("The right day, in the wrong year", Strength.EXACT, year)
    elif given == (gold[0], gold[2], gold[1], *gold[3:]):
        order = instruct("Put the day and the month in the order that the parameter asks for.")
        yield Clue("The day and the month are swapped", Strength.EXACT, order)
    elif abs(offset) == timedelta(hours=12) and gold[:3] == given[:3]:
        yield Clue("Morning and afternoon are confused", Strength.EXACT, instruct("Use the 24-hour clock."))
    if not offset:
        return
    direction = "late" if written > expected else "early"
    if gold[2:] == given[2:]:
        count, unit = abs(12 * (given[0] - gold[0]) + given[1] - gold[1]), "month"
    else:
        seconds = int(abs(offset).total_seconds())
        units = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
        count, unit = next((seconds // size, unit) for unit, size in units.items() if seconds % size == 0)
    text = f"The date or time is {count} {unit}{'s' if count != 1 else ''} {direction}"
    if unit == "hour" and count <= 14:
        text += ", as in another time zone"
    yield Clue(text, Strength.PATTERN, _CHECK_DATES)
