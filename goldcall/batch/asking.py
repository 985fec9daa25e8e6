"""The model as a batch asks it: here or on a cluster, with a price, and through the cache."""

import asyncio
from dataclasses import dataclass
from importlib.util import find_spec

from msgspec.structs import replace

from goldcall.agent import (
    DaskModel,
    Emit,
    Model,
    ModelError,
    Observation,
    Price,
    ProviderModel,
    RetryPolicy,
    Working,
    endpoint,
)
from goldcall.dialogues import Reply, Request, Usage, UserError, missing_extra_message
from goldcall.store import ReplyCache, cache_key

from ..settings import RunOptions, Settings
from .pool import Pool
from .tally import CACHED


def conducted(model: Model, settings: Settings, run_options: RunOptions, pool: Pool) -> Model:
    """A provider's model under the batch's timeout, retries and brake, and on its cluster if it has one."""
    if run_options.scheduler and not find_spec("distributed"):
        raise UserError(missing_extra_message("--scheduler", "dask"))
    if not isinstance(model, ProviderModel):
        return model
    if run_options.scheduler:
        return DaskModel(
            settings.model,
            settings.api_base,
            scheduler=run_options.scheduler,
            concurrency=run_options.concurrency,
            timeout=run_options.timeout,
            retries=run_options.retries,
            stop=pool.brake,
            cluster=pool.local_cluster,
        )
    retry_policy = RetryPolicy(run_options.retries, sleep=pool.brake.sleep)
    return ProviderModel(settings.model, settings.api_base, run_options.timeout, retry_policy=retry_policy)


async def load(model: Model, pool: Pool, emit: Emit | None) -> None:
    """A download may take long, so the pool's brake ends it."""
    if emit and isinstance(model, ProviderModel):
        emit(Working(f"Loading {model.name}"))
        emit = None  # or it would get ready to stream, which a batch never does
    loading = asyncio.create_task(model.load(emit))
    stopping = asyncio.create_task(pool.brake.wait())
    try:
        await asyncio.wait([loading, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        loading.cancel()
        await asyncio.wait([loading])
    if not loading.cancelled():
        loading.result()


def reply_key(settings: Settings, request: Request, observation: Observation, repeat: int) -> bytes:
    """Two dialogues that begin alike get an answer each, as they would without the cache."""
    place = endpoint(settings.model, settings.api_base)
    tried = [observation.dropped] if observation.dropped else []
    return cache_key(settings.model, place, settings.constrain, request, observation.dialogue, repeat, *tried)


@dataclass(frozen=True)
class Asking:
    """A Model for one repeat's jobs in a pool. Whoever owns the inner model loads and closes it."""

    model: Model
    settings: Settings
    pool: Pool
    price: Price | None
    cache: ReplyCache | None
    repeat: int
    kind: str = ""
    """Of request, for the cost limit."""

    @property
    def name(self) -> str:
        return self.model.name

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        if self.cache is None:
            return await self._ask(request, observation, emit)
        key = reply_key(self.settings, request, observation, self.repeat)
        if found := self.cache.get(key):
            sent, reply = found
            return sent, replace(reply, usage=Usage(cost=0.0), notes=(*reply.notes, CACHED))
        sent, reply = await self._ask(request, observation, emit)
        if not self.cache.put(key, sent, reply):
            reply = replace(reply, notes=(*reply.notes, "The cache could not be written."))
        return sent, reply

    async def close(self) -> None:
        pass

    async def _ask(self, request: Request, observation: Observation, emit: Emit | None) -> tuple[Request, Reply]:
        async with self.pool.request(self.name, self.kind):
            try:
                sent, reply = await self.model.complete(request, observation, emit)
            except ModelError as error:
                if error.usage:  # billed all the same, as for an answer that a filter cut off
                    error.usage = self._priced(error.usage)
                    self.pool.billed(error.usage, self.kind)
                raise
            reply = replace(reply, usage=self._priced(reply.usage))
            self.pool.paid(self.name, reply.usage, self.kind)
        return sent, reply

    def _priced(self, usage: Usage) -> Usage:
        counted = usage.input_tokens + usage.output_tokens
        return replace(usage, cost=self.price.of(usage)) if self.price and counted else usage
