"""What the readers work with: a parsed file that knows each value's line, and the dialogues and problems found."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from msgspec import Struct, ValidationError, convert
from msgspec.structs import replace

from .errors import FileError, did_you_mean
from .types import Dialogue

Location = tuple[str | int, ...]
"""The keys and indexes that lead to a value. The first is an index into `Document.values`."""
Row = tuple[Location, Any]
"""A value and its location."""

_S = TypeVar("_S", bound=Struct)
_MSGSPEC_ERROR = re.compile(r"Expected `(\w+)[^`]*`(.*?)(?: - at `\$\.(\w+)(?:\[(\d+)\])?(.*)`)?")
_TYPE_NAMES = {"str": "text", "array": "a list", "object": "a mapping of keys to values", "bool": "true or false"}
_ID_KEYS = ("id", "group")
_NOTES_IN_SUMMARY = 3
_MAX_PROBLEMS = 200


class TooManyProblems(FileError):
    """Stops loading. Finding each problem's line takes time, and a longer list would help nobody."""


class LoadedDialogue(Struct, frozen=True):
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

    def with_fields(self, **changes: Any) -> Self:
        """A copy whose dialogue has these fields replaced."""
        return replace(self, dialogue=replace(self.dialogue, **changes))

    def error(self, cause: str, turn: int | None = None) -> FileError:
        name = f"dialogue {self.dialogue.id}" if self.dialogue.id.isdigit() else self.dialogue.id
        return FileError(self.file, f"{name}: {cause}", self.line(turn))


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


@dataclass(frozen=True)
class Document:
    """A file as plain data. Readers report its problems, with their lines, to `result`."""

    path: Path
    values: Sequence[Any]
    """The top-level values: one for YAML or JSON, and one per row for JSON Lines or CSV."""
    line: Callable[[Location], int]
    """Gives a location's line. For a location that the file lacks, it gives that of the nearest enclosing value."""
    result: LoadResult

    def error(self, location: Location, cause: str) -> FileError:
        return FileError(self.path, cause, self.line(location))

    def report(self, location: Location, cause: str) -> None:
        self.result.report(self.error(location, cause))

    def raise_first_problem(self) -> None:
        if self.result.problems:
            raise self.result.problems[0]

    def note(self, location: Location, cause: str) -> None:
        self.result.notes.append(self.error(location, cause))

    @property
    def problem_count(self) -> int:
        return len(self.result.problems)

    def line_lookup(self, dialogue: Location, turns: Sequence[Location]) -> Callable[[int | None], int]:
        """Build `LoadedDialogue.line` from the locations of a dialogue and its turns."""
        return lambda turn: self.line(dialogue if turn is None or turn >= len(turns) else turns[turn])

    def rows(self) -> Iterator[Row]:
        """Yield the top-level values, flattening lists so that JSON Lines and an array read the same."""
        for index, value in enumerate(self.values):
            if isinstance(value, list):
                yield from locate_items(value, (index,))
            else:
                yield (index,), value

    def fields(self, value: Any, location: Location) -> dict[str, Any]:
        """`normalized_fields`, refusing a repeated key. Use it where the format, not the user, defines the keys."""
        fields = normalized_fields(value)
        if fields and len(fields) < len(value):
            raise self.error(location, f"the key {first_duplicate(map(normalize_key, value))} is repeated")
        return fields

    def validate(self, value: Any, shape: type[_S], location: Location, what: str) -> _S:
        """Convert a mapping to `shape`. `what` names it in errors, as in "a dialogue".

        An unknown key or a bad optional value is reported and dropped. Any other problem is raised.
        """
        known = shape.__struct_fields__
        required = known[: len(known) - len(shape.__struct_defaults__)]
        if not isinstance(value, dict):
            raise self.error(location, f"{what} must be a mapping; it takes {', '.join(known)}")
        given = {}
        for key, item in self.fields(value, location).items():
            # A table's export writes null for what a row lacks. Only a tool's result can really be null.
            if item is None and key not in required and (key != "result" or key not in known):
                continue
            if key in known:
                given[key] = normalize_id(item) if key in _ID_KEYS else item
            else:
                cause = f"unknown key {key}; {what} takes {', '.join(known)}.{did_you_mean(key, known)}"
                self.report((*location, key), cause)
        if missing := [key for key in required if key not in given]:
            raise self.error(location, f"{what} needs the key {missing[0]}")
        while True:
            try:
                return convert(given, shape)
            except ValidationError as error:
                key, problem = self._explain_type_error(str(error), location)
            if key in required or key not in given:
                raise problem
            self.result.report(problem)
            del given[key]

    def _explain_type_error(self, message: str, location: Location) -> tuple[str, FileError]:
        """Return the key that a msgspec error is about, and the error in plain words at that key's line."""
        match = _MSGSPEC_ERROR.fullmatch(message)
        if not match or not match[3]:
            return "", self.error(location, message)
        expected, detail, key, index, deeper = match.groups()
        location = (*location, key, int(index)) if index else (*location, key)
        name = f"each item of {key}" if index or deeper else key
        if "length" in detail or "null" in detail:
            return key, self.error(location, f"{name} is empty")
        hint = "; put it in quotes" if expected == "str" else ""
        return key, self.error(location, f"{name} must be {_TYPE_NAMES.get(expected, expected)}{hint}")


def normalize_key(key: str) -> str:
    return key.strip().lower()


def normalized_fields(value: Any) -> dict[str, Any]:
    """A mapping with its keys normalized. Any other value has no fields."""
    return {normalize_key(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def list_keys(value: Any) -> str:
    """The first few keys, by which a message describes a row of an unknown shape."""
    return ", ".join(list(normalized_fields(value))[:8])


def normalize_id(value: Any) -> Any:
    """Strip text, and turn a whole number into text. `1.10` is left to be refused, as it would become "1.1"."""
    if isinstance(value, str):
        return value.strip()
    is_whole = type(value) is int or (isinstance(value, float) and value.is_integer())
    return str(int(value)) if is_whole else value


def id_from_path(path: Path) -> str:
    """Return a file's stem, the same in any locale and however the file system stores accents."""
    return unicodedata.normalize("NFC", os.fsencode(path.stem).decode(errors="replace"))


def first_duplicate(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def locate_items(values: list[Any], location: Location) -> list[Row]:
    """Pair each item of the list at `location` with its own location."""
    return [((*location, index), value) for index, value in enumerate(values)]
