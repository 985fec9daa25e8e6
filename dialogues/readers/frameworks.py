"""LangChain's and pydantic-ai's messages, as plain data, converted to the chat messages that messages.py parses.

openai-agents needs no conversion: its items are those of the Responses API.
"""

from collections.abc import Iterator, Mapping
from typing import Any

_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function"}
_LANGCHAIN_CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "invalid_tool_call")
_PYDANTIC_ROLES = {"system-prompt": "system", "user-prompt": "user"}


def is_framework_message(value: Any) -> bool:
    return isinstance(value, Mapping) and (_unwrap_langchain(value) is not None or _is_pydantic_message(value))


def to_chat_messages(value: Any) -> list[Any]:
    """The chat messages in one of a framework's messages. Any other value is returned as the only item.

    An assistant's message keeps its token counts under `usage`.
    """
    if not isinstance(value, Mapping):
        return [value]
    if langchain := _unwrap_langchain(value):
        return [_from_langchain(*langchain)]
    if not _is_pydantic_message(value):
        return [value]
    return [_from_pydantic_response(value)] if value["kind"] == "response" else list(_from_pydantic_request(value))


def _unwrap_langchain(value: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]] | None:
    """The role and the fields of a message from `dumps`, `messages_to_dict` or `model_dump`."""
    fields: Mapping[str, Any]
    match value:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict()}:
            fields = value["kwargs"]
        case {"type": str(kind), "data": dict()}:
            fields = value["data"]
        case {"type": str(kind), "content": _} if "role" not in value:
            fields = value
        case _:
            return None
    kind = kind.lower().removesuffix("chunk").removesuffix("message")
    role = fields.get("role") if kind == "chat" else _LANGCHAIN_ROLES.get(kind)
    return (role, fields) if isinstance(role, str) else None


def _from_langchain(role: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    message = {"role": role, "content": fields.get("content")}
    if role in ("tool", "function"):
        named = {"tool_call_id": fields.get("tool_call_id"), "name": fields.get("name")}
        return message | named | {"is_error": fields.get("status") == "error"}
    calls = [*_as_list(fields.get("tool_calls")), *_as_list(fields.get("invalid_tool_calls"))]
    if not calls and isinstance(raw := fields.get("additional_kwargs"), Mapping):  # where early versions kept them
        calls = _as_list(raw.get("tool_calls") or raw.get("function_call"))
    if calls and isinstance(blocks := message["content"], list):  # some providers' calls are in both places
        message["content"] = [
            block
            for block in blocks
            if not (isinstance(block, Mapping) and block.get("type") in _LANGCHAIN_CALL_BLOCKS)
        ]
    return message | {"tool_calls": calls, "usage": fields.get("usage_metadata")}


def _is_pydantic_message(value: Mapping[str, Any]) -> bool:
    parts = value.get("parts")
    has_parts = isinstance(parts, list) and all(isinstance(part, Mapping) for part in parts)
    return has_parts and value.get("kind") in ("request", "response")


def _from_pydantic_request(message: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Parts that only record the framework's own state are left out."""
    for part in message["parts"]:
        kind = str(part.get("part_kind"))
        if kind in _PYDANTIC_ROLES:
            yield {"role": _PYDANTIC_ROLES[kind], "content": part.get("content")}
        elif kind in ("tool-return", "retry-prompt") and part.get("tool_name"):
            yield {
                "role": "tool",
                "tool_call_id": part.get("tool_call_id"),
                "name": part["tool_name"],
                "content": part.get("content"),
                "is_error": kind == "retry-prompt" or part.get("outcome", "success") != "success",
            }


def _from_pydantic_response(message: Mapping[str, Any]) -> dict[str, Any]:
    content, calls = [], []
    for part in message["parts"]:
        if (kind := part.get("part_kind")) in ("text", "thinking"):
            content.append({"type": kind, kind: part.get("content")})
        elif kind == "tool-call":
            calls.append(part)  # `parse_call` knows its keys
        elif kind == "builtin-tool-call":
            content.append({"type": kind})  # for the reader to refuse
    return {"role": "assistant", "content": content, "tool_calls": calls, "usage": message.get("usage")}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
