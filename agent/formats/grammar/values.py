"""Rules for the values that a JSON Schema describes, as JSON or as Python literals."""

import json
import string
from collections.abc import Callable, Collection, Mapping
from typing import Any

from goldcall.apis import ApiError, convert

from .rules import UNWRITABLE, Rules, exactly

Schema = Mapping[str, Any]

# Bounded, so that every number is one that the parser reads and an API takes.
_INTEGER = '"-"? ("0" | [1-9] [0-9]{0,17})'
_FRACTION = '("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?'
_CODE_POINT = '"u" ([0-9a-cA-CefEF] [0-9a-fA-F] | [dD] [0-7]) [0-9a-fA-F]{2}'  # no half of a surrogate pair
_UNTYPED_DEPTH = 2
_MOST_REFERENCES = 20  # inside one another


class Values:
    """`null` is never admitted: an API takes it for an argument left out, and a model can leave one out."""

    def __init__(self, rules: Rules, root: Schema, *, python: bool, quote_decimals: bool) -> None:
        self._rules, self._root = rules, root
        self._python, self._quote_decimals = python, quote_decimals
        self._following: list[str] = []
        self._followed: dict[str, str] = {}

    def fields(self, schema: Schema, key: Callable[[str], str]) -> str:
        """An object's entries in the order declared, which is the order that the prompt shows."""
        required = _required(schema)
        declared = dict(schema.get("properties", {}))
        declared |= {name: {} for name in required if name not in declared}
        # Built from the end: `opening` is the entries from here on, and `later` the same after an earlier entry.
        opening = later = ""
        for name, part in reversed(declared.items()):
            entry = f"{exactly(key(name))} {self.value(part)}"
            if name in required:
                opening = self._rules.add("fields", f"{entry} {later}".strip())
                later = f'", " {opening}'
            else:
                opening = self._rules.choice("fields", filter(None, [f"{entry} {later}".strip(), opening]))
                later = self._rules.add("later", f'(", " {entry})? {later}'.strip())
        return f"{opening}?" if opening and not required else opening

    def object(self, schema: Schema) -> str:
        fields = self.fields(schema, lambda name: f"{self._literal(name)}: ")
        return self._rules.add("object", f'"{{" {fields} "}}"')

    def value(self, schema: Any) -> str:
        if not isinstance(schema, Mapping):
            return self._anything(_UNTYPED_DEPTH)
        if choices := _choices(schema):
            return self._rules.choice("enum", (exactly(self._literal(choice)) for choice in choices))
        kind = schema.get("type")
        if isinstance(kind, str):
            return self._typed(kind, schema)
        if isinstance(reference := schema.get("$ref"), str):
            return self._referred(reference)
        if branches := _branches(schema):
            return self._rules.choice("either", map(self.value, branches))
        return self.object(schema) if schema.get("properties") else self._anything(_UNTYPED_DEPTH)

    def _typed(self, kind: str, schema: Schema) -> str:
        match kind:
            case "string":
                return self._string()
            case "integer":
                return self._rules.add("integer", _INTEGER)
            case "number":
                number = self._number()
                return self._rules.add("decimal", f'{number} | "\'" {number} "\'"') if self._quote_decimals else number
            case "boolean":
                return self._boolean()
            case "array":
                return self._list(self.value(schema.get("items")))
            case "object" if schema.get("properties") or _required(schema):
                return self.object(schema)
            case "object":
                return self._open_object(self.value(schema.get("additionalProperties")))
        return self._anything(_UNTYPED_DEPTH)

    def _referred(self, reference: str) -> str:
        """A schema that holds itself is followed once, since values may be nested only so deep."""
        if reference in self._following or len(self._following) >= _MOST_REFERENCES or not reference.startswith("#/"):
            return self._anything(_UNTYPED_DEPTH)
        if reference not in self._followed:
            target: Any = self._root
            for step in reference.split("/")[1:]:
                target = target.get(step) if isinstance(target, Mapping) else None
            self._following.append(reference)
            self._followed[reference] = self.value(target)
            self._following.pop()
        return self._followed[reference]

    def _anything(self, depth: int) -> str:
        kinds = [self._string(), self._number(), self._boolean()]
        if depth:
            inner = self._anything(depth - 1)
            kinds += [self._list(inner), self._open_object(inner)]
        return self._rules.choice("any", kinds)

    def _list(self, item: str) -> str:
        return self._rules.add("list", f'"[" ({item} (", " {item})*)? "]"')

    def _open_object(self, value: str) -> str:
        """The parser refuses a repeated key, and a grammar can rule that out only by an order: that of the initials."""
        quote = "'" if self._python else '"'
        letter = rf"""[^{UNWRITABLE}"'\\"""
        rest = self._rules.add("entry", f"{letter}]* {exactly(f'{quote}: ')} {value}")
        initials = [f"{letter}a-zA-Z]", *(f"[{each}{each.upper()}]" for each in string.ascii_lowercase)]
        entries = ""
        for initial in reversed(initials):
            entry = f"{exactly(quote)} {initial} {rest}"
            entries = self._rules.add("keys", f'{entry} (", " {entries})? | {entries}' if entries else entry)
        return self._rules.add("object", f'"{{" {entries}? "}}"')

    def _string(self) -> str:
        escape = self._rules.add("escape", rf'"\\" (["\\/bfnrt] | {_CODE_POINT})')
        double = rf'"\"" ([^{UNWRITABLE}"\\] | {escape})* "\""'
        # The parser takes a quote before a letter for an apostrophe.
        single = rf""""'" ([^{UNWRITABLE}'\\] | {escape} | "\\'" | "'" [a-zA-Z])* "'" """.strip()
        return self._rules.choice("string", [single, double] if self._python else [double])

    def _number(self) -> str:
        return self._rules.add("number", f"{_INTEGER} {_FRACTION}")

    def _boolean(self) -> str:
        return self._rules.choice("boolean", (exactly(self._literal(flag)) for flag in (True, False)))

    def _literal(self, value: Any) -> str:
        return repr(value) if self._python else json.dumps(value, ensure_ascii=False)


def _required(schema: Schema) -> Collection[str]:
    required = schema.get("required")
    return required if isinstance(required, list | tuple) else ()


def _choices(schema: Schema) -> list[Any]:
    """Public data has enums whose members are not of the declared type, and no API would take those."""
    members = [schema["const"]] if "const" in schema else schema.get("enum") or ()
    return [member for member in members if member is not None and _fits(member, schema)]


def _fits(value: Any, schema: Schema) -> bool:
    try:
        convert(value, schema, "")
    except ApiError:
        return False
    return True


def _branches(schema: Schema) -> list[Any]:
    if isinstance(kinds := schema.get("type"), list):
        return [{**schema, "type": kind} for kind in kinds if kind != "null"]
    only = schema.get("allOf", ())
    branches = schema.get("anyOf") or schema.get("oneOf") or (only if len(only) == 1 else ())
    return [branch for branch in branches if not (isinstance(branch, Mapping) and branch.get("type") == "null")]
