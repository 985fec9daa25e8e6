"""What both modes share: verdicts on turns that hold no call, and what a gold search is for."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from goldcall.agent import calls_in, finished, hits, is_overlong, split_reasoning, tries
from goldcall.apis import Sandbox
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
    Verdict,
)

from .calls import score_call, score_search, score_wrong_name, wrong_verdict
from .marks import SampleScore
from .text import rouge_l
from .values import maximum_matching

_TOKEN_API = "GetUserToken"


def score_missing_call(gold: Call | None, turn: AssistantMessage | ParseError, reply: Reply) -> Verdict:
    if reply.cut_off:
        return wrong_verdict("cut_off", "The token limit came before a whole call; raise --max-tokens.")
    if isinstance(turn, ParseError):
        return wrong_verdict(turn.cause, turn.reason)
    return wrong_verdict("no_call", f"Replied where gold calls {gold.name if gold else 'an API'}.")


def score_no_call_turn(turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, sandbox: Sandbox) -> Verdict:
    """The verdict where gold makes no call."""
    if isinstance(turn, AssistantMessage):
        return Verdict("right", "Replied without a call, as gold does.")
    if isinstance(turn, ParseError):
        return score_missing_call(None, turn, reply)
    verdict = score_wrong_name(None, turn.calls[0], sandbox)
    if verdict.error_class != "extra_call":
        return verdict
    return wrong_verdict("extra_call", f"Called {turn.calls[0].name} where gold makes no call.")


def score_reply(reference: str, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply) -> Verdict:
    """A reply is neither right nor wrong. One that holds a call is scored as the text that it is."""
    score = rouge_l(reference, _said(turn, reply))
    what = "Called an API where gold replies: " if isinstance(turn, ToolCalls) else ""
    return Verdict("unscored", f"{what}ROUGE-L {score:.2f} against gold's reply.", rouge_l=score)


def _said(turn: ToolCalls | AssistantMessage | ParseError, reply: Reply) -> str:
    if isinstance(turn, AssistantMessage):
        return turn.text
    # An empty answer may have labels and a thought, but no reply.
    if is_overlong(reply) or (isinstance(turn, ParseError) and turn.cause == "empty"):
        return ""
    return split_reasoning(reply.text)[1]


def search_targets_of(dialogue: Dialogue, index: int) -> list[str]:
    """The APIs that make gold call `index`, a search, a success."""
    return search_targets(dialogue).get(index, [])


def search_targets(dialogue: Dialogue) -> dict[int, list[str]]:
    """By gold call, what each search is for: the API that gold found, and the one used next.

    GetUserToken comes along with every hit that needs a token, so it counts only where gold sought nothing else.
    Nor does an API that an earlier search was for, lest one query pass for two searches in a row.
    """
    acts = [turn for turn in dialogue.turns if isinstance(turn, ToolCalls)]
    made = [pair for act in acts for pair in zip(act.calls, act.results, strict=True)]
    used_after: dict[int, list[str]] = {}
    used: list[str] = []
    for at, (call, _) in reversed([*enumerate(made)]):
        if call.name == SEARCH:
            used_after[at] = used
        else:
            used = list(dict.fromkeys([call.name, *used]))
    wanted: dict[int, list[str]] = {}
    earlier: set[str] = set()
    for at, used in sorted(used_after.items()):
        wanted[at] = _sought(*made[at], [name for name in used if name not in earlier] or used)
        earlier.update(name for name in wanted[at][:1] if name in used)
    return wanted


def _sought(search: Call, result: ToolResult, used: list[str]) -> list[str]:
    shown = hits(search, result)
    found = _others([name for name in shown if name in used])  # of several hits, the best that gets used was meant
    if result.origin == "recorded":  # API-Bank lists GetUserToken first, and then its one hit, used or not
        found = found or _others(shown) or shown
    elif shown[:1] == [_TOKEN_API] and _TOKEN_API in used:
        found = shown
    return list(dict.fromkeys(found[:1] + _others(used)[:1])) or shown[:1]


def _others(names: list[str]) -> list[str]:
    return [name for name in names if name != _TOKEN_API]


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


STOP_SEQUENCE_NOTE = "fabrication is a lower bound: a stop sequence hides a result invented after a call"
"""The note on an answer whose request had one."""


def hallucination_scores(episode: Episode, rules: str | None) -> Iterator[SampleScore]:
    """One for each whole episode: whether any of its answers, on a dropped branch too, wrote a result of its own."""
    if episode.attempts and finished(episode):
        yield SampleScore("fabrication", any(attempt.turn.invented for attempt in tries(episode)), rules)
