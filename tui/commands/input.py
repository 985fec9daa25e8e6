"""Completion and history, for the line shell's prompt and the TUI's input alike."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from goldcall.agent import redact_secrets
from goldcall.apis import describe_tool
from goldcall.dialogues import UserError, printable, redact_text
from goldcall.store import home

from ..session.frontend import Choice, filter_choices
from ..session.session import Session
from .inspection import api_choices
from .settings import value_choices
from .table import COMMANDS

_MAX_LENGTH = 2000  # a longer line was pasted, and the patterns would stall on it
_STRING = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_PARTIAL_NAME = re.compile(r"(?:^|,)\s*(\w*)$")
_TAKES_SETTINGS = ("set", "suite")
# It errs towards hiding, since a setting's name may be misspelt and its value still be a key.
_MAY_HOLD_SECRET = re.compile(r"head|key|token(?!s)|secret|pass|auth|credential|cookie|mcp:|://\S*[?@]", re.I)
_PARAM = re.compile(r"[-\s]*params?\s", re.I)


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
        elif name in COMMANDS and (name == "retry" or " " not in argument):  # only /retry completes a second word
            with suppress(UserError):  # the command itself will say what is wrong
                yield from _complete(argument.rpartition(" ")[2], COMMANDS[name].choices(self._session))

    def _complete_call(self, text: str) -> Iterator[Completion]:
        """Complete a tool's name, or the name of its next argument."""
        dialogue = self._session.episode.dialogue
        name, bracket, arguments = text.partition("(")
        if not bracket:
            available_first = sorted(api_choices(self._session), key=lambda tool: tool.value not in dialogue.tools)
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


# History


def hide_settings(line: str) -> str:
    """The line without the values that it gives to /set, /suite or a mistyped command, if one may be a secret."""
    name, _, argument = line.strip().partition(" ")
    if not name.startswith("/") or (name[1:].lower() in COMMANDS and name[1:].lower() not in _TAKES_SETTINGS):
        return line
    may_be_header = "=" in argument and not _PARAM.match(argument)
    if may_be_header or _MAY_HOLD_SECRET.search(argument) or redact_secrets(argument) != argument:
        key = re.match(r"\s*[a-z_-]{1,20}\s|", argument)
        assert key
        return f"{name} {key[0].lstrip()}[hidden]"
    return line


class CommandHistory(FileHistory):
    """A line is recalled as typed in this session, and without its secrets in later ones.

    With an unusable home folder, the history lasts only for the session.
    """

    def __init__(self) -> None:
        super().__init__(home() / "history")
        self._lines: list[str] | None = None

    def lines(self) -> list[str]:
        """The oldest first."""
        if self._lines is None:
            self._lines = list(self.load_history_strings())[::-1]
        return self._lines

    def add(self, line: str) -> None:
        if line.strip() and self.lines()[-1:] != [line]:
            self.lines().append(line)
            self.store_string(line)

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return super().load_history_strings()
        return ()

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            home().mkdir(parents=True, exist_ok=True)
            super().store_string(redact_secrets(redact_text(hide_settings(string))))
