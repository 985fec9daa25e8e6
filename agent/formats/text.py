"""Formats whose calls are text: a template gives the wording, and a syntax reads and writes the calls."""

import re
from collections.abc import Iterator
from functools import cached_property, partial

from goldcall.dialogues import AssistantMessage, Call, ParseError, Reply, Request, ToolCalls, ToolResult

from ..observation import Observation
from . import bracket
from .base import SYNTAXES, Format, read_reply
from .chat import ChatLayout, Message
from .native import NativeFormat
from .parse import flag_hallucinated_result, result_marker
from .template import Template


def from_template(name: str, template: Template, examples: int = 1, quote_decimals: bool = False) -> Format:
    """Make the format for a template's syntax, text or native. For `quote_decimals`, see `bracket.write_call`."""
    if template.syntax == "native":
        return NativeFormat(name, template, examples)
    return TextFormat(name, template, examples, quote_decimals)


class TextFormat(Format):
    def __init__(self, name: str, template: Template, examples: int, quote_decimals: bool = False) -> None:
        self.name, self.source, self.syntax = name, template.source, template.syntax
        self._template = template
        self._layout = ChatLayout(template, examples)
        self._write = SYNTAXES[self.syntax].write
        if quote_decimals and self.syntax == "bracket":
            self._write = partial(bracket.write, quote_decimals=True)

    def request(self, observation: Observation) -> Request:
        stop = SYNTAXES[self.syntax].stop_sequences
        settings = {"stop": list(stop)} if stop and not observation.omit_stop else {}
        return Request(self._layout.messages(observation, self._write_messages), settings=settings)

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        return flag_hallucinated_result(partial(read_reply, self.syntax), reply, observation, self._result_marker)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return Reply(self._write(turn))

    @cached_property
    def _result_marker(self) -> re.Pattern[str]:
        """Learn the label that this template puts before a result, by rendering a sample."""
        sample = self._template.result(Call("SomeName", {}), ToolResult("SomeOutput"))
        label, found, _ = sample.partition("SomeOutput")
        label = label.rstrip("\"' \n").rpartition("\n")[2]
        if not found or not any(map(str.isalpha, label.replace("SomeName", ""))):
            return result_marker()
        return result_marker("^" + re.escape(label).replace("SomeName", r"\S+?"))

    def _write_messages(self, turn: ToolCalls | AssistantMessage) -> Iterator[Message]:
        yield {"role": "assistant", "content": self._write(turn)}
        if isinstance(turn, ToolCalls):
            for call, result in zip(turn.calls, turn.results, strict=True):
                yield {"role": "user", "content": self._template.result(call, result)}
