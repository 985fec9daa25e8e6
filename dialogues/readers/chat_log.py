"""The reader of chat logs and of data sets in their shapes. It finds each row's messages and tools."""

from collections.abc import Sequence
from typing import Any

from ..document import Document, Location, Row, list_keys, locate_items, normalize_id, normalized_fields
from ..types import NO_CALL_REPLY
from .conversation import Conversation, add_conversations, decode_json
from .frameworks import is_framework_message
from .messages import is_chat_message
from .text_calls import split_transcript

_REQUEST_KEYS = ("request", "body", "params")
_MESSAGE_KEYS = ("messages", "conversations", "conversation", "traj", "trajectory")
_ID_KEYS = ("id", "custom_id")
_SHARED_ID_KEYS = ("task_id", "conversation_id", "session_id", "thread_id")
"""Several rows may have the same, which only an import allows."""


def is_chat_log(value: Any) -> bool:
    """Whether a row is a list of messages, a request, a wrapper around a request, or a data set's row."""
    fields = normalized_fields(value)
    wrapped = (inner for key, inner in fields.items() if key in _REQUEST_KEYS)
    return (
        _holds_messages(value)
        or "messages" in fields
        or _is_responses_request(fields)
        or _is_xlam(fields)
        or _is_glaive(fields)
        or _find_message_key(fields) is not None
        or any("input" in normalized_fields(inner) or is_chat_log(inner) for inner in wrapped)
    )


def is_message(value: Any) -> bool:
    return is_chat_message(value) or is_framework_message(value)


def _holds_messages(value: Any) -> bool:
    return isinstance(value, list) and any(map(is_message, value))


def _is_responses_request(fields: dict[str, Any]) -> bool:
    """Rows of `input` and `output` texts are prompts with their completions."""
    has_keys = "input" in fields and bool(fields.keys() & {"model", "output", "instructions", "tools"})
    return has_keys and not isinstance(fields.get("output"), str)


def _is_xlam(fields: dict[str, Any]) -> bool:
    return {"query", "answers"} <= fields.keys()


def _is_glaive(fields: dict[str, Any]) -> bool:
    return isinstance(chat := fields.get("chat"), str) and bool(split_transcript(chat))


def _find_message_key(fields: dict[str, Any]) -> str | None:
    """A known key, or else the only one that holds a list of messages."""
    if known := [key for key in _MESSAGE_KEYS if _holds_messages(decode_json(fields.get(key)))]:
        return known[0]
    others = [key for key, value in fields.items() if key not in ("output", "content") and _holds_messages(value)]
    return others[0] if len(others) == 1 and not is_message(fields) else None


def read_chat_log(document: Document, _rows: Sequence[Row]) -> None:
    """Read each row, or each list of messages, as a dialogue. A file of bare messages is a single dialogue."""
    rows: list[Row] = []  # unlike in `Document.rows`, a list of messages stays whole
    for index, value in enumerate(document.values):
        holds_rows = isinstance(value, list) and not _holds_messages(value)
        rows += locate_items(value, (index,)) if holds_rows else [((index,), value)]
    conversations = []
    if any(is_message(row) and not is_chat_log(row) for _, row in rows):
        conversations.append(Conversation(rows[0][0], rows))
    else:
        for location, row in rows:
            with document.result.collect_errors():
                conversations.append(_find_conversation(document, location, row))
    add_conversations(document, conversations)


def _find_conversation(document: Document, location: Location, row: Any) -> Conversation:
    """Collect a request's messages, followed by those of the response that is logged with it."""
    if isinstance(row, list):
        return Conversation(location, locate_items(row, location))
    if not is_chat_log(row):
        keys = list_keys(row)
        raise document.error(location, f"a row of a chat log needs a list of `messages`{keys and f'; it has {keys}'}")
    outer = document.fields(row, location)
    request, inner = outer, location
    wrapper = next((key for key in _REQUEST_KEYS if isinstance(outer.get(key), dict)), None)
    if wrapper and not _find_message_key(outer):
        inner = (*location, wrapper)
        request = document.fields(outer[wrapper], inner)
    messages = _find_messages(document, request, inner)
    if request.get("previous_response_id"):
        raise document.error(inner, "its earlier turns are only named, by previous_response_id; log the whole input")
    system = [
        ((*inner, key), {"role": "system", "content": request[key]})
        for key in ("system", "instructions")
        if key in request
    ]
    response = _find_response(document, outer, location)
    tools = decode_json(request.get("tools") or request.get("functions")) or []
    if not isinstance(tools, list):
        raise document.error((*inner, "tools"), "tools must be a list of tool definitions")
    id_keys = (*_ID_KEYS, *_SHARED_ID_KEYS) if document.result.as_recorded else _ID_KEYS
    id_ = next((normalize_id(outer[key]) for key in id_keys if outer.get(key) not in (None, "")), "")
    lacks_response = not response and "model" in request and bool(messages) and not _is_from_assistant(messages[-1][1])
    is_request = bool(response) or lacks_response
    definitions = [decode_json(tool) for tool in tools if tool is not None]
    return Conversation(location, [*system, *messages, *response], str(id_), definitions, is_request, lacks_response)


def _is_from_assistant(message: Any) -> bool:
    return isinstance(message, dict) and (message.get("role") == "assistant" or message.get("type") == "function_call")


def _find_messages(document: Document, fields: dict[str, Any], location: Location) -> list[Row]:
    if key := _find_message_key(fields):
        return locate_items(decode_json(fields[key]), (*location, key))
    if _is_xlam(fields):
        if not isinstance(calls := decode_json(fields["answers"]), list):
            raise document.error((*location, "answers"), "answers must be a list of calls")
        answer = {"role": "assistant", "content": None if calls else NO_CALL_REPLY, "tool_calls": calls}
        return [((*location, "query"), {"role": "user", "content": fields["query"]}), ((*location, "answers"), answer)]
    if _is_glaive(fields):
        return [((*location, "chat"), message) for message in split_transcript(fields["chat"])]
    key = "messages" if "messages" in fields else "input"
    if key == "input" and isinstance(fields.get(key), str):
        return [((*location, key), {"role": "user", "content": fields[key]})]
    if not isinstance(fields.get(key), list):
        raise document.error((*location, key), f"{key} must be a list")
    return locate_items(fields[key], (*location, key))


def _find_response(document: Document, row: dict[str, Any], location: Location) -> list[Row]:
    for key in ("response", "body"):  # the Batch API's output has one inside the other
        if isinstance(row.get(key), dict) and not is_chat_log(row[key]):
            location = (*location, key)
            row = document.fields(row[key], location)
    match row:
        case {"choices": [{"message": message}, *others]}:
            if others:
                document.note((*location, "choices"), "only the first of the choices is read")
            return [((*location, "choices", 0, "message"), message)]
        case {"output": list(items)}:
            return locate_items(items, (*location, "output"))
        case {"role": _}:
            return [(location, row)]
    if unread := next((key for key in ("response", "output", "choices") if row.get(key) or location[-1] == key), None):
        document.note((*location, unread), f"{unread} holds no assistant's message that can be read, and is left out")
    return []
