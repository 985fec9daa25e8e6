"""A judge for StableToolBench's answer files. They are no run, so the reply cache keeps its judgements."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import closing

from goldcall.agent import ModelError, Stopped
from goldcall.apis import WebApiPool
from goldcall.dialogues import AuxiliaryCall, Usage, UserError
from goldcall.store import ReplyCache
from goldcall.tui.cli.data import data as stb

from ...runs.client import CACHED
from ...settings import RunOptions, Settings, is_free
from ..assistants import assistant, settings_for
from ..consulting import Consulting
from .asking import Asking, conducted
from .budget import Budget, given_price, required_price
from .files import Graded
from .judge import Judge, Rival, settled

Solutions = Mapping[str, stb.Solution]


class Grading:
    def __init__(
        self, solutions: Solutions, reference: Solutions | None, settings: Settings, run_options: RunOptions
    ) -> None:
        if lacking := [id_ for id_ in solutions if reference is not None and id_ not in reference]:
            raise UserError(f"The reference has no answer to {len(lacking)} of these queries, such as {lacking[0]}.")
        self._solutions, self._reference = solutions, reference or {}
        self._settings, self._conduct, self._own = settings, run_options, settings_for("judge", settings)
        self.pool = WebApiPool(1 if is_free(self._own.model) else run_options.concurrency)
        self.graded = Graded(usage=Usage(cost=0.0))
        self.error = ""
        """The last request that got no reply."""

    async def run(self, changed: Callable[[], None]) -> None:
        if self._conduct.max_cost is not None and not is_free(self._own.model):
            await asyncio.to_thread(required_price, self._settings, self._conduct, "judge")
            self.pool.budget = Budget(self._conduct.max_cost)
        model = conducted(assistant(self._own), self._own, self._conduct, self.pool)
        price = given_price(self._settings, self._conduct, "judge")
        try:
            with closing(ReplyCache()) as cache:
                judge = Asking(model, self._own, self.pool, price, cache, 0)
                await self.pool.run(self._solutions, lambda id_: self._grade(id_, judge, changed))
        finally:
            await model.close()

    async def _grade(self, id_: str, judge: Asking, changed: Callable[[], None]) -> None:
        ask, rival = Consulting(lambda _: judge, id_, keep=self._count), None
        try:
            if other := self._reference.get(id_):
                rival = Rival(other, settled(await Judge(ask, other, self._settings).labels()))
            self.graded.findings[id_] = await Judge(ask, self._solutions[id_], self._settings).findings(rival)
        except Stopped:
            return
        except ModelError as error:
            self.error = str(error)
        changed()

    def _count(self, consultation: AuxiliaryCall) -> None:
        self.graded.usage = (self.graded.usage or Usage()).plus(consultation.reply.usage)
        self.graded.reused += CACHED in consultation.reply.notes
