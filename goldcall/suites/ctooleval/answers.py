"""Whether a final answer holds a required value."""

import re
from decimal import Decimal

from goldcall.dialogues import ExpectedValue, Spelling, spellings

from ...scoring.text import nfkc

_HAN = "\u3400-\u9fff"
# Only an ASCII comma groups digits, so this comes before NFKC, which would turn `，` into one.
_GROUPED = re.compile(r"(?<![0-9.,])[0-9]{1,3}(?:,[0-9]{3})++(?![0-9])")
_IDLE_SPACE = re.compile(rf"(?<=[{_HAN}]) | (?=[{_HAN}])")
_NUMERAL = r"[0-9]++(?:\.[0-9]++)?"
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?")
_NUMBER = re.compile(
    # A date, a time of day and a code such as G7351 or PM2.5 hold digits, but no number.
    rf"[0-9]{{4}}[-/][0-9]{{1,2}}[-/][0-9]{{1,2}}|[0-9]{{1,2}}(?::[0-9]{{2}})++|[a-z]{_NUMERAL}"
    # After a number or its unit, a hyphen marks a range. The 度 of 温度-3 is no unit.
    rf"|(?P<minus>(?<![0-9a-z%°])(?<![0-9][度元])-|零下|负)?(?P<digits>{_NUMERAL})"
)
_RANGE = re.compile(rf"(?<=[0-9])([{_HAN}]{{1,3}})-(?={_NUMERAL}\1)")  # any unit, where both ends have it
_DASHES = str.maketrans("−–‐", "---")
_HAN_DIGITS = frozenset("一二两三四五六七八九十")
_CURRENCY = re.compile(r"(?<![a-z])(?:rmb|cny|usd|aqi)(?=[0-9])")


def holds(answer: str, value: ExpectedValue) -> bool:
    """A number must be a whole number of the answer, of the same value. Any other text must occur in it."""
    text = _normal(answer)
    return any(_holds(text, spelling) for spelling in spellings(value))


def _holds(text: str, spelling: Spelling) -> bool:
    wanted = _normal(str(spelling))
    if not isinstance(spelling, str) or _PLAIN_NUMBER.fullmatch(wanted):
        found = (each for each in _NUMBER.finditer(_RANGE.sub(r"\1~", _CURRENCY.sub(" ", text))) if each["digits"])
        return any(Decimal("-" * bool(each["minus"]) + each["digits"]) == Decimal(wanted) for each in found)
    # Digits at its ends must not run on either: gate A1 is not in A12, nor 七公里 in 十七公里.
    before, after = r"(?<![0-9])(?<![0-9]\.)" * wanted[:1].isdigit(), r"(?!\.?[0-9])" * wanted[-1:].isdigit()
    before += "(?<![十百千万零])" * (wanted[:1] in _HAN_DIGITS)
    after += "(?![十百千万])" * (wanted[-1:] in _HAN_DIGITS)
    return bool(wanted and re.search(before + re.escape(wanted) + after, text))


def _normal(text: str) -> str:
    text = nfkc(_GROUPED.sub(lambda found: found[0].replace(",", ""), text))
    return _IDLE_SPACE.sub("", " ".join(text.casefold().translate(_DASHES).split()))
