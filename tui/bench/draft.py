"""A template being edited. Each edit goes to a file at once, so that no error or exit loses it."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

from goldcall.agent import Observation, estimate_tokens, finished, observe
from goldcall.agents import make_format
from goldcall.dialogues import Episode, FileError, Request, UserError, read_text, write_atomically
from goldcall.store import home

from .editing import first
from .workbench import Workbench


class Preview(NamedTuple):
    request: Request
    tokens: int


class Draft:
    def __init__(self, bench: Workbench) -> None:
        self.name, self.original = bench.agent.format.name, bench.agent.format.source
        if not self.original:
            raise UserError(f"The {self.name} format is the benchmark's own, and has no template. Try /format bracket.")
        self._settings, self._suite = bench.settings, bench.suite
        self._view: Observation = observe(asked(bench), bench.suite)
        self.path = (
            home() / "drafts" / f"{hashlib.sha256(self.original.encode(errors='replace')).hexdigest()[:12]}.jinja"
        )
        self.resumed = self.path.exists() and read_text(self.path) != self.original
        self.text = read_text(self.path) if self.resumed else self.original

    def write(self, text: str) -> None:
        self.text = text
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, text.encode(errors="replace"))
        except OSError as error:
            raise FileError(self.path, str(error.strerror)) from None

    def reload(self) -> None:
        self.text = read_text(self.path)

    def preview(self, text: str = "") -> Preview:
        """The request that the draft, or `text`, gives for the selected step. A fault raises an error with its line."""
        request = make_format(self._settings, self._suite, text or self.text or " ").request(self._view)
        return Preview(request, estimate_tokens(request))

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()


def asked(bench: Workbench) -> Episode:
    """The episode as it stood when the selected step was asked for or, before any step, as it stands."""
    episode = bench.episode
    if episode.attempts:
        return first(episode, bench.selected)
    if finished(episode):
        raise UserError("This dialogue has no step to ask for.")
    return episode
