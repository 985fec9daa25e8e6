"""BFCL's prompt mode: a reply is one Python list of calls. It is parsed, and never evaluated."""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from goldcall.dialogues import MAX_DEPTH, MAX_REPLY, Call, LiteralError

_LARGEST = 1e300
_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}


def read_calls(text: str) -> list[Call]:
    """Values are Python's own, tuples included. Raises `LiteralError` for all that is not such a list."""
    if len(text) > MAX_REPLY:
        raise LiteralError(f"it is longer than {MAX_REPLY:,} characters")
    text = text.strip("`\n ")
    text = "[" * (not text.startswith("[")) + text + "]" * (not text.endswith("]"))
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes such as \d
            body = ast.parse(text, mode="eval").body
        if not isinstance(body, ast.List) or not all(isinstance(each, ast.Call) for each in body.elts):
            raise LiteralError("it holds something other than calls")
        return [_call(each, 0) for each in body.elts if isinstance(each, ast.Call)]
    except LiteralError:
        raise
    except SyntaxError as error:
        raise LiteralError(error.msg) from None
    except (ValueError, TypeError, ArithmeticError, RecursionError, MemoryError) as error:
        raise LiteralError(str(error) or "it is nested too deeply") from None


def write_calls(calls: Iterable[Call]) -> str:
    written = (f"{call.name}({', '.join(f'{k}={v!r}' for k, v in call.arguments.items())})" for call in calls)
    return f"[{', '.join(written)}]"


def storable(value: Any) -> Any:
    """A value as JSON can hold it: tuples become lists, and keys and the rest text."""
    if isinstance(value, dict):
        return {str(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    return value if isinstance(value, str | int | float | None) else repr(value)


def _call(node: ast.Call, depth: int) -> Call:
    """BFCL drops positional arguments, and whatever stands before the dotted name."""
    parts, at = [], node.func
    while isinstance(at, ast.Attribute):
        parts.append(at.attr)
        at = at.value
    parts += [at.id] if isinstance(at, ast.Name) else []
    return Call(".".join(reversed(parts)), {each.arg or "**": _value(each.value, depth + 1) for each in node.keywords})


def _value(node: ast.expr | None, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise LiteralError(f"values are nested more than {MAX_DEPTH} deep")
    match node:
        case ast.Constant(value=value):
            return "..." if value is ... else _bounded(value) if isinstance(value, int) else value
        case ast.List(elts=items):
            return [_value(each, depth + 1) for each in items]
        case ast.Tuple(elts=items):
            return tuple(_value(each, depth + 1) for each in items)
        case ast.Dict(keys=keys, values=values):
            return {_value(k, depth + 1): _value(v, depth + 1) for k, v in zip(keys, values, strict=True)}
        case ast.UnaryOp() | ast.BinOp():
            return _number(node)
        case ast.Call(keywords=[_, *_]):
            call = _call(node, depth)
            return {call.name: call.arguments}
        case ast.Name() | ast.Subscript() | ast.Call():
            return ast.unparse(node)
    raise LiteralError(f"{ast.unparse(node)[:40] if node else '**'} is no value that BFCL reads")


def _number(node: ast.expr) -> Any:
    """Arithmetic on number literals alone, within a bound."""
    match node:
        case ast.Constant(value=int() | float() as value):
            return _bounded(value)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return -_number(operand) if isinstance(sign, ast.USub) else _number(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            first, second = _number(left), _number(right)
            if isinstance(op, ast.Pow) and abs(first) > 1 and second * math.log10(abs(first)) > math.log10(_LARGEST):
                raise LiteralError("a number is too large")
            return _bounded(_OPERATORS[type(op)](first, second))
    raise LiteralError(f"{ast.unparse(node)[:40]} is no number, and only arithmetic on numbers is read")


def _bounded(number: Any) -> Any:
    if not abs(number) <= _LARGEST:
        raise LiteralError("a number is too large")
    return number
