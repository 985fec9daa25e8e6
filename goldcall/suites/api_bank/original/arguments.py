"""The original's conversion of text to the declared types."""

import re
from collections.abc import Mapping
from typing import Any

from goldcall.dialogues import Tool

from ....scoring.calls import short_repr, truncate
from .faults import Fault

# No signs. Python itself refuses an integer of more than 4,300 digits.
_NUMBERS = {"integer": (re.compile(r"\d{1,4300}+"), int), "number": (re.compile(r"\d++\.?\d*+|\.\d++"), float)}


def typed(tool: Tool, texts: Mapping[str, str]) -> dict[str, Any]:
    """The arguments as the original passes them on. Lists stay text. The first faulty key decides the `Fault`."""
    declared = tool.parameters["properties"]
    arguments = {}
    for name, text in texts.items():
        if name not in declared:
            raise Fault("INVALID_INPUT_PARAMETER", f"{tool.name} has no parameter {truncate(name)}.")
        arguments[name] = _value(name, text, declared[name].get("type"))
    if missing := [name for name in tool.parameters["required"] if name not in arguments]:
        raise Fault("MISS_INPUT_ARGUMENT", f"The original's reader finds no value for {', '.join(missing)}.")
    return arguments


def _value(name: str, text: str, kind: str | None) -> Any:
    if kind == "boolean":
        return text == "True"
    if kind not in _NUMBERS:
        return text
    pattern, convert = _NUMBERS[kind]
    if not pattern.fullmatch(text):
        raise Fault("CRASH", f"{name} is {short_repr(text)} and not an unsigned {kind}.")
    return convert(text)
