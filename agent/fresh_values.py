"""A user's API may give other ids than gold recorded, so gold's later calls must be read with those."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn

LIVE_ORIGINS = ("live", "after rollback")
_ID_FIELD = re.compile(r"(?:^|[_-])(?i:id|uuid|key|token|ref|code|handle|number)s?$|[a-z](?:Id|ID|Key|Token|Number)s?$")
_ID_VALUE = re.compile(r"[^\W\d_]\S*\d|\d\S*[^\W\d_]|\d{4}")

StandsFor = Callable[[Call, Call, ToolResult], int]
"""How well a call that was made, with its result, stands for a gold call to the same API. 0 is not at all."""


class Id(NamedTuple):
    field: str
    was: str
    now: Any


def _by_shared_arguments(gold: Call, call: Call, result: ToolResult) -> int:
    return 1 + _shared(gold.arguments, call.arguments) if result.origin in LIVE_ORIGINS else 0


def with_fresh_values(
    dialogue: Dialogue, history: Iterable[Turn], stands_for: StandsFor = _by_shared_arguments
) -> Dialogue:
    """Where a gold argument is an id in an earlier gold result, the id that the call which stands for that one gave.

    A value that the user has said stays as it is.
    """
    made = [pair for turn in history for pair in _pairs(turn) if pair[1].error is None]
    if not made:
        return dialogue
    ids: list[tuple[str, Id]] = []
    unmade: list[tuple[str, Id]] = []
    said, turns = "", []
    for turn in dialogue.turns:
        if isinstance(turn, UserTurn):
            said += f" {turn.text}"
        elif isinstance(turn, ToolCalls):
            known = [*_displaced(unmade, ids), *ids]
            calls = (
                replace(
                    call,
                    arguments=_renewed(call.arguments, "", known, said),
                    accepts=_renewed(call.accepts, "", known, said),
                )
                for call in turn.calls
            )
            turn = replace(turn, calls=tuple(calls))
            for gold, recorded in _pairs(turn):
                ranks = [stands_for(gold, *pair) if pair[0].name == gold.name else 0 for pair in made]
                if any(ranks):
                    _, result = made.pop(ranks.index(max(ranks)))
                    ids += ((gold.name, each) for each in ids_in(recorded.output, result.output))
                else:
                    unmade += ((gold.name, each) for each in ids_in(recorded.output, recorded.output))
        turns.append(turn)
    return replace(dialogue, turns=tuple(turns))


def _displaced(unmade: list[tuple[str, Id]], ids: list[tuple[str, Id]]) -> Iterator[tuple[str, Id]]:
    """Where a call was left out and a later one got its serial number, gold must not name that other thing."""
    for api, each in unmade:
        taken = {str(one.now): one.was for name, one in ids if (name, one.field) == (api, each.field)}
        free = each.was
        while free in taken:
            free = taken.pop(free)
        if free != each.was:
            yield api, each._replace(now=int(free) if isinstance(each.now, int) and free.isdigit() else free)


def _pairs(turn: Turn) -> Iterator[tuple[Call, ToolResult]]:
    return zip(turn.calls, turn.results, strict=False) if isinstance(turn, ToolCalls) else iter(())


def _shared(one: dict[str, Any], other: dict[str, Any]) -> int:
    return sum(key in other and str(value).casefold() == str(other[key]).casefold() for key, value in one.items())


def ids_in(was: Any, now: Any, field: str = "") -> list[Id]:
    """The ids in two results of one call, by field. In a list, only a row that is mostly the same is followed."""
    if isinstance(was, dict) and isinstance(now, dict):
        pairs = [(value, now[key], key) for key, value in was.items() if key in now]
    elif isinstance(was, list) and isinstance(now, list):
        rows = [each for each in now if isinstance(each, dict)]
        twins = ((row, _twin(row, rows)) for row in was if isinstance(row, dict) and rows)
        pairs = [(row, twin, field) for row, twin in twins if twin]
    else:
        # In a field, a small number may be a count and a word a status, which an argument equals only by chance.
        telling = not field or _ID_FIELD.search(field) or _ID_VALUE.search(str(was))
        return [Id(field, str(was), now)] if telling and _is_id(was) and _is_id(now) else []
    return [each for pair in pairs for each in ids_in(*pair)]


def _twin(row: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The one row that differs from it in a single field at most."""
    near = [each for each in rows if _shared(row, each) >= max(1, len(row) - 1)]
    return near[0] if len(near) == 1 else None


def _is_id(value: Any) -> bool:
    return type(value) in (str, int)


def _renewed(value: Any, name: str, ids: list[tuple[str, Id]], said: str) -> Any:
    """`ids` has each with the API that gave it. `name` is that of the argument or field which holds the value."""
    if isinstance(value, dict):
        return {key: _renewed(item, key, ids, said) for key, item in value.items()}
    if isinstance(value, list):
        return [_renewed(item, name, ids, said) for item in value]
    equal = [(api, each) for api, each in ids if each.was == str(value)] if _is_id(value) else []
    if not equal or re.search(rf"(?<![\w-]){re.escape(str(value))}(?![\w-])", said, re.I):
        return value
    # Task 1 is neither note 1 nor priority 1, so a small number goes by the name that it is passed under.
    meant = [each for api, each in equal if _nouns(name) & (_nouns(each.field) or _nouns(api))]
    if not meant and (_ID_FIELD.search(name) or _ID_VALUE.search(str(value)) or not str(value).isdigit()):
        meant = [each for _, each in equal]
    return meant[-1].now if meant and str(meant[-1].now) != str(value) else value


def _nouns(name: str) -> set[str]:
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return {word.removesuffix("s") for word in words if not _ID_FIELD.search(word)}
