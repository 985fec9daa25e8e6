"""A call's input, and the keys under which its reply is cached."""

import ast
import json
from typing import Any, NamedTuple

from goldcall.dialogues import MAX_DEPTH, too_deep


class BadInput(Exception):
    """The input is not JSON, or is nested too deeply."""


class Input(NamedTuple):
    value: Any
    key: str
    """The original's key: Python's `str` of the value, so the order of fields matters."""
    unordered: str
    """The same for any order of fields. `1`, `1.0`, `true` and `"1"` still differ."""


def read_input(given: Any) -> Input:
    """`given` is JSON text, where nothing at all stands for `{}`, or a value that is already parsed."""
    try:
        value = json.loads(given or "{}") if isinstance(given, str) else given
        if too_deep(value, MAX_DEPTH + 1):  # the arguments, and a level for the object that holds them
            raise BadInput
        return Input(value, str(value), json.dumps(value, sort_keys=True))
    except (ValueError, TypeError, RecursionError):
        raise BadInput from None


def unordered(key: str) -> str | None:
    """`Input.unordered` for an object's stored key, which is a Python literal or, from some forks, JSON."""
    if key.lstrip().startswith("{"):
        for parse in (json.loads, ast.literal_eval):
            try:
                return json.dumps(parse(key), sort_keys=True)
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                continue
    return None
