"""What benchmarks share in reading and writing files of predictions, and the types of their hooks for that."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from goldcall.agent import READERS, AuxiliaryModels, FixedAgent, Format
from goldcall.dialogues import (
    AssistantTurn,
    Attempt,
    Dialogue,
    Episode,
    FileError,
    Reply,
    SampleScore,
    ToolCalls,
    UserError,
    Verdict,
    read_model_calls,
    read_rows,
)
from goldcall.store import Header, SuiteInfo

from .scoring.stats import Scoreboard, nest_counts
from .scoring.summary import Steps, Summary, UncertainTotals
from .settings import Settings
from .step import score_step
from .suite import Dataset, Suite, score_episode
from .suites import benchmarks

T = TypeVar("T")
JudgeTask = Callable[[AuxiliaryModels], Awaitable[None]]

MISSING = "missing"
"""The error class of a step that the files leave out."""
_MANY_ANSWERS = 10  # a model that writes so many different answers where calls are due has tried to call


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """Prediction files, ready to be scored. They have been read in full, so a bad row is reported before any score."""

    summary: Callable[[], Summary]
    rows: Callable[[], Iterator[dict[str, Any]]] = lambda: iter(())
    """Scores each row by itself, for `--each`."""
    warnings: Sequence[str] = ()
    misread: bool = False
    """Whether the rows seem to be in another syntax than the one that they were read in."""
    judge_tasks: Mapping[str, JudgeTask] | None = None
    """With `--judge`: by dialogue id, the task that has its answer graded. `summary` covers those that have run."""


@dataclass(frozen=True, kw_only=True)
class ExportedFiles:
    """One repeat of a run, in a benchmark's own file format."""

    files: Mapping[str, Sequence[str]]
    """The lines of each file, by file name."""
    warnings: Sequence[str]
    """What a reader of the files must know, since the format has no room for it."""
    joinable: bool
    """Whether the files can be concatenated into one, as JSON Lines can."""


class RunReader(Protocol):
    """The part of a `StoredRun` that a benchmark may use."""

    name: str
    header: Header
    settings: Settings
    info: SuiteInfo
    dataset: Dataset

    @property
    def rescored(self) -> bool: ...

    def episodes(self) -> Iterator[Episode]: ...

    def require_suite(self) -> Suite: ...


class RuleSet(Protocol):
    """A benchmark's second set of rules, applied to a stored run's replies."""

    notes: Sequence[str]
    error_classes: Mapping[str, str]
    """The meaning of each of its error classes."""

    def verdict(self, episode: Episode, attempt: Attempt) -> Verdict: ...

    def scores(self, episode: Episode) -> Iterable[SampleScore]: ...


def read_repeat(run: RunReader, repeat: int | None) -> list[Episode]:
    """The episodes of `--repeat`, which counts from 1 and is the first by default, in the order of the dialogues."""
    if repeat and repeat > run.settings.repeats:
        raise UserError(f"{run.name} has no repeat {repeat}; it ran with --repeats {run.settings.repeats}.")
    episodes = {episode.dialogue.id: episode for episode in run.episodes() if episode.repeat + 1 == (repeat or 1)}
    return [episodes[dialogue.id] for dialogue in run.dataset.dialogues if dialogue.id in episodes]


def repeat_warnings(run: RunReader, repeat: int | None) -> Iterator[str]:
    if run.settings.repeats > 1 and not repeat:
        yield f"This is the first of {run.settings.repeats} repeats; --repeat picks another."


def read_prediction_rows(path: Path, parse: Callable[[dict[str, Any], int], T], shapes: str) -> list[T]:
    """`parse` gets each row's fields and line number, and raises `ValueError` for a bad row.

    `shapes` describes a valid row, for the message about an empty file.
    """
    predictions = []
    for line, row in read_rows(path):
        try:
            predictions.append(parse(normalize_keys(row), line))
        except ValueError as error:
            raise FileError(path, str(error), line) from None
    if not predictions:
        raise FileError(path, f"no predictions here; a row is {shapes}")
    return predictions


def refuse_repeated_rows(rows: Iterable[tuple[str, Path, int]]) -> None:
    """Each row is given as the name of its step, its file and its line."""
    places: dict[str, str] = {}
    for step, path, line in rows:
        if step in places:
            raise FileError(path, f"{step} is at {places[step]} too; --each scores every row by itself", line)
        places[step] = f"{path}, line {line}"


def parse_whole_number(value: object) -> int | None:
    """It may be written as text or as a float, as by a spreadsheet. None for anything else."""
    text = str(value).strip().removesuffix(".0")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


def score_turn(dialogue: Dialogue, step: int, turn: AssistantTurn, text: str, suite: Suite) -> Attempt:
    """Score a row's turn, which was read from `text`, as one teacher-forced step."""
    return score_step(Episode(dialogue, "teacher", start=step), FixedAgent(turn, Reply(text)), suite)


def are_misread(rows: Sequence[tuple[str, AssistantTurn]]) -> bool:
    """Whether no call was read in these rows, where calls are due, although the model seems to have written some."""
    if any(isinstance(turn, ToolCalls) for _, turn in rows):
        return False
    texts = {text for text, _ in rows}
    readers: list[Callable[[str], object]] = [*READERS.values(), read_model_calls]
    turns = (read(text) for text in texts for read in readers)
    return len(texts) >= _MANY_ANSWERS or any(isinstance(turn, ToolCalls) for turn in turns)


def unread_call_warnings(rows: Sequence[tuple[str, AssistantTurn]], calls_due: bool) -> Iterator[str]:
    """Signs that a score is low because the files were misread. `rows` are each row's text and what was read in it."""
    unread = [text for text, turn in rows if not isinstance(turn, ToolCalls)]
    read = len(rows) - len(unread)
    if calls_due and not read:
        yield "No call could be read in any row, although calls are due. Check that the score is the model's own."
    found = {name: sum(isinstance(reader(text), ToolCalls) for text in unread) for name, reader in READERS.items()}
    best = max(found, key=found.__getitem__)
    own_syntax = sum(isinstance(read_model_calls(text), ToolCalls) for text in unread)
    if found[best] > read and found[best] >= own_syntax:
        yield f"Rows whose calls are in another syntax, and are not read: {found[best]}. --format {best} reads them."
    elif own_syntax:
        yield f"Rows whose calls are in a model's own syntax, and are not read: {own_syntax}."


def normalize_keys(row: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()}


def verdict_row(verdict: Verdict) -> dict[str, Any]:
    """The line that `--each` prints for a right or wrong step."""
    return {
        "correct": verdict.status == "right",
        "error_class": verdict.error_class,
        "reason": verdict.reason,
        "certain": verdict.certain,
    }


def summarize_predictions(
    suite: Suite,
    episodes: Iterable[Episode],
    format: Format,
    *,
    steps: Steps,
    groups: Sequence[str],
    notes: Sequence[str],
    always: Sequence[tuple[str, str | None]] = (),
) -> Summary:
    """Score teacher-forced episodes whose turns came from files, as a run's are scored.

    `always` names the metrics, with their rules, that are listed for each of `groups` even if nothing was scored.
    """
    board, errors, counts = Scoreboard(), Counter[str](), Counter[tuple[str, str, str]]()
    uncertain = UncertainTotals()
    for episode in episodes:
        dialogue, entry = episode.dialogue, score_episode(episode, suite, format)
        board.add(dialogue.group, dialogue.id, entry.scores, dialogue.tags)
        counts.update(entry.counts)
        uncertain.add(entry)
        errors.update(attempt.verdict.error_class for attempt in episode.attempts if attempt.verdict.error_class)
    return Summary(
        run=None,
        suite=suite.name,
        model=None,
        format=format.name,
        mode="teacher",
        complete=True,
        steps=steps,
        scores=benchmarks()[suite.name].select_scores(board.scores(groups, always=always)),
        tables=nest_counts(counts),
        errors=dict(errors.most_common()),
        uncertain=uncertain.summary(),
        notes=list(notes),
    )
