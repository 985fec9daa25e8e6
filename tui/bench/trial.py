"""Asking again for steps that failed, and for some that passed, to see what a change mends and breaks."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from goldcall.agent import ModelError
from goldcall.dialogues import Attempt, Episode, UserError

from .asking import ask
from .editing import first
from .session import Line
from .workbench import Workbench

T = TypeVar("T")
_AT_ONCE = 4


class Retried(NamedTuple):
    before: Attempt
    after: Attempt | None
    """None if the model gave no answer."""


class _Step(NamedTuple):
    status: str
    episode: Callable[[], Episode]
    """Up to and including the step. A stored one is read only if it is chosen."""


def choose(bench: Workbench, most: int) -> list[Episode]:
    """Up to `most` failed steps and half as many that passed, each as an episode that ends in it."""
    if bench.live_calls and bench.settings.mode == "free":
        raise UserError("Trying many steps at once would mix their live calls. Use /retry, or /mode teacher.")
    steps = _from_run(bench) if bench.browser else _from_session(bench)
    failed = _spread([step for step in steps if step.status == "wrong"], most)
    passed = _spread([step for step in steps if step.status == "right"], max(1, most // 2))
    if not failed and not passed:
        raise UserError("There is no step by another model or format to compare with. Take some, or open /runs.")
    return [step.episode() for step in (*failed, *passed)]


async def retry_all(bench: Workbench, episodes: Sequence[Episode], done: list[Retried]) -> None:
    """Each answer is stored as a branch and added to `done` as it comes, so stopping half-way loses none."""
    waiting = iter(episodes)

    async def work() -> None:
        for episode in waiting:
            try:
                line = Line(await ask(bench, first(episode, -1), live=False))
            except ModelError:
                done.append(Retried(episode.attempts[-1], None))
            else:
                bench.lines.insert(0, line)
                bench.session.keep(line)
                done.append(Retried(episode.attempts[-1], line.episode.attempts[-1]))
            bench.front.progress(
                f"Trying {bench.agent.format.name}: {len(done)}/{len(episodes)}", len(done), len(episodes)
            )

    await bench.warm_up()
    workers = [asyncio.ensure_future(work()) for _ in range(_AT_ONCE)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()


def _from_run(bench: Workbench) -> list[_Step]:
    browser = bench.browser
    assert browser

    def read(place: int) -> Episode:
        key, index = browser.steps[place]
        return first(browser.episode(key), index + 1)

    places: dict[object, int] = {}
    for place in range(len(browser.steps)):
        glance = browser.glance(place)
        places.setdefault((glance.dialogue, glance.mode, glance.step), place)
    return [_Step(browser.glance(place).status, partial(read, place)) for place in places.values()]


def _from_session(bench: Workbench) -> list[_Step]:
    """For each step, the latest attempt that was not made the way it would be now."""
    now = (bench.agent.model.name, bench.agent.format.name)
    steps = {
        (attempt.dialogue, line.episode.mode, attempt.step): _Step(
            attempt.verdict.status, partial(first, line.episode, index + 1)
        )
        for line in sorted(bench.lines, key=lambda line: line.born)
        for index, attempt in enumerate(line.episode.attempts)
        if not line.episode.edited and (attempt.model, attempt.format) != now
    }
    return list(steps.values())


def _spread(items: list[T], most: int) -> list[T]:
    count = min(most, len(items))
    return [items[number * len(items) // count] for number in range(count)]
