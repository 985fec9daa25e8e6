"""Free-running scoring: which gold calls were made, and whether the sandbox ended as it should."""

from collections.abc import Iterator

from msgspec.structs import replace

from goldcall.agent import calls_in, exchanges, finished, hits, positions, with_thoughts
from goldcall.apis import Sandbox, World
from goldcall.dialogues import SEARCH, Act, Call, Dialogue, Episode, Garbled, Reply, Result, Say, Turn, Verdict

from .calls import judge_call, judge_name, judge_search, wrong
from .marks import Mark
from .state import differing_tables
from .turns import judge_no_call, judge_reply, sought


def matched(episode: Episode) -> set[int]:
    """The gold calls ticked off so far."""
    return {index for attempt in episode.attempts for index in attempt.verdict.matched}


def judge(episode: Episode, turn: Act | Say | Garbled, reply: Reply, sandbox: Sandbox) -> Verdict:
    dialogue, done = episode.dialogue, matched(episode)
    if not dialogue.calls:
        return Verdict("unscored", "This dialogue has no gold call.")
    script = [gold for _, gold in exchanges(dialogue)]
    place = positions(episode)[-1]
    first = sum(len(calls_in(gold)) for gold in script[:place])
    current = range(first, first + len(calls_in(script[place])))
    if not isinstance(turn, Act):
        due = next((index for index in current if index not in done), None)
        return _judge_speech(dialogue, due, _closing(script[place]), turn, reply)
    verdicts: list[Verdict] = []
    running = sandbox.fork()
    for call, result in zip(turn.calls, turn.results, strict=True):
        # Gold calls of this exchange come first, but one made early or late counts too.
        waiting = sorted(set(range(len(dialogue.calls))) - done, key=lambda index: (index not in current, index))
        due = next((index for index in waiting if index < current.stop), None)
        verdicts.append(_judge_any(dialogue, waiting, due, call, result, running))
        done.update(verdicts[-1].matched)
        running.run(call)
    telling = min(verdicts, key=lambda verdict: (verdict.status != "wrong", not verdict.matched))
    return replace(telling, matched=tuple(index for verdict in verdicts for index in verdict.matched))


def _closing(gold: list[Turn]) -> str | None:
    """The reply that ends an exchange in which gold makes calls."""
    turns = list(with_thoughts(gold))
    return turns[-1].text if len(turns) > 1 and isinstance(turns[-1], Say) else None


def _judge_speech(
    dialogue: Dialogue, due: int | None, reference: str | None, turn: Say | Garbled, reply: Reply
) -> Verdict:
    if isinstance(turn, Garbled):
        return replace(judge_no_call(None, turn, reply), gold=due)
    verdict = judge_reply(reference, turn, reply) if reference else Verdict("unscored", "No call was due.")
    if due is None:
        return verdict
    return replace(judge_no_call(dialogue.calls[due], turn, reply), gold=due, rouge_l=verdict.rouge_l)


def _judge_any(
    dialogue: Dialogue, waiting: list[int], due: int | None, call: Call, result: Result, sandbox: Sandbox
) -> Verdict:
    gold = dialogue.calls
    alike = [index for index in waiting if gold[index].name == call.name]
    if call.name == SEARCH and SEARCH in sandbox.world.apis:
        return _judge_search(dialogue, alike, call, result, sandbox)
    verdict = _judge_api_call(gold, alike, due, call, result, sandbox)
    if verdict.matched:
        return replace(verdict, matched=tuple(at for at in _twins(gold, verdict.matched[0], sandbox) if at in waiting))
    for index, each in enumerate(gold):
        repeated = each.name == call.name and index not in waiting and len(_twins(gold, index, sandbox)) > 1
        if repeated and result.error is None and judge_call(each, call, sandbox).status == "right":
            return Verdict("right", "The call ticks off nothing new, but gold repeats it too.", gold=index)
    return verdict


def _twins(gold: list[Call], index: int, sandbox: Sandbox) -> list[int]:
    """A gold call, and the times that gold looks the same thing up again: a model may remember the answer instead."""
    alike = [at for at, call in enumerate(gold) if at != index and call == gold[index]]
    if not alike or sandbox.world.apis[gold[index].name].writes:
        return [index]
    results = _results(gold, Sandbox(sandbox.world))
    return [index, *(at for at in alike if results[at] == results[index])]


def _results(calls: list[Call], sandbox: Sandbox) -> list[Result]:
    return [sandbox.run(call) for call in calls]


def _judge_api_call(
    gold: list[Call], alike: list[int], due: int | None, call: Call, result: Result, sandbox: Sandbox
) -> Verdict:
    if not alike:
        return replace(judge_name(None if due is None else gold[due], call, sandbox), gold=due)
    verdicts = [replace(judge_call(gold[index], call, sandbox), gold=index) for index in alike]
    best = min(verdicts, key=lambda verdict: (verdict.status != "right", len(verdict.differences)))
    assert best.gold is not None
    if best.status != "right":
        return best
    if result.error is not None and Sandbox(sandbox.world, gold[: best.gold]).run(gold[best.gold]).error is None:
        reason = f"The call is gold's, but what came before made it fail: {result.error}"
        return replace(wrong("api_error", reason), gold=best.gold)
    return replace(best, matched=(best.gold,))


def _judge_search(dialogue: Dialogue, waiting: list[int], call: Call, result: Result, sandbox: Sandbox) -> Verdict:
    """One search ticks off every gold search whose API it shows, since a model has no cause to look for those again."""
    gold = dialogue.calls
    verdicts = [replace(judge_search(gold[at], sought(dialogue, at), call, sandbox), gold=at) for at in waiting]
    if right := [verdict for verdict in verdicts if verdict.status == "right"]:
        return replace(right[0], matched=tuple(verdict.gold for verdict in right if verdict.gold is not None))
    made = any(each.name == SEARCH and each.arguments == call.arguments for each in gold)
    if made or set(hits(call, result)[:1]) & {each.name for each in gold}:
        return Verdict("right", "The search ticks off nothing new, but it is for an API that gold uses.")
    return verdicts[0] if verdicts else Verdict("unscored", "Gold makes no further search.")


def end_state_differences(episode: Episode, world: World) -> list[str]:
    """The tables that the episode leaves otherwise than gold would.

    Gold is run with the model's wording of each call that was matched, so that wording is not judged twice.
    """
    gold, recorded, reworded = episode.dialogue.calls, Sandbox(world), Sandbox(world)
    runs = zip(gold, _results(gold, recorded), _results(_reworded(episode, world), reworded), strict=True)
    # Under another wording a later gold write may not find its row, and a model that left it out would pass.
    broken = any(world.apis[call.name].writes and got.error and not due.error for call, due, got in runs)
    actual = Sandbox(world, calls_in(attempt.turn for attempt in episode.attempts))
    return differing_tables(recorded if broken else reworded, actual)


def _reworded(episode: Episode, world: World) -> list[Call]:
    """The gold calls, with the model's own in place of each write that it matched."""
    calls = episode.dialogue.calls
    made: list[Call] = []
    for attempt in episode.attempts:
        waiting = [index for index in attempt.verdict.matched if world.apis[calls[index].name].writes]
        for call in calls_in([attempt.turn]):
            # A verdict lists its matches in the order of the calls that made them.
            alike = waiting and calls[waiting[0]].name == call.name
            if alike and judge_call(calls[waiting[0]], call, Sandbox(world, made)).status == "right":
                calls[waiting.pop(0)] = call
            made.append(call)
    return calls


def marks(episode: Episode, world: World) -> Iterator[Mark]:
    """Nothing until the episode has ended: a gold call that is still to come is not yet missed."""
    count, done = len(episode.dialogue.calls), matched(episode)
    if not count or not finished(episode):
        return
    yield from (Mark("accuracy", index in done) for index in range(count))
    same_state = not end_state_differences(episode, world)
    yield Mark("end_state", same_state)
    yield Mark("dialogue_accuracy", same_state and len(done) == count)
    scores = {place: each.verdict.rouge_l for place, each in zip(positions(episode), episode.attempts, strict=False)}
    for place, (_, gold) in enumerate(exchanges(episode.dialogue)):
        if _closing(gold):
            yield Mark("rouge_l", scores.get(place) or 0.0)
