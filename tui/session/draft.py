"""A prompt template that is being edited. Each change goes to a file at once, so no error or exit loses it."""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from typing import NamedTuple

import click

from goldcall.agent import estimate_tokens
from goldcall.dialogues import FileError, Request, UserError, read_text, write_atomically
from goldcall.runs.agents import make_format
from goldcall.step import observe
from goldcall.store import home

from .session import Session


class Preview(NamedTuple):
    request: Request
    tokens: int


class TemplateDraft:
    def __init__(self, session: Session) -> None:
        self.name, self.original = session.agent.format.name, session.agent.format.source
        if not self.original:
            raise UserError(f"The {self.name} format is the benchmark's own, and has no template. Try /format bracket.")
        self._settings, self._suite = session.settings, session.suite
        self._observation = observe(session.episode_before_selected(), session.suite)
        digest = hashlib.sha256(self.original.encode(errors="replace")).hexdigest()
        self.path = home() / "drafts" / f"{digest[:12]}.jinja"
        self.text = read_text(self.path) if self.path.exists() else self.original
        self.resumed = self.text != self.original
        """Whether it continues an edit that was left unused."""

    def write(self, text: str) -> None:
        self.text = text
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, text.encode(errors="replace"))
        except OSError as error:
            raise FileError(self.path, str(error.strerror)) from None

    def open_in_editor(self) -> None:
        """Open the written draft in `$VISUAL`, `$EDITOR` or the platform's default editor, and read it back."""
        try:
            click.edit(filename=str(self.path), editor=_windows_editor() if sys.platform == "win32" else None)
        except (click.ClickException, ValueError) as error:  # ValueError: the variable has an unclosed quote
            raise UserError(f"{error}. Set EDITOR to the editor that you use.") from None
        self.text = read_text(self.path)

    def preview(self, text: str = "") -> Preview:
        """Render the selected step's request with the draft, or with `text`. An error in it names its line."""
        request = make_format(self._settings, self._suite, text or self.text or " ").request(self._observation)
        return Preview(request, estimate_tokens(request))

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()


def _windows_editor() -> str | None:
    """click would drop the backslashes of an unquoted path, and would not find `code`, which is code.cmd."""
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    program, _, options = (command, "", "") if shutil.which(command) else command.partition(" ")
    return f'"{path}" {options}' if (path := shutil.which(program)) else None
