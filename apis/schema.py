"""JSON Schemas as people write them, normalised to the one form that prompts, grammars and scoring read."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, get_args
from urllib.parse import unquote

from goldcall.dialogues import MAX_DEPTH, MAX_FILE_BYTES, MAX_REPLY, Match

MATCH_KEY = "x-match"
"""The schema key that says how a parameter's value is compared with the gold call's."""

_DROPPED_KEYS = {"$defs", "definitions", "$schema", "$id", "$comment", "title", "nullable", "xml", "discriminator"}
# The keywords whose value is one schema, a list of schemas, or a mapping of names to schemas.
_SCHEMA_KEYS = (
    *("items", "additionalProperties", "not", "if", "then", "else"),
    *("contains", "propertyNames", "unevaluatedItems"),
)
_LIST_KEYS = ("anyOf", "allOf", "prefixItems")
_MAPPING_KEYS = ("properties", "patternProperties", "dependentSchemas")
_NOT_COUNTED = {*_SCHEMA_KEYS, *_LIST_KEYS, *_MAPPING_KEYS, "oneOf", *_DROPPED_KEYS}

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
TYPE_ALIASES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "tuple": "array",
    "dict": "object",
    "file": "string",
    "set": "array",
    "double": "number",
    "long": "integer",
}

# The models of a large API refer to one another endlessly. A schema gets the most levels of fields that fit the target.
_LEVELS = (16, 4, 3, 2)
_TARGET_SIZE = 100_000  # characters
_NODE_SIZE = 100  # what a node counts for besides its text
_NODE_WORK = 500  # a further charge to the file's budget, so that the budget bounds time as well as size


class SchemaError(Exception):
    """A problem with a tool's schema or signature. The caller adds the file and the tool's name."""


class BudgetError(SchemaError):
    """A file's schemas are too large together, so leaving out one tool would not help."""


class _SchemaTooLargeError(SchemaError):
    pass


class SizeBudget:
    """The characters that one file's schemas may take up once their references are inlined."""

    def __init__(self) -> None:
        self._remaining = MAX_FILE_BYTES

    def spend(self, size: int) -> None:
        self._remaining -= size
        if self._remaining < 0:
            raise BudgetError("the APIs grow too large once their references are written out; keep fewer of them")


def resolve_ref(reference: str, root: Any) -> Any:
    """Return the part of `root` that a `$ref` points to, or raise `SchemaError`. Nothing is ever fetched."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable

    start = unquote(reference).partition("/")[0]
    if not start.startswith("#"):
        raise SchemaError(f"the reference {reference} names no file that can be read within the description's folder")
    if start != "#":
        raise SchemaError(f"the reference {reference} must be a path that starts with #/")
    try:
        return Registry().resolver_with_root(Resource.opaque(root)).lookup(reference).contents
    except (Unresolvable, TypeError, ValueError):  # the last two: a step into a scalar, or a name as a list index
        raise SchemaError(f"the reference {reference} leads nowhere") from None


def follow_refs(node: Any, root: Any) -> Any:
    """Replace a `$ref` node by its target, keeping the keys beside the `$ref`. Anything else is returned as it is."""
    for _ in range(MAX_DEPTH):
        if not (isinstance(node, dict) and isinstance(reference := node.get("$ref"), str)):
            return node
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        target = resolve_ref(reference, root)
        node = target | siblings if isinstance(target, dict) else siblings
    raise SchemaError(f"the reference {reference} leads only to other references")


def normalize_schema(
    schema: Any, root: Any = None, budget: SizeBudget | None = None, *, keep_required: bool = False
) -> dict[str, Any]:
    """Inline references, merge `allOf`, and drop null alternatives, since a null argument counts as omitted.

    A field that is required but nullable, as in OpenAI's strict mode, is marked `nullable` and becomes optional.
    Pass `keep_required` for a fragment that will be normalised again as part of a larger schema.
    """
    root, budget = schema if root is None else root, budget or SizeBudget()
    for levels in _LEVELS:
        with suppress(_SchemaTooLargeError):
            return _Normalizer(root, budget, levels, _TARGET_SIZE, keep_required).visit(schema)
    return _Normalizer(root, budget, 1, MAX_REPLY, keep_required).visit(schema)


def normalize_parameters(
    schema: Any, budget: SizeBudget | None = None, warn: Callable[[str], None] = lambda _: None
) -> dict[str, Any]:
    """Normalise a tool's parameters to an object schema that has both `properties` and `required`."""
    result = _merge_alternatives(normalize_schema(_wrap_parameters(schema or {}), budget=budget))
    if result.get("type", "object") != "object":
        raise SchemaError(f"the parameters' type must be object, not {result['type']}")
    properties, required = result.get("properties", {}), result.get("required", [])
    if unknown := [name for name in required if name not in properties]:
        if not properties:
            raise SchemaError(f"{unknown[0]} is required, but there are no properties")
        warn(f"{', '.join(unknown)} is listed as required but is not among the properties, so it is not required")
    return (
        {"type": "object"}
        | result
        | {"properties": properties, "required": [*filter(properties.__contains__, required)]}
    )


def _wrap_parameters(schema: Any) -> Any:
    """Data sets such as xLAM give only the parameters: a mapping by name, or a list in which each has a `name`."""
    if isinstance(schema, list) and all(isinstance(item, dict) and "name" in item for item in schema):
        return {"properties": {item["name"]: {key: item[key] for key in item if key != "name"} for item in schema}}
    if not isinstance(schema, dict) or not _is_mapping_of_mappings(given := _without_nulls(schema)):
        return schema
    return schema if _is_mapping_of_mappings(given.get("properties")) else {"properties": given}


def _is_mapping_of_mappings(value: Any) -> bool:
    return isinstance(value, dict) and all(item is None or isinstance(item, dict) for item in value.values())


def _merge_alternatives(schema: dict[str, Any]) -> dict[str, Any]:
    """Make one object of a choice between objects. Providers refuse such a choice as a tool's whole schema."""
    options = schema.get("anyOf", ())
    if not any(option.get("properties") for option in options):
        return schema
    options = [_merge_alternatives(option) for option in options]
    versions: dict[str, dict[str, Any]] = {}
    for option in options:
        for name, field in option.get("properties", {}).items():
            versions.setdefault(name, {})[json.dumps(field, sort_keys=True)] = field
    required = [option.get("required", []) for option in options]
    choices = " or ".join(f"({', '.join(option.get('properties', ()))})" for option in options)
    merged = {
        "properties": {name: _any_of([*fields.values()]) for name, fields in versions.items()},
        "required": [name for name in required[0] if all(name in names for names in required)],
        "description": f"{schema.get('description', '')} Give {choices}.".strip(),
    }
    shared = {key: value for key, value in schema.items() if key not in ("anyOf", "description")}
    return _merge_schemas([merged, shared])


def _any_of(schemas: list[dict[str, Any]]) -> dict[str, Any]:
    if len(schemas) == 1:
        return schemas[0]
    if not all("const" in schema or "enum" in schema for schema in schemas):
        return {"anyOf": schemas}
    return _normalize_node(
        {"enum": [value for schema in schemas for value in schema.get("enum") or [schema.get("const")]]}
    )


def is_true(flag: Any) -> bool:
    """Read a flag, which hand-written files may give as text."""
    return flag.strip().lower() in ("true", "yes") if isinstance(flag, str) else bool(flag)


def pop_matching(parameters: dict[str, Any]) -> dict[str, Match]:
    """Remove the `x-match` keys, which a model must not see, and return their values by parameter."""
    properties = parameters["properties"]
    matching = {name: schema.pop(MATCH_KEY) for name, schema in properties.items() if MATCH_KEY in schema}
    for name, kind in matching.items():
        if kind not in get_args(Match):
            raise SchemaError(f"{name} is to match as {kind}, but the kinds are {', '.join(get_args(Match))}")
    return matching


def output_fields(schema: Any, root: Any = None, budget: SizeBudget | None = None) -> dict[str, Any]:
    """Build `Tool.returns` from a result's schema: the fields of the object, or of the objects in the list."""
    result = _Normalizer(schema if root is None else root, budget or SizeBudget(), 1, MAX_REPLY).visit(schema)
    return {name: _summarize(field) for name, field in result.get("items", result).get("properties", {}).items()}


class _Normalizer:
    """One pass over a schema. A reference that recurses, or lies below `levels` levels of fields, loses its fields."""

    def __init__(self, root: Any, budget: SizeBudget, levels: int, max_size: int, keep_required: bool = False) -> None:
        self._root = root
        self._budget = budget
        self._levels = levels
        self._remaining = max_size
        self._keep_required = keep_required

    def visit(self, node: Any, refs: tuple[str, ...] = (), level: int = 0, depth: int = 0) -> dict[str, Any]:
        """`refs` are the references followed to get here. `level` counts nested fields, and `depth` all nesting."""
        if isinstance(node, bool):
            return {}
        if not isinstance(node, dict):
            raise SchemaError(f"a schema must be an object, not {str(node)[:40]}")
        if depth > MAX_DEPTH:
            raise _SchemaTooLargeError("the schema is nested too deeply")
        if isinstance(reference := node.get("$ref"), str):
            node = follow_refs(node, self._root)
            if reference in refs:
                node = _summarize(node)
            refs = (*refs, reference)
        if refs:
            if level >= self._levels and "properties" in node:
                node = _summarize(node)
            self._charge(node)

        node = _without_nulls(node)
        result = _normalize_node(node)
        for key in _MAPPING_KEYS:
            if key in result:
                if not isinstance(named := result[key], dict):
                    raise SchemaError(f"{key} must be an object, with a schema under each name")
                result[key] = {
                    str(name): self.visit(child, refs, level + 1, depth + 1)
                    for name, child in named.items()
                    if child is not None
                }
        for key in _SCHEMA_KEYS:
            if isinstance(result.get(key), dict):
                result[key] = self.visit(result[key], refs, level, depth + 1)
        for key in _LIST_KEYS:
            if key in result:
                result[key] = [self.visit(child, refs, level, depth + 1) for child in _require_list(result, key)]
        if flagged := [name for name, field in node.get("properties", {}).items() if _is_flagged_required(field)]:
            result["required"] = list(dict.fromkeys([*result.get("required", ()), *flagged]))
        self._mark_nullable(result, node.get("properties", {}))

        if "allOf" in result:
            result = _merge_schemas([*result.pop("allOf"), result])
        options = [option for option in result.pop("anyOf", ()) if option.get("type") != "null"]
        if len(options) == 1:
            return _merge_schemas([options[0], result])
        return result | {"anyOf": options} if options else result

    def _charge(self, node: Mapping[str, Any]) -> None:
        size = _NODE_SIZE + sum(len(str(value)) for key, value in node.items() if key not in _NOT_COUNTED)
        self._budget.spend(size + _NODE_WORK)
        self._remaining -= size
        if self._remaining < 0:
            raise _SchemaTooLargeError(f"with its references written out, a schema passes {MAX_REPLY:,} characters")

    def _mark_nullable(self, result: dict[str, Any], original_properties: Mapping[str, Any]) -> None:
        required = result.get("required", ())
        nullable = {name for name in required if _allows_null(follow_refs(original_properties.get(name), self._root))}
        for name in nullable:
            result["properties"][name]["nullable"] = True
        if nullable and not self._keep_required:
            result["required"] = [name for name in required if name not in nullable]


def _summarize(node: Mapping[str, Any]) -> dict[str, Any]:
    return {key: node[key] for key in ("type", "description") if key in node}


def _without_nulls(node: dict[str, Any]) -> dict[str, Any]:
    """Arrow and Parquet pad an object with a null for each key that another has. In YAML, `type: null` is a type."""
    if node.keys() == {"type"}:
        return node
    return {key: value for key, value in node.items() if value is not None or key == "const"}


def _is_flagged_required(field: Any) -> bool:
    """Draft 3, and many people since, write `required: true` on the field itself."""
    return isinstance(field, dict) and isinstance(flag := field.get("required"), bool | str) and is_true(flag)


def _allows_null(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    node = _without_nulls(node)
    if node.get("nullable") is True or any(kind in (None, "null") for kind in _declared_types(node)):
        return True
    options = node.get("anyOf") or node.get("oneOf")
    return isinstance(options, list) and any(map(_allows_null, options))


def _normalize_node(node: Mapping[str, Any]) -> dict[str, Any]:
    """Rewrite the spellings of OpenAPI 3.0 and of older drafts in one node, leaving its children alone."""
    result = {key: value for key, value in node.items() if key not in _DROPPED_KEYS and key != "type"}
    if "oneOf" in result:
        result["anyOf"] = result.pop("oneOf")
    if isinstance(result.get("items"), list):
        result["prefixItems"] = result.pop("items")
    if not isinstance(result.get("items", {}), dict):
        del result["items"]
    if str(result.get("required")).lower() in ("true", "false"):  # it is for the parent to read
        del result["required"]
    if "required" in result and not all(isinstance(name, str) for name in _require_list(result, "required")):
        raise SchemaError("required must be a list of names")
    choices = _require_list(result, "enum") if "enum" in result else []
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(result.get(flag), bool) and result.pop(flag) and bound in result:
            result[flag] = result.pop(bound)
    if not isinstance(description := result.get("description", ""), str):  # YAML reads `description: 404` as a number
        result["description"] = str(description)

    kinds = [kind for kind in map(_normalize_type, _declared_types(node)) if kind != "any"]
    kinds = [kind for kind in kinds if kind != "null"] or kinds
    if not kinds and (choice_types := {type(choice) for choice in choices}) in ({str}, {int}):
        kinds = [TYPE_ALIASES[choice_types.pop().__name__]]
    if not kinds:
        return result
    return {"type": kinds[0] if len(kinds) == 1 else kinds} | result


def _declared_types(node: Mapping[str, Any]) -> list[Any]:
    declared = node.get("type", "any")
    return declared if isinstance(declared, list) else [declared]


def _normalize_type(declared: Any) -> str:
    """Python's spellings, as in `List[int]` and `str, optional`, are read by their first word."""
    word = "null" if declared is None else re.split(r"[\[,(]", str(declared))[0].strip().lower()
    if (kind := TYPE_ALIASES.get(word, word)) not in (*_TYPES, "any"):
        raise SchemaError(f"there is no type {declared}; the types are {', '.join(_TYPES)}")
    return kind


def _require_list(node: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(value := node[key], list):
        raise SchemaError(f"{key} must be a list")
    return value


def _merge_schemas(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Later parts override earlier ones, except that `properties` and `required` are combined."""
    merged = {key: value for part in parts for key, value in part.items()}
    if "properties" in merged:
        versions: dict[str, list[dict[str, Any]]] = {}
        for part in parts:
            for name, schema in part.get("properties", {}).items():
                versions.setdefault(name, []).append(schema)
        merged["properties"] = {
            name: _merge_schemas(schemas) if len(schemas) > 1 else schemas[0] for name, schemas in versions.items()
        }
    if "required" in merged:
        merged["required"] = list(dict.fromkeys(name for part in parts for name in part.get("required", ())))
    return merged
