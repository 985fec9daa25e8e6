"""OpenAPI 3 descriptions. Each operation becomes a stubbed tool; the service itself is never called."""

import re
from typing import Any

import msgspec

from goldcall.dialogues import Tool

from ..schema import MATCH_KEY, SchemaError, SizeBudget, follow_refs, normalize_schema, output_fields, pop_matching
from ..tool import Api
from .definitions import ToolFile, stub_api, to_callable_name

_READ_METHODS = ("get", "head", "options", "trace")
_METHODS = (*_READ_METHODS, "post", "put", "patch", "delete")
_IGNORED_HEADERS = ("accept", "content-type", "authorization")  # as the standard says


def read_openapi(file: ToolFile) -> dict[str, Api]:
    """Return a tool for each operation, by name."""
    if not str(file.data.get("openapi", "")).startswith("3"):
        raise file.error("this is not OpenAPI 3; convert it, with swagger2openapi for one", "swagger")
    if not isinstance(paths := file.data.get("paths") or {}, dict):
        raise file.error("paths must be a mapping", "paths")
    apis: dict[str, Api] = {}
    reader = _OperationReader(file.data)
    for path in paths:
        if path.startswith("x-"):
            continue
        location = path
        try:
            path_item = reader.resolve_mapping(paths[path], "a path")
            for method in (key for key in path_item if key.lower() in _METHODS):
                location = f"{method.upper()} {path}"
                operation = reader.resolve_mapping(path_item[method], "an operation")
                api = reader.read_operation(method.lower(), path, operation, path_item)
                if api.tool.name in apis:
                    raise SchemaError(f"another operation is called {api.tool.name} too; give each its own operationId")
                apis[api.tool.name] = api
        except SchemaError as error:
            raise file.error(f"{location}: {error}", path) from None
    return apis


class _OperationReader:
    """Reads the operations of one description, which share its components and one size budget."""

    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._budget = SizeBudget()

    def resolve_mapping(self, value: Any, what: str) -> dict[str, Any]:
        if not isinstance(mapping := follow_refs(value or {}, self._root), dict):
            raise SchemaError(f"{what} must be a mapping")
        return mapping

    def read_operation(self, method: str, path: str, operation: dict[str, Any], path_item: dict[str, Any]) -> Api:
        parameters = self._read_inputs(operation, path_item)
        responses = self.resolve_mapping(operation.get("responses"), "responses")
        success = next((response for code, response in responses.items() if code.startswith("2")), None)
        output = _content_schema(self.resolve_mapping(success, "a response"))
        matching = pop_matching(parameters)
        name = re.sub(r"[^\w.-]+", "_", str(operation.get("operationId") or f"{method} {path}")).strip("_")
        texts = dict.fromkeys(str(operation.get(key) or "").strip() for key in ("summary", "description"))
        description = "\n".join(filter(None, texts)) or f"{method.upper()} {path}"
        tool = Tool(to_callable_name(name), description, parameters, output_fields(output, self._root, self._budget))
        api = stub_api(tool, matching, writes=bool(operation.get("x-writes", method not in _READ_METHODS)))
        self._budget.spend(len(msgspec.json.encode(tool)))  # parameters and bodies can be shared by reference too
        return api

    def _read_inputs(self, operation: dict[str, Any], path_item: dict[str, Any]) -> dict[str, Any]:
        """Combine an operation's parameters and request body into one object schema."""
        properties: dict[str, Any] = {}
        required: list[str] = []
        for (name, location), parameter in self._collect_parameters(operation, path_item).items():
            key = f"{name}_{location}" if name in properties else name
            schema = normalize_schema(parameter.get("schema") or _content_schema(parameter), self._root, self._budget)
            properties[key] = _add_annotations(schema, parameter)
            if location == "path" or parameter.get("required") is True:
                required.append(key)
        if body := self.resolve_mapping(operation.get("requestBody"), "requestBody"):
            schema = normalize_schema(_content_schema(body), self._root, self._budget)
            fields = {name: field for name, field in schema.get("properties", {}).items() if not field.get("readOnly")}
            if fields and fields.keys().isdisjoint(properties) and "anyOf" not in schema:
                properties |= fields
                required += [name for name in schema.get("required", ()) if name in fields]
            else:
                key = "request_body" if "body" in properties else "body"
                properties[key] = _add_annotations(schema, body)
                if body.get("required") is True:
                    required.append(key)
        return {"type": "object", "properties": properties, "required": required}

    def _collect_parameters(
        self, operation: dict[str, Any], path_item: dict[str, Any]
    ) -> dict[tuple[str, str], dict[str, Any]]:
        """Return the parameters by name and location. The operation's override the path's."""
        parameters = {}
        for entries in (path_item.get("parameters") or [], operation.get("parameters") or []):
            if not isinstance(entries, list):
                raise SchemaError("parameters must be a list")
            for entry in entries:
                parameter = self.resolve_mapping(entry, "a parameter")
                if not parameter.get("name"):
                    raise SchemaError("a parameter has no name")
                name, location = str(parameter["name"]), str(parameter.get("in", "query"))
                if location != "header" or name.lower() not in _IGNORED_HEADERS:
                    parameters[name, location] = parameter
        return parameters


def _content_schema(owner: dict[str, Any]) -> Any:
    """Return the schema of a parameter's, body's or response's JSON content, or else of its first content."""
    content = owner.get("content")
    media_types = sorted(content.items(), key=lambda pair: "json" not in pair[0]) if isinstance(content, dict) else []
    return next((media.get("schema") or {} for _, media in media_types if isinstance(media, dict)), {})


def _add_annotations(schema: dict[str, Any], owner: dict[str, Any]) -> dict[str, Any]:
    return schema | {key: str(owner[key]).strip() for key in ("description", MATCH_KEY) if owner.get(key)}
