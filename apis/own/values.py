"""Checking a call's values against a user's schema, in time that is linear whatever the schema."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from goldcall.dialogues import Tool

from ..tool import ApiError

_Keyword = Callable[[Any, Any, Any, Any], Iterator[Any]]
"""As jsonschema calls it: with the validator, the keyword's value, the instance and the schema."""

_MOST_FAULTS = 20
# References have been written out, and these others would put a model's keys to Python's backtracking `re`.
_UNCHECKED = ("$ref", "$dynamicRef", "patternProperties", "unevaluatedProperties")
# To Rust's engine \< and \> are a word's edges, and within brackets &&, ~~ and -- are operations on sets.
_RESPELT = {r"\<": "<", r"\>": ">", "&": r"\&", "~": r"\~"}
_TOKEN = re.compile(r"\\.|[&~]")
_SET = re.compile(r"\[[^\]]*+")


def check_values(tool: Tool, arguments: Mapping[str, Any]) -> None:
    """Enumerations, bounds and patterns. `conform` has seen to the types."""
    from jsonschema.exceptions import best_match

    for name, value in _without_nulls(dict(arguments)).items():
        faults = _validator()(tool.parameters["properties"][name]).iter_errors(value)
        if fault := best_match(islice(faults, _MOST_FAULTS)):
            raise ApiError(f"{'.'.join([name, *map(str, fault.absolute_path)])}: {fault.message[:300]}.")


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator, ValidationError, validators

    usual: dict[str, Any] = dict(Draft202012Validator.VALIDATORS)

    def pattern(_: Any, pattern: str, text: Any, __: Any) -> Iterator[Any]:
        if isinstance(text, str) and (matches := _matcher(pattern)) and not matches(text):
            yield ValidationError(f"{text!r} does not match {pattern!r}")

    def multiple_of(validator: Any, step: float, number: Any, _: Any) -> Iterator[Any]:
        """In decimals. Divided as floats, 19.99 is no multiple of 0.01."""
        if validator.is_type(number, "number") and Fraction(str(number)) % Fraction(str(step)):
            yield ValidationError(f"{number!r} is not a multiple of {step}")

    def unique_items(_: Any, unique: bool, items: Any, __: Any) -> Iterator[Any]:
        """jsonschema compares each object with every other."""
        if (
            unique
            and isinstance(items, list)
            and len({json.dumps(each, sort_keys=True) for each in items}) < len(items)
        ):
            yield ValidationError(f"{items!r} has non-unique elements")

    def additional(validator: Any, allowed: Any, fields: Any, schema: Any) -> Iterator[Any]:
        if "patternProperties" not in schema:
            yield from usual["additionalProperties"](validator, allowed, fields, schema)

    def turning_on(name: str) -> _Keyword:
        """Under `not` or `if`, a check that lets all through would refuse right values."""
        return lambda validator, part, *rest: usual[name](validator, part, *rest) if _is_checked(part) else iter(())

    ours: dict[str, Any] = {"pattern": pattern, "multipleOf": multiple_of, "uniqueItems": unique_items}
    keywords = usual | ours | {"additionalProperties": additional, "not": turning_on("not"), "if": turning_on("if")}
    checks = {name: _lenient(check) for name, check in keywords.items() if name not in _UNCHECKED}
    return validators.create(Draft202012Validator.META_SCHEMA, checks)


def _is_checked(schema: Any) -> bool:
    if isinstance(schema, dict):
        unread = isinstance(pattern := schema.get("pattern"), str) and not _matcher(pattern)
        return not unread and not schema.keys() & {*_UNCHECKED} and all(map(_is_checked, schema.values()))
    return not isinstance(schema, list) or all(map(_is_checked, schema))


def _lenient(check: _Keyword) -> _Keyword:
    """A keyword that is written wrongly, as in `"minimum": "1"`, holds nothing. The others still do."""

    def keyword(*given: Any) -> Iterator[Any]:
        with suppress(TypeError, ValueError, AttributeError, ArithmeticError):
            yield from check(*given)

    return keyword


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Callable[[str], bool] | None:
    """By pydantic's engine, which never backtracks. None where it would need to, as with a look-ahead, or misread."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    if any("--" in each for each in _SET.findall(_TOKEN.sub("_", pattern))):
        return None
    pattern = _TOKEN.sub(lambda token: _RESPELT.get(token[0], token[0]), pattern)
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
    except SchemaError:
        return None
