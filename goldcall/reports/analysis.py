"""The error analysis: a run's wrong steps by error class and by tool."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from ..runs.stored import StoredRun
from .items import NOT_MADE, Item
from .rules import OriginalRulesRun
from .steps import Step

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
_MAX_EXAMPLES = 3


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


class Analysis(Struct, frozen=True):
    rules: str | None
    wrong: int
    causes: list[dict[str, Any]]
    """See `Cause.to_json`."""
    classes: list[ClassRow]
    """Every error class of these rules, the most common first."""
    apis: list[ApiRow]
    """The tool with the most missed calls first."""


class GoldCallCounts:
    """By tool, how many gold calls were scored, were right, and were never attempted."""

    def __init__(self) -> None:
        self.scored, self.right, self.not_made = Counter[str](), Counter[str](), Counter[str]()

    def add(self, item: Item) -> None:
        if item.api:
            self.scored[item.api] += item.samples
            self.right[item.api] += item.samples * int(item.value)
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
    run: StoredRun, steps: Iterable[Step], gold_calls: GoldCallCounts, causes: list[dict[str, Any]]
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
