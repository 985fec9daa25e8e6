"""`--dry-run`: the requests, tokens and cost that a batch would take. Nothing is sent, called or stored."""

import dataclasses
from collections.abc import Sequence
from contextlib import closing, nullcontext

from msgspec import Struct

from goldcall.agent import (
    STOP,
    USER,
    Emit,
    GoldModel,
    Observation,
    SimulatedUser,
    estimate_tokens,
    exchange_numbers,
    exchanges,
    is_finished,
)
from goldcall.dialogues import Call, Episode, Reply, Request, ToolCalls, ToolResult, Usage, UserTurn
from goldcall.store import ReplyCache

from ..environment import Services
from ..scoring.external import PLACEHOLDER
from ..step import take_step
from ..suite import Suite, with_toolsets
from .agents import AGENT
from .batch import Batch
from .client import EpisodeModels, ModelClient
from .header import find_resumable
from .totals import Spending

_JUDGE_TOKENS = 100  # a guess at a few sentences of reasons


class Estimate(Struct, kw_only=True):
    suite: str
    model: str
    format: str
    mode: str
    dry_run: bool = True
    requests: int
    stored: int
    """Steps that the run has already."""
    cached: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    at_least: bool
    """The suite has no gold, so each dialogue is taken to be answered at once; or a simulated user may say more."""


async def estimate_cost(batch: Batch) -> Estimate:
    """The prompts are the real ones. The replies, and so a free-running episode's course, are taken to be gold's."""
    settings = batch.settings
    if journal := find_resumable(batch.name, settings, batch.suite, batch.agent.format):
        batch.state.load(journal)
    batch.suite.prepare()
    suite = _without_external_calls(batch)
    suite = dataclasses.replace(suite, simulated_user=_IdealUser(original=suite.simulated_user))
    with closing(ReplyCache()) if batch.options.cache else nullcontext() as cache:
        client = _CountingClient(batch, cache)
        for episode in batch.state.to_do():
            await _play_episode(episode, batch, suite, client)
    usage = client.spending.usage
    prices = {role: price for role in client.roles_used if (price := client.roles[role].find_price())}
    return Estimate(
        suite=settings.suite,
        model=settings.model,
        format=settings.format,
        mode=settings.mode,
        requests=client.requests,
        stored=batch.state.totals.steps,
        cached=client.cached,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=round(client.spending.cost_at(prices), 6) if prices.keys() == client.roles_used else None,
        at_least=bool(suite.info.finish or settings.user),
    )


async def _play_episode(episode: Episode, batch: Batch, suite: Suite, client: ModelClient) -> None:
    agent = dataclasses.replace(batch.agent, model=client.model(AGENT, episode.repeat))
    services = Services(models=EpisodeModels(client, episode.dialogue.id))
    while not is_finished(episode):
        episode = await take_step(episode, agent, suite, services)
        if episode.mode == "teacher":
            break
    if is_finished(episode) and suite.scorer.needs_review(episode):
        stored = batch.state.auxiliary_calls.get(episode.key, ())
        await suite.scorer.review(episode, EpisodeModels(client, episode.dialogue.id, stored=stored))


class _CountingClient(ModelClient):
    """Counts requests and sends none. The agent's are answered as gold would, and the others with nothing."""

    def __init__(self, batch: Batch, cache: ReplyCache | None) -> None:
        super().__init__(batch.client.roles, batch.options, batch.client.models)
        self._cache, self._format, self._finish = cache, batch.agent.format, batch.suite.info.finish
        self._gold = GoldModel(batch.suite.dialogues, self._format)
        self.requests = self.cached = 0
        self.spending, self.roles_used = Spending(), {AGENT}

    async def complete(
        self, role: str, request: Request, observation: Observation, emit: Emit | None = None, repeat: int = 0
    ) -> tuple[Request, Reply]:
        reply = await self._write_ideal_reply(request, observation) if role == AGENT else Reply()
        if role == AGENT and self._cache and self._cache.get(self.roles[role].cache_key(request, observation, repeat)):
            self.cached += 1
        else:
            self.requests += 1
            self.roles_used.add(role)
            output_tokens = _count_tokens(reply) if role == AGENT else _JUDGE_TOKENS
            self.spending.add(role, Usage(estimate_tokens(request), output_tokens))
        return request, reply

    async def _write_ideal_reply(self, request: Request, observation: Observation) -> Reply:
        if self._finish:  # the suite has no gold
            answer = Call(self._finish, {"return_type": "give_answer", "final_answer": "Done."})
            return self._format.write(ToolCalls((answer,)), Observation())
        _, reply = await self._gold.complete(request, observation)
        return reply


@dataclasses.dataclass(frozen=True, kw_only=True)
class _IdealUser(SimulatedUser):
    """Sends the requests of the suite's simulated user, but says what the script has, or else its goal, and leaves."""

    original: SimulatedUser

    async def speak(self, episode: Episode) -> Sequence[UserTurn]:
        assert self.models
        await self.models.complete(USER, self.original.request(episode))
        dialogue, number = episode.dialogue, exchange_numbers(episode)[-1]
        if dialogue.greeting and number == 1:
            return [UserTurn(dialogue.goal, by="model")]
        script = exchanges(dialogue)
        return script[number].user if number < len(script) else [UserTurn(STOP, by="model", leaves=True)]


def _without_external_calls(batch: Batch) -> Suite:
    """The suite with only gold's recorded results behind a user's external tools."""

    async def placeholder(call: Call, complete: object) -> ToolResult:
        return PLACEHOLDER

    toolsets = {}
    for name, toolset in batch.suite.dataset.toolsets.items():
        if toolset.source:
            apis = {key: dataclasses.replace(api, remote=None) for key, api in toolset.apis.items()}
            toolsets[name] = dataclasses.replace(toolset, apis=apis, external_call=placeholder)
    return with_toolsets(batch.suite, batch.settings, toolsets)


def _count_tokens(reply: Reply) -> int:
    text = reply.text + "".join(call.name + call.arguments for call in reply.calls)
    return (len(text.encode(errors="replace")) + 3) // 4
