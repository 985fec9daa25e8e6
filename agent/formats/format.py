"""What the loop asks of a prompt format."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from msgspec.structs import replace

from goldcall.dialogues import MAX_REPLY, Act, Garbled, Reply, Request, Say, Turn

from ..view import View


class Format(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def source(self) -> str:
        """The template's text; empty where there is none."""

    def request(self, view: View) -> Request:
        """The request that asks for the next turn."""

    def read(self, reply: Reply, view: View) -> Act | Say | Garbled:
        """The turn in a reply."""

    def write(self, turn: Act | Say, view: View) -> Reply:
        """The reply that `read` takes for this turn."""


def is_overlong(reply: Reply) -> bool:
    """Whether it is past MAX_REPLY, and so is not to be read."""
    calls = sum(len(call.id) + len(call.name) + len(call.arguments) for call in reply.calls)
    return len(reply.text) + len(reply.reasoning) + calls > MAX_REPLY


def with_thoughts(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Join neighbouring AI turns, and make one that comes before a call its thought: a reply would end the loop."""
    said: list[Say] = []
    for turn in turns:
        if isinstance(turn, Say):
            said.append(turn)
            continue
        if said and isinstance(turn, Act):
            turn = replace(turn, thought=" ".join([*(each.text for each in said), turn.thought]).strip())
        elif said:
            yield _joined(said)
        said = []
        yield turn
    if said:
        yield _joined(said)


def _joined(said: list[Say]) -> Say:
    return Say(" ".join(each.text for each in said), said[0].thought)
