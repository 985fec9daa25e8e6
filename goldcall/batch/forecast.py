"""What a run would ask for and cost. Nothing is sent, and the run is not written."""

import dataclasses
from contextlib import ExitStack, closing

from msgspec import Struct

from goldcall.agent import Emit, GoldModel, Model, Observation, Price, advance, estimate_tokens, finished, observe
from goldcall.dialogues import Call, Reply, Request, ToolCalls, Usage
from goldcall.store import ReplyCache

from ..consulting import Consulting
from ..runs import resumable
from .asking import reply_key
from .budget import price_of
from .runner import Batch


class Forecast(Struct, kw_only=True):
    suite: str
    model: str
    format: str
    mode: str
    dry_run: bool = True
    requests: int = 0
    stored: int = 0
    """Answers that the run has already."""
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    at_least: bool = False
    """The suite has no gold, so each dialogue is taken to be answered at once."""


_JUDGEMENT = 100  # tokens; a guess at a few sentences of reasons


@dataclasses.dataclass
class _StandIn:
    """A model that gives one reply to everything, and keeps count."""

    name: str = ""
    reply: Reply = dataclasses.field(default_factory=Reply)
    asked: list[int] = dataclasses.field(default_factory=list)
    """The tokens of each request."""

    async def load(self, emit: Emit | None = None) -> None:
        pass

    async def complete(
        self, request: Request, observation: Observation, emit: Emit | None = None
    ) -> tuple[Request, Reply]:
        self.asked.append(estimate_tokens(request))
        return request, self.reply

    async def close(self) -> None:
        pass


async def forecast(batch: Batch) -> Forecast:
    """The prompts are the real ones. The answers, and a free-running episode's course, are taken to be gold's."""
    settings, format = batch.settings, batch.agent.format
    if journal := resumable(batch.name, settings, batch.suite, format):
        batch.tally.add_stored(journal)
    found = Forecast(suite=settings.suite, model=settings.model, format=format.name, mode=settings.mode)
    found.stored = batch.tally.answered
    found.at_least = bool(batch.suite.finish)
    batch.suite.prepare()
    roles = {role: _StandIn(getattr(settings, role) or "") for role in batch.suite.roles}
    with ExitStack() as stack:
        cache = stack.enter_context(closing(ReplyCache())) if batch.run_options.cache else None
        await _rehearse(batch, found, cache, roles)
    if price := price_of(settings, batch.run_options):
        found.cost = round(price.of(Usage(found.input_tokens, found.output_tokens)), 6)
    for role, model in roles.items():
        if model.asked:
            _add_role(found, model.asked, price_of(settings, batch.run_options, role))
    return found


def _add_role(found: Forecast, asked: list[int], price: Price | None) -> None:
    usage = Usage(sum(asked), _JUDGEMENT * len(asked))
    found.requests += len(asked)
    found.input_tokens += usage.input_tokens
    found.output_tokens += usage.output_tokens
    found.cost = None if found.cost is None or price is None else round(found.cost + price.of(usage), 6)


def _understudy(batch: Batch) -> Model:
    format, finish = batch.agent.format, batch.suite.finish
    if not finish:
        return GoldModel(batch.suite.dialogues, format)
    answer = Call(finish, {"return_type": "give_answer", "final_answer": "Done."})
    return _StandIn(reply=format.write(ToolCalls((answer,)), Observation()))


async def _rehearse(batch: Batch, found: Forecast, cache: ReplyCache | None, roles: dict[str, _StandIn]) -> None:
    gold = dataclasses.replace(batch.agent, model=_understudy(batch))
    for repeat, episode in batch.tally.assembly.to_do():
        while not finished(episode):
            observation = observe(episode, batch.suite)
            episode = await advance(episode, gold, batch.suite)
            attempt = episode.attempts[-1]
            for asked in (attempt, attempt.edit) if attempt.edit else (attempt,):
                if cache and cache.get(reply_key(batch.settings, asked.request, observation, repeat)):
                    found.cached += 1
                else:
                    found.requests += 1
                    found.input_tokens += estimate_tokens(asked.request)
                    found.output_tokens += _tokens(asked.reply)
            if episode.mode == "teacher":
                break
        if episode.mode == "free" and batch.suite.assesses(episode):
            id_ = episode.dialogue.id
            stored = batch.tally.assembly.consulted.get((repeat, id_), ())
            await batch.suite.assess(episode, Consulting(roles.__getitem__, id_, stored))


def _tokens(reply: Reply) -> int:
    text = reply.text + "".join(call.name + call.arguments for call in reply.calls)
    return (len(text.encode(errors="replace")) + 3) // 4
