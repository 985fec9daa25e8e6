"""The rate of invented results, which every suite reports."""

from collections.abc import Iterator

from goldcall.agent import finished, tries
from goldcall.dialogues import Episode

from .marks import SampleScore

STOP_SEQUENCE_NOTE = "fabrication is a lower bound: a stop sequence hides a result invented after a call"
"""The note on an answer whose request had one."""


def hallucination_scores(episode: Episode, rules: str | None) -> Iterator[SampleScore]:
    """One for each whole episode: whether any of its answers, on a dropped branch too, wrote a result of its own."""
    if episode.attempts and finished(episode):
        yield SampleScore("fabrication", any(attempt.turn.invented for attempt in tries(episode)), rules)
