"""Whether two values mean the same. docs/scoring.md gives the rules and the reasons."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from goldcall.apis import ApiError, Sandbox, calculate, language_code, read_moment, read_when
from goldcall.dialogues import Call, Match, ToolResult

from .text import nfkc, same_free_text

_LEAD = re.compile(r"^(?:the|an?|dr\.?|doctor) (?=\S)")
_CODE = re.compile(r"\S*@\S*|[^\s\d]*\d\S*")
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")  # 0123 is a code, not 123


def same_value(gold: Any, given: Any, match: Match = "name") -> bool:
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
    """A field such as a health record's value may be text or a number, so `'80.0'` is `'80'` there."""
    return same_value(gold, given, match) or (match != "exact" and _same_number(gold, given))


def _same_items(gold: list[Any], given: list[Any], match: Match) -> bool:
    """People and devices come in any order; a blood pressure, a matrix or a row of switches does not."""
    if len(gold) != len(given):
        return False
    same = cache(lambda index, at: same_value(gold[index], given[at], match))  # or each level doubles the work
    if all(same(at, at) for at in range(len(gold))):
        return True
    if match == "exact" or _is_positional(gold):
        return False
    left, fits = _unshared(given, gold), []
    for index in _unshared(gold, given):
        fits.append([at for at in left if same(index, at)])
        if not fits[-1]:
            return False
    return len(maximum_matching(fits)) == len(fits)


def _is_positional(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_positional, value))
    return value is None or isinstance(value, int | float) or _number(value) is not None


def _unshared(items: list[Any], others: list[Any]) -> list[int]:
    """The places of the items that have no exact twin of their own among the others."""
    spare, places = Counter(map(repr, others)), []
    for at, written in enumerate(map(repr, items)):
        spare[written] -= 1
        places += [at] * (spare[written] < 0)
    return places


def _number(value: Any) -> int | float | None:
    if isinstance(value, str):
        text = value.strip()
        if len(text) > 100 or not _NUMERAL.fullmatch(text):
            return None
        return float(text) if "." in text else int(text)
    return value if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300 else None


def _same_number(gold: Any, given: Any) -> bool:
    """The tolerance is for the last bits of a decimal; whole numbers have none."""
    one, other = _number(gold), _number(given)
    if one is None or other is None:
        return False
    return one == other or (bool(one % 1) and math.isclose(one, other, rel_tol=1e-12))


def _folded(text: str) -> str:
    spaced = " ".join(nfkc(text).casefold().replace("_", " ").replace("’", "'").split())
    return _LEAD.sub("", spaced).removesuffix(".")


def _same_name(gold: str, given: str) -> bool:
    if _CODE.fullmatch(gold.strip()):  # with a mark more or less, an id or an address is somebody else's
        return gold.strip().casefold() == given.strip().casefold()
    return _folded(gold) == _folded(given)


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
        return (one.month, one.day) == (other.month, other.day) and ":" not in gold + given
    return one == other


_TEXT_RULES: dict[Match, Callable[[str, str], bool]] = {
    "exact": lambda gold, given: gold.strip() == given.strip(),
    "name": _same_name,
    "prose": lambda gold, given: _same_name(gold, given) or same_free_text(gold, given),
    "moment": _same_moment,
    "when": _by_value(read_when),
    "formula": _by_value(_formula),
    "language": _by_value(language_code),
}


def replay_writes(sandbox: Sandbox, calls: Iterable[Call]) -> None:
    """Bring a sandbox up to date. A look-up leaves no trace, and a user's may be slow."""
    for call in calls:
        if call.name in sandbox.toolset.apis and sandbox.toolset.apis[call.name].writes:
            sandbox.run(call)


def same_result(one: ToolResult, other: ToolResult) -> bool:
    """Both succeeded and gave the same things, in any order."""
    if one.error is not None or other.error is not None:
        return False
    return bool(one.output == other.output) or _unordered(one.output) == _unordered(other.output)


def differing_tables(one: Sandbox, other: Sandbox) -> list[str]:
    """The tables whose contents differ. The order of rows, and the serial numbers that follow from it, do not count."""
    names = sorted(one.state.edited.keys() | other.state.edited.keys())
    return [name for name in names if not _same_table(name, one, other)]


def _same_table(name: str, one: Sandbox, other: Sandbox) -> bool:
    first, second = one.state.read(name), other.state.read(name)
    if first == second:
        return True
    # The starting rows tell how a table is keyed: a number that a caller chose, such as an account's, is no serial.
    start = one.toolset.tables[name]
    if one.toolset.source:
        first, second = _without_serials(first, start), _without_serials(second, start)
    elif start and isinstance(start, dict) and all(key.isdigit() and isinstance(start[key], dict) for key in start):
        first, second = list(first.values()), list(second.values())
    return bool(_unordered(first) == _unordered(second))


def _without_serials(table: Any, start: Any) -> Any:
    """A user's rows that were there at the start keep their keys. New ones may have one another's numbers."""
    if not isinstance(table, dict) or not isinstance(start, dict):
        return table
    new = {key: row for key, row in table.items() if key.isdigit() and isinstance(row, dict) and key not in start}
    return {"keys": sorted(new), "new": [*new.values()], "old": {key: table[key] for key in table.keys() - new.keys()}}


def _unordered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    if isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        return sorted(map(_unordered, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value


def maximum_matching(fits: Sequence[Sequence[int]]) -> dict[int, int]:
    """As many gold calls as can be, each with a call of its own out of those that fit it. Earlier ones come first."""
    owners: dict[int, int] = {}

    def claim(index: int, tried: set[int]) -> bool:
        """A gold call that several calls fit must give way to one that only this call fits."""
        free_first = sorted(fits[index], key=owners.__contains__)  # so that equal calls keep their order
        for at in free_first:
            if at not in tried:
                tried.add(at)
                if at not in owners or claim(owners[at], tried):
                    owners[at] = index
                    return True
        return False

    for index in range(len(fits)):
        claim(index, set())
    return {index: at for at, index in owners.items()}
