"""Worked examples, shown as chat turns of their own: small models copy one that stands in the system prompt.

Their APIs are made up and belong to no suite, so an example gives no answer away.
"""

from functools import cache
from typing import Any

from goldcall.apis import describe
from goldcall.dialogues import SEARCH, AssistantMessage, Call, Tool, ToolCalls, ToolResult, Turn, UserTurn

from ..view import Observation

_EXAMPLES: list[dict[str, Any]] = [
    {
        "user": "Has my parcel left the depot? Its number is RX4471 and it's going to postcode 90402.",
        "keywords": "track a parcel",
        "about": "Says where a parcel is.",
        "thought": "I have what the API needs.",
        "call": Call("TrackParcel", {"number": "RX4471", "postcode": "90402"}),
        "output": {"status": "out for delivery"},
        "say": "Yes, your parcel is out for delivery.",
    },
    {
        "user": "Please renew my library book, loan L-208, for 14 more days.",
        "keywords": "renew a library loan",
        "about": "Extends a library loan.",
        "thought": "The user gave the loan and the number of days.",
        "call": Call("RenewLoan", {"loan_id": "L-208", "days": 14}),
        "output": "success",
        "say": "Done: the loan runs for another 14 days.",
    },
    {
        "user": "Get the sprinklers going on the lawn and the herb bed.",
        "keywords": "water the garden",
        "about": "Waters parts of the garden.",
        "thought": "Two zones need water.",
        "call": Call("StartSprinklers", {"zones": ["lawn", "herb bed"]}),
        "output": {"minutes": 10},
        "say": "The lawn and the herb bed will be watered for 10 minutes.",
    },
]
MAX_EXAMPLES = len(_EXAMPLES)
_SCHEMAS: dict[type, dict[str, Any]] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    list: {"type": "array", "items": {"type": "string"}},
}


def worked_examples(count: int, search: Tool | None) -> list[Observation]:
    """The first `count` examples, each as a whole conversation. Given API Search, each finds its API first."""
    views = []
    for turns, tool in example_turns(search is not None)[:count]:
        views.append(Observation(turns, (search,), (tool,)) if search else Observation(turns, (tool,)))
    return views


@cache
def example_turns(search: bool) -> list[tuple[tuple[Turn, ...], Tool]]:
    """Each example's turns, and its API."""
    made = []
    for example in _EXAMPLES:
        turns: list[Turn] = [UserTurn(example["user"])]
        tool = _tool(example["call"], example["about"])
        if search:
            call = Call(SEARCH, {"keywords": example["keywords"]})
            turns.append(ToolCalls((call,), (ToolResult([describe(tool)]),), "I need an API for this."))
        turns += [
            ToolCalls((example["call"],), (ToolResult(example["output"]),), example["thought"]),
            AssistantMessage(example["say"]),
        ]
        made.append((tuple(turns), tool))
    return made


def _tool(call: Call, description: str) -> Tool:
    properties = {
        name: _SCHEMAS[type(value)] | {"description": f"The {name.replace('_', ' ')}."}
        for name, value in call.arguments.items()
    }
    return Tool(call.name, description, {"type": "object", "properties": properties, "required": list(properties)})
