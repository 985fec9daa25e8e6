"""What a dialogue's `expects` holds under CToolEval's method, and the clock that a dialogue runs at."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct

Kind = Literal["fixed", "open-ended", "real-time", "operational"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Spelling = Annotated[str, Meta(min_length=1)] | int | float
Value = Spelling | Annotated[list[Spelling], Meta(min_length=1)]
"""A required value, or the spellings that are accepted for it."""

CLOCK = "a day and time such as 2025-06-10 09:30"
_CLOCK = re.compile(r"([12][0-9]{3})-([0-9]{1,2})-([0-9]{1,2})(?:[ T]([0-9]{1,2}):([0-9]{2})(?::00)?)?")
_NOON = ("12", "00")


class Probe(Struct, frozen=True, forbid_unknown_fields=True):
    """A call that the model never sees, and the way to one value in its result."""

    path: str | int
    """Keys and indexes, joined by dots."""
    call: str = ""
    """By default the last gold call, with its arguments."""
    arguments: dict[str, Any] = {}
    equals: Any = None
    """For a check on the state."""


class Expected(Struct, frozen=True, forbid_unknown_fields=True):
    kind: Kind
    values: list[Value] = []
    probes: list[Probe] = []
    rubric: str = ""
    checks: list[Probe] = []
    end_state: bool = True

    def fault(self) -> str | None:
        """What is missing for its kind, or would be ignored."""
        owners = {"values": "fixed", "probes": "real-time", "rubric": "open-ended", "checks": "operational"}
        for key, kind in owners.items():
            if getattr(self, key) and kind != self.kind:
                return f"{key} is for the kind {kind}, not {self.kind}"
            if not getattr(self, key) and kind == self.kind and key in ("values", "probes"):
                return f"the kind {kind} needs {key}"
        if not self.end_state and self.kind != "operational":
            return f"end_state is for the kind operational, not {self.kind}"
        if any(each.equals is None for each in self.checks) or any(each.equals is not None for each in self.probes):
            return "each check needs equals, and a probe takes none"
        if any(each.arguments and not each.call for each in (*self.probes, *self.checks)):
            return "a probe or check that has arguments needs a call"
        if any(isinstance(each, str) and not each.strip() for value in self.values for each in spellings(value)):
            return "a value is blank"
        return None


def spellings(value: Value) -> list[Spelling]:
    return value if isinstance(value, list) else [value]


def read_clock(text: str) -> datetime | None:
    """A day alone stands for its noon."""
    if not (found := _CLOCK.fullmatch(text.strip())):
        return None
    parts = found.groups() if found[4] else (*found.groups()[:3], *_NOON)
    year, month, day, hour, minute = map(int, parts)
    try:
        return datetime(year, month, day, hour, minute)
    except ValueError:
        return None
