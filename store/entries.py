"""A journal's format: a header line, then one JSON line for each entry. docs/stored.md says how it may change."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from goldcall.dialogues import (
    Attempt,
    AuxiliaryCall,
    Checkpoint,
    Dialogue,
    Mode,
    Record,
    SearchPlan,
    Tool,
    Usage,
    Verdict,
)

VERSION = 1

_Count = Annotated[int, Meta(ge=0)]


class Asked(Record, frozen=True):
    """All that a run's requests and gold were made from."""

    dialogues: tuple[Dialogue, ...] = ()
    tools: dict[str, tuple[Tool, ...]] = {}
    """By world, the APIs that a model could be shown."""
    edition: str = ""
    """A hash of those of a benchmark's files that were not as pinned."""


class Scoring(Record, frozen=True):
    """How a run's suite added its marks up. Most fields are `Suite`'s of the same name."""

    name: str = ""
    material: str = ""
    rules: str | None = None
    metric: str = "accuracy"
    leading: tuple[str, ...] = ()
    averaged: tuple[str, ...] = ()
    finish: str = ""
    overall: bool = True
    groups: tuple[str, ...] = ()
    unscored: tuple[str, ...] = ()
    """The dialogues that a batch does not run."""
    weights: dict[str, tuple[int, ...]] = {}
    """Of the dialogues that have a step which counts more than once."""
    notes: tuple[str, ...] = ()
    original_notes: tuple[str, ...] = ()
    """The further notes on scores under the original rules."""
    search: tuple[str, int, int] | None = None
    """The retriever, the number of gold's queries, and how many of those found their API."""


class Header(Record, frozen=True):
    """What would reproduce the run. With it, a journal needs no other file to be read."""

    version: int
    kind: Literal["batch", "session", "generation"]
    """A session is someone stepping by hand: it may mix models, formats and modes, so it has no score.
    A generation's journal lies in the folder that it writes, and is no run."""
    created: str
    settings: dict[str, Any]
    template: str
    """The format's text, since its file may change."""
    data: str
    """A hash of what else must not change on resume: a batch's first request, or a generation's APIs."""
    software: dict[str, str]
    scoring: Scoring = Scoring()
    servers: dict[str, Any] = {}
    """What the MCP servers said of their tools, so that opening the run starts none."""
    asked: Asked = Asked()


class StepEntry(Record, frozen=True, tag="answered"):
    attempt: Attempt
    mode: Mode
    repeat: _Count = 0


class ErrorEntry(Record, frozen=True, tag="failed"):
    """A step that got no answer. Resuming asks for it again."""

    dialogue: str
    step: int
    error: str
    repeat: _Count = 0
    usage: Usage | None = None
    """What it was billed all the same."""


class AuxiliaryEntry(Record, frozen=True, tag="consulted"):
    """Stored as it arrives, so that an assessment that is cut short pays for nothing twice."""

    dialogue: str
    consultation: AuxiliaryCall
    repeat: _Count = 0


class CheckpointEntry(Record, frozen=True, tag="held"):
    """Stored before each call that leaves the sandbox. The dialogue's next `StepEntry` supersedes it."""

    dialogue: str
    pending: Checkpoint
    repeat: _Count = 0


class ReviewEntry(Record, frozen=True, tag="assessed"):
    """The findings on a batch's finished episode."""

    dialogue: str
    findings: dict[str, Any]
    repeat: _Count = 0
    basis: str = ""
    """The judge and the like. A run can be judged again, and only findings on its present basis count."""


class StoredMark(Record, frozen=True):
    metric: str
    value: float
    rules: str | None = None
    ceiling: float | None = None
    groups: tuple[str, ...] = ()
    call: int | None = None
    part: str = ""
    rounds: tuple[float | None, ...] = ()


class ScoreEntry(Record, frozen=True, tag="scored"):
    """What a batch's episode added to the scores. It is read only where the run cannot be judged afresh."""

    dialogue: str
    answers: int
    """How many of the episode's answers it covers."""
    marks: tuple[StoredMark, ...]
    repeat: _Count = 0
    basis: str = ""
    """The judge and the like."""
    whole: bool = True
    """The episode had all its answers, and its findings if it needed any."""
    assessed: bool = False
    """It took the episode's findings."""
    counts: tuple[tuple[str, str, str], ...] = ()
    outcome: Verdict | None = None


class BranchEntry(Record, frozen=True, tag="branch"):
    """Where one of a session's episodes stands. The last entry with an id supersedes the earlier ones."""

    id: int
    dialogue: str
    mode: Mode
    start: _Count
    attempts: tuple[_Count, ...]
    """Each by its place among the journal's `StepEntry` entries. Under a plan, all its tries."""
    edited: bool = False
    script: Dialogue | None = None
    """The dialogue itself, where it is not as the suite has it."""
    findings: dict[str, Any] | None = None
    plan: SearchPlan | None = None


Entry = StepEntry | ErrorEntry | AuxiliaryEntry | CheckpointEntry | ReviewEntry | ScoreEntry | BranchEntry
