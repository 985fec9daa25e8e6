"""The error analysis: wrong steps by class and by API."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from .outcomes import NOT_MADE, Outcome
from .steps import Step

CLASSES = {
    "no_call": "replied where a call was due",
    "bad_format": "a call that cannot be read",
    "empty": "an empty answer",
    "cut_off": "the token limit came first",
    "invented_api": "an API that does not exist",
    "wrong_api": "another API than gold's",
    "wrong_domain": "a function of another domain",
    "wrong_function": "another function of gold's domain",
    "extra_call": "a call that gold does not make",
    "missing_call": "fewer calls than gold makes (BFCL)",
    "failed_search": "the search missed gold's API",
    "retriever_miss": "gold's own words miss it too",
    "missing_argument": "an argument of gold's left out",
    "unknown_argument": "an argument that the API lacks",
    "wrong_argument": "another value than gold's",
    "wrong_type": "a value of another type (BFCL)",
    "api_error": "the API refused the call",
    "wrong_result": "close arguments, another result",
    "wrong_answer": "an answer without the required value",
    "wrong_state": "an action not done, or more done",
}
ORIGINAL_CLASSES = {
    "NO_API_CALL": "no bracketed call in the text",
    "API_NAME_MISMATCH": "another API than gold's",
    "UNKNOWN_API": "an API that level 3 lacks",
    "INVALID_INPUT_PARAMETER": "an argument that the API lacks",
    "MISS_INPUT_ARGUMENT": "a required argument left out",
    "CALL_REJECTED": "level 3 rejects the arguments",
    "HAS_EXCEPTION": "the API refused the call",
    "OUTPUT_MISMATCH": "another result than gold's",
    "INPUT_MISMATCH": "other arguments than gold's",
    "INCORRECT": "fails level 3's match rule",
    "KEY_ERROR": "the match rule lacks a field",
    "CRASH": "the original would abort",
}
_EXAMPLES = 3


class Example(Struct, frozen=True):
    step: str
    """As `goldcall show --step` takes it."""
    reason: str


class ClassRow(Struct, frozen=True):
    error_class: str
    meaning: str
    count: int
    share: float
    """Of the wrong steps."""
    groups: dict[str, int]
    examples: list[Example]


class ApiRow(Struct, frozen=True):
    api: str
    n: int
    """Its gold calls that are in the scores."""
    right: int
    not_made: int
    """Free-running: missed with no step to blame, as when the model stops short of several calls."""
    errors: dict[str, int]
    """Free-running, a call can go wrong several times and still end up right."""
    examples: list[Example]

    @property
    def accuracy(self) -> float | None:
        return self.right / self.n if self.n else None

    @property
    def causes(self) -> dict[str, int]:
        return dict((Counter(self.errors) + Counter({NOT_MADE: self.not_made})).most_common())


class Analysis(Struct, frozen=True):
    rules: str | None
    wrong: int
    classes: list[ClassRow]
    """Every class of these rules, the commonest first."""
    apis: list[ApiRow]
    """The API with the most missed calls first."""


class GoldCalls:
    """How each API's gold calls came out."""

    def __init__(self) -> None:
        self.due, self.right, self.not_made = Counter[str](), Counter[str](), Counter[str]()

    def add(self, outcome: Outcome) -> None:
        if outcome.api:
            self.due[outcome.api] += outcome.weight
            self.right[outcome.api] += outcome.weight * int(outcome.value)
            self.not_made[outcome.api] += outcome.error_class == NOT_MADE


class _Pile:
    """Wrong steps, counted under some label, with examples from different dialogues."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, Example] = {}

    def add(self, label: str, step: Step) -> None:
        self.counts[label] += step.weight
        if len(self.examples) < _EXAMPLES:
            self.examples.setdefault(step.dialogue, Example(step.ref, step.reason))


def analyse(steps: Iterable[Step], calls: GoldCalls, rules: str | None) -> Analysis:
    meanings = ORIGINAL_CLASSES if rules == "original" else CLASSES
    by_class = defaultdict(_Pile, {name: _Pile() for name in meanings})
    by_api = defaultdict(_Pile, {name: _Pile() for name in calls.due})
    for step in steps:
        if step.error_class:
            by_class[step.error_class].add(step.group, step)
            if step.api and calls.due:  # a suite without gold calls has no accuracy by API
                by_api[step.api].add(step.error_class, step)
    wrong = sum(pile.counts.total() for pile in by_class.values())
    classes = [_class_row(name, meanings.get(name, ""), pile, wrong) for name, pile in by_class.items()]
    apis = [_api_row(name, calls, pile) for name, pile in by_api.items()]
    classes.sort(key=lambda row: -row.count)
    apis.sort(key=lambda row: (row.right - row.n, -sum(row.errors.values()), row.api))
    return Analysis(rules, wrong, classes, apis)


def _api_row(name: str, calls: GoldCalls, pile: _Pile) -> ApiRow:
    errors, examples = dict(pile.counts.most_common()), [*pile.examples.values()]
    return ApiRow(name, calls.due[name], calls.right[name], calls.not_made[name], errors, examples)


def _class_row(name: str, meaning: str, pile: _Pile, wrong: int) -> ClassRow:
    count, groups = pile.counts.total(), {group: n for group, n in sorted(pile.counts.items()) if group}
    return ClassRow(name, meaning, count, round(count / (wrong or 1), 6), groups, [*pile.examples.values()])
