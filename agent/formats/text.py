"""Formats whose calls are text: a template for the wording, and a syntax for reading and writing calls."""

import re
from collections.abc import Iterator
from functools import cached_property, partial

from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, Call, ParseError, Reply, Request, ToolCalls, ToolResult

from ..view import Observation
from . import bracket
from .chat import Chat, Message
from .invention import read_flagged, result_marker
from .syntaxes import READERS, SYNTAXES
from .template import Template


class TextFormat:
    def __init__(self, name: str, template: Template, examples: int, quote_decimals: bool = False) -> None:
        self.name, self.source, self.syntax = name, template.source, template.syntax
        self._chat = Chat(template, examples)
        self._write = SYNTAXES[self.syntax].write
        if quote_decimals and self.syntax == "bracket":
            self._write = partial(bracket.write, quote_decimals=True)

    def request(self, observation: Observation) -> Request:
        stops = SYNTAXES[self.syntax].stops
        settings = {"stop": list(stops)} if stops and not observation.watched else {}
        return Request(self._chat.messages(observation, self._messages), settings=settings)

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        return read_flagged(partial(read_reply, self.syntax), reply, observation, self._marker)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return Reply(self._write(turn))

    @cached_property
    def _marker(self) -> re.Pattern[str]:
        """What this template writes before a result is learnt by showing it one."""
        shown = self._chat.template.result(Call("SomeName", {}), ToolResult("SomeOutput"))
        opening, found, _ = shown.partition("SomeOutput")
        opening = opening.rstrip("\"' \n").rpartition("\n")[2]
        if not found or not any(map(str.isalpha, opening.replace("SomeName", ""))):
            return result_marker()
        return result_marker("^" + re.escape(opening).replace("SomeName", r"\S+?"))

    def _messages(self, turn: ToolCalls | AssistantMessage) -> Iterator[Message]:
        yield {"role": "assistant", "content": self._write(turn)}
        if isinstance(turn, ToolCalls):
            for call, result in zip(turn.calls, turn.results, strict=True):
                yield {"role": "user", "content": self._chat.template.result(call, result)}


def read_reply(syntax: str, reply: Reply) -> ToolCalls | AssistantMessage | ParseError:
    """The turn in a reply's text. Where the token limit left it unreadable, that is the cause to report."""
    turn = READERS[syntax](reply.text)
    if reply.cut_off and isinstance(turn, ParseError):
        return replace(turn, cause="cut_off")
    if reply.cut_off and syntax == "react" and isinstance(turn, ToolCalls) and _lacks_input(turn.calls[-1], reply.text):
        return ParseError(reply.text, "The token limit cut the call off.", "cut_off", turn.calls[:-1])
    return turn


def _lacks_input(call: Call, text: str) -> bool:
    """An Action alone reads as a call without arguments, but here they may have been still to come."""
    return not call.arguments and "}" not in text[text.rfind(call.name) :]
