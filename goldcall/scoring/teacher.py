"""Teacher-forced scoring: each step against the one gold turn that is due."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from goldcall.agent import calls_in
from goldcall.apis import Sandbox
from goldcall.dialogues import SEARCH, AssistantMessage, Call, Episode, ParseError, Reply, ToolCalls, Verdict

from .calls import score_call, score_search
from .marks import SampleScore
from .pairing import maximum_matching
from .turns import score_missing_call, score_no_call_turn, score_reply, search_targets_of


def score_teacher_forced_turn(
    episode: Episode, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, sandbox: Sandbox
) -> Verdict:
    dialogue = episode.dialogue
    due = dialogue.steps[episode.next_step]
    gold = dialogue.turns[due]
    if isinstance(gold, AssistantMessage):
        return score_no_call_turn(turn, reply, sandbox) if gold.no_call else score_reply(gold.text, turn, reply)
    assert isinstance(gold, ToolCalls)
    index = len(calls_in(dialogue.turns[:due]))
    if not isinstance(turn, ToolCalls):
        return replace(score_missing_call(gold.calls[0], turn, reply), gold=index)
    later = [at for group in dialogue.call_groups if index in group for at in group if at > index]
    # Only the first call counts, or one for each that may come now: to run ahead is harmless, and guesses gain nothing.
    verdict = _judge_in_any_order(episode, index, later, turn.calls[: 1 + len(later)], sandbox)
    return replace(verdict, matched=(index,) if verdict.status == "right" else ())


def _judge_in_any_order(
    episode: Episode, index: int, later: list[int], calls: Sequence[Call], sandbox: Sandbox
) -> Verdict:
    """An answer's try at the call that is due decides. If it makes none, any call still to come may go first."""
    gold, places = episode.dialogue.calls, [index, *later]
    verdicts = [[replace(_judge(episode, at, call, sandbox), gold=at) for call in calls] for at in places]
    made = maximum_matching([[at for at, verdict in enumerate(row) if verdict.status == "right"] for row in verdicts])
    if 0 in made:
        return verdicts[0][made[0]]
    left = [at for at in range(len(calls)) if at not in made.values()]
    if tries := [verdicts[0][at] for at in left if calls[at].name == gold[index].name]:
        return min(tries, key=lambda verdict: len(verdict.differences))
    if not left:
        first = next(number for number, at in made.items() if at == 0)
        return replace(verdicts[first][0], reason=f"{verdicts[first][0].reason} These calls may come in any order.")
    meant = (number for number, at in enumerate(places) if number not in made and gold[at].name == calls[left[0]].name)
    return verdicts[next(meant, 0)][left[0]]


def _judge(episode: Episode, index: int, call: Call, sandbox: Sandbox) -> Verdict:
    gold = episode.dialogue.calls[index]
    if gold.name == SEARCH:
        return score_search(gold, search_targets_of(episode.dialogue, index), call, sandbox)
    return score_call(gold, call, sandbox)


def teacher_forced_scores(episode: Episode) -> Iterator[SampleScore]:
    """The episode may lack steps; the dialogue as a whole is marked only if it has all its call steps."""
    verdicts = [attempt.verdict for attempt in episode.attempts]
    right = [verdict.status == "right" for verdict in verdicts if verdict.status != "unscored"]
    yield from (SampleScore("accuracy", each) for each in right)
    dialogue, held = episode.dialogue, episode.dialogue.no_calls
    if held:
        asked = (each for each in episode.attempts if dialogue.steps[each.step] in held)
        yield from (SampleScore("no_call", each.verdict.status == "right") for each in asked)
    if right and len(right) == len(held) + sum(isinstance(turn, ToolCalls) for turn in dialogue.turns):
        yield SampleScore("dialogue_accuracy", all(right))
    yield from (SampleScore("rouge_l", verdict.rouge_l) for verdict in verdicts if verdict.rouge_l is not None)
