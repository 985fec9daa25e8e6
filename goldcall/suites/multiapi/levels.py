"""Scoring one call at MultiAPI's four levels: invocation, domain, function and arguments. Nothing is run.

The paper calls an argument that is free text a *concept*. Concepts are scored by overlap, and the rest by exact match.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from goldcall.dialogues import Call, Difference, LiteralError, Verdict, read_literal

from ...scoring.calls import short_repr, truncate
from ...scoring.rouge import rouge_l, rouge_n, split_tokens

CONCEPTS = frozenset(
    {"prompt", "negative_prompt", "question", "text", "text_guidance", "input_text"}
    | {"labels", "classes", "class_names", "possible_class_names"}
)
"""The names of the arguments that are concepts by default."""
LEVELS = ("invocation", "domain", "function")
_EXACT = "exact_arguments"
_COSINE = "concept_cosine"
_CONCEPT_METRIC_LABELS = {
    "concept_rouge_1": "ROUGE-1",
    "concept_rouge_2": "ROUGE-2",
    "concept_rouge_l": "ROUGE-L",
    _COSINE: "cosine",
}
ARGUMENT_METRICS = (_EXACT, *_CONCEPT_METRIC_LABELS)

Similarity = Callable[[str, str], float]
_NUMERAL = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")  # 007 is a name


class ScoredArgument(NamedTuple):
    name: str
    gold: Any
    given: Any
    scores: dict[str, float]

    @property
    def fails(self) -> bool:
        """A concept has no single right wording, so it fails only if it is absent or blank."""
        return not self.scores[_EXACT] if _EXACT in self.scores else not _as_text(self.given).strip()


class Levels(NamedTuple):
    invocation: bool
    domain: bool
    function: bool
    arguments: tuple[ScoredArgument, ...]

    @property
    def right(self) -> bool:
        return self.function and not any(argument.fails for argument in self.arguments)


def score_levels(
    gold: Call,
    call: Call | None,
    domains: Mapping[str, str],
    concepts: Collection[str] = CONCEPTS,
    similarity: Similarity | None = None,
) -> Levels:
    """Arguments are matched by name even if the function is wrong, since a domain's functions mostly share them."""
    given = call.arguments if call else {}
    arguments = tuple(
        _score_argument(name, value, given.get(name), name in concepts, similarity)
        for name, value in gold.arguments.items()
        if value is not None
    )
    return Levels(
        invocation=call is not None,
        domain=call is not None and domains.get(call.name) == domains[gold.name],
        function=call is not None and call.name == gold.name,
        arguments=arguments,
    )


def _score_argument(
    name: str, gold: Any, given: Any, is_concept: bool, similarity: Similarity | None
) -> ScoredArgument:
    if is_concept and split_tokens(_as_text(gold)):  # where gold has no words, there are none to overlap with
        return ScoredArgument(name, gold, given, score_concept(gold, given, similarity))
    return ScoredArgument(name, gold, given, {_EXACT: float(is_exact_match(gold, given))})


def is_exact_match(gold: Any, given: Any) -> bool:
    """Case matters and paths are not normalised. Numbers and booleans compare by value, also when written as text."""
    if isinstance(gold, list | dict) and isinstance(given, str):
        with suppress(LiteralError):
            given = read_literal(given)
    if isinstance(gold, list) and isinstance(given, list):
        return len(gold) == len(given) and all(map(is_exact_match, gold, given))
    if isinstance(gold, dict) and isinstance(given, dict):
        return gold.keys() == given.keys() and all(is_exact_match(gold[key], given[key]) for key in gold)
    gold, given = _normalize_scalar(gold), _normalize_scalar(given)
    return type(gold) is type(given) and bool(gold == given)


def score_concept(gold: Any, given: Any, similarity: Similarity | None = None) -> dict[str, float]:
    gold_text, text = _as_text(gold), _as_text(given)
    scores = {"concept_rouge_1": rouge_n(gold_text, text, 1), "concept_rouge_l": rouge_l(gold_text, text)}
    if len(split_tokens(gold_text)) > 1:  # one word has no bigram, so even gold would score 0
        scores["concept_rouge_2"] = rouge_n(gold_text, text, 2)
    if similarity:  # never below 0, which is what a missing argument gets
        scores[_COSINE] = min(1.0, max(0.0, round(similarity(gold_text, text), 5))) if text.strip() else 0.0
    return scores


def _normalize_scalar(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    text = str(value).strip()
    if _NUMERAL.fullmatch(text):
        return Decimal(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return "" if value is None else str(value)


def call_verdict(gold: Call, call: Call, levels: Levels, domains: Mapping[str, str]) -> Verdict:
    """The verdict on one call. Its error class names the first level that the call fails."""
    expected = f"{gold.name} ({domains[gold.name]})"
    if call.name not in domains:
        return Verdict("wrong", f"There is no function {truncate(call.name)}; expected {expected}.", "invented_api")
    if not levels.domain:
        return Verdict("wrong", f"Called {call.name} ({domains[call.name]}) instead of {expected}.", "wrong_domain")
    if not levels.function:
        return Verdict("wrong", f"Right domain, but called {call.name} instead of {expected}.", "wrong_function")
    if not levels.arguments:
        return Verdict("right", "Matches the gold function. There are no gold arguments to compare.")
    failing = [argument for argument in levels.arguments if argument.fails]
    reworded = [argument for argument in levels.arguments if not argument.fails and min(argument.scores.values()) < 1]
    differences = tuple(
        Difference(argument.name, "missing" if argument.given is None else "different", argument.gold, argument.given)
        for argument in (*failing, *reworded)
    )
    details = "; ".join(map(_describe_argument, (*failing, *reworded)))
    if failing:
        error_class = "missing_argument" if any(argument.given is None for argument in failing) else "wrong_argument"
        return Verdict("wrong", f"The function is right, but {details}.", error_class, differences)
    if reworded:
        return Verdict("right", f"Matches the gold function and any exact arguments; {details}.", None, differences)
    return Verdict("right", "Matches the gold function and its arguments.")


def episode_verdict(calls: Sequence[Levels]) -> Verdict:
    """The verdict on all of an episode's calls. Its reason counts how many passed each level."""
    passed = {level: [getattr(levels, level) for levels in calls] for level in LEVELS}
    passed["arguments"] = [not argument.fails for levels in calls for argument in levels.arguments]
    counts = ", ".join(f"{level} {sum(values)}/{len(values)}" for level, values in passed.items() if values)
    return Verdict("right" if all(levels.right for levels in calls) else "wrong", counts)


def _describe_argument(argument: ScoredArgument) -> str:
    if argument.given is None:
        return f"{argument.name} is missing"
    if _EXACT in argument.scores:
        return f"{argument.name} is {short_repr(argument.given)} where gold has {short_repr(argument.gold)}"
    scores = (
        f"{label} {argument.scores[metric]:.2f}"
        for metric, label in _CONCEPT_METRIC_LABELS.items()
        if metric in argument.scores
    )
    return f"{argument.name} scores {', '.join(scores)}"
