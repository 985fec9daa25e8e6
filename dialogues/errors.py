"""Errors that are the user's to fix. Front ends print them as one message, with no traceback."""

import os
import shlex
import sys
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


def needs_extra(what: str, extra: str) -> str:
    """It names the extra's own requirements, and never `goldcall[extra]`, which pip would look for on PyPI."""
    from importlib.metadata import PackageNotFoundError, requires

    try:
        listed = [each.partition(";") for each in requires("goldcall") or ()]
    except PackageNotFoundError:  # a checkout that runs without being installed
        listed = []
    wanted = [name.strip() for name, _, marker in listed if f"extra == '{extra}'" in marker.replace('"', "'")]
    command = install_command(*wanted or [f"{Path(__file__).parents[1]}[{extra}]"])
    return f"{what} needs the {extra} extra: run `{command}`."


def install_command(*requirements: str) -> str:
    """What installs them for the Python that is running, from any folder. An environment made by uv has no pip."""
    from importlib.util import find_spec

    python = sys.executable
    words = [python, "-m", "pip", "install"] if find_spec("pip") else ["uv", "pip", "install", "--python", python]
    return " ".join(map(_quoted, [*words, *requirements]))


def _quoted(word: str) -> str:
    if os.name != "nt":
        return shlex.quote(word)
    return f'"{word}"' if set(word) & set(" <>&,;()") else word
