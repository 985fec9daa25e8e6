"""The free-running rules: which gold calls the model made, and whether the sandbox ended in the gold state.

A gold call is named by its index in `Dialogue.calls`. It is *matched* once a call of the model's has been accepted for
it, and *unmatched* until then. It counts whenever it is made: early, late or out of order. A wrong look-up, or a call
that the tool refuses, gets a verdict but costs no score, since the model may recover from it.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from goldcall.agent import (
    EARLY_STOP,
    all_attempts,
    call_results,
    calls_in,
    exchange_numbers,
    exchanges,
    is_finished,
    merge_assistant_turns,
    search_hits,
    stopped_early,
)
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Attempt,
    Call,
    Dialogue,
    Episode,
    ParseError,
    Reply,
    SampleScore,
    ToolCalls,
    ToolResult,
    Turn,
    Verdict,
)

from .calls import (
    ExecutedCall,
    executed_calls,
    failing_gold_calls,
    find_candidates,
    is_right,
    matched_gold_calls,
    score_call,
    score_search,
    score_wrong_name,
)
from .checks import FAILED_CHECK, check_conversation, closing_checks, is_only_rubric
from .end_state import end_state_differences, run_calls
from .gold import dialogue_scores, score_invalid_gold, score_missing_call, score_no_call_turn, score_reply
from .retrieval import search_targets
from .values import maximum_matching
from .writes import count_writes, flag_writes, is_taken_to_write, makes_write, write_scores


def score_free_running_turn(episode: Episode, turn: AssistantTurn, reply: Reply, sandbox: Sandbox) -> Verdict:
    """Score the episode's next turn against every gold call that is still unmatched."""
    dialogue = episode.dialogue
    if not dialogue.has_gold:
        return Verdict("unscored", "This dialogue has no gold call.")
    gold_turns = [turns for _, turns in exchanges(dialogue)]
    exchange = exchange_numbers(episode)[-1]
    gold_turns += [[]] * (exchange + 1 - len(gold_turns))  # the user may say more than the dialogue has
    first = sum(len(calls_in(turns)) for turns in gold_turns[:exchange])
    current = range(first, first + len(calls_in(gold_turns[exchange])))
    if episode.user != "script":  # it may ask for anything at any time
        current = range(len(dialogue.calls))
    expects_no_call = exchange in _no_call_exchanges(episode)
    if isinstance(turn, ToolCalls):
        verdict, writes = _score_calls(episode, current, turn, sandbox)
        if verdict.status == "right" and not verdict.matched and _repeats_searches(episode, turn):
            verdict = Verdict("unscored", "Repeats an earlier search.")
        unwanted = tuple(call for call in turn.calls if call.name not in dialogue.allow)
        if expects_no_call and unwanted:  # the turn is wrong, but its calls still match their gold calls
            verdict = replace(score_no_call_turn(ToolCalls(unwanted), reply, sandbox), matched=verdict.matched)
        return flag_writes(verdict, writes, sandbox)
    if expects_no_call:
        if isinstance(turn, AssistantMessage) and exchange in _first_responses(episode):
            return Verdict("unscored", "The reply should have come first.")
        return score_no_call_turn(turn, reply, sandbox)
    matched = matched_gold_calls(episode)
    due = next((index for index in _unmatched_gold_calls(dialogue, matched) if index in current), None)
    if episode.user != "script" and isinstance(turn, AssistantMessage) and due is not None:
        return Verdict("unscored", "The gold calls can still be made once the user has answered.")
    reference = _closing_reply(gold_turns[exchange]) if episode.user == "script" else None
    return mark_sign_off(_score_message(dialogue, due, reference, turn, reply), episode)


def _repeats_searches(episode: Episode, turn: ToolCalls) -> bool:
    if any(call.name != SEARCH for call in turn.calls):
        return False
    earlier = [call.arguments for call in calls_in(attempt.turn for attempt in episode.attempts) if call.name == SEARCH]
    return all(call.arguments in earlier for call in turn.calls)


def score_last_reply(episode: Episode) -> Verdict:
    """Once a user with no script has left, the agent's last message is wrong if a gold call was never made."""
    *earlier, last = episode.attempts
    unmatched = _unmatched_gold_calls(episode.dialogue, matched_gold_calls(episode))
    if not unmatched or not isinstance(last.turn, AssistantMessage) or last.verdict.status == "wrong":
        return last.verdict
    verdict = _score_message(episode.dialogue, unmatched[0], None, last.turn, last.reply)
    if stopped_early(episode):
        return replace(verdict, cause=EARLY_STOP)
    return mark_sign_off(verdict, replace(episode, attempts=tuple(earlier)))


def mark_sign_off(verdict: Verdict, episode: Episode) -> Verdict:
    """A reply that leaves a gold call unmade follows from a wrong try at it, or at another, in the same exchange."""
    if verdict.error_class != "no_call":
        return verdict
    *numbers, exchange = exchange_numbers(episode)
    matched = matched_gold_calls(episode)
    for number, attempt in zip(numbers, episode.attempts, strict=True):
        earlier = attempt.verdict
        is_near = number == exchange or episode.user != "script"
        if is_near and earlier.counted_error and earlier.gold is not None and earlier.gold not in matched:
            return _mark_following(verdict, attempt.step)
    return verdict


def mark_after_write(verdict: Verdict, episode: Episode) -> Verdict:
    """A wrong verdict that is due to the state follows from the first unrequested write, if there was one."""
    step = next((attempt.step for attempt in episode.attempts if attempt.verdict.unrequested), None)
    return verdict if step is None else _mark_following(verdict, step)


def _mark_following(verdict: Verdict, step: int) -> Verdict:
    return replace(verdict, follows=step, reason=f"{verdict.reason} It follows from the error at step {step + 1}.")


def free_running_scores(episode: Episode, toolset: Toolset) -> Iterator[SampleScore]:
    """Yields nothing until the episode has ended, since an unmatched gold call may still be made."""
    gold = {index: call for index, call in enumerate(episode.dialogue.calls) if not call.invalid}
    if not (gold or episode.dialogue.no_calls or episode.dialogue.reply_checks) or not is_finished(episode):
        return
    credited, replies = _credited_gold_calls(episode, toolset), _reply_results(episode)
    writes, failed_calls = _count_surplus_writes(episode), _count_failed_call_checks(episode)
    for index, call in gold.items():
        yield SampleScore("accuracy", index in credited)
        yield SampleScore("search_accuracy" if call.name == SEARCH else "call_accuracy", index in credited)
    for right in replies:
        yield SampleScore("accuracy", right)
    for right in _no_call_results(episode):
        yield SampleScore("no_call", right)
    for score in (*write_scores(writes), *[SampleScore("accuracy", False, part=FAILED_CHECK)] * failed_calls):
        yield from (score, replace(score, metric="call_accuracy"))
    same_state = not end_state_differences(episode, toolset)
    yield SampleScore("end_state", same_state)
    has_every_item = len(credited) == len(gold) and all(replies)
    yield from dialogue_scores(episode, same_state and has_every_item and not writes and not failed_calls)
    attempts = zip(exchange_numbers(episode), episode.attempts, strict=False)
    last_rouge = {exchange: attempt.verdict.rouge_l for exchange, attempt in attempts}
    for exchange, (_, gold_turns) in enumerate(exchanges(episode.dialogue)):
        if _closing_reply(gold_turns) and episode.user == "script":
            yield SampleScore("rouge_l", last_rouge.get(exchange) or 0.0)


def _unmatched_gold_calls(dialogue: Dialogue, matched: set[int]) -> list[int]:
    """A logged call that breaks its schema is never due."""
    return [index for index, call in enumerate(dialogue.calls) if index not in matched and not call.invalid]


def count_progress(episode: Episode, toolset: Toolset) -> tuple[int, int]:
    """How many of the items of `accuracy` are right so far, and how many there are."""
    replies, added = _reply_results(episode), _count_surplus_writes(episode) + _count_failed_call_checks(episode)
    total = sum(not call.invalid for call in episode.dialogue.calls) + len(replies) + added
    return len(_credited_gold_calls(episode, toolset)) + sum(replies), total


def _credited_gold_calls(episode: Episode, toolset: Toolset) -> set[int]:
    """The matched gold calls, but for each search whose tool the model has not called although gold does.

    Where gold calls none of the tools that a search is for, any of the tools that it does call will do.
    """
    dialogue = episode.dialogue
    needed = {call.name for call in dialogue.calls} - {SEARCH}
    called = {call.name for call in calls_in(attempt.turn for attempt in episode.attempts)}
    unused = {
        index
        for index, targets in search_targets(dialogue, toolset).items()
        if needed and called.isdisjoint(needed.intersection(targets) or needed)
    }
    return {index for index in matched_gold_calls(episode) - unused if not dialogue.calls[index].invalid}


def _count_surplus_writes(episode: Episode) -> int:
    """The unrequested writes that `accuracy` does not count already, so that one mistake counts once.

    It counts one that failed a "no call" turn, and one that took the place of a gold call to the same tool.
    """
    writes = count_writes(attempt.verdict for attempt in episode.attempts)
    if not writes:
        return 0
    gold, unmatched = episode.dialogue.calls, _unmatched_gold_calls(episode.dialogue, matched_gold_calls(episode))
    counted = Counter(gold[index].name for index in unmatched)
    counted.update(name for first in _no_call_responses(episode) if first for name in first.verdict.unrequested[:1])
    return (writes - counted).total()


def _count_failed_call_checks(episode: Episode) -> int:
    """The steps with a call that fails a check, on an abandoned branch too, but for those that "no call" counts."""
    counted = _no_call_responses(episode)
    failed = (attempt for attempt in all_attempts(episode) if {*attempt.verdict.failed_checks} - {"reply"})
    return sum(attempt not in counted for attempt in failed)


# Messages


def _expects_no_call(gold_turns: list[Turn]) -> bool:
    return any(isinstance(turn, AssistantMessage) and turn.no_call for turn in gold_turns)


def _no_call_exchanges(episode: Episode) -> list[int]:
    """Those with a "no call" turn. A user with no script is known to say only the first of the dialogue's turns."""
    script = exchanges(episode.dialogue)[: None if episode.user == "script" else 1]
    return [exchange for exchange, (_, gold_turns) in enumerate(script) if _expects_no_call(gold_turns)]


def _no_call_results(episode: Episode) -> list[bool]:
    """For each "no call" turn, whether the model's first response to it was a message."""
    if episode.user != "script" and episode.attempts and not episode.dialogue.calls:  # no turn needs a call
        only_messages = all(_is_message(attempt) for attempt in episode.attempts if not _is_allowed(attempt, episode))
        return [only_messages] * len(episode.dialogue.no_calls)
    return [_is_message(first) for first in _no_call_responses(episode)]


def _reply_results(episode: Episode) -> list[bool]:
    """For each gold reply that is "no call" or has checks, whether the model's was right.

    One that has only a rubric is left out until a judge has graded it.
    """
    lasts = dict(zip(exchange_numbers(episode), episode.attempts, strict=False))
    checked = {} if episode.user == "script" else check_conversation(episode)
    no_calls, results = iter(_no_call_results(episode)), []
    for exchange, (_, gold_turns) in enumerate(exchanges(episode.dialogue)):
        last, checks = lasts.get(exchange), closing_checks(gold_turns)
        passes = last is not None and _is_message(last) and not last.verdict.failed_checks
        undecided = last.verdict.undecided if last else ""
        if reply := checked.get(exchange):
            passes, undecided = not reply.failures, reply.undecided
        if _expects_no_call(gold_turns) and (made_no_call := next(no_calls, None)) is not None:
            results.append(made_no_call and (passes or not checks))
        elif checks and not (undecided and is_only_rubric(checks)):
            results.append(passes)
    return results


def _is_message(attempt: Attempt | None) -> bool:
    return attempt is not None and isinstance(attempt.turn, AssistantMessage)


def _is_allowed(attempt: Attempt, episode: Episode) -> bool:
    names = {call.name for call in calls_in([attempt.turn])}
    return bool(names) and names.issubset(episode.dialogue.allow)


def _first_responses(episode: Episode) -> dict[int, Attempt]:
    """By exchange, the first step that does more than call allowed tools."""
    firsts: dict[int, Attempt] = {}
    for exchange, attempt in zip(exchange_numbers(episode), episode.attempts, strict=False):
        if not _is_allowed(attempt, episode):
            firsts.setdefault(exchange, attempt)
    return firsts


def _no_call_responses(episode: Episode) -> list[Attempt | None]:
    """The model's first response to each "no call" turn, if it has got that far."""
    firsts = _first_responses(episode)
    return [firsts.get(exchange) for exchange in _no_call_exchanges(episode)]


def has_scored_reply(dialogue: Dialogue) -> bool:
    return any(_closing_reply(gold_turns) for _, gold_turns in exchanges(dialogue))


def _closing_reply(gold_turns: list[Turn]) -> str | None:
    """The gold reply that ends an exchange, if gold makes calls before it."""
    turns = list(merge_assistant_turns(gold_turns))
    return turns[-1].text if len(turns) > 1 and isinstance(turns[-1], AssistantMessage) else None


def _score_message(
    dialogue: Dialogue, due: int | None, reference: str | None, turn: AssistantMessage | ParseError, reply: Reply
) -> Verdict:
    if isinstance(turn, ParseError):
        return replace(score_missing_call(None, turn, reply), gold=due)
    verdict = score_reply(reference, turn, reply) if reference else Verdict("unscored", "No call was due.")
    if due is None:
        return verdict
    return replace(score_missing_call(dialogue.calls[due], turn, reply), gold=due, rouge_l=verdict.rouge_l)


# Tool calls


def _score_calls(episode: Episode, current: range, turn: ToolCalls, sandbox: Sandbox) -> tuple[Verdict, list[str]]:
    """Score each call of a turn in order. `current` holds the gold calls of the current exchange.

    The turn gets the verdict of its first wrong call, or else of its first call that matched a gold call. With it
    come the tools of its unrequested writes.
    """
    dialogue, matched, executed = episode.dialogue, matched_gold_calls(episode), list(executed_calls(episode))
    sandbox = sandbox.fork()
    verdicts: list[Verdict] = []
    writes: list[str] = []
    for call, result in call_results([turn]):
        # This exchange's gold calls are tried first, but a call that is made early or late counts too.
        unmatched = sorted(_unmatched_gold_calls(dialogue, matched), key=lambda index: (index not in current, index))
        due = next((index for index in unmatched if index < current.stop), None)
        verdict = _score_one_call(episode, unmatched, due, call, result, sandbox)
        executed.append(ExecutedCall(call, result, [earlier.call for earlier in executed]))
        if not verdict.matched and (index := _find_rematch(dialogue, unmatched, executed, sandbox.toolset)) is not None:
            reason = "Matches a gold call, now that an earlier call is counted for another."
            verdict = Verdict("right", reason, gold=index, matched=(index,))
        if verdict.status == "wrong" and (index := _find_invalid_gold(dialogue, current, matched, call)) is not None:
            verdict = replace(score_invalid_gold(dialogue, index), matched=(index,))
        if verdict.status == "wrong" and call.name in dialogue.allow:
            near_miss = f" {verdict.reason}" if verdict.differences else ""
            verdict = Verdict("unscored", f"{call.name} may be called at any time.{near_miss}")
        if verdict.status == "wrong" and _is_unrequested_write(dialogue, call, result, sandbox):
            writes.append(call.name)
        verdicts.append(verdict)
        matched.update(verdict.matched)
        sandbox.run(call)
    decisive = min(
        verdicts, key=lambda verdict: (not verdict.counted_error, not verdict.error_class, not verdict.matched)
    )
    return replace(decisive, matched=tuple(index for verdict in verdicts for index in verdict.matched)), writes


def _find_invalid_gold(dialogue: Dialogue, current: range, matched: set[int], call: Call) -> int | None:
    """The invalid logged call that a call takes the place of. If the log tried again, that try is the one to match."""
    gold = dialogue.calls
    same_name = [index for index in current if gold[index].name == call.name]
    never_corrected = takewhile(lambda index: gold[index].invalid, reversed(same_name))
    return min(set(never_corrected) - matched, default=None)


def _is_unrequested_write(dialogue: Dialogue, call: Call, result: ToolResult, sandbox: Sandbox) -> bool:
    """For a call that matched no gold call. Trying again a call that the dialogue scripts to fail changes nothing."""
    if not makes_write(call, result, sandbox):
        return False
    failing = failing_gold_calls(dialogue)
    return not (sandbox.toolset.is_external(call.name) and any(is_right(gold, call, sandbox) for gold in failing))


def _score_one_call(
    episode: Episode, unmatched: list[int], due: int | None, call: Call, result: ToolResult, sandbox: Sandbox
) -> Verdict:
    """Score a call against the nearest of the unmatched gold calls to the same tool."""
    dialogue, gold, toolset = episode.dialogue, episode.dialogue.calls, sandbox.toolset
    same_name = [index for index in unmatched if gold[index].name == call.name]
    if call.name == SEARCH and SEARCH in toolset.apis:
        return _score_against_searches(dialogue, same_name, call, result, sandbox)
    verdicts = [replace(score_call(gold[index], call, sandbox), gold=index) for index in same_name]
    verdicts = verdicts or [replace(score_wrong_name(None if due is None else gold[due], call, sandbox), gold=due)]
    best = min(verdicts, key=lambda verdict: (verdict.status != "right", len(verdict.differences)))
    if best.status == "right" and best.gold is not None:
        if result.error is None or _gold_call_fails(dialogue, best.gold, toolset):
            repeats = _repeated_lookups(dialogue, best.gold, toolset)
            return replace(best, matched=tuple(index for index in repeats if index in unmatched))
        reason = f"Matches the gold call, but earlier calls made it fail: {result.error}"
        return mark_after_write(Verdict("wrong", reason, "api_error", gold=best.gold), episode)
    if result.error is None:
        for index in sorted({*range(len(gold))} - {*unmatched}):
            matches_again = gold[index].name == call.name and is_right(gold[index], call, sandbox)
            if matches_again and len(_repeated_lookups(dialogue, index, toolset)) > 1:
                return Verdict("right", "Repeats a call that gold repeats too.", gold=index)
    return best


def _score_against_searches(
    dialogue: Dialogue, searches: list[int], call: Call, result: ToolResult, sandbox: Sandbox
) -> Verdict:
    """One search matches every gold search whose target it finds, since the model need not look for those again."""
    gold, targets = dialogue.calls, search_targets(dialogue, sandbox.toolset)
    verdicts = [replace(score_search(gold[index], targets[index], call, sandbox), gold=index) for index in searches]
    if right := [verdict for verdict in verdicts if verdict.status == "right"]:
        return replace(right[0], matched=tuple(verdict.gold for verdict in right if verdict.gold is not None))
    is_gold_query = any(gold_call.name == SEARCH and gold_call.arguments == call.arguments for gold_call in gold)
    if is_gold_query or set(search_hits(call, result)[:1]) & {gold_call.name for gold_call in gold}:
        return Verdict("right", "Matches no new gold search, but looks for a tool that gold uses.")
    return verdicts[0] if verdicts else Verdict("unscored", "No further search was expected.")


def _find_rematch(
    dialogue: Dialogue, unmatched: list[int], executed: list[ExecutedCall], toolset: Toolset
) -> int | None:
    """The unmatched gold call that an earlier call would match, if the last call took over that call's gold call.

    Where gold accepts A or B, and then only A, a model that calls A and then B has made both gold calls.
    """
    same_name = {index: call for index, call in enumerate(dialogue.calls) if call.name == executed[-1].call.name}
    matched = sorted(same_name.keys() - {*unmatched})
    if not any(call.has_alternatives for call in same_name.values()):
        return None
    if not any(find_candidates([same_name[index] for index in matched], executed[-1:], toolset, is_right)):
        return None
    candidates = dict(zip(same_name, find_candidates([*same_name.values()], executed, toolset, is_right), strict=True))
    for index in unmatched:
        if candidates.get(index):
            with_last = [candidates[other] for other in (*matched, index)]
            without_last = [[position for position in row if position < len(executed) - 1] for row in with_last]
            new_row = len(matched)
            if new_row in maximum_matching(with_last) and new_row not in maximum_matching(without_last):
                return index
    return None


def _repeated_lookups(dialogue: Dialogue, index: int, toolset: Toolset) -> list[int]:
    """A gold call, and its read-only repeats that give the same result. A model may remember the result instead."""
    gold = dialogue.calls
    repeats = [other for other, call in enumerate(gold) if other != index and call == gold[index]]
    if not repeats or is_taken_to_write(toolset.apis[gold[index].name], toolset):
        return [index]
    # An external tool's stub gives the same result every time, so only the recorded results can tell.
    recorded = [result for _, result in call_results(dialogue.turns)]
    results = recorded if toolset.is_external(gold[index].name) else run_calls(gold, toolset)
    return [index, *(other for other in repeats if results[other] == results[index])]


def _gold_call_fails(dialogue: Dialogue, index: int, toolset: Toolset) -> bool:
    gold = dialogue.calls
    if toolset.source:  # the gold calls may now hold ids from the model's calls, so running them again would mislead
        _, recorded = call_results(dialogue.turns)[index]
        if recorded.origin == "sandbox" or (recorded.error is not None and toolset.is_external(gold[index].name)):
            return recorded.error is not None
    return Sandbox(toolset, gold[:index]).run(gold[index]).error is not None
