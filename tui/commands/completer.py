"""Completion of commands and their arguments, for the line shell's prompt and the TUI's input."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from goldcall.apis import describe_tool
from goldcall.dialogues import UserError, printable

from ..session.frontend import Choice, filter_choices
from ..session.session import Session
from .inspection import tool_choices
from .options import value_choices
from .table import COMMANDS

_MAX_LENGTH = 2000  # a longer line was pasted, and the patterns would stall on it
_STRING = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_PARTIAL_NAME = re.compile(r"(?:^|,)\s*(\w*)$")


class CommandCompleter(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        text = document.text_before_cursor.lstrip()
        if not text.startswith("/") or len(text) > _MAX_LENGTH:
            return
        name, space, argument = text[1:].partition(" ")
        if not space:
            yield from _complete(name, [Choice(command.name, command.help) for command in COMMANDS.values()])
        elif name == "call":
            yield from self._complete_call(argument.lstrip(" ["))
        elif name == "edit" and argument.startswith("call "):
            yield from self._complete_call(argument.removeprefix("call ").lstrip(" ["))
        elif name == "set" and " " in argument:
            key, _, value = argument.partition(" ")
            with suppress(UserError):
                yield from _complete(value, value_choices(self._session, key))
        elif name in COMMANDS and (choices := COMMANDS[name].choices):
            word = argument.rpartition(" ")[2]
            if name == "retry" or word == argument:  # only /retry completes more than one word
                with suppress(UserError):  # the command itself will say what is wrong
                    yield from _complete(word, choices(self._session))

    def _complete_call(self, text: str) -> Iterator[Completion]:
        """Complete a tool's name, or the name of its next argument."""
        dialogue = self._session.episode.dialogue
        name, bracket, arguments = text.partition("(")
        if not bracket:
            available_first = sorted(tool_choices(self._session), key=lambda tool: tool.value not in dialogue.tools)
            yield from _complete(name, available_first, "(")
            return
        api = self._session.suite.toolset(dialogue).apis.get(name.strip())
        code = _STRING.sub("0", arguments)
        in_string = "'" in code or '"' in code
        in_brackets = code.count("[") + code.count("{") > code.count("]") + code.count("}")
        if api and not in_string and not in_brackets and (partial_name := _PARTIAL_NAME.search(code)):
            given = re.findall(r"(\w+)\s*=", code)
            remaining = [
                Choice(parameter, f"{field['type']}: {field['description']}")
                for parameter, field in describe_tool(api.tool)["input_parameters"].items()
                if parameter not in given
            ]
            yield from _complete(partial_name[1], remaining, "=")


def _complete(typed: str, choices: Sequence[Choice], suffix: str = "") -> Iterator[Completion]:
    """Match on the values alone. The details are only shown."""
    details = {choice.value: choice.detail for choice in choices}
    for choice in filter_choices(typed, [Choice(value) for value in details]):
        value, detail = printable(choice.value), printable(" ".join(details[choice.value].split()))
        yield Completion(value + suffix, -len(typed), display=value, display_meta=detail)
