"""The ways of writing a call as text, by the names that templates give them."""

from collections.abc import Callable
from typing import NamedTuple

from goldcall.dialogues import AssistantMessage, ParseError, ToolCalls

from . import bracket, json_calls, react


class TextSyntax(NamedTuple):
    read: Callable[[str], ToolCalls | AssistantMessage | ParseError]
    write: Callable[[ToolCalls | AssistantMessage], str]
    stops: tuple[str, ...] = ()
    """Only to save tokens: `read` cuts at an invented result whether or not the model obeys."""


SYNTAXES = {
    "react": TextSyntax(react.read, react.write, ("\nObservation:",)),
    "bracket": TextSyntax(bracket.read, bracket.write),
    "json": TextSyntax(json_calls.read, json_calls.write),
}
READERS = {name: syntax.read for name, syntax in SYNTAXES.items()}
