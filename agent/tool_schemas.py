"""Writing tools' definitions for native calling, and rewriting them for providers that refuse or misread a part."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.dialogues import Reply, Tool

Json = dict[str, Any]

_SAFE_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_SAFE_PARAMETER_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # Anthropic's rule


def tool_definition(tool: Tool) -> Json:
    fields = tool.written
    if fields is None:
        parameters = _map_objects(_add_items, tool.parameters)
        fields = {"description": tool.description, "parameters": parameters}
        if tool.strict:
            fields |= {"parameters": _require_all(parameters), "strict": True}
    return {"type": "function", "function": {"name": wire_name(tool.name)} | fields}


def wire_name(name: str) -> str:
    """Map a tool's name to one that every provider accepts. The hash keeps `a.b` and `a_b` apart."""
    if _SAFE_TOOL_NAME.fullmatch(name):
        return name
    return f"_{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:54]}_{_hash_name(name)}"


def add_strict(tools: list[Json]) -> list[Json]:
    return [tool | {"function": {"strict": False} | tool["function"]} for tool in tools]


def remove_strictness(tools: list[Json]) -> list[Json]:
    """Leave out `strict` and `additionalProperties: false`, which some versions of vLLM refuse."""

    def remove(schema: Json) -> None:
        if isinstance(schema.get("strict"), bool):
            del schema["strict"]
        if schema.get("additionalProperties") is False:
            del schema["additionalProperties"]

    return [_map_objects(remove, tool) for tool in tools]


def type_tuple_items(tools: list[Json]) -> list[Json]:
    """Give each tuple `items` that fit its members, since `prefixItems` is lost on the way to Gemini."""
    if not tools or b'"prefixItems"' not in msgspec.json.encode(tools):  # far quicker than the walk
        return tools
    return [_map_objects(_type_items, tool) for tool in tools]


def _map_objects(change: Callable[[Json], None], value: Any) -> Any:
    """Return a deep copy in which `change` has edited each object, the innermost first."""
    if isinstance(value, list):
        return [_map_objects(change, item) for item in value]
    if isinstance(value, dict):
        value = {key: _map_objects(change, item) for key, item in value.items()}
        change(value)
    return value


def _add_items(schema: Json) -> None:
    """OpenAI and Gemini refuse a whole request over one array without `items`."""
    kind = schema.get("type")
    if "array" in (kind if isinstance(kind, list) else [kind]):
        schema.setdefault("items", {"type": "string"})


def _type_items(schema: Json) -> None:
    members = schema.get("prefixItems")
    is_untyped = schema.get("items", False) in (False, {"type": "string"})  # the second comes from `_add_items`
    if members and isinstance(members, list) and is_untyped:
        if schema.get("items") is False:
            schema.setdefault("maxItems", len(members))
        kinds = [member for index, member in enumerate(members) if member not in members[:index]]
        schema["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}


def _require_all(schema: Any) -> Any:
    """Strict mode wants every object closed and every field required. An optional field may be null instead."""
    if not isinstance(schema, dict):
        return schema
    strict = {key: part for key, part in schema.items() if key != "nullable"}
    if "items" in schema:
        strict["items"] = _require_all(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = list(map(_require_all, schema["anyOf"]))
    if "properties" in schema:
        required, fields = schema.get("required", ()), schema["properties"]
        fields = {name: _require_all(part if name in required else _allow_null(part)) for name, part in fields.items()}
        strict |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return strict


def _allow_null(schema: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(schema.get("type"), str) or "const" in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    enum = {"enum": [*schema["enum"], None]} if None not in schema.get("enum", [None]) else {}
    return schema | {"type": [schema["type"], "null"]} | enum


# Parameters whose names a provider refuses


def rename_parameters(messages: list[Json], tools: list[Json]) -> tuple[list[Json], list[Json]] | None:
    """Give parameters names that every provider takes, in the tools and in earlier calls. None if all have one."""
    names = _safe_parameter_names(tools)
    if not names:
        return None
    return [_rename_in_calls(message, names) for message in messages], _rename_in_schema(tools, names)


def restore_parameters(reply: Reply, tools: list[Json]) -> Reply:
    """Undo `rename_parameters` in a reply. The hash in each name makes it safe to replace as text, even in bad JSON."""
    for name, safe_name in _safe_parameter_names(tools).items():
        escaped = json.dumps(name, ensure_ascii=False)[1:-1]
        calls = tuple(replace(call, arguments=call.arguments.replace(safe_name, escaped)) for call in reply.calls)
        reply = replace(reply, text=reply.text.replace(safe_name, escaped), calls=calls)
    return reply


def _safe_parameter_names(tools: list[Json]) -> dict[str, str]:
    unsafe = (name for name in _property_names(tools) if not _SAFE_PARAMETER_NAME.fullmatch(name))
    return {name: _safe_parameter_name(name) for name in unsafe}


def _safe_parameter_name(name: str) -> str:
    """As readable as it can be. The hash keeps `$top` and `top` apart."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    readable = "_".join(_SAFE_PARAMETER_NAME.findall(letters))[:55]
    return f"{readable}_{_hash_name(name)}"


def _hash_name(name: str) -> str:
    return sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]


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
