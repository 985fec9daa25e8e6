"""Converting what a user's model function returns to a `Reply`."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import (
    CallPart,
    MessageError,
    MessagePart,
    NativeCall,
    ReasoningPart,
    Reply,
    TextPart,
    Usage,
    parse_call,
    parse_part,
)

_ACCEPTED_SHAPES = (
    'text, a list of calls such as [{"name": "get_weather", "arguments": {"city": "Oslo"}}], '
    "or an OpenAI or Anthropic message or response"
)
_TOKEN_LIMIT_REASONS = ("length", "max_tokens")


def as_reply(value: Any) -> Reply:
    """Convert a model function's return value. Raises `TypeError` for an unknown shape, as a guess would be scored."""
    value = _dump_model(value)
    if isinstance(value, str):
        return Reply(value)
    if isinstance(value, list | tuple):
        return _join_blocks(value)
    if isinstance(value, Mapping):
        if choices := value.get("choices"):
            choice = _dump_model(choices[0])
            return _add_usage(as_reply(choice.get("message")), value, choice.get("finish_reason"))
        if "content" in value or "tool_calls" in value:
            content = value.get("content") or ""
            reply = _join_blocks([content] if isinstance(content, str) else content)
            # LangChain lists Anthropic's calls both in the content and under tool_calls.
            calls = _join_blocks(value.get("tool_calls") or ()).calls or reply.calls
            return _add_usage(replace(reply, calls=calls), value, value.get("stop_reason"))
        if "name" in value or "function" in value:
            return _join_blocks([value])
    raise TypeError(f"The model function returned {value!r:.200}. It must return {_ACCEPTED_SHAPES}.")


def _dump_model(value: Any) -> Any:
    """The SDKs' objects are pydantic models."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def _join_blocks(blocks: Iterable[Any]) -> Reply:
    texts, thoughts, calls = [], [], []
    for block in map(_dump_model, blocks):
        match _parse_block(block):
            case TextPart(text=text):
                texts.append(text)
            case ReasoningPart(text=text):
                thoughts.append(text)
            case CallPart(name=str(name)) as call:
                calls.append(NativeCall(name, _arguments_json(call), call.id))
            case _:
                raise TypeError(f"The model function's answer holds {block!r:.200}. It must return {_ACCEPTED_SHAPES}.")
    return Reply("".join(texts), "\n".join(thoughts), tuple(calls))


def _parse_block(block: Any) -> MessagePart | None:
    """A block that is neither text nor reasoning is taken for a call, which needs no `type` here."""
    try:
        part = parse_part(block)
        return part if isinstance(part, TextPart | ReasoningPart) else parse_call(block)
    except MessageError:
        return None


def _arguments_json(call: CallPart) -> str:
    keys = call.fields.keys()
    if keys.isdisjoint(("arguments", "input", "args")) and keys - {"name", "id", "type"}:
        raise TypeError(f'The model function\'s call {call.fields!r:.200} must have its arguments under "arguments".')
    if isinstance(call.arguments, str):
        return call.arguments
    try:
        return json.dumps({} if call.arguments is None else call.arguments, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The model function's arguments for {call.name} are not JSON data: {error}") from None


def _add_usage(reply: Reply, response: Mapping[str, Any], finish_reason: Any) -> Reply:
    """Add the response's token counts, and whether the token limit cut it off."""
    usage = _dump_model(response.get("usage")) or {}
    input_tokens = usage.get("prompt_tokens") or usage.get("input_tokens") or 0
    output_tokens = usage.get("completion_tokens") or usage.get("output_tokens") or 0
    cut_off = finish_reason in _TOKEN_LIMIT_REASONS
    return replace(reply, usage=Usage(int(input_tokens), int(output_tokens)), cut_off=cut_off)
