"""Teacher-forced scoring: each step against the one gold turn that is due."""

from collections.abc import Iterator

from msgspec.structs import replace

from goldcall.agent import calls_in
from goldcall.apis import Sandbox
from goldcall.dialogues import SEARCH, Act, Call, Episode, Garbled, Reply, Say, Verdict

from .calls import judge_call, judge_search
from .marks import Mark
from .turns import judge_no_call, judge_reply, sought


def judge(episode: Episode, turn: Act | Say | Garbled, reply: Reply, sandbox: Sandbox) -> Verdict:
    dialogue = episode.dialogue
    due = dialogue.steps[episode.next_step]
    gold = dialogue.turns[due]
    if isinstance(gold, Say):
        return judge_reply(gold.text, turn, reply)
    assert isinstance(gold, Act)
    index = len(calls_in(dialogue.turns[:due]))
    if not isinstance(turn, Act):
        return replace(judge_no_call(gold.calls[0], turn, reply), gold=index)
    # Only the first call counts: running ahead of gold is harmless, and listing guesses gains nothing.
    verdict = _judge(episode, index, turn.calls[0], sandbox)
    return replace(verdict, gold=index, matched=(index,) if verdict.status == "right" else ())


def _judge(episode: Episode, index: int, call: Call, sandbox: Sandbox) -> Verdict:
    gold = episode.dialogue.calls[index]
    if gold.name == SEARCH:
        return judge_search(gold, sought(episode.dialogue, index), call, sandbox)
    return judge_call(gold, call, sandbox)


def marks(episode: Episode) -> Iterator[Mark]:
    """The episode may lack steps; the dialogue as a whole is marked only if it has all its call steps."""
    verdicts = [attempt.verdict for attempt in episode.attempts]
    right = [verdict.status == "right" for verdict in verdicts if verdict.status != "unscored"]
    yield from (Mark("accuracy", each) for each in right)
    if right and len(right) == sum(isinstance(turn, Act) for turn in episode.dialogue.turns):
        yield Mark("dialogue_accuracy", all(right))
    yield from (Mark("rouge_l", verdict.rouge_l) for verdict in verdicts if verdict.rouge_l is not None)
