"""Reading one model's result files, as the original writes them: answers, pass labels and preference labels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from goldcall.dialogues import FileError, Record, read_json, validate_json

from ...predictions import parse_whole_number
from .judge import PassLabel
from .queries import GROUPS
from .solutions import MAX_ANSWER_DEPTH, Solution, read_converted, read_raw_answer

T = TypeVar("T")

_PASS_LABELS: dict[str, PassLabel] = {
    "AnswerStatus.Solved": "solved",
    "AnswerStatus.Unsure": "unsure",
    "AnswerStatus.Unsolved": "unsolved",
}
_ROUND = re.compile(r"0|[1-9][0-9]{0,2}")


class Votes(NamedTuple):
    reference: int
    candidate: int


class Preferences(Record, frozen=True):
    reference: str
    candidate: str
    votes: dict[str, Votes]
    """By query id."""
    incomplete: int = 0
    """How many rounds the original began and did not finish, over all queries."""


class _PassRow(Record, frozen=True):
    is_solved: dict[str, str]


@dataclass
class Results:
    """What the files hold, by query id."""

    solutions: dict[str, Solution] = field(default_factory=dict)
    labels: dict[str, Mapping[int, PassLabel]] = field(default_factory=dict)
    votes: dict[str, Votes] = field(default_factory=dict)
    sides: tuple[str, str] | None = None
    """The names of the reference and the candidate that the votes are for."""
    incomplete: int = 0
    """See `Preferences.incomplete`."""
    files: dict[str, Path] = field(default_factory=dict)
    """The first file that has each query."""

    def group(self, query_id: str) -> str:
        """The group that the query's file or folder is named for, or empty."""
        path = self.files[query_id].absolute()
        return next((group for group in GROUPS if path.name.startswith(group) or path.parent.name == group), "")


def read_results(paths: Iterable[Path], reference: str | None = None, seed: int = 0) -> Results:
    """Read files of any of the four kinds, which are told apart by their keys.

    A folder stands for the JSON files below it. `reference` names that side of preference labels.
    """
    results = Results()

    def add(known: dict[str, T], new: Mapping[str, T], path: Path) -> None:
        for id_, value in new.items():
            if id_ in known:
                raise FileError(path, f"query {id_} is in {results.files[id_]} too; score one model at a time")
            known[id_] = value
            results.files.setdefault(id_, path)

    for path in dict.fromkeys(file for given in paths for file in _list_files(given)):
        content = read_json(path, MAX_ANSWER_DEPTH)
        rows = [row for row in content.values() if isinstance(row, dict)] if isinstance(content, dict) else []
        if not rows:
            raise FileError(path, "this holds none of StableToolBench's answers, pass labels or preference labels")
        keys = {key for row in rows for key in row}
        if "answer_generation" in content:
            solution = read_raw_answer(path, seed)
            add(results.solutions, {solution.id: solution}, path)
        elif keys & {"is_solved", "final_step"}:
            add(results.labels, read_pass_labels(path), path)
        elif keys & {"answer", "available_tools", "query"}:
            add(results.solutions, {solution.id: solution for solution in read_converted(path)}, path)
        else:
            preferences = read_preferences(path, reference)
            sides = preferences.reference, preferences.candidate
            if results.sides not in (None, sides):
                cause = "it compares another pair of models than the files before it; score one pair at a time"
                raise FileError(path, cause)
            results.sides = sides
            results.incomplete += preferences.incomplete
            add(results.votes, preferences.votes, path)
    return results


def _list_files(path: Path) -> list[Path]:
    if path.suffix.lower() == ".csv":
        raise FileError(path, "give the .json file of this name, which holds the same labels")
    files = sorted(path.rglob("[!.]*.json")) if path.is_dir() else [path]
    if not files:
        raise FileError(path, "there is no .json file in this folder")
    return files


def read_pass_labels(path: Path) -> dict[str, dict[int, PassLabel]]:
    """Read a `pass_rate_results/<model>/<group>_<model>.json`: labels by query id, and then by round from 0."""
    labels: dict[str, dict[int, PassLabel]] = {}
    for id_, row in _read_rows_by_id(path, "pass labels").items():
        labels[id_] = {}
        for round, status in validate_json(row, _PassRow, f"a pass label (query {id_})", path).is_solved.items():
            if not _ROUND.fullmatch(round):
                raise FileError(path, f"query {id_} has the round {round!r}; rounds are numbered 0, 1, 2 and so on")
            if status not in _PASS_LABELS:
                raise FileError(path, f"query {id_} has the label {status!r}; the labels are {', '.join(_PASS_LABELS)}")
            labels[id_][int(round)] = _PASS_LABELS[status]
    return labels


def read_preferences(path: Path, reference: str | None = None) -> Preferences:
    """Read a `<group>_<reference>_<candidate>.json`. Without `reference`, its name says which side is which."""
    rows = _read_rows_by_id(path, "preference labels")
    models = list(dict.fromkeys(key for row in rows.values() for key in row if not _is_round_status(key, row[key])))
    if len(models) != 2:
        found = f"{len(models)}: {', '.join(models[:8])}" if models else "0"
        raise FileError(path, f"preference labels need votes for two models, and these have {found}")
    orders = [
        (first, second)
        for first, second in (models, models[::-1])
        if (first == reference if reference else f"_{path.stem}".endswith(f"_{first}_{second}"))
    ]
    if len(orders) != 1:
        cause = f"{reference} is not a side" if reference else "its name does not end in <reference>_<candidate>"
        raise FileError(path, f"{cause}; give {models[0]} or {models[1]} as --reference")
    reference, candidate = orders[0]
    votes = {
        id_: Votes(reference=_read_votes(row, reference, id_, path), candidate=_read_votes(row, candidate, id_, path))
        for id_, row in rows.items()
    }
    incomplete = sum(value == "incomplete" for row in rows.values() for value in row.values())
    return Preferences(reference=reference, candidate=candidate, votes=votes, incomplete=incomplete)


def _read_rows_by_id(path: Path, what: str) -> dict[str, dict[str, Any]]:
    rows = validate_json(read_json(path), dict[str, dict[str, Any]], f"an object of {what} by query id", path)
    if not rows:
        raise FileError(path, f"it holds no {what}")
    return rows


def _is_round_status(key: str, value: Any) -> bool:
    return key.startswith("round_") and isinstance(value, str)


def _read_votes(row: dict[str, Any], model: str, id_: str, path: Path) -> int:
    if (count := parse_whole_number(row.get(model))) is None:
        raise FileError(path, f"query {id_} needs a whole number of votes for {model}")
    return count
