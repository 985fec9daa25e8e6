"""What the public benchmarks share in reading their files: data that is not as pinned, and prediction rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from goldcall.dialogues import FileError, read_bytes, read_rows

_MOST_LISTED = 3


def list_files(changed: Sequence[str]) -> str:
    more = len(changed) - _MOST_LISTED
    return ", ".join(changed[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def changed_note(changed: Sequence[str]) -> str:
    note = f"These files are missing or not the pinned ones, so scores may not be comparable: {list_files(changed)}."
    return note if changed else ""


def data_hash(folder: Path, changed: Sequence[str]) -> str:
    digest = sha256()
    for path in changed:
        digest.update(path.encode())
        with suppress(FileError):
            digest.update(read_bytes(folder / path))
    return digest.hexdigest() if changed else ""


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
