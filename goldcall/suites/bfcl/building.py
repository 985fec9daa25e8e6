"""An entry as the engine takes it: a dialogue of one step, in a world of its own functions."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from goldcall.apis import Api, Bm25Retriever, State, Toolset, with_search
from goldcall.dialogues import AssistantMessage, Call, Dialogue, Tool, ToolCalls, ToolResult, UserTurn

from .categories import ANY_CALL, JOINT, NO_CALL
from .entries import Entry, Expected, Function
from .values import OPTIONAL

_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
_PYTHON = " This is a Python 3 function."
_NOT_RUN = "not run: BFCL only compares calls"
_TODAY = date(2025, 6, 10)  # no prompt shows it


def dialogue_of(entry: Entry) -> Dialogue:
    """Its turns are the last message and the answer. Earlier messages would be steps of their own, free-running."""
    return Dialogue(
        id=entry.id,
        turns=(UserTurn(entry.messages[-1].content), _gold(entry)),
        tools=tuple(each.name for each in entry.functions),
        toolset=entry.id,
        group=entry.category,
        tags=tuple(name for name, categories in JOINT.items() if entry.category in categories),
        system="\n\n".join(each.content for each in entry.messages if each.role == "system"),
        cued=False,
    )


def earlier_turns(entry: Entry) -> tuple[UserTurn | AssistantMessage, ...]:
    spoken = (each for each in entry.messages[:-1] if each.role != "system")
    return tuple(UserTurn(each.content) if each.role == "user" else AssistantMessage(each.content) for each in spoken)


def world_of(entry: Entry) -> Toolset:
    """Entries give one name to different functions, so they cannot share a world.

    No entry offers API Search, but a chat that goes on from one does, and may be saved as a dialogue.
    """
    toolset = Toolset({each.name: Api(_tool(each), _run) for each in entry.functions}, {}, _TODAY)
    return with_search(toolset, Bm25Retriever(toolset))


def described(function: Function) -> str:
    return function.description + _PYTHON


def _run(_state: State, /, **_arguments: Any) -> str:
    return _NOT_RUN


def _tool(function: Function) -> Tool:
    return Tool(function.name, described(function), _json_schema(function.parameters))


def _json_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    mapped = dict(schema)
    if isinstance(kind := schema.get("type"), str):
        mapped["type"] = _TYPES.get(kind, kind)
    if "items" in schema:
        mapped["items"] = _json_schema(schema["items"])
    if isinstance(properties := schema.get("properties"), dict):
        mapped["properties"] = {name: _json_schema(each) for name, each in properties.items()}
    return mapped


def _gold(entry: Entry) -> ToolCalls | AssistantMessage:
    if entry.category in NO_CALL:
        return AssistantMessage("None of these functions can do that.", no_call=True)
    if entry.category == ANY_CALL:  # there is no answer, so a bare call stands for any
        calls = tuple(Call(each.name, {}) for each in entry.functions[:1]) or (Call("any_function", {}),)
    else:
        calls = tuple(map(_first_accepted, entry.expected))
    return ToolCalls(calls, (ToolResult(_NOT_RUN, origin="recorded"),) * len(calls))


def _first_accepted(expected: Expected) -> Call:
    declared = expected.declared.properties
    # Some answers list an optional parameter that the function lacks.
    values = _firsts({k: each for k, each in expected.accepted.items() if k in declared or OPTIONAL not in each})
    values |= {name: OPTIONAL for name in expected.declared.required if expected.accepted.get(name) == [OPTIONAL]}
    return Call(expected.name, {name: _unfolded(value, declared.get(name, {})) for name, value in values.items()})


def _firsts(accepted: Mapping[str, Any]) -> dict[str, Any]:
    listed: dict[str, Sequence[Any]] = {k: each if isinstance(each, list) else [each] for k, each in accepted.items()}
    given = {name: [each for each in values if each != OPTIONAL] for name, values in listed.items()}
    return {name: values[0] for name, values in given.items() if values}


def _unfolded(value: Any, schema: Mapping[str, Any]) -> Any:
    """An accepted dict lists accepted values in its turn, one level down and no further."""
    if schema.get("type") == "dict" and isinstance(value, dict):
        return _firsts(value)
    if isinstance(value, list) and isinstance(items := schema.get("items"), dict) and items.get("type") == "dict":
        return [_unfolded(each, items) for each in value]
    return value
