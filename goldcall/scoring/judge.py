"""Reading an LLM judge's choice from its reply, and constraining a local judge to give one."""

import re
from collections.abc import Collection
from typing import TypeVar

from goldcall.dialogues import Reply, split_reasoning

Choice = TypeVar("Choice", bound=str)

# Only 300 characters are read after each label, or a line made of labels would take quadratic time.
_VERDICT_LABEL = re.compile(r"verdict[\"'*_ ]*+(?:([:：]|\r?\n|[-–—] )|\bis\b)[\s:*_`\"']*+(?=(.{0,300}))")
_HEDGE = re.compile(r"[\W_]*+[^\W_]++(?:[*_ ]*+\?|[\W_]*+(?:but\W++)?(?:only\W++)?(?:partly|partial(?:ly)?|in part)\b)")
_MAX_REASON_LENGTH = 230  # characters; even at one token each, the verdict fits in a local model's 256 tokens


def read_choice(reply: Reply, choices: Collection[Choice]) -> Choice | None:
    """The choice after the last `Verdict:`, or the whole reply if that is one choice.

    Anything ambiguous gives None: "Not solved" and "Solved, but only partly" must never read as solved.
    """
    if reply.cut_off:
        return None
    text = split_reasoning(reply.text)[1].lower()
    # "verdict is" counts as a label only if a choice follows, unlike in "This verdict is based on...".
    lines = [line for separator, line in _VERDICT_LABEL.findall(text) if separator or {*choices} & {*_words(line)}]
    line = lines[-1] if lines else text
    words = _words(line)
    named = {choice for choice in choices if choice in words}
    if len(named) != 1 or words[0] not in named or (not lines and len(words) > 1) or _HEDGE.match(line):
        return None
    return named.pop()


def choice_grammar(choices: Collection[str]) -> str:
    """A GBNF grammar for one line of reasons and then a verdict."""
    verdicts = " | ".join(f'"{choice.capitalize()}"' for choice in choices)
    return f'root ::= [A-Z] [ -;=-~]{{0,{_MAX_REASON_LENGTH}}} "\\nVerdict: " ({verdicts})'


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
