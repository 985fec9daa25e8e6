"""Free-running scoring: which gold calls were made, and whether the sandbox ended as it should."""

from collections.abc import Iterator

from msgspec.structs import replace

from goldcall.agent import calls_in, exchanges, finished, hits, ids_in, merge_assistant_turns, positions
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Call,
    Dialogue,
    Episode,
    ParseError,
    Reply,
    ToolCalls,
    ToolResult,
    Turn,
    Verdict,
)

from .calls import (
    ExecutedCall,
    executed_calls,
    find_candidates,
    is_right,
    score_call,
    score_search,
    score_wrong_name,
    wrong_verdict,
)
from .gold import score_missing_call, score_no_call_turn, score_reply, search_targets
from .marks import SampleScore
from .values import differing_tables, maximum_matching, replay_writes


def matched_gold_calls(episode: Episode) -> set[int]:
    """The gold calls ticked off so far."""
    return {index for attempt in episode.attempts for index in attempt.verdict.matched}


def score_free_running_turn(
    episode: Episode, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, sandbox: Sandbox
) -> Verdict:
    dialogue, done = episode.dialogue, matched_gold_calls(episode)
    if not dialogue.has_gold:
        return Verdict("unscored", "This dialogue has no gold call.")
    script = [gold for _, gold in exchanges(dialogue)]
    place = positions(episode)[-1]
    first = sum(len(calls_in(gold)) for gold in script[:place])
    current = range(first, first + len(calls_in(script[place])))
    held = _holds_back(script[place])
    if held and not isinstance(turn, ToolCalls):
        if isinstance(turn, AssistantMessage) and place in positions(episode)[:-1]:
            return Verdict("unscored", "The reply should have come first.")
        return score_no_call_turn(turn, reply, sandbox)
    if not isinstance(turn, ToolCalls):
        due = next((index for index in current if index not in done), None)
        return _judge_speech(dialogue, due, _closing(script[place]), turn, reply)
    verdicts: list[Verdict] = []
    running, made = sandbox.fork(), list(executed_calls(episode))
    for call, result in zip(turn.calls, turn.results, strict=True):
        # Gold calls of this exchange come first, but one made early or late counts too.
        waiting = sorted(set(range(len(dialogue.calls))) - done, key=lambda index: (index not in current, index))
        due = next((index for index in waiting if index < current.stop), None)
        verdicts.append(_judge_any(dialogue, waiting, due, call, result, running))
        made.append(ExecutedCall(call, result, [each.call for each in made]))
        if not verdicts[-1].matched and (freed := _freed(dialogue, waiting, made, sandbox.toolset)) is not None:
            reason = "The call is one that gold allows, and an earlier one stands for another of gold's."
            verdicts[-1] = Verdict("right", reason, gold=freed, matched=(freed,))
        done.update(verdicts[-1].matched)
        running.run(call)
    telling = min(verdicts, key=lambda verdict: (verdict.status != "wrong", not verdict.matched))
    if held:
        telling = score_no_call_turn(turn, reply, sandbox)
    return replace(telling, matched=tuple(index for verdict in verdicts for index in verdict.matched))


def _holds_back(gold: list[Turn]) -> bool:
    return any(isinstance(turn, AssistantMessage) and turn.no_call for turn in gold)


def _restraint(episode: Episode) -> list[bool]:
    """For each "no call" turn, whether the model's first answer to it was a reply."""
    first: dict[int, Turn] = {}
    for place, attempt in zip(positions(episode), episode.attempts, strict=False):
        first.setdefault(place, attempt.turn)
    script = enumerate(exchanges(episode.dialogue))
    return [isinstance(first.get(place), AssistantMessage) for place, (_, gold) in script if _holds_back(gold)]


def count_progress(episode: Episode) -> tuple[int, int]:
    """How many of the gold calls and "no call" turns are right so far, and how many there are."""
    held = _restraint(episode)
    return len(matched_gold_calls(episode)) + sum(held), len(episode.dialogue.calls) + len(held)


def _freed(dialogue: Dialogue, waiting: list[int], made: list[ExecutedCall], toolset: Toolset) -> int | None:
    """The waiting gold call that an earlier call would match, if the last call took its place.

    Where gold accepts A or B, and then only A, a model that calls A and then B has made both.
    """
    alike = {index: call for index, call in enumerate(dialogue.calls) if call.name == made[-1].call.name}
    done = sorted(alike.keys() - {*waiting})
    if not any(call.loose for call in alike.values()):
        return None
    if not any(find_candidates([alike[index] for index in done], made[-1:], toolset, is_right)):
        return None
    fits = dict(zip(alike, find_candidates([*alike.values()], made, toolset, is_right), strict=True))
    for index in (index for index in waiting if fits.get(index)):
        now = [fits[each] for each in (*done, index)]
        earlier = [[at for at in each if at < len(made) - 1] for each in now]
        if len(done) in maximum_matching(now) and len(done) not in maximum_matching(earlier):
            return index
    return None


def _closing(gold: list[Turn]) -> str | None:
    """The reply that ends an exchange in which gold makes calls."""
    turns = list(merge_assistant_turns(gold))
    return turns[-1].text if len(turns) > 1 and isinstance(turns[-1], AssistantMessage) else None


def _judge_speech(
    dialogue: Dialogue, due: int | None, reference: str | None, turn: AssistantMessage | ParseError, reply: Reply
) -> Verdict:
    if isinstance(turn, ParseError):
        return replace(score_missing_call(None, turn, reply), gold=due)
    verdict = score_reply(reference, turn, reply) if reference else Verdict("unscored", "No call was due.")
    if due is None:
        return verdict
    return replace(score_missing_call(dialogue.calls[due], turn, reply), gold=due, rouge_l=verdict.rouge_l)


def _judge_any(
    dialogue: Dialogue, waiting: list[int], due: int | None, call: Call, result: ToolResult, sandbox: Sandbox
) -> Verdict:
    gold = dialogue.calls
    alike = [index for index in waiting if gold[index].name == call.name]
    if call.name == SEARCH and SEARCH in sandbox.toolset.apis:
        return _judge_search(dialogue, alike, call, result, sandbox)
    verdict = _judge_api_call(dialogue, alike, due, call, result, sandbox)
    if verdict.matched:
        return replace(
            verdict, matched=tuple(at for at in _twins(dialogue, verdict.matched[0], sandbox) if at in waiting)
        )
    for index in sorted({*range(len(gold))} - {*waiting}) if result.error is None else ():
        again = gold[index].name == call.name and is_right(gold[index], call, sandbox)
        if again and len(_twins(dialogue, index, sandbox)) > 1:
            return Verdict("right", "The call ticks off nothing new, but gold repeats it too.", gold=index)
    return verdict


def _twins(dialogue: Dialogue, index: int, sandbox: Sandbox) -> list[int]:
    """A gold call, and the times that gold looks the same thing up again: a model may remember the answer instead."""
    gold = dialogue.calls
    alike = [at for at, call in enumerate(gold) if at != index and call == gold[index]]
    if not alike or sandbox.toolset.apis[gold[index].name].writes:
        return [index]
    outside = sandbox.toolset.is_external(gold[index].name)  # its stand-in's result never varies
    results = _recorded(dialogue) if outside else _results(gold, Sandbox(sandbox.toolset))
    return [index, *(at for at in alike if results[at] == results[index])]


def _results(calls: list[Call], sandbox: Sandbox) -> list[ToolResult]:
    return [sandbox.run(call) for call in calls]


def _recorded(dialogue: Dialogue) -> list[ToolResult]:
    return [result for turn in dialogue.turns if isinstance(turn, ToolCalls) for result in turn.results]


def _judge_api_call(
    dialogue: Dialogue, alike: list[int], due: int | None, call: Call, result: ToolResult, sandbox: Sandbox
) -> Verdict:
    gold = dialogue.calls
    if not alike:
        return replace(score_wrong_name(None if due is None else gold[due], call, sandbox), gold=due)
    verdicts = [replace(score_call(gold[index], call, sandbox), gold=index) for index in alike]
    best = min(verdicts, key=lambda verdict: (verdict.status != "right", len(verdict.differences)))
    assert best.gold is not None
    if best.status != "right":
        return best
    if result.error is not None and not _gold_fails(dialogue, best.gold, sandbox.toolset):
        reason = f"The call is gold's, but what came before made it fail: {result.error}"
        return replace(wrong_verdict("api_error", reason), gold=best.gold)
    return replace(best, matched=(best.gold,))


def _gold_fails(dialogue: Dialogue, index: int, toolset: Toolset) -> bool:
    gold = dialogue.calls
    if toolset.source:  # with the ids that the model's calls gave, gold's own run no longer tells
        recorded = _recorded(dialogue)[index]
        if recorded.origin == "sandbox" or (recorded.error is not None and toolset.is_external(gold[index].name)):
            return recorded.error is not None
    return Sandbox(toolset, gold[:index]).run(gold[index]).error is not None


def _judge_search(dialogue: Dialogue, waiting: list[int], call: Call, result: ToolResult, sandbox: Sandbox) -> Verdict:
    """One search ticks off every gold search whose API it shows, since a model has no cause to look for those again."""
    gold, wanted = dialogue.calls, search_targets(dialogue)
    verdicts = [replace(score_search(gold[at], wanted[at], call, sandbox), gold=at) for at in waiting]
    if right := [verdict for verdict in verdicts if verdict.status == "right"]:
        return replace(right[0], matched=tuple(verdict.gold for verdict in right if verdict.gold is not None))
    made = any(each.name == SEARCH and each.arguments == call.arguments for each in gold)
    if made or set(hits(call, result)[:1]) & {each.name for each in gold}:
        return Verdict("right", "The search ticks off nothing new, but it is for an API that gold uses.")
    return verdicts[0] if verdicts else Verdict("unscored", "Gold makes no further search.")


def end_state_differences(episode: Episode, toolset: Toolset) -> list[str]:
    """The tables that the episode leaves otherwise than gold would.

    Gold is run with the model's wording of each call that was matched, so that wording is not judged twice, and in
    the model's order where any will do.
    """
    gold, made = episode.dialogue.calls, calls_in(attempt.turn for attempt in episode.attempts)
    own = _own_writes(episode, toolset)
    reworded = [made[own[index]] if index in own else call for index, call in enumerate(gold)]
    groups = (sorted(group, key=lambda index: own.get(index, len(made))) for group in episode.dialogue.call_groups)
    order = [index for group in groups for index in group]
    runs = zip(gold, _results(gold, Sandbox(toolset)), _results(reworded, Sandbox(toolset)), strict=True)
    # Under another wording a later gold write may not find its row, and a model that left it out would pass.
    broken = any(toolset.apis[call.name].writes and got.error and not due.error for call, due, got in runs)
    if toolset.source and not broken:
        order = _as_numbered(order, own, episode)
    due = gold if broken else [reworded[index] for index in order]
    return differing_tables(Sandbox(toolset, due), Sandbox(toolset, made))


def _as_numbered(order: list[int], own: dict[int, int], episode: Episode) -> list[int]:
    """Gold's order, but the model's among calls to one API that only got one another's ids."""
    gold, recorded = episode.dialogue.calls, _recorded(episode.dialogue)
    results = [result for each in episode.attempts if isinstance(each.turn, ToolCalls) for result in each.turn.results]
    ids = {index: ids_in(recorded[index].output, results[at].output) for index, at in own.items()}
    for name in {gold[index].name for index in own}:
        moved = [at for at in own if gold[at].name == name and any(each.was != str(each.now) for each in ids[at])]
        if sorted(each.was for at in moved for each in ids[at]) == sorted(str(e.now) for at in moved for e in ids[at]):
            queue = iter(sorted(moved, key=own.__getitem__))
            order = [next(queue) if index in moved else index for index in order]
    return order


def _own_writes(episode: Episode, toolset: Toolset) -> dict[int, int]:
    """For each gold write that was matched, which of the model's calls did so."""
    calls, own = episode.dialogue.calls, dict[int, int]()
    sandbox, count = Sandbox(toolset), 0
    for attempt in episode.attempts:
        waiting = [index for index in attempt.verdict.matched if toolset.apis[calls[index].name].writes]
        for call in calls_in([attempt.turn]):
            # A verdict lists its matches in the order of the calls that made them.
            alike = waiting and calls[waiting[0]].name == call.name
            if alike and is_right(calls[waiting[0]], call, sandbox):
                own[waiting.pop(0)] = count
            replay_writes(sandbox, [call])
            count += 1
    writes = [index for index in sorted(matched_gold_calls(episode)) if toolset.apis[calls[index].name].writes]
    if len(own) < len(writes) and any(calls[index].loose for index in writes):  # see `_freed`
        pairs = maximum_matching(
            find_candidates([calls[index] for index in writes], list(executed_calls(episode)), toolset, is_right)
        )
        return {writes[number]: at for number, at in pairs.items()}
    return own


def free_running_scores(episode: Episode, toolset: Toolset) -> Iterator[SampleScore]:
    """Nothing until the episode has ended: a gold call that is still to come is not yet missed."""
    count, done = len(episode.dialogue.calls), matched_gold_calls(episode)
    if not episode.dialogue.has_gold or not finished(episode):
        return
    held = _restraint(episode)
    yield from (SampleScore("accuracy", index in done) for index in range(count))
    yield from (SampleScore(metric, each) for metric in ("accuracy", "no_call") for each in held)
    same_state = not end_state_differences(episode, toolset)
    yield SampleScore("end_state", same_state)
    yield SampleScore("dialogue_accuracy", same_state and len(done) == count and all(held))
    scores = {place: each.verdict.rouge_l for place, each in zip(positions(episode), episode.attempts, strict=False)}
    for place, (_, gold) in enumerate(exchanges(episode.dialogue)):
        if _closing(gold):
            yield SampleScore("rouge_l", scores.get(place) or 0.0)
