"""The two tools that both domains have: the calculator, which uses no `eval`, and the transfer to a person."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from .toolkit import State, ToolError, Toolkit, text

_CHARACTERS = "0123456789+-*/(). "
_MAX_LENGTH = 5000
_MAX_BITS = 100_000
"""The size of an integer along the way. A result must fit a float, which ends at 1,024 bits."""
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def add_calculator(toolkit: Toolkit) -> None:
    toolkit.tool(
        "Work out an arithmetic expression. The result is rounded to two decimal places.",
        expression=text("Numbers, spaces, round brackets and + - * /, such as '(12.5 + 3) * 2'."),
    )(calculate)


def add_transfer(toolkit: Toolkit) -> None:
    toolkit.tool(
        "Hand the user over to a human agent. Do so only if the user asks for one, or if the policy and the tools "
        "cannot settle the request.",
        summary=text("What the user needs, in brief."),
    )(transfer_to_human_agents)


def transfer_to_human_agents(state: State, summary: str) -> str:
    return "Transfer successful"


def calculate(state: State, expression: str) -> str:
    if not all(character in _CHARACTERS for character in expression):
        raise ToolError("Invalid characters in expression")
    if len(expression) > _MAX_LENGTH:
        raise ToolError(f"The expression is longer than {_MAX_LENGTH} characters")
    try:
        value = _evaluate(ast.parse(expression.strip(), mode="eval").body)
        if isinstance(value, complex):
            raise ToolError("The result is not a real number")
        return str(round(float(value), 2))
    except SyntaxError:
        raise ToolError("The expression is not valid arithmetic") from None
    except (RecursionError, MemoryError):  # both are how Python's parser refuses deep nesting
        raise ToolError("The expression is nested too deeply") from None
    except ZeroDivisionError:
        raise ToolError("The expression divides by zero") from None
    except OverflowError:
        raise ToolError("A number in the expression is too large") from None


def _evaluate(root: ast.expr) -> Any:
    """Work from the leaves up with no recursion, since a long sum is a deep tree."""
    values: dict[ast.AST, Any] = {}
    for node in reversed(list(ast.walk(root))):
        match node:
            case ast.Constant(value=int() | float() as number):
                values[node] = number
            case ast.UnaryOp(op=sign, operand=operand):
                values[node] = _OPERATORS[type(sign)](values[operand])
            case ast.BinOp(left=left, op=operation, right=right):
                values[node] = _apply_operator(operation, values[left], values[right])
            case ast.expr():
                raise SyntaxError
    return values[root]


def _apply_operator(operation: ast.operator, left: Any, right: Any) -> Any:
    is_integer_power = isinstance(operation, ast.Pow) and isinstance(left, int) and isinstance(right, int)
    if is_integer_power and right > 0 and (left.bit_length() - 1) * right > _MAX_BITS:
        raise OverflowError
    value = _OPERATORS[type(operation)](left, right)
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        raise OverflowError
    return value
