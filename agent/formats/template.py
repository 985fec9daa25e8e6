"""The editable half of a format: a sandboxed Jinja file whose blocks hold the prompt's wording."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from jinja2 import nodes

from goldcall.apis import describe
from goldcall.dialogues import SEARCH, Call, FileError, Tool, ToolResult, did_you_mean, read_text

from .jinja import JinjaProgram, Written
from .syntaxes import SYNTAXES

FOLDER = Path(__file__).parent / "templates"
BUILT_IN = tuple(sorted(path.stem for path in FOLDER.glob("*.jinja")))
_BLOCKS = ("system", "apis", "result", "unreadable", "cue")
_SYNTAXES = sorted([*SYNTAXES, "native"])


class Template:
    """A template that has rendered once. A block that it lacks comes from the built-in one of its syntax."""

    def __init__(self, source: str, origin: str) -> None:
        self.source, self.origin = source, origin
        self._program = JinjaProgram(source, origin)
        self._jinja, tree = self._program.template, self._program.tree
        self.syntax = self._declared_syntax(tree)
        self._check_blocks(tree)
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

    def result(self, call: Call, result: ToolResult) -> str:
        value = result.output if result.error is None else {"error": result.error}
        return self._render("result", name=call.name, result=Written(result.shown) if result.shown else value)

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
        return self._program.run(render(self._jinja.new_context(self._defined | values))).strip()

    def _try_out(self, tree: nodes.Template) -> None:
        """Fail now rather than in mid-run, and keep the top-level variables and macros for the blocks."""
        if self._jinja.blocks:
            context = self._jinja.new_context()
            context.blocks = {name: [lambda _: iter(())] for name in self._jinja.blocks}
            if self._program.run(self._jinja.root_render_func(context)).strip():
                cause = "text outside the blocks would never be sent; move it into one"
                raise FileError(self.origin, cause, next(_stray_lines(tree), None))
            self._defined = context.get_exported()
        parameters = {"type": "object", "properties": {"keywords": {"type": "string", "description": "Words."}}}
        for name in (SEARCH, "Sample"):
            tools = [Tool(name, "A sample.", parameters)]
            self.system(tools, 2025, 1)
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
def built_in(name: str) -> Template:
    return Template(read_text(FOLDER / f"{name}.jinja"), name)
