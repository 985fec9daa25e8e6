"""A call's arguments, checked against its tool's schema.

`coerce_arguments` fixes the types, since models write `'2'` for 2 and `"['a']"` for a list. `validate_arguments` then
applies the rest of a custom tool's schema, in linear time whatever that schema says.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, time
from fractions import Fraction
from functools import cache
from itertools import chain, islice, repeat
from typing import Any

import msgspec

from goldcall.dialogues import MAX_DEPTH, LiteralError, Tool, compile_pattern, did_you_mean, read_literal, sanitize_text

from .tool import ApiError

_NUMBER = re.compile(r"[+-]?(?:\d{1,60}(?:\.\d{0,60})?|\.\d{1,60})(?:[eE][+-]?\d{1,2})?", re.ASCII)
_TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}

_KeywordCheck = Callable[[Any, Any, Any, Any], Iterator[Any]]
"""jsonschema calls it with the validator, the keyword's value, the instance and the schema."""

_MAX_ERRORS = 20
# References are already inlined. The other two would run Python's backtracking `re` on keys that a model wrote.
_UNCHECKED_KEYWORDS = ("$ref", "$dynamicRef", "patternProperties", "unevaluatedProperties")


def coerce_arguments(tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the arguments to their declared types, treating null as omitted. Raises `ApiError` on a mismatch."""
    properties = tool.parameters.get("properties", {})
    for name in arguments:
        if name not in properties:
            takes = ", ".join(properties) or "no arguments"
            raise ApiError(f"{tool.name} has no parameter {name}; it takes {takes}.{did_you_mean(name, properties)}")
    given = {name: value for name, value in arguments.items() if value is not None}
    if missing := [name for name in tool.parameters.get("required", ()) if name not in given]:
        raise ApiError(f"{tool.name} needs {', '.join(missing)}.")
    coerced = {name: coerce_value(value, properties[name], name) for name, value in given.items()}
    return _null_defaults(properties) | coerced


def coerce_value(value: Any, schema: Mapping[str, Any], name: str) -> Any:
    """Convert one value to its declared type. `name` appears in the error."""
    _check_storable(value, name)
    return _coerce(value, schema, name)


def _coerce(value: Any, schema: Mapping[str, Any], name: str) -> Any:
    kind = schema.get("type")
    if not isinstance(kind, str) or kind not in _TYPE_NAMES:
        return value
    parsed = _parse_text(value, kind)
    if parsed is not value:
        _check_storable(parsed, name)
    match kind, parsed:
        case "string", str() as text:
            return text
        case "boolean", bool() as flag:
            return flag
        case _, bool():
            pass
        case "string", int() | float() as number:
            return str(number)
        case "integer", int() as whole:
            return whole
        case "integer", float() as number if number.is_integer():
            return int(number)
        case "number", int() | float() as number:
            return float(number) if float(number) == number else number  # a long id must keep its last digits
        case "array", list() as items:
            leading = len(schema.get("prefixItems", ()))  # `items` describes only what follows them
            schemas = chain[Any](repeat({}, leading), repeat(schema.get("items", {})))
            return list(map(_coerce, items, schemas, repeat(f"Each item of {name}")))
        case "object", dict() as fields:
            return _coerce_object(fields, schema, name)
    raise ApiError(f"{name} must be {_TYPE_NAMES[kind]}.")


def _coerce_object(fields: dict[str, Any], schema: Mapping[str, Any], name: str) -> dict[str, Any]:
    if missing := [key for key in schema.get("required", ()) if fields.get(key) is None]:
        raise ApiError(f"{name} needs {', '.join(missing)}.")
    properties = schema.get("properties", {})
    given = {key: item for key, item in fields.items() if item is not None or "type" not in properties.get(key, {})}
    return _null_defaults(properties) | {
        key: _coerce(item, properties.get(key, {}), key) for key, item in given.items()
    }


def _null_defaults(properties: Mapping[str, Any]) -> dict[str, Any]:
    """A model may omit a field that is required but nullable. The tool still expects it, as null."""
    return {name: None for name, schema in properties.items() if schema.get("nullable")}


def _parse_text(value: Any, kind: str) -> Any:
    """Parse a string that was given where another type is declared. Anything else is returned as it is."""
    if kind == "string" or not isinstance(value, str):
        return value
    text = value.strip()
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.lower(), value)
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    try:
        return read_literal(text)
    except LiteralError:
        return value


def _check_storable(value: Any, name: str, depth: int = 0) -> None:
    """Refuse a value that could not be printed, copied or stored as JSON, so that no tool has to."""
    if isinstance(value, str):
        if sanitize_text(value) != value:
            raise ApiError(f"{name} holds half of a surrogate pair; write the whole character.")
    elif isinstance(value, int | float):
        if not abs(value) < 1e300:
            raise ApiError(f"{name} must be a finite number below 1e300.")
    elif isinstance(value, list | dict):
        if depth == MAX_DEPTH:
            raise ApiError(f"{name} is nested too deeply.")
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_storable(item, name, depth + 1)


def validate_arguments(tool: Tool, arguments: Mapping[str, Any]) -> None:
    """Check enums, bounds and patterns, once `coerce_arguments` has fixed the types. Raises `ApiError`."""
    from jsonschema.exceptions import best_match

    for name, value in _drop_nulls(dict(arguments)).items():
        errors = _validator_class()(tool.parameters["properties"][name]).iter_errors(value)
        if error := best_match(islice(errors, _MAX_ERRORS)):
            raise ApiError(f"{'.'.join([name, *map(str, error.absolute_path)])}: {error.message[:300]}.")


def misformatted_values(value: Any, schema: Mapping[str, Any], name: str = "") -> Iterator[tuple[str, Any, str]]:
    """Yield the name, value and format of each part of `value` that does not fit the `format` that it is given."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from misformatted_values(item, schema.get("properties", {}).get(key, {}), key)
    elif isinstance(value, list):
        for item in value:
            yield from misformatted_values(item, schema.get("items", {}), name)
    elif value is not None and schema.get("type") == "string" and not _fits_format(str(value), schema.get("format")):
        yield name, value, schema["format"]


def _fits_format(text: str, format: Any) -> bool:
    from jsonschema import FormatChecker

    if format not in ("date-time", "time"):  # which jsonschema checks only with a further package
        return not isinstance(format, str) or FormatChecker().conforms(text, format)
    try:
        msgspec.convert(text, datetime if format == "date-time" else time)
    except msgspec.ValidationError:
        return False
    return True


def _drop_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _drop_nulls(item) for key, item in value.items() if item is not None}
    return [_drop_nulls(item) for item in value] if isinstance(value, list) else value


@cache
def _validator_class() -> Any:
    """Build a Draft 2020-12 validator with our own versions of the keywords that are slow or inexact."""
    from jsonschema import Draft202012Validator, ValidationError, validators

    standard: dict[str, Any] = dict(Draft202012Validator.VALIDATORS)

    def check_pattern(_: Any, pattern: str, text: Any, __: Any) -> Iterator[Any]:
        if isinstance(text, str) and (matches := compile_pattern(pattern)) and not matches(text):
            yield ValidationError(f"{text!r} does not match {pattern!r}")

    def check_multiple_of(validator: Any, step: float, number: Any, _: Any) -> Iterator[Any]:
        # Exact arithmetic: as floats, 19.99 is not a multiple of 0.01.
        if validator.is_type(number, "number") and Fraction(str(number)) % Fraction(str(step)):
            yield ValidationError(f"{number!r} is not a multiple of {step}")

    def check_unique_items(_: Any, unique: bool, items: Any, __: Any) -> Iterator[Any]:
        # jsonschema's own check compares every pair of objects.
        if unique and isinstance(items, list):
            distinct = {json.dumps(item, sort_keys=True) for item in items}
            if len(distinct) < len(items):
                yield ValidationError(f"{items!r} has non-unique elements")

    def check_additional_properties(validator: Any, allowed: Any, fields: Any, schema: Any) -> Iterator[Any]:
        if "patternProperties" not in schema:
            yield from standard["additionalProperties"](validator, allowed, fields, schema)

    def skip_unless_checkable(keyword: str) -> _KeywordCheck:
        # Under `not` or `if`, a subschema that we let everything pass would reject valid values.
        def check(validator: Any, subschema: Any, instance: Any, schema: Any) -> Iterator[Any]:
            if _is_checkable(subschema):
                yield from standard[keyword](validator, subschema, instance, schema)

        return check

    keywords: dict[str, Any] = standard | {
        "pattern": check_pattern,
        "multipleOf": check_multiple_of,
        "uniqueItems": check_unique_items,
        "additionalProperties": check_additional_properties,
        "not": skip_unless_checkable("not"),
        "if": skip_unless_checkable("if"),
    }
    checks = {name: _ignore_malformed(check) for name, check in keywords.items() if name not in _UNCHECKED_KEYWORDS}
    return validators.create(Draft202012Validator.META_SCHEMA, checks)


def _is_checkable(schema: Any) -> bool:
    """Whether the validator enforces every keyword in a schema."""
    if isinstance(schema, dict):
        if isinstance(pattern := schema.get("pattern"), str) and not compile_pattern(pattern):
            return False
        return schema.keys().isdisjoint(_UNCHECKED_KEYWORDS) and all(map(_is_checkable, schema.values()))
    return not isinstance(schema, list) or all(map(_is_checkable, schema))


def _ignore_malformed(check: _KeywordCheck) -> _KeywordCheck:
    """Skip a keyword that is written wrongly, as in `"minimum": "1"`, so that the others still apply."""

    def lenient_check(*arguments: Any) -> Iterator[Any]:
        with suppress(TypeError, ValueError, AttributeError, ArithmeticError):
            yield from check(*arguments)

    return lenient_check
