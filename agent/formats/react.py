"""The ReAct syntax: `Thought:`, then `Action:` with its `Action Input:`, or `Final Answer:`."""

import json
import re

from goldcall.dialogues import (
    NAME_PATTERN,
    REASONING_TAG,
    AssistantMessage,
    Call,
    Found,
    LiteralError,
    Scanner,
    ToolCalls,
    as_arguments,
    lazy_regex,
)

from .parse import ANSWER, BOLD, COLON, FENCE, Parser, escape_labels, label, write_message

_ACTION = "A(?i:ction)"
_INPUT = "A(?i:ction[ _]input)"
_START = label(f"{_INPUT}|{_ACTION}|{ANSWER}")
_LABEL = lazy_regex(
    label(f"(?P<input>{_INPUT})|(?P<action>{_ACTION})|(?P<answer>{ANSWER})|T(?i:hought)|O(?i:bservation)"), re.MULTILINE
)
# What ends an action's name. Its input may stand on the same line.
_NEXT = lazy_regex(rf"{_LABEL.pattern}|(?P<inline>{BOLD}{_INPUT}{COLON})|{REASONING_TAG}|<tool_response>", re.MULTILINE)
_NAME = lazy_regex(rf"{NAME_PATTERN}(?:[/:]{NAME_PATTERN})*+")
_NO_ACTION = lazy_regex(rf"\(?(?:none|null|n/a|no action)(?!\.?+(?!\.){NAME_PATTERN})", re.IGNORECASE)
_ANSWER = lazy_regex(ANSWER)
_WRAPPING = " \t\r\n`*\"'“”‘’[]【】「」\u3000"


class _Finder:
    """Reads from a label. After `Final Answer:`, an `Action:` with no input is part of the message."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._in_final_answer = False

    def __call__(self, at: int) -> Found:
        match = _LABEL.match(self._text, at)
        assert match
        if match["action"]:
            return self._read_action(match)
        if match["input"] and not self._in_final_answer:
            raise LiteralError("Action Input has no line with Action and the API's name before it")
        self._in_final_answer = True
        return Found(match.end(), free_text=match[0])

    def _read_action(self, match: re.Match[str]) -> Found:
        text = self._text
        after = _NEXT.search(text, match.end())
        end = after.start() if after else len(text)
        first, _, rest = text[match.end() : end].strip().partition("\n")
        name = first.strip(_WRAPPING).removesuffix("()").rstrip(",.，。")
        input_at = after.end() if after and (after["input"] or after["inline"]) else None
        if input_at is None and self._in_final_answer:
            return Found(match.end(), free_text=match[0])
        if _NO_ACTION.match(name):
            line_end = text.find("\n", input_at or text.index(first, match.end()))
            return Found(len(text) if line_end < 0 else line_end)
        if _ANSWER.fullmatch(name):
            self._in_final_answer = True
            return Found(input_at or text.index(first, match.end()) + len(first), free_text="Final Answer: ")
        if not _NAME.fullmatch(name):
            raise LiteralError("Action must be followed by the name of one API and nothing else")
        if input_at is not None:
            return self._read_input(name, input_at)
        if rest.strip(_WRAPPING):
            raise LiteralError("Action has no Action Input after it")
        return Found(end, (Call(name, {}),))

    def _read_input(self, name: str, at: int) -> Found:
        scanner = Scanner(self._text, at)
        scanner.match(FENCE)
        line = self._text.rfind("\n", at, scanner.position) + 1 or scanner.position
        if not scanner.peek() or _NEXT.match(self._text, line):  # left blank; `read_reply` sees to a cut-off reply
            return Found(at, (Call(name, {}),))
        arguments = as_arguments(scanner.value())
        return Found(scanner.position, (Call(name, arguments),))


read = Parser(_START, _Finder, '\nAction: ApiName\nAction Input: {"key": "value"}').read


def write(turn: ToolCalls | AssistantMessage) -> str:
    thought = escape_labels(turn.thought)
    if isinstance(turn, AssistantMessage):
        return write_message(escape_labels(turn.text), thought, labelled=True)
    lines = [f"Thought: {thought}"] if thought else []
    for call in turn.calls:
        lines += [f"Action: {call.name}", f"Action Input: {json.dumps(call.arguments, ensure_ascii=False)}"]
    return "\n".join(lines)
