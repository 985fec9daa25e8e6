"""Separating a model's text into reasoning, free text and calls, whatever syntax the calls are in."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .lazy_patterns import lazy_regex
from .literals import LiteralError
from .types import Call

_MAX_RESTARTS = 8  # each may read the rest of the text again

_REASONING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",  # Mistral
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",  # Kimi
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|channel>thought": "<channel|>",  # Gemma
}
# Harmony's analysis channel, with its special tokens and as it is left once a server has dropped them.
_ANALYSIS = r"<\|channel\|>analysis<\|message\|>|analysis(?<=\A.{8})(?=(?s:.*?)assistant(?:final|commentary))"
_ANALYSIS_END = lazy_regex(r"<\|end\|>|(?=<\|(?:start|channel)\|>)|assistant(?:final|(?=commentary))")
_HARMONY_FRAME = r"<\|start\|>assistant|<\|channel\|>(?:final|commentary)<\|message\|>|<\|(?:end|return)\|>"

_CLOSERS = {opener: lazy_regex(re.escape(closer)) for opener, closer in _REASONING_TAGS.items()}
REASONING_END = "|".join(closer.pattern for closer in _CLOSERS.values())
REASONING_TAG = "|".join([*map(re.escape, _REASONING_TAGS), REASONING_END, _ANALYSIS, _HARMONY_FRAME])
"""The pattern of any tag that opens or closes reasoning, or a harmony message."""

_TAG = lazy_regex(REASONING_TAG)
_END = lazy_regex(REASONING_END)
_FRAME = lazy_regex(_HARMONY_FRAME)
_MENTIONED = lazy_regex(r"""(?<=[`"'“‘])|(?<=\w )""")
_ARROW = lazy_regex(r"(?:[\s`*]|</tool_call>)*+->")


class Found(NamedTuple):
    """What was read at a position where a call could start: calls, or else free text."""

    end: int
    calls: tuple[Call, ...] = ()
    free_text: str = ""


Finder = Callable[[int], Found]
"""Reads one text from a position. It raises `LiteralError` if a call starts there and is malformed."""


@dataclass
class Scan:
    """The result of one pass over a text."""

    calls: list[Call] = field(default_factory=list)
    free_text: list[str] = field(default_factory=list)
    """The free text before the first call."""
    reasoning: list[str] = field(default_factory=list)
    error: LiteralError | None = None
    still_thinking: bool = False
    restart: int = 0
    """If not 0, the position after an unmatched `</think>`. Everything before it was reasoning."""

    def add_free_text(self, text: str) -> None:
        if not self.calls:
            self.free_text.append(text)


class ReplyScanner:
    """`start` matches where a call may begin, and `result` a tool's result, at which a text with calls ends."""

    def __init__(self, start: str, result: str) -> None:
        self._start, self._result = start, result

    @cached_property
    def _tokens(self) -> re.Pattern[str]:
        return re.compile(rf"(?P<tag>{REASONING_TAG})|(?P<result>{self._result})|{self._start}", re.MULTILINE)

    def scan(self, text: str, finder: Callable[[str], Finder]) -> Scan:
        """Reasoning and calls are found in one pass, since either may quote the other's delimiters."""
        reasoning: list[str] = []
        for _ in range(_MAX_RESTARTS):
            scan = self._scan_once(text, finder(text))
            if not scan.restart:
                scan.reasoning[:0] = reasoning
                return scan
            reasoning.append(_TAG.sub("", text[: scan.restart]))
            text = text[scan.restart :]
        return Scan(reasoning=[*reasoning, text], error=LiteralError("</think> is written too many times"))

    def _scan_once(self, text: str, find: Finder) -> Scan:
        scan, at = Scan(), 0
        while match := self._tokens.search(text, at):
            scan.add_free_text(text[at : match.start()])
            at = match.end()
            if match["tag"]:
                if _is_mentioned(match):
                    scan.add_free_text(match[0])
                elif _END.match(match[0]):
                    return Scan(restart=at)
                elif not _FRAME.match(match[0]):
                    close = _CLOSERS.get(match[0], _ANALYSIS_END).search(text, at)
                    scan.still_thinking = close is None
                    scan.reasoning.append(text[at : close.start() if close else None])
                    at = close.end() if close else len(text)
            elif match["result"]:
                if scan.calls:
                    return _stop_scan(scan, text, at)
                scan.add_free_text(match[0])
            else:
                try:
                    at, calls, free_text = find(match.start())
                except LiteralError as error:
                    return _stop_scan(Scan(scan.calls, error=error), text, at)
                scan.add_free_text(free_text)
                scan.calls += calls
                if calls and _ARROW.match(text, at):
                    return _stop_scan(scan, text, at)
        scan.add_free_text(text[at:])
        return scan


def _is_mentioned(tag: re.Match[str]) -> bool:
    """Whether a tag is a word of a sentence. `<think>` never is, because chat templates split a reply at any."""
    if tag[0] in ("<think>", "</think>"):
        return False
    return bool(_MENTIONED.match(tag.string, tag.start())) and tag.string.startswith(tuple(" `\"'”’,."), tag.end())


def _stop_scan(scan: Scan, text: str, at: int) -> Scan:
    """End the scan early, unless a later `</think>` shows that the text so far was reasoning."""
    tag = _TAG.search(text, at)
    return Scan(restart=tag.end()) if tag and _END.match(tag[0]) and not _is_mentioned(tag) else scan


_NO_CALLS = ReplyScanner("(?!)", "(?!)")


def split_reasoning(text: str) -> tuple[str, str]:
    """Split a text into its reasoning and the rest, ignoring calls. An unclosed `<think>` runs to the end."""
    scan = _NO_CALLS.scan(text, lambda _text: Found)
    return "\n".join(part.strip() for part in scan.reasoning).strip(), "".join(scan.free_text).strip()
