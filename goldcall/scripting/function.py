"""A user's function, sync or async, as a model."""

import asyncio
import contextvars
import copy
import functools
import inspect
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from goldcall.agent import Emit, Format, Observation
from goldcall.dialogues import Call, Reply, Request, ToolCalls, UserError

from ..agents import FUNCTION
from .replies import as_reply

Function = Callable[..., Any]


class FunctionRaised(Exception):
    """Carries whatever the function raised to its caller. A `SystemExit` or `StopIteration` would break the loop."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(repr(error))
        self.error = error


def name_of(function: Function) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return FUNCTION + str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def caller_of(function: Function) -> tuple[Callable[[Request], Any], bool]:
    """A way to call it with a request, and whether it takes the tools."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return lambda request: function(request.messages), False
    if "tools" in signature.parameters and _binds(signature, [], tools=[]):
        return lambda request: function(request.messages, tools=request.tools), True
    if _binds(signature, []):
        return lambda request: function(request.messages), False
    if _binds(signature, [], []):
        return lambda request: function(request.messages, request.tools), True
    raise UserError(f"A model function takes (messages) or (messages, tools), not {signature}.")


def _binds(signature: inspect.Signature, *arguments: Any, **keywords: Any) -> bool:
    try:
        signature.bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


class FunctionModel:
    """It is called in a thread, so it may block or run a loop of its own. A coroutine is awaited on the run's loop."""

    def __init__(self, function: Function, format: Format, concurrency: int) -> None:
        self.name, self._format = name_of(function), format
        self._call, _ = caller_of(function)
        self._threads = ThreadPoolExecutor(concurrency, "goldcall-model")

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        sent = replace(request, settings={})  # the function chooses its own sampling
        context = contextvars.copy_context()
        value = await asyncio.wrap_future(self._threads.submit(context.run, self._called, copy.deepcopy(sent)))
        try:
            reply = as_reply(await value if inspect.isawaitable(value) else value)
        except BaseException as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise FunctionRaised(error) from None
        return sent, reply if self._format.syntax == "native" else self._as_text(reply, observation)

    async def close(self) -> None:
        self._threads.shutdown(wait=False)

    def _called(self, request: Request) -> Any:
        try:
            return self._call(request)
        except BaseException as error:
            raise FunctionRaised(error) from None

    def _as_text(self, reply: Reply, observation: Observation) -> Reply:
        """A text format reads only text, so calls that came as data are written in its syntax."""
        if not reply.calls:
            return reply
        try:
            calls = tuple(Call(each.name, {**json.loads(each.arguments or "{}")}) for each in reply.calls)
        except (ValueError, TypeError, RecursionError):
            cause = f"{self.name} returned a call whose arguments are no JSON object."
            raise UserError(f'{cause} To have that scored, pass format="native".') from None
        return replace(reply, text=self._format.write(ToolCalls(calls, thought=reply.text), observation).text, calls=())
