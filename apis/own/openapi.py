"""OpenAPI 3: each operation is an API. The service itself is never called."""

import re
from typing import Any

import msgspec

from goldcall.dialogues import Tool

from ..tool import Api
from .documents import Document
from .references import Room, SchemaError, followed
from .schemas import fields_of, plain, take_matching
from .stand_in import callable_name, stand_in

_READING = ("get", "head", "options", "trace")
_METHODS = (*_READING, "post", "put", "patch", "delete")
_CLIENTS_OWN = ("accept", "content-type", "authorization")  # headers that the standard says to ignore


def operations(document: Document) -> dict[str, Api]:
    root = document.data
    if not str(root.get("openapi", "")).startswith("3"):
        raise document.error("this is not OpenAPI 3; convert it, with swagger2openapi for one", "swagger")
    if not isinstance(paths := root.get("paths") or {}, dict):
        raise document.error("paths must be a mapping", "paths")
    apis: dict[str, Api] = {}
    room = Room()
    for path, written in paths.items():
        if path.startswith("x-"):
            continue
        place = path
        try:
            item = _mapping(written, root, "a path")
            for method in (key for key in item if key.lower() in _METHODS):
                place = f"{method.upper()} {path}"
                api = _api(method.lower(), path, _mapping(item[method], root, "an operation"), item, root, room)
                room.take(len(msgspec.json.encode(api.tool)))  # parameters and bodies are shared too
                if apis.setdefault(api.tool.name, api) is not api:
                    raise SchemaError(f"another operation is called {api.tool.name} too; give each its own operationId")
        except SchemaError as error:
            raise document.error(f"{place}: {error}", path) from None
    return apis


def _api(method: str, path: str, operation: dict[str, Any], item: dict[str, Any], root: Any, room: Room) -> Api:
    properties: dict[str, Any] = {}
    required: list[str] = []
    for (name, place), parameter in _parameters(item, operation, root).items():
        key = f"{name}_{place}" if name in properties else name
        properties[key] = _described(plain(parameter.get("schema") or _schema(parameter), root, room), parameter)
        required += [key] * (place == "path" or parameter.get("required") is True)
    if body := _mapping(operation.get("requestBody"), root, "requestBody"):
        schema = plain(_schema(body), root, room)
        fields = {name: each for name, each in schema.get("properties", {}).items() if not each.get("readOnly")}
        if fields and not fields.keys() & properties.keys() and "anyOf" not in schema:
            properties |= fields
            required += [name for name in schema.get("required", ()) if name in fields]
        else:
            key = "request_body" if "body" in properties else "body"
            properties[key] = _described(schema, body)
            required += [key] * (body.get("required") is True)
    responses = _mapping(operation.get("responses"), root, "responses")
    success = _mapping(next((each for code, each in responses.items() if code[:1] == "2"), {}), root, "a response")
    about = dict.fromkeys(str(operation.get(key) or "").strip() for key in ("summary", "description"))
    parameters = {"type": "object", "properties": properties, "required": required}
    matching = take_matching(parameters)
    name = re.sub(r"[^\w.-]+", "_", str(operation.get("operationId") or f"{method} {path}")).strip("_")
    description = "\n".join(filter(None, about)) or f"{method.upper()} {path}"
    tool = Tool(callable_name(name), description, parameters, fields_of(_schema(success), root, room))
    return stand_in(tool, matching, bool(operation.get("x-writes", method not in _READING)))


def _parameters(item: dict[str, Any], operation: dict[str, Any], root: Any) -> dict[tuple[str, str], dict[str, Any]]:
    """By name and place. An operation's own replace its path's."""
    found = {}
    for listed in (item.get("parameters") or [], operation.get("parameters") or []):
        if not isinstance(listed, list):
            raise SchemaError("parameters must be a list")
        for each in (_mapping(each, root, "a parameter") for each in listed):
            if not each.get("name"):
                raise SchemaError("a parameter has no name")
            name, place = str(each["name"]), str(each.get("in", "query"))
            if place != "header" or name.lower() not in _CLIENTS_OWN:
                found[name, place] = each
    return found


def _schema(holder: dict[str, Any]) -> Any:
    """Of its JSON content, or else of its first."""
    content = holder.get("content")
    kinds = sorted(content.items(), key=lambda pair: "json" not in pair[0]) if isinstance(content, dict) else []
    return next((each.get("schema") or {} for _, each in kinds if isinstance(each, dict)), {})


def _described(schema: dict[str, Any], holder: dict[str, Any]) -> dict[str, Any]:
    return schema | {key: str(holder[key]).strip() for key in ("description", "x-match") if holder.get(key)}


def _mapping(value: Any, root: Any, what: str) -> dict[str, Any]:
    if not isinstance(found := followed(value or {}, root), dict):
        raise SchemaError(f"{what} must be a mapping")
    return found
