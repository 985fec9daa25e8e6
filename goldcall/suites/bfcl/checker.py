"""BFCL's AST checker, with a reason for each verdict. Its quirks are kept, so that the scores are the benchmark's."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import Call, Difference, Verdict

from ...scoring.calls import short_repr, truncate, wrong_verdict
from .dataset import ANY_CALL, NO_CALL, OPTIONAL, BfclEntry, ExpectedCall
from .python_calls import to_json_value

_MAX_ERRORS_SHOWN = 6
_MAX_VALUES_SHOWN = 4
_TYPE_DESCRIPTIONS = {str: "text", int: "an integer", float: "a float", bool: "a boolean", type(None): "null"}


class _ArgumentError(NamedTuple):
    error_class: str
    message: str
    difference: Difference


def check_calls(entry: BfclEntry, calls: Sequence[Call]) -> Verdict:
    """Score all the calls of one reply. A reply that cannot be parsed has none."""
    if entry.category in NO_CALL:
        if calls:
            return wrong_verdict("extra_call", f"Called {truncate(calls[0].name)} where no call was expected.")
        return Verdict("right", "No call was expected, and none was made.")
    if entry.category == ANY_CALL:
        if calls:
            return Verdict("right", "Any call passes here.", matched=(0,))
        return wrong_verdict("no_call", "Made no call, where any call would pass.")
    if not calls:
        names = dict.fromkeys(expected.name for expected in entry.expected)
        return replace(wrong_verdict("no_call", f"Made no call, where gold calls {', '.join(names)}."), gold=0)
    return _match_expected_calls(entry, calls)


def _match_expected_calls(entry: BfclEntry, calls: Sequence[Call]) -> Verdict:
    """As in BFCL, matching is greedy: each expected call claims the first call that fits, with no backtracking."""
    unclaimed, matched, missed = list(calls), [], []
    for index, expected in enumerate(entry.expected):
        position = next((position for position, call in enumerate(unclaimed) if _matches(expected, call)), None)
        if position is None:
            missed.append(index)
        else:
            matched.append(index)
            del unclaimed[position]
    count = len(entry.expected)
    if not missed and not unclaimed:
        reason = "The call is accepted." if count == 1 else f"All {count} calls are accepted."
        return Verdict("right", reason, gold=0 if count == 1 else None, matched=tuple(matched))
    verdict = _explain_miss(entry, missed[0], unclaimed, calls) if missed and unclaimed else Verdict("wrong", "")
    if len(calls) != count:
        made = "1 call" if len(calls) == 1 else f"{len(calls)} calls"
        reason = f"Made {made}, where gold makes {count}. {verdict.reason}".strip()
        verdict = replace(verdict, reason=reason, error_class="extra_call" if len(calls) > count else "missing_call")
    # The TUI and reports show the gold call beside a call of the same name, which misleads if another has claimed that.
    show_gold = missed and (verdict.differences or all(call.name != entry.expected[missed[0]].name for call in calls))
    return replace(verdict, gold=missed[0] if show_gold else None, matched=tuple(matched))


def _matches(expected: ExpectedCall, call: Call) -> bool:
    return call.name == expected.name and not any(_argument_errors(expected, call))


def _explain_miss(entry: BfclEntry, index: int, unclaimed: Sequence[Call], calls: Sequence[Call]) -> Verdict:
    """Say why the closest of the unclaimed calls is not the expected call at `index`."""
    expected, name = entry.expected[index], unclaimed[0].name
    if same_name := [list(_argument_errors(expected, call)) for call in unclaimed if call.name == expected.name]:
        errors = min(same_name, key=len)
        messages = "; ".join(error.message for error in errors[:_MAX_ERRORS_SHOWN])
        verdict = wrong_verdict(errors[0].error_class, f"{messages}.", tuple(error.difference for error in errors))
    elif any(function.name == name for function in entry.functions):
        verdict = wrong_verdict("wrong_api", f"Called {name} instead of {expected.name}.")
    else:
        reason = f"There is no function called {truncate(name)}; gold calls {expected.name}."
        verdict = wrong_verdict("invented_api", reason)
    if len(entry.expected) == 1:
        return verdict
    reason = f"Gold call {index + 1} has no match: {verdict.reason}"
    if any(_matches(expected, call) for call in calls):
        reason += " The call that would match is claimed by an earlier gold call."
    return replace(verdict, reason=reason)


def _argument_errors(expected: ExpectedCall, call: Call) -> Iterator[_ArgumentError]:
    """The errors come in the order of BFCL's checks."""
    accepted, declared = expected.accepted, expected.declared
    for name in declared.required:
        if name not in call.arguments:
            yield _missing_argument(name, accepted.get(name, ()))
    for name, value in call.arguments.items():
        unexpected = Difference(name, "unexpected", given=to_json_value(value))
        if name not in declared.properties:
            yield _ArgumentError("unknown_argument", f"{truncate(name)} is not a parameter of {call.name}", unexpected)
        elif name not in accepted:  # even if it is given its default
            yield _ArgumentError("wrong_argument", f"{name} is given, though the answer does not list it", unexpected)
        elif failed := check_value(value, declared.properties[name], accepted[name]):
            difference = Difference(name, "different", _first_accepted(accepted[name]), to_json_value(value))
            if failed == "type":
                message = _describe_wrong_type(name, value, declared.properties[name])
                yield _ArgumentError("wrong_type", message, difference)
            else:
                message = f"{name} is {short_repr(value)} where {_describe_accepted(accepted[name])}"
                yield _ArgumentError("wrong_argument", message, difference)
    for name, values in accepted.items():
        if name not in call.arguments and name not in declared.required and OPTIONAL not in values:
            yield _missing_argument(name, values)


def _missing_argument(name: str, accepted: Sequence[Any]) -> _ArgumentError:
    difference = Difference(name, "missing", _first_accepted(accepted))
    return _ArgumentError("missing_argument", f"{name} is missing", difference)


def _first_accepted(accepted: Sequence[Any]) -> Any:
    return next((value for value in accepted if value != OPTIONAL), None)


def _describe_wrong_type(name: str, value: Any, schema: dict[str, Any]) -> str:
    items = schema.get("items")
    if isinstance(value, list) and isinstance(items, dict):
        return f"{name} is {short_repr(value)}, whose items are not all of type {items.get('type')}"
    actual = _TYPE_DESCRIPTIONS.get(type(value), f"a {type(value).__name__}")
    return f"{name} is {short_repr(value)}, {actual}, where its type is {schema.get('type')}"


def _describe_accepted(accepted: Sequence[Any]) -> str:
    values = [short_repr(value) for value in accepted if value != OPTIONAL]
    if not values:
        return "gold leaves it out"
    shown = values if len(values) <= _MAX_VALUES_SHOWN else [*values[:_MAX_VALUES_SHOWN], "more"]
    return f"gold accepts {' or '.join(shown)}"


# One argument's value

_PYTHON_TYPES: dict[str, type] = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}
_NORMALIZATION = str.maketrans("'", '"', " ,./-_*^")


def check_value(value: Any, schema: Mapping[str, Any], accepted: Sequence[Any]) -> Literal["type", "value"] | None:
    """Which of BFCL's two checks the value fails, if it fails either.

    Where the accepted values are not of the declared type, their type is allowed too, and they are compared exactly.
    """
    value, accepted_type = _coerce(value, schema), _type_of_first(accepted)
    declared_type, item_type = _python_type(schema), _python_type(schema.get("items"))
    if type(value) is not declared_type:
        if type(value) is not accepted_type:
            return "type"
        passes = value in accepted
    elif isinstance(value, list) and not any(_allows_item_types(choice, value, item_type) for choice in accepted):
        return "type"
    elif accepted_type not in (None, declared_type):
        passes = value in accepted
    else:
        passes = any(_equals_choice(value, choice, item_type) for choice in accepted)
    return None if passes else "value"


def _python_type(schema: Any) -> type | None:
    return _PYTHON_TYPES.get(str(schema.get("type"))) if isinstance(schema, Mapping) else None


def _coerce(value: Any, schema: Mapping[str, Any]) -> Any:
    """Only an argument itself is coerced, and never its items: `[1]` is not a list of floats."""
    if schema.get("type") == "float" and type(value) is int:
        with suppress(OverflowError):
            return float(value)
    return list(value) if schema.get("type") == "tuple" and type(value) is tuple else value


def _type_of_first(values: Sequence[Any]) -> type | None:
    return next((type(value) for value in values if value != OPTIONAL), None)


def _allows_item_types(choice: Any, items: list[Any], item_type: type | None) -> bool:
    """An accepted value that is not a list allows all types. So the items of an optional list are never checked."""
    return not isinstance(choice, list) or all(type(item) in (item_type, _type_of_first(choice)) for item in items)


def _equals_choice(value: Any, choice: Any, item_type: type | None) -> bool:
    if isinstance(value, dict):
        return _dict_matches(value, choice)
    if not isinstance(value, list):
        return bool(_normalize(value) == _normalize(choice))
    choice = [] if choice == OPTIONAL else choice
    if not isinstance(choice, list) or len(choice) != len(value):
        return False
    if item_type is dict:
        return all(map(_dict_matches, value, choice))
    return list(map(_normalize, value)) == list(map(_normalize, choice))


def _dict_matches(value: Any, choice: Any) -> bool:
    """`choice` lists each key's accepted values. Anything nested deeper is compared exactly."""
    if not (isinstance(value, dict) and isinstance(choice, dict)):
        return False
    accepted = {key: values if isinstance(values, list) else [values] for key, values in choice.items()}
    given_match = all(_normalize(item) in map(_normalize, accepted.get(key, ())) for key, item in value.items())
    return given_match and all(OPTIONAL in values for key, values in accepted.items() if key not in value)


def _normalize(value: Any) -> Any:
    """Strings are compared without case, spaces and some punctuation."""
    return value.translate(_NORMALIZATION).lower() if isinstance(value, str) else value
