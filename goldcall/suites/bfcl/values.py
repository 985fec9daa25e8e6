"""BFCL's rules for one argument's value. Its oddities are kept, so that scores are the benchmark's."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

OPTIONAL = ""
"""Among accepted values: the argument may be left out."""

_KINDS: dict[str, type] = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}
_IGNORED = str.maketrans("'", '"', " ,./-_*^")


def fault(value: Any, schema: Mapping[str, Any], accepted: Sequence[Any]) -> Literal["type", "value"] | None:
    """Which of BFCL's two steps refuses the value, if either does."""
    value, lead = _promoted(value, schema), _lead_kind(accepted)
    declared, of_items = _kind(schema), _kind(schema.get("items"))
    if type(value) is not declared:
        if type(value) is not lead:
            return "type"
        passes = value in accepted
    elif isinstance(value, list) and not any(_takes_items(each, value, of_items) for each in accepted):
        return "type"
    elif lead not in (None, declared):
        passes = value in accepted
    else:
        passes = any(_same(value, each, of_items) for each in accepted)
    return None if passes else "value"


def _kind(schema: Any) -> type | None:
    return _KINDS.get(str(schema.get("type"))) if isinstance(schema, Mapping) else None


def _promoted(value: Any, schema: Mapping[str, Any]) -> Any:
    """Only an argument itself is promoted, never an item: `[1]` is no list of floats."""
    if schema.get("type") == "float" and type(value) is int:
        with suppress(OverflowError):
            return float(value)
    return list(value) if schema.get("type") == "tuple" and type(value) is tuple else value


def _lead_kind(values: Sequence[Any]) -> type | None:
    return next((type(each) for each in values if each != OPTIONAL), None)


def _takes_items(choice: Any, items: list[Any], declared: type | None) -> bool:
    """A choice that is no list takes any, which is why an optional list's items go unchecked."""
    return not isinstance(choice, list) or all(type(item) in (declared, _lead_kind(choice)) for item in items)


def _same(value: Any, choice: Any, of_items: type | None) -> bool:
    if isinstance(value, dict):
        return _fits(value, choice)
    if not isinstance(value, list):
        return bool(_norm(value) == _norm(choice))
    choice = [] if choice == OPTIONAL else choice
    if not isinstance(choice, list) or len(choice) != len(value):
        return False
    if of_items is dict:
        return all(map(_fits, value, choice))
    return list(map(_norm, value)) == list(map(_norm, choice))


def _fits(value: Any, choice: Any) -> bool:
    """`choice` lists each key's accepted values. What lies deeper is compared as it stands."""
    if not (isinstance(value, dict) and isinstance(choice, dict)):
        return False
    accepted = {key: each if isinstance(each, list) else [each] for key, each in choice.items()}
    given = all(_norm(item) in map(_norm, accepted.get(key, ())) for key, item in value.items())
    return given and all(OPTIONAL in each for key, each in accepted.items() if key not in value)


def _norm(value: Any) -> Any:
    return value.translate(_IGNORED).lower() if isinstance(value, str) else value
