"""The five agents' models, asked as a batch asks: through its pool, prices, cache and cluster."""

import zlib
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from typing import Any, TypeVar

from msgspec.structs import replace

from goldcall.agent import Emit, Model, ModelError, Observation, OutOfRetries, Price, Stopped
from goldcall.dialogues import AuxiliaryCall, Reply, Request, UserError
from goldcall.store import ReplyCache

from ..agents import is_local
from ..assistants import assistant
from ..batch.asking import Asking, conducted, load
from ..batch.budget import price_of
from ..batch.pool import Pool
from ..settings import RunOptions, Settings
from .ledger import Ledger
from .order import AGENTS, Order
from .prompting import Prompts
from .reading import read
from .shapes import Schema

T = TypeVar("T")

_LOCAL_TOKENS = 768


class Crew:
    def __init__(self, order: Order, run_options: RunOptions, prompts: Prompts, ledger: Ledger) -> None:
        self._order, self._conduct, self._prompts, self._ledger = order, run_options, prompts, ledger
        self._settings = {agent: _settings(order, agent) for agent in AGENTS}
        local = all(is_local(each.model) for each in self._settings.values())
        if local and run_options.scheduler:
            raise UserError("--scheduler spreads a provider's requests. Serve the local model, and use --api-base.")
        self.pool = Pool(1 if local else run_options.concurrency)
        self._models: dict[Settings, Model] = {}
        for settings in self._settings.values():
            if settings not in self._models:
                self._models[settings] = conducted(assistant(settings), settings, run_options, self.pool)
        self._cache: ReplyCache | None = None

    def prices(self, agents: Sequence[str]) -> dict[str, Price]:
        """By agent, for a cost limit, which cannot be kept without them."""
        prices = {}
        for agent in agents:
            settings = self._settings[agent]
            if not (price := self._given_price(agent) or price_of(settings, RunOptions())):
                flag = "--price " if settings.model == self._order.model else f"--agent-price {agent}="
                raise UserError(
                    f"--max-cost cannot be kept, because the price of {settings.model} is unknown. "
                    f"Give it as {flag}IN,OUT, in US dollars for a million tokens."
                )
            prices[agent] = price
        return prices

    async def load(self, agents: Sequence[str], stack: AsyncExitStack, emit: Emit | None) -> None:
        """All are loaded first, so that the tester's missing key shows before the others are paid."""
        if self._conduct.cache:
            self._cache = stack.enter_context(closing(ReplyCache()))
        stack.push_async_callback(self.pool.local_cluster.close)
        for settings in dict.fromkeys(self._settings[agent] for agent in agents):
            stack.push_async_callback(self._models[settings].close)
            if self.pool.may_ask():
                await load(self._models[settings], self.pool, emit)

    async def ask(self, job: str, agent: str, shape: type[T], schema: Schema, part: int = 0, **values: Any) -> T:
        """An agent's answer in a job. A stored one stands, though the prompt would now list other earlier work."""
        reply = self._ledger.reply(job, agent, str(part))
        if reply is None:
            settings = self._settings[agent]
            message = {"role": "user", "content": self._prompts.render(agent, about=self._order.about, **values)}
            request = Request([message], settings=self._sampling(job, agent, schema))
            model, price = self._models[settings], self._given_price(agent)
            asking = Asking(model, settings, self.pool, price, self._cache, 0, kind=agent)
            reply = await _answer(asking, request, Observation(dialogue=f"{self._order.seed} {job} {agent} {part}"))
            self._ledger.answered(job, AuxiliaryCall(agent, str(part), settings.model, request, reply))
        return read(reply, shape)

    def _sampling(self, job: str, agent: str, schema: Schema) -> dict[str, Any]:
        order = self._order
        sampling: dict[str, Any] = {"temperature": 0 if agent == "tester" else order.temperature}
        if is_local(self._settings[agent].model):
            sampling |= {"max_tokens": _LOCAL_TOKENS, "seed": zlib.crc32(f"{order.seed} {job}".encode()) >> 1}
        if order.max_tokens:
            sampling["max_tokens"] = order.max_tokens
        if order.structured:  # a provider's model leaves it out, once it has been refused
            sampling["response_format"] = {"type": "json_schema", "json_schema": {"name": agent, "schema": schema}}
        return sampling

    def _given_price(self, agent: str) -> Price | None:
        model = self._settings[agent].model
        if is_local(model):
            return None
        price = self._conduct.role_prices.get(agent) or (self._conduct.price if model == self._order.model else None)
        return Price(*price) if price else None


async def _answer(model: Model, request: Request, observation: Observation) -> Reply:
    """Servers take different parts of JSON Schema, and a refusal does not always say that the schema is the cause."""
    try:
        return (await model.complete(request, observation))[1]
    except ModelError as error:
        if isinstance(error, OutOfRetries | Stopped) or "response_format" not in request.settings:
            raise
        if error.usage:  # it was billed, so the schema was taken
            raise
    plain = {name: value for name, value in request.settings.items() if name != "response_format"}
    _, reply = await model.complete(replace(request, settings=plain), observation)
    return replace(reply, notes=(*reply.notes, "The request was refused, and then answered without its schema."))


def _settings(order: Order, agent: str) -> Settings:
    model = order.agent_models.get(agent, order.model)
    if model == "gold":
        raise UserError("gold only writes a suite's gold turns, so it cannot generate. --model local needs no key.")
    address = order.agent_api_bases.get(agent, order.api_base)
    return Settings(model=model, api_base=None if is_local(model) else address or None)
