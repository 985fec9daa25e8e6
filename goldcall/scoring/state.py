"""Comparing results and sandboxes."""

import json
from typing import Any

from goldcall.apis import Sandbox
from goldcall.dialogues import Result


def same_result(one: Result, other: Result) -> bool:
    """Both succeeded and gave the same things, in any order."""
    if one.error is not None or other.error is not None:
        return False
    return bool(one.output == other.output) or _unordered(one.output) == _unordered(other.output)


def differing_tables(one: Sandbox, other: Sandbox) -> list[str]:
    """The tables whose contents differ. The order of rows, and the serial numbers that follow from it, do not count."""
    names = sorted(one.state.edited.keys() | other.state.edited.keys())
    tables = {name: (one.state.read(name), other.state.read(name)) for name in names}
    return [name for name, (a, b) in tables.items() if a != b and _unordered(_rows(a)) != _unordered(_rows(b))]


def _rows(table: Any) -> Any:
    serial = isinstance(table, dict) and all(key.isdigit() and isinstance(row, dict) for key, row in table.items())
    return list(table.values()) if serial else table


def _unordered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return sorted(map(_unordered, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value
