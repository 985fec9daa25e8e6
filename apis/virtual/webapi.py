"""How RapidAPI's free-text names become the names of functions, folders and files."""

import re
from pathlib import Path
from typing import Any

from msgspec import field

from goldcall.dialogues import Record, Tool, read_json, validate_json

_GAPS = re.compile(r"[^A-Za-z0-9^\u4e00-\u9fa5]+")
_RESERVED = frozenset({"from", "class", "return", "false", "true", "id", "and"})
_LONGEST_FUNCTION = 64
_TYPES = {"NUMBER": "integer", "BOOLEAN": "boolean"}
_LONGEST_DESCRIPTION = 256


def standardize_name(name: str) -> str:
    """Lower case, with `_` between words and no digit in front. It can be empty."""
    joined = _GAPS.sub("_", name).lower().strip("_")
    return f"get_{joined}" if joined[:1].isdigit() else joined


def safe_name(name: str) -> str:
    """`standardize_name`, kept clear of the words that the original reserves."""
    plain = standardize_name(name)
    return f"is_{plain}" if plain in _RESERVED else plain


def category_folder(category: str) -> str:
    return re.sub("[ ,/]", "_", category).replace("__", "_")


def function_name(tool: str, api: str) -> str:
    """What a model calls an API. A long name loses its beginning, so two APIs can share one."""
    return f"{safe_name(api)}_for_{standardize_name(tool)}"[-_LONGEST_FUNCTION:]


class Parameter(Record, frozen=True):
    name: str
    type: str | None = ""
    """Free text, such as `NUMBER` or `DATE (YYYY-MM-DD)`."""
    description: str | None = ""
    default: Any = ""
    """An example of any JSON type; empty if there is none."""


class WebApi(Record, frozen=True):
    """One endpoint, under the names that its provider gave it."""

    category: str = field(name="category_name")
    tool: str = field(name="tool_name")
    name: str = field(name="api_name")
    description: str | None = field(name="api_description", default="")
    method: str | None = ""
    required: tuple[Parameter, ...] = field(name="required_parameters", default=())
    optional: tuple[Parameter, ...] = field(name="optional_parameters", default=())
    template_response: Any = None
    tool_description: str = ""
    """Only the `tools/` folder has it."""

    @property
    def key(self) -> tuple[str, str, str]:
        """What tells it from all others, and what the virtual server is called with."""
        return self.category, self.tool, self.name

    @property
    def function(self) -> str:
        return function_name(self.tool, self.name)


class _Endpoint(Record, frozen=True):
    name: str
    description: str | None = ""
    method: str | None = ""
    required_parameters: tuple[Parameter, ...] | None = ()
    optional_parameters: tuple[Parameter, ...] | None = ()


class _ToolFile(Record, frozen=True):
    api_list: tuple[_Endpoint, ...]
    tool_name: str | None = ""
    tool_description: str | None = ""


def tool_file(category: str, tool: str) -> Path:
    """Where a tool's definition lies, below the `tools/` folder."""
    return Path(category_folder(category), f"{standardize_name(tool)}.json")


def read_tool(path: Path) -> list[WebApi]:
    """The APIs in one file of the `tools/` folder."""
    tool = validate_json(read_json(path), _ToolFile, "a tool definition", path)
    return [
        WebApi(
            category=path.parent.name,
            tool=tool.tool_name or path.stem,
            name=each.name,
            description=each.description,
            method=each.method,
            required=each.required_parameters or (),
            optional=each.optional_parameters or (),
            tool_description=tool.tool_description or "",
        )
        for each in tool.api_list
    ]


def web_api_to_tool(api: WebApi) -> Tool:
    """The function for an API. In the original, one with no required parameter loses its optional ones; not here."""
    schema = {
        "type": "object",
        "properties": {safe_name(each.name): _property(each) for each in (*api.required, *api.optional)},
        "required": list(dict.fromkeys(safe_name(each.name) for each in api.required)),
    }
    described = (api.description or "").strip()[:_LONGEST_DESCRIPTION]
    return Tool(api.function, f"{api.name.strip()}, of {api.tool.strip()}. {described}".strip(), schema)


def _property(parameter: Parameter) -> dict[str, Any]:
    example = {} if parameter.default in ("", None) else {"example_value": parameter.default}
    return {
        "type": _TYPES.get(parameter.type or "", "string"),
        "description": (parameter.description or "")[:_LONGEST_DESCRIPTION],
        **example,
    }
