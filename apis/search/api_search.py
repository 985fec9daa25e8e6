"""API Search, the tool with which a model finds the other tools, and the form in which it describes them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from goldcall.dialogues import SEARCH, Tool

from ..sandbox import State, Toolset
from ..tool import Api, ApiError, quote_argument

MAX_QUERY = 10_000
"""The characters of a query that a search reads. Stemming a million would take seconds."""

_TOP = 3
_SEARCH_TOOL = Tool(
    name=SEARCH,
    description="Finds the APIs for a task. Use it when none of the APIs that you know of fits.",
    parameters={
        "type": "object",
        "properties": {"keywords": {"type": "string", "description": "A few words on what the API should do."}},
        "required": ["keywords"],
    },
    returns={
        "best_matchs": {"type": "array", "description": "The APIs that fit best, best first, each with its parameters."}
    },
)

_PYTHON_TYPE_NAMES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
    "null": "None",
}
_SHOWN_KEYWORDS = ("example_value", "enum", "const", "default", "format", "pattern", "minimum", "maximum")


class SearchHit(NamedTuple):
    name: str
    score: float


class Retriever(Protocol):
    name: str

    def rank(self, query: str, top: int) -> list[SearchHit]:
        """Return at most `top` tools, best first."""


def with_search(toolset: Toolset, retriever: Retriever, tool: Tool | None = None) -> Toolset:
    """Return the toolset with API Search added, or with its retriever replaced. `tool` overrides its definition."""

    def run(_state: State, /, keywords: str) -> list[dict[str, Any]]:
        hits = retriever.rank(keywords, _TOP)
        if not hits:
            raise ApiError(f"No API matches {quote_argument(keywords)}. Try other words for what should be done.")
        found = [describe_tool(toolset.apis[hit.name].tool) | {"score": round(hit.score, 2)} for hit in hits]
        login = missing_login_tools([hit.name for hit in hits], toolset)
        return found + [describe_tool(toolset.apis[name].tool) for name in login]

    current = toolset.apis[SEARCH].tool if SEARCH in toolset.apis else _SEARCH_TOOL
    search = Api(tool or current, run, matching={"keywords": "name"})
    return replace(toolset, apis={**toolset.apis, SEARCH: search})


def searchable_apis(toolset: Toolset) -> dict[str, Api]:
    """Return the tools that a search may find: all except API Search itself."""
    return {name: api for name, api in toolset.apis.items() if name != SEARCH}


def missing_login_tools(names: Collection[str], toolset: Toolset) -> list[str]:
    """Return the tools that provide an argument of one of these, such as a token, and are not among them."""
    needed = {parameter for name in names for parameter in toolset.apis[name].tool.parameters.get("properties", ())}
    return [name for name, api in toolset.apis.items() if api.provides in needed and name not in names]


def describe_tool(tool: Tool) -> dict[str, Any]:
    """Describe a tool in the shape that API-Bank shows to models, with Python's names for the types."""
    return {
        "name": tool.name,
        "description": tool.description,
        "input_parameters": _describe_properties(tool.parameters),
        "output_parameters": {name: _describe_field(schema) for name, schema in tool.returns.items()},
    }


def _describe_properties(schema: Mapping[str, Any]) -> dict[str, Any]:
    required = schema.get("required", ())
    return {
        name: _describe_field(field) | ({} if name in required else {"optional": True})
        for name, field in schema.get("properties", {}).items()
        if isinstance(field, dict)
    }


def _describe_field(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Include what a model needs to fill the field in: its allowed values, its bounds and its nested fields."""
    items = schema.get("items")
    inner = items if isinstance(items, dict) else schema
    details = {key: part[key] for part in (inner, schema) for key in _SHOWN_KEYWORDS if key in part}
    fields = inner.get("properties")
    if isinstance(fields, dict) and any(
        isinstance(field, dict) and field.keys() - {"type"} for field in fields.values()
    ):
        details["fields"] = _describe_properties(inner)
    return {"type": _type_name(schema), "description": schema.get("description", ""), **details}


def _type_name(schema: Mapping[str, Any]) -> str:
    match schema:
        case {"anyOf": options}:
            return " | ".join(_type_name(option) for option in options)
        case {"type": list(kinds)}:
            return " | ".join(_type_name({**schema, "type": kind}) for kind in kinds)
        case {"type": "array", "items": items}:
            return f"list({_type_name(items)})"
        case {"type": "object", "properties": fields} if fields:
            return "{" + ", ".join(f"{name}: {_type_name(field)}" for name, field in fields.items()) + "}"
        case {"type": kind}:
            return _PYTHON_TYPE_NAMES.get(kind, str(kind))
    return "any"
