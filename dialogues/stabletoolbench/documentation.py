"""What is known of a web API, from a query's `api_list` or from the `tools/` folder."""

from pathlib import Path
from typing import Any

from msgspec import field

from ..files import read_json
from ..shapes import shaped
from ..types import Record
from .names import category_folder, function_name, standard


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
    return Path(category_folder(category), f"{standard(tool)}.json")


def read_tool(path: Path) -> list[WebApi]:
    """The APIs in one file of the `tools/` folder."""
    tool = shaped(read_json(path), _ToolFile, "a tool definition", path)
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
