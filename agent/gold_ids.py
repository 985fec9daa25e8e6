"""Rewriting the ids in gold calls.

A custom tool may return a different id from the one that the dialogue recorded. Later gold calls must then use the id
that the model was really given.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import Call, Dialogue, ToolCalls, ToolResult, Turn, UserTurn

from .history import call_results

LIVE_ORIGINS = ("live", "after rollback", "replayed")
AGENT_ORIGIN = "agent"
"""The origin of a result from a tool that a user's agent ran itself."""
_ID_FIELD = re.compile(r"(?:^|[_-])(?i:id|uuid|key|token|ref|code|handle|number)s?$|[a-z](?:Id|ID|Key|Token|Number)s?$")
_ID_VALUE = re.compile(r"[^\W\d_]\S*\d|\d\S*[^\W\d_]|\d{4}")

MatchRank = Callable[[Call, Call, ToolResult], int]
"""How well a call that was made, with its result, matches a gold call to the same tool. 0 is no match."""


class IdPair(NamedTuple):
    """An id as gold recorded it, and as the tool really returned it."""

    field: str
    recorded: str
    actual: Any


def _rank_by_equal_arguments(gold: Call, call: Call, result: ToolResult) -> int:
    return 1 + _count_equal_fields(gold.arguments, call.arguments) if result.origin in LIVE_ORIGINS else 0


def with_actual_ids(
    dialogue: Dialogue, history: Iterable[Turn], rank: MatchRank = _rank_by_equal_arguments
) -> Dialogue:
    """The dialogue with each id that a gold call takes from an earlier result replaced by the id in the history.

    A value that appears in a user message is not replaced.
    """
    executed = [pair for pair in call_results(history) if pair[1].error is None]
    if not executed:
        return dialogue
    ids: list[tuple[str, IdPair]] = []
    skipped: list[tuple[str, IdPair]] = []
    user_text, turns = "", []
    for turn in dialogue.turns:
        if isinstance(turn, UserTurn):
            user_text += f" {turn.text}"
        elif isinstance(turn, ToolCalls):
            known = [*_displaced_ids(skipped, ids), *ids]
            calls = (
                replace(
                    call,
                    arguments=_replace_ids(call.arguments, "", known, user_text),
                    accepts=_replace_ids(call.accepts, "", known, user_text),
                )
                for call in turn.calls
            )
            turn = replace(turn, calls=tuple(calls))
            for gold, recorded in call_results([turn]):
                ranks = [rank(gold, *pair) if pair[0].name == gold.name else 0 for pair in executed]
                if any(ranks):
                    _, result = executed.pop(ranks.index(max(ranks)))
                    ids += ((gold.name, pair) for pair in pair_ids(recorded.output, result.output))
                else:
                    skipped += ((gold.name, pair) for pair in pair_ids(recorded.output, recorded.output))
        turns.append(turn)
    return replace(dialogue, turns=tuple(turns))


def _displaced_ids(skipped: list[tuple[str, IdPair]], ids: list[tuple[str, IdPair]]) -> Iterator[tuple[str, IdPair]]:
    """New ids for the gold calls that the model skipped, where a later call was given the skipped call's serial id.

    Otherwise gold's references to the skipped record would point at that later record.
    """
    for api, pair in skipped:
        taken = {str(other.actual): other.recorded for name, other in ids if (name, other.field) == (api, pair.field)}
        unused = pair.recorded
        while unused in taken:
            unused = taken.pop(unused)
        if unused != pair.recorded:
            yield (
                api,
                pair._replace(actual=int(unused) if isinstance(pair.actual, int) and unused.isdigit() else unused),
            )


def _count_equal_fields(fields: dict[str, Any], other: dict[str, Any]) -> int:
    return sum(key in other and str(value).casefold() == str(other[key]).casefold() for key, value in fields.items())


def pair_ids(recorded: Any, actual: Any, field: str = "") -> list[IdPair]:
    """Pair up the ids in two results of one call, by field. Rows of a list are paired only if nearly equal."""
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
    return [found for values in pairs for found in pair_ids(*values)]


def _matching_row(row: dict[str, Any], rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The only one of `rows` that differs from `row` in at most one field, if there is exactly one."""
    near = [other for other in rows if _count_equal_fields(row, other) >= max(1, len(row) - 1)]
    return near[0] if len(near) == 1 else None


def _is_id(value: Any) -> bool:
    return type(value) in (str, int)


def _replace_ids(value: Any, name: str, ids: list[tuple[str, IdPair]], user_text: str) -> Any:
    """`ids` has each id with the tool that returned it. `name` is the argument or field that holds the value."""
    if isinstance(value, dict):
        return {key: _replace_ids(item, key, ids, user_text) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_ids(item, name, ids, user_text) for item in value]
    equal = [(api, pair) for api, pair in ids if pair.recorded == str(value)] if _is_id(value) else []
    if not equal or re.search(rf"(?<![\w-]){re.escape(str(value))}(?![\w-])", user_text, re.I):
        return value
    # Task 1 is neither note 1 nor priority 1, so a small number is an id only under a fitting argument name.
    candidates = [pair for api, pair in equal if _nouns(name) & (_nouns(pair.field) or _nouns(api))]
    if not candidates and (_ID_FIELD.search(name) or _ID_VALUE.search(str(value)) or not str(value).isdigit()):
        candidates = [pair for _, pair in equal]
    return candidates[-1].actual if candidates and str(candidates[-1].actual) != str(value) else value


def _nouns(name: str) -> set[str]:
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return {word.removesuffix("s") for word in words if not _ID_FIELD.search(word)}
