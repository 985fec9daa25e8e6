"""StableToolBench's scorer. There is no gold: a step can be wrong only in its form, and a judge grades the answer."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from goldcall.agent import AuxiliaryModels, Format, all_attempts, call_results, calls_in, is_finished
from goldcall.apis import hit_rate
from goldcall.dialogues import (
    AssistantMessage,
    AssistantTurn,
    Call,
    Dialogue,
    Episode,
    Mode,
    ParseError,
    Reply,
    SampleScore,
    ToolResult,
    Verdict,
)

from ...scoring.calls import truncate
from ...scoring.scorer import GoldScorer
from .judge import Judge, label_counts, label_scores
from .queries import FINISH
from .solutions import describe_ending, reported_path

if TYPE_CHECKING:
    from .dataset import ToolBenchDataset


@dataclass(frozen=True, kw_only=True)
class ToolBenchScorer(GoldScorer):
    dataset: "ToolBenchDataset"

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        if isinstance(turn, ParseError):
            return Verdict("wrong", turn.reason, turn.cause)
        if isinstance(turn, AssistantMessage):
            return Verdict("unscored", "The final answer.")
        verdicts = [self._call_verdict(episode.dialogue, call, result) for call, result in call_results([turn])]
        return next((verdict for verdict in verdicts if verdict.status == "wrong"), verdicts[-1])

    def needs_review(self, episode: Episode) -> bool:
        return bool(self.dataset.settings.judge) and episode.dialogue.id in self.dataset.queries

    async def review(self, episode: Episode, models: AuxiliaryModels) -> dict[str, Any]:
        dataset = self.dataset
        reference = dataset.references[episode.dialogue.id] if dataset.options.reference else None
        return await Judge(models, dataset.solution(episode), dataset.settings).grade(reference)

    def task_scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        if not is_finished(episode) or self.awaits_review(episode):
            return
        dataset, dialogue = self.dataset, episode.dialogue
        yield SampleScore("finished", describe_ending(episode) == "answered")
        calls = calls_in(attempt.turn for attempt in reported_path(episode, dataset.settings.seed).attempts)
        called = {dataset.resolve_call(dialogue, call) for call in calls}
        yield from relevant_api_scores(dataset.relevant_functions(dialogue), called)
        yield from (SampleScore("cache_hit_rate", origin == "cache") for origin in _lookup_origins(episode))
        if episode.labels:
            yield from label_scores(episode.labels)

    def metrics(self, dialogues: Sequence[Dialogue], mode: Mode) -> list[str]:
        return ["sowr_tie"] if self.dataset.options.reference else []

    def counts(self, episode: Episode) -> Iterator[tuple[str, str, str]]:
        yield "endings", "queries", describe_ending(episode)
        yield from (("origins", "results", origin) for origin in _lookup_origins(episode))
        if episode.labels:
            yield from label_counts(episode.labels)

    def describe_scores(self, episode: Episode, format: Format) -> list[str]:
        values: dict[str, list[float]] = {}
        for score in self.task_scores(episode, format):
            values.setdefault(score.metric, []).append(score.value)
        if not values:
            return []
        if judge := self.dataset.settings.judge:
            sopr, fac = (f"{values[name][0]:.0%}" if name in values else "unreadable" for name in ("sopr", "fac"))
            lines = [f"SoPR {sopr} · FAC {fac}"]
            if "sowr" in values:
                outcome = "Won" if values["sowr"][0] else "Tied" if values["sowr_tie"][0] else "Lost"
                lines.append(f"{outcome} against {self.dataset.options.reference}")
            lines.append(f"Judge {judge} (/judge)")
        else:
            lines = ["Answered; no judge" if values["finished"][0] else "No answer"]
        if "relevant_apis" in values:
            lines.append(f"Relevant APIs called {values['relevant_apis'][0]:.0%}")
        if hits := values.get("cache_hit_rate"):
            lines.append(f"Cache hits {sum(hits):.0f}/{len(hits)}")
        return lines

    def _call_verdict(self, dialogue: Dialogue, call: Call, result: ToolResult) -> Verdict:
        name = self.dataset.resolve_call(dialogue, call)
        if name is None:
            return Verdict("wrong", f"{truncate(call.name)} is not available.", "invented_api")
        if name == FINISH.name and result.error:
            return Verdict("wrong", result.error, "api_error")
        if name == FINISH.name:
            return Verdict("unscored", "The model gave up." if result.ends == "give_up" else "The final answer.")
        if dialogue.id not in self.dataset.queries:
            return Verdict("unscored", "A chat has no relevant APIs.")
        if name in self.dataset.relevant_functions(dialogue):
            return Verdict("unscored", "It is one of the query's relevant APIs.")
        return Verdict("unscored", "It is none of the query's relevant APIs.")


def relevant_api_scores(relevant: Set[str], called: Set[str | None]) -> list[SampleScore]:
    """The share of a query's relevant APIs that were called. There is no score if it has none."""
    return [SampleScore("relevant_apis", len(relevant & called) / len(relevant))] if relevant else []


def _lookup_origins(episode: Episode) -> Iterator[str]:
    """The origin of each result that counts towards the cache's hit rate, on abandoned branches too."""
    origins = (result.origin for _, result in call_results(attempt.turn for attempt in all_attempts(episode)))
    return (origin for origin in origins if hit_rate({origin: 1}) is not None)
