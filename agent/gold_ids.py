"""Rewriting the ids in gold calls.

A user's tool may return another id than the one that the dialogue recorded. Gold's later calls must then be read with
the id that the model was really given.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn

LIVE_ORIGINS = ("live", "after rollback")
_ID_FIELD = re.compile(r"(?:^|[_-])(?i:id|uuid|key|token|ref|code|handle|number)s?$|[a-z](?:Id|ID|Key|Token|Number)s?$")
_ID_VALUE = re.compile(r"[^\W\d_]\S*\d|\d\S*[^\W\d_]|\d{4}")

MatchRank = Callable[[Call, Call, ToolResult], int]
"""How well a call that was made, with its result, matches a gold call to the same tool. 0 is no match."""


class IdPair(NamedTuple):
    """An id as gold recorded it, and as the tool really returned it."""

    field: str
    recorded: str
    actual: Any


def _by_shared_arguments(gold: Call, call: Call, result: ToolResult) -> int:
    return 1 + _count_shared(gold.arguments, call.arguments) if result.origin in LIVE_ORIGINS else 0


def with_actual_ids(dialogue: Dialogue, history: Iterable[Turn], rank: MatchRank = _by_shared_arguments) -> Dialogue:
    """The dialogue with each id that gold takes from an earlier result replaced by the one that the history has.

    A value that the user has said stays as it is.
    """
    made = [pair for turn in history for pair in _calls_with_results(turn) if pair[1].error is None]
    if not made:
        return dialogue
    ids: list[tuple[str, IdPair]] = []
    unmade: list[tuple[str, IdPair]] = []
    said, turns = "", []
    for turn in dialogue.turns:
        if isinstance(turn, UserTurn):
            said += f" {turn.text}"
        elif isinstance(turn, ToolCalls):
            known = [*_displaced_ids(unmade, ids), *ids]
            calls = (
                replace(
                    call,
                    arguments=_replace_ids(call.arguments, "", known, said),
                    accepts=_replace_ids(call.accepts, "", known, said),
                )
                for call in turn.calls
            )
            turn = replace(turn, calls=tuple(calls))
            for gold, recorded in _calls_with_results(turn):
                ranks = [rank(gold, *pair) if pair[0].name == gold.name else 0 for pair in made]
                if any(ranks):
                    _, result = made.pop(ranks.index(max(ranks)))
                    ids += ((gold.name, pair) for pair in ids_in(recorded.output, result.output))
                else:
                    unmade += ((gold.name, pair) for pair in ids_in(recorded.output, recorded.output))
        turns.append(turn)
    return replace(dialogue, turns=tuple(turns))


def _displaced_ids(unmade: list[tuple[str, IdPair]], ids: list[tuple[str, IdPair]]) -> Iterator[tuple[str, IdPair]]:
    """Where a call was left out and a later one got its serial number, gold must not name that other thing."""
    for api, pair in unmade:
        taken = {str(one.actual): one.recorded for name, one in ids if (name, one.field) == (api, pair.field)}
        free = pair.recorded
        while free in taken:
            free = taken.pop(free)
        if free != pair.recorded:
            yield api, pair._replace(actual=int(free) if isinstance(pair.actual, int) and free.isdigit() else free)


def _calls_with_results(turn: Turn) -> Iterator[tuple[Call, ToolResult]]:
    return zip(turn.calls, turn.results, strict=False) if isinstance(turn, ToolCalls) else iter(())


def _count_shared(one: dict[str, Any], other: dict[str, Any]) -> int:
    return sum(key in other and str(value).casefold() == str(other[key]).casefold() for key, value in one.items())


def ids_in(recorded: Any, actual: Any, field: str = "") -> list[IdPair]:
    """The ids in two results of one call, by field. In a list, only a row that is mostly the same is followed."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        pairs = [(value, actual[key], key) for key, value in recorded.items() if key in actual]
    elif isinstance(recorded, list) and isinstance(actual, list):
        rows = [row for row in actual if isinstance(row, dict)]
        matches = ((row, _matching_row(row, rows)) for row in recorded if isinstance(row, dict) and rows)
        pairs = [(row, match, field) for row, match in matches if match]
    else:
        # In a field, a small number may be a count and a word a status, which an argument equals only by chance.
        is_id_field = not field or _ID_FIELD.search(field) or _ID_VALUE.search(str(recorded))
        return [IdPair(field, str(recorded), actual)] if is_id_field and _is_id(recorded) and _is_id(actual) else []
    return [found for values in pairs for found in ids_in(*values)]


def _matching_row(row: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The one row that differs from it in a single field at most."""
    near = [other for other in rows if _count_shared(row, other) >= max(1, len(row) - 1)]
    return near[0] if len(near) == 1 else None


def _is_id(value: Any) -> bool:
    return type(value) in (str, int)


def _replace_ids(value: Any, name: str, ids: list[tuple[str, IdPair]], said: str) -> Any:
    """`ids` has each id with the tool that returned it. `name` is the argument or field that holds the value."""
    if isinstance(value, dict):
        return {key: _replace_ids(item, key, ids, said) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_ids(item, name, ids, said) for item in value]
    equal = [(api, pair) for api, pair in ids if pair.recorded == str(value)] if _is_id(value) else []
    if not equal or re.search(rf"(?<![\w-]){re.escape(str(value))}(?![\w-])", said, re.I):
        return value
    # Task 1 is neither note 1 nor priority 1, so a small number is an id only under a fitting argument name.
    meant = [pair for api, pair in equal if _nouns(name) & (_nouns(pair.field) or _nouns(api))]
    if not meant and (_ID_FIELD.search(name) or _ID_VALUE.search(str(value)) or not str(value).isdigit()):
        meant = [pair for _, pair in equal]
    return meant[-1].actual if meant and str(meant[-1].actual) != str(value) else value


def _nouns(name: str) -> set[str]:
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return {word.removesuffix("s") for word in words if not _ID_FIELD.search(word)}
