"""The common causes of a failed step that lie in the prompt or its format, rather than in the model's judgement."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from goldcall.dialogues import NAME_PATTERN, Attempt, ParseError, Record, ToolCalls

from .copying import Copies, find_copies
from .formats.build import syntax_of
from .formats.format import Format
from .formats.syntaxes import READERS
from .formats.walk import split_reasoning
from .models.provider.requests import estimate_tokens
from .view import Observation

_BARE_CALL = re.compile(rf"(?P<name>{NAME_PATTERN})(?:(?P<opens>\()(?P<keyword>\s*+\w++\s*+=)?|(?P<alone>\]))?")
_LOOP = 4  # times that one line or sentence is written
# The least that tokenizers make of the estimate. Some providers rewrite tools more tersely than their JSON.
_LEAST_OF_MESSAGES, _LEAST_OF_TOOLS = 0.85, 0.5


class Cause(Record, frozen=True):
    kind: Literal["tools_dropped", "placeholder", "example", "other_format", "invented_result", "cut_off"]
    explanation: str
    """What happened, with the evidence. It quotes the model, so it is no more fit for markup than a reply is."""
    advice: str


def diagnose(attempt: Attempt, observation: Observation, format: Format) -> list[Cause]:
    """The causes that the attempt shows, the deepest first. A right step has none, and so has a plain mistake."""
    if attempt.verdict.status == "right":
        return []
    copies = find_copies(attempt, observation)
    causes = (
        _tools_dropped(attempt),
        _placeholder(copies),
        _example(copies),
        _other_format(attempt, observation, format),
        _invented_result(attempt),
        _cut_off(attempt),
    )
    return [cause for cause in causes if cause]


def _tools_dropped(attempt: Attempt) -> Cause | None:
    request, read = attempt.request, attempt.reply.usage.input_tokens
    if not request.tools or attempt.reply.calls:
        return None
    whole, messages = estimate_tokens(request), estimate_tokens(replace(request, tools=[]))
    # With too few even for the messages, the server cut the prompt or counted only its uncached part.
    if not messages / 2 < read < messages * _LEAST_OF_MESSAGES + (whole - messages) * _LEAST_OF_TOOLS:
        return None
    return Cause(
        "tools_dropped",
        f"The server read {read:,} prompt tokens, where the messages alone take about {messages:,} and with the tools "
        f"about {whole:,}: its chat template probably left the tools out.",
        "Use a text format, such as react, which lists the APIs in the prompt; or serve a template that shows tools.",
    )


def _placeholder(copies: Copies) -> Cause | None:
    if not copies.instructions:
        return None
    advice = "Describe the syntax in words, with no sample to copy"
    if not copies.has_examples:
        advice = "Add a worked example with --examples 1"
    return Cause(
        "placeholder",
        f"The model copied {_quoted(copies.instructions)} from the prompt's instructions instead of filling it in.",
        f"{advice}, or hold a local model to the APIs with --constrain.",
    )


def _example(copies: Copies) -> Cause | None:
    if not copies.examples:
        return None
    return Cause(
        "example",
        f"The model copied {_quoted(copies.examples)} from a worked example, which is no part of this conversation.",
        "Show more with --examples 3, so that no one stands out, or none with --examples 0.",
    )


def _other_format(attempt: Attempt, observation: Observation, format: Format) -> Cause | None:
    if isinstance(attempt.turn, ToolCalls) or attempt.reply.calls:
        return None
    asked, text = syntax_of(format), split_reasoning(attempt.reply.text)[1]
    for syntax, read in READERS.items():
        if syntax != asked and isinstance(turn := read(text), ToolCalls):
            return Cause(
                "other_format",
                f"The model called {_quoted([turn.calls[0].name])} in the {syntax} format, but {asked} was asked for.",
                f"Switch to the {syntax} format, or remind the model of the syntax in the template's cue block.",
            )
    if bare := _bare_call(text, observation, asked):
        return Cause(
            "other_format",
            f"The model wrote {_quoted([bare])}, which is not how the {asked} format writes a call.",
            "Remind the model of the syntax in the template's cue block, or hold a local one to it with --constrain."
            if asked == "bracket"
            else "Switch to the bracket format, which is nearest, or remind the model of the syntax in the cue block.",
        )
    return None


def _bare_call(text: str, observation: Observation, asked: str) -> str:
    """The rest of the line from a call that lacks its brackets or its parentheses."""
    offered = {tool.name for tool in (*observation.tools, *observation.found)}
    for mark in _BARE_CALL.finditer(text):
        if not (mark["opens"] or mark["alone"]):  # any word matches, or a long one would be tried from each letter
            continue
        start, known = mark.start(), mark["name"] in offered
        bracketed = text[start - 1 : start] == "["
        if mark["alone"]:
            meant = known and bracketed
        else:  # in the bracket format, one that has its bracket is in the right format, however broken
            meant = (known or bool(mark["keyword"])) and not (bracketed and asked == "bracket")
        if meant:
            return text[start - bracketed :].partition("\n")[0]
    return ""


def _invented_result(attempt: Attempt) -> Cause | None:
    if not attempt.turn.invented:
        return None
    return Cause(
        "invented_result",
        f"The model wrote a result of its own, {_quoted([attempt.turn.invented])}, which no API returned.",
        "Tell it in the template to stop after a call and wait, or hold a local model with --constrain.",
    )


def _cut_off(attempt: Attempt) -> Cause | None:
    reply, turn = attempt.reply, attempt.turn
    if isinstance(turn, ToolCalls) or not reply.cut_off:  # a call that was read had ended before the limit
        return None
    spent = reply.usage.output_tokens or attempt.request.settings.get("max_tokens")
    ended = f"The token limit ended the output after {spent:,} tokens" if spent else "The token limit ended the output"
    sentences = Counter(part.strip() for part in re.split(r"\n|(?<=[.!?]) ", reply.text) if len(part.strip()) > 3)
    for sentence, times in sentences.most_common(1):
        if times >= _LOOP:
            return Cause(
                "cut_off",
                f"{ended}, when the model had written {_quoted([sentence])} {times} times.",
                "More tokens will not end a loop: change the wording, or raise --temperature a little.",
            )
    if not reply.calls and isinstance(turn, ParseError) and not split_reasoning(reply.text)[1]:
        return Cause("cut_off", f"{ended}, before any answer.", "Raise --max-tokens: reasoning counts against it.")
    tail = turn.text if len(turn.text) <= 40 else f"…{turn.text[-40:]}"
    return Cause(
        "cut_off",
        f"{ended}, at {_quoted([tail])}.",
        "Raise --max-tokens, or ask in the template for shorter thoughts and replies.",
    )


def _quoted(pieces: Iterable[str]) -> str:
    lines = [" ".join(piece.split()) for piece in pieces][:3]
    return ", ".join(f"“{line if len(line) <= 60 else line[:59] + '…'}”" for line in lines)
