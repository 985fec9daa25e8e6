"""A pass-or-fail rule for free-text arguments."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise

from goldcall.apis import tokenize_text

# Combining marks are not word characters, except for the two half-width sound marks.
_COMBINING_RUN = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30}")


def nfkc(text: str) -> str:
    """Give full-width, composed and other equivalent characters one spelling (Unicode NFKC).

    Sorting a run of combining marks takes quadratic time, so long runs are broken up, as in stream-safe text.
    """
    return unicodedata.normalize("NFKC", _COMBINING_RUN.sub("\\g<0>\u034f", text))


# Free-text arguments

_FILLER = re.compile(
    r"\b(?:(?:do not|don['’]?t) forget|please be (?:there )?on time"
    r"|(?:will be|is) (?:held|scheduled)|(?:will take|takes) place)\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|without|dont|[a-z]{1,6}n['’]t)\b|[不别没勿]", re.IGNORECASE)
_CANCELLATION = re.compile(r"\b(?:cancel|postpon|call(?:ed)? off\b)|取消|推迟", re.IGNORECASE)
_SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: str(number) for number, word in enumerate(_SMALL_NUMBERS.split())}
_NUMBER_WORD = re.compile(rf"\b(?a:{'|'.join(_NUMBER_WORDS)})\b", re.IGNORECASE)
_NUMBER_PADDING = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<![\d.,:])0+(?=\d)|(?<=\d)[.:]00?(?!\d)")
_NUMERAL = re.compile(r"\d+(?:[.:]\d+)*")
_CAPITALISED = re.compile(r"(?<=[\w,] )(?!I\b)[A-Z]\w*")
_WORD = re.compile(r"\w+")
# Each pair holds a stop word, so the stems alone would not show the change.
_OPPOSITES = [{"on", "off"}, {"in", "out"}, {"before", "after"}, {"to", "from"}, {"am", "pm"}, {"for", "against"}]
_DETERMINERS = {"a", "an", "the", "my", "our", "your"}
_DESTINATION = re.compile(
    rf"\b(?:go|going|head|walk|drive|talk|speak|reply|respond|remember|need) to (?:(?:{'|'.join(_DETERMINERS)}) )?(\w+)"
)
_MAX_ALIGNED_WORDS = 400  # words; aligning takes quadratic time


def same_free_text(gold: str, given: str) -> bool:
    """Whether two free texts, such as a reminder's content, say the same thing.

    `given` may say more or less than `gold`, but not something else.
    """
    gold, given = (_FILLER.sub(" ", nfkc(text)) for text in (gold, given))
    if len(_NEGATION.findall(gold)) != len(_NEGATION.findall(given)):
        return False
    if bool(_CANCELLATION.search(gold)) != bool(_CANCELLATION.search(given)):
        return False
    gold, given = _normalize(gold), _normalize(given)
    if (_has_extra_detail(gold, given) and _has_extra_detail(given, gold)) or _has_opposite(gold, given):
        return False
    gold_words, given_words = tokenize_text(gold), tokenize_text(given)
    dropped, added, kept = (
        set(gold_words) - set(given_words),
        set(given_words) - set(gold_words),
        set(gold_words) & set(given_words),
    )
    if not dropped:
        return bool(gold_words)
    if added - {"remind"} and len(kept) < 3:  # "design team meeting" for "meeting with the sales team"
        return False
    if any(
        replaced & dropped and replacement & added for replaced, replacement in _replacements(gold_words, given_words)
    ):
        return False
    # "Meeting" keeps too little of "Meeting with John", as does "Room 2" of "Lunch in Room 2".
    return sum(not word.isdigit() for word in kept) >= 2 and 3 * len(kept) >= len(set(gold_words))


def _normalize(text: str) -> str:
    """Remove negations, which are counted separately, and give each number one spelling."""
    text = _NUMBER_WORD.sub(lambda word: _NUMBER_WORDS[word[0].lower()], _NEGATION.sub("", text))
    return _NUMERAL.sub(r" \g<0> ", _NUMBER_PADDING.sub("", text))


def _has_extra_detail(text: str, other: str) -> bool:
    """Whether `text` has a number or a name that `other` lacks. If that holds both ways, one has been swapped."""
    if set(_NUMERAL.findall(text)) - set(_NUMERAL.findall(other)):
        return True
    known, stems = set(_WORD.findall(other.casefold())), set(tokenize_text(other))
    names = {name for name in _CAPITALISED.findall(text) if name.casefold() not in known}
    return any(
        len(name) == 1 or not stems.issuperset(tokenize_text(name)) for name in names
    )  # the A of "Client A" counts


def _has_opposite(gold: str, given: str) -> bool:
    """Whether a word was replaced by its opposite, or two opposites swapped objects, as in "from Rome to Paris"."""
    gold_words, given_words = _WORD.findall(gold.casefold()), _WORD.findall(given.casefold())
    if any(_reverses(replaced, replacement) for replaced, replacement in _replacements(gold_words, given_words)):
        return True
    before, after = _preceding_words(gold_words), _preceding_words(given_words)
    reversed_words = {word for word in before.keys() & after.keys() if _reverses(before[word], after[word])}
    # "Go to the shop" and "buy from the shop" agree. They disagree only if two places change sides.
    destinations = {word for text in (gold_words, given_words) for word in _DESTINATION.findall(" ".join(text))}
    return len(reversed_words) > 1 or bool(reversed_words - destinations)


def _reverses(replaced: set[str], replacement: set[str]) -> bool:
    return any(pair & (replaced - replacement) and pair & (replacement - replaced) for pair in _OPPOSITES)


def _preceding_words(text: list[str]) -> dict[str, set[str]]:
    """For each word, the words that come directly before it, skipping articles and possessives."""
    preceding: dict[str, set[str]] = {}
    for previous, word in pairwise(word for word in text if word not in _DETERMINERS):
        preceding.setdefault(word, set()).add(previous)
    return preceding


def _replacements(gold: list[str], given: list[str]) -> Iterator[tuple[set[str], set[str]]]:
    """Align the two texts, and yield each run of gold words that was replaced, with the words that replaced it."""
    if max(len(gold), len(given)) > _MAX_ALIGNED_WORDS:
        yield set(gold), set(given)
        return
    for kind, start, end, other_start, other_end in SequenceMatcher(None, gold, given, autojunk=False).get_opcodes():
        if kind == "replace":
            yield set(gold[start:end]), set(given[other_start:other_end])
