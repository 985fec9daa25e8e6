"""The result of loading dialogue files: each dialogue with its file and lines, and every problem found."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import FileError
from .types import Dialogue

_NOTES_IN_SUMMARY = 3
_MAX_PROBLEMS = 200


class TooManyProblems(FileError):
    """Stops loading. Finding each problem's line takes time, and a longer list would help nobody."""


@dataclass(frozen=True)
class LoadedDialogue:
    """A dialogue and where it was read from. Lines stay out of `Dialogue`, so that adding a comment changes no hash."""

    dialogue: Dialogue
    file: Path
    line: Callable[[int | None], int]
    """Gives the line of the turn with that index, or of the dialogue for None."""
    definitions: tuple[Any, ...] = ()
    """The tool definitions that a chat log carries, as written."""
    complete: bool = True
    """False if a problem was reported in it, so that turns may be missing."""
    lists_tools: bool = True
    """Whether the file says which tools are available. If not, `Dialogue.tools` holds those that gold calls."""
    origin: str = ""
    """What the file says about who wrote it."""
    is_log: bool = False
    """Its calls were really made, so a wrong one is no mistake in the file."""

    def error(self, cause: str, turn: int | None = None) -> FileError:
        name = f"dialogue {self.dialogue.id}" if self.dialogue.id.isdigit() else self.dialogue.id
        return FileError(self.file, f"{name}: {cause}", self.line(turn))


@dataclass(frozen=True)
class Recording:
    """A conversation that took place, for `goldcall import`. Its dialogue's turns are what happened, and not gold."""

    dialogue: Dialogue
    definitions: tuple[Any, ...] = ()
    """The tool definitions that were recorded with it."""
    has_ended: bool = False
    """It is known to be whole, even if it ends with a call and no reply."""
    labels: dict[str, Any] | None = None
    """A review that the file holds, such as a judge's verdicts, in the form of `Episode.labels`."""
    gold: Dialogue | None = None
    """The version of the suite's dialogue that it was made on, if the file holds that."""


@dataclass
class LoadResult:
    entries: list[LoadedDialogue] = field(default_factory=list)
    problems: list[FileError] = field(default_factory=list)
    """Errors. The dialogues cannot be run while there are any."""
    notes: list[FileError] = field(default_factory=list)
    """Warnings about what was skipped or changed."""
    formats: dict[Path, str] = field(default_factory=dict)
    """The format detected for each file."""
    as_recorded: bool = False
    """Logs are read for an import, so what could not be gold, such as a malformed call or an image, is no problem."""

    def report(self, problem: FileError) -> None:
        if len(self.problems) >= _MAX_PROBLEMS:
            raise TooManyProblems(problem.path, f"reading stopped here, after {_MAX_PROBLEMS} problems", problem.line)
        self.problems.append(problem)

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Report a `FileError` raised in the block, and continue after the block."""
        try:
            yield
        except TooManyProblems:
            raise
        except FileError as error:
            self.report(error)

    def entries_or_raise(self) -> list[LoadedDialogue]:
        """Return the entries, or raise the first problem if there is one."""
        if not self.problems:
            return self.entries
        first, more = self.problems[0], len(self.problems) - 1
        rest = f"\n`goldcall data check` lists this problem and {more:,} more." if more else ""
        raise FileError(first.path, first.cause + rest, first.line)

    @property
    def summary(self) -> str:
        """The first few notes, short enough to print under a run's scores."""
        sentences = [f"{note}." for note in self.notes[:_NOTES_IN_SUMMARY]]
        if more := len(self.notes) - len(sentences):
            sentences.append(f"`goldcall data check` lists {more:,} more.")
        return " ".join(sentences)
