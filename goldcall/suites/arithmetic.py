"""Python's arithmetic on number literals, for the benchmarks whose originals pass a model's text to `eval`."""

import ast
import operator
from collections.abc import Callable
from typing import Any

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.UAdd: lambda number: number,
    ast.USub: operator.neg,
}


def evaluate_arithmetic(root: ast.expr, max_bits: int, check: Callable[[Any], Any] = lambda number: number) -> Any:
    """Raises `TypeError` for any other expression, and `OverflowError` for an integer of over `max_bits` on the way.

    Each literal and each operator's result passes through `check`, which may refuse it.
    """
    values: dict[ast.AST, Any] = {}
    for node in reversed(list(ast.walk(root))):  # from the leaves up with no recursion, since a long sum is a deep tree
        match node:
            case ast.Constant(value=int() | float() as number):
                values[node] = check(number)
            case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
                values[node] = _OPERATORS[type(sign)](values[operand])
            case ast.BinOp(left=left, op=operation, right=right) if type(operation) in _OPERATORS:
                values[node] = check(_apply_operator(operation, values[left], values[right], max_bits))
            case ast.expr():
                raise TypeError("it is not arithmetic on numbers")
    return values[root]


def _apply_operator(operation: ast.operator, left: Any, right: Any, max_bits: int) -> Any:
    is_integer_power = isinstance(operation, ast.Pow) and isinstance(left, int) and isinstance(right, int)
    if is_integer_power and right > 0 and (left.bit_length() - 1) * right > max_bits:
        raise OverflowError("a number is too large")
    value = _OPERATORS[type(operation)](left, right)
    if isinstance(value, int) and value.bit_length() > max_bits:
        raise OverflowError("a number is too large")
    return value
