"""What the tools of both domains share: the state that they change, validation, and the two tools that both have.

Upstream checks no types before a tool runs, so a wrong type often has a result of its own: a number for an id is "not
found", and text for a list is read character by character. The tools here also use their arguments as they come.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import SchemaValidator, ValidationError, core_schema

from ..arithmetic import evaluate_arithmetic
from .database import Database, Row

Schema = dict[str, Any]

# Upstream validates with pydantic, whose conversions decide what is stored: "3", " 3.0" and 3.0 all become 3.
_CONVERTERS = {
    "string": SchemaValidator(core_schema.str_schema()),
    "integer": SchemaValidator(core_schema.int_schema()),
    "number": SchemaValidator(core_schema.float_schema()),
}
_TYPE_NAMES = {"string": "text", "integer": "a whole number", "number": "a number"}
_MAX_EXPRESSION_LENGTH = 5000
_MAX_BITS = 100_000  # of an integer along the way; a result must fit a float, which ends at 1,024


class ToolError(Exception):
    """A tool refuses a call. The model reads the message."""


@dataclass
class State:
    """The database during one call. Changes made before a failure stay, as they do upstream."""

    database: Database
    parameters: dict[str, Schema]
    """Those of the tool that was called."""

    def look_up(self, table: str, record_id: str, error: str) -> Row:
        record = self.database.get(table, record_id)
        if record is None:
            raise ToolError(error)
        return record

    def update(self, path: Sequence[str], /, **fields: Any) -> Row:
        """Set fields of the object at `path`, and return the new version of its record."""
        self.database = self.database.with_fields(path, fields)
        return self.look_up(path[0], path[1], "")

    def validate(self, parameter: str, value: Any) -> Any:
        return validate(parameter, value, self.parameters[parameter])


def _describe_type(schema: Schema) -> str:
    """What a value must be, to follow "must be"."""
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if schema["type"] == "array":
        return f"a list in which each element is {_describe_type(schema['items'])}"
    if schema["type"] == "object":
        return f"an object with {', '.join(schema['properties'])}"
    return _TYPE_NAMES[schema["type"]]


def wrong_type(name: str, schema: Schema) -> ToolError:
    return ToolError(f"{name} must be {_describe_type(schema)}")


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


def transfer_to_human_agents(state: State, summary: str) -> str:
    return "Transfer successful"


def calculate(state: State, expression: str) -> str:
    """Upstream uses `eval`. This has bounds on size, but otherwise gives the same results."""
    if not all(character in "0123456789+-*/(). " for character in expression):
        raise ToolError("Invalid characters in expression")
    if len(expression) > _MAX_EXPRESSION_LENGTH:
        raise ToolError(f"The expression is longer than {_MAX_EXPRESSION_LENGTH} characters")
    try:
        value = evaluate_arithmetic(ast.parse(expression.strip(), mode="eval").body, _MAX_BITS)
        if isinstance(value, complex):
            raise ToolError("The result is not a real number")
        return str(round(float(value), 2))
    except (SyntaxError, TypeError):
        raise ToolError("The expression is not valid arithmetic") from None
    except (RecursionError, MemoryError):  # both are how Python's parser refuses deep nesting
        raise ToolError("The expression is nested too deeply") from None
    except ZeroDivisionError:
        raise ToolError("The expression divides by zero") from None
    except OverflowError:
        raise ToolError("A number in the expression is too large") from None
