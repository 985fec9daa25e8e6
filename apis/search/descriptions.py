"""A tool in the shape in which API-Bank shows one to a model."""

from collections.abc import Mapping
from typing import Any

from goldcall.dialogues import Tool

_NAMES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
    "null": "None",
}
_TOLD = ("example_value", "enum", "const", "default", "format", "pattern", "minimum", "maximum")


def describe(tool: Tool) -> dict[str, Any]:
    """Its name, description, input_parameters and output_parameters, with Python's names for types."""
    outputs = {name: _field(schema) for name, schema in tool.returns.items()}
    return {
        "name": tool.name,
        "description": tool.description,
        "input_parameters": _inputs(tool.parameters),
        "output_parameters": outputs,
    }


def _field(schema: Mapping[str, Any]) -> dict[str, Any]:
    """With what a model must know to fill it in: its allowed values, its bounds, and its own fields."""
    items = schema.get("items")
    inner = items if isinstance(items, dict) else schema
    told = {key: part[key] for part in (inner, schema) for key in _TOLD if key in part}
    fields = inner.get("properties")
    if isinstance(fields, dict) and any(isinstance(each, dict) and each.keys() - {"type"} for each in fields.values()):
        told["fields"] = _inputs(inner)
    return {"type": _type(schema), "description": schema.get("description", ""), **told}


def _inputs(schema: Mapping[str, Any]) -> dict[str, Any]:
    required = schema.get("required", ())
    return {
        name: _field(each) | ({} if name in required else {"optional": True})
        for name, each in schema.get("properties", {}).items()
        if isinstance(each, dict)
    }


def _type(schema: Mapping[str, Any]) -> str:
    match schema:
        case {"anyOf": kinds}:
            return " | ".join(_type(kind) for kind in kinds)
        case {"type": list(kinds)}:
            return " | ".join(_type({**schema, "type": kind}) for kind in kinds)
        case {"type": "array", "items": items}:
            return f"list({_type(items)})"
        case {"type": "object", "properties": fields} if fields:
            return "{" + ", ".join(f"{name}: {_type(field)}" for name, field in fields.items()) + "}"
        case {"type": kind}:
            return _NAMES.get(kind, str(kind))
    return "any"
