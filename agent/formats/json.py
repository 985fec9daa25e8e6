"""The JSON syntax: objects with `name` and `arguments`: bare, fenced, in an array or in `<tool_call>`."""

import json
import re
from collections.abc import Callable

from goldcall.dialogues import (
    ARGUMENT_KEYS,
    AssistantMessage,
    Call,
    Found,
    LiteralError,
    Scanner,
    ToolCalls,
    calls_in_json,
    opens_call,
    read_tagged_json,
)

from .parse import FENCE, Parser, escape_labels, write_message

_TAG = "<tool_call>"
_WRAPPER_KEYS = frozenset({"function", "tool_calls"})
_START = rf"""{_TAG}|(?:[\[［]\s*+)?[{{｛](?=\s*+(?:["'“‘「＂＇]|\w++\s*+[:：]))"""
_TO_PARENTHESES = str.maketrans("{}[]｛｝", "()()（）")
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
        calls = calls_in_json(value)
        return Found(scanner.position, calls, "" if calls else text[at : scanner.position])

    def _read_tagged(self, at: int) -> Found:
        if not opens_call(self._text, at - len(_TAG), at):
            return Found(at, free_text=_TAG)
        scanner = Scanner(self._text, at)
        scanner.match(FENCE)
        calls = read_tagged_json(scanner)
        return Found(scanner.position, calls)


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
    if "arguments" in keys or ("name" in keys and keys & ARGUMENT_KEYS):
        return True
    distinctive = keys - {"id", "type"}
    return bool(distinctive) and distinctive <= (_WRAPPER_KEYS if closed else _WRAPPER_KEYS | ARGUMENT_KEYS | {"name"})


read = Parser(_START, _Finder, '{"name": "ApiName", "arguments": {"key": "value"}}').read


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
    return escape_labels(free_text.translate(_TO_PARENTHESES))
