"""OpenAPI 3 and Swagger 2 descriptions. Each operation becomes a stubbed tool; the service itself is never called."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from goldcall.dialogues import FileError, Tool

from ..sandbox import Toolset
from ..schema import (
    MATCH_KEY,
    BudgetError,
    SchemaError,
    SizeBudget,
    follow_refs,
    is_true,
    normalize_schema,
    output_fields,
    pop_matching,
)
from ..tool import Api
from .definitions import ToolCollector, ToolFile, stub_api, to_callable_name

_READ_METHODS = ("get", "head", "options", "trace")
_METHODS = (*_READ_METHODS, "post", "put", "patch", "delete")
_IGNORED_HEADERS = ("accept", "content-type", "authorization")  # as the standard says
_SCHEMA_KEYWORDS = (
    *("type", "format", "items", "enum", "default", "pattern", "multipleOf", "uniqueItems", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
)
"""Swagger 2 writes these on a parameter itself."""
_FILES_KEY = "x-goldcall-files"


def load_openapi(file: ToolFile) -> Toolset:
    """Build a tool for each operation that can be read."""
    if not str(file.data.get("openapi", file.data.get("swagger"))).startswith(("2", "3")):
        raise file.error("this is neither OpenAPI 3 nor Swagger 2", "swagger")
    tools = ToolCollector(file.error)
    root = _bundle_files(file, tools)
    reader = _OperationReader(root, tools.budget)
    try:
        paths = reader.resolve_mapping(root.get("paths"), "paths")
    except SchemaError as error:
        raise file.error(str(error), "paths") from None
    for path in (path for path in paths if not path.startswith("x-")):
        path_item: dict[str, Any] = {}
        with tools.skipping(path, path):
            path_item = reader.resolve_mapping(paths[path], "a path")
        for method in (key for key in path_item if key.lower() in _METHODS):
            with tools.skipping(f"{method.upper()} {path}", path):
                operation = reader.resolve_mapping(path_item[method], "an operation")
                api = reader.read_operation(method.lower(), path, operation, path_item)
                if api.tool.name in tools.apis:
                    raise SchemaError(f"another operation is called {api.tool.name} too; give each its own operationId")
                tools.apis[api.tool.name] = api
    return tools.build_toolset(file.path.name)


def _bundle_files(file: ToolFile, tools: ToolCollector) -> dict[str, Any]:
    """The description with the files that it refers to put inside it. Only those within its folder are read."""
    main = file.path.resolve()
    pointers: dict[Path, str | None] = {main: "#"}
    others: list[tuple[Path, Any]] = []

    def point_to(path: Path) -> str | None:
        if path not in pointers:
            pointers[path] = None
            try:
                others.append((path, ToolFile(path).data))
                pointers[path] = f"#/{_FILES_KEY}/{len(others) - 1}"
            except FileError as error:
                tools.warnings.append(error)
        return pointers[path]

    def rewrite(node: Any, source: Path) -> Any:
        if isinstance(node, list):
            return [rewrite(item, source) for item in node]
        if not isinstance(node, dict):
            return node
        node = {key: rewrite(value, source) for key, value in node.items()}
        if isinstance(reference := node.get("$ref"), str) and "://" not in reference:
            name, _, fragment = reference.partition("#")
            with suppress(OSError, ValueError):  # no file can have that name
                target = (source.parent / unquote(name)).resolve() if name else source
                if target.is_relative_to(main.parent) and target.is_file() and (pointer := point_to(target)):
                    node["$ref"] = pointer + fragment
        return node

    root: dict[str, Any] = rewrite(file.data, main)
    return root | {_FILES_KEY: [rewrite(data, path) for path, data in others]}  # `others` grows as it is read


class _OperationReader:
    """Reads the operations of one description, which share its components and one size budget."""

    def __init__(self, root: dict[str, Any], budget: SizeBudget) -> None:
        self._root = root
        self._budget = budget

    def resolve_mapping(self, value: Any, what: str) -> dict[str, Any]:
        if not isinstance(mapping := follow_refs(value or {}, self._root), dict):
            raise SchemaError(f"{what} must be a mapping")
        return mapping

    def read_operation(self, method: str, path: str, operation: dict[str, Any], path_item: dict[str, Any]) -> Api:
        parameters = self._read_inputs(operation, path_item)
        matching = pop_matching(parameters)
        name = re.sub(r"[^\w.-]+", "_", str(operation.get("operationId") or f"{method} {path}")).strip("_")
        texts = dict.fromkeys(str(operation.get(key) or "").strip() for key in ("summary", "description"))
        description = "\n".join(filter(None, texts)) or f"{method.upper()} {path}"
        tool = Tool(to_callable_name(name), description, parameters, self._read_outputs(operation))
        api = stub_api(tool, matching, writes=is_true(operation.get("x-writes", method not in _READ_METHODS)))
        self._budget.spend(len(msgspec.json.encode(tool)))  # parameters and bodies can be shared by reference too
        return api

    def _read_outputs(self, operation: dict[str, Any]) -> dict[str, Any]:
        """A response that cannot be read only leaves the result undescribed."""
        try:
            responses = self.resolve_mapping(operation.get("responses"), "responses")
            success = next((response for code, response in responses.items() if code.startswith("2")), None)
            return output_fields(_schema_of(self.resolve_mapping(success, "a response")), self._root, self._budget)
        except BudgetError:
            raise
        except SchemaError:
            return {}

    def _read_inputs(self, operation: dict[str, Any], path_item: dict[str, Any]) -> dict[str, Any]:
        """Combine an operation's parameters and request body into one object schema."""
        properties: dict[str, Any] = {}
        required: list[str] = []
        body = self.resolve_mapping(operation.get("requestBody"), "requestBody")
        for (name, location), parameter in self._collect_parameters(operation, path_item).items():
            if location == "body":  # Swagger 2
                body = parameter
                continue
            key = f"{name}_{location}" if name in properties else name
            properties[key] = _add_annotations(self._read_schema(parameter), parameter)
            if location == "path" or is_true(parameter.get("required")):
                required.append(key)
        if body:
            schema = self._read_schema(body)
            fields, needed = schema.get("properties", {}), schema.get("required", [])
            if fields and fields.keys().isdisjoint(properties) and "anyOf" not in schema:
                properties |= fields
                needed = [name for name in needed if name in fields]
            else:
                key = "request_body" if "body" in properties else "body"
                properties[key] = _add_annotations(schema, body)
                may_be_empty = schema.get("type", "object") == "object" and not needed and "anyOf" not in schema
                needed = [] if may_be_empty else [key]
            if is_true(body.get("required")):
                required += needed
        return {"type": "object", "properties": properties, "required": required}

    def _read_schema(self, owner: dict[str, Any]) -> dict[str, Any]:
        schema: dict[str, Any] = _without_read_only(normalize_schema(_schema_of(owner), self._root, self._budget))
        return schema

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


def _schema_of(owner: dict[str, Any]) -> Any:
    """Return the schema of a parameter, a body or a response. Of several kinds of content, JSON is preferred."""
    content = owner.get("content")
    media_types = sorted(content.items(), key=lambda pair: "json" not in pair[0]) if isinstance(content, dict) else []
    in_content = next((media.get("schema") for _, media in media_types if isinstance(media, dict)), None)
    return owner.get("schema") or in_content or {key: owner[key] for key in _SCHEMA_KEYWORDS if key in owner}


def _without_read_only(schema: Any) -> Any:
    """Remove, at every depth, the fields that only a response has."""
    if not isinstance(schema, dict):
        return [_without_read_only(option) for option in schema] if isinstance(schema, list) else schema
    nested = ("items", "prefixItems", "anyOf", "additionalProperties")
    result = schema | {key: _without_read_only(schema[key]) for key in nested if key in schema}
    if fields := schema.get("properties"):
        dropped = {name for name, field in fields.items() if is_true(field.get("readOnly"))}
        result["properties"] = {name: _without_read_only(fields[name]) for name in fields if name not in dropped}
        if "required" in schema:
            result["required"] = [name for name in schema["required"] if name not in dropped]
    return result


def _add_annotations(schema: dict[str, Any], owner: dict[str, Any]) -> dict[str, Any]:
    return schema | {key: str(owner[key]).strip() for key in ("description", MATCH_KEY) if owner.get(key)}
