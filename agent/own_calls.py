"""Where a free-running call to a user's own API gets its result: the sandbox, gold, a simulator or the real thing."""

import asyncio
import json
from collections.abc import Sequence

from msgspec.structs import replace

from goldcall.apis import STUB_OUTPUT, ApiError, Sandbox, Toolset, coerce_arguments
from goldcall.dialogues import Call, ToolCalls, ToolResult, Turn, UserTurn

from .history import calls_in
from .ledger import Place
from .outside import Outside, pending_key

PLACEHOLDER = ToolResult(STUB_OUTPUT, origin="placeholder")
"""For a sound call whose result nothing gives."""


async def own_result(
    toolset: Toolset, before: Sequence[Turn], call: Call, gold: ToolResult | None, outside: Outside
) -> ToolResult:
    """`gold` is what the dialogue records for this call: `PLACEHOLDER` where it would take the call, but has none."""
    api = toolset.apis.get(call.name)
    if gold and gold != PLACEHOLDER and api and not api.remote:
        return gold
    # On a thread, since a user's function may take its time.
    checked = await asyncio.to_thread(lambda: Sandbox(toolset, calls_in(before)).run(call))
    if not api or not api.external or checked.error is not None:
        return checked
    typed = Call(call.name, coerce_arguments(api.tool, call.arguments))
    if api.remote:
        *trail, key = trail_of(toolset, [*before, ToolCalls((call,), (checked,))])
        return await outside.caller(typed, Place(key, trail))
    assert toolset.live
    result = await outside.run(typed, toolset.live)
    return gold if gold and result.error is not None else result  # a simulator's whim must not fail a right call


def trail_of(toolset: Toolset, turns: Sequence[Turn]) -> list[str]:
    """A key for each live call of a history. It stands for the call, and for all that was said and done before it."""
    keys, so_far = [], ""
    for turn in turns:
        if isinstance(turn, UserTurn):
            so_far = pending_key(so_far, turn.text)
        for call, result in zip(turn.calls, turn.results, strict=False) if isinstance(turn, ToolCalls) else ():
            api = toolset.apis.get(call.name)
            if api and api.remote and not (result.origin == "sandbox" and result.error is not None):
                keys.append(pending_key(so_far, call.name, _canonical(toolset, call)))
                so_far = pending_key(keys[-1], replace(result, origin=""))
    return keys


def _canonical(toolset: Toolset, call: Call) -> str:
    """The same for two formats' ways of writing a call."""
    try:
        return json.dumps(coerce_arguments(toolset.apis[call.name].tool, call.arguments), sort_keys=True)
    except ApiError:  # its result was edited
        return repr(call.arguments)
