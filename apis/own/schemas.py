"""JSON Schemas as people write them, put in the one plain form that prompts, grammars and scoring read."""

from collections.abc import Mapping
from typing import Any, get_args
from urllib.parse import unquote

from goldcall.dialogues import Match

MATCH = "x-match"
"""The key by which a parameter's schema says how its value is compared with gold's."""

_DROPPED = {"$defs", "definitions", "$schema", "$id", "$comment", "title", "nullable", "xml", "discriminator"}
_ONE = ("items", "additionalProperties", "not")
_MANY = ("anyOf", "prefixItems")
_KINDS = ("string", "integer", "number", "boolean", "array", "object", "null")
_SPELLINGS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array"}
_SPELLINGS |= {"tuple": "array", "dict": "object", "file": "string"}
_MOST_REFERENCES = 200  # in one schema: large APIs' models refer to one another without end


class SchemaError(Exception):
    """What is wrong with a schema. Its reader adds the file and the API."""


def followed(value: Any, root: Any) -> Any:
    """What a `$ref` leads to, with the keys beside it; anything else as it is. Nothing is ever fetched."""
    seen: set[str] = set()
    while isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
        if not reference.startswith("#"):
            raise SchemaError(f"the reference {reference} leads out of the file; bundle it into one file")
        if reference in seen:
            raise SchemaError(f"the reference {reference} leads only to itself")
        seen.add(reference)
        target = root
        for step in unquote(reference).split("/")[1:]:
            parts = {str(at): each for at, each in enumerate(target)} if isinstance(target, list) else target
            if not isinstance(parts, dict) or (key := step.replace("~1", "/").replace("~0", "~")) not in parts:
                raise SchemaError(f"the reference {reference} leads nowhere")
            target = parts[key]
        beside = {key: each for key, each in value.items() if key != "$ref"}
        value = target | beside if isinstance(target, dict) else beside
    return value


def plain(schema: Any, root: Any = None, *, part: bool = False) -> dict[str, Any]:
    """With references written out, `allOf` merged, and no null alternative, since a null argument is one left out.

    A field that is required but may be null, as in OpenAI's strict mode, becomes optional and is marked `nullable`.
    In a `part`, which will be read again within its whole, it stays required.
    """
    left = _MOST_REFERENCES

    def visit(node: Any, above: tuple[str, ...]) -> dict[str, Any]:
        nonlocal left
        if isinstance(node, bool):
            return {}
        if not isinstance(node, dict):
            raise SchemaError(f"a schema must be an object, not {str(node)[:40]}")
        if isinstance(reference := node.get("$ref"), str):
            node, left = followed(node, schema if root is None else root), left - 1
            if reference in above or left < 0:
                node = {key: node[key] for key in ("type", "description") if key in node}
            above = (*above, reference)
        made = _tidied(node)
        if not isinstance(fields := made.get("properties", {}), dict):
            raise SchemaError("properties must be an object, with a schema under each name")
        if fields:
            made["properties"] = {str(name): visit(each, above) for name, each in fields.items()}
            whole = schema if root is None else root
            for name in [name for name in made.get("required", ()) if _takes_null(followed(fields.get(name), whole))]:
                made["required"] = [each for each in made["required"] if part or each != name]
                made["properties"][name]["nullable"] = True
        made |= {key: visit(made[key], above) for key in _ONE if isinstance(made.get(key), dict)}
        made |= {key: [visit(each, above) for each in _listed(made, key)] for key in _MANY if key in made}
        if "allOf" in made:
            parts = [visit(each, above) for each in _listed(made, "allOf")]
            del made["allOf"]
            made = _merged([*parts, made])
        kinds = [each for each in made.pop("anyOf", ()) if each.get("type") != "null"]
        return _merged([kinds[0], made]) if len(kinds) == 1 else made | ({"anyOf": kinds} if kinds else {})

    try:
        return visit(schema, ())
    except RecursionError:
        raise SchemaError("the schema is nested too deeply") from None


def parameters_of(schema: Any) -> dict[str, Any]:
    """A tool's parameters: an object's schema that has `properties` and `required`."""
    made = plain(schema or {})
    if made.get("type", "object") != "object":
        raise SchemaError(f"the parameters' type must be object, not {made['type']}")
    if schema and not made.keys() & {"type", "properties"} and all(isinstance(each, dict) for each in schema.values()):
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


def fields_of(schema: Mapping[str, Any]) -> dict[str, Any]:
    """`Tool.returns` for a result's schema: the fields of the object, or of the objects that it lists."""
    items = schema.get("items")
    fields = (items if isinstance(items, dict) else schema).get("properties", {})
    return {name: {key: each[key] for key in ("type", "description") if key in each} for name, each in fields.items()}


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
    written = made.pop("type", "any")
    kinds = [_kind(each) for each in (written if isinstance(written, list) else [written]) if each != "any"]
    kinds = [kind for kind in kinds if kind != "null"] or kinds
    if not kinds and made.get("enum") and all(isinstance(each, str) for each in made["enum"]):
        kinds = ["string"]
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


def _merged(parts: list[dict[str, Any]]) -> dict[str, Any]:
    whole = {key: value for part in parts for key, value in part.items()}
    if "properties" in whole:
        whole["properties"] = {name: each for part in parts for name, each in part.get("properties", {}).items()}
    if "required" in whole:
        whole["required"] = list(dict.fromkeys(name for part in parts for name in part.get("required", ())))
    return whole
