"""What an episode came to: a score for each of its gold calls and replies, whether it passed, and where it failed."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from goldcall.dialogues import Call, Episode, Record, SampleScore, ToolCalls, Turn

from ..runs.stored import StoredRun
from ..scoring.calls import matched_gold_calls
from ..scoring.gold import is_undecided, teacher_forced_scores
from ..scoring.writes import ADDED_PARTS, UNREQUESTED
from .rules import OriginalRulesRun
from .steps import is_scored_by_episode, join_tool_names, step_reference

NOT_MADE = "not_made"
"""Takes the place of an error class for a free-running gold call that no step was scored against."""
_UNUSED_SEARCH = "unused_search"
"""The same, for a search that found its tool, which the model then never called."""

Amount = Annotated[float, Meta(ge=0, le=1e15)]
Count = Annotated[int, Meta(ge=0, le=10**9)]


class Item(Record, frozen=True, array_like=True):
    """The score of a gold call, a gold reply or a whole dialogue. Baseline files hold the fields in this order.

    Over a run's repeats, `value` and `weight` are means, and the later fields are those of the worst repeat.
    """

    metric: str
    key: str
    """Identifies the item across runs. It is a hash of the gold content, since `--search off` renumbers steps."""
    value: Amount
    weight: Amount = 1.0
    """The mean of `samples`, set when repeats are merged. For a metric of each call made, it depends on the model."""
    samples: Count = 1
    """How many sample scores it stands for."""
    step: int | None = None
    """From 1. Free-running, the step that matched the gold call, or else the last one scored against it."""
    api: str | None = None
    error_class: str | None = None
    repeat: Count = 0
    groups: tuple[str, ...] = ()


def short_hash(value: Any) -> str:
    """A record's defaults are left out, so a field that a later release adds does not change its hash."""
    text = json.dumps(msgspec.to_builtins(value, str_keys=True), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def item_scores(run: StoredRun, episode: Episode) -> Iterator[Item]:
    """An episode's sample scores, each tied to its item. They add up to the summary's scores."""
    samples = _samples_under_rules(run, episode)
    if not samples or any(sample.call is not None for sample in samples):
        yield from _labelled_items(samples, episode, run.info.metric)
        return
    yield from _free_running_items(samples, episode) if is_scored_by_episode(run) else _step_items(run, episode)
    yield from _dialogue_items(samples, episode)
    if any(sample.metric == "dialogue_accuracy" for sample in samples):
        yield _writes_item(samples, episode)


def mean_by_metric(items: Iterable[Item]) -> dict[str, float]:
    values: dict[str, list[float]] = defaultdict(list)
    for item in items:
        values[item.metric] += [item.value] * item.samples
    return {metric: round(fmean(metric_values), 6) for metric, metric_values in values.items()}


def _samples_under_rules(run: StoredRun, episode: Episode) -> list[SampleScore]:
    return [sample for sample in run.scores(episode) if sample.rules == run.rules]


def _gold_values(samples: Iterable[SampleScore], metric: str) -> list[float]:
    return [sample.value for sample in samples if sample.metric == metric and sample.part not in ADDED_PARTS]


def _labelled_items(samples: list[SampleScore], episode: Episode, headline: str) -> Iterator[Item]:
    """For a scorer whose sample scores name their gold call themselves."""
    calls = episode.dialogue.calls
    keys = _number_duplicates(calls)
    by_tool = "accuracy" if any(sample.metric == "accuracy" for sample in samples) else headline
    for sample in samples:
        key = None if sample.call is None else keys[sample.call]
        item = Item(sample.metric, short_hash((key, sample.part)), sample.value, groups=sample.groups)
        if sample.call is not None:
            step, error_class = _last_attempt_at(episode, sample.call)
            api = calls[sample.call].name if sample.metric == by_tool else None
            item = replace(item, step=step, api=api, error_class=error_class)
        yield item


def _step_items(run: StoredRun, episode: Episode) -> Iterator[Item]:
    """An item for each step, where each step has one gold turn. It is scored as if it were the only one."""
    gold_turns = [episode.dialogue.turns[index] for index in episode.dialogue.steps]
    keys = _number_duplicates(gold_turns)
    for attempt in episode.attempts:
        gold, alone = gold_turns[attempt.step], replace(episode, attempts=(attempt,))
        if run.rescored or isinstance(run, OriginalRulesRun):
            samples = _samples_under_rules(run, alone)
        else:  # a journal logs scores only for whole episodes
            samples = list(teacher_forced_scores(alone))
        for metric in ("accuracy", "rouge_l"):
            if values := _gold_values(samples, metric):
                yield Item(
                    metric=metric,
                    key=short_hash(keys[attempt.step]),
                    value=values[0],
                    samples=len(values),
                    step=attempt.step + 1,
                    api=join_tool_names(gold) if isinstance(gold, ToolCalls) else None,
                    error_class=attempt.verdict.error_class,
                )


def _free_running_items(samples: list[SampleScore], episode: Episode) -> Iterator[Item]:
    """The `accuracy` samples come in order: one for each valid gold call, and then one for each scored reply."""
    calls, values = episode.dialogue.calls, _gold_values(samples, "accuracy")
    keys, valid = _number_duplicates(calls), [index for index, call in enumerate(calls) if not call.invalid]
    for index, value in zip(valid, values, strict=False):
        step, error_class = _last_attempt_at(episode, index)
        if not value and not error_class:
            step, error_class = None, _UNUSED_SEARCH
        yield Item(
            "accuracy", short_hash(keys[index]), value, step=step, api=calls[index].name, error_class=error_class
        )
    for index, value in enumerate(values[len(valid) :]):
        yield Item("accuracy", short_hash(("no call", index)), value)
    replies = _gold_values(samples, "rouge_l")
    for index, value in enumerate(replies):
        yield Item("rouge_l", short_hash((index, len(replies))), value)


def _writes_item(samples: list[SampleScore], episode: Episode) -> Item:
    """The wrong calls that writes and checks add. With none it has no weight, but still pairs with another run's."""
    count = sum(sample.metric == "accuracy" and sample.part in ADDED_PARTS for sample in samples)
    item = Item("accuracy", short_hash(UNREQUESTED), float(not count), samples=count)
    last = next((one for one in episode.attempts[::-1] if one.verdict.unrequested or one.verdict.failed_checks), None)
    return replace(item, step=last.step + 1, error_class=last.verdict.error_class) if count and last else item


def _dialogue_items(samples: list[SampleScore], episode: Episode) -> Iterator[Item]:
    """Every other metric, as its mean over the dialogue."""
    values = defaultdict(list)
    for sample in samples:
        if sample.metric not in ("accuracy", "rouge_l"):
            values[sample.metric].append(sample.value)
    for metric, metric_values in values.items():
        # Getting every call right is an easier task without the searches, so those runs must not be paired.
        key = len(episode.dialogue.calls) if metric == "dialogue_accuracy" else None
        yield Item(metric, short_hash(key), fmean(metric_values), samples=len(metric_values))


def _last_attempt_at(episode: Episode, gold_index: int) -> tuple[int | None, str | None]:
    """The `step` and the `error_class` of a gold call's `Item`."""
    for attempt in episode.attempts:
        if gold_index in attempt.verdict.matched:
            return attempt.step + 1, None
    failed = [attempt for attempt in episode.attempts if attempt.verdict.gold == gold_index]
    failed = [attempt for attempt in failed if attempt.verdict.follows is None]
    return (failed[-1].step + 1, failed[-1].verdict.error_class) if failed else (None, NOT_MADE)


def _number_duplicates(gold: Iterable[Call | Turn]) -> list[tuple[str, int]]:
    """A unique key for each gold call or turn: its text, and the number of times that this came before."""
    seen, numbered = Counter[str](), []
    for item in gold:
        first = item.calls[0] if isinstance(item, ToolCalls) else item
        text = f"{first.name}{first.arguments!r}" if isinstance(first, Call) else first.text
        numbered.append((text, seen[text]))
        seen[text] += 1
    return numbered


# Passing and failing


class Failure(Record, frozen=True):
    """Where a dialogue first goes wrong. Steps and repeats count from 0."""

    step: Count | None
    repeat: Count = 0
    error_class: str | None = None
    reason: str = ""

    def reference(self, dialogue: str) -> str:
        return step_reference(dialogue, None if self.step is None else self.step + 1, self.repeat + 1)


def has_passed(run: StoredRun, episode: Episode) -> bool | None:
    """Whether an episode is wholly right. None if it is incomplete, or if too little of it is scored to tell."""
    if not run.is_complete(episode):
        return None
    metrics = {run.info.metric, "dialogue_accuracy"} if run.info.metric == "accuracy" else {run.info.metric}
    values = [sample.value for sample in _samples_under_rules(run, episode) if sample.metric in metrics]
    if not values or (min(values) >= 1 and is_undecided(episode)):
        return None
    return min(values) >= 1


def find_failure(run: StoredRun, episode: Episode) -> Failure:
    """For an episode that has not passed: its first wrong step that cost it a score, or else its outcome."""
    wrong = [attempt for attempt in episode.attempts if attempt.verdict.counted_error]
    made = matched_gold_calls(episode)
    # Free-running, a gold call that was made at a later try is not why the dialogue failed.
    decisive = [
        attempt
        for attempt in wrong
        if attempt.verdict.unrequested or attempt.verdict.failed_checks or attempt.verdict.gold not in made
    ]
    if first := next(iter(decisive or wrong), None):
        return Failure(first.step, episode.repeat, first.verdict.error_class, first.verdict.reason)
    if outcome := run.outcome(episode):
        return Failure(None, episode.repeat, outcome.error_class, outcome.reason)
    missed = [item.api for item in item_scores(run, episode) if item.api and item.value < 1]
    reason = f"Gold calls not made: {', '.join(missed)}." if missed else "No step is wrong, but its result is."
    return Failure(None, episode.repeat, reason=reason)
