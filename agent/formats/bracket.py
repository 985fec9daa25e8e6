"""The bracket syntax, which API-Bank introduced: `[Name(key='value')]`."""

import json
import re
from functools import partial
from typing import Any

from goldcall.dialogues import NAME_PATTERN, AssistantMessage, Call, Found, Scanner, ToolCalls, lazy_regex

from .parse import Parser, escape_labels, write_message

# A name holds a letter, so `[2(3+4)]` is not a call. The second alternative is a call that lacks its name.
_OPENING = rf"\[(?:\s*+(?![\d.\-]*+\(){NAME_PATTERN}(?=\()|(?=\(\s*+{NAME_PATTERN}\s*+=))"
# Full-width brackets are common in Chinese text, as in `【提示（重要）】`, so with them the pattern is stricter.
_OPENING += rf"|[\[［【]\s*+[A-Za-z_][A-Za-z0-9_.\-]*+(?=[(（]\s*+(?:[)）]|{NAME_PATTERN}\s*+[=＝]))"
_CALL_OPENING = lazy_regex(_OPENING)
_BRACKETS = lazy_regex(rf"{_OPENING}|\)\]")
_NAME = lazy_regex(NAME_PATTERN)
# API-Bank's parser knows no escapes, so a backslash that cannot be taken for one is left single.
_NEEDS_ESCAPE = lazy_regex(r"\\(?![ c-eg-mo-qswyzA-TV-Z])|[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}


def _find(text: str, at: int) -> Found:
    scanner = Scanner(text, at + 1)
    calls = tuple(_read_call(scanner) for _ in scanner.items("]"))
    return Found(scanner.position, calls)


def _read_call(scanner: Scanner) -> Call:
    name = scanner.name()
    if not name:
        raise scanner.expected("the name of an API")
    if not scanner.take("("):
        raise scanner.expected("an opening parenthesis")
    return Call(name, scanner.keywords())


read = Parser(_OPENING, lambda text: partial(_find, text), "[ApiName(key='value', count=2)]").read


def write(turn: ToolCalls | AssistantMessage, quote_decimals: bool = False) -> str:
    thought = _escape_calls(turn.thought)
    if isinstance(turn, AssistantMessage):
        return write_message(_escape_calls(turn.text), thought)
    return "\n".join(filter(None, [thought, *(write_call(call, quote_decimals) for call in turn.calls)]))


def write_call(call: Call, quote_decimals: bool = False) -> str:
    """Write a call on one line, from which API-Bank's own parser gets the same values wherever it can.

    That parser reads an unquoted 1.5 as 1; `quote_decimals` writes decimals as strings, which it reads whole.
    """
    arguments = (
        f"{write_keyword(key)}={_write_literal(str(value) if quote_decimals and isinstance(value, float) else value)}"
        for key, value in call.arguments.items()
    )
    return f"[{call.name}({', '.join(arguments)})]"


def write_keyword(key: str) -> str:
    return key if _NAME.fullmatch(key) else json.dumps(key, ensure_ascii=False)


def _write_literal(value: Any) -> str:
    if isinstance(value, str):
        body = _NEEDS_ESCAPE.sub(lambda match: _ESCAPES.get(match[0], f"\\u{ord(match[0]):04x}"), value)
        return f'"{body}"' if "'" in body and '"' not in body else "'" + body.replace("'", "\\'") + "'"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_write_literal(key)}: {_write_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_write_literal, value)) + "]"
    return repr(value)


def _escape_calls(text: str) -> str:
    """Drop the brackets of any call that free text quotes, so that it is not parsed as a call."""
    unclosed = 0

    def drop(match: re.Match[str]) -> str:
        nonlocal unclosed
        if match[0] != ")]":
            unclosed += 1
            return match[0][1:]
        kept, unclosed = ")" if unclosed else ")]", max(unclosed - 1, 0)
        return kept

    # Dropping a bracket can join an outer one to the name, as in `[[A(`; a space keeps them apart.
    return escape_labels(_CALL_OPENING.sub(r"\g<0> ", _BRACKETS.sub(drop, text)))
