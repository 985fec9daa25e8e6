"""Between our turns and a user's agent: the messages that it is given, and the steps in what it returns."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.apis import error_result, success_result, to_json_data
from goldcall.dialogues import (
    MAX_CALLS,
    AssistantMessage,
    AssistantTurn,
    Call,
    CallPart,
    ChatMessage,
    LiteralError,
    ParseError,
    ResultPart,
    TextPart,
    ToolCalls,
    ToolResult,
    Turn,
    Usage,
    UserTurn,
    as_arguments,
    parse_message,
    read_output,
    sanitize_text,
    to_chat_messages,
)

from ..formats.base import claim_call_id
from ..formats.jinja import to_json
from ..gold_ids import AGENT_ORIGIN
from ..history import calls_in
from .frameworks import is_framework_result, read_framework_result, read_run_item
from .hosted import read_hosted_calls

_ACCEPTED = "It must return the turn's new messages, its framework's result, or its final text."


class Trajectory(NamedTuple):
    """All that an agent did in one user turn."""

    turns: list[AssistantTurn]
    usage: Usage


def write_messages(history: Iterable[Turn], system: str) -> list[dict[str, Any]]:
    """The conversation in OpenAI's chat format."""
    messages: list[dict[str, Any]] = [{"role": "system", "content": system}] if system else []
    used: set[str] = set()
    for turn in history:
        if isinstance(turn, UserTurn):
            messages.append({"role": "user", "content": turn.text})
        elif isinstance(turn, AssistantMessage) and turn.text:
            messages.append({"role": "assistant", "content": turn.text})
        elif isinstance(turn, ToolCalls):
            calls: list[dict[str, Any]] = []
            messages.append({"role": "assistant", "content": turn.thought or None, "tool_calls": calls})
            for call, result in zip(turn.calls, turn.results, strict=True):
                id_ = claim_call_id(call.id, used)
                function = {"name": call.name, "arguments": to_json(call.arguments)}
                calls.append({"id": id_, "type": "function", "function": function})
                output = show_result(result)
                content = output if isinstance(output, str) else to_json(output)
                messages.append({"role": "tool", "tool_call_id": id_, "content": content})
    return messages


def show_result(result: ToolResult) -> Any:
    """A result as an agent gets it."""
    return result.shown or (result.output if result.error is None else {"error": result.error})


def read_trajectory(returned: Any, history: Sequence[Turn], recorded: Sequence[ToolCalls]) -> Trajectory:
    """Read what an agent returned. Raises `ValueError` for an unknown shape, since a guess would be scored.

    `recorded` has a turn for each call that it made through our tools, in the order in which they ran.
    """
    values, usage = read_framework_result(returned) if is_framework_result(returned) else (_as_list(returned), None)
    messages = [
        parse_message(message)
        for data in map(_to_data, values)
        for message in (*read_hosted_calls(data), *to_chat_messages(data))
    ]
    if not all(message.role or "type" in message.fields for message in messages):
        raise ValueError(f"It returned {returned!r:.200}. {_ACCEPTED}")
    messages = _drop_history(messages, history)
    steps, reply = _split_steps(messages)
    if not (steps or recorded or reply.strip()):
        raise ValueError(f"It made no call and gave no reply. {_ACCEPTED}")
    turns = [*_merge_recorded(steps, recorded), AssistantMessage(reply)]
    return Trajectory(turns, usage or _add_usage(messages))


def fit_to_limit(turns: list[AssistantTurn], limit: int) -> list[AssistantTurn]:
    """Join the steps that an episode has no room for. They have been taken, so every call must still be scored."""
    if len(turns) > limit:
        kept = max(limit - 2, 0)
        surplus = [turn for turn in turns[kept:] if isinstance(turn, ToolCalls)]
        calls = tuple(call for turn in surplus for call in turn.calls)
        joined = [ToolCalls(calls, tuple(result for turn in surplus for result in turn.results))] if calls else []
        turns = [*turns[:kept], *joined, turns[-1]][:limit]
    if any(isinstance(turn, ToolCalls) and len(turn.calls) > MAX_CALLS for turn in turns):
        raise ValueError(f"It made more calls than {limit} steps of {MAX_CALLS} hold. Raise --max-steps.")
    return turns


def _as_list(returned: Any) -> list[Any]:
    if isinstance(returned, str):
        return [{"role": "assistant", "content": returned}]
    values = list(returned) if isinstance(returned, list | tuple) else [returned]
    if not all(map(_may_be_message, values)):
        raise ValueError(f"It returned {returned!r:.200}. {_ACCEPTED}")
    return values


def _may_be_message(value: Any) -> bool:
    return isinstance(value, Mapping) or any(hasattr(value, name) for name in ("model_dump", "parts", "to_input_item"))


def _to_data(value: Any) -> Any:
    """The SDKs' messages are pydantic models or dataclasses. A whole chat completion stands for its message."""
    data = to_json_data(read_run_item(value) if hasattr(value, "to_input_item") else value, fallback=str)
    match data:
        case {"choices": [{"message": {**message}}, *_]}:
            return {**message, "usage": data.get("usage")}
    return data


def _drop_history(messages: list[ChatMessage], history: Sequence[Turn]) -> list[ChatMessage]:
    """An agent may return the whole conversation, as LangGraph does, and may have reworded the user's turn.

    It may also say that turn again, or add a reminder. The calls of its first try were made, so they must stay.
    """
    said = [turn.text for turn in history if isinstance(turn, UserTurn)]
    users = [index for index, message in enumerate(messages) if message.role == "user" and _join_text(message)]
    opens_with_user = users and all(message.role != "assistant" for message in messages[: users[0]])
    if same := [index for index in users if _join_text(messages[index]) == said[-1]]:
        ends = same[: said.count(said[-1])]
    elif opens_with_user and len(users) >= len(said):
        ends = users[: len(said)]
    else:
        return messages
    start = ends[0] if opens_with_user else 0  # calls before that may be the agent's own few-shot examples
    end = next((end for end in reversed(ends) if not _has_new_call(messages[start:end], history)), -1)
    return messages[end + 1 :]


def _has_new_call(messages: list[ChatMessage], history: Sequence[Turn]) -> bool:
    earlier = [(call.name, call.arguments) for call in calls_in(history)]
    made = (call.read() for step in _split_steps(messages)[0] for call in step.calls)
    return any(isinstance(call, Call) and (call.name, call.arguments) not in earlier for call in made)


def _join_text(message: ChatMessage) -> str:
    return sanitize_text("".join(part.text for part in message.parts if isinstance(part, TextPart)))


@dataclass
class _ReturnedCall:
    part: CallPart
    result: ToolResult | None = None
    recorded: int | None = None
    """Its place among the calls that went through our tools, if it is one of them."""

    def read(self) -> Call | ParseError:
        name, given = self.part.name or "", self.part.arguments
        text = given if isinstance(given, str) else json.dumps(given or {})
        if not name:
            return ParseError(text, "The call has no name.")
        try:
            return Call(sanitize_text(name), as_arguments(text), self.part.id)
        except LiteralError as error:
            return ParseError(sanitize_text(f"{name}({text})"), f"The arguments are not a JSON object: {error}")


class _Step(NamedTuple):
    thought: str
    calls: list[_ReturnedCall]


def _split_steps(messages: list[ChatMessage]) -> tuple[list[_Step], str]:
    """The steps that call tools, and the reply after them. Calls with no result between them are one step."""
    steps: list[_Step] = []
    texts: list[str] = []
    is_open = False
    for message in messages:
        if message.role == "assistant" and (text := _join_text(message)):
            texts.append(text)
        is_open &= "role" not in message.fields  # the Responses API has an item for each of a step's calls
        for part in message.parts:
            if isinstance(part, CallPart):
                if not is_open:
                    steps.append(_Step("\n\n".join(texts), []))
                    texts, is_open = [], True
                steps[-1].calls.append(_ReturnedCall(part))
            elif isinstance(part, ResultPart):
                is_open = False
                _attach_result(part, steps)
    return steps, "\n\n".join(texts)


def _attach_result(part: ResultPart, steps: list[_Step]) -> None:
    waiting = (call for step in reversed(steps) for call in step.calls if call.result is None)
    if not (call := next((call for call in waiting if not part.call_id or call.part.id in (part.call_id, "")), None)):
        return
    texts = [block.text for block in part.blocks if isinstance(block, TextPart)]
    content = "\n".join(texts) if texts else part.content
    if part.is_error:
        call.result = error_result(content if isinstance(content, str) else to_json(content), AGENT_ORIGIN)
    else:
        call.result = success_result(read_output(content), AGENT_ORIGIN)


def _merge_recorded(steps: list[_Step], recorded: Sequence[ToolCalls]) -> Iterator[AssistantTurn]:
    """Each call once, whether it was returned, recorded or both. Ours keep their order, on which the state depends."""
    unreturned = _pair_with_recorded([call for step in steps for call in step.calls], recorded)
    for step in steps:
        ours = sorted(call.recorded for call in step.calls if call.recorded is not None)
        while ours and unreturned and unreturned[0] < ours[0]:
            yield recorded[unreturned.pop(0)]
        pairs = [(recorded[index].calls[0], recorded[index].results[0]) for index in ours]
        for returned in (call for call in step.calls if call.recorded is None):
            if isinstance(call := returned.read(), ParseError):
                yield call
            else:
                pairs.append((call, returned.result or ToolResult(origin=AGENT_ORIGIN)))
        if pairs:
            yield ToolCalls(tuple(call for call, _ in pairs), tuple(result for _, result in pairs), step.thought)
    yield from (recorded[index] for index in unreturned)


def _pair_with_recorded(returned: list[_ReturnedCall], recorded: Sequence[ToolCalls]) -> list[int]:
    """Pair by arguments, and then by name, since a framework may convert them. Returns the calls that are left."""
    left = list(range(len(recorded)))
    for by_arguments in (True, False):
        for call in returned:
            was_refused = not by_arguments and call.result is not None and call.result.error is not None
            if call.recorded is not None or was_refused or isinstance(made := call.read(), ParseError):
                continue
            for index in left:
                ours = recorded[index].calls[0]
                if ours.name == made.name and (not by_arguments or ours == replace(made, id="")):
                    call.recorded = index
                    left.remove(index)
                    break
    return left


def _add_usage(messages: list[ChatMessage]) -> Usage:
    counts = [usage for message in messages if isinstance(usage := message.fields.get("usage"), Mapping)]

    def add(*keys: str) -> int:
        return sum(value for usage in counts for key in keys if isinstance(value := usage.get(key), int))

    return Usage(add("input_tokens") or add("prompt_tokens"), add("output_tokens") or add("completion_tokens"))
