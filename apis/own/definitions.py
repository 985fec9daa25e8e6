"""OpenAI's and Anthropic's tool definitions."""

from collections.abc import Callable, Iterable
from typing import Any

from goldcall.dialogues import Tool, UserError

from ..tool import Api
from .references import Room, SchemaError
from .schemas import fields_of, parameters_of, take_matching
from .stand_in import stand_in

_PARAMETERS = ("parameters", "input_schema", "inputSchema")
_RETURNS = ("returns", "output_schema", "outputSchema", "response")

Fault = Callable[[str, str, bool], UserError]
"""Makes the error for a cause, given the API's name and whether its last mention is meant."""


def listed_in(data: Any) -> list[Any] | None:
    """The definitions in a list, in a request body's `tools` or `functions`, or standing alone."""
    if isinstance(data, dict):
        inner = data.get("tools", data.get("functions"))
        return inner if isinstance(inner, list) else [data] if data.keys() & {"name", "function"} else None
    return data if isinstance(data, list) else None


def described(definitions: Iterable[Any], fault: Fault) -> tuple[dict[str, Api], list[str]]:
    """The APIs, and notes on what was passed over."""
    apis: dict[str, Api] = {}
    hosted, room = [], Room()
    for number, entry in enumerate(definitions, 1):
        if not isinstance(entry, dict):
            raise fault(f"definition {number} must be an object", "", False)
        body = entry["function"] if isinstance(entry.get("function"), dict) else entry
        if body is entry and entry.get("type") not in (None, "function", "custom") and not body.keys() & {*_PARAMETERS}:
            hosted.append(str(entry["type"]))
            continue
        if not isinstance(name := body.get("name"), str) or not (name := name.strip()):
            raise fault(f"definition {number} has no name", "", False)
        if name in apis:
            raise fault(f"{name} is defined twice", name, True)
        try:
            apis[name] = _api(name, body, bool(body.get("x-writes", entry.get("x-writes"))), room)
        except SchemaError as error:
            raise fault(f"{name}: {error}", name, False) from None
    return apis, [f"Tools that a provider runs itself are left out: {', '.join(hosted)}."] * bool(hosted)


def _api(name: str, body: dict[str, Any], writes: bool, room: Room) -> Api:
    schema = next((body[key] for key in _PARAMETERS if key in body), None)
    misplaced = (key for key, value in body.items() if isinstance(value, dict) and "properties" in value)
    if schema is None and (stray := next((key for key in misplaced if key not in _RETURNS), None)):
        raise SchemaError(f"its parameters belong under parameters or input_schema, not {stray}")
    parameters = parameters_of(schema, room)
    output: dict[str, Any] = next((body[key] for key in _RETURNS if isinstance(body.get(key), dict)), {})
    if all(isinstance(each, dict) for each in output.values()) and "properties" not in output:
        output = {"properties": output}
    matching = take_matching(parameters)
    tool = Tool(name, str(body.get("description") or "").strip(), parameters, fields_of(output, room=room))
    return stand_in(tool, matching, writes)
