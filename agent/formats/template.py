"""The editable half of a format: a sandboxed Jinja file whose blocks hold the prompt's wording."""

import json
import math
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from goldcall.apis import describe
from goldcall.dialogues import SEARCH, Call, FileError, Result, Tool, did_you_mean, read_text

FOLDER = Path(__file__).parent / "templates"
BUILT_IN = tuple(sorted(path.stem for path in FOLDER.glob("*.jinja")))
_BLOCKS = ("system", "apis", "result", "unreadable", "cue")
_MAX_LENGTH = 20_000_000
_MAX_SECONDS = 2
_DEADLINE = ContextVar("deadline", default=math.inf)
_FILENAME = "<prompt template>"


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def call(self, context: Any, called: Any, /, *args: Any, **kwargs: Any) -> Any:
        if time.thread_time() > _DEADLINE.get():  # a long loop calls `range` or a macro, so it comes by here
            raise jinja2.TemplateError(f"the template runs for more than {_MAX_SECONDS} seconds")
        return super().call(context, called, *args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" or any(isinstance(side, int) and side > 10_000 for side in (left, right)):
            raise jinja2.TemplateError("powers, and factors above 10,000, are not allowed")
        return super().call_binop(context, operator, left, right)


class _Written(str):
    """JSON text that is to be shown as it is, even if it has been cut short."""


def to_json(value: Any) -> str:
    return str(value) if isinstance(value, _Written) else json.dumps(value, ensure_ascii=False)


_ENVIRONMENT = _Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.filters |= {"json": to_json, "tojson": to_json}  # Jinja's own tojson escapes for HTML


class Template:
    """A template that has rendered once. A block that it lacks comes from the built-in one of its syntax."""

    def __init__(self, source: str, origin: str) -> None:
        self.source, self.origin = source, origin
        try:
            tree = _ENVIRONMENT.parse(source)
            self.syntax = self._declared_syntax(tree)
            self._check_blocks(tree)
            self._jinja = jinja2.Template.from_code(
                _ENVIRONMENT, _ENVIRONMENT.compile(tree, filename=_FILENAME), _ENVIRONMENT.make_globals(None)
            )
        except jinja2.TemplateSyntaxError as error:
            raise FileError(origin, str(error.message), error.lineno) from None
        except (RecursionError, SyntaxError):
            raise FileError(origin, "the template is nested too deeply") from None
        self._defined: dict[str, Any] = {}
        self._cached_cue = lru_cache(1024)(self._cue)  # a prompt holds one for each earlier step too
        self._try_out(tree)

    def system(self, tools: Sequence[Tool], year: int | None, examples: int) -> str:
        search = any(tool.name == SEARCH for tool in tools)
        return self._render("system", tools=list(map(describe, tools)), search=search, year=year, examples=examples)

    def apis(self, tools: Sequence[Tool]) -> str:
        """What goes before the user's first words. A template with a system message of its own lists the APIs there."""
        blocks = self._jinja.blocks
        if "apis" not in blocks and ("system" in blocks or not blocks):
            return ""
        return self._render("apis", tools=list(map(describe, tools)))

    def result(self, call: Call, result: Result) -> str:
        value = result.output if result.error is None else {"error": result.error}
        return self._render("result", name=call.name, result=_Written(result.shown) if result.shown else value)

    def unreadable(self, reason: str) -> str:
        return self._render("unreadable", reason=reason)

    def cue(self, wants: str, tools: Sequence[Tool]) -> str:
        return self._cached_cue(wants, tuple(tool.name for tool in tools))

    def _cue(self, wants: str, names: tuple[str, ...]) -> str:
        return self._render("cue", wants=wants, names=list(names))

    def _render(self, block: str, **values: Any) -> str:
        blocks = self._jinja.blocks
        if block not in blocks and (blocks or block != "system"):
            return built_in(self.syntax)._render(block, **values)
        render = blocks.get(block, self._jinja.root_render_func)
        return self._joined(render(self._jinja.new_context(self._defined | values))).strip()

    def _joined(self, pieces: Iterable[str]) -> str:
        kept, length = [], 0
        _DEADLINE.set(time.thread_time() + _MAX_SECONDS)
        try:
            for piece in pieces:
                kept.append(piece)
                if (length := length + len(piece)) > _MAX_LENGTH:
                    raise jinja2.TemplateError(f"the template writes more than {_MAX_LENGTH:,} characters")
        except Exception as error:  # a template is the user's program: whatever it raises is theirs to fix
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILENAME]
            line = self._jinja.get_corresponding_lineno(lines[-1]) if lines and lines[-1] else None
            raise FileError(self.origin, str(error) or type(error).__name__, line) from None
        return "".join(kept)

    def _try_out(self, tree: nodes.Template) -> None:
        """Fail now rather than in mid-run, and keep the top-level variables and macros for the blocks."""
        if self._jinja.blocks:
            context = self._jinja.new_context()
            context.blocks = {name: [lambda _: iter(())] for name in self._jinja.blocks}
            if self._joined(self._jinja.root_render_func(context)).strip():
                cause = "text outside the blocks would never be sent; move it into one"
                raise FileError(self.origin, cause, next(_stray_lines(tree), None))
            self._defined = context.get_exported()
        parameters = {"type": "object", "properties": {"keywords": {"type": "string", "description": "Words."}}}
        for name in (SEARCH, "Sample"):
            tools = [Tool(name, "A sample.", parameters)]
            self.system(tools, 2025, 1)
            self.apis(tools)
        self.result(Call("Sample", {}), Result("success"))
        self.unreadable("A sample.")
        self.cue("call", tools)
        self.cue("reply", tools)

    def _declared_syntax(self, tree: nodes.Template) -> str:
        for node in tree.body:
            if isinstance(node, nodes.Assign) and getattr(node.target, "name", None) == "syntax":
                if (syntax := getattr(node.node, "value", None)) in BUILT_IN:
                    return str(syntax)
                raise FileError(self.origin, f"syntax must be one of {', '.join(BUILT_IN)}, in quotes", node.lineno)
        cause = 'say how calls are to be read, with a line such as {% set syntax = "react" %}'
        raise FileError(self.origin, f"{cause} (one of {', '.join(BUILT_IN)})", 1)

    def _check_blocks(self, tree: nodes.Template) -> None:
        for block in tree.find_all(nodes.Block):
            if block.name not in _BLOCKS:
                cause = f"there is no block {block.name}; the blocks are {', '.join(_BLOCKS)}."
                raise FileError(self.origin, cause + did_you_mean(block.name, _BLOCKS), block.lineno)


def _stray_lines(node: nodes.Node) -> Iterator[int]:
    """The lines that write something outside any block or macro."""
    for child in node.iter_child_nodes():
        if isinstance(child, nodes.TemplateData):
            if text := child.data.lstrip():
                yield child.lineno + child.data.removesuffix(text).count("\n")
        elif isinstance(node, nodes.Output):
            yield child.lineno
        elif not isinstance(child, nodes.Block | nodes.Macro | nodes.AssignBlock):
            yield from _stray_lines(child)


@cache
def built_in(name: str) -> Template:
    return Template(read_text(FOLDER / f"{name}.jinja"), name)
