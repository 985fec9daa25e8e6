"""The syntax of BFCL's prompt mode, in which a reply is one Python list of calls. It is parsed, and never evaluated."""

import ast
import math
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from goldcall.dialogues import MAX_DEPTH, MAX_REPLY, Call, LiteralError

from ..arithmetic import evaluate_arithmetic

_MAX_NUMBER = 1e300
_MAX_BITS = 1024  # above `_MAX_NUMBER`; a larger power is refused without being computed


def parse_python_calls(text: str) -> list[Call]:
    """Parse a list of calls, or raise `LiteralError`. The values are Python's, so tuples stay tuples."""
    if len(text) > MAX_REPLY:
        raise LiteralError(f"it is longer than {MAX_REPLY:,} characters")
    text = text.strip("`\n ")
    if not text.startswith("["):
        text = "[" + text
    if not text.endswith("]"):
        text += "]"
    try:
        with warnings.catch_warnings(action="ignore"):  # about invalid escapes, such as \d
            body = ast.parse(text, mode="eval").body
        if not isinstance(body, ast.List) or not all(isinstance(node, ast.Call) for node in body.elts):
            raise LiteralError("it holds something other than calls")
        return [_parse_call(node, 0) for node in body.elts if isinstance(node, ast.Call)]
    except SyntaxError as error:
        raise LiteralError(error.msg) from None
    except (ValueError, TypeError, ArithmeticError, RecursionError, MemoryError) as error:
        raise LiteralError(str(error) or "it is nested too deeply") from None


def write_python_calls(calls: Iterable[Call]) -> str:
    def write(call: Call) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in call.arguments.items())
        return f"{call.name}({arguments})"

    return f"[{', '.join(map(write, calls))}]"


def to_json_value(value: Any) -> Any:
    """Convert a parsed value for storage: tuples become lists, and keys and all that JSON lacks become text."""
    if isinstance(value, dict):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    return value if isinstance(value, str | int | float | None) else repr(value)


def _parse_call(node: ast.Call, depth: int) -> Call:
    """As in BFCL, positional arguments are dropped, and so is any expression before the dotted name."""
    parts, function = [], node.func
    while isinstance(function, ast.Attribute):
        parts.append(function.attr)
        function = function.value
    if isinstance(function, ast.Name):
        parts.append(function.id)
    arguments = {keyword.arg or "**": _parse_value(keyword.value, depth + 1) for keyword in node.keywords}
    return Call(".".join(reversed(parts)), arguments)


def _parse_value(node: ast.expr | None, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise LiteralError(f"values are nested more than {MAX_DEPTH} deep")
    match node:
        case ast.Constant(value=value) if value is ...:
            return "..."
        case ast.Constant(value=value):
            return _check_size(value) if isinstance(value, int) else value
        case ast.List(elts=items):
            return [_parse_value(item, depth + 1) for item in items]
        case ast.Tuple(elts=items):
            return tuple(_parse_value(item, depth + 1) for item in items)
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {_parse_value(key, depth + 1): _parse_value(item, depth + 1) for key, item in pairs}
        case ast.UnaryOp() | ast.BinOp():
            with suppress(TypeError):
                return evaluate_arithmetic(node, _MAX_BITS, _check_size)
        case ast.Call(keywords=[_, *_]):
            call = _parse_call(node, depth)
            return {call.name: call.arguments}
        case ast.Name() | ast.Subscript() | ast.Call():
            return ast.unparse(node)
    raise LiteralError(f"{ast.unparse(node)[:40] if node else '**'} is no value that BFCL reads")


def _check_size(number: Any) -> Any:
    if not abs(number) <= _MAX_NUMBER:  # written this way so that NaN fails too
        raise LiteralError("a number is too large")
    return number
