"""What the Chinese apps share: checks whose errors are in Chinese, and seeded values that follow the clock."""

import json
import re
import unicodedata
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated, Any, NamedTuple

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError

City = Annotated[str, Arg("城市名，如“南昌”。")]
Day = Annotated[str, Arg("日期，格式为 YYYY-MM-DD。", "when")]
Hour = Annotated[str, Arg("时刻，24 小时制，格式为 HH:MM。", "when")]

_DATE = re.compile(r"([0-9]{4})[-/年]([0-9]{1,2})[-/月]([0-9]{1,2})[日号]?")
_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?")
_SPACES_AND_QUOTES = re.compile(r"[\s《》“”\"'「」]")
_MAX_NAME = 500  # Unicode normalisation takes quadratic time on a run of combining marks


def fold_name(text: str) -> str:
    """Remove what people type in different ways: character width, case, spaces and quotation marks."""
    return _SPACES_AND_QUOTES.sub("", unicodedata.normalize("NFKC", text.strip()[:_MAX_NAME])).casefold()


def quote(text: str) -> str:
    """Quote an argument for an error message, truncating a long one."""
    return f"“{text if len(text) <= 40 else text[:40] + '…'}”"


def require_text(text: str, what: str) -> str:
    if not text.strip():
        raise ApiError(f"{what}不能为空。")
    return text.strip()


def match_name(known: Collection[str], text: str, what: str, *, list_choices: bool = True) -> str:
    """Return the known name that a text means. Turn `list_choices` off for ids, which an error must not reveal."""
    by_folded_name = {fold_name(name): name for name in known}
    for spelling in (fold_name(text), fold_name(text).removesuffix("市")):
        if spelling in by_folded_name:
            return by_folded_name[spelling]
    hint = f"可选的有：{'、'.join(known)}。" if list_choices else "请先查询，再用查到的值。"
    raise ApiError(f"没有找到{what}{quote(text)}。{hint}")


class Table(NamedTuple):
    """A table whose rows are found by name, as `match_name` reads it."""

    name: str
    what: str
    list_choices: bool = True

    def find(self, state: State, text: str) -> tuple[str, Any]:
        """Return a row's key, and the row."""
        rows = state.read(self.name)
        key = match_name(rows, text, self.what, list_choices=self.list_choices)
        return key, rows[key]


def pick(row: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: row[key] for key in keys}


def matches_keywords(keywords: str, *fields: str) -> bool:
    """Whether the fields contain every word of a search."""
    text = fold_name("|".join(fields))
    return all(fold_name(word) in text for word in require_text(keywords, "关键词")[:_MAX_NAME].split())


def require_range(value: int, low: int, high: int, what: str) -> int:
    if not low <= value <= high:
        raise ApiError(f"{what}应在 {low} 到 {high} 之间。")
    return value


def parse_date_or_time(text: str) -> date | str | None:
    """Parse a date, or a time of day as HH:MM, in any spelling that the apps accept."""
    if found := _TIME.fullmatch(fold_name(text)):
        return f"{found[1]:0>2}:{found[2]}"
    if found := _DATE.fullmatch(fold_name(text)):
        with suppress(ValueError):
            return date(*map(int, found.groups()))
    return None


def days_from_today(state: State, text: str, first: int, last: int) -> int:
    """Convert a date to an offset from today, within bounds. Tables store offsets, so they work with any clock."""
    if not isinstance(day := parse_date_or_time(text), date):
        raise ApiError(f"日期应是真实存在的一天，格式为 YYYY-MM-DD，不能写成{quote(text)}。")
    if not first <= (day - state.today).days <= last:
        raise ApiError(f"日期应在 {date_after(state, first)} 到 {date_after(state, last)} 之间。")
    return (day - state.today).days


def date_after(state: State, days: int) -> str:
    return (state.today + timedelta(days)).isoformat()


def require_time(text: str) -> str:
    if not isinstance(time := parse_date_or_time(text), str):
        raise ApiError(f"时刻应为 24 小时制的 HH:MM，不能写成{quote(text)}。")
    return time


def make_id(prefix: str, *row: object) -> str:
    """Derive an id from its row, so that earlier calls do not affect it."""
    return f"{prefix}{zlib.crc32(json.dumps(row).encode()):010d}"


def draw_value(state: State, low: float, high: float, *seed: object) -> float:
    """Draw a value that depends only on its seed, such as one day's closing price."""
    return low + (high - low) * state.random(*seed).random()


def draw_current(state: State, low: float, high: float, *seed: object) -> float:
    """Draw a value that changes with each minute of the sandbox's clock."""
    return draw_value(state, low, high, state.now.isoformat(timespec="minutes"), *seed)


def draw_choice(state: State, choices: Sequence[str], *seed: object) -> str:
    return choices[int(draw_current(state, 0, len(choices), *seed))]
