"""The error analysis: which gold item each sample score is about, and the wrong steps by error class and by tool."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, Attempt, Call, Episode, SampleScore, ToolCalls, Turn

from ..runs.stored import StoredRun
from ..scoring.gold import teacher_forced_scores
from ..scoring.writes import ADDED_PARTS, UNREQUESTED
from .rules import OriginalRulesRun
from .steps import Step, is_scored_by_episode, join_tool_names

ERROR_CLASSES = {
    "no_call": "replied where a call was due",
    "bad_format": "a call that cannot be parsed",
    "empty": "an empty response",
    "cut_off": "the token limit was reached",
    "invented_api": "a tool that does not exist",
    "wrong_api": "a tool other than the gold one",
    "wrong_domain": "a function of another domain",
    "wrong_function": "another function of the gold domain",
    "extra_call": "a call that was not expected",
    "missing_call": "fewer calls than expected",
    "failed_search": "the search missed the gold API",
    "retriever_miss": "the gold query misses it too",
    "missing_argument": "a gold argument is missing",
    "unknown_argument": "an argument that the tool lacks",
    "wrong_argument": "a value other than the gold one",
    "wrong_type": "a value of the wrong type",
    "api_error": "the tool refused the call",
    "wrong_result": "close arguments, a different result",
    "wrong_answer": "an answer without the required value",
    "wrong_state": "an action not done, or more done",
    "failed_check": "a check on a reply, a forbidden tool or the order",
}
"""What each error class means. `show --json` lists them all for every suite, so that its rows are always the same."""
NOT_MADE = "not_made"
"""Takes the place of an error class for a free-running gold call that no step was scored against."""
UNUSED_SEARCH = "unused_search"
"""The same, for a search that found its tool, which the model then never called."""
_MAX_EXAMPLES = 3


# Sample scores by gold item


class ItemScore(NamedTuple):
    """A score for one item: a gold call, a gold reply or a whole dialogue."""

    metric: str
    key: Hashable
    """Identifies the item across runs. It is built from the gold content, since `--search off` renumbers steps."""
    value: float
    weight: int = 1
    """How many sample scores it stands for."""
    api: str | None = None
    step: int | None = None
    """From 1. Free-running, the step that matched the gold call, or else the last one scored against it."""
    error_class: str | None = None
    groups: tuple[str, ...] = ()


def item_scores(run: StoredRun, episode: Episode) -> Iterator[ItemScore]:
    """An episode's sample scores, each tied to its item. They add up to the summary's scores."""
    samples = _samples_under_rules(run, episode)
    if not samples or any(sample.call is not None for sample in samples):
        yield from _labelled_items(samples, episode, run.info.metric)
        return
    yield from _free_running_items(samples, episode) if is_scored_by_episode(run) else _step_items(run, episode)
    yield from _dialogue_items(samples, episode)
    if any(sample.metric == "dialogue_accuracy" for sample in samples):
        yield _writes_item(samples, episode)


def mean_by_metric(items: Iterable[ItemScore]) -> dict[str, float]:
    values: dict[str, list[float]] = defaultdict(list)
    for item in items:
        values[item.metric] += [item.value] * item.weight
    return {metric: round(fmean(metric_values), 6) for metric, metric_values in values.items()}


def _samples_under_rules(run: StoredRun, episode: Episode) -> list[SampleScore]:
    return [sample for sample in run.scores(episode) if sample.rules == run.rules]


def _step_samples(run: StoredRun, episode: Episode, attempt: Attempt) -> list[SampleScore]:
    """The sample scores of one step, as if it were the episode's only one."""
    alone = replace(episode, attempts=(attempt,))
    if run.rescored or isinstance(run, OriginalRulesRun):
        return _samples_under_rules(run, alone)
    return list(teacher_forced_scores(alone))  # a journal logs scores only for whole episodes


def _labelled_items(samples: list[SampleScore], episode: Episode, headline: str) -> Iterator[ItemScore]:
    """For a scorer whose sample scores name their gold call themselves."""
    calls = episode.dialogue.calls
    keys = _number_duplicates(map(_call_key, calls))
    by_tool = "accuracy" if any(sample.metric == "accuracy" for sample in samples) else headline
    for sample in samples:
        if sample.call is None:
            yield ItemScore(sample.metric, (None, sample.part), sample.value, groups=sample.groups)
            continue
        step, error_class = _last_attempt_at(episode, sample.call)
        yield ItemScore(
            metric=sample.metric,
            key=(keys[sample.call], sample.part),
            value=sample.value,
            api=calls[sample.call].name if sample.metric == by_tool else None,
            step=step,
            error_class=error_class,
            groups=sample.groups,
        )


def _step_items(run: StoredRun, episode: Episode) -> Iterator[ItemScore]:
    """An item for each step, where each step has one gold turn."""
    gold_turns = [episode.dialogue.turns[index] for index in episode.dialogue.steps]
    keys = _number_duplicates(map(_turn_key, gold_turns))
    for attempt in episode.attempts:
        gold = gold_turns[attempt.step]
        samples = [sample for sample in _step_samples(run, episode, attempt) if sample.part not in ADDED_PARTS]
        for metric in ("accuracy", "rouge_l"):
            if not (values := [sample.value for sample in samples if sample.metric == metric]):
                continue
            yield ItemScore(
                metric=metric,
                key=keys[attempt.step],
                value=values[0],
                weight=len(values),
                api=join_tool_names(gold) if isinstance(gold, ToolCalls) else None,
                step=attempt.step + 1,
                error_class=attempt.verdict.error_class,
            )


def _free_running_items(samples: list[SampleScore], episode: Episode) -> Iterator[ItemScore]:
    """The `accuracy` samples come in order: one for each gold call, and then one for each scored reply."""
    calls = episode.dialogue.calls
    keys = _number_duplicates(map(_call_key, calls))
    values = (sample.value for sample in samples if sample.metric == "accuracy" and sample.part not in ADDED_PARTS)
    for index, value in enumerate(values):
        if index < len(calls):
            step, error_class = _last_attempt_at(episode, index)
            if not value and not error_class:
                step, error_class = None, UNUSED_SEARCH
            yield ItemScore("accuracy", keys[index], value, api=calls[index].name, step=step, error_class=error_class)
        else:
            yield ItemScore("accuracy", ("no call", index - len(calls)), value)
    replies = [sample.value for sample in samples if sample.metric == "rouge_l"]
    for index, value in enumerate(replies):
        yield ItemScore("rouge_l", (index, len(replies)), value)


def _writes_item(samples: list[SampleScore], episode: Episode) -> ItemScore:
    """The wrong calls that writes and checks add. With none it has no weight, but still pairs with another run's."""
    count = sum(sample.metric == "accuracy" and sample.part in ADDED_PARTS for sample in samples)
    if not count:
        return ItemScore("accuracy", UNREQUESTED, 1.0, weight=0)
    last = next((one for one in episode.attempts[::-1] if one.verdict.unrequested or one.verdict.failed_checks), None)
    step, error_class = (last.step + 1, last.verdict.error_class) if last else (None, None)
    return ItemScore("accuracy", UNREQUESTED, 0.0, weight=count, step=step, error_class=error_class)


def _dialogue_items(samples: list[SampleScore], episode: Episode) -> Iterator[ItemScore]:
    """Every other metric, as its mean over the dialogue."""
    values = defaultdict(list)
    for sample in samples:
        if sample.metric not in ("accuracy", "rouge_l"):
            values[sample.metric].append(sample.value)
    for metric, metric_values in values.items():
        # Getting every call right is an easier task without the searches, so those runs must not be paired.
        key = len(episode.dialogue.calls) if metric == "dialogue_accuracy" else None
        yield ItemScore(metric, key, fmean(metric_values), weight=len(metric_values))


def _last_attempt_at(episode: Episode, gold_index: int) -> tuple[int | None, str | None]:
    """The `step` and the `error_class` of a gold call's `ItemScore`."""
    for attempt in episode.attempts:
        if gold_index in attempt.verdict.matched:
            return attempt.step + 1, None
    failed = [attempt for attempt in episode.attempts if attempt.verdict.gold == gold_index]
    failed = [attempt for attempt in failed if attempt.verdict.follows is None]
    return (failed[-1].step + 1, failed[-1].verdict.error_class) if failed else (None, NOT_MADE)


def _turn_key(turn: Turn) -> str:
    assert isinstance(turn, ToolCalls | AssistantMessage)
    return _call_key(turn.calls[0]) if isinstance(turn, ToolCalls) else turn.text


def _call_key(call: Call) -> str:
    return f"{call.name}{call.arguments!r}"


def _number_duplicates(keys: Iterable[str]) -> list[tuple[str, int]]:
    """Make keys unique, by pairing each with the number of times that it came before."""
    seen, numbered = Counter[str](), []
    for key in keys:
        numbered.append((key, seen[key]))
        seen[key] += 1
    return numbered


# Wrong steps by error class and by tool


class ErrorExample(Struct, frozen=True):
    step: str
    """A reference that `goldcall show --step` takes."""
    reason: str


class ClassRow(Struct, frozen=True):
    error_class: str
    meaning: str
    count: int
    share: float
    """Of all wrong steps."""
    groups: dict[str, int]
    examples: list[ErrorExample]


class ApiRow(Struct, frozen=True):
    api: str
    n: int
    """The number of scored gold calls to this tool."""
    right: int
    not_made: int
    """Free-running, the gold calls that no step attempted, as when the model stops early."""
    errors: dict[str, int]
    """Wrong steps by class. Free-running, a gold call can be attempted wrongly several times and still end up right."""
    examples: list[ErrorExample]

    @property
    def accuracy(self) -> float | None:
        return self.right / self.n if self.n else None

    @property
    def causes(self) -> dict[str, int]:
        """`errors` and `not_made` together, the most common first."""
        return dict((Counter(self.errors) + Counter({NOT_MADE: self.not_made})).most_common())


class CauseRow(Struct, frozen=True):
    cause: str
    count: int
    steps: list[str]
    suggestion: str | None


class Analysis(Struct, frozen=True):
    rules: str | None
    wrong: int
    causes: list[CauseRow]
    """Largest first."""
    classes: list[ClassRow]
    """Every error class of these rules, the most common first."""
    apis: list[ApiRow]
    """The tool with the most missed calls first."""


class GoldCallCounts:
    """By tool, how many gold calls were scored, were right, and were never attempted."""

    def __init__(self) -> None:
        self.scored, self.right, self.not_made = Counter[str](), Counter[str](), Counter[str]()

    def add(self, item: ItemScore) -> None:
        if item.api:
            self.scored[item.api] += item.weight
            self.right[item.api] += item.weight * int(item.value)
            if item.error_class == NOT_MADE:
                self.not_made[item.api] += 1


class _WrongSteps:
    """Wrong steps counted by a label, with a few examples from different dialogues."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, ErrorExample] = {}

    def add(self, label: str, step: Step) -> None:
        self.counts[label] += step.weight
        if len(self.examples) < _MAX_EXAMPLES:
            self.examples.setdefault(step.dialogue, ErrorExample(step.ref, step.reason))


def analyse_errors(
    run: StoredRun, steps: Iterable[Step], gold_calls: GoldCallCounts, causes: list[CauseRow]
) -> Analysis:
    meanings = run.rule_set.error_classes if isinstance(run, OriginalRulesRun) else ERROR_CLASSES
    by_class = defaultdict(_WrongSteps, {name: _WrongSteps() for name in meanings})
    by_api = defaultdict(_WrongSteps, {name: _WrongSteps() for name in gold_calls.scored})
    for step in steps:
        if error_class := step.counted_error:
            by_class[error_class].add(step.group, step)
            if step.api and gold_calls.scored:  # a suite without gold calls has no accuracy by tool
                by_api[step.api].add(error_class, step)
    total = sum(wrong.counts.total() for wrong in by_class.values())
    classes = [
        ClassRow(
            error_class=name,
            meaning=meanings.get(name, ""),
            count=wrong.counts.total(),
            share=round(wrong.counts.total() / (total or 1), 6),
            groups={group: count for group, count in sorted(wrong.counts.items()) if group},
            examples=list(wrong.examples.values()),
        )
        for name, wrong in by_class.items()
    ]
    apis = [
        ApiRow(
            api=name,
            n=gold_calls.scored[name],
            right=gold_calls.right[name],
            not_made=gold_calls.not_made[name],
            errors=dict(wrong.counts.most_common()),
            examples=list(wrong.examples.values()),
        )
        for name, wrong in by_api.items()
    ]
    classes.sort(key=lambda row: -row.count)
    apis.sort(key=lambda row: (row.right - row.n, -sum(row.errors.values()), row.api))
    return Analysis(rules=run.rules, wrong=total, causes=causes, classes=classes, apis=apis)
