"""A benchmark's own ready-made prompts, sent word for word."""

from collections.abc import Callable
from functools import partial

from goldcall.dialogues import AssistantMessage, ParseError, Reply, Request, ToolCalls

from ..view import Observation
from . import bracket
from .invention import read_flagged
from .text import read_reply


class PaperFormat:
    name = "paper"
    source = ""

    def __init__(self, prompt: Callable[[str, int], str]) -> None:
        """`prompt` is given a dialogue's id and the index of the turn that is due."""
        self._prompt = prompt

    def request(self, observation: Observation) -> Request:
        return Request([{"role": "user", "content": self._prompt(observation.dialogue, len(observation.history))}])

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        return read_flagged(partial(read_reply, "bracket"), reply, observation)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        if isinstance(turn, AssistantMessage):
            return Reply(turn.text)
        return Reply(f"API-Request: {bracket.write(ToolCalls(turn.calls), quote_decimals=True)}")
