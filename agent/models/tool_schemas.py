"""Rewriting a request's tools for providers that refuse or misread parts of a valid schema."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.dialogues import Reply

Json = dict[str, Any]

_SAFE_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # Anthropic's rule
_UNTYPED_ITEMS = (False, {"type": "string"})  # the second is what the native format gives an array that has none


def add_strict(tools: list[Json]) -> list[Json]:
    return [tool | {"function": {"strict": False} | tool["function"]} for tool in tools]


def type_tuple_items(tools: list[Json]) -> list[Json]:
    """Give each tuple `items` that fit its members, since `prefixItems` is lost on the way to Gemini."""
    if not tools or b'"prefixItems"' not in msgspec.json.encode(tools):  # far quicker than the walk
        return tools
    return [_type_items(tool) for tool in tools]


def _type_items(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_type_items, schema))
    if not isinstance(schema, dict):
        return schema
    typed = {key: _type_items(part) for key, part in schema.items()}
    members = typed.get("prefixItems")
    if members and isinstance(members, list) and typed.get("items", False) in _UNTYPED_ITEMS:
        if typed.get("items") is False:
            typed.setdefault("maxItems", len(members))
        kinds = [member for index, member in enumerate(members) if member not in members[:index]]
        typed["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    return typed


def rename_parameters(messages: list[Json], tools: list[Json]) -> tuple[list[Json], list[Json]] | None:
    """Give parameters names that every provider takes, in the tools and in earlier calls. None if all have one."""
    names = _wire_names(tools)
    if not names:
        return None
    return [_rename_in_calls(message, names) for message in messages], _rename_in_schema(tools, names)


def restore_parameters(reply: Reply, tools: list[Json]) -> Reply:
    """Undo `rename_parameters` in a reply. The hash in each name makes it safe to replace as text, even in bad JSON."""
    for name, wire_name in _wire_names(tools).items():
        escaped = json.dumps(name, ensure_ascii=False)[1:-1]
        calls = tuple(replace(call, arguments=call.arguments.replace(wire_name, escaped)) for call in reply.calls)
        reply = replace(reply, text=reply.text.replace(wire_name, escaped), calls=calls)
    return reply


def _wire_names(tools: list[Json]) -> dict[str, str]:
    return {name: _wire_name(name) for name in _property_names(tools) if not _SAFE_NAME.fullmatch(name)}


def _wire_name(name: str) -> str:
    """As readable as it can be. The hash keeps `$top` and `top` apart."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    readable = "_".join(_SAFE_NAME.findall(letters))[:55]
    return f"{readable}_{sha256(name.encode(errors='surrogatepass')).hexdigest()[:8]}"


def _property_names(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        if isinstance(properties := schema.get("properties"), dict):
            yield from properties
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _property_names(part)


def _rename_in_schema(schema: Any, names: Mapping[str, str], key: str = "") -> Any:
    if isinstance(schema, list):
        return [_rename_in_schema(part, names, key) for part in schema]
    if isinstance(schema, dict) and key == "properties":
        return {names.get(name, name): _rename_in_schema(part, names) for name, part in schema.items()}
    if isinstance(schema, dict):
        return {name: _rename_in_schema(part, names, name) for name, part in schema.items()}
    return names.get(schema, schema) if key == "required" else schema


def _rename_in_calls(message: Json, names: Mapping[str, str]) -> Json:
    def rename_keys(fields: Json) -> Json:
        return {names.get(name, name): value for name, value in fields.items()}

    calls = []
    for call in message.get("tool_calls") or ():
        arguments = json.dumps(json.loads(call["function"]["arguments"], object_hook=rename_keys), ensure_ascii=False)
        calls.append(call | {"function": call["function"] | {"arguments": arguments}})
    return message | {"tool_calls": calls} if calls else message
