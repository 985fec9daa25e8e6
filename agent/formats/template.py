"""Prompt templates: Jinja files whose blocks hold a format's wording, run in a sandbox with limits on time and size."""

import json
import math
import re
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from goldcall.apis import describe_tool
from goldcall.dialogues import SEARCH, Call, FileError, Tool, ToolResult, UserError, did_you_mean, read_text

from .base import SYNTAXES
from .blocks import DATA_BLOCKS, find_template_block, hide_data_blocks, read_data_blocks
from .descriptions import check_descriptions, read_descriptions
from .examples import BUILT_IN_EXAMPLES, MAX_EXAMPLES, Example, read_examples

_FOLDER = Path(__file__).parent / "templates"
BUILT_IN = tuple(sorted(path.stem for path in _FOLDER.glob("*.jinja")))
_BLOCKS = ("system", "apis", "result", "unreadable", "cue", *DATA_BLOCKS)
_SYNTAXES = sorted([*SYNTAXES, "native"])

MAX_TEMPLATE_BYTES = 2**20
_FILENAME = "<prompt template>"
MAX_TEXT = 20_000_000
MAX_SECONDS = 2
_MAX_FACTOR = 10_000
_DEADLINE = ContextVar("deadline", default=math.inf)


class _RawJson(str):
    """Text that the `json` filter passes through: it is JSON already, though it may be truncated."""


def to_json(value: Any) -> str:
    return str(value) if isinstance(value, _RawJson) else json.dumps(value, ensure_ascii=False)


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


class Template:
    """A validated template. A block that it lacks comes from the built-in template of its syntax."""

    def __init__(self, source: str, origin: str) -> None:
        self.source, self.origin = source, origin
        self._data = data = read_data_blocks(source, origin)
        self.examples = read_examples(data["examples"]) if "examples" in data else None
        """The file's own few-shot examples, if it has that block."""
        self.descriptions = read_descriptions(data["descriptions"]) if "descriptions" in data else {}
        self._program = JinjaProgram(hide_data_blocks(source), origin)
        self._jinja, tree = self._program.template, self._program.tree
        self.syntax = self._declared_syntax(tree)
        self._check_blocks(tree)
        self._globals: dict[str, Any] = {}
        self._cached_cue = lru_cache(1024)(self._render_cue)  # a prompt holds one for each earlier step too
        self._validate(tree)

    def choose_examples(self, count: int) -> Sequence[Example]:
        """The examples for `--examples`. A file's own are all shown by default, so that it alone gives its prompt."""
        if self.examples is None:
            if count > MAX_EXAMPLES:
                raise UserError(f"--examples goes up to {MAX_EXAMPLES}.")
            return BUILT_IN_EXAMPLES[:count]
        if count not in (0, 1, len(self.examples)):
            cause = f"{self.origin} has its own few-shot examples ({len(self.examples)}), which are all shown"
            raise UserError(f"{cause}. Leave --examples out, or give 0 for none.")
        return self.examples if count else ()

    def check_descriptions(self, tools: Iterable[Tool]) -> None:
        if self.descriptions:
            check_descriptions(self._data["descriptions"], tools)

    def add_instruction(self, sentence: str) -> str:
        """Return the source with a sentence at the end of its system message, unless it is there already."""
        line = f"{{{{ {to_json(sentence)} }}}}" if re.search(r"\{[{%#]", sentence) else sentence
        source, blocks = self.source, self._jinja.blocks
        if line in source:
            return source
        if not blocks:
            return f"{source.rstrip()}\n{line}\n"
        if "system" not in blocks:  # a system block of its own would also end the use of the built-in tool list
            built_in = built_in_template(self.syntax).source
            inherited = (find_template_block(built_in, name) for name in ("system", "apis") if name not in blocks)
            source = "\n\n".join([source.rstrip(), *(block[0] for block in inherited if block)]) + "\n"
        if not (system := find_template_block(source, "system")):
            raise FileError(self.origin, "the end of its system block cannot be found; add the sentence by hand")
        before, after = source[: system.end("body")], source[system.end("body") :]
        return f"{before.rstrip()}\n{line}\n{after}"

    def system(self, tools: Sequence[Tool], year: int | None, examples: int, can_ask: bool) -> str:
        search, described = any(tool.name == SEARCH for tool in tools), list(map(describe_tool, tools))
        return self._render("system", tools=described, search=search, year=year, examples=examples, can_ask=can_ask)

    def apis(self, tools: Sequence[Tool]) -> str:
        """The tool list before the first user turn. Empty if a custom system message lists the tools instead."""
        blocks = self._jinja.blocks
        if "apis" not in blocks and ("system" in blocks or not blocks):
            return ""
        return self._render("apis", tools=list(map(describe_tool, tools)))

    def result(self, call: Call, result: ToolResult, quote_text: bool = True) -> str:
        value = result.output if result.error is None else {"error": result.error}
        if isinstance(value, str) and not quote_text:
            value = _RawJson(value)
        value = _RawJson(result.shown) if result.shown else value
        text = self._render("result", name=call.name, result=value)
        is_unchanged = not quote_text and isinstance(value, str) and text == value.strip()
        return str(value) if is_unchanged else text  # rendering strips the text

    def unreadable(self, reason: str) -> str:
        """The feedback on a parse error."""
        return self._render("unreadable", reason=reason)

    def cue(self, wants: str, tools: Sequence[Tool]) -> str:
        """The message that tells a teacher-forced model whether a call or a reply is due."""
        return self._cached_cue(wants, tuple(tool.name for tool in tools))

    def _render_cue(self, wants: str, names: tuple[str, ...]) -> str:
        return self._render("cue", wants=wants, names=list(names))

    def _render(self, block: str, **values: Any) -> str:
        blocks = self._jinja.blocks
        if block not in blocks and (blocks or block != "system"):
            return built_in_template(self.syntax)._render(block, **values)
        render = blocks.get(block, self._jinja.root_render_func)
        return self._program.run(render(self._jinja.new_context(self._globals | values))).strip()

    def _validate(self, tree: nodes.Template) -> None:
        """Render every block, to fail now rather than mid-run. Also collects the top-level variables and macros."""
        if self._jinja.blocks:
            context = self._jinja.new_context()
            context.blocks = {name: [lambda _: iter(())] for name in self._jinja.blocks}
            if self._program.run(self._jinja.root_render_func(context)).strip():
                cause = "text outside the blocks would never be sent; move it into one"
                raise FileError(self.origin, cause, next(_stray_lines(tree), None))
            self._globals = context.get_exported()
        parameters = {"type": "object", "properties": {"keywords": {"type": "string", "description": "Words."}}}
        for name in (SEARCH, "Sample"):
            tools = [Tool(name, "A sample.", parameters)]
            self.system(tools, 2025, 1, can_ask=name == SEARCH)
            self.apis(tools)
        self.result(Call("Sample", {}), ToolResult("success"))
        self.unreadable("A sample.")
        self.cue("call", tools)
        self.cue("reply", tools)

    def _declared_syntax(self, tree: nodes.Template) -> str:
        for node in tree.body:
            if isinstance(node, nodes.Assign) and getattr(node.target, "name", None) == "syntax":
                if (syntax := getattr(node.node, "value", None)) in _SYNTAXES:
                    return str(syntax)
                raise FileError(self.origin, f"syntax must be one of {', '.join(_SYNTAXES)}, in quotes", node.lineno)
        cause = 'say how calls are to be read, with a line such as {% set syntax = "react" %}'
        raise FileError(self.origin, f"{cause} (one of {', '.join(_SYNTAXES)})", 1)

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
def built_in_template(name: str) -> Template:
    return Template(read_text(_FOLDER / f"{name}.jinja"), name)
