"""One model's result files, of any of the original's kinds, gathered by query."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from goldcall.dialogues import FileError, read_json

from .answers import read_answer
from .labels import Label, Votes, read_labels, read_preferences
from .queries import GROUPS
from .solutions import CHAIN_DEPTH, Solution, read_converted

T = TypeVar("T")


@dataclass
class Results:
    solutions: dict[str, Solution] = field(default_factory=dict)
    labels: dict[str, Mapping[int, Label]] = field(default_factory=dict)
    votes: dict[str, Votes] = field(default_factory=dict)
    sides: tuple[str, str] | None = None
    """The reference and the candidate that the votes are for."""
    incomplete: int = 0
    """Rounds of voting that the original began and did not finish."""
    files: dict[str, Path] = field(default_factory=dict)
    """By query, the first file that has it."""

    def group(self, query: str) -> str:
        """As its file's name or folder gives it; empty if neither does."""
        path = self.files[query].absolute()
        return next((group for group in GROUPS if path.name.startswith(group) or path.parent.name == group), "")


def read_results(paths: Iterable[Path], reference: str | None = None, seed: int = 0) -> Results:
    """Raw answers, converted answers, pass labels and preference labels, told apart by what they hold.

    A folder stands for the JSON files below it. `reference` names that side of preference labels.
    """
    results = Results()
    for path in dict.fromkeys(file for each in paths for file in _files(each)):
        value = read_json(path, CHAIN_DEPTH)
        rows = [row for row in value.values() if isinstance(row, dict)] if isinstance(value, dict) else []
        if not rows:
            raise FileError(path, "this holds none of StableToolBench's answers, pass labels or preference labels")
        if "answer_generation" in value:
            solution = read_answer(path, seed)
            _add(results, results.solutions, {solution.id: solution}, path)
        elif _have(rows, "is_solved", "final_step"):
            _add(results, results.labels, read_labels(path), path)
        elif _have(rows, "answer", "available_tools", "query"):
            _add(results, results.solutions, {each.id: each for each in read_converted(path)}, path)
        else:
            _add_votes(results, path, reference)
    return results


def _files(path: Path) -> Iterator[Path]:
    if path.suffix.lower() == ".csv":
        raise FileError(path, "give the .json file of this name, which holds the same labels")
    found = sorted(path.rglob("[!.]*.json")) if path.is_dir() else [path]
    if not found:
        raise FileError(path, "there is no .json file in this folder")
    yield from found


def _have(rows: list[dict[str, Any]], *keys: str) -> bool:
    return any(key in row for row in rows for key in keys)


def _add(results: Results, known: dict[str, T], new: Mapping[str, T], path: Path) -> None:
    for query, value in new.items():
        if query in known:
            raise FileError(path, f"query {query} is in {results.files[query]} too; score one model at a time")
        known[query] = value
        results.files.setdefault(query, path)


def _add_votes(results: Results, path: Path, reference: str | None) -> None:
    read = read_preferences(path, reference)
    if results.sides not in (None, (read.reference, read.candidate)):
        raise FileError(path, "it compares another pair of models than the files before it; score one pair at a time")
    results.sides = read.reference, read.candidate
    results.incomplete += read.incomplete
    _add(results, results.votes, read.votes, path)
