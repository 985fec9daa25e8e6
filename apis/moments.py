"""Days and time stamps: read padded or not, and written zero-padded, so that equal moments are equal text."""

import re
from datetime import datetime

from .checks import quoted
from .tool import ApiError

STAMP = "YYYY-MM-DD HH:MM:SS"
DAY = "YYYY-MM-DD"
NO_YEAR = 1904
"""The year given to a month and day alone: a leap year, so that 02-29 can be read."""

_MOMENT = re.compile(r"(?:(\d{1,4})-)?(\d\d?)-(\d\d?)(?:\s+(\d\d?):(\d\d?):(\d\d?))?", re.ASCII)
_FULL_YEAR = re.compile(r"\d{4}-")


def read_moment(text: str) -> datetime | None:
    """The value of any stamp, day or MM-DD that an API accepts."""
    found = _MOMENT.fullmatch(text.strip())
    if not found or (found[4] and not found[1]):
        return None
    month, day, hour, minute, second = (int(part or 0) for part in found.groups()[1:])
    try:
        return datetime(int(found[1] or NO_YEAR), month, day, hour, minute, second)
    except ValueError:
        return None


def as_stamp(text: str, name: str, *, loose: bool = False) -> str:
    """The parameter `name` as a padded stamp. `loose` allows outer spaces and a short year, as some APIs do."""
    return _read(text, name, STAMP, loose).isoformat(" ")


def as_day(text: str, name: str, *, loose: bool = False) -> str:
    """The parameter `name` as a padded day."""
    return _read(text, name, DAY, loose).date().isoformat()


def _read(text: str, name: str, layout: str, loose: bool) -> datetime:
    moment = read_moment(text)
    has_layout = all(text.count(mark) == layout.count(mark) for mark in "-:")
    if moment and has_layout and (loose or (text == text.strip() and _FULL_YEAR.match(text))):
        return moment
    raise ApiError(f"{name} must be a real date written exactly as {layout}, not {quoted(text)}.")
