"""Whether two values mean the same. docs/scoring.md gives the rules and the reasons."""

import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from goldcall.apis import ApiError, calculate, language_code, read_moment, words
from goldcall.dialogues import Match

_LEAD = re.compile(r"^(?:the|an?|dr\.?|doctor) (?=\S)")
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|without|dont)\b|n['’]t\b|[不别没勿]")
_NUMERAL = re.compile(r"\d+")


def same_value(gold: Any, given: Any, match: Match = "name") -> bool:
    if isinstance(gold, str) and isinstance(given, str):
        return gold == given or _TEXT_RULES[match](gold, given)
    if isinstance(gold, dict) and isinstance(given, dict):
        return gold.keys() == given.keys() and all(same_value(gold[key], given[key], match) for key in gold)
    if isinstance(gold, list) and isinstance(given, list):
        return _same_items(gold, given, match)
    if isinstance(gold, bool) or isinstance(given, bool):
        return gold is given
    return bool(gold == given) or _same_number(gold, given)


def _same_items(gold: list[Any], given: list[Any], match: Match) -> bool:
    """People and devices come in any order; numbers, such as a blood pressure, do not."""
    if len(gold) != len(given):
        return False
    if all(same_value(one, other, match) for one, other in zip(gold, given, strict=True)):
        return True
    if all(_number(item) is not None for item in gold):
        return False
    left = list(given)
    for item in gold:
        twin = next((at for at, other in enumerate(left) if same_value(item, other, match)), None)
        if twin is None:
            return False
        del left[twin]
    return True


def _number(value: Any) -> float | None:
    try:
        return float(value) if isinstance(value, int | float | str) else None
    except (ValueError, OverflowError):
        return None


def _same_number(gold: Any, given: Any) -> bool:
    if isinstance(gold, int) and isinstance(given, int):
        return gold == given
    one, other = _number(gold), _number(given)
    return one is not None and other is not None and math.isclose(one, other, rel_tol=1e-12)


def _folded(text: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").replace("’", "'").split())
    return _LEAD.sub("", spaced).removesuffix(".")


def _same_name(gold: str, given: str) -> bool:
    return _folded(gold) == _folded(given)


def same_prose(gold: str, given: str) -> bool:
    """Free text may say more or less than gold's, but not something else."""
    if _same_name(gold, given):
        return True
    if len(_NEGATION.findall(gold.lower())) != len(_NEGATION.findall(given.lower())):
        return False
    numerals = [set(_NUMERAL.findall(text)) for text in (gold, given)]
    if numerals[0] - numerals[1] and numerals[1] - numerals[0]:
        return False
    wanted, said = set(words(gold)), set(words(given))
    shared = len(wanted & said)
    if wanted <= said:
        return bool(wanted)
    if said <= wanted:  # "Meeting" is too little of "Meeting with John"
        return shared >= 2
    # Each has words that the other lacks, as in "sales team meeting" and "design team meeting".
    return shared >= 3 and 2 * shared > min(len(wanted), len(said))


def _by_value(read: Callable[[str], Any]) -> Callable[[str, str], bool]:
    def same(gold: str, given: str) -> bool:
        value = read(gold)
        return value is not None and same_value(value, read(given))

    return same


def _formula(text: str) -> float | None:
    try:
        return calculate(text)
    except ApiError:
        return None


def _same_moment(gold: str, given: str) -> bool:
    one, other = read_moment(gold), read_moment(given)
    if one is None or other is None:
        return False
    if gold.count("-") == 1 or given.count("-") == 1:  # a day of any year
        return (one.month, one.day) == (other.month, other.day)
    return one == other


_TEXT_RULES: dict[Match, Callable[[str, str], bool]] = {
    "exact": lambda gold, given: gold.strip() == given.strip(),
    "name": _same_name,
    "prose": same_prose,
    "moment": _same_moment,
    "formula": _by_value(_formula),
    "language": _by_value(language_code),
}
