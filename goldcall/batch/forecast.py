"""What a run would ask for and cost. Nothing is sent, and the run is not written."""

import dataclasses
from contextlib import ExitStack, closing

from msgspec import Struct

from goldcall.agent import GoldModel, advance, estimate_tokens, finished, look
from goldcall.dialogues import Reply, Usage
from goldcall.store import ReplyCache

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


async def forecast(batch: Batch) -> Forecast:
    """The prompts are the real ones. The answers, and a free-running episode's course, are taken to be gold's."""
    settings, format = batch.settings, batch.agent.format
    if journal := resumable(batch.name, settings, batch.suite, format):
        batch.tally.add_stored(journal)
    found = Forecast(suite=settings.suite, model=settings.model, format=format.name, mode=settings.mode)
    found.stored = batch.tally.answered
    with ExitStack() as stack:
        await _rehearse(batch, found, stack.enter_context(closing(ReplyCache())) if batch.conduct.cache else None)
    if price := price_of(settings, batch.conduct):
        found.cost = round(price.of(Usage(found.input_tokens, found.output_tokens)), 6)
    return found


async def _rehearse(batch: Batch, found: Forecast, cache: ReplyCache | None) -> None:
    gold = dataclasses.replace(batch.agent, model=GoldModel(batch.suite.dialogues, batch.agent.format))
    for repeat, episode in batch.tally.assembly.to_do():
        while not finished(episode):
            view = look(episode, batch.suite)
            episode = await advance(episode, gold, batch.suite)
            attempt = episode.attempts[-1]
            if cache and cache.get(reply_key(batch.settings, attempt.request, view, repeat)):
                found.cached += 1
            else:
                found.requests += 1
                found.input_tokens += estimate_tokens(attempt.request)
                found.output_tokens += _tokens(attempt.reply)
            if episode.mode == "teacher":
                break


def _tokens(reply: Reply) -> int:
    text = reply.text + "".join(call.name + call.arguments for call in reply.calls)
    return (len(text.encode(errors="replace")) + 3) // 4
