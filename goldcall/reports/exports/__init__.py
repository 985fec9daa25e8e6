"""A report as a file. Each format is a function that yields the file's text piece by piece."""

from collections.abc import Callable, Iterator

from ..report import Report
from .html import as_html
from .junit import as_junit
from .markdown import as_markdown
from .tables import as_csv, as_json

WRITERS: dict[str, Callable[[Report], Iterator[str]]] = {
    "markdown": as_markdown,
    "csv": as_csv,
    "json": as_json,
    "junit": as_junit,
    "html": as_html,
}
