"""The parser of chat messages: the providers' formats, ShareGPT's, and that of OpenTelemetry's GenAI conventions.

It only recognizes shapes. What to do with a part, such as an image or a call with no name, is up to the caller.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..document import Location, first_duplicate, locate_items, normalize_id, normalize_key, normalized_fields
from ..literals import LiteralError, read_literal
from ..reply_text import split_reasoning

_TEXT_TYPES = ("text", "input_text", "output_text", "refusal")
_MEDIA_TYPES = ("image", "image_url", "input_image", "document")
_REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")
_CALL_TYPES = ("tool_use", "function_call", "tool_call", "tool-call")
_RESULT_TYPES = ("tool_result", "function_call_output", "tool_call_response", "tool-result", "function_response")
_ARGUMENT_KEYS = ("arguments", "input", "args", "parameters")
_ROLE_NAMES = {
    "human": "user",
    **dict.fromkeys(("gpt", "ai", "model", "bot"), "assistant"),
    **dict.fromkeys(("function", "observation", "ipython", "tool_response", "function_response"), "tool"),
}
_OTHER_TEXT_KEYS = ({"type", "value"}, {"type", "content"})
_CALL_ROLES = ("function_call", "tool_call")
_SNAKE_CASE = {
    key.replace("_", ""): key
    for key in (
        *("tool_calls", "tool_call_id", "tool_name", "tool_use", "tool_use_id", "tool_result"),
        *("function_call", "function_response", "call_id", "is_error"),
    )
}
_CALL_KEY = re.compile("call|tool|function|action")
_NESTED_CALL = re.compile(r"'name': .{0,200}'(?:arguments|args)': |'tool_calls': \[\{")


class MessageError(ValueError):
    """A message whose structure cannot be read."""

    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(cause)
        self.location = location


class TextPart(NamedTuple):
    location: Location
    text: str


class ReasoningPart(NamedTuple):
    location: Location
    text: str


class CallPart(NamedTuple):
    location: Location
    id: str
    name: str | None
    arguments: Any
    """As given: usually a mapping or JSON text, and None if absent."""
    fields: dict[str, Any]
    """The mapping that holds the name and the arguments."""


class ResultPart(NamedTuple):
    location: Location
    call_id: str
    name: Any
    """The function's name, by which the legacy `function` role identifies its call."""
    content: Any
    blocks: tuple["MessagePart", ...]
    """`content` parsed, if it is a list of content blocks rather than the tool's own data."""
    is_error: bool


class UnknownPart(NamedTuple):
    """An image, or any other content that is not recognized."""

    location: Location
    type: Any
    value: Any


MessagePart = TextPart | ReasoningPart | CallPart | ResultPart | UnknownPart


class ChatMessage(NamedTuple):
    role: str
    """In lower case, and empty if absent. Other names for a role, such as `function` or `gpt`, become OpenAI's."""
    parts: list[MessagePart]
    """The content in order, then the `tool_calls`."""
    fields: dict[str, Any]
    """The message as written, with normalized keys."""


def is_chat_message(value: Any) -> bool:
    keys = normalized_fields(value)
    return "role" in keys or ("from" in keys and ("value" in keys or "content" in keys))


def parse_message(value: Any, location: Location = ()) -> ChatMessage:
    """Parse a message, or an item of the Responses API. Raises `MessageError`."""
    if not isinstance(value, Mapping):
        raise MessageError(location, "a message must be an object with a role and content")
    fields = _normalize_fields(value, location)
    role = str(first_value(fields, "role", "from") or "").strip().lower()
    role = _ROLE_NAMES.get(role, role)
    if fields.get("content") is None and (other := first_value(fields, "parts", "value")) is not None:
        fields["content"] = other
    if role in _CALL_ROLES:
        return ChatMessage("assistant", _parse_encoded_calls(fields.get("content"), location), fields)
    if not role and fields.get("type") in (*_CALL_TYPES, *_RESULT_TYPES, *_REASONING_TYPES):
        item = parse_part(fields, location)
        return ChatMessage("tool" if isinstance(item, ResultPart) else "assistant", [item], fields)
    if role == "tool" and not _holds_results(fields.get("content")):
        result = _parse_result(fields, location, fields.get("tool_call_id"), fields.get("name"))
        return ChatMessage("tool", [result], fields)

    content = fields.get("content") or fields.get("refusal")
    calls = fields.get("tool_calls") or ([fields["function_call"]] if fields.get("function_call") else [])
    if isinstance(calls, str | Mapping):
        calls = _decode_calls(calls, (*location, "tool_calls"))
    if not isinstance(calls, list) or (calls and role in ("system", "developer", "user")):
        raise MessageError((*location, "tool_calls"), "tool_calls must be a list, in an assistant's message")
    blocks = locate_items(content, (*location, "content")) if isinstance(content, list) else [(location, content)]
    parts = [parse_part(block, inner) for inner, block in blocks if block is not None]
    located_calls = locate_items(calls, (*location, "tool_calls"))
    parts += [parse_call(call, inner) for inner, call in located_calls if call is not None]
    return ChatMessage(role, parts, fields)


def find_unread_calls(fields: Mapping[str, Any]) -> str | None:
    """In a message that gave no call, a key that seems to hold one."""
    for key, value in fields.items():
        is_data = key not in ("content", "parts", "tools", "functions") and value and isinstance(value, Mapping | list)
        if is_data and (_CALL_KEY.search(key) or _NESTED_CALL.search(repr(value))):
            return key
    return None


def _decode_calls(given: Any, location: Location) -> list[Any]:
    """One call or several, which a data set may hold as JSON text."""
    try:
        calls = read_literal(given) if isinstance(given, str) else given
    except LiteralError as error:
        raise MessageError(location, f"the call cannot be read: {error}") from None
    return calls if isinstance(calls, list) else [] if calls is None else [calls]


def _parse_encoded_calls(given: Any, location: Location) -> list[MessagePart]:
    """The content of a message whose role says that it is a call."""
    if isinstance(given, str) and not given.lstrip().startswith(("{", "[")):
        given = split_reasoning(given)[1]
        given = f"[{','.join(tagged)}]" if (tagged := re.findall("(?s)<tool_call>(.*?)</tool_call>", given)) else given
    return [parse_call(call, location) for call in _decode_calls(given, location) or [{}]]


def _holds_results(content: Any) -> bool:
    blocks = content if isinstance(content, list) else []
    return bool(blocks) and all(isinstance(block, Mapping) and block.get("type") in _RESULT_TYPES for block in blocks)


def first_value(fields: Mapping[str, Any], *keys: str) -> Any:
    """A table's export writes null for the keys that only other rows have."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def parse_part(block: Any, location: Location = ()) -> MessagePart:
    """Parse one content block, or plain text. Raises `MessageError`."""
    if isinstance(block, str):
        return TextPart(location, block)
    fields = _normalize_fields(block, location)
    kind = fields.get("type") or "unknown"
    if kind == "unknown":  # Gemini and Bedrock name the type by a block's key
        kind = next((key for key in (*_CALL_TYPES, *_RESULT_TYPES, "text") if fields.get(key) is not None), kind)
        kind = "thinking" if kind == "text" and fields.get("thought") is True else kind
        fields = _normalize_fields(fields.get(kind), location) or fields
    if kind in _CALL_TYPES and fields.get("value") is not None:
        return parse_call(next(iter(_decode_calls(fields["value"], location)), None), location)
    if kind in _CALL_TYPES:
        return parse_call(fields, location)
    if kind in _RESULT_TYPES:
        id_keys = ("tool_use_id", "call_id", "tool_call_id", *(() if kind == "function_call_output" else ("id",)))
        name = first_value(fields, "name", "tool_name")
        return _parse_result(fields, location, first_value(fields, *id_keys), name)
    if kind in _REASONING_TYPES:
        return ReasoningPart(location, str(fields.get("thinking", "")))
    if kind in _TEXT_TYPES and isinstance(text := first_value(fields, "text", "refusal", "content", "value"), str):
        return TextPart(location, text)
    return UnknownPart(location, kind, block)


def parse_call(value: Any, location: Location = ()) -> CallPart:
    """Parse a tool call, with or without OpenAI's `function` wrapper. Raises `MessageError`."""
    outer = _normalize_fields(value, location)
    fields = _normalize_fields(outer["function"], location) if isinstance(outer.get("function"), Mapping) else outer
    name = first_value(fields, "name", "tool_name")
    return CallPart(
        location=location,
        id=str(normalize_id(outer.get("call_id") or first_value(outer, "tool_call_id", "tool_use_id", "id") or "")),
        name=name if isinstance(name, str) else None,
        arguments=first_value(fields, *_ARGUMENT_KEYS),
        fields=fields,
    )


def _parse_result(fields: dict[str, Any], location: Location, call_id: Any, name: Any) -> ResultPart:
    content = first_value(fields, "content", "output", "result", "response")
    blocks = content if isinstance(content, list) and all(map(_is_content_block, content)) else []
    return ResultPart(
        location=location,
        call_id=str(normalize_id(call_id or "")),
        name=name,
        content=content,
        blocks=tuple(parse_part(block, inner) for inner, block in locate_items(blocks, (*location, "content"))),
        is_error=fields.get("is_error") is True,
    )


def _is_content_block(value: Any) -> bool:
    kind = value.get("type") if isinstance(value, Mapping) else None
    return kind in _MEDIA_TYPES or (kind in _TEXT_TYPES and ("text" in value or {*value} in _OTHER_TEXT_KEYS))


def _normalize_fields(value: Any, location: Location) -> dict[str, Any]:
    """Return a mapping with its keys normalized. Any other value has no fields."""
    if not isinstance(value, Mapping):
        return {}
    fields = {normalize_key(str(key)): item for key, item in value.items()}
    if len(fields) < len(value):
        raise MessageError(location, f"the key {first_duplicate(normalize_key(str(key)) for key in value)} is repeated")
    in_camel_case = {_SNAKE_CASE[key]: fields.pop(key) for key in list(fields) if key in _SNAKE_CASE}
    return in_camel_case | {key: item for key, item in fields.items() if item is not None or key not in in_camel_case}
