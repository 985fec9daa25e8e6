"""Tools that have a definition and no code that the sandbox can run: their files, their names and their stubs."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from goldcall.dialogues import (
    NAME_PATTERN,
    SEARCH,
    FileError,
    Match,
    Tool,
    UserError,
    parse_json,
    parse_rows,
    parse_yaml,
    read_text,
)

from ..arguments import validate_arguments
from ..sandbox import CustomSource, State, Toolset
from ..schema import (
    MATCH_KEY,
    BudgetError,
    SchemaError,
    SizeBudget,
    is_true,
    normalize_parameters,
    output_fields,
    pop_matching,
)
from ..tool import Api, to_strict_json

STUB_OUTPUT = {"status": "done"}
"""The output of a call for which there is no real, recorded or simulated result."""

_TODAY = date(2025, 6, 10)
_STUB_DOMAIN = "stand_in"  # MultiAPI's method shows and stores this name, so it must not change
_PARAMETER_KEYS = ("parameters", "input_schema", "inputSchema")
_OUTPUT_KEYS = ("returns", "output_schema", "outputSchema", "response")
_PARAMETER_WORD = re.compile(r"param|arg|input(?!_examples)", re.IGNORECASE)
_OTHER_KEY = re.compile(r"x-.*|.*(?:output|response|result|return|example|meta|annotation|icon).*", re.IGNORECASE)
_RESERVED_NAME = re.compile(r"[\d.\-]+|.*\.|(?i:(?:none|null)(?:\.\W.*)?)|F(?i:inal_answer)")
"""Names that the text formats would read as a number, as the end of a sentence, or as "no call"."""

ErrorFactory = Callable[..., UserError]
"""Builds an error from its cause. It may use the further arguments of `ToolFile.error` to find the line."""


class OpenTables(dict[str, Any]):
    """Custom tools may add a table at any time, so a missing table reads as empty."""

    def __missing__(self, table: str) -> list[Any]:
        return []


def custom_toolset(apis: Mapping[str, Api], source: CustomSource, tables: Mapping[str, Any] = {}) -> Toolset:
    return Toolset(apis, OpenTables(tables), _TODAY, source=source)


class ToolCollector:
    """Collects the tools of one source. An odd tool is repaired or left out with a warning, and refuses no other."""

    def __init__(self, make_error: ErrorFactory) -> None:
        self.make_error = make_error
        self.apis: dict[str, Api] = {}
        self.budget = SizeBudget()
        self.warnings: list[UserError] = []
        self._skipped: dict[str, UserError] = {}
        self._first_error: UserError | None = None

    def warn(self, name: str, cause: str) -> None:
        self.warnings.append(self.make_error(f"{name}: {cause}", name))

    @contextmanager
    def skipping(self, label: str, name: str) -> Iterator[None]:
        """Leave a tool out if reading it fails. The warning calls it `label`, and points at the line of `name`."""
        try:
            yield
        except BudgetError as error:
            raise self.make_error(f"{label}: {error}", name) from None
        except SchemaError as error:
            self._first_error = self._first_error or self.make_error(f"{label}: {error}", name)
            self._skipped[label] = self.make_error(f"{label} is left out: {error}", name)
            self.warnings.append(self._skipped[label])

    def build_toolset(self, name: str, **source_fields: Any) -> Toolset:
        """Raises the first tool's error if none could be read."""
        if self._first_error and not self.apis:
            raise self._first_error
        source = CustomSource(name, warnings=self.warnings, skipped=self._skipped, **source_fields)
        return custom_toolset(self.apis, source)


class ToolFile:
    """A JSON or YAML file of tool definitions, OpenAPI operations or MCP servers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path)
        if path.suffix.lower() in (".yaml", ".yml"):
            data = parse_yaml(self._text, path)
        else:
            rows = [row for _, row in parse_rows(self._text, path)]
            data = rows[0] if len(rows) == 1 else rows
        self.data = to_strict_json(data)
        """A list for a JSON array or JSON Lines, unless it holds a single object, which is then unwrapped."""

    @property
    def is_openapi(self) -> bool:
        return isinstance(self.data, dict) and bool(self.data.keys() & {"openapi", "swagger"})

    def error(self, cause: str, name: str = "", last: bool = False) -> FileError:
        """Build an error that points at the line which declares `name`, or failing that, which mentions it."""
        word = re.escape(name) + r"(?![\w/{-])"
        patterns = (rf"(?:name|operationId)[\"']?\s*:\s*[\"']?{word}", word) if name else ()
        for pattern in patterns:
            if mentions := list(re.finditer(pattern, self._text)):
                mention = mentions[-1] if last else mentions[0]
                return FileError(self.path, cause, self._text.count("\n", 0, mention.start()) + 1)
        return FileError(self.path, cause)


def find_definitions(data: Any) -> list[Any] | None:
    """Find tool definitions in a list, in a request body's `tools` or `functions`, or as a single object."""
    if not isinstance(data, dict):
        return data if isinstance(data, list) else None
    if isinstance(definitions := data.get("tools", data.get("functions")), list):
        return definitions
    return [data] if data.keys() & {"name", "function"} else None


def toolset_from_definitions(definitions: Iterable[Any], name: str, make_error: ErrorFactory) -> Toolset:
    """Build a toolset from tool definitions that are already parsed, such as a chat log's."""
    tools = ToolCollector(make_error)
    read_definitions(definitions, tools)
    return tools.build_toolset(name)


def read_definitions(definitions: Iterable[Any], tools: ToolCollector) -> None:
    """Add a stub for each definition in OpenAI's or Anthropic's format."""
    first_by_name: dict[str, Any] = {}
    for number, entry in enumerate(definitions, 1):
        if not isinstance(entry, dict):
            raise tools.make_error(f"definition {number} must be an object")
        body = entry["function"] if isinstance(entry.get("function"), dict) else entry
        is_function = body is not entry or entry.get("type") in (None, "function", "custom")
        if not is_function and body.keys().isdisjoint(_PARAMETER_KEYS):
            tools.warn(str(entry["type"]), "a tool that a provider runs itself is left out")
        elif not isinstance(name := body.get("name"), str) or not (name := name.strip()):
            with tools.skipping(f"definition {number}", ""):
                raise SchemaError("it has no name")
        elif name in first_by_name:
            if body != first_by_name[name]:
                tools.warnings.append(tools.make_error(f"{name} is defined twice; the first is used", name, True))
        elif key := _find_misplaced_parameters(body):
            raise tools.make_error(f"{name}: its parameters belong under parameters, not {key}", name)
        else:
            first_by_name[name] = body
            writes = body.get("x-writes", entry.get("x-writes"))
            with tools.skipping(name, name):
                api = _read_definition(name, body, is_true(writes), tools)
                tools.apis[name] = replace(api, may_write=writes is None)


def _find_misplaced_parameters(body: dict[str, Any]) -> str | None:
    """Find a key that seems to hold parameters and is not read. A model would be offered the tool without them."""
    has_parameters = any(body.get(key) for key in _PARAMETER_KEYS)
    for key, value in body.items():
        if key in _PARAMETER_KEYS or _OTHER_KEY.fullmatch(key) or not value:
            continue
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if (items and key.lower().endswith("parameters")) or (
            not has_parameters and (_PARAMETER_WORD.search(key) or any(isinstance(item, dict) for item in items))
        ):
            return key
    return None


def _read_definition(name: str, body: dict[str, Any], writes: bool, tools: ToolCollector) -> Api:
    schema = next((body[key] for key in _PARAMETER_KEYS if body.get(key)), None)
    if isinstance(schema, str):  # data sets with a fixed table schema encode it
        with suppress(ValueError):
            schema = parse_json(schema)
    parameters = normalize_parameters(schema, tools.budget, partial(tools.warn, name))
    output: dict[str, Any] = next((body[key] for key in _OUTPUT_KEYS if isinstance(body.get(key), dict)), {})
    if "properties" not in output and all(isinstance(part, dict) for part in output.values()):
        output = {"properties": output}
    description, matching = str(body.get("description") or "").strip(), pop_matching(parameters)
    returns = output_fields(output, budget=tools.budget)
    tool = Tool(name, description, parameters, returns, strict=body.get("strict") is True)
    return stub_api(tool, matching, writes, written=copy_as_written(body, schema))


def copy_as_written(definition: Mapping[str, Any], schema: Any) -> dict[str, Any] | None:
    """The parts of a definition that a provider takes, before they are normalised. Only `x-match` is removed.

    None if the parameters are in a data set's own shape, which no provider would take.
    """
    if schema is not None and not (isinstance(schema, dict) and schema.get("type") == "object"):
        return None
    parts = {"description": definition.get("description"), "parameters": schema, "strict": definition.get("strict")}
    written: dict[str, Any] = to_strict_json({key: part for key, part in parts.items() if part is not None})
    _remove_match_keys(written)
    return written


def _remove_match_keys(value: Any) -> None:
    if isinstance(value, dict):
        value.pop(MATCH_KEY, None)
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _remove_match_keys(part)


def stub_api(tool: Tool, matching: Mapping[str, Match], writes: bool, **api_fields: Any) -> Api:
    """Build what the sandbox runs in place of a tool that is live or has no code, so that scoring never calls one.

    The stub validates the arguments and logs the call in a table. Its output never varies, so only the arguments are
    scored. The log omits arguments that equal their default, and it serves as the end state: the writes that were made.
    """
    check_tool_name(tool.name)
    properties = tool.parameters["properties"]

    def run(state: State, /, **arguments: Any) -> Any:
        validate_arguments(tool, arguments)
        significant = {
            name: value for name, value in arguments.items() if value not in (None, properties[name].get("default"))
        }
        state.edit(f"calls to {tool.name}").append(significant)
        return STUB_OUTPUT

    return Api(tool, run, matching, writes, custom=True, external=True, domain=_STUB_DOMAIN, **api_fields)


def check_tool_name(name: str) -> None:
    """Raise `SchemaError` unless a model could call a tool by this name in every format."""
    if name == SEARCH:
        raise SchemaError(f"the name {SEARCH} is taken by API Search")
    if not re.fullmatch(NAME_PATTERN, name):
        raise SchemaError("a name may hold only letters, digits, _, - and ., or no model could write a call to it")
    if _RESERVED_NAME.fullmatch(name):
        raise SchemaError("a call by this name would be read as a number or a reply; choose another")


def to_callable_name(name: str) -> str:
    """Adapt a name that the user cannot change. The text formats cannot express a call to `files/read` or `none`."""
    name = re.sub(r"[^\w.-]", "_", name)
    return name.replace(".", "_") + "_" if _RESERVED_NAME.fullmatch(name) else name
