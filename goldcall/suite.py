"""A suite: the dialogues that are asked, the environment that they run in, and the scorer that grades them.

A benchmark reads its files into a `Dataset`. The dialogues are then selected, and `Dataset.build_suite` gives the
`Suite`. docs/architecture.md shows a whole benchmark.
"""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from msgspec.structs import replace

from goldcall.agent import Environment, Format, Observation, Scorer, ScriptedUser, SimulatedUser, User, all_attempts
from goldcall.apis import Retriever, Sandbox, Toolset, with_state
from goldcall.dialogues import Call, Dialogue, Episode, SampleScore
from goldcall.store import ScoreEntry, SuiteInfo

from .environment import Services, open_environment, prepare_observation
from .scoring.guesses import count_uncertain
from .scoring.retrieval import count_gold_searches
from .scoring.scorer import GoldScorer, end_state_calls
from .settings import Settings

RULES_REVISION = 1
"""Raise it in a release that gives the same replies other scores."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Dialogues and their tools. A benchmark subclasses it to carry more data, or to build another kind of suite."""

    name: str
    dialogues: Sequence[Dialogue]
    toolsets: Mapping[str, Toolset]
    retrievers: Mapping[str, Retriever] = field(default_factory=dict)
    """What API Search runs on in each toolset. It is filled in after selection, and is empty if search is off."""
    note: str = ""
    """What a reader of the scores must know about the data."""
    provenance: str = ""
    """See `SuiteInfo.provenance`."""
    data_hash: str = ""
    """A hash of those of its files that differ from the pinned ones, if any do."""
    has_first_prompts: bool = False
    """Its prompts are 0.1.0's, for a run that began with them: see `Header.prompts`."""
    has_stub_tools: ClassVar[bool] = False
    """Whether its tools return placeholders although they have tables, so that a result is no use as training data."""

    @cached_property
    def by_id(self) -> Mapping[str, Dialogue]:
        return {dialogue.id: dialogue for dialogue in self.dialogues}

    @property
    def groups(self) -> list[str]:
        """The groups and then the tags, in the order in which their scores are listed."""
        groups = sorted({dialogue.group for dialogue in self.dialogues} - {""})
        return [*groups, *sorted({tag for dialogue in self.dialogues for tag in dialogue.tags} - {*groups})]

    @property
    def clock(self) -> str | None:
        """The time that tool results depend on, if they do. A run stores it as the setting `clock`."""
        toolsets = (self.toolsets[dialogue.toolset] for dialogue in self.dialogues if not dialogue.clock)
        return next((toolset.now.isoformat(" ", "minutes") for toolset in toolsets if toolset.hour is not None), None)

    @cached_property
    def gold_searches(self) -> tuple[str, int, int] | None:
        """See `SuiteInfo.search`."""
        return count_gold_searches(self.dialogues, self.toolsets, self.retrievers)

    def toolset(self, dialogue: Dialogue) -> Toolset:
        return with_state(self.toolsets[dialogue.toolset].at(dialogue.clock), dialogue.state)

    def is_scored(self, dialogue: Dialogue) -> bool:
        """Whether a batch runs it."""
        return dialogue.has_gold

    def read_state(self, dialogue: Dialogue, calls: Sequence[Call]) -> Mapping[str, Any]:
        """The tables after these calls, as JSON, for `/state`. Override it if the state is not the sandbox's."""
        sandbox = Sandbox(self.toolset(dialogue), calls)
        return {**sandbox.toolset.tables, **sandbox.state.edited}

    def state_calls(self, episode: Episode) -> tuple[list[Call], list[Call]]:
        """Free-running, the calls that give gold's end state, and those that give the episode's."""
        return end_state_calls(episode, self.toolset(episode.dialogue))

    def check_agent(self, settings: Settings) -> None:
        """Raise `UserError` if its dialogues cannot be played with this model, mode and user."""

    def choose_tools(self) -> "Dataset":
        """The dataset with each dialogue's available tools chosen, for a benchmark whose retriever chooses them."""
        return self

    def retrieval_query(self, dialogue: Dialogue) -> tuple[str, Collection[str]] | None:
        """A request and the tools that a search for it should find, where the data names them."""
        return None

    def build_suite(self, settings: Settings) -> "Suite":
        """By default, the dialogues run in the sandbox and are scored against their gold calls."""
        return new_suite(self, scorer=GoldScorer(self.toolset, has_judge=bool(settings.judge)))

    async def close(self) -> None:
        """Release connections. They are opened again if they are needed."""
        for toolset in self.toolsets.values():
            if toolset.source and toolset.source.close:
                await toolset.source.close()


@dataclass(frozen=True, kw_only=True)
class FormatRules:
    """How a benchmark's protocol changes the prompt formats."""

    quote_decimals: bool = False
    """Write decimals in calls as quoted text."""
    adapt: Callable[[Format], Format] = lambda format: format
    paper: Callable[[], Format] | None = None
    """Makes `--format paper`, the benchmark's own prompts."""


@dataclass(frozen=True, kw_only=True)
class Suite:
    """Everything that a run needs besides its agent. It is never subclassed: `new_suite` makes one."""

    info: SuiteInfo
    dataset: Dataset
    environment: Callable[[Episode, Services], Environment]
    scorer: Scorer
    user: User
    """The one who follows the script."""
    simulated_user: SimulatedUser
    """The one that `--user` plays."""
    formats: FormatRules
    prepare: Callable[[], object]
    """Loads what the run will need, and raises before any reply is paid for. It may be slow."""

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def dialogues(self) -> Sequence[Dialogue]:
        return self.dataset.dialogues

    @property
    def by_id(self) -> Mapping[str, Dialogue]:
        return self.dataset.by_id

    def toolset(self, dialogue: Dialogue) -> Toolset:
        return self.dataset.toolset(dialogue)


def new_suite(
    dataset: Dataset,
    *,
    info: SuiteInfo | None = None,
    scorer: Scorer | None = None,
    adapt_observation: Callable[[Observation, Dialogue], Observation] = lambda observation, _: observation,
    simulated_user: SimulatedUser | None = None,
    formats: FormatRules | None = None,
    prepare: Callable[[], object] = lambda: None,
) -> Suite:
    """A suite with the usual environment and the scripted user.

    Args:
        info: the metrics and notes. The name, provenance, groups and unscored dialogues are taken from the dataset,
            and so is the note if there are none.
        scorer: by default, a `GoldScorer`.
        adapt_observation: adds to what the agent is told, or takes from it, as the benchmark's protocol requires.
        simulated_user: the benchmark's own instructions and stop rule for `--user`.
    """
    info = info or SuiteInfo()

    def environment(episode: Episode, services: Services) -> Environment:
        def adapt(observation: Observation, dialogue: Dialogue) -> Observation:
            if dataset.has_first_prompts:
                return replace(adapt_observation(observation, dialogue), can_ask=True)
            return adapt_observation(prepare_observation(observation, episode), dialogue)

        return open_environment(episode, dataset.toolset(episode.dialogue), services, adapt)

    return Suite(
        info=replace(
            info,
            name=dataset.name,
            revision=RULES_REVISION,
            provenance=dataset.provenance,
            groups=tuple(dataset.groups),
            unscored=tuple(dialogue.id for dialogue in dataset.dialogues if not dataset.is_scored(dialogue)),
            notes=info.notes or ((dataset.note,) if dataset.note else ()),
        ),
        dataset=dataset,
        environment=environment,
        scorer=scorer or GoldScorer(dataset.toolset),
        user=ScriptedUser(),
        simulated_user=simulated_user or SimulatedUser(),
        formats=formats or FormatRules(),
        prepare=prepare,
    )


def with_toolsets(suite: Suite, settings: Settings, toolsets: Mapping[str, Toolset]) -> Suite:
    """The suite with these toolsets in place of those of the same names."""
    if not toolsets:
        return suite
    return dataclasses.replace(suite.dataset, toolsets={**suite.dataset.toolsets, **toolsets}).build_suite(settings)


def score_episode(episode: Episode, suite: Suite, format: Format, complete: bool = True, basis: str = "") -> ScoreEntry:
    """All that an episode adds to a summary, whether it came from a run or from a prediction file.

    An episode that is not `complete` lacks steps or its review. `basis` is stored with the scores.
    """
    extremes = suite.scorer.score_extremes(episode, format)
    return ScoreEntry(
        dialogue=episode.dialogue.id,
        attempts=len(all_attempts(episode)),
        scores=tuple(map(_checked_for_storing, suite.scorer.scores(episode, format))),
        repeat=episode.repeat,
        basis=basis,
        complete=complete,
        reviewed=episode.labels is not None,
        counts=tuple(suite.scorer.counts(episode)) if complete else (),
        outcome=suite.scorer.outcome(episode),
        uncertain=count_uncertain(episode),
        extremes=tuple(tuple(map(_checked_for_storing, scores)) for scores in extremes),
        revision=suite.info.revision,
    )


def is_valid_score(value: float) -> bool:
    return 0 <= value < 1.001  # with room for rounding errors


def _checked_for_storing(score: SampleScore) -> SampleScore:
    """The score in range and with floats: scorers may give a bool, which a journal would store as `true`."""
    if not is_valid_score(score.value):
        raise ValueError(f"The scorer gave {score.metric} the value {score.value}. A score must be from 0 to 1.")
    ceiling = None if score.ceiling is None else float(score.ceiling)
    rounds = tuple(None if value is None else float(value) for value in score.rounds)
    return replace(score, value=float(score.value), ceiling=ceiling, rounds=rounds)
