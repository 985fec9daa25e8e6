"""Scoring a turn against the gold dialogue: the teacher-forced rules, and the rules that both modes share."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from goldcall.agent import all_attempts, call_results, calls_in, is_finished, is_overlong
from goldcall.apis import Sandbox
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Call,
    Dialogue,
    Episode,
    ParseError,
    Reply,
    SampleScore,
    ToolCalls,
    Verdict,
    split_reasoning,
)

from .calls import is_right, replay_writes, score_call, score_search, score_wrong_name, wrong_verdict
from .checks import FAILED_CHECK
from .retrieval import search_targets
from .rouge import rouge_l
from .values import maximum_matching
from .writes import flag_writes, makes_write, write_scores

STOP_SEQUENCE_NOTE = "fabrication is a lower bound: a stop sequence hides a tool result hallucinated after a call."
"""The note on a reply whose request had a stop sequence."""

_ONLY_ALLOWED = (
    "Teacher-forced, a step that calls only an allowed tool is unscored, so its dialogue does not count as passed; "
    "--mode free lets the model go on"
)


def score_teacher_forced_turn(episode: Episode, turn: AssistantTurn, reply: Reply, sandbox: Sandbox) -> Verdict:
    """Score the episode's next turn against the one gold turn that is due."""
    dialogue = episode.dialogue
    position = dialogue.steps[episode.next_step]
    gold, made = dialogue.turns[position], len(calls_in(dialogue.turns[:position]))
    # The gold call that is due, and those that may come in any order with it.
    group = [index for group in dialogue.call_groups if made in group for index in group]
    if isinstance(turn, ToolCalls) and dialogue.allow:
        turn = _without_allowed_calls(dialogue, group if isinstance(gold, ToolCalls) else [], turn, sandbox)
        if not turn.calls:  # the model is not wrong, but it has not shown what it would do next
            if isinstance(gold, AssistantMessage) and not gold.no_call:
                return Verdict("unscored", "Called an allowed tool instead of replying.", rouge_l=0.0)
            return Verdict("unscored", f"{_ONLY_ALLOWED}.", undecided=_ONLY_ALLOWED)
    if isinstance(gold, AssistantMessage):
        verdict = score_no_call_turn(turn, reply, sandbox) if gold.no_call else score_reply(gold.text, turn, reply)
    else:
        verdict = _score_call_turn(dialogue, made, group, turn, reply, sandbox)
    if not isinstance(turn, ToolCalls) or verdict.status == "wrong" or (verdict.matched and len(turn.calls) == 1):
        return verdict
    flagged = flag_writes(verdict, _find_writes_beyond_gold(dialogue, made, turn, sandbox), sandbox)
    return replace(flagged, gold=verdict.gold)


def _without_allowed_calls(dialogue: Dialogue, group: list[int], turn: ToolCalls, sandbox: Sandbox) -> ToolCalls:
    """An allowed call stays if it is a gold call of `group`, or else if it is the turn's only try at one."""
    gold, pairs = [dialogue.calls[index] for index in group], call_results([turn])
    kept = [
        (call, result)
        for call, result in pairs
        if call.name not in dialogue.allow or any(is_right(one, call, sandbox) for one in gold)
    ] or [(call, result) for call, result in pairs if any(one.name == call.name for one in gold)]
    return replace(turn, calls=tuple(call for call, _ in kept), results=tuple(result for _, result in kept))


def _find_writes_beyond_gold(dialogue: Dialogue, made: int, turn: ToolCalls, sandbox: Sandbox) -> list[str]:
    """The tools of a turn's writes that gold has not still to make. Running ahead is harmless, and repeating is not."""
    recorded, sandbox = call_results(dialogue.turns), sandbox.fork()
    allowed = [gold for gold, result in recorded[:made] if result.error is not None] + dialogue.calls[made:]
    names, candidates = [], []
    for call, result in call_results([turn]):
        if call.name not in dialogue.allow and makes_write(call, result, sandbox):
            names.append(call.name)
            # A logged call that breaks its schema says only which tool was meant.
            fits = (gold.name == call.name if gold.invalid else is_right(gold, call, sandbox) for gold in allowed)
            candidates.append([index for index, fit in enumerate(fits) if fit])
        replay_writes(sandbox, [call])
    paired = maximum_matching(candidates)
    return [name for position, name in enumerate(names) if position not in paired]


def _score_call_turn(
    dialogue: Dialogue, due: int, group: list[int], turn: AssistantTurn, reply: Reply, sandbox: Sandbox
) -> Verdict:
    """Only the first call counts, or one for each gold call that may come now. That makes listing guesses useless."""
    gold = dialogue.calls
    if gold[due].invalid:
        return score_invalid_gold(dialogue, due)
    if not isinstance(turn, ToolCalls):
        return replace(score_missing_call(gold[due], turn, reply), gold=due)
    indexes = [index for index in group if index >= due and not gold[index].invalid]
    verdict = _score_in_any_order(dialogue, indexes, turn.calls[: len(indexes)], sandbox)
    return replace(verdict, matched=(due,) if verdict.status == "right" else ())


def score_invalid_gold(dialogue: Dialogue, index: int) -> Verdict:
    """The verdict on any answer in the place of a logged call that breaks its schema."""
    reason = f"Not scored, since the logged call breaks its schema: {dialogue.calls[index].invalid}"
    return Verdict("unscored", reason, gold=index)


def _score_in_any_order(dialogue: Dialogue, indexes: list[int], calls: Sequence[Call], sandbox: Sandbox) -> Verdict:
    """Score calls against the gold calls at `indexes`, which may come in any order. The first of those is due.

    An attempt at the due call decides the verdict. If there is none, any of the later gold calls may go first.
    """
    gold = [dialogue.calls[index] for index in indexes]
    # A row for each gold call, and a column for each of the model's calls.
    verdicts = [[_score_against(dialogue, index, call, sandbox) for call in calls] for index in indexes]
    pairs = maximum_matching(
        [[column for column, verdict in enumerate(row) if verdict.status == "right"] for row in verdicts]
    )
    if 0 in pairs:
        return verdicts[0][pairs[0]]
    unpaired = [column for column in range(len(calls)) if column not in pairs.values()]
    if attempts := [verdicts[0][column] for column in unpaired if calls[column].name == gold[0].name]:
        return min(attempts, key=lambda verdict: len(verdict.differences))
    if not unpaired:
        verdict = next(verdicts[row][0] for row, column in pairs.items() if column == 0)
        return replace(verdict, reason=f"{verdict.reason} These calls may come in any order.")
    intended = (row for row, call in enumerate(gold) if row not in pairs and call.name == calls[unpaired[0]].name)
    return verdicts[next(intended, 0)][unpaired[0]]


def _score_against(dialogue: Dialogue, index: int, call: Call, sandbox: Sandbox) -> Verdict:
    """Score a call against the gold call or search at `index`."""
    gold = dialogue.calls[index]
    if gold.name == SEARCH:
        targets = search_targets(dialogue, sandbox.toolset)[index]
        return replace(score_search(gold, targets, call, sandbox), gold=index)
    return replace(score_call(gold, call, sandbox), gold=index)


def teacher_forced_scores(episode: Episode) -> Iterator[SampleScore]:
    """The episode may lack steps. `dialogue_accuracy` is scored only if every step that expects a call is there."""
    dialogue, no_calls = episode.dialogue, episode.dialogue.no_calls
    checked = {dialogue.steps.index(index) for index in dialogue.reply_checks if index not in no_calls}
    items, other_replies = list[Verdict](), list[Verdict]()
    for attempt in episode.attempts:
        (items if attempt.verdict.rouge_l is None or attempt.step in checked else other_replies).append(attempt.verdict)
    results = [verdict.status == "right" for verdict in items if verdict.status != "unscored"]
    for right in results:
        yield SampleScore("accuracy", right)
    added = write_scores(sum(bool(verdict.unrequested) and not verdict.failed_checks for verdict in other_replies))
    added += [SampleScore("accuracy", False, part=FAILED_CHECK) for verdict in other_replies if verdict.failed_checks]
    yield from added
    if no_calls:
        for attempt in episode.attempts:
            if dialogue.steps[attempt.step] in no_calls and attempt.verdict.status != "unscored":
                yield SampleScore("no_call", isinstance(attempt.turn, AssistantMessage))
    call_steps = sum(isinstance(turn, ToolCalls) and not turn.calls[0].invalid for turn in dialogue.turns)
    answered = sum(verdict.status != "unscored" or bool(verdict.undecided) for verdict in items)
    # There are more if the model made a mistake in the place of an invalid gold call.
    if answered and answered >= len(no_calls) + call_steps + len(checked):
        yield from dialogue_scores(episode, all(results) and not added)
    for attempt in episode.attempts:
        if attempt.verdict.rouge_l is not None:
            yield SampleScore("rouge_l", attempt.verdict.rouge_l)


def dialogue_scores(episode: Episode, passed: bool) -> Iterator[SampleScore]:
    """A dialogue with a part that could not be scored may fail, but it cannot pass."""
    if not (passed and is_undecided(episode)):
        yield SampleScore("dialogue_accuracy", passed)


def is_undecided(episode: Episode) -> bool:
    return any(attempt.verdict.undecided for attempt in episode.attempts)


def hallucination_scores(episode: Episode, rules: str | None) -> Iterator[SampleScore]:
    """For a finished episode, whether the model hallucinated a tool result, on an abandoned branch too."""
    if episode.attempts and is_finished(episode):
        yield SampleScore("fabrication", any(attempt.turn.hallucinated for attempt in all_attempts(episode)), rules)


# Turns in which either side makes no call


def score_missing_call(gold: Call | None, turn: AssistantMessage | ParseError, reply: Reply) -> Verdict:
    """Score a turn that should have held a tool call, and holds no readable one."""
    if reply.cut_off:
        return wrong_verdict("cut_off", "The token limit was reached before a complete call; raise --max-tokens.")
    if isinstance(turn, ParseError):
        return wrong_verdict(turn.cause, turn.reason)
    return wrong_verdict("no_call", f"Replied instead of calling {gold.name if gold else 'a tool'}.")


def score_no_call_turn(turn: AssistantTurn, reply: Reply, sandbox: Sandbox) -> Verdict:
    """Score a turn that gold marks "no call": any message is right, and any call is wrong."""
    if isinstance(turn, AssistantMessage):
        return Verdict("right", "Replied without a call, as expected.")
    if isinstance(turn, ParseError):
        return score_missing_call(None, turn, reply)
    verdict = score_wrong_name(None, turn.calls[0], sandbox)
    if verdict.error_class != "extra_call":
        return verdict
    return wrong_verdict("extra_call", f"Called {turn.calls[0].name} where no call was expected.")


def score_reply(reference: str, turn: AssistantTurn, reply: Reply) -> Verdict:
    """Give a turn its ROUGE-L against the gold reply. It is neither right nor wrong, and a call is scored as text."""
    score = rouge_l(reference, _reply_text(turn, reply))
    prefix = "Called a tool instead of replying: " if isinstance(turn, ToolCalls) else ""
    return Verdict("unscored", f"{prefix}ROUGE-L {score:.2f} against the gold reply.", rouge_l=score)


def _reply_text(turn: AssistantTurn, reply: Reply) -> str:
    if isinstance(turn, AssistantMessage):
        return turn.text
    # An `empty` output may still hold labels and a thought, which must not be scored as a reply.
    if is_overlong(reply) or reply.rejected or (isinstance(turn, ParseError) and turn.cause == "empty"):
        return ""
    return split_reasoning(reply.text)[1]
