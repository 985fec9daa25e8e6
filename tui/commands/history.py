"""The lines that were typed, in one file that the TUI and the line shell share."""

import re
from collections.abc import Iterable
from contextlib import suppress

from prompt_toolkit.history import FileHistory

from goldcall.agent import redact_secrets
from goldcall.dialogues import redact_text
from goldcall.store import home

from .table import COMMANDS

_TAKES_SETTINGS = ("set", "suite")
# It errs towards hiding, since a setting's name may be misspelt and its value still be a key.
_MAY_HOLD_SECRET = re.compile(r"head|key|token(?!s)|secret|pass|auth|credential|cookie|mcp:|://\S*[?@]", re.I)
_PARAM = re.compile(r"[-\s]*params?\s", re.I)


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
