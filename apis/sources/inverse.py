"""The inverse of a live Python or MCP tool: how its arguments follow from the call that it rolls back."""

from collections.abc import Mapping
from typing import Any

from ..schema import SchemaError
from ..tool import ApiError, Inverse, Send


def build_inverse(name: str, send: Send, parameters: Mapping[str, bool], paths: Mapping[str, str] = {}) -> Inverse:
    """Build an inverse. Raises `SchemaError` for a bad entry in `paths`.

    A parameter with no path gets the result's field of the same name, or else the original argument of that name.
    A parameter called `result` gets the whole result.

    Args:
        parameters: the inverse's parameters, and whether each is required.
        paths: where to find a parameter's value, such as `result.booking.id` or `arguments.city`.
    """
    for key, path in paths.items():
        if key not in parameters:
            raise SchemaError(f"its inverse {name} has no parameter {key}.")
        if path.partition(".")[0] not in ("result", "arguments"):
            raise SchemaError(f"its inverse {name} takes {key} from {path}, which must begin with result or arguments.")

    def build_arguments(original: Mapping[str, Any], output: Any) -> dict[str, Any]:
        by_name = {"result": output, **original, **(output if isinstance(output, dict) else {})}
        arguments = {key: by_name[key] for key in parameters if key in by_name}
        for key, path in paths.items():
            try:
                arguments[key] = _follow_path({"arguments": dict(original), "result": output}, path)
            except LookupError:
                raise ApiError(f"{name} needs {path}, and there is none.") from None
        if missing := [key for key, required in parameters.items() if required and key not in arguments]:
            raise ApiError(f"{name} needs {missing[0]}, which is neither in the call nor in its result.")
        return arguments

    return Inverse(name, build_arguments, send)


def required_by_name(schema: Mapping[str, Any]) -> dict[str, bool]:
    """Return whether each parameter in a tool's schema is required."""
    return {name: name in schema["required"] for name in schema["properties"]}


def _follow_path(value: Any, path: str) -> Any:
    """Follow dotted keys and list indexes. Raises `LookupError` if they lead nowhere."""
    for step in path.split("."):
        if isinstance(value, list) and step.isdecimal() and len(step) < 10:
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise LookupError(step)
    return value
