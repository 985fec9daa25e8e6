"""The one tokenizer, for search and for comparing free text."""

import re
from functools import lru_cache

_STOP_WORDS = """
    a about after all also am an and any are as at be because been before being both but by can could d did do does
    doing during each for from had has have having he her here hers him his how i if in into is it its just ll m may me
    might mine must my myself of on onto or our ours please re s shall she should so some such t than that the their
    theirs them then there these they this those through to too us ve very was we were what when where whether which
    while who whom whose why will with would you your yours
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
"""Negations are not among them: they change what a text means."""

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_RUN = re.compile(rf"([{_HAN}]+)|([^\W_{_HAN}]+)")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_LONGEST_WORD = 40

LONGEST_QUERY = 10_000
"""The characters of a query that a search reads. Stemming a million would take seconds."""


def words(text: str) -> list[str]:
    """The stems of a text's words, in order, less stop words. Chinese has no spaces, so it is cut into pairs."""
    found = []
    for han, word in _RUN.findall(_HUMP.sub(" ", text).casefold()):
        if han:
            found += [han[start : start + 2] for start in range(max(len(han) - 1, 1))]
        elif word not in STOP_WORDS:
            found.append(stem(word))
    return found


def characters(text: str) -> list[str]:
    """The Chinese characters that `words` gives only in pairs. Speech is full of words of one, such as 退 or 票."""
    return [character for han, _ in _RUN.findall(text) if len(han) > 1 for character in han]


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """The Snowball stem of a lower-case English word."""
    from snowballstemmer import stemmer  # late: it loads thirty languages

    # A stemmer keeps state while it works, so threads must not share one.
    return word if len(word) > _LONGEST_WORD else str(stemmer("english").stemWord(word))
