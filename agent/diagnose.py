"""Finds the common causes of a failed step that lie in the prompt or its format, not in the model's judgement."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from goldcall.apis import describe_tool
from goldcall.dialogues import (
    NAME_PATTERN,
    SEARCH,
    AssistantMessage,
    Attempt,
    ParseError,
    Record,
    ToolCalls,
    Turn,
    UserTurn,
    read_model_calls,
    split_reasoning,
)

from .formats.base import READERS, Format
from .formats.examples import example_turns
from .formats.parse import normalize_text
from .models.base import estimate_tokens
from .observation import Observation

_BARE_CALL = re.compile(rf"(?P<name>{NAME_PATTERN})(?:(?P<opens>\()(?P<keyword>\s*+\w++\s*+=)?|(?P<alone>\]))?")
_LOOP_REPEATS = 4  # a line or sentence written this often means that the model is looping
# The lowest real token counts, as shares of our estimate. Some providers rewrite tools more tersely than their JSON.
_MIN_MESSAGE_SHARE, _MIN_TOOL_SHARE = 0.85, 0.5
# Where a sample call has its placeholders. A word counts as copied only if prompt and output both have it in one.
_SLOTS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r'"([^"\n]*+)"',
        r"(?<!\w)'([^'\n]*+)'",
        r"<([^<>\n]++)>",
        r"(?<!\w)(\w++)[(=]",
        r"^(\w++)$",
        r"^[\w \-]{1,30}+[:：] *+([^{\[\s].*+)",
    )
]
_SYNTAX_WORDS = frozenset({"name", "arguments", "parameters", "args", "function", "toolcall", "toolresponse", "think"})
_MIN_COPY_LENGTH = 3


class Cause(Record, frozen=True):
    kind: Literal["tools_dropped", "placeholder", "example", "other_format", "invented_result", "cut_off"]
    explanation: str
    """What happened, with the evidence. It quotes the model, so never render it as markup."""
    advice: str


class _Copies(NamedTuple):
    """Text that the model took from the prompt's wording, not from the conversation or the tools."""

    instructions: list[str]
    examples: list[str]
    has_examples: bool


def diagnose(attempt: Attempt, observation: Observation, format: Format) -> list[Cause]:
    """List the causes that the attempt shows, root causes first. A correct step has none, nor has a plain mistake."""
    if attempt.verdict.status == "right":
        return []
    copies = _find_copies(attempt, observation)
    causes = (
        _check_tools_dropped(attempt),
        _check_placeholder(copies),
        _check_example(copies),
        _check_other_format(attempt, observation, format),
        _check_hallucinated_result(attempt),
        _check_cut_off(attempt),
    )
    return [cause for cause in causes if cause]


def _check_tools_dropped(attempt: Attempt) -> Cause | None:
    request, read = attempt.request, attempt.reply.usage.input_tokens
    if not request.tools or attempt.reply.calls:
        return None
    whole, messages = estimate_tokens(request), estimate_tokens(replace(request, tools=[]))
    # With too few even for the messages, the server cut the prompt or counted only its uncached part.
    if not messages / 2 < read < messages * _MIN_MESSAGE_SHARE + (whole - messages) * _MIN_TOOL_SHARE:
        return None
    return Cause(
        "tools_dropped",
        f"The server read {read:,} prompt tokens, where the messages alone take about {messages:,} and with the tools "
        f"about {whole:,}: its chat template probably left the tools out.",
        "Use a text format, such as react, which lists the tools in the prompt; or serve a template that shows tools.",
    )


def _check_placeholder(copies: _Copies) -> Cause | None:
    if not copies.instructions:
        return None
    advice = "Describe the syntax in words, with no sample to copy"
    if not copies.has_examples:
        advice = "Add a few-shot example with --examples 1"
    return Cause(
        "placeholder",
        f"The model copied {_quote(copies.instructions)} from the prompt's instructions instead of filling it in.",
        f"{advice}, or restrict a local model to the tools with --constrain.",
    )


def _check_example(copies: _Copies) -> Cause | None:
    if not copies.examples:
        return None
    return Cause(
        "example",
        f"The model copied {_quote(copies.examples)} from a few-shot example, which is not part of this conversation.",
        "Show more with --examples 3, so that no one stands out, or none with --examples 0.",
    )


def _check_other_format(attempt: Attempt, observation: Observation, format: Format) -> Cause | None:
    if isinstance(attempt.turn, ToolCalls) or attempt.reply.calls:
        return None
    asked, text = format.syntax, split_reasoning(attempt.reply.text)[1]
    for syntax, read in READERS.items():
        if syntax != asked and isinstance(turn := read(text), ToolCalls):
            return Cause(
                "other_format",
                f"The model called {_quote([turn.calls[0].name])} in the {syntax} format, but {asked} was asked for.",
                f"Switch to the {syntax} format, or remind the model of the syntax in the template's cue block.",
            )
    if asked != "native" and isinstance(own := read_model_calls(text), ToolCalls):
        return Cause(
            "other_format",
            f"The model called {_quote([own.calls[0].name])} in its own syntax, but {asked} was asked for.",
            "Switch to the native format, which reads that syntax.",
        )
    if call := _find_bare_call(text, observation, asked):
        return Cause(
            "other_format",
            f"The model wrote {_quote([call])}, which is not how the {asked} format writes a call.",
            "Restate the syntax in the template's cue block, or enforce it on a local model with --constrain."
            if asked == "bracket"
            else "Switch to the bracket format, which is nearest, or remind the model of the syntax in the cue block.",
        )
    return None


def _find_bare_call(text: str, observation: Observation, asked: str) -> str:
    """Find a call that lacks its brackets or its parentheses, and return the rest of its line."""
    available = {tool.name for tool in (*observation.tools, *observation.found)}
    for match in _BARE_CALL.finditer(text):
        # The pattern matches every word, because a failed match of a long one would be retried from each letter.
        if not (match["opens"] or match["alone"]):
            continue
        start, known = match.start(), match["name"] in available
        bracketed = text[start - 1 : start] == "["
        if match["alone"]:
            meant = known and bracketed
        else:  # in the bracket format, one that has its bracket is in the right format, however broken
            meant = (known or bool(match["keyword"])) and not (bracketed and asked == "bracket")
        if meant:
            return text[start - 1 if bracketed else start :].partition("\n")[0]
    return ""


def _check_hallucinated_result(attempt: Attempt) -> Cause | None:
    if not attempt.turn.hallucinated:
        return None
    return Cause(
        "invented_result",
        f"The model hallucinated a result, {_quote([attempt.turn.hallucinated])}, which no tool returned.",
        "Tell it in the template to stop after a call and wait, or restrict a local model with --constrain.",
    )


def _check_cut_off(attempt: Attempt) -> Cause | None:
    reply, turn = attempt.reply, attempt.turn
    if isinstance(turn, ToolCalls) or not reply.cut_off:  # a call that was read had ended before the limit
        return None
    spent = reply.usage.output_tokens or attempt.request.settings.get("max_tokens")
    ended = f"The token limit ended the output after {spent:,} tokens" if spent else "The token limit ended the output"
    sentences = Counter(part.strip() for part in re.split(r"\n|(?<=[.!?]) ", reply.text) if len(part.strip()) > 3)
    for sentence, times in sentences.most_common(1):
        if times >= _LOOP_REPEATS:
            return Cause(
                "cut_off",
                f"{ended}, when the model had written {_quote([sentence])} {times} times.",
                "More tokens will not end a loop: change the wording, or raise --temperature a little.",
            )
    if not reply.calls and isinstance(turn, ParseError) and not split_reasoning(reply.text)[1]:
        return Cause("cut_off", f"{ended}, before any answer.", "Raise --max-tokens: reasoning counts against it.")
    tail = turn.text if len(turn.text) <= 40 else f"…{turn.text[-40:]}"
    return Cause(
        "cut_off",
        f"{ended}, at {_quote([tail])}.",
        "Raise --max-tokens, or ask in the template for shorter thoughts and replies.",
    )


def _quote(pieces: Iterable[str]) -> str:
    lines = [" ".join(piece.split()) for piece in pieces][:3]
    return ", ".join(f"“{line if len(line) <= 60 else line[:59] + '…'}”" for line in lines)


def _find_copies(attempt: Attempt, observation: Observation) -> _Copies:
    reply, messages = attempt.reply, attempt.request.messages
    output = "\n".join([split_reasoning(reply.text)[1], *(f"{call.name}({call.arguments})" for call in reply.calls)])
    written = _find_slots(output)
    if isinstance(attempt.turn, AssistantMessage):
        written.setdefault(normalize_text(attempt.turn.text), attempt.turn.text)
    prompt = "\n".join(str(message.get("content") or "") for message in messages if message["role"] != "assistant")
    examples = list(_examples_in(prompt))
    from_examples = {normalize_text(piece) for turn in examples for piece in _distinctive_text(turn)}
    from_instructions = _find_slots(prompt).keys() - from_examples - _SYNTAX_WORDS
    from_instructions -= _find_slots(" ".join(json.dumps(_turn_content(turn)) for turn in examples)).keys()
    legitimate, known = _legitimate_text(observation), from_instructions | from_examples
    copied = {
        key: written[key] for key in written if key in known and len(key) >= _MIN_COPY_LENGTH and key not in legitimate
    }
    return _Copies(
        [piece for key, piece in copied.items() if key in from_instructions],
        [piece for key, piece in copied.items() if key in from_examples],
        bool(examples),
    )


def _find_slots(text: str) -> dict[str, str]:
    matches = sorted((match for slot in _SLOTS for match in slot.finditer(text)), key=re.Match.start)
    return {normalize_text(match[1]): match[1] for match in matches}


def _legitimate_text(observation: Observation) -> str:
    """All the text that the model may rightly copy: the tools and the conversation."""
    parts = [*map(describe_tool, (*observation.tools, *observation.found)), *map(_turn_content, observation.history)]
    # Escapes would leave letters behind: the n of a newline.
    return normalize_text(re.sub(r"\\.", " ", json.dumps(parts, ensure_ascii=False, default=str)))


def _turn_content(turn: Turn) -> Any:
    """Failed calls are left out, so that a placeholder is still reported the second time it is copied."""
    if isinstance(turn, ToolCalls):
        pairs = zip(turn.calls, turn.results, strict=False)
        return [[call.name, call.arguments, result.output] for call, result in pairs if result.error is None]
    return turn.text if isinstance(turn, UserTurn | AssistantMessage) else ""


def _examples_in(prompt: str) -> Iterator[Turn]:
    for turns, _ in example_turns(search=True):
        if _turn_content(turns[0]) in prompt:
            yield from turns


def _distinctive_text(turn: Turn) -> Iterator[str]:
    """The text that only an example has. Its thoughts and the names of its arguments could suit any call."""
    if isinstance(turn, AssistantMessage):
        yield turn.text
    elif isinstance(turn, ToolCalls):
        for call in turn.calls:
            if call.name != SEARCH:
                yield call.name
            for value in call.arguments.values():
                yield from map(str, value if isinstance(value, list) else [value])
        for result in turn.results:
            if isinstance(result.output, dict):
                yield from map(str, result.output.values())
