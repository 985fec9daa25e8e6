"""A format file's `descriptions` block: other wording for tools and their parameters.

It is laid over the observation as a request is written. The tools themselves stay as they are, so it cannot change
what a search finds or how a call is scored.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.dialogues import (
    SEARCH,
    AssistantTurn,
    Document,
    Reply,
    Request,
    Tool,
    ToolCalls,
    ToolResult,
    Turn,
    did_you_mean,
    dump_yaml,
    normalize_key,
)

from ..observation import Observation
from .base import Format, FormatWrapper, ToolsKey


class Wording(msgspec.Struct, frozen=True, omit_defaults=True):
    """One tool's descriptions."""

    description: str | None = None
    parameters: dict[str, str] = {}
    """By name. A field of a parameter is named as in `address.city`."""


def wording_of(tool: Tool) -> Wording:
    fields = _list_fields(tool.parameters.get("properties"))
    return Wording(tool.description, {name: str(field.get("description", "")) for name, field in fields})


def read_descriptions(document: Document) -> dict[str, Wording]:
    """A tool's name may also be followed by its description alone."""
    [tools] = document.values
    if not isinstance(tools, dict | None):
        raise document.error((0,), "the descriptions must be a mapping, with a tool's name before each")
    descriptions = {}
    for name, value in (tools or {}).items():
        given = {"description": value} if isinstance(value, str) else value
        descriptions[name] = document.validate(given, Wording, (0, normalize_key(name)), name)
        document.raise_first_problem()
    return descriptions


def write_descriptions(descriptions: Mapping[str, Wording]) -> str:
    """The inverse of `read_descriptions`."""
    return dump_yaml(msgspec.to_builtins(descriptions), for_editing=True) if descriptions else ""


def check_descriptions(document: Document, tools: Iterable[Tool]) -> None:
    """Refuse a name that none of the tools has, since its description would never be sent."""
    descriptions = read_descriptions(document)
    known: dict[str, set[str]] = {SEARCH: {"keywords"}}  # the file holds with --search off too
    for tool in tools:
        known.setdefault(tool.name, set()).update(wording_of(tool).parameters if tool.name in descriptions else ())
    for name, wording in descriptions.items():
        location = (0, normalize_key(name))
        if name not in known:
            raise document.error(location, f"there is no tool {name}.{did_you_mean(name, known)}")
        for parameter in wording.parameters:
            if parameter not in known[name]:
                hint = did_you_mean(parameter, known[name]) or f" It has {', '.join(sorted(known[name])) or 'none'}."
                cause = f"{name} has no parameter {parameter}.{hint}"
                raise document.error((*location, "parameters", normalize_key(parameter)), cause)


class RewordedFormat(FormatWrapper):
    """A format whose requests have other descriptions, wherever a tool is listed or found."""

    def __init__(self, inner: Format, descriptions: Mapping[str, Wording]) -> None:
        super().__init__(inner)
        self._descriptions = descriptions
        self._cached_tools = lru_cache(256)(self._reword_tools)  # the layout's own cache needs the same objects

    def request(self, observation: Observation) -> Request:
        return self._inner.request(self._reword(observation))

    def read(self, reply: Reply, observation: Observation) -> AssistantTurn:
        return self._inner.read(reply, self._reword(observation))  # a reply may repeat a result as it was shown

    def _reword(self, observation: Observation) -> Observation:
        return replace(
            observation,
            tools=self._cached_tools(ToolsKey(observation.tools)),
            found=self._cached_tools(ToolsKey(observation.found)),
            history=tuple(map(self._reword_searches, observation.history)),
            examples=tuple(map(self._reword, observation.examples)),
        )

    def _reword_tools(self, key: ToolsKey) -> tuple[Tool, ...]:
        descriptions = self._descriptions
        return tuple(
            _reword_tool(tool, descriptions[tool.name]) if tool.name in descriptions else tool for tool in key.tools
        )

    def _reword_searches(self, turn: Turn) -> Turn:
        if not isinstance(turn, ToolCalls):
            return turn
        pairs = zip(turn.calls, turn.results, strict=True)
        results = (self._reword_hits(result) if call.name == SEARCH else result for call, result in pairs)
        return replace(turn, results=tuple(results))

    def _reword_hits(self, result: ToolResult) -> ToolResult:
        output = copy.deepcopy(result.output)
        for hit in output if isinstance(output, list) else [output]:
            if isinstance(hit, dict) and (wording := self._descriptions.get(str(hit.get("name")))):
                _apply_wording(wording, hit, hit.get("input_parameters"))
        return replace(result, output=output)


def _reword_tool(tool: Tool, wording: Wording) -> Tool:
    parameters, written = copy.deepcopy(tool.parameters), copy.deepcopy(tool.written)
    definition = {"description": tool.description}
    applied = _apply_wording(wording, definition, parameters.get("properties"))
    if written is not None:
        fields = written.get("parameters", {}).get("properties")
        if _apply_wording(wording, written, fields) != applied:
            written = None  # a field lies behind a reference, which only the normalised schema has written out
    return replace(tool, description=definition["description"], parameters=parameters, written=written)


def _apply_wording(wording: Wording, definition: dict[str, Any], properties: Any) -> set[str]:
    """Change a definition and its properties in place, and return the parameters that it has."""
    if wording.description is not None:
        definition["description"] = wording.description
    fields = {name: field for name, field in _list_fields(properties) if name in wording.parameters}
    for name, field in fields.items():
        field["description"] = wording.parameters[name]
    return set(fields)


def _list_fields(properties: Any, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Every parameter and nested field of a JSON Schema, or of a search result, which nests them under `fields`."""
    for name, field in properties.items() if isinstance(properties, dict) else ():
        if isinstance(field, dict):
            yield f"{prefix}{name}", field
            inner = field["items"] if isinstance(field.get("items"), dict) else field
            yield from _list_fields(inner.get("properties", inner.get("fields")), f"{prefix}{name}.")
