"""A Python file of `@tool` functions."""

import copy
import inspect
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from goldcall.dialogues import FileError, UserError, did_you_mean, read_text

from ..tool import Api, Inverse, Remote
from .decorator import MARK, Options
from .functions import Outcomes, live, sandboxed, snapshot
from .inverses import inverse
from .references import SchemaError
from .signatures import Signature
from .stand_in import check_name, stand_in
from .worker import Worker

Loaded = tuple[dict[str, Api], dict[str, Any], list[str]]

_CHANCE = {"uuid1", "uuid4", "random", "randint", "token_hex", "urandom", "now", "utcnow", "today"}
_OUTSIDE = {"requests", "httpx", "aiohttp", "urlopen", "smtplib", "subprocess", "boto3"}

_SERVER = re.compile(r"^[ \t]*(?:from|import) (?:mcp|fastmcp)\b", re.MULTILINE)
_loaded: dict[Path, tuple[str, Loaded]] = {}
_loading: set[Path] = set()


def python_apis(path: Path) -> Loaded:
    """The file's APIs, the tables of its state, and warnings. It is run again only when its text has changed."""
    text, key = read_text(path), path.resolve()
    if key not in _loaded or _loaded[key][0] != text:
        if key in _loading:
            raise UserError('the file runs goldcall on itself, so put that under `if __name__ == "__main__":`')
        _loading.add(key)
        try:
            _loaded[key] = text, _load(path, text)
        finally:
            _loading.remove(key)
    return _loaded[key][1]


def _load(path: Path, text: str) -> Loaded:
    if _SERVER.search(text) and not re.search(r"^[ \t]*(?:from|import) goldcall\b", text, re.MULTILINE):
        raise FileError(path, f'this looks like an MCP server; run it as --apis "mcp:{path}"')
    worker = Worker()
    module = _imported(path, text, worker)
    marked = {id(each): each for each in vars(module).values() if isinstance(_options(each), Options)}
    if not marked:
        raise FileError(path, "no function here is marked @tool, which comes `from goldcall import tool`")
    try:
        start = snapshot(copy.deepcopy(getattr(module, "STATE", {})))
    except RecursionError:
        raise FileError(path, "STATE holds itself, so it cannot be compared as JSON; link its parts by id") from None
    except Exception as error:  # copying runs the user's code
        raise FileError(path, f"STATE cannot be copied for each dialogue: {error}") from None
    functions: dict[str, Callable[..., Any]] = {}
    for function in marked.values():
        name = _options(function).name or function.__name__
        if functions.setdefault(name, function) is not function:
            raise _error(path, function, f"another tool is called {name} too")
    apis, outcomes = {}, Outcomes(start)
    for name, function in functions.items():
        try:
            apis[name] = _api(name, function, outcomes, worker)
        except SchemaError as error:
            raise _error(path, function, f"{name}: {error}") from None
    for name, function in functions.items():
        if _options(function).inverse and (remote := apis[name].remote):
            try:
                undo = _inverse(_options(function), functions, apis, worker)
            except SchemaError as error:
                raise _error(path, function, f"{name}: {error}") from None
            apis[name] = replace(apis[name], remote=replace(remote, inverse=undo))
    return apis, start.tables, [note for name in apis if (note := _warning(name, functions[name]))]


def _warning(name: str, function: Callable[..., Any]) -> str | None:
    """Scoring runs a sandboxed tool with gold's arguments too, and again in each process that reads the run."""
    used = set(getattr(getattr(inspect.unwrap(function), "__code__", None), "co_names", ()))
    if _options(function).live or not (telling := sorted(used & _OUTSIDE) or sorted(used & _CHANCE)):
        return None
    return f"{name} uses {telling[0]}, but is run again for scoring and must give the same result. Mark it live=True."


def _imported(path: Path, text: str, worker: Worker) -> ModuleType:
    """Under a name of its own, so that a file called `json.py` hides nothing. It can import the files beside it."""
    file = path.resolve()
    module = ModuleType("goldcall_tools." + re.sub(r"\W", "_", path.stem))
    module.__file__, module.__package__ = str(file), ""
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        worker.run(lambda: exec(compile(text, file, "exec", dont_inherit=True), vars(module)), None)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        if isinstance(error, SyntaxError) and not lines:
            raise FileError(path, f"invalid Python: {error.msg}", error.lineno) from None
        raise FileError(path, f"{type(error).__name__}: {error}", lines[-1] if lines else None) from None
    return module


def _api(name: str, function: Callable[..., Any], outcomes: Outcomes, worker: Worker) -> Api:
    check_name(name)
    if inspect.isasyncgenfunction(inspect.unwrap(function)):
        raise SchemaError("an async tool must return its result, not yield it")
    options = _options(function)
    signature = Signature(function, name, options.match)
    if not options.live:
        run = sandboxed(function, signature, options, outcomes, worker)
        writes = signature.takes_state and not options.read_only
        domain = function.__module__.rpartition(".")[2]
        return Api(signature.tool, run, signature.matching, writes, phrases=options.phrases, domain=domain)
    if signature.takes_state:
        raise SchemaError("a live tool cannot take the state, which is rebuilt by running calls again")
    send = live(lambda arguments: function(**signature.typed(arguments)), name, options.timeout, worker)
    api = stand_in(signature.tool, signature.matching, not options.read_only, Remote(send))
    return replace(api, phrases=options.phrases)


def _inverse(options: Options, functions: dict[str, Any], apis: dict[str, Api], worker: Worker) -> Inverse:
    undo = options.inverse
    name = undo if isinstance(undo, str) else next((key for key in functions if functions[key] is undo), None)
    if name is None and callable(undo):
        parameters = inspect.signature(undo).parameters.values()
        takes = {each.name: each.default is each.empty for each in parameters if "*" not in str(each)[:1]}
        name = getattr(undo, "__name__", "inverse")
        return inverse(name, live(lambda arguments: undo(**arguments), name, options.timeout, worker), takes)
    if name not in apis:
        raise SchemaError(f"its inverse {undo} is no tool of this file.{did_you_mean(str(undo), apis)}")
    if (remote := apis[name].remote) is None:
        raise SchemaError(f"its inverse {name} must be live too")
    schema = apis[name].tool.parameters
    return inverse(name, remote.send, {key: key in schema["required"] for key in schema["properties"]})


def _options(function: Any) -> Options:
    options: Options = inspect.getattr_static(getattr(function, "__func__", function), MARK, None)
    return options


def _error(path: Path, function: Callable[..., Any], cause: str) -> FileError:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return FileError(path, cause)
    return FileError(path if code.co_filename == str(path.resolve()) else code.co_filename, cause, code.co_firstlineno)
