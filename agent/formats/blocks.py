"""Finding and changing the blocks in a format file's text.

Two blocks hold YAML, which Jinja never sees: the few-shot examples, and the descriptions of tools.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from goldcall.dialogues import Document, FileError, LoadResult, line_at, parse_yaml_document

DATA_BLOCKS = ("examples", "descriptions")

# A tag in a comment, an expression or a raw section opens no block.
_SKIPPED = r"\{#.*?(?:#\}|\Z)|\{\{.*?(?:\}\}|\Z)|\{%[-+]?\s*raw\b.*?(?:endraw|\Z)"
_BLOCK = r"\{%[-+]?\s*block\s+(?P<name>NAMES)\s*[-+]?%\}(?P<body>.*?)(?:(?P<end>\{%[-+]?\s*endblock[\w\s+-]*%\})|\Z)"


def _find_blocks(source: str, *names: str) -> Iterator[re.Match[str]]:
    pattern = f"{_SKIPPED}|{_BLOCK.replace('NAMES', '|'.join(names))}"
    return (match for match in re.finditer(pattern, source, re.DOTALL) if match["name"])


def find_data_block(source: str, name: str) -> re.Match[str] | None:
    return next((block for block in _find_blocks(source, *DATA_BLOCKS) if block["name"] == name), None)


def find_template_block(source: str, name: str) -> re.Match[str] | None:
    """The match's positions hold for `source` too."""
    return next(_find_blocks(hide_data_blocks(source), name), None)


def hide_data_blocks(source: str) -> str:
    """Turn them into blank comments of the same size, so that every line keeps its number."""
    for block in list(_find_blocks(source, *DATA_BLOCKS)):
        blank = re.sub(r"[^\n]", " ", block[0][2:-2])
        source = f"{source[: block.start()]}{{#{blank}#}}{source[block.end() :]}"
    return source


def read_data_blocks(source: str, origin: str) -> dict[str, Document]:
    """Parse each, by its name. A document's lines are those of the whole file."""
    documents = {}
    for block in _find_blocks(source, *DATA_BLOCKS):
        name, line = block["name"], line_at(source, block.start())
        if name in documents:
            raise FileError(origin, f"the block {name} is given twice", line)
        if not block["end"]:
            raise FileError(origin, f"the block {name} has no {{% endblock %}}", line)
        padding = "\n" * source.count("\n", 0, block.start("body"))
        documents[name] = parse_yaml_document(padding + block["body"], Path(origin), LoadResult())
        raise_first_problem(documents[name])
    return documents


def raise_first_problem(document: Document) -> None:
    if document.result.problems:
        raise document.result.problems[0]


def set_data_block(source: str, name: str, body: str | None) -> str:
    """Replace the block, or add it at the end. None removes it."""
    text = "" if body is None else f"{{% block {name} %}}\n{body}{{% endblock %}}"
    if not (block := find_data_block(source, name)):
        return f"{source.rstrip()}\n\n{text}\n" if text else source
    before, after = source[: block.start()], source[block.end() :]
    return f"{before}{text}{after}" if text else before.rstrip() + after


def data_block_lines(source: str) -> list[range]:
    """The lines of YAML, counted from 0."""
    blocks = _find_blocks(source, *DATA_BLOCKS)
    return [range(line_at(source, block.start("body")), line_at(source, block.end("body")) - 1) for block in blocks]
