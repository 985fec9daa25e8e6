"""OpenAI's and Anthropic's chat logs: finding the conversations in their rows."""

import json
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from .conversation import Conversation
from .findings import Entry, stem_of
from .source import Place, Row, Source, as_name, items_of, keys_of
from .types import ToolCalls, Turn

_REQUESTS = ("request", "body", "params")


def is_log(value: Any) -> bool:
    keys = keys_of(value)
    if isinstance(value, list):
        return any(map(is_message, value))
    wrapped = (each for key, each in zip(keys, value.values(), strict=True) if key in _REQUESTS) if keys else ()
    responses_api = "input" in keys and bool({"model", "output", "instructions", "tools"} & {*keys})
    return "messages" in keys or responses_api or any("input" in keys_of(each) or is_log(each) for each in wrapped)


def is_message(value: Any) -> bool:
    return "role" in keys_of(value)


def read_logs(source: Source) -> None:
    """A row, or a list of messages, is one conversation; so is a file of bare messages."""
    rows: list[Row] = []
    for index, value in enumerate(source.values):
        several = isinstance(value, list) and not any(map(is_message, value))
        rows += items_of(value, (index,)) if several else [((index,), value)]
    conversations = []
    if any(is_message(row) and not is_log(row) for _, row in rows):
        conversations.append(Conversation(source, rows[0][0], rows))
    else:
        for place, row in rows:
            with source.found.trying():
                conversations.append(_opened(source, place, row))
    stem = stem_of(source.path)
    ids = [stem] if len(conversations) == 1 else [f"{stem}-{number + 1}" for number in range(len(conversations))]
    entries = [(each, each.read(id_)) for each, id_ in zip(conversations, ids, strict=True)]
    source.found.entries += _without_beginnings(source, entries)


def _opened(source: Source, place: Place, row: Any) -> Conversation:
    """A request's messages, and then those of the response that is stored with it."""
    if isinstance(row, list):
        return Conversation(source, place, items_of(row, place))
    if not is_log(row):
        raise source.error(place, "a row of a chat log needs a list of `messages`")
    outer = source.fields(row, place)
    wrapper = next((key for key in _REQUESTS if isinstance(outer.get(key), dict)), None)
    inside = (*place, wrapper) if wrapper else place
    request = source.fields(outer[wrapper], inside) if wrapper else outer
    key = "messages" if "messages" in request else "input"
    if key == "input" and isinstance(request.get(key), str):
        messages: list[Row] = [((*inside, key), {"role": "user", "content": request[key]})]
    elif isinstance(request.get(key), list):
        messages = items_of(request[key], (*inside, key))
    else:
        raise source.error((*inside, key), f"{key} must be a list")
    if request.get("previous_response_id"):
        raise source.error(inside, "its earlier turns are only named, by previous_response_id; log the whole input")
    system = [((*inside, key), {"role": "system", "content": request.get(key)}) for key in ("system", "instructions")]
    answer = _answer(source, outer, place)
    tools = request.get("tools") or request.get("functions") or []
    if not isinstance(tools, list):
        raise source.error((*inside, "tools"), "tools must be a list of tool definitions")
    id_ = next((as_name(outer[key]) for key in ("id", "custom_id") if outer.get(key) not in (None, "")), "")
    return Conversation(source, place, [*system, *messages, *answer], str(id_), tools, bool(answer))


def _answer(source: Source, row: dict[str, Any], place: Place) -> list[Row]:
    for key in ("response", "body"):  # a batch's output has both, one in the other
        if isinstance(row.get(key), dict) and not is_log(row[key]):
            row, place = source.fields(row[key], (*place, key)), (*place, key)
    match row:
        case {"choices": [{"message": message}, *others]}:
            if others:
                source.note((*place, "choices"), "only the first of the choices is read")
            return [((*place, "choices", 0, "message"), message)]
        case {"output": list(items)}:
            return items_of(items, (*place, "output"))
        case {"role": _}:
            return [(place, row)]
    if unread := next((key for key in ("response", "output", "choices") if row.get(key) or place[-1] == key), None):
        source.note((*place, unread), f"{unread} holds no assistant's message that can be read, and is left out")
    return []


def _without_beginnings(source: Source, entries: list[tuple[Conversation, Entry]]) -> Iterator[Entry]:
    """A log of requests has a row for each step, with the history. Kept, they would score early steps many times."""
    numbers: dict[tuple[int, str], int] = {}
    seen: set[int] = set()

    def number(before: int, part: str) -> int:
        """Of the beginning that goes on from another with this part."""
        return numbers.setdefault((before, part), len(numbers))

    kept: list[Entry] = []
    dropped: list[Place] = []
    for conversation, entry in reversed(entries):
        if conversation.answered:
            parts = (entry.dialogue.system, json.dumps(entry.definitions), *map(_gist, entry.dialogue.turns))
            *beginnings, whole = accumulate(parts, number, initial=-1)
            if entry.whole and whole in seen:
                dropped.append(conversation.place)
                continue
            seen.update(beginnings[3:])
        kept.append(entry)
    if dropped:
        source.note(dropped[-1], f"a row that a later one carries on is read as part of it ({len(dropped):,} in all)")
    return reversed(kept)


def _gist(turn: Turn) -> str:
    return repr(turn.calls) if isinstance(turn, ToolCalls) else turn.text
