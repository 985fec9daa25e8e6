"""How long jobs report, whoever is watching."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Told what is being done, how much of it is done, and the total (0 if unknown). May be called from any thread."""


def quietly(_what: str, _done: int, _total: int) -> None:
    """The `Progress` that tells nobody."""
