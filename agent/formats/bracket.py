"""API-Bank's syntax: `[Name(key='value')]`."""

import json
import re
from functools import partial
from typing import Any

from goldcall.dialogues import NAME_PATTERN, AssistantMessage, Call, ParseError, Scanner, ToolCalls

from .walk import Found, Syntax, defuse, write_reply

# A name holds a letter, so `[2(3+4)]` is prose. The second choice is a call that lacks its name.
_OPENING = rf"\[(?:\s*+(?![\d.\-]*+\(){NAME_PATTERN}(?=\()|(?=\(\s*+{NAME_PATTERN}\s*+=))"
# Chinese prose is full of such marks, as in `【提示（重要）】`, so with them it takes more to be a call.
_OPENING += rf"|[\[［【]\s*+[A-Za-z_][A-Za-z0-9_.\-]*+(?=[(（]\s*+(?:[)）]|{NAME_PATTERN}\s*+[=＝]))"
_CALL_OPENING = re.compile(_OPENING)
_BRACKETS = re.compile(rf"{_OPENING}|\)\]")
_NAME = re.compile(NAME_PATTERN)
# API-Bank's reader knows no escapes, so a backslash that cannot be taken for one is left single.
_NEEDS_ESCAPE = re.compile(r"\\(?![ c-eg-mo-qswyzA-TV-Z])|[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}


def _find(text: str, at: int) -> Found:
    scanner = Scanner(text, at + 1)
    calls = tuple(_call(scanner) for _ in scanner.items("]"))
    return Found(scanner.at, calls)


def _call(scanner: Scanner) -> Call:
    name = scanner.name()
    if not name:
        raise scanner.expected("the name of an API")
    if not scanner.take("("):
        raise scanner.expected("an opening parenthesis")
    return Call(name, scanner.keywords())


_SYNTAX = Syntax(_OPENING, lambda text: partial(_find, text), "[ApiName(key='value', count=2)]")


def read(text: str) -> ToolCalls | AssistantMessage | ParseError:
    return _SYNTAX.read(text)


def write(turn: ToolCalls | AssistantMessage, quote_decimals: bool = False) -> str:
    thought = _prose(turn.thought)
    if isinstance(turn, AssistantMessage):
        return write_reply(_prose(turn.text), thought)
    return "\n".join(filter(None, [thought, *(write_call(call, quote_decimals) for call in turn.calls)]))


def write_call(call: Call, quote_decimals: bool = False) -> str:
    """One line, from which API-Bank's own reader gets the same values wherever it can.

    That reader cuts a bare decimal at its point; `quote_decimals` gets it through, as a string.
    """
    arguments = (
        f"{_key(key)}={_literal(str(value) if quote_decimals and isinstance(value, float) else value)}"
        for key, value in call.arguments.items()
    )
    return f"[{call.name}({', '.join(arguments)})]"


def _key(key: str) -> str:
    return key if _NAME.fullmatch(key) else json.dumps(key, ensure_ascii=False)


def _literal(value: Any) -> str:
    if isinstance(value, str):
        body = _NEEDS_ESCAPE.sub(lambda mark: _ESCAPES.get(mark[0], f"\\u{ord(mark[0]):04x}"), value)
        return f'"{body}"' if "'" in body and '"' not in body else "'" + body.replace("'", "\\'") + "'"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return repr(value)


def _prose(text: str) -> str:
    """Text in which a quoted call has lost its brackets."""
    unclosed = 0

    def drop(mark: re.Match[str]) -> str:
        nonlocal unclosed
        if mark[0] != ")]":
            unclosed += 1
            return mark[0][1:]
        kept, unclosed = ")" if unclosed else ")]", max(unclosed - 1, 0)
        return kept

    # Dropping a bracket can join an outer one to the name, as in `[[A(`; a space parts those for good.
    return defuse(_CALL_OPENING.sub(r"\g<0> ", _BRACKETS.sub(drop, text)))
