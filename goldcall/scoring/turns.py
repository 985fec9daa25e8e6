"""What both modes share: verdicts on turns that hold no call, and what a gold search is for."""

from goldcall.agent import hits, is_overlong, split_reasoning
from goldcall.apis import Sandbox
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    Call,
    Dialogue,
    ParseError,
    Reply,
    ToolCalls,
    ToolResult,
    Verdict,
)

from .calls import score_wrong_name, wrong_verdict
from .text import rouge_l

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
