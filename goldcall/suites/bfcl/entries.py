"""Reading BFCL's questions and answers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from goldcall.dialogues import FileError, read_rows

from .categories import ANSWERED

T = TypeVar("T")


class Message(Struct, frozen=True):
    role: Literal["system", "user", "assistant"]
    content: str


class Parameters(Struct, frozen=True):
    """What the checker reads of a function's parameters."""

    properties: dict[str, dict[str, Any]] = {}
    required: list[str] = []


class Function(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """In BFCL's own type names, such as `dict` and `float`."""


class Expected(Struct, frozen=True):
    name: str
    accepted: dict[str, list[Any]]
    """By parameter. The empty string among the values means that it may be left out."""
    declared: Parameters


class Entry(Struct, frozen=True):
    id: str
    category: str
    messages: list[Message]
    functions: list[Function]
    expected: list[Expected]
    """Empty in a category without answers."""


class _Question(Struct):
    id: str
    question: tuple[list[Message]]
    function: list[Function]


class _Answer(Struct):
    id: str
    ground_truth: Annotated[list[dict[str, dict[str, list[Any]]]], Meta(min_length=1)]


def file_name(category: str) -> str:
    return f"BFCL_v4_{category}.json"


def read_entries(folder: Path, category: str) -> Iterator[Entry]:
    """`folder` is BFCL's `bfcl_eval/data`."""
    questions, answers = folder / file_name(category), folder / "possible_answer" / file_name(category)
    asked = _by_id(questions, _Question)
    given = _by_id(answers, _Answer) if category in ANSWERED else {}
    for id_, (line, row) in asked.items():
        if not row.question[0] or row.question[0][-1].role != "user":
            raise FileError(questions, f"the question of {id_} must end with a message of the user's", line)
        declared = {each.name: _converted(each.parameters, Parameters, questions, line) for each in row.function}
        if category in ANSWERED and id_ not in given:
            raise FileError(answers, f"{id_} has no answer here")
        expected = []
        for name, accepted in (pair for call in given[id_][1].ground_truth for pair in call.items()) if given else ():
            if name not in declared:
                raise FileError(answers, f"the answer calls {name}, which {id_} does not offer", given[id_][0])
            expected.append(Expected(name, accepted, declared[name]))
        yield Entry(id_, category, row.question[0], row.function, expected)


def _by_id(path: Path, shape: type[T]) -> dict[str, tuple[int, T]]:
    rows: dict[str, tuple[int, T]] = {}
    for line, row in read_rows(path):
        converted = _converted(row, shape, path, line)
        if row["id"] in rows:
            raise FileError(path, f"{row['id']} is at line {rows[row['id']][0]} too", line)
        rows[row["id"]] = line, converted
    if not rows:
        raise FileError(path, "there are no entries here")
    return rows


def _converted(value: Any, shape: type[T], path: Path, line: int) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise FileError(path, f"this is not as in BFCL's single-turn files: {error}", line) from None
