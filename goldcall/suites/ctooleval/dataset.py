"""The tasks for CToolEval's method, bundled or a user's own, and the tools that a retriever chooses for each."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from goldcall.apis import Bm25Retriever, builtin_toolset, missing_login_tools, with_search
from goldcall.dialogues import CLOCK_FORMAT, SEARCH, Dialogue, UserError, read_clock
from goldcall.store import SuiteInfo

from ...settings import Settings
from ...suite import Dataset, Suite, new_suite
from ..custom.dataset import read_dialogue_files
from . import CToolEvalOptions
from .scorer import NDCG_DEPTHS, CToolEvalScorer
from .tasks import gold_tool_calls, is_task, make_task, query_of

BUNDLED_TASKS = Path(__file__).parent / "bundled"
"""The model-written Chinese queries of `ctooleval-style`."""

_DEFAULT_RETRIEVE = 5
_BEIJING = timezone(timedelta(hours=8))
_BUNDLED_NOTE = "The apps and queries are model-written. They are not CToolEval's, and these are not CToolEval scores."
_CUSTOM_NOTE = "This is CToolEval's method on other dialogues: these are not CToolEval scores."


@dataclass(frozen=True, kw_only=True)
class CToolEvalDataset(Dataset):
    settings: Settings
    rankings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The tools that the retriever finds for each task's query, best first. It is empty with `--search off`."""

    def choose_tools(self) -> "CToolEvalDataset":
        """A dialogue that has API Search keeps its own tools, since there the model does the retrieving."""
        rankings, dialogues = {}, []
        for dialogue in self.dialogues:
            if is_task(dialogue) and SEARCH not in dialogue.tools:
                hits = self.retrievers[dialogue.toolset].rank(query_of(dialogue), max(self._top_k, *NDCG_DEPTHS))
                rankings[dialogue.id] = [hit.name for hit in hits]
                tools = rankings[dialogue.id][: self._top_k]
                dialogue = replace(dialogue, tools=(*tools, *missing_login_tools(tools, self.toolset(dialogue))))
            dialogues.append(dialogue)
        return dataclasses.replace(self, dialogues=dialogues, rankings=rankings)

    def is_scored(self, dialogue: Dialogue) -> bool:
        return is_task(dialogue) and (self.settings.mode == "free" or bool(dialogue.calls))

    def retrieval_query(self, dialogue: Dialogue) -> tuple[str, Collection[str]] | None:
        if dialogue.id not in self.rankings:
            return None
        return query_of(dialogue), {call.name for call in gold_tool_calls(dialogue)}

    def build_suite(self, settings: Settings) -> Suite:
        leading = ("task_completion", "tool_matching", "fabrication")
        return new_suite(
            self,
            info=SuiteInfo(metric="task_completion", leading=leading, notes=tuple(self._notes())),
            scorer=CToolEvalScorer(self.toolset, has_judge=bool(self.settings.judge), rankings=self.rankings),
            # A stop sequence would hide the hallucinated tool results that this method counts.
            adapt_observation=lambda observation, _: replace(observation, omit_stop=True),
        )

    @property
    def _top_k(self) -> int:
        return self.settings.of(CToolEvalOptions).retrieve or _DEFAULT_RETRIEVE

    def _notes(self) -> Iterator[str]:
        yield self.note
        if self.clock:
            yield f"The clock stood at {self.clock}; --clock repeats it."
        if self.rankings:
            yield f"Each query was offered search's top {self._top_k} APIs."
        if self.settings.search == "off":
            yield "Each query was given its gold APIs."
        if self.settings.mode == "teacher":
            yield "Teacher-forced, each answer follows gold's calls, which is not CToolEval's protocol."
        if not self.settings.judge and any(task.expects.get("kind") == "open-ended" for task in self.dialogues):
            yield "Open-ended tasks are unscored. The same command with --judge MODEL grades this run's answers."


def read_dataset(settings: Settings) -> CToolEvalDataset:
    """`--suite ctooleval-style`."""
    clock = _now() if settings.clock is None else read_clock(settings.clock)
    if clock is None:
        raise UserError(f"--clock must be {CLOCK_FORMAT}, not {settings.clock}.")
    toolset = builtin_toolset("chinese", {}, clock.date()).at(clock)
    toolsets = {"apps": with_search(toolset, Bm25Retriever(toolset))}
    dataset = read_dialogue_files("ctooleval-style", BUNDLED_TASKS, settings, toolsets=toolsets)
    return _apply_method(dataset, settings, provenance="model-written", note=_BUNDLED_NOTE)


def adopt(dataset: Dataset, settings: Settings) -> CToolEvalDataset:
    """`--method ctooleval`: score a user's own dialogues as tasks."""
    provenance = ", ".join(filter(None, [dataset.provenance, "CToolEval's method"]))
    return _apply_method(dataset, settings, provenance, note=f"{dataset.note} {_CUSTOM_NOTE}".lstrip())


def _apply_method(dataset: Dataset, settings: Settings, provenance: str, note: str) -> CToolEvalDataset:
    if settings.of(CToolEvalOptions).retrieve and settings.search == "off":
        raise UserError("--retrieve gives the model what search finds, so it cannot go with --search off.")
    return CToolEvalDataset(
        name=dataset.name,
        dialogues=[make_task(dialogue, dataset.toolset(dialogue), dataset.name) for dialogue in dataset.dialogues],
        toolsets=dataset.toolsets,
        note=note,
        provenance=provenance,
        settings=settings,
    )


@cache
def _now() -> datetime:
    """The time in Beijing. It is read once, so that every suite that one command opens has the same clock."""
    return datetime.now(_BEIJING).replace(second=0, microsecond=0, tzinfo=None)
