"""The clues in a step that made no readable call: in what the model said, its syntax, and the token counts."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from goldcall.agent import MAX_EXAMPLES, READERS, estimate_tokens
from goldcall.dialogues import NAME_PATTERN, SEARCH, Attempt, ParseError, ToolCalls, read_model_calls, split_reasoning

from ...scoring.calls import episode_before, matched_gold_calls
from .calls import abstract_message
from .clues import MAX_TEXT, Clue, Strength, Suggestion, WrongStep, instruct, quote

_BARE_CALL = re.compile(rf"(?P<name>{NAME_PATTERN})(?:(?P<opens>\()(?P<keyword>\s*+\w++\s*+=)?|(?P<alone>\]))?")
_LOOP_REPEATS = 4  # a line or sentence written this often means that the model is looping
# The lowest real token counts, as shares of our estimate. Some providers rewrite tools more tersely than their JSON.
_MIN_MESSAGE_SHARE, _MIN_TOOL_SHARE = 0.85, 0.5
_OPENING_WORDS = 4

_MORE_EXAMPLES = Suggestion(
    f"Show the syntax more often, with --examples {MAX_EXAMPLES}; on a local model, --constrain enforces it.",
    settings={"examples": MAX_EXAMPLES},
)
_CALL_NOW = instruct("When a tool can do what the user asks, call it in this turn instead of replying.")
_KINDS_OF_REPLY = [
    (
        r"\b(shall|should|may|can) i (go ahead|proceed)|\bare you sure|\b(want|like) me to|\bconfirm (that|this|you\b)",
        "Asks for confirmation instead of calling",
        instruct("Do not ask for confirmation: when the user has asked for something, make the call."),
    ),
    (
        r"\?(?<!else\?)|？|\bplease (provide|give|tell|share|specify|enter)|\bi need (your|to know)|请(提供|告诉|问)",
        "Asks the user for what the conversation already gives",
        instruct("Before you ask the user for a value, look for it in the conversation. If it is there, call."),
    ),
    (
        r"\bi(['’]m| am) (unable|not able)|\bi (can['’]?t|cannot|won['’]t|do not have|don['’]t have)|无法|不能",
        "Refuses, or says that it cannot, instead of calling",
        instruct("You are able and allowed to use every listed tool on the user's behalf."),
    ),
    (
        r"\b(has|have) been \w+|\bi(['’]ve| have) \w+(ed|set|sent)\b|\bsuccessfully\b|^done\b|\bis done\b|已经?为",
        "Says that it is done, without making the call",
        instruct("Nothing is done until a tool has done it. Never report success without a call's result."),
    ),
    (
        r"\bi(['’]ll| will| am going to)\b|\blet me (?!know)|我将|我来",
        "Announces the call, but does not make it",
        _CALL_NOW,
    ),
]
"""The first pattern that a reply matches says what it does in place of the call."""


def reply_clues(step: WrongStep) -> Iterator[Clue]:
    attempt, turn = step.attempt, step.attempt.turn
    text = split_reasoning(attempt.reply.text[:MAX_TEXT])[1]
    is_call_due = step.gold is not None or attempt.verdict.error_class == "no_call"
    yield from _check_tools_dropped(attempt)
    if attempt.reply.cut_off:
        yield _explain_cut_off(attempt, text)
    elif not attempt.reply.calls:
        yield from _check_syntax(step, text)
    if turn.hallucinated:
        wait = instruct("After a call, stop and wait for its result. Never write a result yourself.")
        yield Clue("Hallucinates a tool's result", Strength.EXACT, wait, quote(turn.hallucinated))
    if isinstance(turn, ParseError) and turn.cause == "empty":
        yield Clue("The reply is empty", Strength.EXACT, instruct("Always answer with a call or a message."))
    elif isinstance(turn, ParseError):
        reason = abstract_message(re.sub(r" \(.*?\)", "", turn.reason[:500]))
        yield Clue(reason, Strength.BROAD, _MORE_EXAMPLES)
    elif is_call_due and not isinstance(turn, ToolCalls):
        yield from _message_clues(step, turn.text[:MAX_TEXT])


def _message_clues(step: WrongStep, text: str) -> Iterator[Clue]:
    last = step.history[-1] if step.history else None
    if isinstance(last, ToolCalls) and any(result.error for result in last.results) and step.episode.mode == "free":
        retry = instruct("When a call fails, correct what the error names and call again before you reply.")
        yield Clue("Gives up after a tool's error", Strength.BROAD, retry)
    elif step.gold and (later := _find_later_call(step)):
        first = instruct(f"Call {step.gold.name} before {later}.")
        yield Clue(f"Skips {step.gold.name}, and goes on to {later}", Strength.EXACT, first)
        return
    for pattern, description, suggestion in _KINDS_OF_REPLY:
        if re.search(pattern, text.lower()):
            yield Clue(description, Strength.BROAD, suggestion)
            return
    opening = " ".join(text.split()[:_OPENING_WORDS])
    yield Clue(f"Replies {quote(f'{opening}…')} instead of calling", Strength.PATTERN, _CALL_NOW)
    if step.gold:
        yield Clue(f"Replies instead of calling {step.gold.name}", Strength.WEAK, _CALL_NOW)


def _find_later_call(step: WrongStep) -> str | None:
    """Free-running, another tool that the model did call, and that gold calls only after the one which is due."""
    dialogue, due = step.episode.dialogue, step.attempt.verdict.gold
    if step.episode.mode != "free" or due is None:
        return None
    made = matched_gold_calls(episode_before(step.episode, step.attempt.step))
    later = (index for group in dialogue.call_groups if min(group) > due for index in group if index in made)
    names = (dialogue.calls[index].name for index in later)
    return next((name for name in names if name not in (SEARCH, dialogue.calls[due].name)), None)


def _check_tools_dropped(attempt: Attempt) -> Iterator[Clue]:
    request, read = attempt.request, attempt.reply.usage.input_tokens
    if not request.tools or attempt.reply.calls or not read:
        return
    whole, messages = estimate_tokens(request), estimate_tokens(replace(request, tools=[]))
    # With too few even for the messages, the server cut the prompt or counted only its uncached part.
    if messages / 2 < read < messages * _MIN_MESSAGE_SHARE + (whole - messages) * _MIN_TOOL_SHARE:
        advice = Suggestion("Use --format react, which lists the tools in the prompt.", settings={"format": "react"})
        yield Clue("The server counted too few prompt tokens to have shown the tools", Strength.ROOT, advice)


def _explain_cut_off(attempt: Attempt, answer: str) -> Clue:
    parts = re.split(r"\n|(?<=[.!?]) ", attempt.reply.text[:MAX_TEXT])
    for sentence, times in Counter(part.strip() for part in parts if len(part.strip()) > 3).most_common(1):
        if times >= _LOOP_REPEATS:
            advice = Suggestion(
                "More tokens will not end a loop: try --temperature 0.3.", settings={"temperature": 0.3}
            )
            return Clue("Repeats itself until the token limit cuts it off", Strength.ROOT, advice, quote(sentence))
    limit = attempt.request.settings.get("max_tokens") or attempt.reply.usage.output_tokens
    advice = Suggestion("Raise --max-tokens.")
    if isinstance(limit, int) and limit:
        advice = Suggestion(f"Raise --max-tokens to {4 * limit}.", settings={"max_tokens": 4 * limit})
    place = "" if answer or attempt.reply.calls else "while reasoning"
    return Clue("The token limit cuts the reply off", Strength.ROOT, advice, place)


def _check_syntax(step: WrongStep, text: str) -> Iterator[Clue]:
    """The run's format found no call in the text, so any syntax that does find one is another."""
    attempt = step.attempt
    if attempt.turn.hallucinated:  # the format stopped reading there
        return
    for syntax, read in READERS.items():
        if not attempt.format.startswith(syntax) and isinstance(read(text), ToolCalls):
            switch = Suggestion(f"Switch to --format {syntax}.", settings={"format": syntax})
            yield Clue(f"Writes the call in the {syntax} syntax, not in the format asked for", Strength.ROOT, switch)
            return
    if not attempt.request.tools and isinstance(read_model_calls(text), ToolCalls):
        switch = Suggestion("Switch to --format native, which reads that syntax.", settings={"format": "native"})
        yield Clue("Writes the call in the model's own syntax, not in the format asked for", Strength.ROOT, switch)
    elif _has_bare_call(step, text):
        yield Clue("Writes the call as plain code, not in the format asked for", Strength.EXACT, _MORE_EXAMPLES)


def _has_bare_call(step: WrongStep, text: str) -> bool:
    """Whether the text has a call that lacks its brackets or its parentheses."""
    for match in _BARE_CALL.finditer(text):
        # The pattern matches every word, because a failed match of a long one would be retried from each letter.
        known, bracketed = match["name"] in step.apis, text[match.start() - 1 : match.start()] == "["
        if match["alone"] and known and bracketed:
            return True
        # One that has its bracket and could not be parsed is in the right format, however broken.
        is_broken = bracketed and isinstance(step.attempt.turn, ParseError)
        if match["opens"] and (known or match["keyword"]) and not is_broken:
            return True
    return False
