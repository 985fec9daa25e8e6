"""What both modes share: verdicts on turns that hold no call, and what a gold search is for."""

from goldcall.agent import hits, split_reasoning
from goldcall.dialogues import SEARCH, Act, Call, Dialogue, Garbled, Reply, Say, Verdict

from .calls import wrong
from .replies import rouge_l

_TOKEN_API = "GetUserToken"


def judge_no_call(gold: Call | None, turn: Say | Garbled, reply: Reply) -> Verdict:
    if reply.cut_off:
        return wrong("cut_off", "The token limit came before a whole call; raise --max-tokens.")
    if isinstance(turn, Garbled):
        return wrong(turn.cause, turn.reason)
    return wrong("no_call", f"Replied where gold calls {gold.name if gold else 'an API'}.")


def judge_reply(reference: str, turn: Act | Say | Garbled, reply: Reply) -> Verdict:
    """A reply is neither right nor wrong. One that holds a call is scored as the text that it is."""
    score = rouge_l(reference, turn.text if isinstance(turn, Say) else split_reasoning(reply.text)[1])
    what = "Called an API where gold replies: " if isinstance(turn, Act) else ""
    return Verdict("unscored", f"{what}ROUGE-L {score:.2f} against gold's reply.", rouge_l=score)


def sought(dialogue: Dialogue, index: int) -> list[str]:
    """The APIs that make gold call `index`, a search, a success: the one that gold found, and the one used next.

    GetUserToken comes along with every hit that needs a token, so it counts only where gold sought nothing else.
    """
    acts = [turn for turn in dialogue.turns if isinstance(turn, Act)]
    made = [pair for act in acts for pair in zip(act.calls, act.results, strict=True)]
    call, result = made[index]
    used = [each.name for each, _ in made[index + 1 :] if each.name != SEARCH]
    found = hits(call, result)
    if result.origin != "recorded":  # our own search lists several hits; the best one that gets used was meant
        found = [name for name in found if name in used][:1]
    return list(dict.fromkeys((_others(found) or found) + _others(used)[:1]))


def _others(names: list[str]) -> list[str]:
    return [name for name in names if name != _TOKEN_API]
