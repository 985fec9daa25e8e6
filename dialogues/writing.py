"""Writing a file so that a crash, a full disk or a second writer leaves the old one or the new, whole."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6) if os.name == "nt" else ()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden draft to write and close. It takes the place of `path`, with its permissions, if the block ends well."""
    draft = path.with_name(f".goldcall-{secrets.token_hex(8)}.draft")
    try:
        yield draft
        with draft.open("r+b") as file:  # Windows syncs only what is open for writing
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        _put(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def _put(draft: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)
