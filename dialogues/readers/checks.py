"""Reading a dialogue's checks, for goldcall's own format and for tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ..document import Document, Location
from ..patterns import compile_pattern
from ..types import NO_CALL_REPLY, AssistantMessage, Dialogue, ReplyChecks, Turn, UserTurn

REPLY_CHECK_KEYS = ReplyChecks.__struct_fields__


def read_reply_checks(document: Document, fields: Mapping[str, Any], location: Location) -> ReplyChecks | None:
    """The checks among a turn's fields. A single text stands for a list of one."""
    texts = {key: _read_texts(document, fields.get(key), (*location, key)) for key in REPLY_CHECK_KEYS}
    for pattern in texts["regex"]:
        if not compile_pattern(pattern):
            cause = f"the regex {pattern} is invalid, or needs backtracking, as a look-around or a back-reference does"
            document.report((*location, "regex"), cause)
    checks = ReplyChecks(texts["contains"], texts["not_contains"], texts["regex"], " ".join(texts["rubric"]))
    return checks if any(texts.values()) else None


def _read_texts(document: Document, value: Any, location: Location) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [] if value is None else [value]
    if not all(type(item) in (str, int) for item in items):  # 12.50 would lose its spelling
        raise document.error(location, f"{location[-1]} takes a text or a list of texts; put each in quotes")
    if not all(str(item).strip() for item in items):
        raise document.error(location, f"{location[-1]} has an empty text, which would check nothing")
    return tuple(map(str, items))


def check_placement(document: Document, turns: Sequence[Turn], locations: Sequence[Location]) -> None:
    """Free-running, a reply ends the assistant's turn, so an earlier one has nothing to be compared with."""
    for turn, following, location in zip(turns, turns[1:], locations, strict=False):
        if isinstance(turn, AssistantMessage) and turn.checks and not isinstance(following, UserTurn):
            document.report(location, "checks go on the last reply before the user speaks again")


def complete_checks(document: Document, dialogue: Dialogue, location: Location) -> Dialogue:
    """Give a dialogue that only forbids tools its gold replies, so that it has steps at which to call one."""
    if both := [name for name in dialogue.forbid if name in dialogue.allow]:
        document.report((*location, "allow"), f"{both[0]} is under both forbid and allow")
    if not dialogue.forbid or dialogue.has_gold or not dialogue.turns:
        return dialogue
    turns = list(dialogue.turns)
    if isinstance(turns[-1], UserTurn):
        turns.append(AssistantMessage(NO_CALL_REPLY))
    for index, turn in enumerate(turns):
        if isinstance(turn, AssistantMessage) and all(
            isinstance(one, UserTurn) for one in turns[index + 1 : index + 2]
        ):
            turns[index] = replace(turn, checks=ReplyChecks())
    return replace(dialogue, turns=tuple(turns))
