"""Telling a user how to install an extra."""

import os
import shlex
import sys
from pathlib import Path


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
