"""The parser of chat messages in the OpenAI Chat Completions, OpenAI Responses and Anthropic Messages formats.

It only recognizes shapes. What to do with a part, such as an image or a call with no name, is up to the caller.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..document import Location, first_duplicate, locate_items, normalize_id, normalize_key

_TEXT_TYPES = ("text", "input_text", "output_text", "refusal")
_MEDIA_TYPES = ("image", "image_url", "input_image", "document")
_REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")
_CALL_TYPES = ("tool_use", "function_call")
_RESULT_TYPES = ("tool_result", "function_call_output")
_ARGUMENT_KEYS = ("arguments", "input", "args", "parameters")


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
    """In lower case, and empty if absent. The legacy role `function` is given as `tool`."""
    parts: list[MessagePart]
    """The content in order, then the `tool_calls`."""
    fields: dict[str, Any]
    """The message as written, with normalized keys."""


def parse_message(value: Any, location: Location = ()) -> ChatMessage:
    """Parse a message, or an item of the Responses API. Raises `MessageError`."""
    if not isinstance(value, Mapping):
        raise MessageError(location, "a message must be an object with a role and content")
    fields = _normalize_fields(value, location)
    role = str(fields.get("role") or "").strip().lower()
    if not role and fields.get("type") in (*_CALL_TYPES, *_RESULT_TYPES, *_REASONING_TYPES):
        item = parse_part(fields, location)
        return ChatMessage("tool" if isinstance(item, ResultPart) else "assistant", [item], fields)
    if role in ("tool", "function"):
        result = _parse_result(fields, location, fields.get("tool_call_id"), fields.get("name"))
        return ChatMessage("tool", [result], fields)

    content = fields.get("content") or fields.get("refusal")
    calls = fields.get("tool_calls") or ([fields["function_call"]] if fields.get("function_call") else [])
    if not isinstance(calls, list) or (calls and role in ("system", "developer", "user")):
        raise MessageError((*location, "tool_calls"), "tool_calls must be a list, in an assistant's message")
    blocks = locate_items(content, (*location, "content")) if isinstance(content, list) else [(location, content)]
    parts = [parse_part(block, inner) for inner, block in blocks if block is not None]
    parts += [parse_call(call, inner) for inner, call in locate_items(calls, (*location, "tool_calls"))]
    return ChatMessage(role, parts, fields)


def parse_part(block: Any, location: Location = ()) -> MessagePart:
    """Parse one content block, or plain text. Raises `MessageError`."""
    if isinstance(block, str):
        return TextPart(location, block)
    fields = _normalize_fields(block, location)
    kind = fields.get("type", "unknown")
    if kind in _CALL_TYPES:
        return parse_call(fields, location)
    if kind in _RESULT_TYPES:
        return _parse_result(fields, location, fields.get("tool_use_id") or fields.get("call_id"), name=None)
    if kind in _REASONING_TYPES:
        return ReasoningPart(location, str(fields.get("thinking", "")))
    if kind in _TEXT_TYPES and isinstance(text := fields.get("text", fields.get("refusal")), str):
        return TextPart(location, text)
    return UnknownPart(location, kind, block)


def parse_call(value: Any, location: Location = ()) -> CallPart:
    """Parse a tool call, with or without OpenAI's `function` wrapper. Raises `MessageError`."""
    outer = _normalize_fields(value, location)
    fields = _normalize_fields(outer["function"], location) if isinstance(outer.get("function"), Mapping) else outer
    name = fields.get("name")
    return CallPart(
        location=location,
        id=str(normalize_id(outer.get("call_id") or outer.get("id") or "")),
        name=name if isinstance(name, str) else None,
        arguments=next((fields[key] for key in _ARGUMENT_KEYS if key in fields), None),
        fields=fields,
    )


def _parse_result(fields: dict[str, Any], location: Location, call_id: Any, name: Any) -> ResultPart:
    content = fields.get("content", fields.get("output"))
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
    return kind in _MEDIA_TYPES or (kind in _TEXT_TYPES and "text" in value)


def _normalize_fields(value: Any, location: Location) -> dict[str, Any]:
    """Return a mapping with its keys normalized. Any other value has no fields."""
    if not isinstance(value, Mapping):
        return {}
    fields = {normalize_key(str(key)): item for key, item in value.items()}
    if len(fields) < len(value):
        raise MessageError(location, f"the key {first_duplicate(normalize_key(str(key)) for key in value)} is repeated")
    return fields
