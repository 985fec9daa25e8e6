"""Whether two free texts, such as a reminder's content, say the same thing."""

import re
import unicodedata

from goldcall.apis import words

_NEGATION = re.compile(r"\b(?:no|not|never|cannot|without|dont|[a-z]{1,6}n['’]t)\b|[不别没勿]", re.IGNORECASE)
_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: str(number) for number, word in enumerate(_COUNTING.split())}
_NUMBER_WORD = re.compile(rf"\b(?a:{'|'.join(_NUMBER_WORDS)})\b", re.IGNORECASE)
_PADDING = re.compile(r"(?<=\d),(?=\d{3}\b)|(?<![\d.,:])0+(?=\d)|(?<=\d)[.:]00?(?!\d)")
_NUMERAL = re.compile(r"\d+(?:[.:]\d+)*")
_CAPITALISED = re.compile(r"(?<=[\w,] )(?!I\b)[A-Z]\w*")
_WORD = re.compile(r"\w+")


def same_prose(gold: str, given: str) -> bool:
    """Free text may say more or less than gold's, but not something else."""
    gold, given = unicodedata.normalize("NFKC", gold), unicodedata.normalize("NFKC", given)
    if len(_NEGATION.findall(gold)) != len(_NEGATION.findall(given)):
        return False
    gold, given = _plain(gold), _plain(given)
    if _has_own_detail(gold, given) and _has_own_detail(given, gold):
        return False
    wanted, said = set(words(gold)), set(words(given))
    shared = len(wanted & said)
    if wanted <= said:
        return bool(wanted)
    if said <= wanted:  # "Meeting" is too little of "Meeting with John"
        return shared >= 2 and 3 * shared >= len(wanted)
    # Each has words that the other lacks, as in "sales team meeting" and "design team meeting".
    return shared >= 3 and 2 * shared > min(len(wanted), len(said))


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
