"""What later requests show of a runaway turn. Whole, it would overflow the context and fail every step after it."""

from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, Call, ToolCalls, ToolResult

from .jinja import to_json

LONGEST_TURN = 50_000
"""In characters: its text, its thought and its calls. Results do not count."""
KEPT = 2000


def shortened(turn: ToolCalls | AssistantMessage) -> ToolCalls | AssistantMessage:
    if isinstance(turn, AssistantMessage):
        if len(turn.text) + len(turn.thought) <= LONGEST_TURN:
            return turn
        return replace(turn, text=_start(turn.text), thought=_start(turn.thought))
    written = sum(len(call.id) + len(call.name) + len(to_json(call.arguments)) for call in turn.calls)
    if written + len(turn.thought) <= LONGEST_TURN:
        return turn
    calls, results = tuple(map(_call, turn.calls)), tuple(map(_result, turn.results))
    return replace(turn, calls=calls, results=results, thought=_start(turn.thought))


def _call(call: Call) -> Call:
    written = to_json(call.arguments)
    arguments = call.arguments if len(written) <= KEPT else {"shortened": _start(written)}
    return Call(call.name[:KEPT], arguments, call.id if len(call.id) <= KEPT else "")


def _result(result: ToolResult) -> ToolResult:
    """It may quote the call."""
    output = result.output if len(written := to_json(result.output)) <= LONGEST_TURN else _start(written)
    return replace(result, output=output, error=result.error and _start(result.error), shown=_start(result.shown))


def _start(text: str) -> str:
    return text if len(text) <= KEPT else f"{text[:KEPT]}…"
