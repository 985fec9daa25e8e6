"""The manual's pages, and the fenced examples in them."""

import re
from dataclasses import dataclass

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.M | re.S)


@dataclass
class Fence:
    line: int
    language: str
    text: str
    title: str | None
    """The file that it is."""
    runs: bool


def fences(page):
    source = page.read_text(encoding="utf-8")
    for found in _FENCE.finditer(source):
        indent, language, marks, text = found.groups()
        title = re.search(r'title="(.+)"', marks)
        yield Fence(
            line=source.count("\n", 0, found.start()) + 1,
            language=language,
            text=re.sub(rf"(?m)^{indent}", "", text),
            title=title and title[1],
            runs=language in ("sh", "python") and not title and "not-run" not in marks,
        )


def prose(page):
    return _FENCE.sub("", page.read_text(encoding="utf-8"))
