"""A domain's tools as a model sees them, and running a call on a database."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from goldcall.apis import SchemaError, normalize_parameters
from goldcall.dialogues import Call, FileError, Tool, ToolResult, parse_json, read_json, validate_json

from . import airline, retail, toolkit
from .database import Database
from .toolkit import Schema, State, ToolError, wrong_type

_PYTHON_TYPES = {"string": str, "integer": int, "array": list, "object": dict}


class _DomainTool(Struct):
    description: str
    parameters: dict[str, Schema]
    writes: bool = False


class _Toolkit(Struct):
    original_digest: str
    tools: dict[str, _DomainTool]


class _Function(Struct):
    name: str
    parameters: dict[str, Any]
    description: str = ""


class _Definition(Struct):
    function: _Function


_TOOLKITS = msgspec.yaml.decode(Path(__file__).with_name("tools.yaml").read_bytes(), type=dict[str, _Toolkit])
_FUNCTIONS = {"retail": vars(toolkit) | vars(retail), "airline": vars(toolkit) | vars(airline)}
"""By domain. Each tool's function has the tool's name, and takes a `State` and the arguments."""


def writing_tools(domain: str) -> frozenset[str]:
    """The names of the tools that can change the database."""
    return frozenset(name for name, tool in _TOOLKITS[domain].tools.items() if tool.writes)


def run_tool(domain: str, database: Database, call: Call) -> tuple[Database, ToolResult]:
    """Run a call. Returns the same database if nothing was written, and the text that upstream's model would read."""
    tool = _TOOLKITS[domain].tools.get(call.name)
    if tool is None:
        return database, _failure(f"Tool '{call.name}' not found.")
    state = State(database, tool.parameters)
    try:
        value = _call_function(_FUNCTIONS[domain][call.name], state, _read_arguments(tool, call))
        shown = value if isinstance(value, str) else json.dumps(value)
    except ToolError as error:
        return state.database, _failure(str(error))
    except ValueError:  # an integer with more digits than Python prints, which could never be hashed
        return database, _failure("A number is too large")
    return state.database, ToolResult(output=shown, shown=shown)


def _failure(message: str) -> ToolResult:
    return ToolResult(error=message, shown=f"Error: {message}")


def _read_arguments(tool: _DomainTool, call: Call) -> dict[str, Any]:
    """A copy of the arguments as plain JSON, since some are stored in the database as given."""
    if unknown := [str(name) for name in call.arguments if name not in tool.parameters]:
        raise ToolError(f"{call.name} has no parameter {', '.join(unknown)}")
    if missing := [name for name in tool.parameters if name not in call.arguments]:
        raise ToolError(f"{call.name} also needs {', '.join(missing)}")
    try:
        arguments: dict[str, Any] = parse_json(json.dumps(call.arguments))
    except (TypeError, ValueError, RecursionError):
        raise ToolError("The arguments cannot be read as JSON") from None
    return arguments


def _call_function(function: Callable[..., Any], state: State, arguments: dict[str, Any]) -> Any:
    try:
        return function(state, **arguments)
    except (TypeError, AttributeError, LookupError, OverflowError):
        # Python has tripped over an argument, where upstream's tool does too. Say which, in place of Python's message.
        for name, schema in state.parameters.items():
            if not _has_type(arguments[name], schema):
                raise wrong_type(name, schema) from None
        raise ToolError("The call cannot be carried out with these values") from None


def _has_type(value: Any, schema: Schema) -> bool:
    if not isinstance(value, _PYTHON_TYPES[schema["type"]]):
        return False
    return not isinstance(value, list) or all(_has_type(element, schema["items"]) for element in value)


def tool_definitions(domain: str, originals: Path | None = None) -> list[Tool]:
    """A domain's tools, in our wording unless the file `originals` has that domain's."""
    definitions = _read_definitions(domain, originals)
    if definitions is None:
        tools = _TOOLKITS[domain].tools
        return [_make_tool(name, tool.description, _write_schema(tool)) for name, tool in tools.items()]
    functions = [definition["function"] for definition in definitions]
    try:
        return [_make_tool(given["name"], given.get("description", ""), given["parameters"]) for given in functions]
    except SchemaError as error:
        raise FileError(str(originals), str(error)) from None


def tool_wording(domain: str, originals: Path | None = None) -> Literal["goldcall", "original", "custom"]:
    """Whose wording `tool_definitions` gives: ours, upstream's, or that of a file that differs from upstream's."""
    definitions = _read_definitions(domain, originals)
    if definitions is None:
        return "goldcall"
    digest = hashlib.sha256(json.dumps(definitions, sort_keys=True).encode()).hexdigest()
    return "original" if digest == _TOOLKITS[domain].original_digest else "custom"


def _make_tool(name: str, description: str, schema: Schema) -> Tool:
    """Native calling sends the schema as it is written. A text format lists the fields, and needs them written out."""
    parameters = normalize_parameters(schema)
    for parameter in parameters["properties"].values():
        match parameter:
            case {"items": {"anyOf": [named_object, *_]}}:
                parameter["items"] = named_object
    return Tool(name, description, parameters, written={"description": description, "parameters": schema})


def _write_schema(tool: _DomainTool) -> Schema:
    """The parameters in the shape of upstream's, where a list of objects also admits any other object."""
    properties, definitions = dict(tool.parameters), {}
    for name, schema in tool.parameters.items():
        if title := schema.get("items", {}).get("title"):
            definitions[title] = {key: value for key, value in schema["items"].items() if key != "title"}
            options = [{"$ref": f"#/$defs/{title}"}, {"additionalProperties": True, "type": "object"}]
            properties[name] = schema | {"items": {"anyOf": options}}
    written = {"$defs": definitions, "properties": properties, "required": list(properties), "type": "object"}
    return {key: value for key, value in written.items() if value or key == "properties"}


def _read_definitions(domain: str, path: Path | None) -> list[dict[str, Any]] | None:
    """A domain's list of OpenAI tool definitions. The file holds one such list, or an object of them by domain."""
    if path is None:
        return None
    content = read_json(path)
    lists = list(content.values()) if isinstance(content, dict) and content else [content]
    by_domain = {_identify_domain(definitions, path): definitions for definitions in lists}
    return by_domain.get(domain)


def _identify_domain(definitions: Any, path: Path) -> str:
    """The domain whose tools these are. They may differ from ours in wording alone, since ours are what runs."""
    what = "a list of OpenAI tool definitions, or an object with one for each domain"
    functions = [definition.function for definition in validate_json(definitions, list[_Definition], what, path)]
    names = [function.name for function in functions]
    domain = max(_TOOLKITS, key=lambda domain: len(_TOOLKITS[domain].tools.keys() & names))
    tools = _TOOLKITS[domain].tools
    if wrong := [name for name in (*tools, *names) if name not in tools or names.count(name) != 1]:
        raise FileError(path, f"this must define each {domain} tool once, and no other: see {wrong[0]}")
    for function in functions:
        properties, expected = function.parameters.get("properties", {}), tools[function.name].parameters
        if not isinstance(properties, dict) or properties.keys() != expected.keys():
            raise FileError(path, f"the parameters of {function.name} must be: {', '.join(expected) or 'none'}")
    return domain
