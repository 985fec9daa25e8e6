"""Python tools: the `@tool` decorator, and the loader for a file of decorated functions."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict, TypeVar, Unpack, overload

from goldcall.dialogues import FileError, Match, Tool, did_you_mean, read_text

from ..sandbox import CustomSource, Toolset
from ..schema import SchemaError
from ..signature import FunctionSignature
from ..tool import Api, Inverse, Remote, to_strict_json
from .definitions import ToolCollector, check_tool_name, custom_toolset, read_definitions, stub_api
from .frameworks import FrameworkTool, find_framework_tools
from .modules import PythonSource, UserModule
from .undo import build_inverse, required_by_name
from .worker import FileState, SandboxedFunction, ToolWorker, make_live_sender

F = TypeVar("F", bound=Callable[..., Any])

LIVE_TIMEOUT = 60.0  # seconds
_SANDBOX_TIMEOUT = 10.0
_OPTIONS_ATTRIBUTE = "__goldcall_tool__"

# Names which suggest that a function would not give the same result twice.
_EXTERNAL_NAMES = {"requests", "httpx", "aiohttp", "urlopen", "smtplib", "subprocess", "boto3"}
_RANDOM_NAMES = {"uuid1", "uuid4", "random", "randint", "token_hex", "urandom", "now", "utcnow", "today"}

_IMPORTS_MCP = re.compile(r"^[ \t]*(?:from|import) (?:mcp|fastmcp)\b", re.MULTILINE)
_IMPORTS_TOOLS = re.compile(r"^[ \t]*(?:from|import) (?:goldcall|agents|pydantic_ai|lang\w+)\b", re.MULTILINE)


class _ToolOptions(TypedDict, total=False):
    name: str | None
    live: bool
    inverse: Callable[..., Any] | str | None
    read_only: bool
    timeout: float | None
    match: Mapping[str, Match] | None
    phrases: Sequence[str]


@overload
def tool(function: F, /, **options: Unpack[_ToolOptions]) -> F: ...


@overload
def tool(**options: Unpack[_ToolOptions]) -> Callable[[F], F]: ...


def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    live: bool = False,
    inverse: Callable[..., Any] | str | None = None,
    read_only: bool = False,
    timeout: float | None = None,
    match: Mapping[str, Match] | None = None,
    phrases: Sequence[str] = (),
) -> Any:
    """Make a typed, documented function a tool. A first parameter called `state` gets a copy of the file's `STATE`.

    Write `@tool`, `@tool(...)`, or `search = tool(client.search, ...)` for a function that is defined elsewhere.
    The function is only marked, so it can still be called and tested directly.

    Args:
        name: what models call it; by default the function's name.
        live: it reaches outside the sandbox, so it runs only when live calls are allowed, and never twice for one step.
        inverse: the function, or the name of the tool, that rolls back a live call.
        read_only: it changes nothing.
        timeout: the seconds after which a call gives an error; by default 10, or 60 for a live tool.
        match: by parameter, how its value is compared with the gold call's, such as `{"message": "prose"}`.
        phrases: ways in which people ask for it. Search indexes them; models never see them.
    """
    if timeout is not None and not 0 < timeout <= 86_400:
        raise ValueError("timeout must be a number of seconds above 0 and up to a day")
    if inverse and (read_only or not live):
        raise ValueError("inverse is for a tool that has live=True and is not read_only")
    phrases = (phrases,) if isinstance(phrases, str) else tuple(phrases)
    if not all(isinstance(text, str) for text in (name or "", *phrases)):
        raise TypeError("name and phrases must be text")
    options = _ToolOptions(
        name=name, live=live, inverse=inverse, read_only=read_only, timeout=timeout, match=match, phrases=phrases
    )

    def decorate(function: Any) -> Any:
        if not callable(function) or not hasattr(function, "__name__") or isinstance(function, type):
            raise TypeError("@tool goes on a function, and takes its options by name, as in @tool(name=...)")
        if inspect.ismethod(function) or inspect.isbuiltin(function) or hasattr(function, _OPTIONS_ATTRIBUTE):
            function = _wrap(function)  # it cannot take an attribute, or is another tool already
        setattr(function, _OPTIONS_ATTRIBUTE, options)
        return function

    return decorate if function is None else decorate(function)


def _wrap(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    return wrapper


def _get_options(function: Any) -> _ToolOptions:
    """Read the options without triggering `__getattr__`. Gives None for an object that is not a tool."""
    options: _ToolOptions = inspect.getattr_static(getattr(function, "__func__", function), _OPTIONS_ATTRIBUTE, None)
    return options


_loaded: dict[tuple[Path, str, bool], tuple[ModuleType, Toolset]] = {}


def load_python_tools(path: Path, source: PythonSource, live: bool) -> Toolset:
    """Load the `@tool` functions and the frameworks' tools in a file, or under one of its names.

    The file is executed again only if its code has changed. A framework's tools can be run only if `live` is set.
    """
    text = read_text(path)
    if _IMPORTS_MCP.search(text) and not _IMPORTS_TOOLS.search(text):
        raise FileError(path, f'this looks like an MCP server; run it as --apis "mcp:{path}"')
    imported, named = source.load(path)
    key = path.resolve(), source.attribute, live
    if key not in _loaded or _loaded[key][0] is not imported.module:
        _loaded[key] = imported.module, _build_toolset(path, imported, _list_values(named), live)
    return _loaded[key][1]


def _list_values(named: Any) -> list[Any]:
    if isinstance(named, ModuleType):
        return list(vars(named).values())
    return list(named) if type(named) in (list, tuple) else [named]


def _build_toolset(path: Path, imported: UserModule, values: list[Any], live: bool) -> Toolset:
    functions, objects = _find_functions(path, values), find_framework_tools(values)
    if not (functions or objects):
        cause = "no function here is marked @tool, which comes `from goldcall import tool`"
        raise FileError(path, f"{cause}, and nothing is a tool of openai-agents, pydantic-ai or LangChain")
    states = [_read_state(path, imported.module)] if functions else []
    apis = _build_apis(path, functions, states[0], imported.worker) if functions else {}
    notes = [note for name, function in functions.items() if (note := _check_repeatable(name, function))]

    definitions = [to_strict_json(tool.definition) for name, tool in objects.items() if name not in functions]
    described = ToolCollector(lambda cause, *_: FileError(path, cause))
    read_definitions(definitions, described)
    for name, api in described.apis.items():
        apis[name] = _make_live(api, objects.get(name), imported.worker) if live else api
    notes += map(str, described.warnings)
    if objects and not live:
        notes.append(f"The framework's tools in {path.name} are not run without --allow-live.")

    # If no tool has code that could run, a stored run opens with the definitions, and imports nothing.
    listing = {} if functions or live else {"definitions": definitions}
    source = CustomSource(path.name, listing, tuple(notes), states=states)
    return custom_toolset(apis, source, states[0].initial.tables if states else {})


def _make_live(api: Api, tool: FrameworkTool | None, worker: ToolWorker) -> Api:
    """Nothing says that a framework's tool is safe to run again, so it runs only as a live tool."""
    if not (tool and tool.call):
        return api
    send = make_live_sender(tool.call, api.tool.name, LIVE_TIMEOUT, worker)
    return stub_api(api.tool, api.matching, writes=True, remote=Remote(send))


def _find_functions(path: Path, values: list[Any]) -> dict[str, Callable[..., Any]]:
    functions: dict[str, Callable[..., Any]] = {}
    for function in values:
        if isinstance(options := _get_options(function), dict):
            name = options["name"] or function.__name__
            if functions.setdefault(name, function) is not function:
                raise _error_at(path, function, f"another tool is called {name} too")
    return functions


def _read_state(path: Path, module: ModuleType) -> FileState:
    try:
        return FileState(getattr(module, "STATE", {}))
    except RecursionError:
        raise FileError(path, "STATE holds itself, so it cannot be compared as JSON; link its parts by id") from None
    except Exception as error:  # copying runs the user's code
        raise FileError(path, f"STATE cannot be copied for each dialogue: {error}") from None


def _build_apis(path: Path, functions: dict[str, Any], state: FileState, worker: ToolWorker) -> dict[str, Api]:
    apis = {}
    for name, function in functions.items():
        with _locate_errors(path, name, function):
            apis[name] = _build_api(name, function, state, worker)
    for name, function in functions.items():  # a second pass, since an inverse may be defined later in the file
        if (options := _get_options(function))["inverse"] and (remote := apis[name].remote):
            with _locate_errors(path, name, function):
                inverse = _find_inverse(options, functions, apis, worker)
            apis[name] = replace(apis[name], remote=replace(remote, inverse=inverse))
    return apis


def _build_api(name: str, function: Callable[..., Any], state: FileState, worker: ToolWorker) -> Api:
    check_tool_name(name)
    if inspect.isasyncgenfunction(inspect.unwrap(function)):
        raise SchemaError("an async tool must return its result, not yield it")
    options, signature = _get_options(function), FunctionSignature(function)
    read_only, phrases = options["read_only"], tuple(options["phrases"])
    description, parameter_descriptions = _parse_docstring(function)
    parameters, matching = signature.build_schema(parameter_descriptions, options["match"] or {})
    definition = Tool(name, description, parameters, signature.return_fields())
    if options["live"]:
        if signature.takes_state:
            raise SchemaError("a live tool cannot take the state, which is rebuilt by running calls again")
        timeout = options["timeout"] or LIVE_TIMEOUT
        send = make_live_sender(lambda given: function(**signature.convert_arguments(given)), name, timeout, worker)
        return stub_api(definition, matching, writes=not read_only, remote=Remote(send), phrases=phrases)
    return Api(
        definition,
        SandboxedFunction(name, function, signature, options["timeout"] or _SANDBOX_TIMEOUT, read_only, state, worker),
        matching,
        writes=signature.takes_state and not read_only,
        may_write=not (signature.takes_state or read_only),
        custom=True,
        phrases=phrases,
        domain=function.__module__.rpartition(".")[2],
    )


def _parse_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """Return the descriptions of the tool and of its parameters, each on one line."""
    import docstring_parser

    text = inspect.getdoc(function) or ""
    try:
        doc = docstring_parser.parse(text)
    except IndexError:  # its Sphinx parser, which it tries first, fails on a field with no name
        doc = docstring_parser.parse(text, docstring_parser.DocstringStyle.GOOGLE)
    description = " ".join(f"{doc.short_description or ''} {doc.long_description or ''}".split())
    if not description:
        raise SchemaError("it needs a docstring, which is what a model is told of it")
    return description, {
        parameter.arg_name: " ".join((parameter.description or "").split()) for parameter in doc.params
    }


def _find_inverse(
    options: _ToolOptions, functions: dict[str, Any], apis: dict[str, Api], worker: ToolWorker
) -> Inverse:
    """The inverse is another live tool of the file, by name or by reference, or a plain function."""
    target = options["inverse"]
    name = target if isinstance(target, str) else next((key for key in functions if functions[key] is target), None)
    if name is None and callable(target):
        name = getattr(target, "__name__", "inverse")
        parameters = {
            parameter.name: parameter.default is parameter.empty
            for parameter in inspect.signature(target).parameters.values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        send = make_live_sender(lambda arguments: target(**arguments), name, options["timeout"] or LIVE_TIMEOUT, worker)
        return build_inverse(name, send, parameters)
    if name not in apis:
        raise SchemaError(f"its inverse {target} is not a tool of this file.{did_you_mean(str(target), apis)}")
    if (remote := apis[name].remote) is None:
        raise SchemaError(f"its inverse {name} must be live too")
    return build_inverse(name, remote.send, required_by_name(apis[name].tool.parameters))


def _check_repeatable(name: str, function: Callable[..., Any]) -> str | None:
    """Warn about a sandboxed tool that looks non-deterministic.

    Scoring also runs it with the gold arguments, and it runs again in each process that opens the run.
    """
    used = set(getattr(getattr(inspect.unwrap(function), "__code__", None), "co_names", ()))
    suspects = used & _EXTERNAL_NAMES or used & _RANDOM_NAMES
    if _get_options(function)["live"] or not suspects:
        return None
    return (
        f"{name} uses {min(suspects)}, but is run again for scoring and must give the same result. Mark it live=True."
    )


@contextmanager
def _locate_errors(path: Path, name: str, function: Callable[..., Any]) -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        raise _error_at(path, function, f"{name}: {error}") from None


def _error_at(path: Path, function: Callable[..., Any], cause: str) -> FileError:
    """Build an error that points at the function's definition, which may be in another file."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return FileError(path, cause)
    return FileError(path if code.co_filename == str(path.resolve()) else code.co_filename, cause, code.co_firstlineno)
