"""What a user's function returns, as a reply."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import NativeCall, Reply, Usage

_SHAPES = (
    'text, a list of calls such as [{"name": "get_weather", "arguments": {"city": "Oslo"}}], '
    "or an OpenAI or Anthropic message or response"
)
_ARGUMENTS = ("arguments", "input", "args")
_AT_THE_LIMIT = ("length", "max_tokens")


def as_reply(value: Any) -> Reply:
    """Raises `TypeError` for another shape: a guess would be scored as the model's answer."""
    value = _plain(value)
    if isinstance(value, str):
        return Reply(value)
    if isinstance(value, list | tuple):
        return _from_parts(value)
    if isinstance(value, Mapping):
        if choices := value.get("choices"):
            choice = _plain(choices[0])
            return _with_ending(as_reply(choice.get("message")), value, choice.get("finish_reason"))
        if "content" in value or "tool_calls" in value:
            content = value.get("content") or ""
            parts = [content] if isinstance(content, str) else list(content)
            own = _from_parts(parts)  # LangChain lists Anthropic's calls in both places
            calls = _from_parts(value.get("tool_calls") or ()).calls or own.calls
            return _with_ending(replace(own, calls=calls), value, value.get("stop_reason"))
        if "name" in value or "function" in value:
            return _from_parts([value])
    raise TypeError(f"The model function returned {value!r:.200}. It must return {_SHAPES}.")


def _plain(value: Any) -> Any:
    """The SDKs' objects are pydantic models."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def _from_parts(parts: Sequence[Any]) -> Reply:
    texts, thoughts, calls = [], [], []
    for part in map(_plain, parts):
        match part:
            case str(text) | {"type": "text", "text": str(text)}:
                texts.append(text)
            case {"type": "thinking" | "redacted_thinking"}:
                thoughts.append(str(part.get("thinking", "")))
            case {"function": {"name": str()} as call} | ({"name": str()} as call):
                calls.append(_call(call, part.get("id")))
            case _:
                raise TypeError(f"The model function's answer holds {part!r:.200}. It must return {_SHAPES}.")
    return Reply("".join(texts), "\n".join(thoughts), tuple(calls))


def _call(call: Mapping[str, Any], id_: Any) -> NativeCall:
    key = next((key for key in _ARGUMENTS if key in call), None)
    if key is None and call.keys() - {"name", "id", "type"}:
        raise TypeError(f'The model function\'s call {call!r:.200} must have its arguments under "arguments".')
    arguments = call[key] if key and call[key] is not None else {}
    try:
        written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The model function's arguments for {call['name']} are not JSON data: {error}") from None
    return NativeCall(call["name"], written, str(id_ or ""))


def _with_ending(reply: Reply, response: Mapping[str, Any], reason: Any) -> Reply:
    counts = _plain(response.get("usage")) or {}
    read = counts.get("prompt_tokens") or counts.get("input_tokens") or 0
    written = counts.get("completion_tokens") or counts.get("output_tokens") or 0
    return replace(reply, usage=Usage(int(read), int(written)), cut_off=reason in _AT_THE_LIMIT)
