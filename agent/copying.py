"""What a model's output took from its prompt's wording, rather than from the conversation or the APIs."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from goldcall.apis import describe
from goldcall.dialogues import SEARCH, AssistantMessage, Attempt, ToolCalls, Turn, UserTurn

from .formats.examples import example_turns
from .formats.invention import bare
from .formats.walk import split_reasoning
from .view import Observation

# The places that a sample call has to be filled in at. A word counts only if prompt and output both put it in one.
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
_SHORTEST = 3


class Copies(NamedTuple):
    instructions: list[str]
    examples: list[str]
    has_examples: bool


def find_copies(attempt: Attempt, observation: Observation) -> Copies:
    """The copied pieces, as the model wrote them."""
    reply, messages = attempt.reply, attempt.request.messages
    output = "\n".join([split_reasoning(reply.text)[1], *(f"{call.name}({call.arguments})" for call in reply.calls)])
    written = _slots(output)
    if isinstance(attempt.turn, AssistantMessage):
        written.setdefault(bare(attempt.turn.text), attempt.turn.text)
    prompt = "\n".join(str(message.get("content") or "") for message in messages if message["role"] != "assistant")
    examples = list(_examples_in(prompt))
    from_examples = {bare(piece) for turn in examples for piece in _particulars(turn)}
    from_instructions = _slots(prompt).keys() - from_examples - _SYNTAX_WORDS
    from_instructions -= _slots(" ".join(json.dumps(_said(turn)) for turn in examples)).keys()
    given, known = _given(observation), from_instructions | from_examples
    unfounded = {key: written[key] for key in written if key in known and len(key) >= _SHORTEST and key not in given}
    return Copies(
        [piece for key, piece in unfounded.items() if key in from_instructions],
        [piece for key, piece in unfounded.items() if key in from_examples],
        bool(examples),
    )


def _slots(text: str) -> dict[str, str]:
    marks = sorted((mark for slot in _SLOTS for mark in slot.finditer(text)), key=re.Match.start)
    return {bare(mark[1]): mark[1] for mark in marks}


def _given(observation: Observation) -> str:
    parts = [*map(describe, (*observation.tools, *observation.found)), *map(_said, observation.history)]
    # Escapes would leave letters behind: the n of a newline.
    return bare(re.sub(r"\\.", " ", json.dumps(parts, ensure_ascii=False, default=str)))


def _said(turn: Turn) -> Any:
    """A failed call is left out: a placeholder is no better for having been copied once before."""
    if isinstance(turn, ToolCalls):
        pairs = zip(turn.calls, turn.results, strict=False)
        return [[call.name, call.arguments, result.output] for call, result in pairs if result.error is None]
    return turn.text if isinstance(turn, UserTurn | AssistantMessage) else ""


def _examples_in(prompt: str) -> Iterator[Turn]:
    for turns, _ in example_turns(search=True):
        if _said(turns[0]) in prompt:
            yield from turns


def _particulars(turn: Turn) -> Iterator[str]:
    """What belongs to an example alone. Its thoughts and the names of its arguments could suit any call."""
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
