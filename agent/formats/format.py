"""What the loop asks of a prompt format."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from msgspec.structs import replace

from goldcall.dialogues import MAX_REPLY, AssistantMessage, ParseError, Reply, Request, ToolCalls, Turn

from ..view import Observation


class Format(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def source(self) -> str:
        """The template's text; empty where there is none."""

    def request(self, observation: Observation) -> Request:
        """The request that asks for the next turn."""

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        """The turn in a reply."""

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        """The reply that `read` takes for this turn."""


def is_overlong(reply: Reply) -> bool:
    """Whether it is past MAX_REPLY, and so is not to be read."""
    calls = sum(len(call.id) + len(call.name) + len(call.arguments) for call in reply.calls)
    return len(reply.text) + len(reply.reasoning) + calls > MAX_REPLY


def with_thoughts(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Join neighbouring AI turns, and make one that comes before a call its thought: a reply would end the loop."""
    said: list[AssistantMessage] = []
    for turn in turns:
        if isinstance(turn, AssistantMessage):
            said.append(turn)
            continue
        if said and isinstance(turn, ToolCalls):
            turn = replace(turn, thought=" ".join([*(each.text for each in said), turn.thought]).strip())
        elif said:
            yield _joined(said)
        said = []
        yield turn
    if said:
        yield _joined(said)


def _joined(said: list[AssistantMessage]) -> AssistantMessage:
    return AssistantMessage(" ".join(each.text for each in said), said[0].thought)
