"""Comparing results and sandboxes."""

import json
from collections.abc import Iterable
from typing import Any

from goldcall.apis import Sandbox
from goldcall.dialogues import Call, ToolResult


def replay_writes(sandbox: Sandbox, calls: Iterable[Call]) -> None:
    """Bring a sandbox up to date. A look-up leaves no trace, and a user's may be slow."""
    for call in calls:
        if call.name in sandbox.toolset.apis and sandbox.toolset.apis[call.name].writes:
            sandbox.run(call)


def same_result(one: ToolResult, other: ToolResult) -> bool:
    """Both succeeded and gave the same things, in any order."""
    if one.error is not None or other.error is not None:
        return False
    return bool(one.output == other.output) or _unordered(one.output) == _unordered(other.output)


def differing_tables(one: Sandbox, other: Sandbox) -> list[str]:
    """The tables whose contents differ. The order of rows, and the serial numbers that follow from it, do not count."""
    names = sorted(one.state.edited.keys() | other.state.edited.keys())
    return [name for name in names if not _same_table(name, one, other)]


def _same_table(name: str, one: Sandbox, other: Sandbox) -> bool:
    first, second = one.state.read(name), other.state.read(name)
    if first == second:
        return True
    # The starting rows tell how a table is keyed: a number that a caller chose, such as an account's, is no serial.
    start = one.toolset.tables[name]
    if one.toolset.source:
        first, second = _without_serials(first, start), _without_serials(second, start)
    elif start and isinstance(start, dict) and all(key.isdigit() and isinstance(start[key], dict) for key in start):
        first, second = list(first.values()), list(second.values())
    return bool(_unordered(first) == _unordered(second))


def _without_serials(table: Any, start: Any) -> Any:
    """A user's rows that were there at the start keep their keys. New ones may have one another's numbers."""
    if not isinstance(table, dict) or not isinstance(start, dict):
        return table
    new = {key: row for key, row in table.items() if key.isdigit() and isinstance(row, dict) and key not in start}
    return {"keys": sorted(new), "new": [*new.values()], "old": {key: table[key] for key in table.keys() - new.keys()}}


def _unordered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return sorted(map(_unordered, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value
