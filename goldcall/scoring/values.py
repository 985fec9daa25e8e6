"""Whether two argument values, tool results or sandbox states are equivalent.

The bundled tools' results check a call, so their arguments are compared leniently. A user's tool may be a stub, whose
result says little, so only what cannot matter to a program is forgiven there.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time
from functools import cache, partial
from itertools import product
from typing import Any

from goldcall.apis import (
    ApiError,
    Sandbox,
    calculate,
    language_code,
    nfkc,
    parse_date_or_time,
    parse_datetime,
    same_free_text,
)
from goldcall.dialogues import Match, ToolResult

from .parameters import Parameter, is_plain_words

_CHINESE_SCRIPTS = {"cn": "hans", "sg": "hans", "simplified": "hans", "tw": "hant", "hk": "hant", "traditional": "hant"}
_ID_OR_EMAIL = re.compile(r"\S*@\S*|[^\s\d]*\d\S*")
_UNDERSCORE_BETWEEN_WORDS = re.compile(r"(?<=[^\s_])_(?=[^\s_])")
_EMAIL = re.compile(r"[\w.+'-]++@[\w-]++(?:\.[\w-]++)++")
_ISO_TIME = re.compile(
    r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d(?::\d\d(?:\.\d{1,6}0*+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?", re.ASCII | re.IGNORECASE
)
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")  # 0123 is a code, not 123
_OPERAND = re.compile(r"[0-9]*\.?[0-9]+")
_BUNDLED = Parameter()
_MAX_ADDED_LENGTH = 2000  # characters; a text that adds more is no rewording, and is not worth a judge's time

FREE_TEXT = ("prose", "place")
"""The match kinds under which another wording may mean the same."""


def same_value(gold: Any, given: Any, match: Match = "name", parameter: Parameter = _BUNDLED) -> bool:
    """Whether an argument's value matches the gold value, under the match kind and what is known of its parameter."""
    match = parameter.match or match
    if isinstance(gold, str) and isinstance(given, str):
        return gold == given or _same_text(gold, given, match, parameter)
    if isinstance(gold, dict) and isinstance(given, dict):
        return gold.keys() == given.keys() and all(
            _same_field(gold[key], given[key], match, parameter.part(key)) for key in gold
        )
    if isinstance(gold, list) and isinstance(given, list):
        return _same_items(gold, given, match, parameter)
    if isinstance(gold, bool) or isinstance(given, bool):
        return gold is given
    if parameter.custom and (isinstance(gold, str) or isinstance(given, str)):  # '3.10' is not 3.1
        return _same_number(gold, given) and str(gold) == str(given)
    return bool(gold == given) or _same_number(gold, given)


def _same_field(gold: Any, given: Any, match: Match, field: Parameter) -> bool:
    """A bundled tool's field, such as a health record's value, may be text or a number: `'80.0'` equals `'80'`."""
    may_be_number = match != "exact" and not field.custom
    return same_value(gold, given, match, field) or (may_be_number and _same_number(gold, given))


def _same_items(gold: list[Any], given: list[Any], match: Match, parameter: Parameter) -> bool:
    if len(gold) != len(given):
        return False
    item_match: Match = "name" if match == "unordered" else match  # a pair inside such a list keeps its order

    @cache  # without it, each level of nesting would double the work
    def same(gold_index: int, given_index: int) -> bool:
        return same_value(gold[gold_index], given[given_index], item_match, parameter.part(gold_index))

    if all(same(index, index) for index in range(len(gold))):
        return True
    if not _allows_any_order(gold, match, parameter):
        return False
    remaining, candidates = _unmatched_indexes(given, gold), []
    for gold_index in _unmatched_indexes(gold, given):
        candidates.append([index for index in remaining if same(gold_index, index)])
        if not candidates[-1]:
            return False
    return len(maximum_matching(candidates)) == len(candidates)


def _allows_any_order(gold: list[Any], match: Match, parameter: Parameter) -> bool:
    """A user's tool must say so. The bundled tools' lists are sets, but for numbers such as a blood pressure."""
    if match in ("exact", "unordered"):
        return match == "unordered"
    return parameter.declares("uniqueItems", True) if parameter.custom else not _is_positional(gold)


def differing_free_texts(gold: Any, given: Any, match: Match, parameter: Parameter) -> Iterator[tuple[str, str, Match]]:
    """The pairs of free texts in two values, at any depth, of which only a guess can say whether they match."""
    match = parameter.match or match
    if isinstance(gold, str) and isinstance(given, str):
        is_comparable = gold.strip() and given.strip() and len(given) <= 2 * len(gold) + _MAX_ADDED_LENGTH
        if match in FREE_TEXT and is_comparable and not _same_wording(gold, given):
            yield gold, given, match
    elif isinstance(gold, dict) and isinstance(given, dict) and gold.keys() == given.keys():
        for key in gold:
            yield from differing_free_texts(gold[key], given[key], match, parameter.part(key))
    elif isinstance(gold, list) and isinstance(given, list) and len(gold) == len(given):
        pairs: Iterable[tuple[int, int]] = enumerate(range(len(gold)))
        if _allows_any_order(gold, match, parameter):
            pairs = product(_unmatched_indexes(gold, given), _unmatched_indexes(given, gold))
        for one, other in pairs:
            yield from differing_free_texts(gold[one], given[other], match, parameter.part(one))


def is_same_but_for_notation(gold: Any, given: Any, match: Match, parameter: Parameter) -> bool:
    """Whether two values are written differently, and match with no word forgiven: a set's order, or a time zone."""
    return bool(gold != given) and same_value(gold, given, match, replace(parameter, forgives_words=False))


def differs_only_in_order(gold: Any, given: Any, parameter: Parameter) -> bool:
    """Whether two values that do not match hold the same items, in lists at any depth."""
    return same_value(gold, given, "unordered", parameter) or same_value(
        _sort_lists(gold), _sort_lists(given), "exact", parameter
    )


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


def _same_text(gold: str, given: str, match: Match, parameter: Parameter) -> bool:
    if match in FREE_TEXT and not _same_wording(gold, given):
        if parameter.rewordings is None:
            return same_free_text(gold, given, is_place=match == "place")
        return given in parameter.rewordings.get(gold, ())
    if parameter.custom and match == "moment" and (instant := _parse_iso_time(gold)):
        return instant == _parse_iso_time(given) or _same_parsed(parse_datetime, gold, given)
    if not parameter.custom or match not in ("name", "unordered", "exact"):
        return _TEXT_RULES[match](gold, given)
    if gold.strip() and gold.removesuffix("\n") == given.removesuffix("\n"):  # a YAML block ends with a line break
        return True
    if match == "exact":
        return False
    if instant := _parse_iso_time(gold):
        # With no zone and no format, the tool may want gold's own layout.
        is_declared = parameter.declares("format", "date-time") or parameter.declares("format", "time")
        return (is_declared or bool(instant.tzinfo)) and instant == _parse_iso_time(given)
    if parameter.literal or not parameter.forgives_words:
        return False
    if _EMAIL.fullmatch(gold):
        return gold.lower() == given.strip().lower()
    return is_plain_words(nfkc(gold)) and _same_words(gold, given)


def _same_words(gold: str, given: str) -> bool:
    """Only a lower-case "the" may come or go: with a capital it is part of a name, as in "The Batman"."""
    one, other = ({_fold_words(text), _fold_words(text.removeprefix("the "))} for text in (gold, given))
    return not one.isdisjoint(other)


def _parse_iso_time(text: str) -> datetime | time | None:
    """An ISO 8601 timestamp or time of day. One with a zone equals the same instant in any zone, and no local time."""
    if not (found := _ISO_TIME.fullmatch(text)):
        return None
    try:
        return (datetime if found[1] else time).fromisoformat(text.upper())
    except ValueError:
        return None


def _same_wording(gold: str, given: str) -> bool:
    """Whether free texts match with no guess. Case may matter in an address or in code that they quote."""
    return gold.strip() == given.strip() or (is_plain_words(nfkc(gold)) and _same_name(gold, given))


def _same_name(gold: str, given: str) -> bool:
    if _ID_OR_EMAIL.fullmatch(gold.strip()):  # one punctuation mark more or less makes it a different id or address
        return gold.strip().casefold() == given.strip().casefold()
    return _fold_words(gold).removeprefix("the ") == _fold_words(given).removeprefix("the ")


def _fold_words(text: str) -> str:
    """Ignore case, spacing, an underscore between two words, and a final full stop."""
    spaced = _UNDERSCORE_BETWEEN_WORDS.sub(" ", nfkc(text).casefold().replace("’", "'"))
    return " ".join(spaced.split()).removesuffix(".")


def _same_parsed(parse: Callable[[str], Any], gold: str, given: str) -> bool:
    """`parse` returns None for text that it cannot read."""
    value = parse(gold)
    return value is not None and value == parse(given)


def _same_language(gold: str, given: str) -> bool:
    """A variety counts only if both name one: `fr` matches `fr-CA`, but `zh-TW` does not match `zh-CN`."""
    varieties = {_language_variety(gold), _language_variety(given)} - {""}
    return len(varieties) < 2 and _same_parsed(language_code, gold, given)


def _language_variety(text: str) -> str:
    found = re.search(r"(?<=^[a-z]{2}[-_])[a-z]{2,4}$|simplified|traditional", text.strip().lower())
    return _CHINESE_SCRIPTS.get(found[0], found[0]) if found else ""


def _same_formula(gold: str, given: str) -> bool:
    """The value is the same, and so is one of the numbers: a model that gives only the answer has not used the tool."""
    try:
        values = calculate(gold), calculate(given)
    except ApiError:
        return False
    one, other = (set(map(float, _OPERAND.findall(nfkc(text)))) for text in (gold, given))
    return same_value(*values) and (not one or not one.isdisjoint(other))


_TEXT_RULES: dict[Match, Callable[[str, str], bool]] = {
    "exact": lambda gold, given: gold == given,
    "name": _same_name,
    "unordered": _same_name,
    "prose": _same_wording,
    "place": _same_wording,
    "moment": partial(_same_parsed, parse_datetime),
    "when": partial(_same_parsed, parse_date_or_time),
    "formula": _same_formula,
    "language": _same_language,
}


# Tool results and sandbox state


def same_result(one: ToolResult, other: ToolResult) -> bool:
    """Whether both calls succeeded and returned the same output, ignoring the order of its lists."""
    if one.error is not None or other.error is not None:
        return False
    return bool(one.output == other.output) or _sort_lists(one.output) == _sort_lists(other.output)


def differing_tables(one: Sandbox, other: Sandbox) -> list[str]:
    """The tables whose contents differ, ignoring the order in which rows were added, and their serial numbers."""
    names = sorted(one.state.edited.keys() | other.state.edited.keys())
    return [name for name in names if not _same_table(name, one, other)]


def _same_table(name: str, one: Sandbox, other: Sandbox) -> bool:
    first, second = one.state.read(name), other.state.read(name)
    if first == second:
        return True
    initial = one.toolset.tables[name]
    if one.toolset.source:
        return _detach_new_rows(first, initial) == _detach_new_rows(second, initial)
    if _is_keyed_by_serial(initial):
        first, second = list(first.values()), list(second.values())
    return bool(_sort_lists(first) == _sort_lists(second))


def _is_keyed_by_serial(initial: Any) -> bool:
    """Only the initial rows can tell: a numeric key that a caller chose, such as an account number, is no serial."""
    if not initial or not isinstance(initial, dict):
        return False
    return all(key.isdigit() and isinstance(row, dict) for key, row in initial.items())


def _detach_new_rows(table: Any, initial: Any) -> tuple[Any, ...]:
    """A custom tool's table, ready to compare. New rows may swap places or serial numbers; other order counts."""
    if isinstance(table, dict) and isinstance(initial, dict):
        new = {key for key, row in table.items() if key.isdigit() and isinstance(row, dict) and key not in initial}
        return new, Counter(_dump(table[key]) for key in new), {key: table[key] for key in table.keys() - new}
    if isinstance(table, list) and isinstance(initial, list) and all(isinstance(row, dict | list) for row in table):
        old, rows = set(map(_dump, initial)), list(map(_dump, table))
        return Counter(rows), [row for row in rows if row in old]
    return (table,)


def _dump(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _sort_lists(value: Any) -> Any:
    """Sort every list, at any depth, but those that hold only numbers."""
    if isinstance(value, dict):
        return {key: _sort_lists(item) for key, item in value.items()}
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return sorted(map(_sort_lists, value), key=_dump)
    return value
