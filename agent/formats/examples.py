"""Few-shot examples: the built-in ones, and those in a format file's `examples` block.

The built-in examples' tools are made up and belong to no suite, so they give no answer away.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from goldcall.apis import describe_tool
from goldcall.dialogues import (
    NAME_PATTERN,
    SEARCH,
    AssistantMessage,
    Call,
    Document,
    Tool,
    ToolCalls,
    ToolResult,
    UserTurn,
    dump_yaml,
)

from ..observation import Observation


class Example(msgspec.Struct, frozen=True, omit_defaults=True):
    """A user's message, at most one call, and the reply."""

    user: str
    call: str = ""
    description: str = ""
    """Of the tool, whose parameters follow from the arguments."""
    keywords: str = ""
    """The search that finds the tool, where API Search is available. By default, its description."""
    thought: str = ""
    arguments: dict[str, Any] = {}
    result: Any = None
    say: str = ""


BUILT_IN_EXAMPLES = (
    Example(
        user="Has my parcel left the depot? Its number is RX4471 and it's going to postcode 90402.",
        call="TrackParcel",
        description="Says where a parcel is.",
        keywords="track a parcel",
        thought="I have what the API needs.",
        arguments={"number": "RX4471", "postcode": "90402"},
        result={"status": "out for delivery"},
        say="Yes, your parcel is out for delivery.",
    ),
    Example(
        user="Please renew my library book, loan L-208, for 14 more days.",
        call="RenewLoan",
        description="Extends a library loan.",
        keywords="renew a library loan",
        thought="The user gave the loan and the number of days.",
        arguments={"loan_id": "L-208", "days": 14},
        result="success",
        say="Done: the loan runs for another 14 days.",
    ),
    Example(
        user="Get the sprinklers going on the lawn and the herb bed.",
        call="StartSprinklers",
        description="Waters parts of the garden.",
        keywords="water the garden",
        thought="Two zones need water.",
        arguments={"zones": ["lawn", "herb bed"]},
        result={"minutes": 10},
        say="The lawn and the herb bed will be watered for 10 minutes.",
    ),
)
MAX_EXAMPLES = len(BUILT_IN_EXAMPLES)
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", dict: "object"}


def example_conversation(example: Example, search: Sequence[Tool]) -> Observation:
    """The example's turns and tools. If `search` holds API Search, the example finds its tool with that first."""
    user = UserTurn(example.user)
    if not example.call:
        return Observation((user, AssistantMessage(example.say, example.thought)), tuple(search))
    tool = _define_tool(example)
    call = ToolCalls((Call(example.call, example.arguments),), (ToolResult(example.result),), example.thought)
    if not search:
        return Observation((user, call, AssistantMessage(example.say)), (tool,))
    query = Call(SEARCH, {"keywords": example.keywords or example.description})
    found = ToolCalls((query,), (ToolResult([describe_tool(tool)]),), "I need an API for this.")
    return Observation((user, found, call, AssistantMessage(example.say)), tuple(search), (tool,))


def _define_tool(example: Example) -> Tool:
    properties = {
        name: _infer_schema(value) | {"description": f"The {name.replace('_', ' ')}."}
        for name, value in example.arguments.items()
    }
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return Tool(example.call, example.description, parameters)


def _infer_schema(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"type": "array", "items": _infer_schema(value[0] if value else "")}
    return {"type": _TYPES.get(type(value), "string")}


def read_examples(document: Document) -> tuple[Example, ...]:
    [rows] = document.values
    if not isinstance(rows, list | None):
        raise document.error((0,), "the examples must be a list, with a - before each")
    examples = []
    for index, row in enumerate(rows or ()):
        example = document.validate(row, Example, (0, index), "an example")
        document.raise_first_problem()
        for key, cause in _find_problems(example):
            raise document.error((0, index, key), cause)
        examples.append(example)
    return tuple(examples)


def _find_problems(example: Example) -> Iterator[tuple[str, str]]:
    """Yield each key at fault, with the cause."""
    for key in ("user", "say", *(["description"] if example.call else [])):
        if not getattr(example, key).strip():
            yield key, f"this example needs some text under {key}"
    if example.call and not re.fullmatch(NAME_PATTERN, example.call):
        yield "call", "call is a tool's name alone; its arguments go under arguments"
    for key in ("description", "keywords", "arguments", "result"):
        if getattr(example, key) and not example.call:
            yield key, f"{key} belongs to a call, and this example has none"


def write_examples(examples: Sequence[Example]) -> str:
    """The inverse of `read_examples`."""
    return dump_yaml(msgspec.to_builtins(list(examples)), for_editing=True) if examples else ""
