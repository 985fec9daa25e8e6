"""A guess at whether two free texts or place names mean the same.

The rule knows grammar and no meanings: its only lists are of English function words and numerals. It passes a text
that has gold's content words in the same relations, and takes any further word from what was said about that matter.
So synonyms fail, and Chinese is compared character by character. It is here, and not with the scorer, because the
bundled tools also use it to find an item by a reworded text.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from goldcall.dialogues import lazy_regex

from .search.bm25 import tokenize_text

# Combining marks are not word characters, except for the two half-width sound marks.
_COMBINING_RUN = lazy_regex(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30}")


def nfkc(text: str) -> str:
    """Give full-width, composed and other equivalent characters one spelling (Unicode NFKC).

    Sorting a run of combining marks takes quadratic time, so long runs are broken up, as in stream-safe text.
    """
    return unicodedata.normalize("NFKC", _COMBINING_RUN.sub("\\g<0>\u034f", text))


@dataclass(frozen=True)
class TextContext:
    """Where a word that only one of the two texts has may come from."""

    conversation: Sequence[str] = ()
    """What was said, and what tools returned, before the gold call."""
    names: str = ""
    """The names of the tool and the parameter, which go without saying: "Hilton" for a `hotel_name` is a hotel."""
    other_values: Sequence[str] = ()
    """The names, places and times in the gold call's other arguments."""


def same_free_text(gold: str, given: str, context: TextContext | None = None, is_place: bool = False) -> bool:
    """Whether `given` seems to say what `gold` says. A place's words may be abbreviated, and come in any order."""
    context = context or TextContext()
    gold_words, given_words = _read_words(_drop_light_verb(gold, given)), _read_words(_drop_light_verb(given, gold))
    if is_place:
        gold_words = _expand_abbreviations(gold_words, given_words)
        given_words = _expand_abbreviations(given_words, gold_words)
    in_gold, in_given = _stems(gold_words), _stems(given_words)
    names = _stems(_read_words(" ".join(tokenize_text(context.names))))
    other_values = {word.stem for value in context.other_values for word in _read_words(value)}
    dropped, added = in_gold - in_given, in_given - in_gold - names - other_values
    if not in_gold & in_given or dropped - names - other_values:
        return False
    if not _keeps_signs(gold_words, given_words) or not _agrees_in_grammar(gold, given):
        return False
    if added and (dropped or not _comes_from_conversation(added, given_words, in_gold, context.conversation, is_place)):
        return False  # with a word dropped and another added, one has been put in the place of the other
    if not _keeps_prepositions(gold_words, given_words) or _moves_preposition(gold_words, given_words):
        return False
    return is_place or (_keeps_roles(gold_words, given_words) and _keeps_roles(given_words, gold_words))


# Reading a text

_NOT = "not"
_FUNCTION_WORD_LIST = """
    a an the this that these those some my our your i me we us you it its am is are be been being do does
    have has will would shall should can could must please and what which how there 的 了 个 请 我 要 去
"""
_FUNCTION_WORDS = frozenset(_FUNCTION_WORD_LIST.split())
_CLITICS = {"s", "d", "ll", "m", "re", "ve"}
_RELATIONS = {
    "at": {"place"},
    "in": {"place"},
    "on": {"place", "topic"},
    "of": {"place", "topic"},
    "about": {"topic"},
    "regarding": {"topic"},
    "for": {"topic", "goal"},
    "to": {"goal"},
    "with": {"company"},
    "from": {"source"},
    "by": {"agent"},
}
"""The prepositions that a rewording may lose, as "client meeting" does. Any other, such as "after", is content."""
_OPTIONAL_PREPOSITIONS = {"", "at", "in", "on", "of", "to", "with"}
_NUMBER_LISTS = (
    "zero one two three four five six seven eight nine ten eleven twelve",
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
)
_NUMBER_WORDS = {word: str(number) for words in _NUMBER_LISTS for number, word in enumerate(words.split())}

_PERSON = lazy_regex(r"\b(?:(?P<speaker>i|me|my|we|(?-i:us)|our)|(?P<listener>you|your))\b", re.IGNORECASE)
_MODALITY = lazy_regex(
    r"\b(?:(?P<duty>must|should)|(?P<ability>can|could)|(?P<future>will|shall|would)|(?P<fact>is|are|has|have))\b",
    re.IGNORECASE,
)
_REMINDING = lazy_regex(r"\b(?:(?:do not|don'?t) forget|remember)\b|别忘[了记]|不要忘[了记]|记得", re.IGNORECASE)
_LIGHT_VERB = lazy_regex(r"\b(?:give|make|take) (?P<object>(?:\w++ ){0,2}?)an? (?P<action>\w++)", re.IGNORECASE)
_WHAT_LIKE = lazy_regex(r"^(what (?:is|are|was|were)\b.{0,200}?) like\b(?= (?:for|in|at|on)\b|\W*$)", re.IGNORECASE)
_NEGATION = lazy_regex(r"\b(?:no|not|never|cannot|without|dont|[a-z]{1,6}n't)\b|[不别没勿]", re.IGNORECASE)
_TWELVE_HOUR_TIME = lazy_regex(r"(?<![\d:.])(1[0-2]|0?[1-9])(?:[:.]([0-5]\d))? ?([ap])\.?m\b", re.IGNORECASE)
_NUMBER_PADDING = lazy_regex(
    r"(?<=\d),(?=\d{3}\b)|(?<![\w.,:])0(?=\d\b)|(?<=\d)\.00?\b|(?<=\d:\d\d):00\b|(?<=\d)(?:st|nd|rd|th)\b"
)
_HAN = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_TOKEN = lazy_regex(
    r"(?P<literal>(?a:[\w~:-]*+(?:[/@\\.]++[\w~:?=&%#+-]++)++))"  # an address, a path or a decimal
    rf"|(?<!\w)-\d++|\d++(?::\d\d)*+|[{_HAN}]|(?:[^\W\d_{_HAN}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0df3])++"
    r"|[^\w\s.,:;!?'\"“”‘()\[\]&*/。、「」《》–—-]"  # a symbol, such as a currency's
    r"|(?<=\d)\*|(?<=\d )[*/]"
)
_CLAUSE_BOUNDARY = lazy_regex(r"[.;!?](?:\s|$)|[\n。;!?]|\b(?:and|but|or|then|instead|than|not)\b", re.IGNORECASE)
_MAX_RUN = lazy_regex(r"\S{200}")  # longer runs are split, or reading them would take quadratic time


class _Word(NamedTuple):
    stem: str
    text: str
    preposition: str
    """The one that governs its phrase, if any."""
    phrase: int
    """The number of prepositions before it."""
    follows_and: bool = False


@lru_cache(maxsize=1024)
def _read_words(text: str) -> tuple[_Word, ...]:
    """The content words, with one spelling for each negation, number and time."""
    text = _MAX_RUN.sub(r"\g<0> ", nfkc(text).replace("’", "'"))
    text = _NEGATION.sub(f" {_NOT} ", _REMINDING.sub(" ", _WHAT_LIKE.sub(r"\1", text)))
    text = _NUMBER_PADDING.sub("", _TWELVE_HOUR_TIME.sub(_write_24_hour_time, text))
    tokens, words, preposition, phrase = list(_TOKEN.finditer(text)), [], "", 0
    for index, token in enumerate(tokens):
        word, is_last = token[0].casefold(), index == len(tokens) - 1
        is_clitic = word in _CLITICS and text.endswith("'", 0, token.start())
        # A function word may be a name, as in "Room A", "Ship to US" and "Ask Will".
        is_capitalized = index > 0 and word != "i" and (token[0].isupper() or (is_last and token[0].istitle()))
        is_name = (word == "a" and is_last) or (is_capitalized and (word == "a" or not text.isupper()))
        if word in _RELATIONS and not (is_last and word in ("on", "in")):  # at the end, these are no prepositions
            preposition, phrase = word, phrase + 1
        elif token["literal"]:
            words.append(_Word(token[0], token[0], preposition, phrase))
        elif not is_clitic and (is_name or word not in _FUNCTION_WORDS):
            is_possessive = text.startswith("'s", token.end())  # in "to Ann's email", "to" does not govern Ann
            follows_and = index > 0 and tokens[index - 1][0].casefold() == "and"
            words.append(_Word(_stem(word), word, "" if is_possessive else preposition, phrase, follows_and))
    return tuple(words)


def _drop_light_verb(text: str, other: str) -> str:
    """Write "give Ann a call" as "call Ann", if the other text begins with that word."""
    found = _LIGHT_VERB.search(text)
    if found and _stems(_read_words(other)[:1]) == {_stem(found["action"].casefold())}:
        return f"{text[: found.start()]}{found['action']} {found['object']}{text[found.end() :]}"
    return text


def _write_24_hour_time(time: re.Match[str]) -> str:
    return f"{int(time[1]) % 12 + 12 * (time[3].lower() == 'p')}:{time[2] or '00'}"


def _stem(word: str) -> str:
    word = re.sub(r"(?<=\w{3})ments?$", "", re.sub(r"(?<=\w)missions?$", "mit", word))  # the stemmer keeps these apart
    stems = tokenize_text(word) if word.isalpha() else []
    return _NUMBER_WORDS.get(word) or (stems[0] if len(stems) == 1 else word)


def _stems(words: Iterable[_Word]) -> set[str]:
    return {word.stem for word in words}


def _expand_abbreviations(words: Sequence[_Word], others: Sequence[_Word]) -> tuple[_Word, ...]:
    """Give "St" the stem of the other text's "Street"."""
    own, shared = _stems(words), _stems(others)
    unmatched = [other for other in others if other.stem not in own]

    def expand(word: _Word) -> _Word:
        full = (other for other in unmatched if word.stem not in shared and _abbreviates(word.text, other.text))
        return word._replace(stem=next(full, word).stem)

    return tuple(map(expand, words))


def _abbreviates(short: str, word: str) -> bool:
    """It is at most half of the word: its beginning, or its first letter and later consonants."""
    if not (short.isalpha() and 2 <= len(short) <= min(4, len(word) / 2)) or short[0] != word[0]:
        return False
    consonants = (letter for letter in word[1:] if letter not in "aeiou")
    return word.startswith(short) or all(letter in consonants for letter in short[1:])


# Comparing two texts


def _comes_from_conversation(
    added: set[str], given: Sequence[_Word], in_gold: set[str], conversation: Sequence[str], is_place: bool
) -> bool:
    """Whether each added word was said in a clause about gold's matter: one with at least half of gold's words.

    A word put before all of gold's governs them, as in "stop paying", so it must have been said in that position.
    So must any word that is added to a place's name.
    """
    clauses = [clause for clause in _read_clauses(conversation) if 2 * len(in_gold & _stems(clause)) >= len(in_gold)]
    if not added <= {word.stem for clause in clauses for word in clause}:
        return False
    said = {link for clause in clauses for link in _links(clause)}
    end = len(given) if is_place else 1 + next(index for index, word in enumerate(given) if word.stem in in_gold)
    return all(link in said for link in _links(given[:end]) if not added.isdisjoint(link[:2]))


def _links(words: Sequence[_Word]) -> Iterator[tuple[str, str, bool]]:
    """Each two neighbours, and whether they are in one phrase."""
    return ((one.stem, other.stem, one.phrase == other.phrase) for one, other in pairwise(words))


def _read_clauses(conversation: Sequence[str]) -> Iterator[tuple[_Word, ...]]:
    for text in conversation:
        yield from map(_read_words, _CLAUSE_BOUNDARY.split(nfkc(text)))


def _keeps_signs(gold: Sequence[_Word], given: Sequence[_Word]) -> bool:
    """Whether each negation, and each number or symbol that both have, occurs equally often."""
    one, other = (Counter(word.stem for word in words) for words in (gold, given))
    signs = [stem for stem in one.keys() & other.keys() if not stem.isalpha()]
    return all(one[stem] == other[stem] for stem in (_NOT, *signs))


def _agrees_in_grammar(gold: str, given: str) -> bool:
    """A pronoun or an auxiliary may be left out, but "I owe you" is not "you owe me", nor "is paid" "must be paid"."""
    firsts = ((pattern.search(gold), pattern.search(given)) for pattern in (_PERSON, _MODALITY))
    return all(one.lastgroup == other.lastgroup for one, other in firsts if one and other)


def _moves_preposition(gold: Sequence[_Word], given: Sequence[_Word]) -> bool:
    """Whether two words have swapped places around one: "Ann to Bo" is not "Bo to Ann"."""
    in_gold, in_given = _first_uses(gold, given), _first_uses(given, gold)
    changes = {(word.preposition, in_given[stem].preposition) for stem, word in in_gold.items()}
    lost, gained = {one for one, other in changes if not other}, {other for one, other in changes if not one}
    return bool(lost & gained - {""})


def _keeps_prepositions(gold: Sequence[_Word], given: Sequence[_Word]) -> bool:
    """Whether each shared word stands in the same relation: "with Ann" is not "about Ann", nor "to" "from"."""
    in_gold, in_given = _first_uses(gold, given), _first_uses(given, gold)
    gold_order, given_order = ({stem: index for index, stem in enumerate(uses)} for uses in (in_gold, in_given))
    for stem, word in in_gold.items():
        one, other = word.preposition, in_given[stem].preposition
        if one and other:
            if _RELATIONS[one].isdisjoint(_RELATIONS[other]):
                return False
        # "Call from Ann" is not "Call Ann". A word that has moved may have become part of a compound.
        elif gold_order[stem] == given_order[stem] > 0 and (one or other) not in _OPTIONAL_PREPOSITIONS:
            previous = [*in_gold][gold_order[stem] - 1]
            if (word.phrase == in_gold[previous].phrase) != (in_given[stem].phrase == in_given[previous].phrase):
                return False
    return True


def _keeps_roles(words: Sequence[_Word], others: Sequence[_Word]) -> bool:
    """Whether neighbours keep their order: "Bo pays" is not "pays Bo".

    They may change it around a preposition ("launch of the app"), or where a verb becomes a noun ("bill payment").
    """
    position = {word.stem: index for index, word in enumerate(others)}
    first_position = {word.stem: index for index, word in reversed([*enumerate(others)])}
    for first, second in pairwise(words):
        are_neighbours = first.phrase == second.phrase and not second.follows_and
        if are_neighbours and first.stem in position and second.stem in position:
            one, other = first_position[first.stem], position[second.stem]
            pairs = ((first, others[one]), (second, others[other]))
            became_noun = any(_is_action_noun(word) != _is_action_noun(same) for word, same in pairs)
            if one > other and others[one].phrase == others[other].phrase and not became_noun:
                return False
    return True


def _is_action_noun(word: _Word) -> bool:
    return word.text.endswith(("ion", "ment"))


def _first_uses(words: Sequence[_Word], others: Sequence[_Word]) -> dict[str, _Word]:
    """The words that the other text has too, in order."""
    shared, uses = _stems(others), dict[str, _Word]()
    for word in words:
        if word.stem in shared:
            uses.setdefault(word.stem, word)
    return uses
