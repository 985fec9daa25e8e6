"""ToolBench's web APIs: their documentation, their names, and their form as tools."""

import re
from collections.abc import Iterable
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

from msgspec import field
from msgspec.structs import replace

from goldcall.dialogues import Record, Tool, lazy_regex, read_json, validate_json

from ..sandbox import State, Toolset
from ..tool import Api, ApiError

_SEPARATORS = lazy_regex(r"[^A-Za-z0-9^\u4e00-\u9fa5]+")
_RESERVED_WORDS = frozenset({"from", "class", "return", "false", "true", "id", "and"})
_JSON_TYPES = {"NUMBER": "integer", "BOOLEAN": "boolean"}
_MAX_FUNCTION_NAME = 64
_MAX_DESCRIPTION = 256
_TODAY = date(2024, 3, 12)  # no web API reads the clock, but prompts may give the year


def standardize_name(name: str) -> str:
    """Convert a free-text name to snake case with no leading digit, as ToolBench does. The result can be empty."""
    joined = _SEPARATORS.sub("_", name).lower().strip("_")
    return f"get_{joined}" if joined[:1].isdigit() else joined


def safe_name(name: str) -> str:
    """Standardise a name, and prefix the words that ToolBench reserves."""
    name = standardize_name(name)
    return f"is_{name}" if name in _RESERVED_WORDS else name


def category_folder(category: str) -> str:
    return re.sub("[ ,/]", "_", category).replace("__", "_")


class WebApiParameter(Record, frozen=True):
    name: str
    type: str | None = ""
    """Free text, such as `NUMBER` or `DATE (YYYY-MM-DD)`."""
    description: str | None = ""
    default: Any = ""
    """An example of any JSON type; empty if there is none."""


class WebApi(Record, frozen=True):
    """One endpoint, under the names that its provider gave it. In ToolBench's terms, a "tool" is a whole service."""

    category: str = field(name="category_name")
    tool: str = field(name="tool_name")
    name: str = field(name="api_name")
    description: str | None = field(name="api_description", default="")
    method: str | None = ""
    required: tuple[WebApiParameter, ...] = field(name="required_parameters", default=())
    optional: tuple[WebApiParameter, ...] = field(name="optional_parameters", default=())
    template_response: Any = None
    tool_description: str = ""
    """Only the `tools/` folder has this; a query's `api_list` does not."""

    @property
    def key(self) -> tuple[str, str, str]:
        """The names that identify it, and that the virtual server is called with."""
        return self.category, self.tool, self.name

    @property
    def function(self) -> str:
        """The name that a model calls it by. A long name loses its beginning, so two APIs can share one."""
        return f"{safe_name(self.name)}_for_{standardize_name(self.tool)}"[-_MAX_FUNCTION_NAME:]


def web_api_to_tool(api: WebApi) -> Tool:
    """Build an API's tool definition. Unlike ToolBench, keep the optional parameters when none is required."""
    schema = {
        "type": "object",
        "properties": {
            safe_name(parameter.name): _parameter_schema(parameter) for parameter in (*api.required, *api.optional)
        },
        "required": list(dict.fromkeys(safe_name(parameter.name) for parameter in api.required)),
    }
    description = (api.description or "").strip()[:_MAX_DESCRIPTION]
    return Tool(api.function, f"{api.name.strip()}, of {api.tool.strip()}. {description}".strip(), schema)


def _parameter_schema(parameter: WebApiParameter) -> dict[str, Any]:
    example = {} if parameter.default in ("", None) else {"example_value": parameter.default}
    return {
        "type": _JSON_TYPES.get(parameter.type or "", "string"),
        "description": (parameter.description or "")[:_MAX_DESCRIPTION],
        **example,
    }


class _Endpoint(Record, frozen=True):
    name: str
    description: str | None = ""
    method: str | None = ""
    required_parameters: tuple[WebApiParameter, ...] | None = ()
    optional_parameters: tuple[WebApiParameter, ...] | None = ()


class _ServiceFile(Record, frozen=True):
    api_list: tuple[_Endpoint, ...]
    tool_name: str | None = ""
    tool_description: str | None = ""


def service_file(category: str, tool: str) -> Path:
    """Return the path of a service's documentation, relative to the `tools/` folder."""
    return Path(category_folder(category), f"{standardize_name(tool)}.json")


def read_service_file(path: Path) -> list[WebApi]:
    """Read the APIs in one file of the `tools/` folder."""
    service = validate_json(read_json(path), _ServiceFile, "a tool definition", path)
    return [
        WebApi(
            category=path.parent.name,
            tool=service.tool_name or path.stem,
            name=endpoint.name,
            description=endpoint.description,
            method=endpoint.method,
            required=endpoint.required_parameters or (),
            optional=endpoint.optional_parameters or (),
            tool_description=service.tool_description or "",
        )
        for endpoint in service.api_list
    ]


class WebApiPool:
    """Many web APIs as one toolset, so that API Search can index them.

    Each goes by its function name. Where two share that name, the later one gets the prefix `v2_`, and so on.
    """

    def __init__(self, apis: Iterable[WebApi]) -> None:
        self.apis: dict[str, WebApi] = {}
        self._names: dict[tuple[str, str, str], str] = {}
        for api in apis:
            if api.key not in self._names:
                self._names[api.key] = name = self._unique_name(api.function)
                self.apis[name] = api
        self.toolset = Toolset({name: _searchable_api(name, api) for name, api in self.apis.items()}, {}, _TODAY)
        """Its tools refuse to run in a sandbox: their calls go to a `VirtualServer`."""

    def name(self, api: WebApi) -> str:
        return self._names[api.key]

    def _unique_name(self, name: str) -> str:
        if name not in self.apis:
            return name
        prefixes = (f"v{number}_" for number in count(2))
        candidates = (prefix + name[len(prefix) - _MAX_FUNCTION_NAME :] for prefix in prefixes)
        return next(candidate for candidate in candidates if candidate not in self.apis)


def _searchable_api(name: str, api: WebApi) -> Api:
    parameters = (f"{parameter.name} {parameter.description or ''}" for parameter in (*api.required, *api.optional))
    return Api(replace(web_api_to_tool(api), name=name), _refuse_call, phrases=(*api.key, *parameters))


def _refuse_call(state: State, /, **arguments: Any) -> NoReturn:
    raise ApiError("This is a web API, which only the virtual server can answer.")
