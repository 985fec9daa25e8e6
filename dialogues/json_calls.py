"""Calls written as JSON objects with a name and arguments, and arguments that are sent as text."""

from typing import Any

from .literals import LiteralError, Scanner, read_literal
from .types import Call
from .untrusted import MAX_REPLY

ARGUMENT_KEYS = frozenset({"arguments", "parameters", "args"})
_MISTAKEN_KEYS = frozenset({"input", "inputs", "params", "kwargs", "argument", "tool_input", "action_input"})
"""Keys under which models put arguments by mistake. They show that a call was meant."""
_NAME_KEYS = ("name", "tool_name")
_METADATA_KEYS = frozenset({"id", "type", "index", "call_id", "tool_call_id"})


def as_arguments(value: Any) -> dict[str, Any]:
    """Check what a call gives as its arguments: an object, null, or text that is blank or holds an object."""
    if value is None:
        return {}
    if isinstance(value, str) and len(value) > MAX_REPLY:
        raise LiteralError(f"the arguments are longer than {MAX_REPLY:,} characters")
    for _ in range(2):  # some providers encode them twice
        if isinstance(value, str):
            value = read_literal(value) if value.strip() else {}
    if not isinstance(value, dict):
        raise LiteralError("the arguments must be an object of names and values")
    return value


def calls_in_json(value: Any) -> tuple[Call, ...]:
    """The calls in a value that may be any JSON. Raises `LiteralError` if it holds a malformed one."""
    entries = _unwrap(value)
    return tuple(_to_call(entry, tagged=False) for entry in entries) if any(map(_is_call, entries)) else ()


def read_tagged_json(scanner: Scanner) -> tuple[Call, ...]:
    """Read the objects after a tag such as `<tool_call>`, all of which must be calls."""
    entries = _unwrap(scanner.value())
    while True:
        end = scanner.position
        scanner.take(",;")
        if scanner.peek() != "{":
            break
        entries += _unwrap(scanner.value())
    scanner.position = end
    if not entries:
        raise LiteralError("the tag holds no call")
    return tuple(_to_call(entry, tagged=True) for entry in entries)


def _unwrap(value: Any) -> list[Any]:
    """List the candidate calls in a value, unwrapping `tool_calls` and `function`."""
    if isinstance(value, dict) and isinstance(value.get("tool_calls"), list):
        value = value["tool_calls"]
    return [_unwrap_function(entry) for entry in (value if isinstance(value, list) else [value])]


def _unwrap_function(entry: Any) -> Any:
    if not isinstance(entry, dict) or not isinstance(inner := entry.get("function"), dict):
        return entry
    beside = {key: value for key, value in entry.items() if key != "function"}  # the arguments may be among them
    return beside | inner if ARGUMENT_KEYS.isdisjoint(inner) else inner


def _is_call(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    if any(key in entry for key in _NAME_KEYS):
        is_bare = len(entry.keys() - _METADATA_KEYS) == 2
        return not ARGUMENT_KEYS.isdisjoint(entry) or (is_bare and _holds_object(entry, _MISTAKEN_KEYS))
    return isinstance(entry.get("arguments"), dict) or (len(entry) == 1 and _holds_object(entry, ARGUMENT_KEYS))


def _holds_object(entry: dict[str, Any], keys: frozenset[str]) -> bool:
    return any(isinstance(entry.get(key), dict) for key in keys)


def _to_call(entry: Any, *, tagged: bool) -> Call:
    name = next((entry[key] for key in _NAME_KEYS if key in entry), None) if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.strip():
        raise LiteralError('a call must be an object whose "name" is the name of an API')
    given = [entry[key] for key in ARGUMENT_KEYS if key in entry]
    # Any other key may be an argument, or hold them all, so the call must not pass for one that has none.
    is_name_alone = tagged and len(entry.keys() - _METADATA_KEYS) == 1
    if len(given) > 1 or not (given or is_name_alone) or (not any(given) and _holds_object(entry, _MISTAKEN_KEYS)):
        raise LiteralError('a call must have "arguments", once, with all its arguments inside')
    return Call(name.strip(), as_arguments(given[0]) if given else {})
