"""A live API gives new ids each time, so gold's later calls must be read with those, not the ones that it recorded."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import Act, Call, Dialogue, Result, Turn, User

_LIVE = ("live", "after rollback")
_ID_FIELD = re.compile(r"(?:^|[_-])(?i:id|uuid|key|token|ref|code|handle|number)$|[a-z](?:Id|ID|Key|Token|Number)$")
_ID_VALUE = re.compile(r"[^\W\d_]\S*\d|\d\S*[^\W\d_]|\d{4}")


def with_fresh_values(dialogue: Dialogue, history: Iterable[Turn]) -> Dialogue:
    """Where a gold argument is a value of an earlier gold result, the value that the live result has in its place.

    A value that the user has said stays as it is.
    """
    made = [pair for turn in history for pair in _pairs(turn) if pair[1].origin in _LIVE and pair[1].error is None]
    if not made:
        return dialogue
    fresh: dict[str, Any] = {}
    said, turns = "", []
    for turn in dialogue.turns:
        if isinstance(turn, User):
            said += f" {turn.text}"
        elif isinstance(turn, Act):
            calls = (replace(call, arguments=_renewed(call.arguments, fresh, said)) for call in turn.calls)
            turn = replace(turn, calls=tuple(calls))
            for gold, recorded in _pairs(turn):
                if alike := [pair for pair in made if pair[0].name == gold.name]:
                    shared = [_shared(gold.arguments, call.arguments) for call, _ in alike]
                    nearest = alike[shared.index(max(shared))]
                    made.remove(nearest)
                    fresh |= _changes(recorded.output, nearest[1].output)
        turns.append(turn)
    return replace(dialogue, turns=tuple(turns))


def _pairs(turn: Turn) -> Iterator[tuple[Call, Result]]:
    return zip(turn.calls, turn.results, strict=False) if isinstance(turn, Act) else iter(())


def _shared(one: dict[str, Any], other: dict[str, Any]) -> int:
    return sum(key in other and str(value).casefold() == str(other[key]).casefold() for key, value in one.items())


def _changes(was: Any, now: Any, field: str = "") -> dict[str, Any]:
    """By field. Items of a list have no place of their own, so there only a row that is mostly the same is followed."""
    if isinstance(was, dict) and isinstance(now, dict):
        pairs = [(value, now[key], key) for key, value in was.items() if key in now]
    elif isinstance(was, list) and isinstance(now, list):
        rows = [each for each in now if isinstance(each, dict)]
        twins = ((row, _twin(row, rows)) for row in was if isinstance(row, dict) and rows)
        pairs = [(row, twin, field) for row, twin in twins if twin]
    else:
        # In a field, a small number may be a count and a word a status, which an argument equals only by chance.
        telling = not field or _ID_FIELD.search(field) or _ID_VALUE.search(str(was))
        return {str(was): now} if telling and _is_id(was) and _is_id(now) and was != now else {}
    return {old: new for pair in pairs for old, new in _changes(*pair).items()}


def _twin(row: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The one row that differs from it in a single field at most."""
    near = [each for each in rows if _shared(row, each) >= max(1, len(row) - 1)]
    return near[0] if len(near) == 1 else None


def _is_id(value: Any) -> bool:
    return type(value) in (str, int)


def _renewed(value: Any, fresh: dict[str, Any], said: str) -> Any:
    if isinstance(value, dict):
        return {key: _renewed(item, fresh, said) for key, item in value.items()}
    if isinstance(value, list):
        return [_renewed(item, fresh, said) for item in value]
    if not _is_id(value) or str(value) not in fresh:
        return value
    return value if re.search(rf"(?<![\w-]){re.escape(str(value))}(?![\w-])", said, re.I) else fresh[str(value)]
