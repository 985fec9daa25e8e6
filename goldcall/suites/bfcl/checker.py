"""BFCL's verdict on the calls of one reply, with the reason in words."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import Call, Difference, Verdict

from ...scoring.calls import short_repr, truncate, wrong_verdict
from .categories import ANY_CALL, NO_CALL
from .entries import Entry, Expected
from .python_calls import storable
from .values import OPTIONAL, fault

_KINDS = {str: "text", int: "an integer", float: "a float", bool: "a boolean", type(None): "null"}


class _Fault(NamedTuple):
    error_class: str
    words: str
    difference: Difference


def check(entry: Entry, calls: Sequence[Call]) -> Verdict:
    """A reply that cannot be read has no calls."""
    if entry.category in NO_CALL:
        if calls:
            return wrong_verdict("extra_call", f"Called {truncate(calls[0].name)}, where no call is due.")
        return Verdict("right", "No call was due, and none was made.")
    if entry.category == ANY_CALL:
        if calls:
            return Verdict("right", "Any call passes here.", matched=(0,))
        return wrong_verdict("no_call", "Made no call, where any call would pass.")
    if not calls:
        names = dict.fromkeys(each.name for each in entry.expected)
        return replace(wrong_verdict("no_call", f"Made no call, where gold calls {', '.join(names)}."), gold=0)
    return _check_answered(entry, calls)


def _check_answered(entry: Entry, calls: Sequence[Call]) -> Verdict:
    """Each expected call claims the first that matches, and never gives it back, as in BFCL."""
    free, matched, missed = list(calls), [], []
    for index, expected in enumerate(entry.expected):
        at = next((at for at, call in enumerate(free) if _matches(expected, call)), None)
        if at is None:
            missed.append(index)
        else:
            matched.append(index)
            del free[at]
    due = len(entry.expected)
    if not missed and not free:
        reason = "The call is accepted." if due == 1 else f"All {due} calls are accepted."
        return Verdict("right", reason, gold=0 if due == 1 else None, matched=tuple(matched))
    verdict = _explain(entry, missed[0], free, calls) if missed and free else Verdict("wrong", "")
    if len(calls) != due:
        reason = f"Made {len(calls)} call{'s' * (len(calls) > 1)}, where gold makes {due}. {verdict.reason}".strip()
        verdict = replace(verdict, reason=reason, error_class="extra_call" if len(calls) > due else "missing_call")
    # Front ends set the gold call beside a call of its name, which misleads if that one belongs to another.
    shown = missed and (verdict.differences or all(call.name != entry.expected[missed[0]].name for call in calls))
    return replace(verdict, gold=missed[0] if shown else None, matched=tuple(matched))


def _matches(expected: Expected, call: Call) -> bool:
    return call.name == expected.name and not any(_faults(expected, call))


def _explain(entry: Entry, index: int, free: Sequence[Call], calls: Sequence[Call]) -> Verdict:
    """Why the nearest of the unclaimed calls is not the expected one."""
    expected = entry.expected[index]
    alike = [list(_faults(expected, call)) for call in free if call.name == expected.name]
    if alike:
        faults = min(alike, key=len)
        words = "; ".join(each.words for each in faults[:6])
        verdict = wrong_verdict(faults[0].error_class, f"{words}.", tuple(each.difference for each in faults))
    elif (name := free[0].name) in (each.name for each in entry.functions):
        verdict = wrong_verdict("wrong_api", f"Called {name} where gold calls {expected.name}.")
    else:
        verdict = wrong_verdict(
            "invented_api", f"There is no function called {truncate(name)}; gold calls {expected.name}."
        )
    if len(entry.expected) == 1:
        return verdict
    taken = " The call that would match is claimed by an earlier gold call." * any(
        _matches(expected, call) for call in calls
    )
    return replace(verdict, reason=f"Gold call {index + 1} has no match: {verdict.reason}{taken}")


def _faults(expected: Expected, call: Call) -> Iterator[_Fault]:
    """In the order in which BFCL tests."""
    accepted, declared, given = expected.accepted, expected.declared, call.arguments
    for name in declared.required:
        if name not in given:
            yield _missing(name, accepted.get(name, ()))
    for name, value in given.items():
        if name not in declared.properties:
            words = f"{truncate(name)} is no parameter of {call.name}"
            yield _Fault("unknown_argument", words, Difference(name, "unexpected", given=storable(value)))
        elif name not in accepted:
            words = f"{name} is given, though the answer does not list it"
            yield _Fault("wrong_argument", words, Difference(name, "unexpected", given=storable(value)))
        elif step := fault(value, declared.properties[name], accepted[name]):
            difference = Difference(name, "different", _first(accepted[name]), storable(value))
            if step == "type":
                yield _Fault("wrong_type", _mistyped(name, value, declared.properties[name]), difference)
            else:
                yield _Fault(
                    "wrong_argument", f"{name} is {short_repr(value)} where {_choices(accepted[name])}", difference
                )
    for name, values in accepted.items():
        if name not in given and name not in declared.required and OPTIONAL not in values:
            yield _missing(name, values)


def _missing(name: str, accepted: Sequence[Any]) -> _Fault:
    return _Fault("missing_argument", f"{name} is missing", Difference(name, "missing", _first(accepted)))


def _mistyped(name: str, value: Any, schema: dict[str, Any]) -> str:
    items = schema.get("items")
    if isinstance(value, list) and isinstance(items, dict):
        return f"{name} is {short_repr(value)}, whose items are not all of type {items.get('type')}"
    kind = _KINDS.get(type(value), f"a {type(value).__name__}")
    return f"{name} is {short_repr(value)}, {kind}, where its type is {schema.get('type')}"


def _choices(accepted: Sequence[Any]) -> str:
    values = [short_repr(each) for each in accepted if each != OPTIONAL]
    return f"gold accepts {' or '.join(values[:4])}{' or more' * (len(values) > 4)}" if values else "gold leaves it out"


def _first(accepted: Sequence[Any]) -> Any:
    return next((each for each in accepted if each != OPTIONAL), None)
