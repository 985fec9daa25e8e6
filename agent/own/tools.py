"""The `tools` that an agent function is given: plain functions, with signatures from which frameworks make schemas."""

import copy
import inspect
import keyword
import re
from collections.abc import Callable, Iterable
from typing import Any, Literal

from goldcall.apis import to_json_data
from goldcall.dialogues import Call, Tool, ToolResult

from .trajectory import show_result

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict[str, Any]}


class ToolFunctions(dict[str, Callable[..., Any]]):
    """By name, the available tools. A tool that a search finds is added."""

    def __init__(self, run: Callable[[Call], ToolResult]) -> None:
        super().__init__()
        self._run = run

    def add(self, tools: Iterable[Tool]) -> None:
        self.update({tool.name: _make_function(tool, self._run) for tool in tools if tool.name not in self})

    def __missing__(self, name: str) -> Callable[..., Any]:
        """A call to a tool that the model made up is a wrong step, and must not end the turn as a `KeyError`."""
        return _make_function(Tool(str(name), "", {}), self._run)


def _make_function(tool: Tool, run: Callable[[Call], ToolResult]) -> Callable[..., Any]:
    properties, required = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
    names = {_to_identifier(name): name for name in sorted(properties, key=lambda name: name not in required)}

    def function(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(names):
            raise TypeError(f"{tool.name} takes {len(names)} arguments, not {len(args)}")
        given = {names.get(key, key): value for key, value in (dict(zip(names, args, strict=False)) | kwargs).items()}
        # A framework passes None for each optional argument that its model left out.
        optional = properties.keys() - set(required)
        arguments = {name: value for name, value in given.items() if value is not None or name not in optional}
        return copy.deepcopy(show_result(run(Call(tool.name, to_json_data(arguments, fallback=str)))))

    parameters = [
        inspect.Parameter(
            identifier,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=inspect.Parameter.empty if name in required else None,
            annotation=_annotate(properties[name]) if name in required else _annotate(properties[name]) | None,
        )
        for identifier, name in names.items()
    ]
    lines = [f"    {identifier}: {_describe(properties[name])}" for identifier, name in names.items()]
    function.__name__ = function.__qualname__ = tool.name
    function.__doc__ = "\n".join([tool.description or tool.name, *(["", "Args:", *lines] if lines else [])])
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    definition = {"name": tool.name, "description": tool.description, "parameters": copy.deepcopy(tool.parameters)}
    vars(function).update(
        __signature__=inspect.Signature(parameters), definition={"type": "function", "function": definition}
    )
    return function


def _to_identifier(name: str) -> str:
    """Python has no parameter `from` or `user-id`, and pydantic no field `_id`."""
    word = re.sub(r"\W", "_", name)
    word = word if word.isidentifier() and not word.startswith("_") else f"arg_{word}"
    return f"{word}_" if keyword.iskeyword(word) else word


def _annotate(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return Any
    if (choices := schema.get("enum")) and all(isinstance(choice, str | int) for choice in choices):
        return Literal[tuple(choices)]
    if schema.get("type") == "array":
        return list[_annotate(schema.get("items") or {"type": "string"})]  # type: ignore[misc]
    return _TYPES.get(str(schema.get("type")), Any)


def _describe(schema: Any) -> str:
    return " ".join(str(schema.get("description", "")).split()) if isinstance(schema, dict) else ""
