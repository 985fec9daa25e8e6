"""The gold calls of API-Bank that a model cannot work out from what it is shown.

Most are found by a rule: a value that nothing earlier gives, or an API that no search has shown. The few others that
are listed come from a model's reading of all the dialogues. Where gold picks one of two fair readings, such as `Smith`
for "Dr. Smith", it is not at fault. None of this changes a score.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, Literal, NamedTuple

from goldcall.agent import call_results, search_hits
from goldcall.apis import Toolset
from goldcall.dialogues import SEARCH, AssistantMessage, Call, Dialogue, Mode, ToolCalls, Turn, UserTurn

from ...scoring.calls import short_repr
from ...scoring.rouge import split_tokens


class Fault(NamedTuple):
    kind: Literal["value not given", "API not shown", "against the request", "unsigned longitude"]
    cause: str


_FOUND_BY_READING = {
    ("AddAgenda-level-3-1", "AddAgenda"): Fault("against the request", "the location is cut short to 'Client'"),
    ("DeleteReminder-level-3-1", "DeleteReminder"): Fault("against the request", "the user asks to set the reminder"),
    ("QueryReminder-level-3-2", "QueryReminder"): Fault("against the request", "the user asks to set the reminder"),
    ("BookHotel-level-3-2", "BookHotel"): Fault("value not given", "nobody says how many of the four are children"),
}
_WESTERN_LONGITUDES = (74.006, 122.4194, 0.1278)
"""Of New York, San Francisco and London. The request or an earlier result has them unsigned too."""

_INFERRED = {"stock_code", "symptom", "status", "distance", "room_count", "adult_count", "child_count"}
"""Parameters whose values follow without being spelt out: Amazon is AMZN, 1km is 1000, "a room" is 1."""

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_CLOCK_TIME = re.compile(r"\b(\d{1,2})(?::(\d\d))?(?::\d\d)?(?: ?([ap])\.?m\b)?")
_NUMERIC_DATE = re.compile(r"\b(?:\d{4}[-.])?(\d{1,2})[-.](\d{1,2})\b")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"


def find_faults(dialogue: Dialogue, toolset: Toolset, mode: Mode) -> dict[int, Fault]:
    """The fault of each gold call that has one, by its index in `Dialogue.calls`."""
    faults, index = {}, 0
    for position, turn in enumerate(dialogue.turns):
        for call in turn.calls if isinstance(turn, ToolCalls) else ():
            if call.name != SEARCH and (fault := _find_fault(call, dialogue, position, toolset, mode)):
                faults[index] = fault
            index += 1
    return faults


def _find_fault(call: Call, dialogue: Dialogue, position: int, toolset: Toolset, mode: Mode) -> Fault | None:
    if fault := _FOUND_BY_READING.get((dialogue.id, call.name)):
        return fault
    earlier = dialogue.turns[:position]
    text, matching = "\n".join(_visible_texts(earlier, mode)).casefold(), toolset.apis[call.name].matching
    missing = [
        f"{name}={short_repr(value)}"
        for name, value in call.arguments.items()
        if name not in _INFERRED and not _is_given(value, matching.get(name, "name"), text, toolset.today.year)
    ]
    if missing:
        return Fault("value not given", f"nothing earlier gives {', '.join(missing)}")
    found = (name for search, result in call_results(earlier) for name in search_hits(search, result))
    if mode == "teacher" and call.name not in {*dialogue.tools, *found}:
        return Fault("API not shown", f"no earlier search has shown {call.name}")
    if call.arguments.get("longitude") in _WESTERN_LONGITUDES:
        return Fault("unsigned longitude", "a western longitude lacks its minus sign, and a model that adds it fails")
    return None


def _visible_texts(turns: Sequence[Turn], mode: Mode) -> Iterator[str]:
    """Free-running, a model sees its own messages and calls, not gold's. A search shows only example values."""
    for turn in turns:
        if isinstance(turn, UserTurn) or (isinstance(turn, AssistantMessage) and mode == "teacher"):
            yield turn.text
        for call, result in call_results([turn]):
            if call.name != SEARCH:
                yield f"{result.output} {call.arguments if mode == 'teacher' else ''}"


def _is_given(value: Any, match: str, text: str, year: int) -> bool:
    """Whether the text holds the value. Free text, languages and switches can be put in other words, so they pass."""
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return all(_is_given(item, match, text, year) for item in items)
    if match in ("prose", "language") or isinstance(value, bool):
        return True
    if match == "moment":
        return _is_datetime_given(str(value), text, year)
    if match == "formula" or isinstance(value, int | float):
        return {*map(float, _NUMBER.findall(str(value)))} <= {*map(float, _NUMBER.findall(text))}
    return {*split_tokens(str(value))} <= {*split_tokens(text)}


def _is_datetime_given(value: str, text: str, year: int) -> bool:
    try:
        parsed = datetime.fromisoformat(value)
    except ValueError:  # a day of the year, such as 12-10
        return True
    whole_day = parsed.time() in (time.min, time(23, 59, 59))
    leads = [0, *map(int, re.findall(r"\b(\d{1,3}) minutes before", text))]
    times = {(parsed + timedelta(minutes=lead)).time() for lead in leads}
    return parsed.date() in _dates_in(text, year) and (whole_day or not times.isdisjoint(_times_in(text)))


def _dates_in(text: str, year: int) -> set[date]:
    """The dates that a text names, in the current year or one that it mentions, and those that it counts from them."""
    days = {(int(month), int(day)) for month, day in _NUMERIC_DATE.findall(text)}
    for number, month in enumerate(_MONTHS, 1):
        written = re.findall(rf"\b{month}\w* {_DAY}\b|\b{_DAY} (?:of )?{month}", text)
        days |= {(number, int(after or before)) for after, before in written}
    dates = set()
    for named_year in {year, *map(int, re.findall(r"\b20\d\d\b", text))}:
        for month_and_day in days:
            with suppress(ValueError):
                dates.add(date(named_year, *month_and_day))
    week = [named + timedelta(days) for named in dates for days in range(1, 8)]
    weekdays = {later for later in week if _WEEKDAYS[later.weekday()] in text}
    next_days = {named + timedelta(1) for named in dates if re.search("tomorrow|night of", text)}
    return dates | weekdays | next_days


def _times_in(text: str) -> set[time]:
    times = {time(12)} if "noon" in text else set()
    for hour, minute, half in _CLOCK_TIME.findall(text):
        with suppress(ValueError):
            if minute or half:
                times.add(time(int(hour) % 12 + 12 * (half == "p") if half else int(hour), int(minute or 0)))
    return times
