"""JSON Schemas as people write them, put in the one plain form that prompts, grammars and scoring read."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args

from goldcall.dialogues import MAX_DEPTH, MAX_REPLY, Match

from .references import Room, SchemaError, followed

MATCH = "x-match"
"""The key by which a parameter's schema says how its value is compared with gold's."""

_DROPPED = {"$defs", "definitions", "$schema", "$id", "$comment", "title", "nullable", "xml", "discriminator"}
# The keywords that hold one schema, a list of them, or one under each name.
_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames", "unevaluatedItems")
_MANY = ("anyOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_KINDS = ("string", "integer", "number", "boolean", "array", "object", "null")
_SPELLINGS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array"}
_SPELLINGS |= {"tuple": "array", "dict": "object", "file": "string"}

# Large APIs' models refer to one another without end. A schema gets the most levels of their fields that fit.
_LEVELS = (16, 4, 3, 2)
_FITS = 100_000  # characters
_NODE = 100  # what a schema counts for besides its text
_WORK = 500  # and what more against its file, whose room thus bounds the time too


class _TooLarge(SchemaError):
    pass


def plain(schema: Any, root: Any = None, room: Room | None = None, *, part: bool = False) -> dict[str, Any]:
    """With references written out, `allOf` merged, and no null alternative, since a null argument is one left out.

    A field that is required but may be null, as in OpenAI's strict mode, becomes optional and is marked `nullable`.
    In a `part`, which will be read again within its whole, it stays required.
    """
    root, room = schema if root is None else root, room or Room()
    for levels in _LEVELS:
        with suppress(_TooLarge):
            return _Writer(root, room, levels, _FITS, part).visit(schema)
    return _Writer(root, room, 1, MAX_REPLY, part).visit(schema)


class _Writer:
    """Below `levels` levels of fields, and within itself, what a reference leads to is an object and no more."""

    def __init__(self, root: Any, room: Room, levels: int, most: int, part: bool = False) -> None:
        self._root, self._room, self._levels, self._left, self._part = root, room, levels, most, part

    def visit(self, node: Any, above: tuple[str, ...] = (), level: int = 0, depth: int = 0) -> dict[str, Any]:
        """`above` has the references that led here."""
        if isinstance(node, bool):
            return {}
        if not isinstance(node, dict):
            raise SchemaError(f"a schema must be an object, not {str(node)[:40]}")
        if depth > MAX_DEPTH:
            raise _TooLarge("the schema is nested too deeply")
        if isinstance(reference := node.get("$ref"), str):
            node = followed(node, self._root)
            if reference in above:
                node = _outline(node)
            above = (*above, reference)
        if above:
            node = _outline(node) if level >= self._levels and "properties" in node else node
            self._count(node)
        made = _tidied(node)
        for key in (key for key in _NAMED if key in made):
            if not isinstance(made[key], dict):
                raise SchemaError(f"{key} must be an object, with a schema under each name")
            made[key] = {str(name): self.visit(each, above, level + 1, depth + 1) for name, each in made[key].items()}
        for key in (key for key in _ONE if isinstance(made.get(key), dict)):
            made[key] = self.visit(made[key], above, level, depth + 1)
        for key in (key for key in _MANY if key in made):
            made[key] = [self.visit(each, above, level, depth + 1) for each in _listed(made, key)]
        self._mark_nullable(made, node.get("properties", {}))
        if "allOf" in made:
            made = _merged([*made.pop("allOf"), made])
        kinds = [each for each in made.pop("anyOf", ()) if each.get("type") != "null"]
        return _merged([kinds[0], made]) if len(kinds) == 1 else made | ({"anyOf": kinds} if kinds else {})

    def _count(self, node: Mapping[str, Any]) -> None:
        own = (value for key, value in node.items() if key not in (*_ONE, *_MANY, *_NAMED, "oneOf", *_DROPPED))
        size = _NODE + sum(len(str(value)) for value in own)
        self._room.take(size + _WORK)
        self._left -= size
        if self._left < 0:
            raise _TooLarge(f"with its references written out, a schema passes {MAX_REPLY:,} characters")

    def _mark_nullable(self, made: dict[str, Any], written: Mapping[str, Any]) -> None:
        nullable = {name for name in made.get("required", ()) if _takes_null(followed(written.get(name), self._root))}
        for name in nullable:
            made["properties"][name]["nullable"] = True
        if nullable and not self._part:
            made["required"] = [name for name in made["required"] if name not in nullable]


def parameters_of(schema: Any, room: Room | None = None) -> dict[str, Any]:
    """A tool's parameters: an object's schema that has `properties` and `required`."""
    made = plain(schema or {}, room=room)
    if made.get("type", "object") != "object":
        raise SchemaError(f"the parameters' type must be object, not {made['type']}")
    if made and not made.keys() & {"type", "properties"} and all(isinstance(each, dict) for each in schema.values()):
        raise SchemaError('the parameters must stand under "properties", beside "type": "object"')
    properties, required = made.get("properties", {}), made.get("required", [])
    if stray := [name for name in required if name not in properties]:
        raise SchemaError(f"{stray[0]} is required, but is not among the properties")
    return {"type": "object"} | made | {"properties": properties, "required": required}


def take_matching(parameters: dict[str, Any]) -> dict[str, Match]:
    """Takes the `x-match` keys out, as they are none of a model's business."""
    matching = {name: each.pop(MATCH) for name, each in parameters["properties"].items() if MATCH in each}
    for name, kind in matching.items():
        if kind not in get_args(Match):
            raise SchemaError(f"{name} is to match as {kind}, but the kinds are {', '.join(get_args(Match))}")
    return matching


def fields_of(schema: Any, root: Any = None, room: Room | None = None) -> dict[str, Any]:
    """`Tool.returns` for a result's schema: the fields of the object, or of the objects that it lists."""
    made = _Writer(schema if root is None else root, room or Room(), 1, MAX_REPLY).visit(schema)
    return {name: _outline(each) for name, each in made.get("items", made).get("properties", {}).items()}


def _outline(node: Mapping[str, Any]) -> dict[str, Any]:
    return {key: node[key] for key in ("type", "description") if key in node}


def _takes_null(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    kinds, others = node.get("type", "any"), node.get("anyOf") or node.get("oneOf")
    if node.get("nullable") is True or any(
        each in (None, "null") for each in (kinds if type(kinds) is list else [kinds])
    ):
        return True
    return isinstance(others, list) and any(map(_takes_null, others))


def _tidied(node: Mapping[str, Any]) -> dict[str, Any]:
    """One node, without what only OpenAPI 3.0 or an older draft would write."""
    made = {key: value for key, value in node.items() if key not in _DROPPED}
    if "oneOf" in made:
        made["anyOf"] = made.pop("oneOf")
    if isinstance(made.get("items"), list):
        made["prefixItems"] = made.pop("items")
    if not isinstance(made.get("items", {}), dict):
        del made["items"]
    if "required" in made and not all(isinstance(name, str) for name in _listed(made, "required")):
        raise SchemaError("required must be a list of names")
    if "enum" in made:
        _listed(made, "enum")
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(made.get(flag), bool) and made.pop(flag) and bound in made:
            made[flag] = made.pop(bound)
    if made.get("default", "") is None:
        del made["default"]
    if not isinstance(made.get("description", ""), str):  # YAML reads `description: 404` as a number
        made["description"] = "" if made["description"] is None else str(made["description"])
    written = made.pop("type", "any")
    kinds = [_kind(each) for each in (written if isinstance(written, list) else [written]) if each != "any"]
    kinds = [kind for kind in kinds if kind != "null"] or kinds
    if not kinds and (listed := {type(each) for each in made.get("enum", ())}) in ({str}, {int}):
        kinds = [_SPELLINGS[listed.pop().__name__]]
    return {"type": kinds[0] if len(kinds) == 1 else kinds} | made if kinds else made


def _kind(written: Any) -> str:
    word = "null" if written is None else str(written).strip().lower()
    if (kind := _SPELLINGS.get(word, word)) not in _KINDS:
        raise SchemaError(f"there is no type {written}; the types are {', '.join(_KINDS)}")
    return kind


def _listed(node: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(value := node[key], list):
        raise SchemaError(f"{key} must be a list")
    return value


def _merged(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    whole = {key: value for part in parts for key, value in part.items()}
    if "properties" in whole:
        fields: dict[str, list[dict[str, Any]]] = {}
        for name, each in (field for part in parts for field in part.get("properties", {}).items()):
            fields.setdefault(name, []).append(each)
        whole["properties"] = {name: _merged(each) if each[1:] else each[0] for name, each in fields.items()}
    if "required" in whole:
        whole["required"] = list(dict.fromkeys(name for part in parts for name in part.get("required", ())))
    return whole
