"""CToolEval's method as a suite: what a task is offered, and what its episode scores."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from goldcall.agent import AuxiliaryModels, Format, Observation, exchange_numbers, exchanges, is_finished
from goldcall.apis import missing_login_tools
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Call,
    Dialogue,
    Episode,
    Reply,
    SampleScore,
    Verdict,
)
from goldcall.store import SuiteInfo

from ...scoring.calls import executed_calls
from ...scoring.scorer import GoldScorer, with_actual_gold_ids
from ...scoring.stats import ndcg
from ...settings import Settings
from ...suite import Dataset, Suite, new_suite
from .completion import Completion, completion, final_answer, live_probes, readings_of, references
from .judge import grading_request, read_grade
from .options import CToolEvalOptions
from .tasks import expected, is_task, query
from .tool_matching import gold_calls, matched_by_name, matches

_RETRIEVED = 5
_DEPTHS = (1, 3, 5)


@dataclass(frozen=True, kw_only=True)
class CToolEval(Dataset):
    settings: Settings
    ranked: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By task, what the retriever finds for its query. Empty where the gold APIs are handed over."""

    def choose_tools(self) -> "CToolEval":
        """A dialogue that offers API Search keeps its own APIs, since there the model does the retrieving."""
        count, ranked, dialogues = self.settings.of(CToolEvalOptions).retrieve or _RETRIEVED, {}, []
        for each in self.dialogues:
            if SEARCH in each.tools or not is_task(each):
                dialogues.append(each)
                continue
            hits = self.retrievers[each.toolset].rank(query(each), max(count, *_DEPTHS))
            names = ranked[each.id] = [hit.name for hit in hits]
            dialogues.append(
                replace(each, tools=(*names[:count], *missing_login_tools(names[:count], self.toolset(each))))
            )
        return dataclasses.replace(self, dialogues=dialogues, ranked=ranked)

    def is_scored(self, dialogue: Dialogue) -> bool:
        return is_task(dialogue) and (self.settings.mode == "free" or bool(dialogue.calls))

    def retrieval_query(self, dialogue: Dialogue) -> tuple[str, Collection[str]] | None:
        return (query(dialogue), {call.name for call in gold_calls(dialogue)}) if dialogue.id in self.ranked else None

    def adapt_observation(self, observation: Observation, dialogue: Dialogue) -> Observation:
        return replace(observation, omit_stop=True)

    def notes(self) -> list[str]:
        settings, notes = self.settings, [self.note]
        if self.clock:
            notes.append(f"The clock stood at {self.clock}; --clock repeats it.")
        if self.ranked:
            notes.append(
                f"Each query was offered search's top {settings.of(CToolEvalOptions).retrieve or _RETRIEVED} APIs."
            )
        if settings.search == "off":
            notes.append("Each query was handed its gold APIs.")
        if settings.mode == "teacher":
            notes.append("Teacher-forced, each answer follows gold's calls, which is not CToolEval's protocol.")
        if not settings.judge and any(each.expects.get("kind") == "open-ended" for each in self.dialogues):
            notes.append(
                "Open-ended tasks are unscored. The same command with --judge MODEL grades this run's answers."
            )
        return notes

    def build_suite(self, settings: Settings) -> Suite:
        leading = ("task_completion", "tool_matching", "fabrication")
        return new_suite(
            self,
            info=SuiteInfo(metric="task_completion", leading=leading, notes=tuple(self.notes())),
            scorer=CToolEvalScorer(self.toolset, dataset=self),
            adapt_observation=self.adapt_observation,
        )


@dataclass(frozen=True, kw_only=True)
class CToolEvalScorer(GoldScorer):
    """Adds task completion and tool matching to the gold scorer."""

    dataset: CToolEval

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        """A final answer that leaves no gold call due has its task's verdict, unless that is the judge's to give."""
        verdict, dialogue = super().verdict(episode, turn, reply), episode.dialogue
        if (
            not (isinstance(turn, AssistantMessage) and is_task(dialogue) and episode.mode == "free")
            or verdict.status == "wrong"
        ):
            return verdict
        if expected(dialogue).kind == "open-ended" or exchange_numbers(episode)[-1] < len(exchanges(dialogue)) - 1:
            return verdict
        if self.review_calls(episode):  # they are made once, when it has ended
            return verdict
        done = completion(episode, turn.text, references(episode, self.toolset(dialogue)), self.toolset(dialogue))
        return replace(done.verdict, rouge_l=verdict.rouge_l)

    def needs_review(self, episode: Episode) -> bool:
        kind = episode.dialogue.expects.get("kind")
        return (
            kind == "real-time"
            or (kind == "open-ended" and bool(self.dataset.settings.judge))
            or bool(self.review_calls(episode))
        )

    def review_calls(self, episode: Episode) -> list[Call]:
        toolset = self.toolset(episode.dialogue)
        probes = live_probes(episode, toolset).values() if toolset.is_live and is_task(episode.dialogue) else ()
        return [Call(probe.call, probe.arguments) for probe in probes]

    async def review(self, episode: Episode, models: AuxiliaryModels) -> dict[str, Any]:
        if expected(episode.dialogue).kind != "open-ended":
            return episode.labels or await readings_of(episode, self.toolset(episode.dialogue))
        answer = final_answer(episode)
        return {
            "grade": read_grade(await models.complete("judge", grading_request(episode.dialogue, answer)))
            if answer
            else None
        }

    def task_scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        yield from super().task_scores(episode, format)
        if (done := self._completion(episode)) is None:
            return
        if done.value is not None:
            yield SampleScore("task_completion", done.value)
        dialogue = with_actual_gold_ids(episode, self.toolset(episode.dialogue)).dialogue
        gold, made = gold_calls(dialogue), list(executed_calls(episode))
        for at, call in enumerate(matches(gold, made, self.toolset(dialogue))):
            yield SampleScore("tool_matching", call is not None, part=str(at))
        for at, each in enumerate(matched_by_name(gold, made)):
            yield SampleScore("tool_matching_by_name", each, part=str(at))
        if gold and dialogue.id in self.dataset.ranked:
            names = sorted({call.name for call in gold})
            yield from (SampleScore("gold_offered", name in dialogue.tools, part=name) for name in names)
            yield from (
                SampleScore(f"ndcg@{depth}", ndcg(self.dataset.ranked[dialogue.id], names, depth)) for depth in _DEPTHS
            )

    def counts(self, episode: Episode) -> Iterator[tuple[str, str, str]]:
        if (done := self._completion(episode)) is not None:
            states: dict[float | None, str] = {None: "unscorable", 0: "failed", 1: "completed"}
            yield "tasks", expected(episode.dialogue).kind, states.get(done.value, "in part")

    def outcome(self, episode: Episode) -> Verdict | None:
        done = self._completion(episode)
        return None if done is None else done.verdict

    def _completion(self, episode: Episode) -> Completion | None:
        """None until the episode is whole and assessed."""
        dialogue = episode.dialogue
        if not (is_task(dialogue) and episode.attempts and is_finished(episode)) or episode.start:
            return None
        if self.needs_review(episode) and episode.labels is None:
            return None
        return completion(episode, final_answer(episode), episode.labels or {}, self.toolset(dialogue))
