"""How a value differs from gold's: the known kinds of difference, and edits that may recur in other values."""

import base64
import html
import math
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, unquote_plus

from goldcall.agent import normalize_text

from .clues import Clue, Strength, instruct, leaves, quote, spaced_words, split_words
from .dates import compare_dates

COPY_EXACTLY = instruct("Copy each value exactly as it was given, with nothing added, left out or respelt.")
_USE_TYPES = instruct("Give each argument the JSON type that its parameter declares.")
_USE_UNITS = instruct("Give each number in the unit that its parameter asks for, with its sign, and do not round it.")

_MAX_COMPARED = 400  # characters; finding the edits takes quadratic time
_MAX_EDITS = 3
_UNIT_FACTORS = {60, 3600, 24, 1024, *(10**power for power in range(1, 10))}
_NUMBER_WORD_LIST = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million
"""
_NUMBER_WORDS = frozenset(_NUMBER_WORD_LIST.split())
_TOKEN = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|.", re.DOTALL)


def compare_values(gold: Any, given: Any) -> Iterator[Clue]:
    if isinstance(gold, dict | list) or isinstance(given, dict | list):
        yield from _compare_containers(gold, given)
    elif gold is not None and given is not None:
        if type(gold) is not type(given) and str(gold).casefold() == str(given).casefold():
            yield Clue("The right value, as another type", Strength.EXACT, _USE_TYPES)
        elif isinstance(gold, bool) and isinstance(given, bool):
            yield Clue("True and false are the wrong way round", Strength.EXACT)
        else:
            yield from _compare_scalars(str(gold)[:_MAX_COMPARED], str(given)[:_MAX_COMPARED])


def _compare_containers(gold: Any, given: Any) -> Iterator[Clue]:
    if isinstance(gold, dict) and isinstance(given, dict):
        if gold.keys() != given.keys():
            yield Clue("An object has other fields than gold's", Strength.BROAD, _USE_TYPES)
        for key in gold:
            if key in given and gold[key] != given[key]:
                yield from compare_values(gold[key], given[key])
    elif isinstance(gold, list) and isinstance(given, list):
        yield from _compare_lists(gold, given)
    elif normalize_text(str([*leaves(gold)])) == normalize_text(str([*leaves(given)])) or (
        normalize_text(str(gold)) == normalize_text(str(given))
    ):
        yield Clue("The right value, as another type", Strength.EXACT, _USE_TYPES)
    else:
        yield Clue("A value of the wrong type", Strength.BROAD, _USE_TYPES)


def _compare_lists(gold: list[Any], given: list[Any]) -> Iterator[Clue]:
    expected, written = Counter(map(repr, gold)), Counter(map(repr, given))
    if expected == written:
        yield Clue("The right items, in another order", Strength.EXACT, instruct("Keep a list in the order given."))
    elif written < expected:
        yield Clue("A list lacks some of its items", Strength.EXACT, instruct("Put every item asked for in a list."))
    elif expected < written:
        yield Clue("A list has extra items", Strength.EXACT, instruct("Put only the items asked for in a list."))
    elif len(gold) == len(given):
        for one, other in zip(gold, given, strict=True):
            if one != other:
                yield from compare_values(one, other)


@lru_cache(4096)
def _compare_scalars(gold: str, given: str) -> tuple[Clue, ...]:
    clues = [*compare_dates(gold, given), *_compare_numbers(gold, given)]
    if not any(clue.strength == Strength.EXACT for clue in clues):  # otherwise the characters tell nothing more
        clues += [*_compare_texts(gold, given), *find_edits(gold, given), *_find_shape(gold, given)]
    return tuple(clue._replace(case=gold) for clue in clues)


# Numbers


def _compare_numbers(gold: str, given: str) -> Iterator[Clue]:
    try:
        expected, written = float(gold), float(given)
    except ValueError:
        if gold.isdigit() and (words := set(split_words(given))) and words <= _NUMBER_WORDS:
            yield Clue("A number is written in words", Strength.EXACT, instruct("Write each number in digits."))
        return
    if expected == written or not math.isfinite(written - expected):
        return
    if written == -expected:
        yield Clue("The right number, with the wrong sign", Strength.EXACT, _USE_UNITS)
    elif any(written == round(expected, digits) for digits in range(4)) or written == int(expected):
        yield Clue("The number is rounded", Strength.EXACT, _USE_UNITS)
    elif abs(written - (expected * 1.8 + 32)) <= 0.5 or abs(expected - (written * 1.8 + 32)) <= 0.5:
        yield Clue("Celsius and Fahrenheit are confused", Strength.PATTERN, _USE_UNITS)
    if expected and written and (expected > 0) == (written > 0):
        factor = max(written / expected, expected / written)
        size = "large" if abs(written) > abs(expected) else "small"
        text = f"The number is {float(f'{factor:.3g}'):g} times too {size}, as in another scale or unit"
        if round(factor, 6) in _UNIT_FACTORS:
            yield Clue(text, Strength.EXACT, _USE_UNITS)
        elif factor > 1.05:
            yield Clue(text, Strength.PATTERN, _USE_UNITS)
    direction = "high" if written > expected else "low"
    yield Clue(f"The number is too {direction} by {round(abs(written - expected), 6):.10g}", Strength.PATTERN)


# Texts


def _compare_texts(gold: str, given: str) -> Iterator[Clue]:
    gold_words, given_words = Counter(split_words(gold)), Counter(split_words(given))
    if gold == given or not given_words:
        return
    if gold.casefold() == given.casefold():
        yield Clue("The right text, in another letter case", Strength.EXACT, COPY_EXACTLY)
    elif gold in (unquote(given), unquote_plus(given), html.unescape(given)) or given == _encode_base64(gold):
        yield Clue("The right text, but escaped or encoded", Strength.EXACT, COPY_EXACTLY)
    elif normalize_text(gold) == normalize_text(given):
        yield Clue("The right text, with other spacing or punctuation", Strength.BROAD, COPY_EXACTLY)
    elif given == gold[::-1]:
        yield Clue("The text is written backwards", Strength.EXACT, COPY_EXACTLY)
    elif gold_words == given_words:
        yield Clue("The right words, in another order", Strength.EXACT, COPY_EXACTLY)
    elif gold_words and gold_words < given_words:
        yield Clue("The right value, with extra words", Strength.BROAD, COPY_EXACTLY)
    elif given_words < gold_words:
        yield Clue("Some of the value's words are dropped", Strength.BROAD, COPY_EXACTLY)
    elif len(gold) > 3 and sorted(gold) == sorted(given):
        yield Clue("The right characters, in another order", Strength.PATTERN, COPY_EXACTLY)
    elif _is_latin(gold) != _is_latin(given) and all(any(map(str.isalpha, text)) for text in (gold, given)):
        language = instruct("Keep each value in the language in which it was given.")
        yield Clue("The value is in another language or script", Strength.BROAD, language)
    stem = given.rstrip(".… ")
    if len(gold) > len(stem) > 1 and gold.startswith(stem):
        yield Clue("The value is cut short", Strength.BROAD, COPY_EXACTLY)
    elif len(gold_words) > 1 and spaced_words(given).strip() == "".join(word[0] for word in split_words(gold)):
        yield Clue("The value is shortened to its initials", Strength.EXACT, COPY_EXACTLY)


def _encode_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()


def _is_latin(text: str) -> bool:
    return all(letter < "\u0250" for letter in text if letter.isalpha())


def find_edits(gold: str, given: str, noun: str = "the value") -> Iterator[Clue]:
    """Ways to describe the change from one text to the other that do not depend on the text."""
    for text in _describe_edits(gold[:_MAX_COMPARED], given[:_MAX_COMPARED], noun):
        yield Clue(text, Strength.PATTERN, COPY_EXACTLY, case=gold)


def _describe_edits(gold: str, given: str, noun: str) -> Iterator[str]:
    if not gold or not given or gold == given:
        return
    if gold in given:
        before, _, after = given.partition(gold)
        if gold in after:
            yield f"Writes {noun} twice"
        sides = [f"{quote(text)} {side}" for text, side in ((before, "before"), (after, "after")) if text]
        yield f"Adds {' and '.join(sides)} {noun}"
        return
    if gold.startswith(given):
        yield f"Keeps only the first {len(given)} characters of {noun}"
    if gold.startswith(given) or gold.endswith(given):
        count, end = len(gold) - len(given), "last" if gold.startswith(given) else "first"
        yield f"Drops the {end} {f'{count} characters' if count > 1 else 'character'} of {noun}"
    yield from _describe_token_edits(gold, given, noun)
    yield from _describe_character_edits(gold, given, noun)


def _describe_token_edits(gold: str, given: str, noun: str) -> Iterator[str]:
    old, new = _TOKEN.findall(gold), _TOKEN.findall(given)
    if len(old) == len(new):
        pairs = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
    elif set(filter(str.isalnum, old)).isdisjoint(new):
        return
    else:
        changes = (change for change in SequenceMatcher(None, old, new).get_opcodes() if change[0] != "equal")
        pairs = [("".join(old[a:b]), "".join(new[c:d])) for _, a, b, c, d in changes]
    edits = list(dict.fromkeys(pairs))
    if len(edits) > _MAX_EDITS or sum(len(removed) for removed, _ in pairs) == len(gold):
        return
    for removed, added in edits:
        if removed and added:
            yield f"Writes {quote(added)} for {quote(removed)} in {noun}"
        else:
            yield f"Puts {quote(added)} into {noun}" if added else f"Drops {quote(removed)} from {noun}"
    replacements = {added for removed, added in edits if removed}
    if len(replacements) == 1 and (added := replacements.pop()):
        yield f"Writes {quote(added)} in place of a part of {noun}"


def _describe_character_edits(gold: str, given: str, noun: str) -> Iterator[str]:
    removed, added = Counter(gold) - Counter(given), Counter(given) - Counter(gold)
    if len(gold) == len(given) > 3:
        pairs = [pair for pair in zip(gold, given, strict=True) if pair[0] != pair[1]]
        shifts = {(ord(new) - ord(old)) % 26 for old, new in pairs}
        if len(set(pairs)) == 1:
            yield f"Writes {quote(pairs[0][1])} for {quote(pairs[0][0])} in {noun}"
        elif len(shifts) == 1 and len(pairs) > 3 and gold.casefold() != given.casefold():
            yield f"Shifts the characters of {noun} by {shifts.pop()}"
        is_slight = len(set(pairs)) <= _MAX_EDITS and 2 * len(pairs) <= len(gold)
        if is_slight and any(old.isalpha() and old.casefold() != new.casefold() for old, new in pairs):
            yield f"Replaces a few letters of {noun}"
    elif len(given) > 1 and not (removed and added) and split_words(gold) != split_words(given):
        shorter, longer = sorted((gold, given), key=len)
        rest = iter(longer)
        if len(split_words(gold)) == len(split_words(given)) and all(character in rest for character in shorter):
            yield f"Drops characters from the words of {noun}" if removed else f"Adds characters to the words of {noun}"


def _find_shape(gold: str, given: str) -> Iterator[Clue]:
    """Plain words and plain numbers are left out, since unrelated values share those shapes."""
    shape = _describe_shape(given)
    if shape != _describe_shape(gold) and shape.strip("a9 .") and len(shape) <= 20:
        yield Clue(f"The value has the shape {quote(shape)}, unlike gold's", Strength.SHAPE)
    if len(given) != len(gold) and len(given) >= 8 and given.isalnum() and not given.isalpha():
        yield Clue(f"The value is a code of {len(given)} characters, unlike gold's", Strength.SHAPE)


def _describe_shape(text: str) -> str:
    return re.sub(r"[^\W_]+(?: [^\W_]+)*", lambda run: "9" if run[0].isdigit() else "a", text)
