"""What reading dialogue files gives: the dialogues with their places, and everything that is amiss."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import FileError
from .types import Dialogue, ToolCalls, Turn

DEFAULT_TOOLSET = "assistant"
_NOTES_QUOTED = 3
_MOST_PROBLEMS = 200


class Overrun(FileError):
    """The last problem that is reported. Each takes time to place, and more would help nobody."""


@dataclass(frozen=True)
class Entry:
    """A dialogue, and where it is written. Lines stay out of `Dialogue`, so that a new comment changes no run."""

    dialogue: Dialogue
    file: Path
    line: Callable[[int | None], int]
    """The line of a turn, by its index, or that of the dialogue."""
    definitions: tuple[Any, ...] = ()
    """The tool definitions that a chat log carries, as written."""
    whole: bool = True
    """If not, a problem has been reported, and turns may be missing."""
    offers: bool = True
    """It says which APIs are on offer. If not, `Dialogue.tools` holds those that it calls."""
    origin: str = ""
    """Its file's note on who wrote it."""

    def error(self, cause: str, turn: int | None = None) -> FileError:
        name = "dialogue " * self.dialogue.id.isdigit() + self.dialogue.id
        return FileError(self.file, f"{name}: {cause}", self.line(turn))


@dataclass
class Scan:
    entries: list[Entry] = field(default_factory=list)
    problems: list[FileError] = field(default_factory=list)
    notes: list[FileError] = field(default_factory=list)
    """What was passed over, though the rest can be used."""
    formats: dict[Path, str] = field(default_factory=dict)
    """What each file was taken for."""

    @contextmanager
    def trying(self) -> Iterator[None]:
        """A problem ends the block, and reading goes on after it."""
        try:
            yield
        except Overrun:
            raise
        except FileError as error:
            self.report(error)

    def report(self, problem: FileError) -> None:
        if len(self.problems) >= _MOST_PROBLEMS:
            raise Overrun(problem.path, f"reading stopped here, after {_MOST_PROBLEMS} problems", problem.line)
        self.problems.append(problem)

    def sound(self) -> list[Entry]:
        """The entries, provided that there is no problem."""
        if not self.problems:
            return self.entries
        first, more = self.problems[0], len(self.problems) - 1
        rest = f"\n`goldcall data check` lists this problem and {more:,} more." if more else ""
        raise FileError(first.path, first.cause + rest, first.line)

    @property
    def summary(self) -> str:
        """The notes, short enough to stand under a run's scores."""
        more = len(self.notes) - _NOTES_QUOTED
        quoted = [f"{note}." for note in self.notes[:_NOTES_QUOTED]]
        return " ".join([*quoted, *[f"`goldcall data check` lists {more:,} more."] * (more > 0)])


def stem_of(path: Path) -> str:
    """A file's name as an id: the same in any locale, and however the file system stores accents."""
    return unicodedata.normalize("NFC", os.fsencode(path.stem).decode(errors="replace"))


def called(turns: tuple[Turn, ...]) -> tuple[str, ...]:
    """The APIs that are on offer by default. They are sorted, since gold's order would tell which to call first."""
    return tuple(sorted({call.name for turn in turns if isinstance(turn, ToolCalls) for call in turn.calls}))
