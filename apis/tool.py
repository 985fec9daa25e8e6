"""The decorator that makes a typed, documented function an API."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints, is_typeddict

from goldcall.dialogues import Match, Tool, ToolResult

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


class ApiError(Exception):
    """Raised by an API to refuse a call. The model reads the message, so it should say what to change."""


@dataclass(frozen=True)
class Arg:
    """Describes a parameter: `Annotated[str, Arg("When it rings.", "moment")]`."""

    description: str
    match: Match = "name"
    """How its value, or each text within it, is compared with gold's."""


Send = Callable[[Mapping[str, Any]], Awaitable[ToolResult]]
"""Makes a live call with these arguments. Its result's origin is `live`, or `lost` if nobody knows what came of it."""


@dataclass(frozen=True)
class Inverse:
    """What takes a live call back."""

    name: str
    arguments: Callable[[Mapping[str, Any], Any], dict[str, Any]]
    """From the call's arguments and its output. It raises `ApiError` if they lack something."""
    send: Send


@dataclass(frozen=True)
class Remote:
    """The way to a live API. Only a ledger may send what writes, so that no call is made twice."""

    send: Send
    inverse: Inverse | None = None
    ready: Callable[[], Awaitable[None]] | None = None
    """Connects, and raises `UserError` if no call could be sent."""


@dataclass(frozen=True)
class Api:
    """A tool, the code behind it, and what search and scoring need to know of it."""

    tool: Tool
    run: Callable[..., Any]
    """Takes the sandbox's `State`, then the arguments by name."""
    matching: Mapping[str, Match] = field(default_factory=dict)
    writes: bool = False
    by_result: bool = False
    phrases: tuple[str, ...] = ()
    keys_of: str | None = None
    external: bool = False
    """It is a user's API that is live or only described, and `run` is a stand-in that checks the arguments."""
    remote: Remote | None = None
    domain: str = ""


def api(
    *,
    returns: Mapping[str, str | tuple[type, str]],
    phrases: Sequence[str] = (),
    writes: bool = False,
    by_result: bool = False,
    keys_of: str | None = None,
) -> Callable[[Callable[..., Any]], Api]:
    """Turn `add_alarm(state, ...)` into the API `AddAlarm`, described by its docstring and annotations.

    Args:
        returns: the result's fields, each with its description, or with `(type, description)` where it is not text.
        phrases: what people say when they want it. Search reads these; models never see them.
        writes: it changes the state, so it is replayed before later steps.
        by_result: any arguments that give gold's result are right, as for a search engine.
        keys_of: a table whose keys (symptoms, say) search should know it by.
    """

    def build(function: Callable[..., Any]) -> Api:
        hints = get_type_hints(function, include_extras=True)
        parameters = list(inspect.signature(function).parameters.values())[1:]
        notes = {each.name: _note(hints[each.name]) for each in parameters}
        schema = {
            "type": "object",
            "properties": {name: _schema(hints[name]) | {"description": notes[name].description} for name in notes},
            "required": [each.name for each in parameters if each.default is each.empty],
        }
        tool = Tool(
            name="".join(word[0].upper() + word[1:] for word in function.__name__.split("_")),
            description=" ".join((function.__doc__ or "").split()),
            parameters=schema,
            returns={name: _output(note) for name, note in returns.items()},
        )
        matching = {name: note.match for name, note in notes.items()}
        domain = function.__module__.rpartition(".")[2]
        return Api(tool, function, matching, writes, by_result, tuple(phrases), keys_of, domain=domain)

    return build


def _output(note: str | tuple[type, str]) -> dict[str, str]:
    kind, description = (str, note) if isinstance(note, str) else note
    return {"type": _TYPES[kind], "description": description}


def _note(hint: Any) -> Arg:
    for part in get_args(hint):
        if isinstance(part, Arg):
            return part
        if get_origin(part) is Annotated:
            return _note(part)
    raise TypeError(f"an API's parameter needs Annotated[..., Arg(...)], not {hint}")


def _schema(hint: Any) -> dict[str, Any]:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _schema(parts[0])
    if origin in (Union, UnionType):
        kinds = [_schema(part) for part in parts if part is not NoneType]
        return kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    if origin is list:
        return {"type": "array", "items": _schema(parts[0])}
    if is_typeddict(hint):
        fields = get_type_hints(hint)
        return {
            "type": "object",
            "properties": {name: _schema(kind) for name, kind in fields.items()},
            "required": [name for name in fields if name in hint.__required_keys__],
        }
    return {"type": _TYPES[origin or hint]}
