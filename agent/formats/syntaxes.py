"""The table of text syntaxes, and the recovery of calls that were not made in the way that the format asks for."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import (
    NAME_PATTERN,
    UNREADABLE_CALL,
    AssistantMessage,
    AssistantTurn,
    ParseError,
    Reply,
    Tool,
    ToolCalls,
    has_call_marker,
    lazy_regex,
    read_model_calls,
    split_reasoning,
)

from . import bracket, json, react
from .parse import OTHER_SYNTAX, is_only_thought

_NAME = f"(?P<name>{NAME_PATTERN})"
_LEAD_IN = lazy_regex(r"(?:Thought:.*+)?\s*+(?:```\w*+\s*+)?")
_FENCED = lazy_regex(r"```.*?```", re.DOTALL)
_SERVER_PARSER = "the server's tool parser is off or wrong"


class TextSyntax(NamedTuple):
    read: Callable[[str], AssistantTurn]
    write: Callable[[ToolCalls | AssistantMessage], str]
    opening: str
    """The pattern by which a call is recognized where another syntax was asked for."""
    stop_sequences: tuple[str, ...] = ()
    """These only save tokens: `read` stops at a hallucinated result whether or not the server honours them."""


_JSON_OPENING = (
    r'(?:\[\s*+)?\{\s*+(?:"type": *+"function",\s*+)?(?:"function": *+\{\s*+)?'
    rf'"name": *+"{_NAME}",\s*+"(?:arguments|parameters|args)"'
)
SYNTAXES = {
    "react": TextSyntax(react.read, react.write, rf"Action: *+{_NAME}\s*+Action Input:", ("\nObservation:",)),
    "bracket": TextSyntax(bracket.read, bracket.write, rf"\[{_NAME}\(\s*+(?:\)|{NAME_PATTERN}\s*+=)"),
    "json": TextSyntax(json.read, json.write, _JSON_OPENING),
}
READERS = {name: syntax.read for name, syntax in SYNTAXES.items()}
_OPENINGS = {name: lazy_regex(rf"^[ \t]*+{syntax.opening}", re.MULTILINE) for name, syntax in SYNTAXES.items()}


def read_reply(syntax: str, reply: Reply) -> AssistantTurn:
    """Parse a reply's text. If the token limit left it unreadable, the limit is reported as the cause."""
    turn = READERS[syntax](reply.text)
    if reply.cut_off and isinstance(turn, ParseError):
        return replace(turn, cause="cut_off")
    if reply.cut_off and isinstance(turn, AssistantMessage) and is_only_thought(reply.text):
        return ParseError(reply.text, "The token limit came before any answer.", "cut_off")
    if reply.cut_off and syntax == "react" and isinstance(turn, ToolCalls):
        # An Action alone parses as a call without arguments, but here they may have been still to come.
        last = turn.calls[-1]
        if not last.arguments and "}" not in reply.text[reply.text.rfind(last.name) :]:
            return ParseError(reply.text, "The token limit cut the call off.", "cut_off", turn.calls[:-1])
    return turn


def escape_calls(text: str) -> str:
    """Alter a message so that no call that it quotes, in any syntax, is taken for one that it makes."""
    for write in (bracket.write, json.write):  # these also escape ReAct's labels
        text = write(AssistantMessage(text))
    return text


def find_unmarked_syntax(text: str, tools: Mapping[str, Tool]) -> str | None:
    """The text syntax of a call that opens a line.

    One in a fence may be an example, so it must also open the text or name an available tool.
    """
    lead_in = _LEAD_IN.match(text)
    assert lead_in
    unfenced = _FENCED.sub("", text)
    for syntax, opening in _OPENINGS.items():
        calls = opening.finditer(text)
        if opening.search(unfenced) or any(call.start() <= lead_in.end() or call["name"] in tools for call in calls):
            return syntax
    return None


def recover_calls(reply: Reply, tools: Mapping[str, Tool]) -> ToolCalls | ParseError | None:
    """Read the calls that a server left in the text of a native reply, or return None if it attempts none."""
    turn = read_model_calls(reply.text, tools) or _read_unmarked_calls(reply, tools)
    if isinstance(turn, ParseError) and reply.cut_off:
        return replace(turn, cause="cut_off")
    return replace(turn, recovered=True) if isinstance(turn, ToolCalls) else turn


def _read_unmarked_calls(reply: Reply, tools: Mapping[str, Tool]) -> ToolCalls | ParseError | None:
    text = split_reasoning(reply.text)[1]
    if has_call_marker(text):  # it was not read as a call, so the reply is about calls
        return None
    attempted = find_unmarked_syntax(text, tools)
    for syntax in [attempted] if attempted else READERS:
        turn = read_reply(syntax, reply)
        if isinstance(turn, ToolCalls) and (attempted or any(call.name in tools for call in turn.calls)):
            return turn
        if isinstance(turn, ParseError) and attempted:  # its reason would ask for the text syntax
            return replace(turn, reason=f"{UNREADABLE_CALL}.")
    return None


def recovery_note(turn: AssistantTurn) -> str | None:
    """What a run's summary says of a call that was not made in the way asked for."""
    if isinstance(turn, ToolCalls) and turn.recovered:
        return f"A native call was recovered from the text; {_SERVER_PARSER}"
    if isinstance(turn, ParseError) and turn.reason.startswith(UNREADABLE_CALL):
        return f"A native call was left in the text and cannot be read; either the model broke it, or {_SERVER_PARSER}"
    if isinstance(turn, ParseError) and turn.reason.startswith(OTHER_SYNTAX):
        return "A call was written in another syntax than the format's; --format native reads a model's own"
    return None
