"""A user's Python function, sync or async, as a Model."""

import asyncio
import contextvars
import copy
import functools
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import (
    Call,
    CallPart,
    MessageError,
    MessagePart,
    NativeCall,
    ReasoningPart,
    Reply,
    Request,
    TextPart,
    ToolCalls,
    Usage,
    UserError,
    parse_call,
    parse_json,
    parse_part,
)

from ..formats.base import Format
from ..observation import Observation
from ..own.frameworks import is_framework_result
from .base import Emit

ModelFunction = Callable[..., Any]

FUNCTION_PREFIX = "python/"
"""Starts the model name of a run whose model was a function."""

_ACCEPTED_SHAPES = (
    'text, a list of calls such as [{"name": "get_weather", "arguments": {"city": "Oslo"}}], '
    "or an OpenAI or Anthropic message or response"
)
_TOKEN_LIMIT_REASONS = ("length", "max_tokens")


class FunctionRaised(Exception):
    """Wraps whatever the function raised, since a bare `SystemExit` or `StopIteration` would break the event loop."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(repr(error))
        self.error = error


def function_model_name(function: ModelFunction) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return FUNCTION_PREFIX + str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def takes_tools(function: ModelFunction) -> bool:
    """Raises `UserError` if the function takes neither `(messages)` nor `(messages, tools)`."""
    return bind_function(function)[1]


def bind_function(function: ModelFunction, role: str = "A model function") -> tuple[Callable[[Any, Any], Any], bool]:
    """Return a function of the messages and the tools that calls the user's, and whether it passes the tools."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return lambda messages, _: function(messages), False
    if "tools" in signature.parameters and _accepts(signature, [], tools=[]):
        return lambda messages, tools: function(messages, tools=tools), True
    if _accepts(signature, []):
        return lambda messages, _: function(messages), False
    if _accepts(signature, [], []):
        return function, True
    raise UserError(f"{role} takes (messages) or (messages, tools), not {signature}.")


def _accepts(signature: inspect.Signature, *arguments: Any, **keywords: Any) -> bool:
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


class FunctionModel:
    """The function is called in a thread, so it may block or run an event loop. A coroutine is awaited here."""

    def __init__(self, function: ModelFunction, format: Format, concurrency: int) -> None:
        self.name, self._format = function_model_name(function), format
        self._call, _ = bind_function(function)
        self._threads = ThreadPoolExecutor(concurrency, "goldcall-model")

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        sent = replace(request, settings={})  # the function chooses its own sampling
        context = contextvars.copy_context()
        value = await asyncio.wrap_future(self._threads.submit(context.run, self._call_in_thread, copy.deepcopy(sent)))
        try:
            reply = _to_reply(await value if inspect.isawaitable(value) else value)
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise FunctionRaised(error) from None
        return sent, reply if self._format.syntax == "native" else self._write_calls_as_text(reply, observation)

    async def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _call_in_thread(self, request: Request) -> Any:
        try:
            return self._call(request.messages, request.tools)
        except BaseException as error:
            raise FunctionRaised(error) from None

    def _write_calls_as_text(self, reply: Reply, observation: Observation) -> Reply:
        """A text format reads only text, so calls that came as data are written in its syntax."""
        if not reply.calls:
            return reply
        try:
            calls = tuple(
                Call(call.name, {**parse_json(call.arguments or "{}", max_depth=None)}) for call in reply.calls
            )
        except (ValueError, TypeError):
            cause = f"{self.name} returned a call whose arguments are not a JSON object."
            raise UserError(f'{cause} To have that scored, pass format="native".') from None
        return replace(reply, text=self._format.write(ToolCalls(calls, thought=reply.text), observation).text, calls=())


def _to_reply(value: Any) -> Reply:
    """Convert a model function's return value. Raises `TypeError` for an unknown shape, as a guess would be scored."""
    if is_framework_result(value) or _holds_tool_results(value):
        raise TypeError(
            "The model function returned what a whole agent's run gives, with its tools run already. "
            "Pass the function as agent=, not as model=."
        )
    value = _dump_model(value)
    if isinstance(value, str):
        return Reply(value)
    if isinstance(value, list | tuple):
        return _join_blocks(value)
    if isinstance(value, Mapping):
        if choices := value.get("choices"):
            choice = _dump_model(choices[0])
            return _add_usage(_to_reply(choice.get("message")), value, choice.get("finish_reason"))
        if "content" in value or "tool_calls" in value or value.get("function_call"):
            content = value.get("content") or ""
            reply = _join_blocks([content] if isinstance(content, str) else content)
            # LangChain lists Anthropic's calls both in the content and under tool_calls.
            calls = _join_blocks(_list_calls(value)).calls or reply.calls
            return _add_usage(replace(reply, calls=calls), value, value.get("stop_reason"))
        if "name" in value or "function" in value:
            return _join_blocks([value])
    raise TypeError(f"The model function returned {value!r:.200}. It must return {_ACCEPTED_SHAPES}.")


def _list_calls(message: Mapping[str, Any]) -> list[Any]:
    """OpenAI's older `function_call` counts too, as do the calls that LangChain could not parse."""
    calls = [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())]
    return calls or ([message["function_call"]] if message.get("function_call") else [])


def _holds_tool_results(value: Any) -> bool:
    items = map(_dump_model, value) if isinstance(value, list | tuple) else ()
    kinds = (item.get("role") or item.get("type") for item in items if isinstance(item, Mapping))
    return any(kind in ("tool", "function_call_output") for kind in kinds)


def _dump_model(value: Any) -> Any:
    """The SDKs' objects are pydantic models."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def _join_blocks(blocks: Iterable[Any]) -> Reply:
    texts, thoughts, calls = [], [], []
    for block in map(_dump_model, blocks):
        match _parse_block(block):
            case TextPart(text=text):
                texts.append(text)
            case ReasoningPart(text=text):
                thoughts.append(text)
            case CallPart(name=str(name)) as call:
                calls.append(NativeCall(name, _arguments_json(call), call.id))
            case _:
                raise TypeError(f"The model function's answer holds {block!r:.200}. It must return {_ACCEPTED_SHAPES}.")
    return Reply("".join(texts), "\n".join(thoughts), tuple(calls))


def _parse_block(block: Any) -> MessagePart | None:
    """A block that is neither text nor reasoning is taken for a call, which needs no `type` here."""
    try:
        part = parse_part(block)
        return part if isinstance(part, TextPart | ReasoningPart) else parse_call(block)
    except MessageError:
        return None


def _arguments_json(call: CallPart) -> str:
    keys = call.fields.keys()
    if keys.isdisjoint(("arguments", "input", "args")) and keys - {"name", "id", "type"}:
        raise TypeError(f'The model function\'s call {call.fields!r:.200} must have its arguments under "arguments".')
    if isinstance(call.arguments, str):
        return call.arguments
    try:
        return json.dumps({} if call.arguments is None else call.arguments, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The model function's arguments for {call.name} are not JSON data: {error}") from None


def _add_usage(reply: Reply, response: Mapping[str, Any], finish_reason: Any) -> Reply:
    """Add the response's token counts, and whether the token limit cut it off."""
    usage = _dump_model(response.get("usage")) or {}
    input_tokens = usage.get("prompt_tokens") or usage.get("input_tokens") or 0
    output_tokens = usage.get("completion_tokens") or usage.get("output_tokens") or 0
    cut_off = finish_reason in _TOKEN_LIMIT_REASONS
    return replace(reply, usage=Usage(int(input_tokens), int(output_tokens)), cut_off=cut_off)
