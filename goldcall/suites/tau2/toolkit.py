"""What the tools of both domains are made of: their declarations, the state that they change, and validation.

Upstream checks no types before a tool runs, so a wrong type often has a result of its own: a number for an id is "not
found", and text for a list is read character by character. The tools here also use their arguments as they come.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic_core import SchemaValidator, ValidationError, core_schema

from .database import Database, Row

Schema = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])

# Upstream validates with pydantic, whose conversions decide what is stored: "3", " 3.0" and 3.0 all become 3.
_CONVERTERS = {
    "string": SchemaValidator(core_schema.str_schema()),
    "integer": SchemaValidator(core_schema.int_schema()),
    "number": SchemaValidator(core_schema.float_schema()),
}
_TYPE_NAMES = {"string": "text", "integer": "a whole number", "number": "a number"}


class ToolError(Exception):
    """A tool refuses a call. The model reads the message."""


@dataclass
class State:
    """The database during one call. Changes made before a failure stay, as they do upstream."""

    database: Database

    def look_up(self, table: str, record_id: str, error: str) -> Row:
        record = self.database.get(table, record_id)
        if record is None:
            raise ToolError(error)
        return record

    def update(self, path: Sequence[str], /, **fields: Any) -> Row:
        """Set fields of the object at `path`, and return the new version of its record."""
        self.database = self.database.with_fields(path, fields)
        return self.look_up(path[0], path[1], "")


@dataclass(frozen=True)
class DomainTool:
    function: Callable[..., Any]
    """It takes a `State` and the arguments, and has the tool's name."""
    description: str
    parameters: dict[str, Schema]
    """All are required."""
    writes: bool


@dataclass(frozen=True)
class Toolkit:
    """A domain's tools, in the order in which upstream lists them to a model."""

    original_digest: str
    """The SHA-256 of upstream's own definitions, as `json.dumps(tools, sort_keys=True)` writes them."""
    tools: dict[str, DomainTool] = field(default_factory=dict)

    def tool(self, description: str, /, *, writes: bool = False, **parameters: Schema) -> Callable[[F], F]:
        def add(function: F) -> F:
            self.tools[function.__name__] = DomainTool(function, description, parameters, writes)
            return function

        return add


def text(description: str) -> Schema:
    return {"description": description, "type": "string"}


def integer(description: str) -> Schema:
    return {"description": description, "type": "integer"}


def choice(description: str, *options: str) -> Schema:
    return {"description": description, "enum": list(options), "type": "string"}


def list_of(items: Schema, description: str) -> Schema:
    return {"description": description, "items": items, "type": "array"}


def object_of(title: str, /, **properties: Schema) -> Schema:
    return {"properties": properties, "required": list(properties), "title": title, "type": "object"}


def describe_type(schema: Schema) -> str:
    """What a value must be, to follow "must be"."""
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if schema["type"] == "array":
        return f"a list in which each element is {describe_type(schema['items'])}"
    if schema["type"] == "object":
        return f"an object with {', '.join(schema['properties'])}"
    return _TYPE_NAMES[schema["type"]]


def wrong_type(name: str, schema: Schema) -> ToolError:
    return ToolError(f"{name} must be {describe_type(schema)}")


def validate(name: str, value: Any, schema: Schema) -> Any:
    """Convert a value as upstream's record types do. An object needs all its keys, and loses any others."""
    if schema["type"] == "object":
        if not isinstance(value, dict) or not all(key in value for key in schema["properties"]):
            raise wrong_type(name, schema)
        return {key: validate(f"{name}.{key}", value[key], inner) for key, inner in schema["properties"].items()}
    if "enum" in schema and value not in schema["enum"]:
        raise wrong_type(name, schema)
    try:
        return _CONVERTERS[schema["type"]].validate_python(value)
    except ValidationError:
        raise wrong_type(name, schema) from None
