"""A JSON or YAML file that describes APIs, as plain data."""

import re
from pathlib import Path

from goldcall.dialogues import FileError, parse_rows, parse_yaml, read_text

from ..results import storable


class Document:
    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path)
        if path.suffix.lower() in (".yaml", ".yml"):
            data = parse_yaml(self._text, path)
        else:
            rows = [row for _, row in parse_rows(self._text, path)]
            data = rows[0] if len(rows) == 1 else rows
        self.data = storable(data)
        """A JSON array, or JSON Lines, is a list; one that holds a single object is that object."""

    def error(self, cause: str, name: str = "", last: bool = False) -> FileError:
        """At the line where `name` is given as a name or, failing that, first written."""
        word = re.escape(name) + r"(?![\w/{-])"
        patterns = (rf"(?:name|operationId)[\"']?\s*:\s*[\"']?{word}", word) if name else ()
        for pattern in patterns:
            if found := list(re.finditer(pattern, self._text)):
                return FileError(self.path, cause, self._text.count("\n", 0, found[-last].start()) + 1)
        return FileError(self.path, cause)
