"""How a model is asked under BFCL's protocol: once, for all its calls, and with a reply that is read as a whole."""

import json
import re
from collections.abc import Mapping

from msgspec.structs import replace

from goldcall.agent import Format, Observation, Template, TextFormat, from_template, split_reasoning
from goldcall.dialogues import MAX_CALLS, AssistantMessage, Call, LiteralError, ParseError, Reply, Request, ToolCalls

from .building import described
from .entries import Entry
from .python_calls import read_calls, storable, write_calls

Turn = ToolCalls | AssistantMessage | ParseError

_ONCE = (
    "You answer only once, and no result will come back. If the request needs several calls, write them all now, "
    "one after another. If no API fits, or a required value is missing, make no call and say so."
)
_PROMPT = """\
You turn a user's request into calls to the functions below. You answer only once, so give every call that the \
request needs. If no function fits, or a required value is missing, say so and call nothing.

Write the calls as one Python list, with every argument named, and write nothing else:
[first_function(name=value, other_name=value), second_function(name=value)]

The functions, as JSON:
{functions}"""
_LIKE_A_CALL = re.compile(r"\w\(\s*+(?:\)|\w++\s*+=)")


def bare(syntax: str) -> Template:
    """A template that adds nothing to an entry's own messages."""
    comment = "{# BFCL sends an entry's own messages and nothing more, so this system block is empty. #}"
    return Template(f'{comment}\n{{% set syntax = "{syntax}" %}}\n\n{{% block system %}}\n{{% endblock %}}\n', syntax)


class PromptMode(Format):
    """The functions as BFCL defines them, in a system message, and a Python list of calls for an answer."""

    name = "paper"
    syntax = "bracket"
    call_prefix = "API-Request: "
    reply_prefix = "AI: "

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._entries, self._chat = entries, from_template("paper", bare("bracket"), examples=0)

    def request(self, observation: Observation) -> Request:
        offered = self._entries[observation.dialogue].functions if observation.dialogue in self._entries else []
        functions = [
            {"name": each.name, "description": described(each), "parameters": each.parameters} for each in offered
        ]
        prompt = _PROMPT.format(functions=json.dumps(functions, ensure_ascii=False))
        return self._chat.request(_told(observation, prompt))

    def read(self, reply: Reply, observation: Observation) -> Turn:
        return read_prompted(reply)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return Reply(write_calls(turn.calls) if isinstance(turn, ToolCalls) else turn.text)


class Text(TextFormat):
    """One of goldcall's text formats, whose model is told that it answers once."""

    def __init__(self, inner: TextFormat) -> None:
        self._inner, self.name, self.source, self.syntax = inner, inner.name, inner.source, inner.syntax

    def request(self, observation: Observation) -> Request:
        return self._inner.request(_told(observation, _ONCE))

    def read(self, reply: Reply, observation: Observation) -> Turn:
        return whole(self._inner.read(reply, observation))

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return self._inner.write(turn, observation)


class Native(Format):
    """Dots in names are sent as underscores, as BFCL sends them, and the calls get their own names back."""

    syntax = "native"

    def __init__(self, inner: Format) -> None:
        self._inner, self.name, self.source = inner, inner.name, inner.source

    def request(self, observation: Observation) -> Request:
        return self._inner.request(_undotted(observation))

    def read(self, reply: Reply, observation: Observation) -> Turn:
        names = {sent: name for name, sent in _sent_names(observation).items()}
        turn = self._inner.read(reply, _undotted(observation))
        return whole(_renamed(turn, names) if isinstance(turn, ToolCalls) else turn)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return self._inner.write(
            _renamed(turn, _sent_names(observation)) if isinstance(turn, ToolCalls) else turn, _undotted(observation)
        )


def answer_in(text: str) -> str:
    """Most servers set a model's reasoning apart, but some leave it before the answer."""
    return split_reasoning(text)[1] if text.lstrip().startswith("<think>") else text


def read_prompted(reply: Reply) -> Turn:
    text = answer_in(reply.text)
    try:
        calls = read_calls(text)
    except LiteralError as error:
        if _LIKE_A_CALL.search(text):
            return ParseError(reply.text, f"The reply is not one Python list of calls: {error}.")
        calls = []
    if calls:
        return whole(ToolCalls(tuple(Call(call.name, storable(call.arguments)) for call in calls)))
    return AssistantMessage(text.strip()) if text.strip() else ParseError(reply.text, "The answer is empty.", "empty")


def whole(turn: Turn) -> Turn:
    """Where a call cannot be read, those before it do not count either.

    The loop would take a flood of calls for no answer, which passes for irrelevance. Its beginning is as wrong.
    """
    if isinstance(turn, ParseError):
        return replace(turn, leading=())
    return replace(turn, calls=turn.calls[:MAX_CALLS]) if isinstance(turn, ToolCalls) else turn


def _told(observation: Observation, instructions: str) -> Observation:
    """An entry's own system message comes last."""
    return replace(observation, guidance="\n\n".join(filter(None, [instructions, observation.guidance])))


def _sent_names(observation: Observation) -> dict[str, str]:
    sent = {tool.name: tool.name.replace(".", "_") for tool in observation.tools}
    return sent if len({*sent.values()}) == len(sent) else {}


def _undotted(observation: Observation) -> Observation:
    names = _sent_names(observation)
    return replace(
        observation,
        tools=tuple(
            replace(tool, name=names[tool.name]) if "." in tool.name and names else tool for tool in observation.tools
        ),
        history=tuple(_renamed(turn, names) if isinstance(turn, ToolCalls) else turn for turn in observation.history),
    )


def _renamed(turn: ToolCalls, names: Mapping[str, str]) -> ToolCalls:
    return replace(turn, calls=tuple(replace(call, name=names.get(call.name, call.name)) for call in turn.calls))
