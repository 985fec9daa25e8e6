"""Results from code that is not ours, made small enough to store and sure to read back the same."""

import json
from typing import Any

from goldcall.dialogues import MAX_DEPTH, MAX_REPLY, ToolResult, sanitize_text, too_deep

_KEPT = 2000  # characters of an error, or of an output that is too large


def success(output: Any, origin: str = "sandbox") -> ToolResult:
    """A copy of JSON data as a result. One past a limit becomes a note and no error, since its call has been made."""
    if too_deep(output):
        return ToolResult(f"(The result is left out: it is nested more than {MAX_DEPTH} deep.)", origin=origin)
    if len(text := _text(output)) > MAX_REPLY:
        output = f"(The result is longer than {MAX_REPLY:,} characters. It begins: {text[:_KEPT]})"
        return ToolResult(output, origin=origin)
    return ToolResult(json.loads(text, parse_constant=str), origin=origin)


def refusal(error: str, origin: str = "sandbox") -> ToolResult:
    """An error may quote whatever a model wrote."""
    return ToolResult(error=sanitize_text(error if len(error) <= _KEPT else f"{error[:_KEPT]}..."), origin=origin)


def storable(data: Any) -> Any:
    """A copy of JSON data, with NaN and the infinities as text, and with no half of a surrogate pair."""
    return json.loads(_text(data), parse_constant=str)


def _text(data: Any) -> str:
    return sanitize_text(json.dumps(data, ensure_ascii=False))
