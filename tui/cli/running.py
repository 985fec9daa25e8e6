"""Watching a headless run or grid to its end, and saying how it ended."""

import asyncio
import sys
from collections.abc import Mapping
from typing import Any

from goldcall.batch.grid import Grid
from goldcall.batch.runner import Batch
from goldcall.batch.summary import Summary
from goldcall.batch.tally import SAME_REPEATS
from goldcall.dialogues import Progress, UserError

from ..loading import loading
from ..quoting import quote_command
from .grid import say_grid
from .interrupts import INTERRUPTED, Interruption, how_to_resume
from .output import progress_bar, warn
from .summary import say_summary


class Running:
    def __init__(self, grid: Grid, given: Mapping[str, Any]) -> None:
        self._grid, self._given = grid, given
        self._batch: Batch | None = None
        self._kept_before = 0
        self._interruption = Interruption(self._stop, self._how_to_resume)
        self._named = bool(given["run"])
        self._summaries: list[Summary] = []
        self._shortfalls: list[str] = []

    def run(self) -> int:
        """The exit status."""
        if len(self._grid.cells) > 1:
            self._grid.check()
        self._introduce()
        try:
            self._interruption.run(self._run_all())
        except UserError as error:
            raise UserError(f"{error}\n{self._how_to_resume()}" if self._kept else error) from None
        if self._interruption.came:
            warn(self._interruption.last_words())
            return INTERRUPTED
        if len(self._grid.cells) > 1:
            say_grid(self._grid.name, self._summaries, self._given["as_json"])
        else:
            say_summary(self._summaries[0], self._given["as_json"])
        if self._shortfalls:
            warn("\n".join([*self._shortfalls, self._how_to_resume()]))
            return 3
        return self._gate()

    def _introduce(self) -> None:
        given = self._given
        if (given["repeats"] or 1) > 1 and not given["temperature"]:
            warn(SAME_REPEATS)
        if given["scheduler"] and "gold" in given["model"]:
            warn("gold sends no requests, so it runs here and not on the cluster.")

    async def _run_all(self) -> None:
        for batch in self._grid.batches():
            self._kept_before, self._batch = self._kept, batch
            try:
                with progress_bar() as show:
                    self._summaries.append(summary := await self._run_one(batch, show))
            finally:
                for call in batch.left_standing:
                    warn(f"Not rolled back: {call}")
            if not summary.complete:
                self._shortfalls.append(_shortfall(batch, summary))
            await asyncio.sleep(0)
            if self._interruption.came:
                return

    async def _run_one(self, batch: Batch, show: Progress) -> Summary:
        label = f"{batch.settings.model} · {batch.settings.format}: " * (len(self._grid.cells) > 1)

        def changed() -> None:
            if not self._named and batch.fresh:  # a process that is killed cannot say so afterwards
                self._named = True
                warn(f"If this is cut short, resume it with --run {quote_command(self._grid.name)}")
            show(label + _status(batch), *batch.tally.progress)

        try:
            return await batch.run(changed, loading(show))
        except UserError:
            if not batch.fresh:
                raise
        # The command was sound, and then the disk filled up or the quota ran out.
        return batch.tally.close(batch.name)

    def _stop(self, grace: float) -> None:
        if self._batch:
            self._batch.stop(grace)

    def _gate(self) -> int:
        floor, status = self._given["fail_under"], 0
        for summary in self._summaries if floor is not None else ():
            for shortfall in summary.below(floor):
                warn(f"The {shortfall}: below --fail-under {floor}.")
                status = 1
        return status

    @property
    def _kept(self) -> int:
        return self._kept_before + (self._batch.tally.answered if self._batch else 0)

    def _how_to_resume(self) -> str:
        words = [*sys.argv[1:], *([] if self._given["run"] else ["--run", self._grid.name])]
        return how_to_resume(self._kept, words, self._given)


def _status(batch: Batch) -> str:
    tally, scripted = batch.tally, batch.settings.model == "gold"
    parts = ["{}/{} ".format(*tally.progress) + ("steps" if batch.settings.mode == "teacher" else "dialogues")]
    if (accuracy := tally.accuracy) is not None:
        parts.append(f"{batch.suite.metric} {accuracy:.1%}{' (scripted)' * scripted}")
    if batch.failures:
        parts.append(f"{len(batch.failures)} errored")
    if tally.answered and not scripted:
        cost = tally.usage.cost
        parts.append("cost unknown" if cost is None else f"${cost:.4f}")
    return ", ".join(parts)


def _shortfall(batch: Batch, summary: Summary) -> str:
    steps = summary.steps
    parts = [f"Incomplete: {steps.errored} of the {steps.total} steps of {batch.name} have no answer.", batch.stopped]
    if batch.failures:
        parts.append(f"The last error: {batch.failures[-1].error}")
    return " ".join(filter(None, parts))
