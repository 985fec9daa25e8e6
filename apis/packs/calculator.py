"""The calculator. It evaluates a model's formula without `eval`."""

import re
from collections import deque
from fractions import Fraction
from typing import Annotated

from goldcall.dialogues import MAX_DEPTH

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError, quote_argument
from . import ToolDomain

CALCULATOR = ToolDomain("calculator", sets=["assistant", "planner"])


@CALCULATOR.api(returns={"result": (float, "The formula's value.")})
def calculator(
    state: State, formula: Annotated[str, Arg("Numbers with + - * / and round brackets, such as (5+6)*3.", "formula")]
) -> float:
    """Works out an arithmetic formula."""
    return calculate(formula)


_MAX_FORMULA = 1000
_TOKEN = re.compile(r"\d+\.?\d*|\.\d+|.", re.ASCII)
_OPERATION = re.compile(r"[\d.)][-+*/(]", re.ASCII)
_HELP = "Use numbers, + - * / and round brackets, as in (5+6)*3."


def calculate(formula: str) -> float:
    """Evaluate a formula exactly and round once. Raises `ApiError` if it is invalid."""
    text = "".join(formula.split())
    if len(text) > _MAX_FORMULA:
        raise ApiError(f"The formula is longer than {_MAX_FORMULA} characters; work it out in parts.")
    tokens = deque([*_TOKEN.findall(text), ""])
    try:
        value = float(_parse_sum(tokens, 0))
    except ZeroDivisionError:
        raise ApiError("The formula divides by zero.") from None
    except OverflowError:
        raise ApiError("The result is too large.") from None
    if tokens[0]:
        raise _unexpected_token(tokens[0])
    if not _OPERATION.search(text):
        raise ApiError(f"The formula is one number, with nothing to work out. {_HELP}")
    return value


def _parse_sum(tokens: deque[str], depth: int) -> Fraction:
    total = _parse_product(tokens, depth)
    while tokens[0] in ("+", "-"):
        total += _parse_product(tokens, depth)  # the operator is read as the next term's sign
    return total


def _parse_product(tokens: deque[str], depth: int) -> Fraction:
    total = _parse_factor(tokens, depth)
    while tokens[0] in ("*", "/", "("):
        operator = "*" if tokens[0] == "(" else tokens.popleft()
        factor = _parse_factor(tokens, depth)
        total = total * factor if operator == "*" else total / factor
    return total


def _parse_factor(tokens: deque[str], depth: int) -> Fraction:
    sign = 1
    while (token := tokens.popleft()) in ("+", "-"):
        sign *= -1 if token == "-" else 1
    if token.isascii() and token.replace(".", "").isdigit():
        return sign * Fraction(token)
    if token != "(":
        raise _unexpected_token(token)
    if depth == MAX_DEPTH:
        raise ApiError(f"The formula nests more than {MAX_DEPTH} brackets; work it out in parts.")
    inner = _parse_sum(tokens, depth + 1)
    if (token := tokens.popleft()) != ")":
        raise _unexpected_token(token)
    return sign * inner


def _unexpected_token(token: str) -> ApiError:
    return ApiError(
        f"The formula {f'has an unexpected {quote_argument(token)}' if token else 'ends too soon'}. {_HELP}"
    )
