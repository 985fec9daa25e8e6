"""Describing a benchmark's files that are missing or differ from the pinned ones."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from goldcall.dialogues import FileError, read_bytes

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
