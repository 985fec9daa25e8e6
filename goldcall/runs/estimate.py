"""`--dry-run`: the requests, tokens and cost that a batch would take. Nothing is sent, called or stored."""

import dataclasses
from collections.abc import Sequence
from contextlib import ExitStack, closing

from msgspec import Struct

from goldcall.agent import (
    STOP,
    USER,
    Emit,
    GoldModel,
    Model,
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
from ..scoring.scorer import PLACEHOLDER
from ..settings import RunOptions
from ..step import is_greeting_due, observe, take_step
from ..suite import Suite, with_toolsets
from .agents import AGENT
from .batch import Batch
from .client import EpisodeModels, ModelClient
from .header import find_resumable

_JUDGE_TOKENS = 100  # a guess at a few sentences of reasons


class Estimate(Struct, kw_only=True):
    suite: str
    model: str
    format: str
    mode: str
    dry_run: bool = True
    requests: int = 0
    stored: int = 0
    """Steps that the run has already."""
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    at_least: bool = False
    """The suite has no gold, so each dialogue is taken to be answered at once; or a simulated user may say more."""


@dataclasses.dataclass
class _StubModel:
    """Gives one reply to everything."""

    name: str = ""
    reply: Reply = dataclasses.field(default_factory=Reply)
    request_tokens: list[int] = dataclasses.field(default_factory=list)

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        self.request_tokens.append(estimate_tokens(request))
        return request, self.reply

    async def close(self) -> None:
        pass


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


async def estimate_cost(batch: Batch) -> Estimate:
    """The prompts are the real ones. The replies, and so a free-running episode's course, are taken to be gold's."""
    settings, format, roles = batch.settings, batch.agent.format, batch.client.roles
    if journal := find_resumable(batch.name, settings, batch.suite, format):
        batch.state.load(journal)
    estimate = Estimate(suite=settings.suite, model=settings.model, format=settings.format, mode=settings.mode)
    estimate.stored, estimate.at_least = batch.state.totals.steps, bool(batch.suite.info.finish or settings.user)
    batch.suite.prepare()
    stubs = {name: _StubModel(role.model) for name, role in roles.items()}
    with ExitStack() as stack:
        cache = stack.enter_context(closing(ReplyCache())) if batch.options.cache else None
        await _count_requests(batch, estimate, cache, ModelClient(roles, RunOptions(), stubs))
    if price := roles[AGENT].find_price():
        estimate.cost = round(price.of(Usage(estimate.input_tokens, estimate.output_tokens)), 6)
    for name, stub in stubs.items():
        if stub.request_tokens:
            usage = Usage(sum(stub.request_tokens), _JUDGE_TOKENS * len(stub.request_tokens))
            estimate.requests += len(stub.request_tokens)
            estimate.input_tokens += usage.input_tokens
            estimate.output_tokens += usage.output_tokens
            price = roles[name].find_price()
            estimate.cost = round(estimate.cost + price.of(usage), 6) if price and estimate.cost is not None else None
    return estimate


async def _count_requests(batch: Batch, estimate: Estimate, cache: ReplyCache | None, stubs: ModelClient) -> None:
    suite, agent = _without_external_calls(batch), dataclasses.replace(batch.agent, model=_ideal_model(batch))
    suite = dataclasses.replace(suite, simulated_user=_IdealUser(original=suite.simulated_user))
    for episode in batch.state.to_do():
        services = Services(models=EpisodeModels(stubs, episode.dialogue.id))
        while not is_finished(episode):
            observation, greets = observe(episode, suite), is_greeting_due(episode)
            episode = await take_step(episode, agent, suite, services)
            if greets:
                continue
            attempt = episode.attempts[-1]
            for sent in (attempt, attempt.edit) if attempt.edit else (attempt,):
                if cache and cache.get(batch.client.roles[AGENT].cache_key(sent.request, observation, episode.repeat)):
                    estimate.cached += 1
                else:
                    estimate.requests += 1
                    estimate.input_tokens += estimate_tokens(sent.request)
                    estimate.output_tokens += _reply_tokens(sent.reply)
            if episode.mode == "teacher":
                break
        if is_finished(episode) and suite.scorer.needs_review(episode):
            stored = batch.state.auxiliary_calls.get(episode.key, ())
            await suite.scorer.review(episode, EpisodeModels(stubs, episode.dialogue.id, stored=stored))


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


def _ideal_model(batch: Batch) -> Model:
    format, finish = batch.agent.format, batch.suite.info.finish
    if not finish:
        return GoldModel(batch.suite.dialogues, format)
    answer = Call(finish, {"return_type": "give_answer", "final_answer": "Done."})
    return _StubModel(reply=format.write(ToolCalls((answer,)), Observation()))


def _reply_tokens(reply: Reply) -> int:
    text = reply.text + "".join(call.name + call.arguments for call in reply.calls)
    return (len(text.encode(errors="replace")) + 3) // 4
