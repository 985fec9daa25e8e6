"""The original's pass labels and preference labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from goldcall.dialogues import FileError, Record, read_json, validate_json

Label = Literal["solved", "unsure", "unsolved"]
Labels = Mapping[str, Mapping[int, Label]]
"""By query id, then by round, from 0."""

_STATUSES: dict[str, Label] = {
    "AnswerStatus.Solved": "solved",
    "AnswerStatus.Unsure": "unsure",
    "AnswerStatus.Unsolved": "unsolved",
}
_MOST_ROUNDS = 1000


class Votes(NamedTuple):
    reference: int
    candidate: int


class Preferences(Record, frozen=True):
    reference: str
    candidate: str
    votes: dict[str, Votes]
    """By query id."""
    incomplete: int = 0
    """Rounds that the original began and did not finish, over all queries."""


class _Passed(Record, frozen=True):
    is_solved: dict[str, str]


def read_labels(path: Path) -> Labels:
    """A `<group>_<model>.json` of `pass_rate_results/`."""
    labels: dict[str, dict[int, Label]] = {}
    for id, value in _rows(path, "pass labels").items():
        labels[id] = {}
        for round, status in validate_json(value, _Passed, f"a pass label (query {id})", path).is_solved.items():
            if not (round.isdecimal() and len(round) < 9 and str(int(round)) == round and int(round) < _MOST_ROUNDS):
                raise FileError(path, f"query {id} has the round {round!r}; rounds are numbered 0, 1, 2 and so on")
            if status not in _STATUSES:
                raise FileError(path, f"query {id} has the label {status!r}; the labels are {', '.join(_STATUSES)}")
            labels[id][int(round)] = _STATUSES[status]
    return labels


def read_preferences(path: Path, reference: str | None = None) -> Preferences:
    """A `<group>_<reference>_<candidate>.json`. Only its name says which side is which, unless `reference` does."""
    rows = _rows(path, "preference labels")
    sides = list(dict.fromkeys(key for row in rows.values() for key in row if not _is_round(key, row[key])))
    if len(sides) != 2:
        has = f"{len(sides)}: {', '.join(sides[:8])}" if sides else "0"
        raise FileError(path, f"preference labels need votes for two models, and these have {has}")
    orders = [
        (first, second)
        for first, second in (sides, sides[::-1])
        if (first == reference if reference else f"_{path.stem}".endswith(f"_{first}_{second}"))
    ]
    if len(orders) != 1:
        cause = f"{reference} is not a side" if reference else "its name does not end in <reference>_<candidate>"
        raise FileError(path, f"{cause}; give {sides[0]} or {sides[1]} as --reference")
    votes = {id: Votes(*(_count(row, side, id, path) for side in orders[0])) for id, row in rows.items()}
    incomplete = sum(value == "incomplete" for row in rows.values() for value in row.values())
    return Preferences(*orders[0], votes, incomplete)


def _rows(path: Path, what: str) -> dict[str, dict[str, Any]]:
    rows = validate_json(read_json(path), dict[str, dict[str, Any]], f"an object of {what} by query id", path)
    if not rows:
        raise FileError(path, f"it holds no {what}")
    return rows


def _is_round(key: str, value: Any) -> bool:
    return key.startswith("round_") and isinstance(value, str)


def _count(row: dict[str, Any], side: str, id: str, path: Path) -> int:
    count = str(row.get(side)).strip().removesuffix(".0")
    if not (count.isascii() and count.isdigit() and len(count) < 10):
        raise FileError(path, f"query {id} needs a whole number of votes for {side}")
    return int(count)
