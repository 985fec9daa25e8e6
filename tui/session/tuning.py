"""Tuning a prompt: the template that is being edited, and /try, which shows what a change fixes and regresses."""

import asyncio
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import click

from goldcall.agent import ModelError, estimate_tokens
from goldcall.dialogues import Attempt, Episode, FileError, Request, UserError, read_text, write_atomically
from goldcall.runs.agents import make_format
from goldcall.step import observe
from goldcall.store import home

from .branches import Branch
from .edits import rewind
from .session import Session

if TYPE_CHECKING:
    from .browser import RunBrowser


class Preview(NamedTuple):
    request: Request
    tokens: int


class TemplateDraft:
    """A prompt template being edited. Each change goes to a file at once, so no error or exit loses it."""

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


# /try: ask again for steps that failed and for some that passed

_CONCURRENCY = 4


class Retry(NamedTuple):
    before: Attempt
    after: Attempt | None
    """None if the request failed."""


class _Candidate(NamedTuple):
    status: str
    load: Callable[[], Episode]
    """Returns the episode that ends in this step. A stored one is read only if it is sampled."""


def sample_steps(session: Session, count: int) -> list[Episode]:
    """Pick up to `count` failed steps and half as many that passed, each as the episode that ends in it."""
    if session.live_calls and session.settings.mode == "free":
        raise UserError("Trying many steps at once would mix their live calls. Use /retry, or /mode teacher.")
    candidates = _stored_steps(session.browser) if session.browser else _session_steps(session)
    failed = _sample_evenly([step for step in candidates if step.status == "wrong"], count)
    passed = _sample_evenly([step for step in candidates if step.status == "right"], max(1, count // 2))
    if not failed and not passed:
        raise UserError("There is no step by another model or format to compare with. Take some, or open /runs.")
    return [step.load() for step in (*failed, *passed)]


async def retry_last_steps(session: Session, episodes: Sequence[Episode], results: list[Retry]) -> None:
    """Each reply is stored as a branch and appended to `results` as it arrives, so cancelling loses none."""
    queue = iter(episodes)

    def show_progress() -> None:
        done, total = len(results), len(episodes)
        session.frontend.show_progress(f"Trying {session.agent.format.name}: {done}/{total}", done, total)

    async def work() -> None:
        for episode in queue:
            try:
                branch = Branch(await session.request_step(rewind(episode, -1), stream=False))
            except ModelError:
                results.append(Retry(episode.attempts[-1], None))
            else:
                session.branches.insert(0, branch)
                session.writer.write_branch(branch)
                results.append(Retry(episode.attempts[-1], branch.episode.attempts[-1]))
            show_progress()

    show_progress()
    await session.load_model()
    workers = [asyncio.ensure_future(work()) for _ in range(_CONCURRENCY)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()


def _stored_steps(browser: "RunBrowser") -> list[_Candidate]:
    """The run's first attempt at each step."""

    def load(position: int) -> Episode:
        branch, index = browser.locate_step(position)
        return rewind(branch.episode, index + 1)

    candidates: dict[tuple[str, str, int], _Candidate] = {}
    for position, step in enumerate(browser.steps):
        candidates.setdefault((step.dialogue, step.mode, step.step), _Candidate(step.status, partial(load, position)))
    return list(candidates.values())


def _session_steps(session: Session) -> list[_Candidate]:
    """The latest attempt at each step by another model or format than the current ones."""
    candidates = {}
    for episode in (branch.episode for branch in session.branches_by_age):
        for index, attempt in enumerate(episode.attempts):
            if not episode.edited and not session.is_by_current_agent(attempt):
                candidate = _Candidate(attempt.verdict.status, partial(rewind, episode, index + 1))
                candidates[attempt.dialogue, episode.mode, attempt.step] = candidate
    return list(candidates.values())


def _sample_evenly(candidates: list[_Candidate], count: int) -> list[_Candidate]:
    count = min(count, len(candidates))
    return [candidates[number * len(candidates) // count] for number in range(count)]
