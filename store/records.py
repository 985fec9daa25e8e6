"""A journal's format: a header line, then one JSON line for each entry.

What a release has stored must open in every later one. A new field needs a default that means what was done before,
and an older release must be able to ignore it. A new kind of line, or a field that is renamed, dropped or given
another default or meaning, takes a higher `JOURNAL_VERSION` and a migration that is applied as the old one is read.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from goldcall.dialogues import (
    AgentInfo,
    Attempt,
    AuxiliaryCall,
    Checkpoint,
    Dialogue,
    Mode,
    Record,
    SampleScore,
    SearchPlan,
    Speaker,
    Tool,
    Usage,
    UserTurn,
    Verdict,
)

JOURNAL_VERSION = 2

_Count = Annotated[int, Meta(ge=0)]


class Inputs(Record, frozen=True):
    """The dialogues and tool definitions that a run's requests and gold came from."""

    dialogues: tuple[Dialogue, ...] = ()
    tools: dict[str, tuple[Tool, ...]] = {}
    """By toolset, the tools that a model could be shown."""
    data_hash: str = field(default="", name="edition")
    """A hash of those of a benchmark's files that differ from the pinned ones."""


class Imported(Record, frozen=True):
    """How the conversations of an imported run relate to its dialogues."""

    counts: dict[str, int]
    """By dialogue, the number of conversations. Each is a repeat."""
    unmatched: tuple[str, ...] = ()
    """The dialogues that stand for a conversation with no gold."""
    definitions: dict[str, tuple[Any, ...]] = {}
    """By toolset, the tool definitions that were recorded with those."""
    has_suite: bool = False
    left_out: int = 0
    """The suite's dialogues that have no conversation."""
    own_gold: tuple[str, ...] = ()
    """The dialogues whose gold came with the recordings, in place of the suite's."""


class SuiteInfo(Record, frozen=True):
    """What is needed to add up and present a suite's scores. A journal holds it, so a run opens without its suite."""

    name: str = ""
    provenance: str = field(default="", name="material")
    """Shown beside the name where the dialogues could be mistaken for a benchmark's own, as in "model-written"."""
    rules: str | None = None
    """The name of the headline rules, in a suite that has two sets."""
    metric: str = "accuracy"
    """The headline metric, which progress shows and `--fail-under` tests."""
    leading: tuple[str, ...] = ()
    """The main metrics. They are listed first, in this order, even if nothing could be scored."""
    averaged: tuple[str, ...] = ()
    """The metrics whose published figure is an unweighted mean of the groups, which the summary then adds."""
    finish: str = ""
    """The suite's own tool for answering and giving up. A suite that has one has no gold turns."""
    overall: bool = True
    """Whether the groups add up to a score over `all`."""
    groups: tuple[str, ...] = ()
    unscored: tuple[str, ...] = ()
    """The dialogues that a batch does not run."""
    weights: dict[str, tuple[int, ...]] = {}
    """By dialogue, how many of the benchmark's steps each teacher-forced request answers, where that is not 1."""
    notes: tuple[str, ...] = ()
    """What a reader of the scores must know."""
    original_notes: tuple[str, ...] = ()
    """Further notes on scores under the benchmark's original rules."""
    search: tuple[str, int, int] | None = None
    """In a batch's header: the retriever, the number of gold queries, and how many of those found their tool."""
    revision: int = 0
    """The revision of goldcall's scoring rules. Scores of different revisions are never added up."""
    imported: Imported | None = None
    every_pass_k: bool = False
    """Each episode has one headline score, and the summary gives tau-bench's pass^k for each k up to the repeats."""

    def step_weights(self, dialogue: Dialogue) -> tuple[int, ...]:
        return self.weights.get(dialogue.id) or (1,) * len(dialogue.steps)

    def notes_for(self, *rules: str | None) -> list[str]:
        """The notes on scores under these sets of rules."""
        return [*self.notes, *self.original_notes] if "original" in rules else list(self.notes)


class Origin(Record, frozen=True):
    """Where a run's steps came from, if not from our own requests."""

    kind: Literal["agent", "import"]
    """A user's own agent ran its own loop, or recorded conversations were imported."""
    sources: tuple[str, ...] = ()
    """The agent's name, or the files."""
    agent: AgentInfo | None = None


class Header(Record, frozen=True):
    """A journal's first line. With it, the journal needs no other file to be read."""

    version: int
    kind: Literal["batch", "session", "generation"]
    """A session is someone stepping by hand: it may mix models, formats and modes, so it has no score.
    A generation's journal lies in the folder that it writes, and is not listed among the runs."""
    created: str
    settings: dict[str, Any]
    template: str
    """The format's text, since its file may change."""
    data: str
    """A hash of what else must not change on resume: a batch's first request, or a generation's tools."""
    software: dict[str, str]
    info: SuiteInfo = field(default=SuiteInfo(), name="scoring")
    servers: dict[str, Any] = {}
    """The MCP servers' tool lists, so that opening the run starts no server."""
    inputs: Inputs = field(default=Inputs(), name="asked")
    prompts: int = 1
    """1 in a run that 0.1.0 began, whose prompts always invite questions and show a search's scores; otherwise 2."""
    origin: Origin | None = None
    system: str = ""
    """The text of `--system`, since its file may change."""


class Part(Record, frozen=True, tag="part"):
    """An item of a list that entries share, such as a message: see store/parts.py. It is not itself an entry."""

    id: str
    after: str = ""
    """The part before it in the list."""
    value: Any = None
    same: str = ""
    """In place of `value`, a part of another list that holds it."""


class StepEntry(Record, frozen=True, tag="answered"):
    """A finished step."""

    attempt: Attempt
    mode: Mode
    repeat: _Count = 0
    user: tuple[UserTurn, ...] | None = None
    """In a batch, what the user said next, if that is not what the dialogue has. Nothing means that the user left."""
    opening: tuple[UserTurn, ...] | None = None
    """On an episode's first step, what the user said before it, if that is not what the dialogue has."""


class ErrorEntry(Record, frozen=True, tag="failed"):
    """A step that got no reply. Resuming requests it again."""

    dialogue: str
    step: int
    error: str
    repeat: _Count = 0
    usage: Usage | None = None
    """What the provider billed for the failed request."""


class AuxiliaryEntry(Record, frozen=True, tag="consulted"):
    """A judge's or simulator's reply, stored on arrival so that interrupted work pays for nothing twice."""

    dialogue: str
    call: AuxiliaryCall = field(name="consultation")
    repeat: _Count = 0


class CheckpointEntry(Record, frozen=True, tag="held"):
    """A reply, stored before it is run or scored. Its step's `StepEntry` supersedes it."""

    dialogue: str
    checkpoint: Checkpoint = field(name="pending")
    repeat: _Count = 0


class ReviewEntry(Record, frozen=True, tag="assessed"):
    """The labels from the review of a batch's finished episode."""

    dialogue: str
    labels: dict[str, Any] = field(name="findings")
    repeat: _Count = 0
    basis: str = ""
    """The judge and the review's other settings. A run can be reviewed again; only its current basis counts."""
    verdicts: tuple[tuple[int, Verdict], ...] = ()
    """Each step whose verdict the review changed, with the new verdict."""


class ScoreEntry(Record, frozen=True, tag="scored"):
    """What a batch's episode adds to the summary. A run that cannot be re-scored is summarized from these."""

    dialogue: str
    attempts: int = field(name="answers")
    """How many of the episode's attempts it covers."""
    scores: tuple[SampleScore, ...] = field(name="marks")
    repeat: _Count = 0
    basis: str = ""
    """The settings that the scores depend on. Only entries with the run's current basis count."""
    complete: bool = field(default=True, name="whole")
    """The episode had all its steps, and its review if it needed one."""
    reviewed: bool = field(default=False, name="assessed")
    counts: tuple[tuple[str, str, str], ...] = ()
    """A table, row and column for each count that it adds to the summary's tables."""
    outcome: Verdict | None = None
    uncertain: int = 0
    """How many of its verdicts a guess decided."""
    extremes: tuple[tuple[SampleScore, ...], ...] = ()
    """See `Scorer.score_extremes`."""
    revision: int = 0
    """See `SuiteInfo.revision`."""


class BranchEntry(Record, frozen=True, tag="branch"):
    """The state of one of a session's episodes. The last entry with an id supersedes the earlier ones."""

    id: int
    dialogue: str
    mode: Mode
    start: _Count
    attempts: tuple[_Count, ...]
    """Indexes into the journal's step entries. Under a search plan, these include the dropped tries."""
    edited: bool = False
    script: Dialogue | None = None
    """The dialogue itself, if it differs from the suite's."""
    labels: dict[str, Any] | None = field(default=None, name="findings")
    plan: SearchPlan | None = None
    unscripted: tuple[tuple[_Count, tuple[UserTurn, ...]], ...] = ()
    """The items of `Episode.unscripted`."""
    user: Speaker = "script"


Entry = StepEntry | ErrorEntry | AuxiliaryEntry | CheckpointEntry | ReviewEntry | ScoreEntry | BranchEntry
