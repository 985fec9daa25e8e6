"""The numbers in a text, however people write them. Texts come in lower case."""

import re
from contextlib import suppress
from decimal import Decimal

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth
    fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_VALUES = {
    **{word: number for number, word in enumerate(_SMALL.split())},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 2)},
    **{word: number for number, word in enumerate(_ORDINALS.split(), 1)},
    "thirtieth": 30,
}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6, "billion": 10**9}
_OTHERS = {
    "once": 1,
    "twice": 2,
    "single": 1,
    "both": 2,
    "两": 2,
    **{w: n for n, w in enumerate("零一二三四五六七八九十")},
}

_UNIT = "|".join(word for word, number in _VALUES.items() if 0 < number < 10)
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS.split())})[ -](?:{_UNIT})|{'|'.join(_VALUES)})\b"
_BELOW_1000 = rf"(?:(?:{_BELOW_100} )?hundred\b(?: (?:and )?{_BELOW_100})?|{_BELOW_100})"
_SPELT = re.compile(rf"\b(?:{_BELOW_1000} thousand\b(?: (?:and )?{_BELOW_1000})?|{_BELOW_1000})")
_SCALED = re.compile(rf"(?:(\d{{1,20}}(?:\.\d{{1,20}})?) ?|\b(?!k))({'|'.join(_SCALES)})\b")
_NUMERAL = re.compile(r"\d+(?:\.\d+)?(?:e[+-]?\d+)?")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_DECIMAL_COMMA = re.compile(r"(?<![\d,])(\d+),(\d\d?)(?!,?\d)")


def said(text: str) -> set[float]:
    """A comma may part thousands, decimals or a list, so each reading counts."""
    text = in_digits(text)
    plain = _THOUSANDS.sub("", text)
    found = numerals(text) | numerals(plain) | numerals(_DECIMAL_COMMA.sub(r"\1.\2", text))
    found.update(float(Decimal(number or 1) * _SCALES[scale]) for number, scale in _SCALED.findall(plain))
    return found | {_OTHERS[word] for word in re.findall(r"[a-z]+|\w", text) if word in _OTHERS}


def in_digits(text: str) -> str:
    """`two hundred and five` becomes 205, and `twenty-first` 21."""
    return _SPELT.sub(lambda found: str(_value(found[0])), text)


def numerals(text: str) -> set[float]:
    found: set[float] = set()
    for numeral in _NUMERAL.findall(text):
        with suppress(ValueError):  # whole numbers stay exact, since long ids differ past a float's digits
            found.add(int(numeral) if numeral.isdigit() else float(numeral))
    return found


def _value(spelt: str) -> int:
    thousands = rest = 0
    for word in re.split("[ -]", spelt):
        if word == "thousand":
            thousands, rest = 1000 * rest, 0
        elif word == "hundred":
            rest = 100 * (rest or 1)
        else:
            rest += _VALUES.get(word, 0)
    return thousands + rest
