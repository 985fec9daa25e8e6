"""The clues in text that a model copied from the prompt's instructions or few-shot examples.

Both are read from the request itself, so that this holds for an edited prompt too.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from goldcall.agent import call_results, normalize_text, search_hits
from goldcall.dialogues import AssistantMessage, ToolCalls, split_reasoning

from .clues import MAX_TEXT, Clue, Strength, Suggestion, WrongStep, leaves, quote, spaced_words, split_words

# Where a sample call has its placeholders. A word counts as copied only if the prompt has it in one.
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
_THOUGHT = re.compile(r"^Thought:.*", re.MULTILINE)
_SYNTAX_WORDS = {"name", "arguments", "parameters", "args", "function", "toolcall", "toolresponse", "think"}
_MIN_COPY_LENGTH = 3
_MIN_DISTINCTIVE = 7  # letters; a shorter word of an example, such as "number", could suit any call
_PHRASE_WORDS = 3

_NO_EXAMPLES = Suggestion("Show no few-shot example, with --examples 0.", settings={"examples": 0})
_ONE_EXAMPLE = Suggestion("Show a few-shot example, with --examples 1.", settings={"examples": 1})
_NO_SAMPLE = Suggestion("Describe the syntax in words, with no sample to copy; or use --constrain on a local model.")


def copy_clues(step: WrongStep) -> Iterator[Clue]:
    instructions, examples = _split_prompt(step)
    placeholders, samples = _find_slots(instructions), _find_slots(examples)
    for piece in _wrong_pieces(step):
        key = normalize_text(piece)
        if len(key) < _MIN_COPY_LENGTH or key in _SYNTAX_WORDS:
            continue
        if key in samples and (len(key) >= _MIN_DISTINCTIVE or not key.isalpha()) and not _is_given(key, step):
            yield Clue("Copies from a few-shot example", Strength.EXACT, _NO_EXAMPLES, quote(piece))
        elif key in placeholders and not _is_given(key, step):
            advice = _NO_SAMPLE if examples else _ONE_EXAMPLE
            yield Clue("Copies a placeholder from the prompt's instructions", Strength.EXACT, advice, quote(piece))
        elif phrase := _find_copied_phrase(piece, examples, step):
            yield Clue("Copies from a few-shot example", Strength.EXACT, _NO_EXAMPLES, quote(phrase))


def _split_prompt(step: WrongStep) -> tuple[str, str]:
    """The instructions, and the assistant's part in the examples. Both come before the user's first words."""
    opening = step.user_texts[0].strip() if step.user_texts else ""
    instructions, examples = list[str](), list[str]()
    for message in step.attempt.request.messages:
        role, content = message.get("role"), str(message.get("content") or "")
        if role == "user" and opening in content:
            if not instructions:  # a benchmark's own prompt may be a single message
                instructions.append(content.partition(opening)[0] if opening else "")
            return "\n".join(instructions), "\n".join(examples)
        if role == "system":
            instructions.append(content.partition(opening)[0] if opening else content)
        elif role == "assistant":
            examples.append(_THOUGHT.sub("", content))  # a thought could suit any call
            for call in message.get("tool_calls") or ():
                examples.append("{}({})".format(*map(call.get("function", {}).get, ("name", "arguments"))))
    return "\n".join(instructions), ""


def _wrong_pieces(step: WrongStep) -> Iterator[str]:
    """The parts of the output that made the step wrong. A copied thought beside a wrong value is not its cause."""
    turn = step.attempt.turn
    if isinstance(turn, AssistantMessage):
        yield turn.text[:MAX_TEXT]
        yield from _find_slots(turn.text[:MAX_TEXT]).values()
    elif not isinstance(turn, ToolCalls):
        yield from _find_slots(_THOUGHT.sub("", split_reasoning(turn.text[:MAX_TEXT])[1])).values()
    elif step.call and step.call.name not in step.apis:
        yield step.call.name[:MAX_TEXT]
    for difference in step.attempt.verdict.differences:
        if difference.kind == "unexpected":
            yield difference.argument[:MAX_TEXT]
        yield from (str(value)[:MAX_TEXT] for value in leaves(difference.given))


@lru_cache(64)
def _find_slots(text: str) -> dict[str, str]:
    matches = sorted((match for slot in _SLOTS for match in slot.finditer(text)), key=re.Match.start)
    return {normalize_text(match[1]): match[1] for match in matches}


def _is_given(key: str, step: WrongStep) -> bool:
    """Whether the model could rightly have taken a text from the conversation or the tools."""
    if key in step.conversation.replace(" ", ""):
        return True
    found = (name for call, result in call_results(step.history) for name in search_hits(call, result))
    names = {*step.episode.dialogue.tools, *found}
    tools = (step.apis[name].tool for name in names if name in step.apis)
    return any(key in normalize_text(f"{tool.name} {tool.description} {tool.parameters}") for tool in tools)


def _find_copied_phrase(piece: str, examples: str, step: WrongStep) -> str:
    """A few words in a row from an example, of which a long one is nowhere in the conversation."""
    words, phrases = split_words(piece), _find_phrases(examples)
    for start in range(len(words) - _PHRASE_WORDS + 1):
        phrase = tuple(words[start : start + _PHRASE_WORDS])
        if phrase in phrases and spaced_words(max(phrase, key=len)) not in step.conversation:
            return " ".join(phrase)
    return ""


@lru_cache(16)
def _find_phrases(examples: str) -> set[tuple[str, ...]]:
    lines = (split_words(re.sub(r"^[\w ]{1,30}:", "", line)) for line in examples.splitlines())
    phrases = (tuple(words[start : start + _PHRASE_WORDS]) for words in lines for start in range(len(words)))
    return {phrase for phrase in phrases if len(phrase) == _PHRASE_WORDS and max(map(len, phrase)) >= _MIN_DISTINCTIVE}
