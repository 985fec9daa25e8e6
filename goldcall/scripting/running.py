"""Running a suite from Python. It is a batch like any other: stored, and resumed by its name."""

import asyncio
import warnings
from functools import partial
from typing import Unpack

from msgspec.structs import replace

from goldcall.agent import FunctionModel, FunctionRaised, ModelFunction

from ..agents import make_format
from ..batch.runner import Batch
from ..batch.summary import Summary
from ..runs import new_name, stored_clock
from ..suites import open_suite
from .background import finish
from .options import Options, Pathlike, configured
from .result import Result, stored_steps

_GRACE = 15.0  # seconds for the answers in flight, which are paid for


def run(suite: Pathlike, model: str | ModelFunction, **options: Unpack[Options]) -> Result:
    """Run a suite, by its name or the path of your dialogues, and score it.

    `model` is what `--model` takes, or a function, sync or async, of `(messages)` or `(messages, tools)`. What that
    raises stops the run and is raised here, with the answers so far stored. It works in a notebook too.
    """
    job = _Job(suite, model, options)
    try:
        return job.result(finish(job.carry_out))
    except BaseException as caught:
        error = job.explained(caught)
    raise error


async def arun(suite: Pathlike, model: str | ModelFunction, **options: Unpack[Options]) -> Result:
    """`run` on the caller's event loop, for an async model whose client belongs to that loop."""
    job = _Job(suite, model, options)
    try:
        return job.result(await job.carry_out())
    except BaseException as caught:
        error = job.explained(caught)
    raise error


class _Job:
    def __init__(self, suite: Pathlike, model: str | ModelFunction, options: Options) -> None:
        self._settings, self._conduct = configured(suite, model, options)
        self._name = options.get("name") or new_name(self._settings.suite, self._settings.model)
        self._model, self._progress = model, options.get("progress")
        self._batch: Batch | None = None

    async def carry_out(self) -> Summary:
        self._batch = batch = await asyncio.to_thread(self._open)
        running = asyncio.create_task(batch.run(partial(self._changed, batch)))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            batch.stop(_GRACE)
            await asyncio.gather(running, return_exceptions=True)
            raise

    def explained(self, caught: BaseException) -> BaseException:
        """The function's own error in its carrier's place, with how to carry on. Raise it outside of the `except`."""
        error = caught.error if isinstance(caught, FunctionRaised) else caught
        if self._batch and self._batch.tally.answered:
            error.add_note(self._how_to_resume(self._batch))
        self._warn_of_live_calls()
        return error

    def result(self, summary: Summary) -> Result:
        batch, steps = self._batch, summary.steps
        if batch and not summary.complete:
            last = batch.failures and f"The last error: {batch.failures[-1].error}"
            parts = [f"Incomplete: {steps.errored} of {steps.total} steps have no answer.", batch.stopped, last]
            warnings.warn(" ".join([*(each for each in parts if each), self._how_to_resume(batch)]), stacklevel=3)
        self._warn_of_live_calls()
        return Result(summary, partial(stored_steps, self._name, None))

    def _open(self) -> Batch:
        settings = replace(self._settings, clock=stored_clock(self._name, self._settings))
        suite, model = open_suite(settings), None
        if callable(self._model):
            model = FunctionModel(self._model, make_format(settings, suite), self._conduct.concurrency)
        return Batch(self._name, settings, self._conduct, suite, model)

    def _changed(self, batch: Batch) -> None:
        if self._progress:
            self._progress(*batch.tally.progress)

    def _how_to_resume(self, batch: Batch) -> str:
        return f"{batch.tally.answered} answers are kept. To resume, run it again with name={self._name!r}."

    def _warn_of_live_calls(self) -> None:
        for call in self._batch.left_standing if self._batch else ():
            warnings.warn(f"Not rolled back: {call}", stacklevel=4)
