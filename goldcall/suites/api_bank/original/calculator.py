"""The original's calculator, which knows no signs, decimals or nested brackets."""

import operator
import re

from goldcall.apis import ApiError

from .faults import Fault

_FORMULA = re.compile(r"[0-9+\-*/()]++")
_TOKEN = re.compile(r"[0-9]++|\([^()]*+\)|.")
_PRECEDENCE = ({"*": operator.mul, "/": operator.truediv}, {"+": operator.add, "-": operator.sub})


def original_calculation(formula: str) -> float:
    formula = formula.replace(" ", "")
    operators = sum(map(formula.count, "+-*/"))
    balanced = formula.count("(") == formula.count(")")
    if not (_FORMULA.fullmatch(formula) and balanced and operators) or len(formula) == operators + 1:
        raise ApiError("The formula needs whole numbers, balanced brackets and at least one of + - * /.")
    return _value(formula)


def _value(formula: str) -> float:
    terms = [_term(token) for token in _TOKEN.findall(formula)]
    for operations in _PRECEDENCE:
        done: list[float | str] = []
        rest = iter(terms)
        for term in rest:
            if not isinstance(term, str) or term not in operations:
                done.append(term)
                continue
            right = next(rest, "")
            if not done and isinstance(right, float) and isinstance(terms[-1], float):
                raise Fault("CRASH", "A leading sign makes the calculator loop for ever.")
            left = done.pop() if done else ""
            if isinstance(left, str) or isinstance(right, str) or (term == "/" and not right):
                raise ApiError("Each operator needs a number on both sides, and nothing can be divided by zero.")
            done.append(operations[term](left, right))
        terms = done
    if not terms:
        raise ApiError("The brackets are empty.")
    return float(terms[0])  # what follows with no operator between, as in 2(3+4), is dropped


def _term(token: str) -> float | str:
    if token in ("(", ")"):
        raise ApiError("The calculator cannot read nested brackets.")
    if token[0] == "(":
        return _value(token[1:-1])
    return float(token) if token.isdigit() else token
