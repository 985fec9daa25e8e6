"""What code can tell of an API or a dialogue without asking the tester. Each check raises `Dropped`."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry

from goldcall.agent import Observation, built_in_template, from_template
from goldcall.apis import ApiError, conform
from goldcall.dialogues import SEARCH, AssistantMessage, Call, Tool, ToolCalls, Turn, UserTurn, too_deep

from .grounding import Known
from .order import Dropped
from .reading import mended_design
from .shapes import KINDS, Design, Field, Step, result_schema

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_OTHER_NAMES = {
    **dict.fromkeys(("str", "date", "time", "datetime", "date-time", "enum"), "string"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **{"int": "integer", "bool": "boolean", "list": "array", "dict": "object"},
}
_ARRAY_OF = re.compile(r"(?:array|list)(?: of (\w+?)s?|[<\[](\w+)[>\]])|(\w+)\[\]", re.IGNORECASE)
_SYNTAXES = ("react", "bracket", "json")


def designed(value: Any) -> Tool:
    """One of the designer's APIs, with its parameters as a JSON Schema."""
    try:
        design = msgspec.convert(mended_design(value), Design, strict=False)
    except msgspec.ValidationError as error:
        raise Dropped("bad_api", f"{error}.") from None
    if not _NAME.fullmatch(design.name):
        raise Dropped("bad_api", f"{design.name[:80]!r} cannot name an API.")
    if not design.description.strip() or not design.returns:
        raise Dropped("bad_api", f"{design.name} needs a description, and fields to return.")
    required = [field.name for field in design.parameters if field.required]
    parameters = {"type": "object", "properties": _fields(design.name, design.parameters), "required": required}
    return Tool(design.name, design.description.strip(), parameters, _fields(design.name, design.returns))


def fitting(step: Step, tool: Tool, known: Known) -> Call:
    """The step's call, with its arguments in their declared types."""
    try:
        typed = conform(tool, step.arguments)
    except ApiError as error:
        raise Dropped("bad_arguments", f"{tool.name}: {error}") from None
    arguments = {name: _as_written(step.arguments[name], value) for name, value in typed.items()}
    if fault := _misfit(arguments, tool.parameters):
        raise Dropped("bad_arguments", f"{tool.name}: {fault}")
    for name, value in arguments.items():
        for stranger in known.strangers(value, tool.parameters["properties"][name], tool.parameters):
            raise Dropped("ungrounded", f"{tool.name}: nobody gave {stranger!r}, its {name}.")
    return Call(tool.name, arguments)


def check_result(tool: Tool, call: Call, result: Any, earlier: Sequence[Turn]) -> None:
    """For a result that the writer made up."""
    if result is None:
        raise Dropped("bad_result", f"{tool.name} has no result.")
    if tool.returns and (fault := _misfit(result, result_schema(tool) | {"required": [], "minProperties": 1})):
        raise Dropped("bad_result", f"{tool.name}: {fault}")
    if any(isinstance(turn, ToolCalls) and turn.calls == (call,) for turn in earlier):  # one recording answers a call
        raise Dropped("malformed", f"It makes the same call to {tool.name} twice.")


def check_whole(turns: Sequence[Turn], level: int, target: str) -> None:
    called = {turn.calls[0].name for turn in turns if isinstance(turn, ToolCalls)} - {SEARCH}
    if not called:
        raise Dropped("malformed", "It calls no API.")
    if level == 3 and (len(called) < 2 or sum(isinstance(turn, UserTurn) for turn in turns) > 1):
        raise Dropped("off_level", "Level 3 is one request that takes two or more APIs.")
    if target and target not in called:
        raise Dropped("off_target", f"It never calls {target}.")
    if too_deep(msgspec.to_builtins(turns)):
        raise Dropped("malformed", "A value is nested too deeply for a dialogue file.")
    for syntax in _SYNTAXES:
        format = from_template(syntax, built_in_template(syntax), 0, False)
        for turn in turns:
            if isinstance(turn, ToolCalls | AssistantMessage) and _gist(
                format.read(format.write(turn, Observation()), Observation())
            ) != _gist(turn):
                cause = f"The {format.syntax} format would misread {str(_gist(turn))[:120]!r}."
                raise Dropped("malformed", cause)


def _gist(turn: Turn) -> Any:
    if isinstance(turn, ToolCalls):
        return json.dumps([(call.name, call.arguments) for call in turn.calls], ensure_ascii=False)
    return turn.text if isinstance(turn, AssistantMessage) else None


def _as_written(written: Any, typed: Any) -> Any:
    """A whole number stays one where any number will do."""
    return written if written == typed else typed


def _misfit(value: Any, schema: Mapping[str, Any]) -> str:
    try:  # the empty registry keeps it from fetching a reference
        error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    except Exception:  # public data has schemas that are no JSON Schema, and `conform` has checked what it can
        return ""
    return f"{''.join(f'{step}: ' for step in error.absolute_path)}{error.message}." if error else ""


def _fields(api: str, fields: Sequence[Field]) -> dict[str, Any]:
    schemas: dict[str, Any] = {}
    for field in fields:
        if not _NAME.fullmatch(field.name) or field.name in schemas:
            raise Dropped("bad_api", f"{api}: the name {field.name[:80]!r} is repeated, or is no name.")
        spelt_out = _ARRAY_OF.fullmatch(field.type)
        kind = "array" if spelt_out else _kind(api, field.type)
        items = "".join(spelt_out.groups("")) if spelt_out else field.items
        value: dict[str, Any] = {"type": kind}
        if kind == "array":
            value = {"type": _kind(api, items)} if items else {}
        if field.enum:
            if fault := next(filter(None, (_misfit(member, value) for member in field.enum)), ""):
                raise Dropped("bad_api", f"{api}: among the choices for {field.name}, {fault}")
            value["enum"] = field.enum
        schema = {"type": "array", "items": value} if kind == "array" else value
        schemas[field.name] = schema | {"description": field.description.strip()}
    return schemas


def _kind(api: str, written: str) -> str:
    kind = _OTHER_NAMES.get(written.lower(), written.lower())
    if kind not in (*KINDS, "object"):
        raise Dropped("bad_api", f"{api}: there is no type {written[:40]!r}.")
    return kind
