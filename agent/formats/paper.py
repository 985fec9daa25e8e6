"""A benchmark's own ready-made prompts, sent word for word."""

from collections.abc import Callable
from functools import partial

from goldcall.dialogues import Act, Garbled, Reply, Request, Say

from ..view import View
from . import bracket
from .invention import read_flagged
from .text import read_reply


class PaperFormat:
    name = "paper"
    source = ""

    def __init__(self, prompt: Callable[[str, int], str]) -> None:
        """`prompt` is given a dialogue's id and the index of the turn that is due."""
        self._prompt = prompt

    def request(self, view: View) -> Request:
        return Request([{"role": "user", "content": self._prompt(view.dialogue, len(view.history))}])

    def read(self, reply: Reply, view: View) -> Act | Say | Garbled:
        return read_flagged(partial(read_reply, "bracket"), reply, view)

    def write(self, turn: Act | Say, view: View) -> Reply:
        if isinstance(turn, Say):
            return Reply(turn.text)
        return Reply(f"API-Request: {bracket.write(Act(turn.calls), quote_decimals=True)}")
