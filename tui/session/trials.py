"""A trial of an edit: asking again for steps that failed, and for some that passed."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from goldcall.agent import ModelError
from goldcall.dialogues import Attempt, Episode, UserError
from goldcall.reports.display import format_count
from goldcall.selection import sample_evenly
from goldcall.step import observe

from .branches import Branch
from .browser import RunBrowser
from .edits import is_edited, rewind
from .session import Session
from .steps import request_step

TRIAL_SIZE = 10
_CONCURRENCY = 4
_OUTCOMES = {
    ("wrong", "right"): "fixed",
    ("right", "wrong"): "regressed",
    ("wrong", "wrong"): "still wrong",
    ("right", "right"): "still right",
}
OUTCOMES = (*_OUTCOMES.values(), "no longer scored", "no answer")

_StepKey = tuple[str, int, int]
"""A dialogue, a step and a repeat."""


class Retry(NamedTuple):
    before: Attempt
    after: Attempt | None
    """None if the request failed."""
    branch: Branch
    """It ends in `after`, or else in `before`. It joins the session's branches only when it is opened."""

    @property
    def label(self) -> str:
        return f"{self.before.dialogue}#{self.before.step + 1}"

    @property
    def outcome(self) -> str:
        if self.after is None:
            return "no answer"
        return _OUTCOMES.get((self.before.verdict.status, self.after.verdict.status), "no longer scored")


@dataclass
class Trial:
    failing: int
    """How many wrong steps the sample was drawn from."""
    passing: int
    rows: list[Retry] = field(default_factory=list)
    error: str = ""
    """Why the last request without an answer failed."""

    @property
    def counts(self) -> str:
        outcomes = [row.outcome for row in self.rows]
        return ", ".join(f"{outcomes.count(name)} {name}" for name in dict.fromkeys([*_OUTCOMES.values(), *outcomes]))

    @property
    def sample_note(self) -> str:
        statuses = [row.before.verdict.status for row in self.rows if row.after]
        wrong, right = statuses.count("wrong"), statuses.count("right")
        sample = f"Tried on {wrong} of {format_count(self.failing, 'wrong step')} and {right} of {self.passing} right"
        if not right:
            return f"{sample}, so it cannot show a regression."
        if right == self.passing or any(row.outcome == "regressed" for row in self.rows):
            return f"{sample}. The steps were chosen by their verdicts, so this is no score."
        bound = 1 - 0.05 ** (1 / right)  # the one-sided 95% limit after no events
        return f"{sample}. So small a sample could miss regressions in up to {bound:.0%} of the right steps."


class _Candidate(NamedTuple):
    key: _StepKey
    status: str
    load: Callable[[], Episode]
    """Returns the episode that ends in this step. A stored one is read only if it is sampled."""


async def run_trial(session: Session, steps: Collection[_StepKey] | None = None, size: int = TRIAL_SIZE) -> Trial:
    """Ask again for up to `size` wrong steps, from among `steps` if given, and for half as many right ones."""
    if session.live_calls and session.settings.mode == "free":
        raise UserError("Trying many steps at once would mix their live calls. Use /retry, or /mode teacher.")
    async with session.exclusive_job():
        candidates = _stored_steps(session.browser) if session.browser else _session_steps(session)
        wanted = None if steps is None else set(steps)
        failing = _one_per_step([step for step in candidates if wanted is None or step.key in wanted], "wrong")
        unsteady = {step.key[:2] for step in candidates if step.status == "wrong"}
        passing = _one_per_step([step for step in candidates if step.key[:2] not in unsteady], "right")
        if not failing and not passing:
            raise UserError("There is no step by another model or prompt to compare with. Take some, or open /runs.")
        sample = [*sample_evenly(failing, size), *sample_evenly(passing, max(1, size // 2))]
        trial = Trial(len(failing), len(passing))
        try:
            await _retry_last_steps(session, [step.load() for step in sample], trial)
        except asyncio.CancelledError:
            session.frontend.show_message(f"Stopped with {trial.counts}.")
            raise
        finally:
            session.frontend.show_progress("")
    trial.rows.sort(key=lambda row: (OUTCOMES.index(row.outcome), row.before.dialogue, row.before.step))
    return trial


async def _retry_last_steps(session: Session, episodes: Sequence[Episode], trial: Trial) -> None:
    """Each reply is stored and added to the trial as it arrives, so cancelling loses none."""
    queue = iter(episodes)

    def show_progress() -> None:
        done, total = len(trial.rows), len(episodes)
        session.frontend.show_progress(f"Trying {session.agent.format.name}: {done}/{total}", done, total)

    async def work() -> None:
        for episode in queue:
            try:
                after = await request_step(session, rewind(episode, -1), stream=False)
            except ModelError as error:
                trial.error = str(error)
                trial.rows.append(Retry(episode.attempts[-1], None, Branch(episode, trial=True)))
            else:
                branch = Branch(replace(after, edited=is_edited(after, session.suite)), trial=True)
                session.writer.write_branch(branch)
                trial.rows.append(Retry(episode.attempts[-1], after.attempts[-1], branch))
            show_progress()

    show_progress()
    await session.load_model()
    workers = [asyncio.ensure_future(work()) for _ in range(_CONCURRENCY)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()


def _one_per_step(candidates: Sequence[_Candidate], status: str) -> list[_Candidate]:
    """The repeats of a step would only ask the same thing again."""
    chosen: dict[tuple[str, int], _Candidate] = {}
    for candidate in candidates:
        if candidate.status == status:
            chosen.setdefault(candidate.key[:2], candidate)
    return list(chosen.values())


def _stored_steps(browser: RunBrowser) -> list[_Candidate]:
    def load(position: int) -> Episode:
        branch, index = browser.locate_step(position)
        return rewind(branch.episode, index + 1)

    return [
        _Candidate((step.dialogue, step.step, step.repeat), step.status, partial(load, position))
        for position, step in enumerate(browser.steps)
    ]


def _session_steps(session: Session) -> list[_Candidate]:
    """The latest attempt at each step that the present model and prompt did not make."""
    candidates = {}
    for episode in (branch.episode for branch in session.branches_by_age if not branch.trial):
        for index, attempt in enumerate(episode.attempts):
            if not episode.edited and not _would_repeat(session, rewind(episode, index), attempt):
                key = (attempt.dialogue, attempt.step, 0)
                candidates[key] = _Candidate(key, attempt.verdict.status, partial(rewind, episode, index + 1))
    return list(candidates.values())


def _would_repeat(session: Session, episode: Episode, attempt: Attempt) -> bool:
    """Other examples, other sampling and a reloaded file all leave the format's name as it was."""
    if (attempt.model, attempt.format) != (session.agent.model.name, session.agent.format.name):
        return False
    return session.agent.request(observe(episode, session.suite)) == attempt.request
