"""The Format protocol, and the table of syntaxes in which a call can be written as text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from goldcall.dialogues import MAX_REPLY, AssistantMessage, Call, ParseError, Reply, Request, Tool, ToolCalls, Turn

from ..observation import Observation
from . import bracket, json, react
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

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        """Parse the turn in a reply."""

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        """The inverse of `read`: build the reply that parses as this turn."""


class FixedRequestFormat(Format):
    """Sends a request that a person wrote, and reads the reply as another format does."""

    def __init__(self, name: str, inner: Format, request: Request) -> None:
        self.name, self.syntax, self.source, self.examples = name, inner.syntax, inner.source, inner.examples
        self.call_prefix, self.reply_prefix = inner.call_prefix, inner.reply_prefix
        self._inner, self._request = inner, request

    def request(self, observation: Observation) -> Request:
        return self._request

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        return self._inner.read(reply, observation)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return self._inner.write(turn, observation)


class ToolsKey:
    """Tools as a cache key. Schemas cannot be hashed and are slow to compare, so this compares the objects' ids."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools, self._ids = tools, tuple(map(id, tools))

    def __hash__(self) -> int:
        return hash(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ToolsKey) and self._ids == other._ids


class TextSyntax(NamedTuple):
    read: Callable[[str], ToolCalls | AssistantMessage | ParseError]
    write: Callable[[ToolCalls | AssistantMessage], str]
    stop_sequences: tuple[str, ...] = ()
    """These only save tokens: `read` stops at a hallucinated result whether or not the server honours them."""


SYNTAXES = {
    "react": TextSyntax(react.read, react.write, ("\nObservation:",)),
    "bracket": TextSyntax(bracket.read, bracket.write),
    "json": TextSyntax(json.read, json.write),
}
READERS = {name: syntax.read for name, syntax in SYNTAXES.items()}


def read_reply(syntax: str, reply: Reply) -> ToolCalls | AssistantMessage | ParseError:
    """Parse a reply's text. If the token limit left it unreadable, the limit is reported as the cause."""
    turn = READERS[syntax](reply.text)
    if reply.cut_off and isinstance(turn, ParseError):
        return replace(turn, cause="cut_off")
    if reply.cut_off and syntax == "react" and isinstance(turn, ToolCalls) and _lacks_input(turn.calls[-1], reply.text):
        return ParseError(reply.text, "The token limit cut the call off.", "cut_off", turn.calls[:-1])
    return turn


def _lacks_input(call: Call, text: str) -> bool:
    """An Action alone parses as a call without arguments, but in a cut-off reply they may have been still to come."""
    return not call.arguments and "}" not in text[text.rfind(call.name) :]


def is_overlong(reply: Reply) -> bool:
    """Whether the reply is longer than MAX_REPLY, and so must not be parsed."""
    calls = sum(len(call.id) + len(call.name) + len(call.arguments) for call in reply.calls)
    return len(reply.text) + len(reply.reasoning) + calls > MAX_REPLY


def merge_assistant_turns(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Join consecutive assistant messages. One before a call becomes its thought, as a message would end the loop."""
    messages: list[AssistantMessage] = []
    for turn in turns:
        if isinstance(turn, AssistantMessage):
            messages.append(turn)
            continue
        if messages and isinstance(turn, ToolCalls):
            turn = replace(turn, thought=" ".join([*(message.text for message in messages), turn.thought]).strip())
        elif messages:
            yield _join_messages(messages)
        messages = []
        yield turn
    if messages:
        yield _join_messages(messages)


def _join_messages(messages: list[AssistantMessage]) -> AssistantMessage:
    return AssistantMessage(" ".join(message.text for message in messages), messages[0].thought)
