"""Whether two argument values, tool results or sandbox states are equivalent. docs/scoring.md gives the reasons."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from goldcall.apis import ApiError, Sandbox, calculate, language_code, parse_date_or_time, parse_datetime
from goldcall.dialogues import Match, ToolResult

from .text import nfkc, same_free_text

_ARTICLE_OR_TITLE = re.compile(r"^(?:the|an?|dr\.?|doctor) (?=\S)")
_ID_OR_EMAIL = re.compile(r"\S*@\S*|[^\s\d]*\d\S*")
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")  # 0123 is a code, not 123


def same_value(gold: Any, given: Any, match: Match = "name") -> bool:
    """Whether an argument's value matches the gold value. `match` says how text is compared."""
    if isinstance(gold, str) and isinstance(given, str):
        return gold == given or _TEXT_RULES[match](gold, given)
    if isinstance(gold, dict) and isinstance(given, dict):
        return gold.keys() == given.keys() and all(_same_field(gold[key], given[key], match) for key in gold)
    if isinstance(gold, list) and isinstance(given, list):
        return _same_items(gold, given, match)
    if isinstance(gold, bool) or isinstance(given, bool):
        return gold is given
    return bool(gold == given) or _same_number(gold, given)


def _same_field(gold: Any, given: Any, match: Match) -> bool:
    """A field such as a health record's value may be text or a number, so `'80.0'` equals `'80'` there."""
    return same_value(gold, given, match) or (match != "exact" and _same_number(gold, given))


def _same_items(gold: list[Any], given: list[Any], match: Match) -> bool:
    """Lists of names may come in any order. Lists of numbers or booleans, such as a blood pressure, may not."""
    if len(gold) != len(given):
        return False

    @cache  # without it, each level of nesting would double the work
    def same(gold_index: int, given_index: int) -> bool:
        return same_value(gold[gold_index], given[given_index], match)

    if all(same(index, index) for index in range(len(gold))):
        return True
    if match == "exact" or _is_positional(gold):
        return False
    remaining, candidates = _unmatched_indexes(given, gold), []
    for gold_index in _unmatched_indexes(gold, given):
        candidates.append([index for index in remaining if same(gold_index, index)])
        if not candidates[-1]:
            return False
    return len(maximum_matching(candidates)) == len(candidates)


def _is_positional(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_positional, value))
    return value is None or isinstance(value, int | float) or _as_number(value) is not None


def _unmatched_indexes(items: list[Any], others: list[Any]) -> list[int]:
    """The indexes of the items that are left once identical items have been paired off with `others`."""
    available, indexes = Counter(map(repr, others)), []
    for index, written in enumerate(map(repr, items)):
        available[written] -= 1
        if available[written] < 0:
            indexes.append(index)
    return indexes


def maximum_matching(candidates: Sequence[Sequence[int]]) -> dict[int, int]:
    """Assign as many items as possible a candidate of their own (bipartite matching by augmenting paths).

    `candidates[i]` lists what item `i` may be assigned. Earlier items have priority. Returns item to candidate.
    """
    owners: dict[int, int] = {}

    def assign(item: int, tried: set[int]) -> bool:
        # Unassigned candidates are tried first, so that equal items keep their order.
        for candidate in sorted(candidates[item], key=owners.__contains__):
            if candidate not in tried:
                tried.add(candidate)
                if candidate not in owners or assign(owners[candidate], tried):
                    owners[candidate] = item
                    return True
        return False

    for item in range(len(candidates)):
        assign(item, set())
    return {item: candidate for candidate, item in owners.items()}


def _as_number(value: Any) -> int | float | None:
    if isinstance(value, str):
        text = value.strip()
        if len(text) > 100 or not _NUMERAL.fullmatch(text):
            return None
        return float(text) if "." in text else int(text)
    return value if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300 else None


def _same_number(gold: Any, given: Any) -> bool:
    """Decimals may differ by rounding error. Whole numbers must be equal."""
    one, other = _as_number(gold), _as_number(given)
    if one is None or other is None:
        return False
    return one == other or (bool(one % 1) and math.isclose(one, other, rel_tol=1e-12))


# Text, by match kind


def _same_name(gold: str, given: str) -> bool:
    if _ID_OR_EMAIL.fullmatch(gold.strip()):  # one punctuation mark more or less makes it a different id or address
        return gold.strip().casefold() == given.strip().casefold()
    return _normalize_name(gold) == _normalize_name(given)


def _normalize_name(text: str) -> str:
    spaced = " ".join(nfkc(text).casefold().replace("_", " ").replace("’", "'").split())
    return _ARTICLE_OR_TITLE.sub("", spaced).removesuffix(".")


def _same_datetime(gold: str, given: str) -> bool:
    one, other = parse_datetime(gold), parse_datetime(given)
    if one is None or other is None:
        return False
    if gold.count("-") == 1 or given.count("-") == 1:  # a day of any year, such as 04-21
        return (one.month, one.day) == (other.month, other.day) and ":" not in gold + given
    return one == other


def _compare_parsed(parse: Callable[[str], Any]) -> Callable[[str, str], bool]:
    """Make a rule that compares what two texts parse to. `parse` returns None for text that it cannot read."""

    def same(gold: str, given: str) -> bool:
        value = parse(gold)
        return value is not None and same_value(value, parse(given))

    return same


def _evaluate_formula(text: str) -> float | None:
    try:
        return calculate(text)
    except ApiError:
        return None


_TEXT_RULES: dict[Match, Callable[[str, str], bool]] = {
    "exact": lambda gold, given: gold.strip() == given.strip(),
    "name": _same_name,
    "prose": lambda gold, given: _same_name(gold, given) or same_free_text(gold, given),
    "moment": _same_datetime,
    "when": _compare_parsed(parse_date_or_time),
    "formula": _compare_parsed(_evaluate_formula),
    "language": _compare_parsed(language_code),
}


# Tool results and sandbox state


def same_result(one: ToolResult, other: ToolResult) -> bool:
    """Whether both calls succeeded and returned the same output, ignoring the order of its lists."""
    if one.error is not None or other.error is not None:
        return False
    return bool(one.output == other.output) or _sort_lists(one.output) == _sort_lists(other.output)


def differing_tables(one: Sandbox, other: Sandbox) -> list[str]:
    """The tables whose contents differ, ignoring the order of rows and the serial numbers that follow from it."""
    names = sorted(one.state.edited.keys() | other.state.edited.keys())
    return [name for name in names if not _same_table(name, one, other)]


def _same_table(name: str, one: Sandbox, other: Sandbox) -> bool:
    first, second = one.state.read(name), other.state.read(name)
    if first == second:
        return True
    initial = one.toolset.tables[name]
    if one.toolset.source:
        first, second = _detach_new_serials(first, initial), _detach_new_serials(second, initial)
    elif _is_keyed_by_serial(initial):
        first, second = list(first.values()), list(second.values())
    return bool(_sort_lists(first) == _sort_lists(second))


def _is_keyed_by_serial(initial: Any) -> bool:
    """Only the initial rows can tell: a numeric key that a caller chose, such as an account number, is no serial."""
    if not initial or not isinstance(initial, dict):
        return False
    return all(key.isdigit() and isinstance(row, dict) for key, row in initial.items())


def _detach_new_serials(table: Any, initial: Any) -> Any:
    """In a custom tool's table, the initial rows keep their keys, and new rows may swap serial numbers."""
    if not isinstance(table, dict) or not isinstance(initial, dict):
        return table
    new = {key: row for key, row in table.items() if key.isdigit() and isinstance(row, dict) and key not in initial}
    return {"keys": sorted(new), "new": [*new.values()], "old": {key: table[key] for key in table.keys() - new.keys()}}


def _sort_lists(value: Any) -> Any:
    """Sort every list, at any depth, but those that hold only numbers."""
    if isinstance(value, dict):
        return {key: _sort_lists(item) for key, item in value.items()}
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return sorted(map(_sort_lists, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value
