"""Reading a judge's choice from its reply, and holding a local judge to one."""

import re
from collections.abc import Collection
from typing import TypeVar

from goldcall.agent import split_reasoning
from goldcall.dialogues import Reply

T = TypeVar("T", bound=str)

# A verdict's line is read no further than 300 characters, or a line of nothing but labels would take quadratic time.
_LABEL = re.compile(r"verdict[\"'*_ ]*+(?:([:：]|\r?\n|[-–—] )|\bis\b)[\s:*_`\"']*+(?=(.{0,300}))")
_HEDGE = re.compile(r"[\W_]*+[^\W_]++(?:[*_ ]*+\?|[\W_]*+(?:but\W++)?(?:only\W++)?(?:partly|partial(?:ly)?|in part)\b)")
_LONGEST_REASONS = 230  # characters; even at a token each, the verdict fits in a local model's 256


def read_choice(reply: Reply, choices: Collection[T]) -> T | None:
    """The choice after the last `Verdict:`, or a reply of that one word. "Not solved" must never read as solved."""
    if reply.cut_off:
        return None
    text = split_reasoning(reply.text)[1].lower()
    # "This verdict is based on..." gives no new verdict.
    lines = [line for label, line in _LABEL.findall(text) if label or {*choices} & {*_words(line)}]
    line = lines[-1] if lines else text
    words = _words(line)
    named = {choice for choice in choices if choice in words}
    if len(named) != 1 or words[0] not in named or (not lines and len(words) > 1) or _HEDGE.match(line):
        return None
    return named.pop()


def choice_grammar(choices: Collection[str]) -> str:
    """GBNF for a line of reasons and then a verdict."""
    verdicts = " | ".join(f'"{choice.capitalize()}"' for choice in choices)
    return f'root ::= [A-Z] [ -;=-~]{{0,{_LONGEST_REASONS}}} "\\nVerdict: " ({verdicts})'


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
