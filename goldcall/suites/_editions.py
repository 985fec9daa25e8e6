"""Public data that is not as pinned: its scores say so, and its runs are told apart from the others."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from goldcall.dialogues import FileError, read_bytes

_MOST_LISTED = 3


def listed(changed: Sequence[str]) -> str:
    more = len(changed) - _MOST_LISTED
    return ", ".join(changed[:_MOST_LISTED]) + f" and {more} more" * (more > 0)


def changed_note(changed: Sequence[str]) -> str:
    note = f"These files are missing or not the pinned ones, so scores may not be comparable: {listed(changed)}."
    return note if changed else ""


def edition(folder: Path, changed: Sequence[str]) -> str:
    digest = sha256()
    for path in changed:
        digest.update(path.encode())
        with suppress(FileError):
            digest.update(read_bytes(folder / path))
    return digest.hexdigest() if changed else ""
