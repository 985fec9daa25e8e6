"""Running users' Jinja templates in a sandbox, with limits on time and size.

The limits stop a runaway loop, but not a template that is written to exhaust the memory.
"""

import json
import math
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from goldcall.dialogues import FileError

MAX_TEMPLATE_BYTES = 2**20
_FILENAME = "<prompt template>"
MAX_TEXT = 20_000_000
MAX_SECONDS = 2
_MAX_FACTOR = 10_000
_DEADLINE = ContextVar("deadline", default=math.inf)


class RawJson(str):
    """Text that the `json` filter passes through: it is JSON already, though it may be truncated."""


def to_json(value: Any) -> str:
    return str(value) if isinstance(value, RawJson) else json.dumps(value, ensure_ascii=False)


class JinjaProgram:
    """Compiled Jinja source from a user. Whatever it raises becomes a FileError with the line."""

    def __init__(self, source: str, origin: Path | str) -> None:
        self._origin = origin
        try:
            self.tree: nodes.Template = _LimitChecks().visit(_ENVIRONMENT.parse(source)).set_environment(_ENVIRONMENT)
            code = _ENVIRONMENT.compile(self.tree, filename=_FILENAME)
        except jinja2.TemplateSyntaxError as error:
            raise FileError(origin, str(error.message), error.lineno) from error
        except (RecursionError, SyntaxError, ValueError) as error:
            raise FileError(origin, "the template is nested too deeply or holds too long a number") from error
        self.template = jinja2.Template.from_code(_ENVIRONMENT, code, _ENVIRONMENT.make_globals(None))

    def render(self, values: Mapping[str, Any]) -> str:
        return self.run(self.template.root_render_func(self.template.new_context(dict(values))))

    def run(self, pieces: Iterable[str]) -> str:
        """Join the output of one of the template's render functions, enforcing the limits."""
        output, length = [], 0
        outer = _DEADLINE.set(time.thread_time() + MAX_SECONDS)
        try:
            for piece in pieces:
                output.append(piece)
                if (length := length + len(piece)) > MAX_TEXT:
                    _check_limits(length)
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILENAME]
            line = self.template.get_corresponding_lineno(lines[-1]) if lines and lines[-1] else None
            raise FileError(self._origin, str(error) or type(error).__name__, line) from error
        finally:
            _DEADLINE.reset(outer)
        return "".join(output)


def _check_limits(length: int = 0) -> None:
    if length > MAX_TEXT:
        raise jinja2.TemplateError(f"the template writes more than {MAX_TEXT:,} characters")
    if time.thread_time() > _DEADLINE.get():
        raise jinja2.TemplateError(f"the template runs for more than {MAX_SECONDS} seconds")


def _check_value(value: Any) -> Any:
    _check_limits(len(value) if isinstance(value, str | list | tuple) else 0)
    return value


def _check_items(items: Iterable[Any]) -> Iterator[Any]:
    return map(_check_value, items)


class _LimitChecks(NodeTransformer):
    """Adds limit checks to loops and to `~`. Jinja's sandbox intercepts only calls and arithmetic."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        node.iter = _apply_filter("_check_items", node.iter)
        return self.generic_visit(node)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _apply_filter("_check_value", self.generic_visit(node))


def _apply_filter(filter: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, filter, [], [], None, None, lineno=node.lineno)


class _LimitedSandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**"])

    def call(self, context: Any, called: Any, /, *args: Any, **kwargs: Any) -> Any:
        _check_limits()
        return _check_value(super().call(context, called, *args, **kwargs))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator != "+":
            factors = [abs(side) for side in (left, right) if isinstance(side, int)]
            if operator == "**" or max(factors, default=0) > _MAX_FACTOR:
                raise jinja2.TemplateError(f"powers, and factors above {_MAX_FACTOR:,}, are not allowed")
            _check_limits(math.prod(factors) * sum(len(side) for side in (left, right) if isinstance(side, Sized)))
        return _check_value(super().call_binop(context, operator, left, right))


# Unoptimised, since the optimiser would run filters while compiling, outside the limits.
_ENVIRONMENT = _LimitedSandbox(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, optimized=False)
_ENVIRONMENT.filters |= {"json": to_json, "tojson": to_json}  # Jinja's own tojson escapes for HTML
_ENVIRONMENT.filters |= {"_check_value": _check_value, "_check_items": _check_items}
