"""What the text formats share: reasoning, labels, invented results, and the walk through a model's output."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from goldcall.dialogues import MAX_REPLY, AssistantMessage, Call, LiteralError, ParseError, ToolCalls, read_literal

OVERLONG = f"The output is longer than {MAX_REPLY:,} characters. Write less."
_MAX_RESTARTS = 8  # each may read the rest of the text again

BOLD = r"(?:\*{1,3}+|__|`)?"
COLON = rf"(?: [0-9]{{1,3}})?{BOLD}[ \t]*+[:：]{BOLD}"
LINE_START = rf"(?:^|(?<=</think>))[ \t]*+(?:#++[ \t]*+)?{BOLD}"
ANSWER = "F(?i:inal[ _]answer)"
_THOUGHT = "T(?i:hought)"
_REQUEST = "API[- ](?i:request)"


def label(words: str) -> str:
    """The pattern of a label such as `Thought:` at the start of a line, plain or in Markdown."""
    return f"{LINE_START}(?:{words}){COLON}"


_THINK_TAG = re.compile(r"</?think>")
_RESULT = rf"{label('O(?i:bservation)')}|^[ \t]*+->|->(?=[ \t]*+\{{)|<tool_response>"
_ARROW = re.compile(r"(?:[\s`*]|</tool_call>)*+->")
_SPEAKER = re.compile(label("AI"))
_THOUGHT_LABEL = re.compile(label(_THOUGHT), re.MULTILINE)
_ANSWER_LABEL = re.compile(label(ANSWER), re.MULTILINE)
_INLINE_ANSWER = re.compile(f"{BOLD}{ANSWER}{COLON}")
_SECTION = re.compile(label(f"{_THOUGHT}|{ANSWER}"), re.MULTILINE)
_DECORATION = re.compile(
    rf"{label(f'{_THOUGHT}|{ANSWER}|AI')}[ \t]*+|{BOLD}{_REQUEST}{COLON}|```\w*+[ \t]*+(?:\r?\n|\Z)", re.MULTILINE
)
_LEAD_IN = re.compile(r"(?<!\S)[`*]++\Z")
_MARKER = re.compile(
    rf"({LINE_START}(?:{_THOUGHT}|{ANSWER}|A(?i:ction(?:[ _]input)?))|\A{LINE_START}AI)(?={COLON})([^:：]*+)[:：]",
    re.MULTILINE,
)


class Found(NamedTuple):
    """What stood at a place where a call could start."""

    end: int
    calls: tuple[Call, ...] = ()
    prose: str = ""


Finder = Callable[[int], Found]
"""Reads on from a place in one text. It raises `LiteralError` where a call was attempted and cannot be read."""


@dataclass
class _Walk:
    calls: list[Call] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)
    """Up to the first call."""
    reasoning: list[str] = field(default_factory=list)
    error: LiteralError | None = None
    still_thinking: bool = False
    restart: int = 0
    """Just past a lone `</think>`, which turns all before it into reasoning."""

    def add_prose(self, text: str) -> None:
        if not self.calls:
            self.prose.append(text)


class Syntax:
    """One way of writing calls: the pattern of where one may start, a reader of it, and a sample for errors."""

    def __init__(self, start: str, finder: Callable[[str], Finder], sample: str) -> None:
        self._landmarks = re.compile(rf"(?P<tag></?think>)|(?P<result>{_RESULT})|{start}", re.MULTILINE)
        self._finder = finder
        self._sample = sample

    def read(self, text: str) -> ToolCalls | AssistantMessage | ParseError:
        if len(text) > MAX_REPLY:
            return ParseError(text, OVERLONG)
        walk = self.walk(text)
        if walk.error:
            reason = f"The call cannot be read: {walk.error}. Write a call like this: {self._sample}"
            return ParseError(text, reason, leading=tuple(walk.calls))
        if walk.still_thinking:
            reason = "The <think> block never closes. Think more briefly, then answer."
            return ParseError(text, reason, "cut_off", tuple(walk.calls))
        prose = "".join(walk.prose)
        if walk.calls:
            return ToolCalls(tuple(walk.calls), thought=_thought(prose))
        reply = _reply(prose)
        return reply if reply.text else ParseError(text, "The output holds no call and no reply. Write one.", "empty")

    def walk(self, text: str) -> _Walk:
        """Reasoning and calls are found in one pass, since either may quote the other's marks."""
        reasoning: list[str] = []
        for _ in range(_MAX_RESTARTS):
            walk = self._walk(text)
            if not walk.restart:
                walk.reasoning[:0] = reasoning
                return walk
            reasoning.append(_THINK_TAG.sub("", text[: walk.restart]))
            text = text[walk.restart :]
        return _Walk(reasoning=[*reasoning, text], error=LiteralError("</think> is written too many times"))

    def _walk(self, text: str) -> _Walk:
        walk, find, at = _Walk(), self._finder(text), 0
        while mark := self._landmarks.search(text, at):
            walk.add_prose(text[at : mark.start()])
            at = mark.end()
            if mark["tag"] == "</think>":
                return _Walk(restart=at)
            if mark["tag"]:
                close = text.find("</think>", at)
                walk.still_thinking = close < 0
                walk.reasoning.append(text[at:] if close < 0 else text[at:close])
                at = len(text) if close < 0 else close + len("</think>")
            elif mark["result"]:
                if walk.calls:
                    return _stop(walk, text, at)
                walk.add_prose(mark[0])
            else:
                try:
                    at, calls, prose = find(mark.start())
                except LiteralError as error:
                    return _stop(_Walk(walk.calls, error=error), text, at)
                walk.add_prose(prose)
                walk.calls += calls
                if calls and _ARROW.match(text, at):
                    return _stop(walk, text, at)
        walk.add_prose(text[at:])
        return walk


def _stop(walk: _Walk, text: str, at: int) -> _Walk:
    """Ends a walk early, unless it turns out to have been reasoning."""
    tag = _THINK_TAG.search(text, at)
    return _Walk(restart=tag.end()) if tag and tag[0] == "</think>" else walk


_NO_CALLS = Syntax("(?!)", lambda _text: Found, "")


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning in a text that holds no calls, and the rest. A block that never closes runs to the end."""
    walk = _NO_CALLS.walk(text)
    return "\n".join(part.strip() for part in walk.reasoning).strip(), "".join(walk.prose).strip()


def read_arguments(text: str) -> dict[str, Any]:
    """Arguments sent as text. Providers send nothing for a call without any, and some encode them twice."""
    if len(text) > MAX_REPLY:
        raise LiteralError(f"the arguments are longer than {MAX_REPLY:,} characters")
    value: Any = text
    for _ in range(2):
        if isinstance(value, str):
            value = read_literal(value) if value.strip() else {}
    if not isinstance(value, dict):
        raise LiteralError("the arguments must be an object of names and values")
    return value


def as_arguments(value: Any) -> dict[str, Any]:
    """The value that a call in text gives as its arguments."""
    if isinstance(value, str):
        return read_arguments(value)
    if value is not None and not isinstance(value, dict):
        raise LiteralError("the arguments must be an object of names and values")
    return value or {}


def _thought(prose: str) -> str:
    return _LEAD_IN.sub("", _DECORATION.sub("", prose).strip()).strip()


def _reply(prose: str) -> AssistantMessage:
    prose = _without_speaker(prose)
    thinks = _THOUGHT_LABEL.match(prose)
    if answer := _ANSWER_LABEL.search(prose) or (thinks and _INLINE_ANSWER.search(prose)):
        more = _SECTION.search(prose, answer.end())
        text = prose[answer.end() : more.start() if more else None]
        return AssistantMessage(_without_speaker(text), _thought(prose[: answer.start()]))
    if not thinks:
        return AssistantMessage(prose)
    # With no label on the reply, the thought is the first line. A line that stands alone is all the user is told.
    first, _, rest = _THOUGHT_LABEL.sub("", prose).strip().partition("\n")
    return (
        AssistantMessage(_without_speaker(rest), first.strip()) if rest else AssistantMessage(_without_speaker(first))
    )


def _without_speaker(text: str) -> str:
    text = text.strip()
    speaker = _SPEAKER.match(text)
    return text[speaker.end() :].strip() if speaker else text


def defuse(prose: str) -> str:
    """Prose in which nothing reads as a label or as reasoning."""
    prose = _THINK_TAG.sub(lambda tag: f"‹{tag[0][1:-1]}›", prose.strip())
    return _MARKER.sub(r"\1\2 -", prose)


def write_reply(text: str, thought: str, *, labelled: bool = False) -> str:
    """A reply from defused parts. Beside a thought it always needs labels, to tell the two apart."""
    if thought:
        return f"Thought: {thought}\nFinal Answer: {text}"
    return f"Final Answer: {text}" if labelled else text
