"""Arithmetic on a model's text, without `eval`."""

import re
from collections import deque
from fractions import Fraction

from goldcall.dialogues import MAX_DEPTH

from .checks import quoted
from .tool import ApiError

_LONGEST = 1000
_TOKEN = re.compile(r"\d+\.?\d*|\.\d+|.", re.ASCII)
_OPERATION = re.compile(r"[\d.)][-+*/(]", re.ASCII)
_HELP = "Use numbers, + - * / and round brackets, as in (5+6)*3."


def calculate(formula: str) -> float:
    """The value of a formula, worked exactly and rounded once. Raises `ApiError` if it has none."""
    text = "".join(formula.split())
    if len(text) > _LONGEST:
        raise ApiError(f"The formula is longer than {_LONGEST} characters; work it out in parts.")
    tokens = deque([*_TOKEN.findall(text), ""])
    try:
        value = float(_sum(tokens, 0))
    except ZeroDivisionError:
        raise ApiError("The formula divides by zero.") from None
    except OverflowError:
        raise ApiError("The result is too large.") from None
    if tokens[0]:
        raise _unexpected(tokens[0])
    if not _OPERATION.search(text):
        raise ApiError(f"The formula is one number, with nothing to work out. {_HELP}")
    return value


def _sum(tokens: deque[str], depth: int) -> Fraction:
    total = _product(tokens, depth)
    while tokens[0] in ("+", "-"):
        total += _product(tokens, depth)  # the operator is read as the next term's sign
    return total


def _product(tokens: deque[str], depth: int) -> Fraction:
    total = _factor(tokens, depth)
    while tokens[0] in ("*", "/", "("):
        operator = "*" if tokens[0] == "(" else tokens.popleft()
        factor = _factor(tokens, depth)
        total = total * factor if operator == "*" else total / factor
    return total


def _factor(tokens: deque[str], depth: int) -> Fraction:
    sign = 1
    while (token := tokens.popleft()) in ("+", "-"):
        sign *= -1 if token == "-" else 1
    if token.isascii() and token.replace(".", "").isdigit():
        return sign * Fraction(token)
    if token != "(":
        raise _unexpected(token)
    if depth == MAX_DEPTH:
        raise ApiError(f"The formula nests more than {MAX_DEPTH} brackets; work it out in parts.")
    inner = _sum(tokens, depth + 1)
    if (token := tokens.popleft()) != ")":
        raise _unexpected(token)
    return sign * inner


def _unexpected(token: str) -> ApiError:
    return ApiError(f"The formula {f'has an unexpected {quoted(token)}' if token else 'ends too soon'}. {_HELP}")
