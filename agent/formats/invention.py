"""Results that a model writes itself, instead of waiting for the API's."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, ParseError, Reply, ToolCalls

from ..view import Observation
from .jinja import to_json
from .walk import ANSWER, label, split_reasoning

_USUAL = rf"{label('O(?i:bservation)|API[- ](?i:response)')}|(?<=\)\])\s*+->|<tool_response>"
_END = re.compile(rf"\n\s*\n|</tool_response>|{label('[A-Z][A-Za-z ]{1,12}')}|^\[\w++\(|^\{{\"name\"", re.MULTILINE)
_ANSWER = re.compile(label(ANSWER), re.MULTILINE)
_UNCALLED = "The output holds a result that no API gave, and no call. Call the API and wait for its result."
_TAG = "\U0010ffff"  # which Unicode keeps for a program's own use
_SHOWN = 80
_MOST_ECHOES = 20


def result_marker(own: str = "") -> re.Pattern[str]:
    """What stands before a result: the usual labels, and a template's `own`."""
    return re.compile(rf"(?:{'|'.join(filter(None, [_USUAL, own]))})(?=\s*+\S)", re.MULTILINE)


MARKER = result_marker()


def read_flagged(
    read: Callable[[Reply], ToolCalls | AssistantMessage | ParseError],
    reply: Reply,
    observation: Observation,
    marker: re.Pattern[str] = MARKER,
) -> ToolCalls | AssistantMessage | ParseError:
    """The turn that `read` finds, with any invented result noted on it."""
    turn = read(reply)
    if not marker.search(reply.text) or (isinstance(turn, ToolCalls) and _all_in_arguments(read, reply, marker)):
        return turn
    text = split_reasoning(reply.text)[1]
    for _, mark in zip(range(_MOST_ECHOES), marker.finditer(text), strict=False):
        if isinstance(turn, AssistantMessage) and _ANSWER.search(text, 0, mark.start()):
            break  # the marker is part of what the user is told
        before = read(Reply(text[: mark.start()]))
        if isinstance(turn, ToolCalls) and not reply.calls and _is_bad_call(before):
            continue  # the marker is inside an argument
        rest = text[mark.end() :].lstrip()
        written = rest[: end.start()] if (end := _END.search(rest, 1)) else rest
        if isinstance(before, ToolCalls) or not _was_shown(written, observation):
            if observation.watched or (isinstance(before, ToolCalls) and isinstance(turn, ToolCalls)):
                turn = read(replace(reply, text=text[: mark.start()], cut_off=reply.cut_off and bool(reply.calls)))
            if observation.watched and not isinstance(turn, ToolCalls) and not _is_bad_call(turn):
                turn = ParseError(text[: mark.start()].rstrip(), _UNCALLED, "empty")  # a thought is no final answer
            return replace(turn, invented=" ".join(f"{mark[0]} {written[:_SHOWN]}".split()))
    return turn


def _all_in_arguments(
    read: Callable[[Reply], ToolCalls | AssistantMessage | ParseError], reply: Reply, marker: re.Pattern[str]
) -> bool:
    """Each marker is tagged, and the reader shows where the tags land. A call cut at one could read as another call."""
    tagged, count = marker.subn(rf"\g<0>{_TAG}", reply.text)
    turn = read(Reply(tagged))
    return isinstance(turn, ToolCalls) and sum(to_json(call.arguments).count(_TAG) for call in turn.calls) >= count


def _is_bad_call(turn: ToolCalls | AssistantMessage | ParseError) -> bool:
    return isinstance(turn, ParseError) and turn.cause == "bad_format"


def _was_shown(written: str, observation: Observation) -> bool:
    """Before any new call, to repeat a result that did come is no invention."""
    results = (result for turn in observation.history if isinstance(turn, ToolCalls) for result in turn.results)
    values = (each.shown or (each.output if each.error is None else {"error": each.error}) for each in results)
    letters = bare(written)
    return any(letters in bare(to_json(value)) for value in values)


def bare(text: str) -> str:
    """Letters and digits alone, since a copy may differ in all else: `ApiName` comes back as `API_NAME`."""
    return re.sub(r"[\W_]+", "", text).casefold()
