"""A user's Python function, sync or async, as a Model."""

import asyncio
import contextvars
import copy
import functools
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from goldcall.dialogues import Call, Reply, Request, ToolCalls, UserError, parse_json

from ..formats.base import Format
from ..view import Observation
from .base import Emit
from .replies import as_reply

ModelFunction = Callable[..., Any]

FUNCTION_PREFIX = "python/"
"""Starts the model name of a run whose model was a function."""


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
    return _bind_request(function)[1]


def _bind_request(function: ModelFunction) -> tuple[Callable[[Request], Any], bool]:
    """Return a function of one request that calls the user's, and whether it passes the tools."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return lambda request: function(request.messages), False
    if "tools" in signature.parameters and _accepts(signature, [], tools=[]):
        return lambda request: function(request.messages, tools=request.tools), True
    if _accepts(signature, []):
        return lambda request: function(request.messages), False
    if _accepts(signature, [], []):
        return lambda request: function(request.messages, request.tools), True
    raise UserError(f"A model function takes (messages) or (messages, tools), not {signature}.")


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
        self._call, _ = _bind_request(function)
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
            reply = as_reply(await value if inspect.isawaitable(value) else value)
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise FunctionRaised(error) from None
        return sent, reply if self._format.syntax == "native" else self._write_calls_as_text(reply, observation)

    async def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _call_in_thread(self, request: Request) -> Any:
        try:
            return self._call(request)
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
