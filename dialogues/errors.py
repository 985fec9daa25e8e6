"""Errors that are the user's to fix. Front ends print them as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class UserError(Exception):
    """Bad usage or input."""


class FileError(UserError):
    """A file that cannot be used, with the place and the cause."""

    def __init__(self, path: Path | str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")
        self.path, self.cause, self.line = path, cause, line

    def __reduce__(self) -> tuple[type["FileError"], tuple[Path | str, str, int | None]]:
        return FileError, (self.path, self.cause, self.line)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest known name; empty if none is near."""
    by_folded = {each.casefold(): each for each in known}
    typed = name[:200].casefold()
    near = get_close_matches(typed, by_folded, n=5)
    near.sort(key=lambda each: sorted(each) != sorted(typed))  # difflib thinks swapped letters far apart
    return f" Did you mean {by_folded[near[0]]}?" if near else ""


def too_new(version: int | str, known: int) -> str:
    """Why a stored file is refused, as the cause of a `FileError`."""
    return f"a newer goldcall wrote this (version {version}, and this one reads up to {known}); upgrade goldcall"
