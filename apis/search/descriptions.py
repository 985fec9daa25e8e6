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


def describe(tool: Tool) -> dict[str, Any]:
    """Its name, description, input_parameters and output_parameters, with Python's names for types."""
    required = tool.parameters.get("required", ())
    inputs = {
        name: _field(schema) | ({} if name in required else {"optional": True})
        for name, schema in tool.parameters.get("properties", {}).items()
    }
    outputs = {name: _field(schema) for name, schema in tool.returns.items()}
    return {
        "name": tool.name,
        "description": tool.description,
        "input_parameters": inputs,
        "output_parameters": outputs,
    }


def _field(schema: Mapping[str, Any]) -> dict[str, Any]:
    example = {"example_value": schema["example_value"]} if "example_value" in schema else {}
    return {"type": _type(schema), "description": schema.get("description", ""), **example}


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
