"""Reading a judge's choice from its reply."""

import re
from collections.abc import Collection
from typing import TypeVar

from goldcall.agent import split_reasoning
from goldcall.dialogues import Reply

T = TypeVar("T", bound=str)


def read_choice(reply: Reply, choices: Collection[T]) -> T | None:
    """The choice after the last `Verdict:`, or a reply of that one word. "Not solved" must never read as solved."""
    if reply.cut_off:
        return None
    text = split_reasoning(reply.text)[1].lower()
    after = re.split(r"verdict[\"'*_ ]*(?::|\bis\b)", text)
    line = after[-1].lstrip(" \t\r\n:*_`\"'").partition("\n")[0] if len(after) > 1 else text
    words = re.findall(r"[^\W_]+", line)
    named = {choice for choice in choices if choice in words}
    if len(named) != 1 or words[0] not in named or (len(after) == 1 and len(words) > 1):
        return None
    return named.pop()
