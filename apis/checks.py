"""Checks that many APIs make, with errors that say what to change."""

from collections.abc import Mapping
from typing import Any

from goldcall.dialogues import did_you_mean

from .tool import ApiError


def quoted(text: str) -> str:
    """An argument as an error shows it: in quotes, and cut short if it is long."""
    return repr(text if len(text) <= 80 else text[:80] + "...")


def filled(text: str, name: str) -> str:
    """The parameter `name`, trimmed. It must not be blank."""
    if not text.strip():
        raise ApiError(f"{name} must not be blank.")
    return text.strip()


def look_up(table: Mapping[str, Any], key: str, what: str, *, suggest: bool = True) -> Any:
    """`table[key]`. Turn `suggest` off where a near key is somebody else's, as with ids."""
    if key not in table:
        raise ApiError(f"There is no {what} {quoted(key)}.{did_you_mean(key, table) if suggest else ''}")
    return table[key]
