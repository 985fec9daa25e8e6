"""One spelling for full-width, composed and other equivalent characters."""

import re
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise
from typing import Any

from goldcall.apis import words

# Combining marks are no word characters, though the two half-width sound marks are.
_MARKS = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30}")


def nfkc(text: str) -> str:
    """Sorting a run of combining marks takes quadratic time, so long runs are broken up, as in stream-safe text."""
    return unicodedata.normalize("NFKC", _MARKS.sub("\\g<0>\u034f", text))


_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_INDIC = "\u0900-\u0963\u0966-\u0df3"  # their vowel signs are no word characters
_TOKEN = re.compile(rf"[{_IDEOGRAPHS}]|(?:[^\W_{_IDEOGRAPHS}]|[{_INDIC}])++")
_MOST_ALIGNED = 5000  # the scorer's table has a column for each token


class _Spaced:
    def tokenize(self, text: str) -> list[str]:
        return text.split()


@cache
def _rouge_scorer(measure: str = "rougeL") -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # half a second, for nltk

    return RougeScorer([measure], tokenizer=_Spaced())


def split_tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def rouge_n(reference: str, reply: str, n: int) -> float:
    """The F measure over runs of `n` tokens, without stemming."""
    scores = _rouge_scorer(f"rouge{n}").score(" ".join(split_tokens(reference)), " ".join(split_tokens(reply)))
    return float(scores[f"rouge{n}"].fmeasure)


def rouge_l(reference: str, reply: str) -> float:
    """The F measure, without stemming.

    rouge-score's own tokenizer drops all but ASCII, so identical Chinese would score 0. On ASCII the two agree.
    """
    wanted, said = split_tokens(reference), split_tokens(reply)
    known = set(wanted)
    alignable = [token for token in said if token in known][: max(_MOST_ALIGNED, len(wanted))]
    if not alignable:
        return 0.0
    recall: float = _rouge_scorer().score(" ".join(wanted), " ".join(alignable))["rougeL"].recall
    return 2 * round(recall * len(wanted)) / (len(wanted) + len(said))


_FRAMING = re.compile(
    r"\b(?:(?:do not|don['’]?t) forget|please be (?:there )?on time"
    r"|(?:will be|is) (?:held|scheduled)|(?:will take|takes) place)\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:no|not|never|cannot|without|dont|[a-z]{1,6}n['’]t)\b|[不别没勿]", re.IGNORECASE)
_UNDOING = re.compile(r"\b(?:cancel|postpon|call(?:ed)? off\b)|取消|推迟", re.IGNORECASE)
_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: str(number) for number, word in enumerate(_COUNTING.split())}
_NUMBER_WORD = re.compile(rf"\b(?a:{'|'.join(_NUMBER_WORDS)})\b", re.IGNORECASE)
_PADDING = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<![\d.,:])0+(?=\d)|(?<=\d)[.:]00?(?!\d)")
_NUMERAL = re.compile(r"\d+(?:[.:]\d+)*")
_CAPITALISED = re.compile(r"(?<=[\w,] )(?!I\b)[A-Z]\w*")
_WORD = re.compile(r"\w+")
# Each pair holds a stop word, so the stems alone would not show the change.
_OPPOSITES = [{"on", "off"}, {"in", "out"}, {"before", "after"}, {"to", "from"}, {"am", "pm"}, {"for", "against"}]
_DETERMINERS = {"a", "an", "the", "my", "our", "your"}
_ERRAND = re.compile(
    rf"\b(?:go|going|head|walk|drive|talk|speak|reply|respond|remember|need) to (?:(?:{'|'.join(_DETERMINERS)}) )?(\w+)"
)
_LONGEST_ALIGNED = 400  # words; aligning takes quadratic time


def same_free_text(gold: str, given: str) -> bool:
    """Free text may say more or less than gold's, but not something else."""
    gold, given = (_FRAMING.sub(" ", nfkc(text)) for text in (gold, given))
    if len(_NEGATION.findall(gold)) != len(_NEGATION.findall(given)):
        return False
    if bool(_UNDOING.search(gold)) != bool(_UNDOING.search(given)):
        return False
    gold, given = _plain(gold), _plain(given)
    if (_has_own_detail(gold, given) and _has_own_detail(given, gold)) or _has_opposite(gold, given):
        return False
    wanted, said = words(gold), words(given)
    lost, new, kept = set(wanted) - set(said), set(said) - set(wanted), set(wanted) & set(said)
    if not lost:
        return bool(wanted)
    if new - {"remind"} and len(kept) < 3:  # "design team meeting" for "meeting with the sales team"
        return False
    if any(old & lost and put & new for old, put in _replacements(wanted, said)):
        return False
    # "Meeting" is too little of "Meeting with John", and "Room 2" of "Lunch in Room 2".
    return sum(not word.isdigit() for word in kept) >= 2 and 3 * len(kept) >= len(set(wanted))


def _plain(text: str) -> str:
    """Without its negations, which are counted apart, and with one spelling for each number."""
    text = _NUMBER_WORD.sub(lambda word: _NUMBER_WORDS[word[0].lower()], _NEGATION.sub("", text))
    return _NUMERAL.sub(r" \g<0> ", _PADDING.sub("", text))


def _has_own_detail(text: str, other: str) -> bool:
    """It holds a number or a name that the other lacks. Where both do, one has been swapped for another."""
    if set(_NUMERAL.findall(text)) - set(_NUMERAL.findall(other)):
        return True
    known, stems = set(_WORD.findall(other.casefold())), set(words(other))
    names = {name for name in _CAPITALISED.findall(text) if name.casefold() not in known}
    return any(len(name) == 1 or not stems.issuperset(words(name)) for name in names)  # the A of "Client A" counts


def _has_opposite(gold: str, given: str) -> bool:
    """One of a pair has taken the other's place, or its object: "from Rome to Paris" has all of gold's words."""
    wanted, said = _WORD.findall(gold.casefold()), _WORD.findall(given.casefold())
    if any(_reverses(old, put) for old, put in _replacements(wanted, said)):
        return True
    before, after = _markers(wanted), _markers(said)
    turned = {word for word in before.keys() & after.keys() if _reverses(before[word], after[word])}
    # One goes to the shop to buy from the shop. Only where two places change sides is that another errand.
    errands = {word for text in (wanted, said) for word in _ERRAND.findall(" ".join(text))}
    return len(turned) > 1 or bool(turned - errands)


def _reverses(old: set[str], put: set[str]) -> bool:
    return any(pair & (old - put) and pair & (put - old) for pair in _OPPOSITES)


def _markers(text: list[str]) -> dict[str, set[str]]:
    """By word, those that stand straight before it, articles and possessives aside."""
    markers: dict[str, set[str]] = {}
    for marker, word in pairwise(word for word in text if word not in _DETERMINERS):
        markers.setdefault(word, set()).add(marker)
    return markers


def _replacements(gold: list[str], given: list[str]) -> Iterator[tuple[set[str], set[str]]]:
    """Where the two are aligned, each run of gold's words that gave way to others, and those others."""
    if max(len(gold), len(given)) > _LONGEST_ALIGNED:
        yield set(gold), set(given)
        return
    for kind, start, end, other_start, other_end in SequenceMatcher(None, gold, given, autojunk=False).get_opcodes():
        if kind == "replace":
            yield set(gold[start:end]), set(given[other_start:other_end])
