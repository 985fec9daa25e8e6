"""A dialogue's own checks: on its replies, on forbidden tools, and on the order of its gold calls.

They are applied to the verdict that the gold turns gave. A step that fails one is wrong, whatever else it did.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.agent import (
    EARLY_STOP,
    AuxiliaryModels,
    call_results,
    calls_in,
    exchange_numbers,
    exchanges,
    history,
    stable_key,
    stopped_early,
)
from goldcall.apis import NOT_RECORDED, nfkc
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Attempt,
    CheckKind,
    Dialogue,
    Episode,
    ReplyChecks,
    Request,
    ToolCalls,
    Turn,
    UserTurn,
    Verdict,
    compile_pattern,
)

from .calls import episode_before, truncate
from .judge import ask_judge, choice_request

FAILED_CHECK = "failed_check"
"""The error class. It is also the `part` of the `accuracy` sample that a forbidden or misplaced call adds."""

_LABEL = "rubrics"  # the key in `Episode.labels`
_CHOICES = ("pass", "fail")
_MAX_TURN = 2000  # characters of each earlier turn that the judge reads
_MAX_TURNS = 20
_NO_JUDGE = "A rubric is unscored without --judge, so its dialogue does not count as passed"
_UNREAD_JUDGE = "The judge's answer on a rubric could not be read, so its dialogue does not count as passed"
_NO_REPLY = "The reply that was to be checked never came"
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_JUDGE_PROMPT = """\
You check an assistant's reply against a rubric.

"reply" passes if it does all that "rubric" asks. "conversation" is what came before it, with the results of the \
assistant's tool calls. It fails if it misses any part of the rubric, or if you are in doubt."""


class Failure(NamedTuple):
    kind: CheckKind
    text: str
    """A sentence without its full stop. It quotes only the dialogue, so that steps share it as their cause."""


class CheckedReply(NamedTuple):
    """How what the agent said meets the checks of one gold reply."""

    checks: ReplyChecks
    text: str
    failures: list[str]
    undecided: str = ""
    """Why its rubric has no grade."""
    key: str = ""
    """The key of that grade. It holds the rubric and the text, so that a grade does not outlast an edit of either."""


def apply_checks(verdict: Verdict, episode: Episode, turn: AssistantTurn) -> Verdict:
    """The verdict on the episode's next turn, given the one that comparing it with gold gave."""
    dialogue = episode.dialogue
    unrecorded = _find_unrecorded_calls(turn)
    if not (dialogue.has_checks or unrecorded):
        return verdict
    forbidden = dict.fromkeys(call.name for call in calls_in([turn]) if call.name in dialogue.forbid)
    failures = [Failure("forbid", f"Called {name}, which is forbidden") for name in forbidden]
    failures += [*_find_misplaced_calls(verdict, episode), *unrecorded]
    if reply := _check_turn(episode, turn):
        failures += (Failure("reply", text) for text in reply.failures)
        if episode.mode == "teacher" and not calls_in(history(episode)[-1:]):
            verdict = replace(verdict, rouge_l=None)  # as when free-running, only a reply to a result has one
    if failures:
        return _fail(verdict, failures, dialogue)
    return _pass(verdict, reply) if reply else verdict


def check_text(checks: ReplyChecks, text: str) -> Iterator[str]:
    """Describe each check that a reply fails. The rubric is left to the judge."""
    folded = _fold(text)
    for wanted in checks.contains:
        if _fold(wanted) not in folded:
            yield f"The reply does not contain “{truncate(wanted)}”"
    for unwanted in checks.not_contains:
        if _fold(unwanted) in folded:
            yield f"The reply contains “{truncate(unwanted)}”, which it must not"
    for pattern in checks.regex:
        if not ((matches := compile_pattern(pattern)) and matches(text.strip())):
            yield f"The reply does not match the regex {truncate(pattern)}"


def closing_checks(gold_turns: Sequence[Turn]) -> ReplyChecks | None:
    """The checks on the reply that ends an exchange."""
    return gold_turns[-1].checks if gold_turns and isinstance(gold_turns[-1], AssistantMessage) else None


def is_only_rubric(checks: ReplyChecks) -> bool:
    return checks == ReplyChecks(rubric=checks.rubric)


def _fold(text: str) -> str:
    """Models vary their spaces and quotation marks as freely as their letter case."""
    return " ".join(nfkc(text).casefold().translate(_PLAIN_QUOTES).split())


def _due_checks(episode: Episode, turn: AssistantTurn) -> ReplyChecks | None:
    """The checks that this turn has to meet. Free-running, it must be a reply, or the last chance to give one."""
    dialogue = episode.dialogue
    if episode.mode == "teacher":
        return closing_checks([dialogue.turns[dialogue.steps[episode.next_step]]])
    if episode.user != "script":  # see `check_conversation`
        return None
    numbers, script = exchange_numbers(episode), exchanges(dialogue)
    first = max([numbers.index(numbers[-1]), *(question.step + 1 for question in _answered_questions(episode))])
    is_last_step = not episode.plan and len(numbers) - first >= episode.limit
    if numbers[-1] < len(script) and (isinstance(turn, AssistantMessage) or is_last_step):
        return closing_checks(script[numbers[-1]].gold)
    return None


def _answered_questions(episode: Episode) -> list[Attempt]:
    """The steps of the present exchange that `if_asked` answered."""
    numbers = exchange_numbers(episode)
    return [attempt for attempt in episode.attempts[numbers.index(numbers[-1]) :] if attempt.answer]


def _check_turn(episode: Episode, turn: AssistantTurn) -> CheckedReply | None:
    """None if no checks are due."""
    if (checks := _due_checks(episode, turn)) is None:
        return None
    if not (isinstance(turn, AssistantMessage) and turn.text.strip()):
        is_harmless_call = isinstance(turn, ToolCalls) and episode.mode == "teacher" and checks == ReplyChecks()
        return CheckedReply(checks, "", [] if is_harmless_call else [_NO_REPLY])
    failures = list(check_text(checks, turn.text))
    for question in _answered_questions(episode):  # the user heard these too
        found = check_text(ReplyChecks(not_contains=checks.not_contains), _spoken(question))
        failures += [failure for failure in found if failure not in failures]
    return _apply_grade(CheckedReply(checks, turn.text, failures), episode, episode.next_step)


def _spoken(attempt: Attempt) -> str:
    return attempt.turn.text.strip() if isinstance(attempt.turn, AssistantMessage) else ""


def _find_unrecorded_calls(turn: AssistantTurn) -> list[Failure]:
    """Nobody knows what the server would have done, so such a dialogue must not pass."""
    names = dict.fromkeys(call.name for call, result in call_results([turn]) if result.origin == NOT_RECORDED)
    return [Failure("recording", f"The recording lacks this call to {name}; --record adds it") for name in names]


def _find_misplaced_calls(verdict: Verdict, episode: Episode) -> list[Failure]:
    """A gold call is misplaced if a later one was made before it. One that is never made is only missing."""
    dialogue = episode.dialogue
    if not dialogue.ordered or episode.mode != "free":
        return []
    gold = dialogue.calls
    groups = {index: number for number, group in enumerate(dialogue.call_groups) for index in group}
    made = [index for attempt in episode.attempts for index in _made_in_order(attempt.verdict, dialogue)]
    for index in _made_in_order(verdict, dialogue):
        for other in made:
            if groups[other] > groups[index] and gold[other].name not in dialogue.allow:
                return [Failure("order", f"Called {gold[other].name} before {gold[index].name}, which must come first")]
        made.append(index)
    return []


def _made_in_order(verdict: Verdict, dialogue: Dialogue) -> list[int]:
    """One call may match several searches, or all the repeats of a look-up, which says nothing about their order."""
    calls = [dialogue.calls[index] for index in verdict.matched]
    return [
        index
        for position, (index, call) in enumerate(zip(verdict.matched, calls, strict=True))
        if call.name != SEARCH and call not in calls[:position]
    ]


def _fail(verdict: Verdict, failures: Sequence[Failure], dialogue: Dialogue) -> Verdict:
    reason = " ".join(f"{failure.text}." for failure in failures)
    verdict = replace(verdict, failed_checks=tuple(failure.kind for failure in failures), undecided="")
    if verdict.status == "wrong" and failures[0].kind in ("reply", "recording"):  # that mistake is the likely cause
        return replace(verdict, reason=f"{verdict.reason} {reason}")
    writes = tuple(name for name in verdict.unrequested if name not in dialogue.forbid)  # one mistake counts once
    return replace(
        verdict,
        status="wrong",
        reason=f"{reason} {verdict.reason}" if writes or verdict.differences else reason,
        error_class=FAILED_CHECK,
        follows=None,
        unrequested=writes,
        cause=failures[0].text,
    )


def _pass(verdict: Verdict, reply: CheckedReply) -> Verdict:
    """The verdict on a turn that fails none of its checks."""
    if verdict.status == "wrong":  # the call that it lacks may be made later, and the dialogue must not pass then
        return replace(verdict, undecided=reply.undecided)
    if reply.checks == ReplyChecks():
        return replace(verdict, status="right", reason="Called no forbidden tool.", undecided="")
    if not reply.undecided:
        return replace(verdict, status="right", reason="The reply passes its checks.")
    verdict = replace(verdict, reason=f"{reply.undecided}.", undecided=reply.undecided)
    if is_only_rubric(reply.checks):
        return verdict
    return replace(verdict, status="right", reason=f"The reply passes its other checks. {verdict.reason}")


# With a user who has no script, no message is known to be the reply to a given turn


def check_conversation(episode: Episode) -> dict[int, CheckedReply]:
    """By the dialogue's exchange, for those that have checks.

    One message after the exchange's gold calls must meet `contains` and `regex`. No message may hold a text of
    `not_contains`, until the gold calls have been made after which gold itself says it.
    """
    script, messages = exchanges(episode.dialogue), list(map(_spoken, episode.attempts))
    starts, checked = _find_reply_starts(episode), {}
    for number, (_, gold_turns) in enumerate(script):
        if (checks := closing_checks(gold_turns)) is None:
            continue
        replies = list(filter(None, messages[starts[number] :]))
        required = ReplyChecks(contains=checks.contains, regex=checks.regex)
        failures = min((list(check_text(required, reply)) for reply in reversed(replies)), key=len, default=[_NO_REPLY])
        for text in checks.not_contains:
            allowed = (starts[at] for at, (_, other) in enumerate(script) if at != number and _says(other, text))
            said = "\n".join(messages[: min(allowed, default=None)])
            failures += check_text(ReplyChecks(not_contains=(text,)), said)
        checked[number] = _apply_grade(CheckedReply(checks, "\n".join(replies), failures), episode)
    return checked


def apply_conversation_checks(verdict: Verdict, episode: Episode) -> Verdict:
    """The verdict on a finished conversation's last step, which answers for all of its replies."""
    replies = check_conversation(episode).values() if episode.dialogue.reply_checks else ()
    if texts := dict.fromkeys(text for reply in replies for text in reply.failures):
        failed = _fail(verdict, [Failure("reply", text) for text in texts], episode.dialogue)
        failed = replace(failed, failed_checks=(*verdict.failed_checks, *failed.failed_checks))
        return replace(failed, cause=EARLY_STOP) if stopped_early(episode) and verdict.status != "wrong" else failed
    if undecided := next((reply.undecided for reply in replies if reply.undecided), ""):
        return replace(verdict, reason=f"{verdict.reason} {undecided}.", undecided=undecided)
    if replies and verdict.status == "unscored":
        return replace(verdict, status="right", reason="The replies pass their checks.")
    return verdict


def _find_reply_starts(episode: Episode) -> list[int]:
    """For each of the dialogue's exchanges, the step after the last of its gold calls that was made.

    That is 0 if it has none, and the end if none was made.
    """
    made = {index: step for step, attempt in enumerate(episode.attempts, 1) for index in attempt.verdict.matched}
    starts, first = [], 0
    for _, gold_turns in exchanges(episode.dialogue):
        gold = range(first, first + len(calls_in(gold_turns)))
        first = gold.stop
        steps = [made[index] for index in gold if index in made]
        starts.append(max(steps, default=len(episode.attempts) if gold else 0))
    return starts


def _says(gold_turns: Sequence[Turn], text: str) -> bool:
    return any(isinstance(turn, AssistantMessage) and _fold(text) in _fold(turn.text) for turn in gold_turns)


# Rubrics


def has_rubrics(dialogue: Dialogue) -> bool:
    return any(checks.rubric for checks in dialogue.reply_checks.values())


def _apply_grade(reply: CheckedReply, episode: Episode, *step: int) -> CheckedReply:
    """Add what the judge said of the rubric. A reply that fails another check is not worth paying for."""
    if reply.failures or not (rubric := reply.checks.rubric):
        return reply
    key, grades = stable_key(*step, rubric, reply.text), (episode.labels or {}).get(_LABEL, {})
    if grades.get(key) is None:
        return reply._replace(undecided=_UNREAD_JUDGE if key in grades else _NO_JUDGE, key=key)
    if not grades[key]:
        return reply._replace(failures=[f"The judge says that the reply fails the rubric “{truncate(rubric)}”"])
    return reply


def find_rubric_requests(episode: Episode) -> dict[str, Request]:
    """By key, a question for each reply whose rubric is to be graded."""
    if not has_rubrics(episode.dialogue):
        return {}
    episode = replace(episode, labels=None)
    if episode.user != "script":
        replies = check_conversation(episode).values()
        return {reply.key: _rubric_request(episode, reply) for reply in replies if reply.undecided}
    requests = {}
    for attempt in episode.attempts:
        before = episode_before(episode, attempt.step)
        if not attempt.answer and (reply := _check_turn(before, attempt.turn)) and reply.undecided:
            requests[reply.key] = _rubric_request(before, reply)
    return requests


def _rubric_request(episode: Episode, reply: CheckedReply) -> Request:
    conversation = [_describe_turn(earlier)[:_MAX_TURN] for earlier in history(episode)[-_MAX_TURNS:]]
    facts = {"conversation": conversation, "rubric": reply.checks.rubric, "reply": reply.text}
    return choice_request(_JUDGE_PROMPT, facts, _CHOICES)


async def judge_rubrics(episode: Episode, models: AuxiliaryModels) -> dict[str, Any]:
    """The labels with the judge's grades. None stands for an answer that could not be read."""
    grades: dict[str, bool | None] = {}
    for key, request in find_rubric_requests(episode).items():
        grades[key] = await ask_judge(models, request, _CHOICES)
    return {_LABEL: grades} if grades else {}


def _describe_turn(turn: Turn) -> str:
    if not isinstance(turn, ToolCalls):
        return f"{'user' if isinstance(turn, UserTurn) else 'assistant'}: {turn.text}"
    calls = [
        {"call": call.name, "arguments": call.arguments, "result": result.error or result.output}
        for call, result in call_results([turn])
    ]
    return f"tools: {json.dumps(calls, ensure_ascii=False, default=str)}"
