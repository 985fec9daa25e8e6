"""Errors that are the user's to fix, and the advice that their messages share."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class UserError(Exception):
    """Bad usage or input. Front ends print it as one message, with no traceback."""


class FileError(UserError):
    """A file that cannot be used, with the cause and, if known, the line."""

    def __init__(self, path: Path | str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")
        self.path, self.cause, self.line = path, cause, line

    def __reduce__(self) -> tuple[type["FileError"], tuple[Path | str, str, int | None]]:
        return FileError, (self.path, self.cause, self.line)


@contextmanager
def file_errors(path: Path | str, context: str = "") -> Iterator[None]:
    """Raise an `OSError` in the block as a `FileError`. `context`, such as "cannot write", comes before its cause."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        raise FileError(path, f"{context}: {cause}" if context else cause) from None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean X?" for the closest known name, or "" if none is close."""
    by_casefold = {candidate.casefold(): candidate for candidate in known}
    typed = name[:200].casefold()
    matches = get_close_matches(typed, by_casefold, n=5)
    matches.sort(key=lambda match: sorted(match) != sorted(typed))  # difflib ranks swapped letters too low
    return f" Did you mean {by_casefold[matches[0]]}?" if matches else ""


def newer_version_message(version: int | str, supported: int) -> str:
    """The cause of a `FileError` for a file whose format version is newer than `supported`."""
    return f"a newer goldcall wrote this (version {version}, and this one reads up to {supported}); upgrade goldcall"


def missing_extra_message(feature: str, extra: str) -> str:
    """Say how to install the extra that `feature` needs.

    The command names the extra's requirements, since pip would look for `goldcall[extra]` on PyPI.
    """
    from importlib.metadata import PackageNotFoundError, requires

    try:
        declared = [requirement.partition(";") for requirement in requires("goldcall") or ()]
    except PackageNotFoundError:  # a checkout that runs without being installed
        declared = []
    needed = [name.strip() for name, _, marker in declared if f"extra == '{extra}'" in marker.replace('"', "'")]
    command = install_command(*needed or [f"{Path(__file__).parents[1]}[{extra}]"])
    return f"{feature} needs the {extra} extra: run `{command}`."


def install_command(*requirements: str) -> str:
    """The shell command that installs `requirements` for the running Python. An environment made by uv has no pip."""
    from importlib.util import find_spec

    python = sys.executable
    words = [python, "-m", "pip", "install"] if find_spec("pip") else ["uv", "pip", "install", "--python", python]
    return " ".join(map(_shell_quote, [*words, *requirements]))


def _shell_quote(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    return f'"{word}"' if set(word) & set(" <>&,;()") else word
