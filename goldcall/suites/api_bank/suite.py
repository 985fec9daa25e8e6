"""API-Bank as a suite: the corrected rules, with the original's beside them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from msgspec.structs import replace

from goldcall.agent import Format, is_overlong
from goldcall.dialogues import (
    ApiBankData,
    AssistantMessage,
    AssistantTurn,
    Dialogue,
    Episode,
    FileError,
    Reply,
    SampleScore,
    ToolCalls,
    UserError,
    Verdict,
    original_ids,
)
from goldcall.store import SuiteInfo

from ...scoring.scorer import GoldScorer
from ...settings import Settings
from ...suite import Dataset, FormatRules, Suite, new_suite
from .mending import Aliases, renamed
from .original import OriginalRules, reply_score
from .paper_format import PaperFormat


def level_of(dialogue: Dialogue) -> int:
    return int(dialogue.group.removeprefix("level-"))


@dataclass(frozen=True, kw_only=True)
class ApiBank(Dataset):
    data: ApiBankData
    recorded: Mapping[str, Dialogue]
    """The dialogues before mending."""
    aliases: Aliases

    def original_marks(self, dialogue: Dialogue, texts: Mapping[int, str]) -> Iterator[SampleScore]:
        """The original's marks for raw answers, given by its step ids."""
        recorded, level = self.recorded[dialogue.id], level_of(dialogue)
        calls: list[SampleScore] = []
        for index, ids in zip(recorded.steps, original_ids(recorded), strict=True):
            gold = recorded.turns[index]
            for text in (texts[id_] for id_ in ids if id_ in texts):
                if isinstance(gold, AssistantMessage):
                    yield SampleScore("rouge_l", reply_score(level, gold.text, text), "original")
                elif isinstance(gold, ToolCalls):
                    right = self.original[level].judge(gold, text).status == "right"
                    calls.append(SampleScore("accuracy", right, "original", self.original[level].allows(gold)))
        yield from calls
        if level == 3 and len(calls) == len(recorded.calls):
            winnable = all(mark.ceiling for mark in calls)
            yield SampleScore("dialogue_accuracy", all(mark.value for mark in calls), "original", winnable)

    @cached_property
    def original(self) -> Mapping[int, OriginalRules]:
        """The original rules of each level."""
        toolsets = {level_of(dialogue): dialogue.toolset for dialogue in self.dialogues}
        return {
            level: OriginalRules(self.toolsets[name], self.retrievers[name], level, self.data.descriptions)
            for level, name in toolsets.items()
        }

    def paper_format(self) -> Format:
        if not self.retrievers:
            raise UserError("--format paper sends the paper's prompts, searches included, so --search cannot be off.")
        prompts = cache(self.data.prompts)

        def prompt(dialogue_id: str, index: int) -> str:
            dialogue = self.recorded[dialogue_id]
            id_ = original_ids(dialogue)[dialogue.steps.index(index)][0]
            if (text := prompts(level_of(dialogue)).get((dialogue_id, id_))) is None:
                raise FileError(self.data.root / "test-data", f"there is no prompt for step {id_} of {dialogue_id}")
            return text

        return PaperFormat(prompt)

    def build_suite(self, settings: Settings) -> Suite:
        # The original asks twice for a call that follows a call. The prompts are the same, so goldcall asks once.
        weights = {dialogue.id: tuple(map(len, original_ids(dialogue))) for dialogue in self.dialogues}
        weights = {id_: counts for id_, counts in weights.items() if self.retrievers and set(counts) - {1}}
        return new_suite(
            self,
            info=SuiteInfo(rules="corrected", weights=weights, original_notes=self._original_notes()),
            scorer=ApiBankScorer(self.toolset, "corrected", dataset=self),
            formats=FormatRules(quote_decimals=True, paper=self.paper_format),
        )

    def _original_notes(self) -> tuple[str, ...]:
        if not self.retrievers or self.groups == ["level-1"]:
            return ()
        name = next(iter(self.retrievers.values())).name
        if name.endswith("paraphrase-MiniLM-L3-v2"):
            return ()
        return (f"Under the original rules, search steps used {name}, not the original's retriever.",)


@dataclass(frozen=True, kw_only=True)
class ApiBankScorer(GoldScorer):
    """The corrected rules, with the original rules' scores beside them."""

    dataset: ApiBank

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        # The paper's prompts show gold's name for a parameter. A free-running call has already run as written.
        if isinstance(turn, ToolCalls) and episode.mode == "teacher":
            turn = replace(turn, calls=tuple(renamed(call, self.dataset.aliases) for call in turn.calls))
        return super().verdict(episode, turn, reply)

    def task_scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        yield from super().task_scores(episode, format)
        bracketed = format.syntax == "bracket"
        if bracketed and episode.mode == "teacher" and self.dataset.retrievers:
            ids = original_ids(episode.dialogue)
            read = {each.step: "" if is_overlong(each.reply) else each.reply.text for each in episode.attempts}
            texts = {id_: text for step, text in read.items() for id_ in ids[step]}
            yield from self.dataset.original_marks(episode.dialogue, texts)
