"""The suite with a judge, and with a reference run to compare with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from goldcall.dialogues import Episode, UserError

from ...consulting import Ask
from .judge import Judge, Rival, judge_notes, settled
from .options import ToolBenchOptions
from .suite import ToolBench


@dataclass(frozen=True, kw_only=True)
class JudgedToolBench(ToolBench):
    metric: ClassVar[str] = "sopr"
    leading: ClassVar[tuple[str, ...]] = ("sopr", "fac", *ToolBench.leading)

    def assesses(self, episode: Episode) -> bool:
        return episode.dialogue.id in self.queries

    async def assess(self, episode: Episode, ask: Ask) -> dict[str, Any]:
        return await Judge(ask, self.solution(episode), self.settings).findings(self._rival(episode.dialogue.id))

    def _rival(self, query: str) -> Rival | None:
        return None

    def _judging(self) -> list[str]:
        return judge_notes(self.settings)


@dataclass(frozen=True, kw_only=True)
class ComparedToolBench(JudgedToolBench):
    leading: ClassVar[tuple[str, ...]] = ("sopr", "sowr", "fac", *ToolBench.leading)

    def prepare(self) -> None:
        super().prepare()
        _ = self._rivals

    def _rival(self, query: str) -> Rival:
        return self._rivals[query]

    @cached_property
    def _rivals(self) -> dict[str, Rival]:
        """By query, the reference run's first repeat."""
        from ...batch.stored import StoredRun  # these open suites themselves
        from ...runs import stored_run

        name = str(self.settings.of(ToolBenchOptions).reference)
        _, made = stored_run(name)
        if made.suite != self.name:
            raise UserError(f"The reference {name} is a run of {made.suite}, not of {self.name}.")
        if made.judge != self.settings.judge:
            raise UserError(
                f"The reference {name} must have the same judge. Run its command again with --judge "
                f"{self.settings.judge}; that asks its agent nothing."
            )
        run = StoredRun(name, self.settings.data)
        suite = run.live_suite()
        assert isinstance(suite, ToolBench)
        rivals = {
            episode.dialogue.id: Rival(suite.solution(episode), settled(episode.findings))
            for repeat, episode in run.episodes()
            if repeat == 0 and episode.findings and episode.dialogue.id in self.by_id
        }
        # The original gives the candidate such a query for free.
        if lacking := [id_ for id_ in self.by_id if id_ not in rivals]:
            raise UserError(
                f"The reference {name} has no judged answer to {len(lacking)} of these queries, such as {lacking[0]}. "
                "Complete it, or select the same queries."
            )
        return rivals
