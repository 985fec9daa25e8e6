"""An MCP server's tools as APIs. Every call to one is live."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import ValidationError, convert

from goldcall.dialogues import Tool, UserError, did_you_mean

from ..tool import Api, Inverse, Remote
from .connection import Connection
from .inverses import bad_source, inverse
from .references import Room, SchemaError
from .schemas import fields_of, parameters_of, take_matching
from .servers import Undoing
from .stand_in import callable_name, stand_in

INVERSE = "goldcall/inverse"
"""The key in a tool's `_meta` by which a server declares its inverse."""


def served_apis(connection: Connection, listed: Sequence[Mapping[str, Any]]) -> dict[str, Api]:
    server, by_name = connection.server, {each["name"]: each for each in listed}
    for name in (*server.inverses, *server.read_only):
        if name not in by_name:
            raise UserError(f"The MCP server {server.name} has no tool {name}.{did_you_mean(name, by_name)}")
    apis, room = {}, Room()
    for name, each in by_name.items():
        try:
            parameters = parameters_of(each.get("inputSchema"), room)
            matching, returns = take_matching(parameters), fields_of(each.get("outputSchema") or {}, room=room)
            about = " ".join(str(each.get("description") or each.get("title") or "").split())
            tool = Tool(callable_name(name), about, parameters, {} if returns.keys() == {"result"} else returns)
            if tool.name in apis:
                raise SchemaError(f"models would call both it and another tool {tool.name}")
            declared = server.inverses.get(name) or each.get("_meta", {}).get(INVERSE)
            undo = _inverse(declared, by_name, connection) if declared else None
            reads = name in server.read_only or each.get("annotations", {}).get("readOnlyHint")
            remote = Remote(partial(connection.call, name), undo, connection.ready)
            apis[tool.name] = stand_in(tool, matching, bool(undo) or not reads, remote)
        except (SchemaError, ValidationError) as error:
            raise UserError(f"The tool {name} of the MCP server {server.name}: {error}") from None
    return apis


def _inverse(declared: Any, tools: Mapping[str, Mapping[str, Any]], connection: Connection) -> Inverse:
    undoing = Undoing(declared) if isinstance(declared, str) else convert(declared, Undoing)
    if (name := undoing.tool) not in tools:
        raise SchemaError(f"its inverse {name} is no tool of the server.{did_you_mean(name, tools)}")
    schema = parameters_of(tools[name].get("inputSchema"))
    takes = {key: key in schema["required"] for key in schema["properties"]}
    if fault := bad_source(undoing.arguments, takes):
        raise SchemaError(f"its inverse {name} {fault}.")
    return inverse(callable_name(name), partial(connection.call, name), takes, undoing.arguments)
