"""A JSON or YAML file that describes APIs, as plain data."""

import re
from pathlib import Path
from typing import Any

from goldcall.dialogues import FileError, parse_rows, read_text, yaml_error


class Document:
    def __init__(self, path: Path) -> None:
        self.path, self._text = path, read_text(path)
        self.data: Any
        """A JSON array, or JSON Lines, is a list; one that holds a single object is that object."""
        if path.suffix.lower() in (".yaml", ".yml"):
            self.data = self._yaml()
        else:
            rows = [row for _, row in parse_rows(self._text, path)]
            self.data = rows[0] if len(rows) == 1 else rows

    def error(self, cause: str, name: str = "", last: bool = False) -> FileError:
        """At the line where `name` is given as a name or, failing that, first written."""
        word = re.escape(name) + r"(?![\w/{-])"
        patterns = (rf"(?:name|operationId)[\"']?\s*:\s*[\"']?{word}", word) if name else ()
        for pattern in patterns:
            if found := list(re.finditer(pattern, self._text)):
                return FileError(self.path, cause, self._text.count("\n", 0, found[-last].start()) + 1)
        return FileError(self.path, cause)

    def _yaml(self) -> Any:
        """By YAML 1.2, as OpenAPI asks: `no`, `12:30` and `2025-06-10` are text, and so is every key."""
        import yaml

        class Loader(yaml.SafeLoader):
            yaml_implicit_resolvers: Any = {}

            def construct_mapping(self, node: Any, deep: bool = False) -> Any:
                keys = [key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"]
                seen: set[str] = set()
                for key in keys:
                    if key.value in seen:
                        raise yaml.MarkedYAMLError(None, None, f"the key {key.value} is repeated", key.start_mark)
                    seen.add(key.value)
                    key.tag = "tag:yaml.org,2002:str"
                return super().construct_mapping(node, deep)

        for tag, pattern in {
            "bool": "true|True|TRUE|false|False|FALSE",
            "null": "~|null|Null|NULL|",
            "int": "-?(?:0|[1-9][0-9]{0,99})",
            "float": r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,2})?",
            "merge": "<<",
        }.items():
            Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
        try:
            return yaml.load(self._text, Loader)
        except yaml.MarkedYAMLError as error:
            raise yaml_error(error, self._text, self.path) from None
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise FileError(self.path, f"invalid YAML: {str(error).splitlines()[0]}") from None
