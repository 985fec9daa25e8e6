"""An episode's marks, each tied to what it marks, so that they can be paired across runs or grouped by API."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import Act, Call, Episode, Say, Turn

from ..scoring.marks import Mark
from .judged import Judged

NOT_MADE = "not_made"
"""Free-running: a gold call that no step was judged against."""


class Outcome(NamedTuple):
    metric: str
    key: Hashable
    """Names the thing marked by its gold, not by its place: `--search off` takes steps out of a dialogue."""
    value: float
    weight: int = 1
    api: str | None = None
    step: int | None = None
    """From 1. Free-running, the last step that was judged against the gold call."""
    error_class: str | None = None
    groups: tuple[str, ...] = ()


def outcomes(judged: Judged, episode: Episode) -> Iterator[Outcome]:
    """The values are the suite's own marks, so they add up to the summary's scores."""
    marks = judged.marks(episode)
    if any(mark.call is not None for mark in marks):
        return _tied(marks, episode)
    return _teacher(judged, episode) if episode.mode == "teacher" else _free(judged, episode)


def _tied(marks: Iterable[Mark], episode: Episode) -> Iterator[Outcome]:
    """Marks that say themselves what they are about."""
    calls = episode.dialogue.calls
    keys = _keys(map(_written, calls))
    for mark in marks:
        key = (None if mark.call is None else keys[mark.call], mark.part)
        if mark.metric == "accuracy" and mark.call is not None:
            tried = _last_try(episode, mark.call)
            yield Outcome(mark.metric, key, mark.value, 1, calls[mark.call].name, *tried, mark.groups)
        else:
            yield Outcome(mark.metric, key, mark.value, groups=mark.groups)


def _teacher(judged: Judged, episode: Episode) -> Iterator[Outcome]:
    dialogue = episode.dialogue
    gold = [dialogue.turns[index] for index in dialogue.steps]
    keys = _keys(map(_content, gold))
    for attempt in episode.attempts:
        at, turn = attempt.step, gold[attempt.step]
        metric, api = ("accuracy", turn.calls[0].name) if isinstance(turn, Act) else ("rouge_l", None)
        values = [mark.value for mark in judged.marks(replace(episode, attempts=(attempt,))) if mark.metric == metric]
        if values:
            yield Outcome(metric, keys[at], values[0], len(values), api, at + 1, attempt.verdict.error_class)
    for mark in judged.marks(episode):
        if mark.metric not in ("accuracy", "rouge_l"):
            yield Outcome(mark.metric, len(dialogue.calls), mark.value)


def _free(judged: Judged, episode: Episode) -> Iterator[Outcome]:
    calls, marks = episode.dialogue.calls, judged.marks(episode)
    keys, counts, seen = _keys(map(_written, calls)), Counter(mark.metric for mark in marks), Counter[str]()
    for mark in marks:
        at = seen[mark.metric]
        seen[mark.metric] += 1
        if mark.metric == "accuracy":
            yield Outcome(mark.metric, keys[at], mark.value, 1, calls[at].name, *_last_try(episode, at))
        else:
            scope = counts[mark.metric] if mark.metric == "rouge_l" else len(calls)
            yield Outcome(mark.metric, (at, scope), mark.value)


def _last_try(episode: Episode, gold: int) -> tuple[int | None, str | None]:
    for attempt in episode.attempts:
        if gold in attempt.verdict.matched:
            return attempt.step + 1, None
    tries = [attempt for attempt in episode.attempts if attempt.verdict.gold == gold]
    return (tries[-1].step + 1, tries[-1].verdict.error_class) if tries else (None, NOT_MADE)


def _content(turn: Turn) -> str:
    assert isinstance(turn, Act | Say)
    return _written(turn.calls[0]) if isinstance(turn, Act) else turn.text


def _written(call: Call) -> str:
    return f"{call.name}{call.arguments!r}"


def _keys(contents: Iterable[str]) -> list[tuple[str, int]]:
    """Each content with the number of times that it came before."""
    seen, keys = Counter[str](), []
    for content in contents:
        keys.append((content, seen[content]))
        seen[content] += 1
    return keys
