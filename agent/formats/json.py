"""The JSON syntax: objects with `name` and `arguments`: bare, fenced, in an array or in `<tool_call>`."""

import json
import re
from collections.abc import Callable
from typing import Any

from goldcall.dialogues import AssistantMessage, Call, LiteralError, ParseError, Scanner, ToolCalls

from .parse import Found, Parser, as_arguments, escape_labels, write_message

_TAG = "<tool_call>"
_ARGUMENT_KEYS = frozenset({"arguments", "parameters", "args"})
_WRAPPER_KEYS = frozenset({"function", "tool_calls"})
_START = rf"""{_TAG}|(?:[\[［]\s*+)?[{{｛](?=\s*+(?:["'“‘「＂＇]|\w++\s*+[:：]))"""
_TO_PARENTHESES = str.maketrans("{}[]｛｝", "()()（）")
_FENCE = re.compile(r"(?:\s|```\w*+|[`*])*+")
_TOKEN = re.compile(
    r"""(?P<open>[{｛])|(?P<close>[}｝])|(?P<quote>["'“‘]?)(?P<key>\w++)(?:(?P=quote)|[”’])\s*+[:：]"""
    r"""|"(?:[^"\\]|\\.)*+"?|\w++""",
    re.DOTALL,
)


class _Finder:
    def __init__(self, text: str) -> None:
        self._text = text
        # A call may start inside broken JSON, so that is scanned again; this budget keeps the time linear.
        self._budget = 20_000 + len(text)

    def __call__(self, at: int) -> Found:
        text = self._text
        if text.startswith(_TAG, at):
            return self._read_tagged(at + len(_TAG))
        scanner = Scanner(text, at)
        try:
            value = scanner.value()
        except LiteralError:
            keys, end = _skim_object(text, at)
            if _looks_like_call(keys, closed=end is not None):
                raise
            self._budget -= 50 + max(scanner.position, end or len(text)) - at
            if self._budget < 0:
                raise LiteralError("the output holds too much broken JSON") from None
            return Found(at + 1, free_text=text[at])
        if any(map(_is_call, entries := _unwrap(value))):
            return Found(scanner.position, tuple(_to_call(entry, tagged=False) for entry in entries))
        return Found(scanner.position, free_text=text[at : scanner.position])

    def _read_tagged(self, at: int) -> Found:
        fence = _FENCE.match(self._text, at)
        scanner = Scanner(self._text, fence.end() if fence else at)
        entries = _unwrap(scanner.value())
        while scanner.peek() == "{":
            entries += _unwrap(scanner.value())
        if not entries:
            raise LiteralError(f"{_TAG} holds no call")
        return Found(scanner.position, tuple(_to_call(entry, tagged=True) for entry in entries))


def _unwrap(value: Any) -> list[Any]:
    """List the candidate calls in a value, unwrapping `tool_calls` and `function`."""
    if isinstance(value, dict) and isinstance(value.get("tool_calls"), list):
        value = value["tool_calls"]
    return [
        entry["function"] if isinstance(entry, dict) and isinstance(entry.get("function"), dict) else entry
        for entry in (value if isinstance(value, list) else [value])
    ]


def _is_call(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    if "name" in entry:
        return not _ARGUMENT_KEYS.isdisjoint(entry)
    return isinstance(entry.get("arguments"), dict) or (len(entry) == 1 and _holds_object(entry))


def _holds_object(entry: dict[str, Any]) -> bool:
    return any(isinstance(entry.get(key), dict) for key in _ARGUMENT_KEYS)


def _to_call(entry: Any, *, tagged: bool) -> Call:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.strip():
        raise LiteralError('a call must be an object whose "name" is the name of an API')
    given = [entry[key] for key in _ARGUMENT_KEYS if key in entry]
    if len(given) > 1 or not (given or tagged):
        raise LiteralError('a call must have "arguments", once')
    return Call(name.strip(), as_arguments(given[0]) if given else {})


def _skim_object(text: str, at: int) -> tuple[set[str], int | None]:
    """Return the keys of the first object in malformed JSON, and the object's end if it closes."""
    keys: set[str] = set()
    depth = 0
    for token in _TOKEN.finditer(text, at):
        depth += bool(token["open"]) - bool(token["close"])
        if not depth:
            return keys, token.end()
        if depth == 1 and token["key"]:
            keys.add(token["key"])
    return keys, None


def _looks_like_call(keys: set[str], *, closed: bool) -> bool:
    if "arguments" in keys or ("name" in keys and keys & _ARGUMENT_KEYS):
        return True
    distinctive = keys - {"id", "type"}
    return bool(distinctive) and distinctive <= (_WRAPPER_KEYS if closed else _WRAPPER_KEYS | _ARGUMENT_KEYS | {"name"})


_PARSER = Parser(_START, _Finder, '{"name": "ApiName", "arguments": {"key": "value"}}')


def read(text: str) -> ToolCalls | AssistantMessage | ParseError:
    return _PARSER.read(text)


def write(turn: ToolCalls | AssistantMessage) -> str:
    # Most JSON in free text is harmless, and only parsing the result can tell.
    text, safe = _write(turn, escape_labels), _write(turn, _escape_json)
    if text == safe:
        return text
    match turn, read(text):
        case (AssistantMessage(), AssistantMessage()):
            return text
        case (ToolCalls(calls=calls), ToolCalls(calls=found)) if _write_calls(calls) == _write_calls(found):
            return text
    return safe


def _write(turn: ToolCalls | AssistantMessage, escape: Callable[[str], str]) -> str:
    if isinstance(turn, AssistantMessage):
        return write_message(escape(turn.text), escape(turn.thought))
    return "\n".join(filter(None, [escape(turn.thought), *_write_calls(turn.calls)]))


def _write_calls(calls: tuple[Call, ...]) -> list[str]:
    return [json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False) for call in calls]


def _escape_json(free_text: str) -> str:
    return escape_labels(free_text.translate(_TO_PARENTHESES).replace(_TAG, "‹tool_call›"))
