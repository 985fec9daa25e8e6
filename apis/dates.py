"""Dates and timestamps in tool arguments.

They are read with or without zero padding and always stored padded, so that equal times are equal strings.
"""

import re
from datetime import date, datetime, timedelta
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import Call

from .sandbox import Toolset
from .tool import ApiError, quote_argument

TIMESTAMP_FORMAT = "YYYY-MM-DD HH:MM:SS"
DATE_FORMAT = "YYYY-MM-DD"
NO_YEAR = 1904
"""The year given to a month and day that come without one. It is a leap year, so that 02-29 is valid."""

_DATETIME = re.compile(r"(?:(\d{1,4})-)?(\d\d?)-(\d\d?)(?:\s+(\d\d?):(\d\d?):(\d\d?))?", re.ASCII)
_FULL_YEAR = re.compile(r"\d{4}-")
_RELATIVE_DATE = re.compile(r"(today|monday)(?: *([+-]) *([0-9]{1,4})(?: *days?)?)?( [0-9:]{4,8})?", re.IGNORECASE)


def parse_datetime(text: str) -> datetime | None:
    """Parse any timestamp, date or MM-DD that a built-in tool accepts."""
    found = _DATETIME.fullmatch(text.strip())
    if not found or (found[4] and not found[1]):
        return None
    month, day, hour, minute, second = (int(part or 0) for part in found.groups()[1:])
    try:
        return datetime(int(found[1] or NO_YEAR), month, day, hour, minute, second)
    except ValueError:
        return None


def require_timestamp(text: str, name: str, *, loose: bool = False) -> str:
    """Return the argument `name` as a padded timestamp, or raise `ApiError`.

    `loose` allows surrounding spaces and a short year, as some of API-Bank's APIs do.
    """
    return _require_format(text, name, TIMESTAMP_FORMAT, loose).isoformat(" ")


def require_date(text: str, name: str, *, loose: bool = False) -> str:
    """Return the argument `name` as a padded date, or raise `ApiError`."""
    return _require_format(text, name, DATE_FORMAT, loose).date().isoformat()


def _require_format(text: str, name: str, layout: str, loose: bool) -> datetime:
    value = parse_datetime(text)
    has_layout = all(text.count(separator) == layout.count(separator) for separator in "-:")
    if value and has_layout and (loose or (text == text.strip() and _FULL_YEAR.match(text))):
        return value
    raise ApiError(f"{name} must be a real date written exactly as {layout}, not {quote_argument(text)}.")


def resolve_relative_dates(call: Call, toolset: Toolset) -> Call:
    """Resolve dates such as `today + 2` in a gold call by the toolset's clock, so that a dialogue works on any day.

    Only parameters that take a date or time are affected: elsewhere, `today` is an ordinary word.
    """
    matching = toolset.apis[call.name].matching if call.name in toolset.apis else {}
    arguments = {
        name: _resolve_date(value, toolset.today) if matching.get(name) in ("moment", "when") else value
        for name, value in call.arguments.items()
    }
    return replace(call, arguments=arguments)


def _resolve_date(value: Any, today: date) -> Any:
    """`monday` is the Monday of the current week, so `monday + 9 days` is next week's Wednesday."""
    if not (isinstance(value, str) and (found := _RELATIVE_DATE.fullmatch(value.strip()))):
        return value
    start, sign, count, time_of_day = found.groups("")
    days = int(sign + count or 0) - (today.weekday() if start.lower() == "monday" else 0)
    return (today + timedelta(days)).isoformat() + time_of_day
