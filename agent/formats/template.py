"""Prompt templates: Jinja files whose blocks hold a format's wording.

Two blocks hold YAML, which Jinja never sees: the few-shot examples, and the descriptions of tools.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from jinja2 import nodes

from goldcall.apis import describe_tool
from goldcall.dialogues import (
    SEARCH,
    Call,
    Document,
    FileError,
    LoadResult,
    Tool,
    ToolResult,
    UserError,
    did_you_mean,
    line_at,
    parse_yaml_document,
    read_text,
)

from .descriptions import check_descriptions, read_descriptions
from .examples import BUILT_IN_EXAMPLES, MAX_EXAMPLES, Example, read_examples
from .jinja import JinjaProgram, RawJson, to_json
from .syntaxes import SYNTAXES

_FOLDER = Path(__file__).parent / "templates"
BUILT_IN = tuple(sorted(path.stem for path in _FOLDER.glob("*.jinja")))
_DATA_BLOCKS = ("examples", "descriptions")
_BLOCKS = ("system", "apis", "result", "unreadable", "cue", *_DATA_BLOCKS)
_SYNTAXES = sorted([*SYNTAXES, "native"])

# A tag in a comment, an expression or a raw section opens no block.
_SKIPPED = r"\{#.*?(?:#\}|\Z)|\{\{.*?(?:\}\}|\Z)|\{%[-+]?\s*raw\b.*?(?:endraw|\Z)"
_BLOCK = r"\{%[-+]?\s*block\s+(?P<name>NAMES)\s*[-+]?%\}(?P<body>.*?)(?:(?P<end>\{%[-+]?\s*endblock[\w\s+-]*%\})|\Z)"


class Template:
    """A validated template. A block that it lacks comes from the built-in template of its syntax.

    A file with text and no Jinja blocks is the system message.
    """

    def __init__(self, source: str, origin: str) -> None:
        self.source, self.origin = source, origin
        self._data = data = _read_data_blocks(source, origin)
        self.examples = read_examples(data["examples"]) if "examples" in data else None
        """The file's own few-shot examples, if it has that block."""
        self.descriptions = read_descriptions(data["descriptions"]) if "descriptions" in data else {}
        self._program = JinjaProgram(_hide_data_blocks(source), origin)
        self._jinja, tree = self._program.template, self._program.tree
        self.syntax = self._declared_syntax(tree)
        self._check_blocks(tree)
        only_sets_names = all(isinstance(node, nodes.Assign | nodes.Output) for node in tree.body)
        self._is_system_message = not self._jinja.blocks and (not only_sets_names or any(_stray_lines(tree)))
        self._blocks = {"system": self._jinja.root_render_func} if self._is_system_message else self._jinja.blocks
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
        source, blocks = self.source, self._blocks
        if line in source:
            return source
        if self._is_system_message:
            return f"{source.rstrip()}\n{line}\n"
        if "system" not in blocks:  # a system block of its own would also end the use of the built-in tool list
            built_in = built_in_template(self.syntax).source
            inherited = (_find_template_block(built_in, name) for name in ("system", "apis") if name not in blocks)
            source = "\n\n".join([source.rstrip(), *(block[0] for block in inherited if block)]) + "\n"
        if not (system := _find_template_block(source, "system")):
            raise FileError(self.origin, "the end of its system block cannot be found; add the sentence by hand")
        before, after = source[: system.end("body")], source[system.end("body") :]
        return f"{before.rstrip()}\n{line}\n{after}"

    def system(self, tools: Sequence[Tool], year: int | None, examples: int, can_ask: bool) -> str:
        search, described = any(tool.name == SEARCH for tool in tools), list(map(describe_tool, tools))
        return self._render("system", tools=described, search=search, year=year, examples=examples, can_ask=can_ask)

    def apis(self, tools: Sequence[Tool]) -> str:
        """The tool list before the first user turn. Empty if a custom system message lists the tools instead."""
        if "apis" in self._blocks:
            return self._render("apis", tools=list(map(describe_tool, tools)))
        return "" if "system" in self._blocks else built_in_template(self.syntax).apis(tools)

    def result(self, call: Call, result: ToolResult, quote_text: bool = True) -> str:
        value = RawJson(result.shown) if result.shown else result.value
        if quote_text or not isinstance(value, str):
            return self._render("result", name=call.name, result=value)
        text = self._render("result", name=call.name, result=RawJson(value))
        return str(value) if text == value.strip() else text  # rendering strips the text

    def unreadable(self, reason: str) -> str:
        """The feedback on a parse error."""
        return self._render("unreadable", reason=reason)

    def cue(self, wants: str, tools: Sequence[Tool]) -> str:
        """The message that tells a teacher-forced model whether a call or a reply is due."""
        return self._cached_cue(wants, tuple(tool.name for tool in tools))

    def _render_cue(self, wants: str, names: tuple[str, ...]) -> str:
        return self._render("cue", wants=wants, names=list(names))

    def _render(self, block: str, **values: Any) -> str:
        if block not in self._blocks:
            return built_in_template(self.syntax)._render(block, **values)
        return self._program.run(self._blocks[block](self._jinja.new_context(self._globals | values))).strip()

    def _validate(self, tree: nodes.Template) -> None:
        """Render every block, to fail now rather than mid-run. Also collects the top-level variables and macros."""
        if not self._is_system_message:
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


# Finding and changing the blocks in a template's text


def _find_blocks(source: str, *names: str) -> Iterator[re.Match[str]]:
    pattern = f"{_SKIPPED}|{_BLOCK.replace('NAMES', '|'.join(names))}"
    return (match for match in re.finditer(pattern, source, re.DOTALL) if match["name"])


def find_data_block(source: str, name: str) -> re.Match[str] | None:
    return next((block for block in _find_blocks(source, *_DATA_BLOCKS) if block["name"] == name), None)


def _find_template_block(source: str, name: str) -> re.Match[str] | None:
    return next(_find_blocks(_hide_data_blocks(source), name), None)


def drop_inherited(source: str, other: str) -> str:
    """For a diff: remove the built-in blocks that `other` inherits rather than holds, and the built-in comments."""
    code = _hide_data_blocks(other)
    held = {block["name"] for block in _find_blocks(code, *_BLOCKS)}
    is_system_message = not held and re.sub(r"\{[#%].*?[#%]\}", "", code, flags=re.DOTALL).strip()
    if is_system_message or "system" in held:  # then it has no built-in tool list either
        held |= {"system", "apis"}
    pieces = [block[0] for block in _find_blocks(source, *_BLOCKS) if block["name"] not in held]
    for piece in [*pieces, *re.findall(r"\{#.*?#\}", source)]:
        if piece not in other and any(piece in built_in_template(name).source for name in BUILT_IN):
            source = re.sub(rf"{re.escape(piece)}\s*", "", source)
    return source.rstrip()


def _hide_data_blocks(source: str) -> str:
    """Turn them into blank comments of the same size, so that every line keeps its number."""
    for block in list(_find_blocks(source, *_DATA_BLOCKS)):
        blank = re.sub(r"[^\n]", " ", block[0][2:-2])
        source = f"{source[: block.start()]}{{#{blank}#}}{source[block.end() :]}"
    return source


def _read_data_blocks(source: str, origin: str) -> dict[str, Document]:
    """Parse each, by its name. A document's lines are those of the whole file."""
    documents = {}
    for block in _find_blocks(source, *_DATA_BLOCKS):
        name, line = block["name"], line_at(source, block.start())
        if name in documents:
            raise FileError(origin, f"the block {name} is given twice", line)
        if not block["end"]:
            raise FileError(origin, f"the block {name} has no {{% endblock %}}", line)
        padding = "\n" * source.count("\n", 0, block.start("body"))
        documents[name] = parse_yaml_document(padding + block["body"], Path(origin), LoadResult())
        documents[name].raise_first_problem()
    return documents


def set_data_block(source: str, name: str, body: str | None) -> str:
    """Replace the block, or add it at the end. None removes it."""
    text = "" if body is None else f"{{% block {name} %}}\n{body}{{% endblock %}}"
    if not (block := find_data_block(source, name)):
        return f"{source.rstrip()}\n\n{text}\n" if text else source
    before, after = source[: block.start()], source[block.end() :]
    return f"{before}{text}{after}" if text else before.rstrip() + after


def data_block_lines(source: str) -> list[range]:
    """The lines of YAML, counted from 0."""
    blocks = _find_blocks(source, *_DATA_BLOCKS)
    return [range(line_at(source, block.start("body")), line_at(source, block.end("body")) - 1) for block in blocks]
