"""An episode's marks, each tied to what it marks, so that they can be paired across runs or grouped by API."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from goldcall.dialogues import AssistantMessage, Call, Episode, ToolCalls, Turn

from ..scoring.marks import SampleScore
from .judged import Judged
from .steps import apis_of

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
    if not marks or any(mark.call is not None for mark in marks):
        return _tied(marks, episode)
    return _free(judged, episode) if judged.by_episode else _teacher(judged, episode)


def means(marked: Iterable[Outcome]) -> dict[str, float]:
    values = defaultdict(list)
    for each in marked:
        values[each.metric].append(each.value)
    return {metric: round(fmean(each), 6) for metric, each in values.items()}


def _tied(marks: Iterable[SampleScore], episode: Episode) -> Iterator[Outcome]:
    """Marks that say themselves what they are about."""
    calls = episode.dialogue.calls
    keys = _keys(map(_written, calls))
    for mark in marks:
        key = (None if mark.call is None else keys[mark.call], mark.part)
        api = calls[mark.call].name if mark.metric == "accuracy" and mark.call is not None else None
        tried = (None, None) if mark.call is None else _last_try(episode, mark.call)
        yield Outcome(mark.metric, key, mark.value, 1, api, *tried, mark.groups)


def _teacher(judged: Judged, episode: Episode) -> Iterator[Outcome]:
    dialogue = episode.dialogue
    gold = [dialogue.turns[index] for index in dialogue.steps]
    keys = _keys(map(_content, gold))
    for attempt in episode.attempts:
        at, turn = attempt.step, gold[attempt.step]
        api = apis_of(turn) if isinstance(turn, ToolCalls) else None
        metric = "rouge_l" if isinstance(turn, AssistantMessage) and not turn.no_call else "accuracy"
        values = [mark.value for mark in judged.step_marks(episode, attempt) if mark.metric == metric]
        if values:
            yield Outcome(metric, keys[at], values[0], len(values), api, at + 1, attempt.verdict.error_class)
    yield from _whole(judged.marks(episode), episode)


def _free(judged: Judged, episode: Episode) -> Iterator[Outcome]:
    calls, marks = episode.dialogue.calls, judged.marks(episode)
    keys = _keys(map(_written, calls))
    for at, mark in enumerate(mark for mark in marks if mark.metric == "accuracy"):
        if at < len(calls):
            yield Outcome(mark.metric, keys[at], mark.value, 1, calls[at].name, *_last_try(episode, at))
        else:
            yield Outcome(mark.metric, ("no call", at - len(calls)), mark.value)
    replies = [mark for mark in marks if mark.metric == "rouge_l"]
    yield from (Outcome(mark.metric, (at, len(replies)), mark.value) for at, mark in enumerate(replies))
    yield from _whole(marks, episode)


def _whole(marks: Iterable[SampleScore], episode: Episode) -> Iterator[Outcome]:
    """The other metrics, each as its mean over the dialogue, weighted by the number of its marks."""
    values = defaultdict(list)
    for mark in marks:
        if mark.metric not in ("accuracy", "rouge_l"):
            values[mark.metric].append(mark.value)
    for metric, each in values.items():
        # To get all calls right is another task once the searches are taken out.
        scope = len(episode.dialogue.calls) if metric == "dialogue_accuracy" else None
        yield Outcome(metric, scope, fmean(each), len(each))


def _last_try(episode: Episode, gold: int) -> tuple[int | None, str | None]:
    for attempt in episode.attempts:
        if gold in attempt.verdict.matched:
            return attempt.step + 1, None
    tries = [attempt for attempt in episode.attempts if attempt.verdict.gold == gold]
    return (tries[-1].step + 1, tries[-1].verdict.error_class) if tries else (None, NOT_MADE)


def _content(turn: Turn) -> str:
    assert isinstance(turn, ToolCalls | AssistantMessage)
    return _written(turn.calls[0]) if isinstance(turn, ToolCalls) else turn.text


def _written(call: Call) -> str:
    return f"{call.name}{call.arguments!r}"


def _keys(contents: Iterable[str]) -> list[tuple[str, int]]:
    """Each content with the number of times that it came before."""
    seen, keys = Counter[str](), []
    for content in contents:
        keys.append((content, seen[content]))
        seen[content] += 1
    return keys
