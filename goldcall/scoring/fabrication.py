"""The rate of invented results, which every suite reports."""

from collections.abc import Iterator

from goldcall.agent import finished, tries
from goldcall.dialogues import Episode

from .marks import Mark


def marks(episode: Episode, rules: str | None) -> Iterator[Mark]:
    """One for each whole episode: whether any of its answers, on a dropped branch too, wrote a result of its own."""
    if episode.attempts and finished(episode):
        yield Mark("fabrication", any(attempt.turn.invented for attempt in tries(episode)), rules)
