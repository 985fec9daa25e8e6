"""Describing a benchmark's files that are missing or differ from the pinned ones."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from goldcall.dialogues import FileError, read_bytes

_MAX_LISTED = 3


def list_files(changed: Sequence[str]) -> str:
    """Name the first few files, and count the rest."""
    more = len(changed) - _MAX_LISTED
    return ", ".join(changed[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def changed_files_note(changed: Sequence[str]) -> str:
    note = f"These files are missing or not the pinned ones, so scores may not be comparable: {list_files(changed)}."
    return note if changed else ""


def data_hash(folder: Path, changed: Sequence[str]) -> str:
    """A hash of the changed files' paths and contents. It is empty if every file is the pinned one."""
    digest = sha256()
    for path in changed:
        digest.update(path.encode())
        with suppress(FileError):
            digest.update(read_bytes(folder / path))
    return digest.hexdigest() if changed else ""
