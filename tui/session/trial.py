"""/try: ask again for steps that failed and for some that passed, to see what a change fixes and what it regresses."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from goldcall.agent import ModelError
from goldcall.dialogues import Attempt, Episode, UserError

from .branches import Branch
from .edits import rewind
from .session import Session

if TYPE_CHECKING:
    from .browser import RunBrowser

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
