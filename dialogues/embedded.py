"""Arguments and results that a log or a table holds as text."""

import json
from typing import Any

from .literals import LiteralError, read_literal


def read_arguments(given: Any) -> dict[str, Any]:
    """An object, or text that spells one. Raises `LiteralError`."""
    if isinstance(given, str):
        given = read_literal(given) if given.strip() else None
    if given is not None and not isinstance(given, dict):
        raise LiteralError("they must be an object of names and values")
    return given or {}


def read_output(content: Any) -> Any:
    """A result travels as text. Where that spells an object or a list, the tool returned one."""
    if isinstance(content, str) and content.lstrip().startswith(("{", "[")):
        try:
            json.loads(content)
            return read_literal(content)  # this one bounds the depth
        except (ValueError, RecursionError):
            pass
    return content
