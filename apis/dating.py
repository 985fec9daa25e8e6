"""Dates that are written relative to a world's clock, so that a dialogue holds on any day."""

import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import Call, Dialogue, ToolCalls

from .sandbox import Toolset

_RELATIVE = re.compile(r"(today|monday)(?: *([+-]) *([0-9]{1,4})(?: *days?)?)?( [0-9:]{4,8})?", re.IGNORECASE)


def dated(dialogue: Dialogue, toolset: Toolset) -> Dialogue:
    """The dialogue with the relative dates in its gold calls worked out."""
    turns = tuple(
        replace(turn, calls=tuple(dated_call(call, toolset) for call in turn.calls))
        if isinstance(turn, ToolCalls)
        else turn
        for turn in dialogue.turns
    )
    return replace(dialogue, turns=turns)


def dated_call(call: Call, toolset: Toolset) -> Call:
    """Only parameters that take a day or a time are read so: elsewhere `today` is a word like any other."""
    matching: Mapping[str, str] = toolset.apis[call.name].matching if call.name in toolset.apis else {}
    timed = (name for name in call.arguments if matching.get(name) in ("moment", "when"))
    return replace(call, arguments=call.arguments | {name: _day(call.arguments[name], toolset.today) for name in timed})


def _day(value: Any, today: date) -> Any:
    """`monday` is that of today's week, so `monday + 9 days` is next Wednesday."""
    if not (isinstance(value, str) and (found := _RELATIVE.fullmatch(value.strip()))):
        return value
    start, sign, count, hour = found.groups("")
    days = int(sign + count or 0) - (today.weekday() if start.lower() == "monday" else 0)
    return (today + timedelta(days)).isoformat() + hour
