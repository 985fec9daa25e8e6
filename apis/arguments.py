"""Fitting a call's arguments to its tool's schema. Models write `'2'` for 2 and `"['a']"` for a list."""

import re
from collections.abc import Mapping
from typing import Any

from goldcall.dialogues import MAX_DEPTH, LiteralError, Tool, did_you_mean, read_literal, sanitize_text

from .tool import ApiError

_NUMBER = re.compile(r"[+-]?(?:\d{1,60}(?:\.\d{0,60})?|\.\d{1,60})(?:[eE][+-]?\d{1,2})?", re.ASCII)
_IN_WORDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}


def conform(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments in their declared types, with no nulls but those due. Raises `ApiError` where they do not fit."""
    declared = tool.parameters.get("properties", {})
    for name in arguments:
        if name not in declared:
            takes = ", ".join(declared) or "no arguments"
            raise ApiError(f"{tool.name} has no parameter {name}; it takes {takes}.{did_you_mean(name, declared)}")
    given = {name: value for name, value in arguments.items() if value is not None}
    if missing := [name for name in tool.parameters.get("required", ()) if name not in given]:
        raise ApiError(f"{tool.name} needs {', '.join(missing)}.")
    return _due_nulls(declared) | {name: convert(value, declared[name], name) for name, value in given.items()}


def convert(value: Any, schema: Mapping[str, Any], name: str) -> Any:
    """One value in its declared type. `name` is for the error."""
    _check_data(value, name)
    return _converted(value, schema, name)


def _converted(value: Any, schema: Mapping[str, Any], name: str) -> Any:
    kind = schema.get("type")
    if not isinstance(kind, str) or kind not in _IN_WORDS:
        return value
    decoded = _decoded(value, kind)
    if decoded is not value:
        _check_data(decoded, name)
    match kind, decoded:
        case "string", str() as text:
            return text
        case "boolean", bool() as flag:
            return flag
        case _, bool():
            pass
        case "string", int() | float() as number:
            return str(number)
        case "integer", int() as whole:
            return whole
        case "integer", float() as number if number.is_integer():
            return int(number)
        case "number", int() | float() as number:
            return float(number)
        case "array", list() as items:
            return [_converted(item, schema.get("items", {}), f"Each item of {name}") for item in items]
        case "object", dict() as fields:
            return _convert_fields(fields, schema, name)
    raise ApiError(f"{name} must be {_IN_WORDS[kind]}.")


def _check_data(value: Any, name: str, depth: int = 0) -> None:
    """Refuse what could not be printed, copied or stored as JSON, so that no API has to."""
    if isinstance(value, str):
        if sanitize_text(value) != value:
            raise ApiError(f"{name} holds half of a surrogate pair; write the whole character.")
    elif isinstance(value, int | float):
        if not abs(value) < 1e300:
            raise ApiError(f"{name} must be a finite number below 1e300.")
    elif isinstance(value, list | dict):
        if depth == MAX_DEPTH:
            raise ApiError(f"{name} is nested too deeply.")
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_data(item, name, depth + 1)


def _convert_fields(fields: dict[str, Any], schema: Mapping[str, Any], name: str) -> dict[str, Any]:
    if missing := [key for key in schema.get("required", ()) if fields.get(key) is None]:
        raise ApiError(f"{name} needs {', '.join(missing)}.")
    declared = schema.get("properties", {})
    given = {key: item for key, item in fields.items() if item is not None or "type" not in declared.get(key, {})}
    return _due_nulls(declared) | {key: _converted(item, declared.get(key, {}), key) for key, item in given.items()}


def _due_nulls(declared: Mapping[str, Any]) -> dict[str, Any]:
    """A model may leave out a field that is required but may be null. The API is still owed it."""
    return {key: None for key, each in declared.items() if each.get("nullable")}


def _decoded(value: Any, kind: str) -> Any:
    """What a text spells, where something other than text is wanted."""
    if kind == "string" or not isinstance(value, str):
        return value
    text = value.strip()
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.lower(), value)
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    try:
        return read_literal(text)
    except LiteralError:
        return value
