"""The Format protocol, and what all formats share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from msgspec.structs import replace

from goldcall.dialogues import (
    MAX_REPLY,
    AssistantMessage,
    AssistantTurn,
    Reply,
    Request,
    Tool,
    ToolCalls,
    Turn,
)

from ..observation import Observation
from .examples import Example


class Format(Protocol):
    """How an observation becomes a request, and a reply becomes a turn. Subclass it to inherit the defaults."""

    name: str
    syntax: str
    """How the model is to write calls: a key of `SYNTAXES`, or `native` for the provider's tool calling."""
    source: str = ""
    """The template's text, if there is a template."""
    examples: Sequence[Example] = ()
    """The few-shot examples that it shows."""
    call_prefix: str = ""
    """A label that the prompt puts before calls. A grammar lets the model write it too."""
    reply_prefix: str = ""
    """The same for a message to the user."""
    constrainable: bool = True
    """Whether the grammar of its syntax describes its replies, so that `--constrain` can be used."""

    def request(self, observation: Observation) -> Request:
        """Build the request for the next turn."""

    def read(self, reply: Reply, observation: Observation) -> AssistantTurn:
        """Parse the turn in a reply."""

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        """The inverse of `read`: build the reply that parses as this turn."""


class FormatWrapper(Format):
    """Passes everything on to another format. A subclass overrides what it changes."""

    def __init__(self, inner: Format) -> None:
        self._inner = inner
        self.name, self.syntax, self.source, self.examples = inner.name, inner.syntax, inner.source, inner.examples
        self.call_prefix, self.reply_prefix = inner.call_prefix, inner.reply_prefix
        self.constrainable = inner.constrainable

    def request(self, observation: Observation) -> Request:
        return self._inner.request(observation)

    def read(self, reply: Reply, observation: Observation) -> AssistantTurn:
        return self._inner.read(reply, observation)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return self._inner.write(turn, observation)


class FixedRequestFormat(FormatWrapper):
    """Sends a request that a person wrote, and reads the reply as another format does."""

    def __init__(self, name: str, inner: Format, request: Request) -> None:
        super().__init__(inner)
        self.name, self._request = name, request

    def request(self, observation: Observation) -> Request:
        return self._request


class ToolsKey:
    """Tools as a cache key. Schemas cannot be hashed and are slow to compare, so this compares the objects' ids."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools, self._ids = tools, tuple(map(id, tools))

    def __hash__(self) -> int:
        return hash(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ToolsKey) and self._ids == other._ids


def is_overlong(reply: Reply) -> bool:
    """Whether the reply is longer than MAX_REPLY, and so must not be parsed."""
    calls = sum(len(call.id) + len(call.name) + len(call.arguments) for call in reply.calls)
    return len(reply.text) + len(reply.reasoning) + calls > MAX_REPLY


def claim_call_id(given: str, used: set[str]) -> str:
    """Return a call's id, and add it to `used`.

    One that is missing or taken is replaced by nine letters and digits, the only shape that Mistral accepts.
    """
    id_, number = given, len(used)
    while not id_ or id_ in used:
        id_, number = f"call{number:05d}", number + 1
    used.add(id_)
    return id_


def merge_assistant_turns(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Join consecutive assistant messages. One before a call becomes its thought, as a message would end the loop."""
    messages: list[AssistantMessage] = []
    for turn in (*turns, None):
        if isinstance(turn, AssistantMessage):
            messages.append(turn)
            continue
        if messages and isinstance(turn, ToolCalls):
            turn = replace(turn, thought=" ".join([*(message.text for message in messages), turn.thought]).strip())
        elif messages:
            yield AssistantMessage(" ".join(message.text for message in messages), messages[0].thought)
        messages = []
        if turn is not None:
            yield turn
