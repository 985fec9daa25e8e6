"""MultiAPI's four levels for one call: invocation, domain, function and arguments. Nothing is run."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from goldcall.dialogues import Call, LiteralError, read_literal

from ...scoring.text import rouge_l, rouge_n, split_tokens

CONCEPTS = frozenset(
    {"prompt", "negative_prompt", "question", "text", "text_guidance", "input_text"}
    | {"labels", "classes", "class_names", "possible_class_names"}
)
"""The arguments that are free text, which may be worded in many ways. All others have one right value."""
EXACT = "exact_arguments"
COSINE = "concept_cosine"
ARGUMENT_METRICS = (EXACT, "concept_rouge_1", "concept_rouge_2", "concept_rouge_l", COSINE)

Similarity = Callable[[str, str], float]
_NUMERAL = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")  # 007 is a name


class Argument(NamedTuple):
    name: str
    gold: Any
    given: Any
    scores: dict[str, float]

    @property
    def fails(self) -> bool:
        """A concept has no right wording, so it fails only by its absence."""
        return not self.scores[EXACT] if EXACT in self.scores else not _as_text(self.given).strip()


class Levels(NamedTuple):
    invocation: bool
    domain: bool
    function: bool
    arguments: tuple[Argument, ...]

    @property
    def right(self) -> bool:
        return self.function and not any(each.fails for each in self.arguments)


def grade(
    gold: Call,
    call: Call | None,
    domains: Mapping[str, str],
    concepts: Collection[str] = CONCEPTS,
    similarity: Similarity | None = None,
) -> Levels:
    """Arguments are matched by name even if the function is wrong, since a domain's functions mostly share them."""
    given = call.arguments if call else {}
    arguments = tuple(
        Argument(name, value, given.get(name), _scores(value, given.get(name), name in concepts, similarity))
        for name, value in gold.arguments.items()
        if value is not None
    )
    if call is None:
        return Levels(False, False, False, arguments)
    return Levels(True, domains.get(call.name) == domains[gold.name], call.name == gold.name, arguments)


def same_exact(gold: Any, given: Any) -> bool:
    """Case matters and paths are not normalised. Numbers and booleans go by value, also when written as text."""
    if isinstance(gold, list | dict) and isinstance(given, str):
        with suppress(LiteralError):
            given = read_literal(given)
    if isinstance(gold, list) and isinstance(given, list):
        return len(gold) == len(given) and all(map(same_exact, gold, given))
    if isinstance(gold, dict) and isinstance(given, dict):
        return gold.keys() == given.keys() and all(same_exact(gold[key], given[key]) for key in gold)
    one, other = _value(gold), _value(given)
    return type(one) is type(other) and bool(one == other)


def concept_scores(gold: Any, given: Any, similarity: Similarity | None = None) -> dict[str, float]:
    """One word has no pair of words, so that even gold would score 0 on ROUGE-2. It is left out of that measure."""
    wanted, said = _as_text(gold), _as_text(given)
    scores = {"concept_rouge_1": rouge_n(wanted, said, 1), "concept_rouge_l": rouge_l(wanted, said)}
    if len(split_tokens(wanted)) > 1:
        scores["concept_rouge_2"] = rouge_n(wanted, said, 2)
    if similarity:  # never below 0, which is what a missing argument gets
        scores[COSINE] = min(1.0, max(0.0, round(similarity(wanted, said), 5))) if said.strip() else 0.0
    return scores


def _scores(gold: Any, given: Any, concept: bool, similarity: Similarity | None) -> dict[str, float]:
    if concept and split_tokens(_as_text(gold)):  # where gold has no words, there are none to overlap with
        return concept_scores(gold, given, similarity)
    return {EXACT: float(same_exact(gold, given))}


def _value(value: Any) -> Any:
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
