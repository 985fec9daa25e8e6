"""The Jinja that users' templates run in: its sandbox, with limits on time and size."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

FILENAME = "<prompt template>"
MAX_TEXT = 20_000_000
MAX_SECONDS = 2
_MAX_FACTOR = 10_000
_DEADLINE = ContextVar("deadline", default=math.inf)


class Written(str):
    """JSON text that is to be shown as it is, even if it has been cut short."""


def to_json(value: Any) -> str:
    return str(value) if isinstance(value, Written) else json.dumps(value, ensure_ascii=False)


def compiled(tree: nodes.Template) -> jinja2.Template:
    """The tree is changed in place."""
    tree = _Limited().visit(tree).set_environment(ENVIRONMENT)
    code = ENVIRONMENT.compile(tree, filename=FILENAME)
    return jinja2.Template.from_code(ENVIRONMENT, code, ENVIRONMENT.make_globals(None))


def joined(pieces: Iterable[str]) -> str:
    """Run a template's generator to its end, under the limits."""
    kept, length = [], 0
    outer = _DEADLINE.set(time.thread_time() + MAX_SECONDS)
    try:
        for piece in pieces:
            kept.append(piece)
            _check(length := length + len(piece))
    finally:
        _DEADLINE.reset(outer)
    return "".join(kept)


def _check(length: int = 0) -> None:
    if length > MAX_TEXT:
        raise jinja2.TemplateError(f"the template writes more than {MAX_TEXT:,} characters")
    if time.thread_time() > _DEADLINE.get():
        raise jinja2.TemplateError(f"the template runs for more than {MAX_SECONDS} seconds")


def _checked(value: Any) -> Any:
    _check(len(value) if isinstance(value, str | list | tuple) else 0)
    return value


def _paced(items: Iterable[Any]) -> Iterator[Any]:
    return map(_checked, items)


class _Limited(NodeTransformer):
    """The sandbox sees calls and arithmetic, but neither loops nor `~`."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        node.iter = _through("_paced", node.iter)
        return self.generic_visit(node)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _through("_checked", self.generic_visit(node))


def _through(filter: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, filter, [], [], None, None, lineno=node.lineno)


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**"])

    def call(self, context: Any, called: Any, /, *args: Any, **kwargs: Any) -> Any:
        _check()
        return _checked(super().call(context, called, *args, **kwargs))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator != "+":
            factors = [abs(side) for side in (left, right) if isinstance(side, int)]
            if operator == "**" or max(factors, default=0) > _MAX_FACTOR:
                raise jinja2.TemplateError(f"powers, and factors above {_MAX_FACTOR:,}, are not allowed")
            _check(math.prod(factors) * sum(len(side) for side in (left, right) if isinstance(side, Sized)))
        return _checked(super().call_binop(context, operator, left, right))


# Unoptimised, since the optimiser would run filters while compiling, outside the limits.
ENVIRONMENT = _Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True, optimized=False)
ENVIRONMENT.filters |= {"json": to_json, "tojson": to_json}  # Jinja's own tojson escapes for HTML
ENVIRONMENT.filters |= {"_checked": _checked, "_paced": _paced}
