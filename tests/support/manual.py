"""The manual's pages, and the fenced examples in them."""

import re
import shlex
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
    is_output: bool
    """It shows what the example before it prints."""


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
            is_output=marks.strip() == "output",
        )


def prose(page):
    return _FENCE.sub("", page.read_text(encoding="utf-8"))


# One shell reads the whole page, so that `cd` and variables carry on. `uv run X` is X: the project is installed.
_PREAMBLE = 'set -euo pipefail\nuv() { shift; "$@"; }\n'
_SEPARATOR = "--- next example"


def script(page):
    """A shell script that writes the page's files and runs its examples."""
    steps = [_PREAMBLE]
    for fence in fences(page):
        steps.append(f"echo '{_SEPARATOR}'; echo '--- {page.name}, line {fence.line}' >&2")
        if fence.title:
            name = shlex.quote(fence.title)
            steps.append(f'mkdir -p "$(dirname {name})"; printf %s {shlex.quote(fence.text)} > {name}')
        elif fence.runs:
            steps.append(fence.text if fence.language == "sh" else f"python -c {shlex.quote(fence.text)}")
    return "\n".join(steps)


def outputs(page, printed):
    """From all that its script printed, what belongs in each of the page's output fences."""
    before_each = printed.split(f"{_SEPARATOR}\n")
    return [text for fence, text in zip(fences(page), before_each, strict=False) if fence.is_output]
