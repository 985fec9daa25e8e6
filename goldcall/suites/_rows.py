"""What the benchmarks' prediction files have in common."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from goldcall.dialogues import FileError, read_rows

T = TypeVar("T")


def predictions_in(path: Path, read: Callable[[dict[str, Any], int], T], shapes: str) -> list[T]:
    """`read` gets each row's fields and line, and raises `ValueError` with the cause where it is no prediction."""

    def each() -> Iterator[T]:
        for line, row in read_rows(path):
            try:
                yield read(fields_of(row), line)
            except ValueError as error:
                raise FileError(path, str(error), line) from None

    if not (predictions := list(each())):
        raise FileError(path, f"no predictions here; a row is {shapes}")
    return predictions


def fields_of(row: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()}
