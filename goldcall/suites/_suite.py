"""A suite of dialogues with gold calls, judged by the corrected rules."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from msgspec.structs import replace

from goldcall.agent import Format, Observation
from goldcall.apis import Retriever, Sandbox, Toolset
from goldcall.dialogues import (
    AssistantMessage,
    Call,
    Dialogue,
    Episode,
    ParseError,
    Reply,
    ToolCalls,
    ToolResult,
    Turn,
    UserError,
    Verdict,
)

from ..consulting import Ask
from ..scoring.free_running import end_state_differences, free_running_scores, score_free_running_turn
from ..scoring.gold import hallucination_scores, score_teacher_forced_turn, teacher_forced_scores
from ..scoring.marks import SampleScore
from ..scoring.stats import Score
from ..settings import Settings
from ._recorded import as_done, as_live, excused, recorded


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    dialogues: Sequence[Dialogue]
    toolsets: Mapping[str, Toolset]
    retrievers: Mapping[str, Retriever] = field(default_factory=dict)
    """What API Search runs on in each world; empty where it is off."""
    note: str = ""
    edition: str = ""
    """A hash of those of its files that are not as pinned, if any."""
    material: str = ""
    """Stands beside its name in every title, where the dialogues could be taken for a benchmark's own."""

    rules: ClassVar[str | None] = None
    """The name of its headline rules, where it has two sets."""
    quote_decimals: ClassVar[bool] = False
    metric: ClassVar[str] = "accuracy"
    """The headline, which progress shows and `--fail-under` tests."""
    leading: ClassVar[tuple[str, ...]] = ()
    """Its chief metrics. They are listed first, in this order, and even where nothing could be scored."""
    averaged: ClassVar[tuple[str, ...]] = ()
    """The metrics whose published figure is a plain mean of the groups, which the summary then adds."""
    roles: ClassVar[tuple[str, ...]] = ()
    """The assisting models that it can use, each by the name of its setting."""
    options: ClassVar[tuple[str, ...]] = ()
    """Which of the settings that only some suites have a use for it takes."""
    finish: ClassVar[str] = ""
    """Its own API for answering and giving up. A suite that has one has no gold turns."""
    overall: ClassVar[bool] = True
    """Whether its groups add up to a score over `all`. If not, none is shown anywhere."""

    @cached_property
    def by_id(self) -> Mapping[str, Dialogue]:
        return {dialogue.id: dialogue for dialogue in self.dialogues}

    @property
    def groups(self) -> list[str]:
        own = sorted({dialogue.group for dialogue in self.dialogues} - {""})
        return [*own, *sorted({tag for dialogue in self.dialogues for tag in dialogue.tags} - {*own})]

    @property
    def clock(self) -> str | None:
        """What the run's clock stands at, where answers follow it. A run stores it as the setting `clock`."""
        toolsets = (self.toolsets[dialogue.toolset] for dialogue in self.dialogues if not dialogue.clock)
        return next((toolset.now.isoformat(" ", "minutes") for toolset in toolsets if toolset.hour is not None), None)

    def under(self, method: str) -> str:
        """Its `material` once a method has adopted it."""
        return ", ".join(filter(None, [self.material, method]))

    def scored(self, dialogue: Dialogue) -> bool:
        """Whether a batch runs it."""
        return dialogue.has_gold

    def offering(self, settings: Settings) -> "Suite":
        """The suite with the APIs on offer chosen as the settings ask, once its retrievers are in place."""
        return self

    def needs(self, dialogue: Dialogue) -> tuple[str, Collection[str]] | None:
        """A request, and the APIs that a search for it should find, where the data names them."""
        return None

    def prepare(self) -> None:
        """Raise, before any answer is paid for, what would stop the run later. Reading a stored run does without."""

    async def close(self) -> None:
        """Release connections. The suite can still be used afterwards."""
        for toolset in self.toolsets.values():
            if toolset.source and toolset.source.close:
                await toolset.source.close()

    def live_probes(self, episode: Episode) -> list[Call]:
        """The live calls that `assess` would make. They only read."""
        return []

    def assesses(self, episode: Episode) -> bool:
        """Whether this finished episode needs `assess` before it can be marked."""
        return False

    async def assess(self, episode: Episode, ask: Ask) -> dict[str, Any]:
        """What cannot be worked out again from the attempts, as JSON. It is stored, and becomes `Episode.findings`."""
        return {}

    def counts(self, episode: Episode) -> Iterator[tuple[str, str, str]]:
        """A table, row and column for each count that an episode adds to the summary's tables."""
        toolset = self.toolset(episode.dialogue)
        for attempt in episode.attempts if toolset.source and episode.mode == "free" else ():
            if isinstance(turn := attempt.turn, ToolCalls):
                for call, result in zip(turn.calls, turn.results, strict=True):
                    if toolset.is_external(call.name) and result.origin != "sandbox":
                        yield "results", result.origin, "ok" if result.error is None else "error"

    def framed(self, observation: Observation, dialogue: Dialogue) -> Observation:
        toolset = self.toolset(dialogue)
        return observation if toolset.hour is None else replace(observation, now=toolset.now)

    def toolset(self, dialogue: Dialogue) -> Toolset:
        return self.toolsets[dialogue.toolset].at(dialogue.clock)

    def gold_result(self, dialogue: Dialogue, before: Sequence[Turn], call: Call) -> ToolResult | None:
        return recorded(dialogue, self.toolset(dialogue), before, call)

    def judge(
        self, episode: Episode, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, sandbox: Sandbox
    ) -> Verdict:
        if sandbox.toolset.source and isinstance(turn, ToolCalls):
            episode = as_live(episode, sandbox.toolset)
            turn = excused(turn, episode.dialogue, sandbox.toolset)
        judge = score_teacher_forced_turn if episode.mode == "teacher" else score_free_running_turn
        return judge(episode, turn, reply, sandbox)

    def marks(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        """What an episode adds to the scores."""
        toolset = self.toolset(episode.dialogue)
        marks = (
            teacher_forced_scores(episode)
            if episode.mode == "teacher"
            else free_running_scores(as_done(episode, toolset), toolset)
        )
        stateless = toolset.source and not any(api.writes for api in toolset.apis.values())
        return (mark._replace(rules=self.rules) for mark in marks if not (stateless and mark.metric == "end_state"))

    def end_state_differences(self, episode: Episode) -> list[str]:
        toolset = self.toolset(episode.dialogue)
        return end_state_differences(as_done(episode, toolset), toolset)

    def all_marks(self, episode: Episode, format: Format) -> list[SampleScore]:
        """Its own marks, and those that every suite has."""
        return [*self.marks(episode, format), *hallucination_scores(episode, self.rules)]

    def outcome(self, episode: Episode) -> Verdict | None:
        """How a finished episode did as a whole, where the suite has a measure of its own for that."""
        return None

    def notes(self, rules: Collection[str | None]) -> list[str]:
        """What a reader of scores under these rules must know."""
        return [self.note] if self.note else []

    def reported(self, scores: list[Score]) -> list[Score]:
        """The scores that a summary shows, of those added up for each group and for `all`."""
        return scores

    def adapted(self, format: Format) -> Format:
        """The format as the suite's protocol has it."""
        return format

    def weights(self, dialogue: Dialogue) -> list[int]:
        """How many of the benchmark's steps each teacher-forced request answers."""
        return [1] * len(dialogue.steps)

    def paper_format(self) -> Format:
        raise UserError(
            "--format paper is a benchmark's own prompts: it needs --suite api-bank or bfcl, and --mode teacher."
        )
