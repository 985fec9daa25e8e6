"""Having a judge grade prediction files. There is no journal, so the reply cache is what lets the job resume."""

import dataclasses

from msgspec.structs import replace

from goldcall.agent import ModelError, Stopped
from goldcall.dialogues import AuxiliaryCall, Progress, Usage

from ..predictions import Predictions
from ..scoring.summary import Summary
from ..settings import RunOptions, Settings, is_free
from .agents import run_roles
from .client import CACHED, EpisodeModels, ModelClient

_JUDGE = "judge"


class JudgeJob:
    def __init__(self, predictions: Predictions, settings: Settings, options: RunOptions) -> None:
        self._predictions, self._tasks = predictions, predictions.judge_tasks or {}
        judge = dataclasses.replace(run_roles(settings, options)[_JUDGE], cached=True)
        concurrency = 1 if is_free(judge.model) else options.concurrency
        self.client = ModelClient({_JUDGE: judge}, replace(options, cache=True, concurrency=concurrency))
        self.error = ""
        """The error of the last request that got no reply."""
        self._usage = Usage(cost=0.0)
        self._cached = self._graded = 0

    async def run(self, progress: Progress) -> None:
        """Grade the answers until all are done, or the client is stopped."""
        try:
            if self.client.is_paid:
                await self.client.limit_cost()
            await self.client.load(roles=())  # only the cache: if that has every reply, the judge is never loaded
            await self.client.run_jobs(self._tasks, lambda dialogue: self._grade(dialogue, progress))
        finally:
            await self.client.close()

    @property
    def unfinished(self) -> int:
        """The dialogues that the judge has yet to grade."""
        return len(self._tasks) - self._graded

    def summary(self) -> Summary:
        return replace(self._predictions.summary(), usage=self._usage, cached=self._cached)

    async def _grade(self, dialogue: str, progress: Progress) -> None:
        try:
            await self._tasks[dialogue](EpisodeModels(self.client, dialogue, store=self._count_usage))
            self._graded += 1
        except Stopped:
            return
        except ModelError as error:
            self.error = str(error)
        progress("Judging", self._graded, len(self._tasks))

    def _count_usage(self, call: AuxiliaryCall) -> None:
        self._usage = self._usage.plus(call.reply.usage)
        self._cached += CACHED in call.reply.notes
