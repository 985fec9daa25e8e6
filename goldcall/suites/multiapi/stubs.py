"""Functions that do nothing. MultiAPI compares calls as text, but a sequence's second call needs a first result."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from msgspec.structs import replace

from goldcall.apis import Api, State, Toolset
from goldcall.dialogues import Dialogue, ToolCalls, ToolResult, Turn, multiapi

WORLD = "catalogue"
DOMAINS = "domains"
"""The world's table of each function's domain. It goes along when a user's dialogues borrow the world."""
_TODAY = date(2025, 6, 10)


def stub_world(functions: Mapping[str, multiapi.Function]) -> Toolset:
    apis = {name: Api(each.tool, _run) for name, each in functions.items()}
    return Toolset(apis, {DOMAINS: {name: each.domain for name, each in functions.items()}}, _TODAY)


def in_stub_world(dialogue: Dialogue) -> Dialogue:
    return replace(dialogue, turns=with_stub_results(dialogue.turns), toolset=WORLD)


def with_stub_results(turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """Not through a sandbox, which would refuse a gold call whose arguments nobody wrote down."""
    return tuple(
        replace(turn, results=tuple(ToolResult(_output(call.arguments), origin="recorded") for call in turn.calls))
        if isinstance(turn, ToolCalls)
        else turn
        for turn in turns
    )


def _run(_state: State, /, **arguments: Any) -> dict[str, Any]:
    return _output(arguments)


def _output(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {"status": "done"} | {name: value for name, value in arguments.items() if name.startswith("output")}
