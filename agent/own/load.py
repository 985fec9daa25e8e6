"""Finding the agent that `--agent` names, and describing it for the journal."""

import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from goldcall.apis import (
    PythonSource,
    find_framework_tools,
    hash_files,
    identify_framework,
    list_local_files,
    to_strict_json,
)
from goldcall.dialogues import AgentInfo, UserError

from ..models.function import bind_function
from .frameworks import read_instructions, read_model_name, run_agent_object

AGENT_PREFIX = "agent/"
"""Starts the model name of a run of a user's own agent."""

_KINDS = "a function of (messages) or (messages, tools), or an agent of openai-agents, pydantic-ai or LangGraph"
_PROMPT_NAME = re.compile("prompt|instruction|system|policy", re.IGNORECASE)


@dataclass(frozen=True)
class LoadedAgent:
    name: str
    call: Callable[[list[dict[str, Any]], Any, int], Any]
    """Takes the messages, the tools and the most steps. Gives the turn's result, or something to await for it."""
    info: AgentInfo
    shares_loop: bool = False
    """It is awaited on our event loop, and not on the one for agents."""


def load_agent(spec: str) -> LoadedAgent:
    """Import the agent of `FILE.py:NAME` or `MODULE:NAME`."""
    source = PythonSource.parse(spec)
    if not source.attribute:
        raise UserError(f"--agent takes FILE.py:NAME or MODULE:NAME, not {spec}.")
    if not (file := source.find_file()):
        raise UserError(f"There is no {'module' if source.is_module else 'Python file'} {source.location}.")
    imported, agent = source.load(file)
    return _describe(agent, source.attribute, imported.module, imported.code_hash)


def wrap_agent(agent: Any) -> LoadedAgent:
    """Take an agent that Python has loaded already.

    The running script is no part of its code, since resuming a run takes an edit there. Its functions are.
    """
    name, module = _find_home(agent)
    file = getattr(module, "__file__", None)
    is_imported = file and module is not sys.modules.get("__main__") and Path(file).is_file()
    code = hash_files(list_local_files(Path(str(file)))) if is_imported else ""
    sources = [_read_source(value) for value in _list_used(agent).values() if isinstance(value, FunctionType)]
    return _describe(agent, name, module, "\n".join([code, *sources]))


def _describe(agent: Any, name: str, module: ModuleType | None, code: str) -> LoadedAgent:
    """A function is described by the agent objects, tools and prompts that it refers to."""
    call: Callable[[list[dict[str, Any]], Any, int], Any]
    if identify_framework(agent):
        call, takes_tools = (lambda messages, _, limit: run_agent_object(agent, messages, limit)), False
        used = {name: agent}
    elif callable(agent) and not isinstance(agent, type):
        function, takes_tools = bind_function(agent, "An agent function")
        call, used = (lambda messages, tools, _: function(messages, tools)), _list_used(agent)
    else:
        hint = " Compile the graph first." if hasattr(agent, "compile") else ""
        raise UserError(f"An agent is {_KINDS}; {name} is a {type(agent).__name__}.{hint}")
    objects = [value for value in used.values() if identify_framework(value)]
    prompts = [text for value in objects for text in read_instructions(value)] or _list_prompts(used.items())
    if objects and not prompts and module:  # a graph's nodes are functions, which may take a prompt from anywhere
        prompts = _list_prompts(vars(module).items())
    models = " ".join(map(read_model_name, objects))
    info = AgentInfo(
        instructions="\n\n".join(dict.fromkeys(prompts)),
        tools=tuple(to_strict_json(tool.definition) for tool in find_framework_tools(used.values()).values()),
        takes_tools=takes_tools,
        code_hash=hashlib.sha256(f"{code} {models}".encode(errors="replace")).hexdigest()[:16],
    )
    return LoadedAgent(AGENT_PREFIX + name, call, info)


def _list_prompts(variables: Iterable[tuple[str, Any]]) -> list[str]:
    return [value for name, value in variables if isinstance(value, str) and _PROMPT_NAME.search(name)]


def _list_used(agent: Any) -> dict[str, Any]:
    """By name, a function and the variables that it reads, itself or through the other functions of its module."""
    function = _unwrap(agent)
    used: dict[str, Any] = {"": function}
    pending = [function] if isinstance(function, FunctionType) else []
    for caller in pending:
        with suppress(ValueError):  # a variable that has no value yet
            variables = inspect.getclosurevars(caller)
            for name, value in {**variables.globals, **variables.nonlocals}.items():
                if name not in used and isinstance(value, FunctionType) and value.__module__ == caller.__module__:
                    pending.append(value)
                used.setdefault(name, value)
    return used


def _unwrap(agent: Any) -> Any:
    while isinstance(agent, functools.partial):
        agent = agent.func
    return inspect.unwrap(agent.__func__ if inspect.ismethod(agent) else agent)


def _find_home(agent: Any) -> tuple[str, ModuleType | None]:
    """An agent's name and the module that defines it. An object has neither, so its variable is looked for."""
    if not identify_framework(agent):
        function = _unwrap(agent)
        return str(getattr(function, "__name__", type(function).__name__)).strip("<>"), inspect.getmodule(function)
    for module in reversed(list(sys.modules.values())):  # a module is listed after those that import it have begun
        for name, value in list(getattr(module, "__dict__", {}).items()):
            if value is agent and not name.startswith("_"):
                return name, module
    return "agent", None


def _read_source(function: FunctionType) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, SyntaxError):  # it was typed at a prompt
        code = function.__code__
        return repr([code.co_code, code.co_names, [value for value in code.co_consts if not inspect.iscode(value)]])
