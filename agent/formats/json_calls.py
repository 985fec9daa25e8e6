"""Calls as JSON objects with `name` and `arguments`: bare, fenced, in an array or in `<tool_call>`."""

import json
import re
from collections.abc import Callable
from typing import Any

from goldcall.dialogues import AssistantMessage, Call, LiteralError, ParseError, Scanner, ToolCalls

from .walk import Found, Syntax, as_arguments, defuse, write_reply

_TAG = "<tool_call>"
_ARGUMENTS = frozenset({"arguments", "parameters", "args"})
_WRAPPERS = frozenset({"function", "tool_calls"})
_START = rf"""{_TAG}|(?:[\[［]\s*+)?[{{｛](?=\s*+(?:["'“‘「＂＇]|\w++\s*+[:：]))"""
_ROUNDED = str.maketrans("{}[]｛｝", "()()（）")
_FENCE = re.compile(r"(?:\s|```\w*+|[`*])*+")
_TOKEN = re.compile(
    r"""(?P<open>[{｛])|(?P<close>[}｝])|(?P<quote>["'“‘]?)(?P<key>\w++)(?:(?P=quote)|[”’])\s*+[:：]"""
    r"""|"(?:[^"\\]|\\.)*+"?|\w++""",
    re.DOTALL,
)


class _Finder:
    def __init__(self, text: str) -> None:
        self._text = text
        # A call may start inside broken JSON, so that is read again; the allowance keeps the time linear.
        self._allowance = 20_000 + len(text)

    def __call__(self, at: int) -> Found:
        text = self._text
        if text.startswith(_TAG, at):
            return self._tagged(at + len(_TAG))
        scanner = Scanner(text, at)
        try:
            value = scanner.value()
        except LiteralError:
            keys, end = _outline(text, at)
            if _meant_as_call(keys, closed=end is not None):
                raise
            self._allowance -= 50 + max(scanner.at, end or len(text)) - at
            if self._allowance < 0:
                raise LiteralError("the output holds too much broken JSON") from None
            return Found(at + 1, prose=text[at])
        if any(map(_is_call, entries := _entries(value))):
            return Found(scanner.at, tuple(_call(entry, tagged=False) for entry in entries))
        return Found(scanner.at, prose=text[at : scanner.at])

    def _tagged(self, at: int) -> Found:
        fence = _FENCE.match(self._text, at)
        scanner = Scanner(self._text, fence.end() if fence else at)
        entries = _entries(scanner.value())
        while scanner.peek() == "{":
            entries += _entries(scanner.value())
        if not entries:
            raise LiteralError(f"{_TAG} holds no call")
        return Found(scanner.at, tuple(_call(entry, tagged=True) for entry in entries))


def _entries(value: Any) -> list[Any]:
    """The would-be calls in a value, with their wrappers opened."""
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
        return not _ARGUMENTS.isdisjoint(entry)
    return isinstance(entry.get("arguments"), dict) or (len(entry) == 1 and _holds_object(entry))


def _holds_object(entry: dict[str, Any]) -> bool:
    return any(isinstance(entry.get(key), dict) for key in _ARGUMENTS)


def _call(entry: Any, *, tagged: bool) -> Call:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.strip():
        raise LiteralError('a call must be an object whose "name" is the name of an API')
    given = [entry[key] for key in _ARGUMENTS if key in entry]
    if len(given) > 1 or not (given or tagged):
        raise LiteralError('a call must have "arguments", once')
    return Call(name.strip(), as_arguments(given[0]) if given else {})


def _outline(text: str, at: int) -> tuple[set[str], int | None]:
    """The keys of the first object in JSON that cannot be read, and the object's end if it has one."""
    keys: set[str] = set()
    depth = 0
    for token in _TOKEN.finditer(text, at):
        depth += bool(token["open"]) - bool(token["close"])
        if not depth:
            return keys, token.end()
        if depth == 1 and token["key"]:
            keys.add(token["key"])
    return keys, None


def _meant_as_call(keys: set[str], *, closed: bool) -> bool:
    if "arguments" in keys or ("name" in keys and keys & _ARGUMENTS):
        return True
    telling = keys - {"id", "type"}
    return bool(telling) and telling <= (_WRAPPERS if closed else _WRAPPERS | _ARGUMENTS | {"name"})


_SYNTAX = Syntax(_START, _Finder, '{"name": "ApiName", "arguments": {"key": "value"}}')


def read(text: str) -> ToolCalls | AssistantMessage | ParseError:
    return _SYNTAX.read(text)


def write(turn: ToolCalls | AssistantMessage) -> str:
    # Most JSON in prose is harmless, and only reading it back can tell.
    text, safe = _write(turn, defuse), _write(turn, _without_json)
    if text == safe:
        return text
    match turn, read(text):
        case (AssistantMessage(), AssistantMessage()):
            return text
        case (ToolCalls(calls=calls), ToolCalls(calls=found)) if _plain(calls) == _plain(found):
            return text
    return safe


def _write(turn: ToolCalls | AssistantMessage, prose: Callable[[str], str]) -> str:
    if isinstance(turn, AssistantMessage):
        return write_reply(prose(turn.text), prose(turn.thought))
    return "\n".join(filter(None, [prose(turn.thought), *_plain(turn.calls)]))


def _plain(calls: tuple[Call, ...]) -> list[str]:
    return [json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False) for call in calls]


def _without_json(prose: str) -> str:
    return defuse(prose.translate(_ROUNDED).replace(_TAG, "‹tool_call›"))
