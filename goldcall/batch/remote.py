"""What runs on a Dask worker. It reads no file of the run, and its keys are those of the worker's environment."""

import asyncio
import logging
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from goldcall.agent import ModelError, Observation, ProviderModel, RetryPolicy
from goldcall.dialogues import Reply, Request, UserError

from .. import __version__
from .brake import StopSignal


class Order(NamedTuple):
    """The model that one client wants."""

    token: str
    version: str
    name: str
    api_base: str | None
    timeout: float
    retries: int


@dataclass
class _Desk:
    model: ProviderModel
    brake: StopSignal
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)


_desks: dict[str, _Desk] = {}


# Errors are returned, because Dask logs the arguments of a call that raises, and an address may hold a login.
async def open_desk(order: Order) -> Literal[True] | UserError:
    if order.version != __version__:
        return UserError(f"It has goldcall {__version__}, not {order.version}.")
    logging.getLogger("distributed.worker").addFilter(_is_news)
    brake = StopSignal()
    patience = RetryPolicy(order.retries, sleep=brake.sleep)
    desk = _Desk(ProviderModel(order.name, order.api_base, order.timeout, patience=patience), brake)
    try:
        await _desks.setdefault(order.token, desk).model.load()
    except UserError as error:
        return error
    return True


async def answer(token: str, request: Request) -> tuple[Request, Reply] | ModelError | UserError | None:
    """None if this worker was restarted, and has to be set up again."""
    if (desk := _desks.get(token)) is None:
        return None
    task = asyncio.create_task(desk.model.complete(request, Observation()))
    desk.tasks.add(task)
    await asyncio.wait([task])
    desk.tasks.discard(task)
    try:
        return ModelError("The run ended first.") if task.cancelled() else task.result()
    except (ModelError, UserError) as error:
        return error


async def pull_brake(token: str, reason: str) -> None:
    if desk := _desks.get(token):
        desk.brake.pull(reason)


async def close_desk(token: str) -> None:
    if desk := _desks.pop(token, None):
        for task in desk.tasks:
            task.cancel()
        await desk.model.close()


def _is_news(record: logging.LogRecord) -> bool:
    """Dask would log a line for every request."""
    return not (str(record.msg).startswith("Run out-of-band") and record.args == (answer.__name__,))
