"""What the Chinese apps share: checks whose errors are in Chinese, and readings that follow the clock."""

import json
import re
import unicodedata
import zlib
from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated

from .sandbox import State
from .tool import ApiError, Arg

City = Annotated[str, Arg("城市名，如“南昌”。")]
Day = Annotated[str, Arg("日期，格式为 YYYY-MM-DD。", "when")]
Hour = Annotated[str, Arg("时刻，24 小时制，格式为 HH:MM。", "when")]

_DAY = re.compile(r"([0-9]{4})[-/年]([0-9]{1,2})[-/月]([0-9]{1,2})[日号]?")
_HOUR = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?")
_NOISE = re.compile(r"[\s《》“”\"'「」]")
_LONGEST_NAME = 500  # normalising takes quadratic time on a run of combining marks


def plain(text: str) -> str:
    """A name without what typists vary: width, case, spaces and title marks."""
    return _NOISE.sub("", unicodedata.normalize("NFKC", text.strip()[:_LONGEST_NAME])).casefold()


def shown(text: str) -> str:
    return f"“{text if len(text) <= 40 else text[:40] + '…'}”"


def written(text: str, what: str) -> str:
    if not text.strip():
        raise ApiError(f"{what}不能为空。")
    return text.strip()


def one_of(known: Collection[str], text: str, what: str, *, listed: bool = True) -> str:
    """The known name that a text stands for. Turn `listed` off for ids, which an error must not give away."""
    by_plain = {plain(name): name for name in known}
    for spelling in (plain(text), plain(text).removesuffix("市")):
        if spelling in by_plain:
            return by_plain[spelling]
    choices = f"可选的有：{'、'.join(known)}。" if listed else "请先查询，再用查到的值。"
    raise ApiError(f"没有找到{what}{shown(text)}。{choices}")


def mentions(keywords: str, *fields: str) -> bool:
    """Whether the fields hold every word of a search."""
    held = plain("|".join(fields))
    return all(plain(word) in held for word in written(keywords, "关键词")[:_LONGEST_NAME].split())


def between(value: int, least: int, most: int, what: str) -> int:
    if not least <= value <= most:
        raise ApiError(f"{what}应在 {least} 到 {most} 之间。")
    return value


def read_when(text: str) -> date | str | None:
    """A day, or a time of day as HH:MM, in any spelling that the apps take."""
    if found := _HOUR.fullmatch(plain(text)):
        return f"{found[1]:0>2}:{found[2]}"
    if found := _DAY.fullmatch(plain(text)):
        with suppress(ValueError):
            return date(*map(int, found.groups()))
    return None


def days_ahead(state: State, text: str, first: int, last: int) -> int:
    """A date as days from today. Tables hold dates so, and therefore suit any clock."""
    if not isinstance(day := read_when(text), date):
        raise ApiError(f"日期应是真实存在的一天，格式为 YYYY-MM-DD，不能写成{shown(text)}。")
    if not first <= (day - state.today).days <= last:
        raise ApiError(f"日期应在 {day_at(state, first)} 到 {day_at(state, last)} 之间。")
    return (day - state.today).days


def day_at(state: State, ahead: int) -> str:
    return (state.today + timedelta(ahead)).isoformat()


def as_hour(text: str) -> str:
    if not isinstance(hour := read_when(text), str):
        raise ApiError(f"时刻应为 24 小时制的 HH:MM，不能写成{shown(text)}。")
    return hour


def serial(prefix: str, *row: object) -> str:
    """An id that follows from its row, so that it is the same whatever else was done before."""
    return f"{prefix}{zlib.crc32(json.dumps(row).encode()):010d}"


def live(state: State, low: float, high: float, *what: object) -> float:
    """A reading that is drawn anew each minute of the clock."""
    return settled(state, low, high, state.now.isoformat(timespec="minutes"), *what)


def settled(state: State, low: float, high: float, *what: object) -> float:
    """A reading that depends only on what it is of, such as one day's closing price."""
    return low + (high - low) * state.random(*what).random()
