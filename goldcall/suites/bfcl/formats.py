"""The prompt formats under BFCL's protocol: the model is asked once for all its calls, and its reply counts whole."""

import json
import re
from collections.abc import Mapping

from msgspec.structs import replace

from goldcall.agent import Format, Observation, Template, TextFormat, from_template
from goldcall.dialogues import (
    MAX_CALLS,
    REASONING_TAG,
    AssistantMessage,
    AssistantTurn,
    Call,
    LiteralError,
    ParseError,
    Reply,
    Request,
    ToolCalls,
    split_reasoning,
)

from .dataset import BfclEntry
from .python_calls import parse_python_calls, to_json_value, write_python_calls

_SINGLE_REPLY_INSTRUCTIONS = (
    "You answer only once, and no result will come back. If the request needs several calls, write them all now, "
    "one after another. If no API fits, or a required value is missing, make no call and say so."
)
_PROMPT_MODE_INSTRUCTIONS = """\
You turn a user's request into calls to the functions below. You answer only once, so give every call that the \
request needs. If no function fits, or a required value is missing, say so and call nothing.

Write the calls as one Python list, with every argument named, and write nothing else:
[first_function(name=value, other_name=value), second_function(name=value)]

The functions, as JSON:
{functions}"""
_LOOKS_LIKE_CALL = re.compile(r"\w\(\s*+(?:\)|\w++\s*+=)")


class PromptModeFormat(Format):
    """`--format paper`, BFCL's prompt mode: the functions go in a system message, and the reply is a Python list."""

    name = "paper"
    syntax = "bracket"
    constrainable = False  # the bracket grammar does not describe a Python list

    def __init__(self, entries: Mapping[str, BfclEntry]) -> None:
        self._entries = entries
        self._chat = from_template("paper", _empty_template("bracket"), examples=0)

    def request(self, observation: Observation) -> Request:
        entry = self._entries.get(observation.dialogue)
        functions = [
            {"name": function.name, "description": function.full_description, "parameters": function.parameters}
            for function in (entry.functions if entry else ())
        ]
        instructions = _PROMPT_MODE_INSTRUCTIONS.format(functions=json.dumps(functions, ensure_ascii=False))
        return self._chat.request(_add_instructions(observation, instructions))

    def read(self, reply: Reply, observation: Observation) -> AssistantTurn:
        return parse_prompt_mode_reply(reply.text)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return Reply(write_python_calls(turn.calls) if isinstance(turn, ToolCalls) else turn.text)


def parse_prompt_mode_reply(raw_text: str) -> AssistantTurn:
    text = strip_reasoning(raw_text)
    try:
        calls = parse_python_calls(text)
    except LiteralError as error:
        if _LOOKS_LIKE_CALL.search(text):
            return ParseError(raw_text, f"The reply is not one Python list of calls: {error}.")
        calls = []
    if calls:
        return as_whole_reply(ToolCalls(tuple(Call(call.name, to_json_value(call.arguments)) for call in calls)))
    return AssistantMessage(text.strip()) if text.strip() else ParseError(raw_text, "The answer is empty.", "empty")


def strip_reasoning(text: str) -> str:
    """Most servers return a model's reasoning separately, but some leave it before the answer."""
    return split_reasoning(text)[1] if re.match(REASONING_TAG, text.lstrip()) else text


def as_whole_reply(turn: AssistantTurn) -> AssistantTurn:
    """Keep the loop from changing what BFCL would make of a reply.

    If one call cannot be parsed, those before it do not count either. And the loop would turn more than `MAX_CALLS`
    calls into a parse error, which passes where no call is expected; the first `MAX_CALLS` get the verdict of all.
    """
    if isinstance(turn, ParseError):
        return replace(turn, leading=())
    return replace(turn, calls=turn.calls[:MAX_CALLS]) if isinstance(turn, ToolCalls) else turn


def adapt_format(format: Format) -> Format:
    """One of goldcall's formats, under BFCL's protocol."""
    if isinstance(format, TextFormat):
        return _SingleReplyFormat(format)
    if format.name == "native":  # the built-in template; a user's own is kept
        format = from_template(format.name, _empty_template("native"), examples=0)
    return _UnderscoredNativeFormat(format)


class _SingleReplyFormat(TextFormat):
    """A text format that tells the model that it answers only once."""

    def __init__(self, inner: TextFormat) -> None:
        self._inner, self.name, self.source, self.syntax = inner, inner.name, inner.source, inner.syntax
        self.examples = inner.examples

    def request(self, observation: Observation) -> Request:
        return self._inner.request(_add_instructions(observation, _SINGLE_REPLY_INSTRUCTIONS))

    def read(self, reply: Reply, observation: Observation) -> AssistantTurn:
        return as_whole_reply(self._inner.read(reply, observation))

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        return self._inner.write(turn, observation)


class _UnderscoredNativeFormat(Format):
    """Native tool calling. As in BFCL, dots in function names are sent as underscores, and restored in the calls."""

    syntax = "native"

    def __init__(self, inner: Format) -> None:
        self._inner, self.name, self.source, self.examples = inner, inner.name, inner.source, inner.examples

    def request(self, observation: Observation) -> Request:
        return self._inner.request(_with_sent_names(observation))

    def read(self, reply: Reply, observation: Observation) -> AssistantTurn:
        turn = self._inner.read(reply, _with_sent_names(observation))
        if isinstance(turn, ToolCalls):
            turn = rename_calls(turn, {sent: name for name, sent in _sent_names(observation).items()})
        return as_whole_reply(turn)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        if isinstance(turn, ToolCalls):
            turn = rename_calls(turn, _sent_names(observation))
        return self._inner.write(turn, _with_sent_names(observation))


def _empty_template(syntax: str) -> Template:
    """A template that adds nothing to an entry's own messages."""
    comment = "{# BFCL sends an entry's own messages and nothing more, so this system block is empty. #}"
    return Template(f'{comment}\n{{% set syntax = "{syntax}" %}}\n\n{{% block system %}}\n{{% endblock %}}\n', syntax)


def _add_instructions(observation: Observation, instructions: str) -> Observation:
    """They go before the entry's own system message."""
    return replace(observation, guidance="\n\n".join(filter(None, [instructions, observation.guidance])))


def _sent_names(observation: Observation) -> dict[str, str]:
    """The name that is sent for each tool. It is empty, so that none is renamed, if two would get the same."""
    sent = {tool.name: tool.name.replace(".", "_") for tool in observation.tools}
    return sent if len(set(sent.values())) == len(sent) else {}


def _with_sent_names(observation: Observation) -> Observation:
    names = _sent_names(observation)
    tools = (replace(tool, name=names[tool.name]) if names and "." in tool.name else tool for tool in observation.tools)
    history = (rename_calls(turn, names) if isinstance(turn, ToolCalls) else turn for turn in observation.history)
    return replace(observation, tools=tuple(tools), history=tuple(history))


def rename_calls(turn: ToolCalls, names: Mapping[str, str]) -> ToolCalls:
    return replace(turn, calls=tuple(replace(call, name=names.get(call.name, call.name)) for call in turn.calls))
