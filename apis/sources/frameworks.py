"""The tools of openai-agents, pydantic-ai and LangChain: finding them in a user's objects, and calling them.

The frameworks are no dependencies. An object is known by the package of its class, which is then already imported.
"""

import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

_CALL_ID = "goldcall"


class FrameworkTool(NamedTuple):
    definition: dict[str, Any]
    """In OpenAI's format, without the `function` wrapper."""
    call: Callable[[Mapping[str, Any]], Awaitable[Any]] | None
    """Runs it for real. None for a handoff."""


def is_instance(value: Any, package: str, name: str) -> bool:
    return any((base.__module__.partition(".")[0], base.__name__) == (package, name) for base in type(value).__mro__)


def identify_framework(value: Any) -> str | None:
    """The framework of an agent object. None for any other value."""
    if is_instance(value, "agents", "Agent"):
        return "openai-agents"
    if is_instance(value, "pydantic_ai", "AbstractAgent"):
        return "pydantic-ai"
    return "LangGraph" if is_instance(value, "langgraph", "Pregel") else None


def find_framework_tools(values: Iterable[Any]) -> dict[str, FrameworkTool]:
    """By name, the tools among some values: tool objects, toolsets, agents, and lists of those."""
    tools: dict[str, FrameworkTool] = {}
    for tool in _walk(values, {}):
        tools.setdefault(tool.definition["name"], tool)
    return tools


def list_handoff_agents(agent: Any) -> list[Any]:
    """An openai-agents agent, and each agent that it can reach by handoffs."""
    agents = [agent]
    for reached in agents:
        for handoff in reached.handoffs:
            target = reference() if (reference := getattr(handoff, "_agent_ref", None)) else handoff
            if identify_framework(target) and all(target is not known for known in agents):
                agents.append(target)
    return agents


def _walk(values: Iterable[Any], seen: dict[int, Any]) -> Iterator[FrameworkTool]:
    for value in values:
        if id(value) in seen:
            continue
        seen[id(value)] = value  # held, so that its id is not reused
        if tool := _read_tool(value):
            yield tool
        else:
            yield from _walk(_list_members(value), seen)


def _list_members(value: Any) -> Iterable[Any]:
    if type(value) in (list, tuple):
        return list(value)
    if is_instance(value, "agents", "Agent"):
        agents, to_handoff = list_handoff_agents(value), import_module("agents").handoff
        handoffs = [to_handoff(to) if identify_framework(to) else to for agent in agents for to in agent.handoffs]
        return [*(agent.tools for agent in agents), handoffs]
    if is_instance(value, "pydantic_ai", "AbstractAgent"):
        return list(value.toolsets)
    if is_instance(value, "pydantic_ai", "FunctionToolset"):
        return list(value.tools.values())
    if is_instance(value, "pydantic_ai", "CombinedToolset"):
        return list(value.toolsets)
    if is_instance(value, "langgraph", "Pregel"):
        return [getattr(node, "bound", None) for node in value.nodes.values()]
    if is_instance(value, "langgraph", "ToolNode"):
        return list(value.tools_by_name.values())
    return ()


def _read_tool(tool: Any) -> FrameworkTool | None:
    if is_instance(tool, "agents", "FunctionTool"):
        definition = _define(tool.name, tool.description, _without_defaulted(tool.params_json_schema))
        return FrameworkTool(definition, partial(_call_openai_agents, tool))
    if is_instance(tool, "agents", "Handoff"):
        definition = _define(tool.tool_name, tool.tool_description, tool.input_json_schema)
        return FrameworkTool(definition | {"x-writes": False}, None)
    if is_instance(tool, "pydantic_ai", "Tool"):
        definition = _define(tool.name, tool.description, tool.function_schema.json_schema)
        return FrameworkTool(definition, partial(_call_pydantic_ai, tool))
    if is_instance(tool, "langchain_core", "BaseTool"):
        function = import_module("langchain_core.utils.function_calling").convert_to_openai_tool(tool)["function"]
        definition = _define(tool.name, tool.description, function.get("parameters"))
        return FrameworkTool(definition, lambda arguments: tool.ainvoke(dict(arguments)))
    return None


def _define(name: str, description: str | None, schema: Any) -> dict[str, Any]:
    return {"name": name, "description": description or "", "parameters": schema or {"type": "object"}}


def _without_defaulted(schema: dict[str, Any]) -> dict[str, Any]:
    """Strict mode lists every parameter as required, but the function needs none that has a default or may be null."""

    def is_needed(name: str) -> bool:
        field = schema.get("properties", {}).get(name, {})
        return "default" not in field and {"type": "null"} not in field.get("anyOf", ())

    return schema | {"required": list(filter(is_needed, schema.get("required", ())))}


async def _call_openai_agents(tool: Any, arguments: Mapping[str, Any]) -> Any:
    text, context_type = json.dumps(arguments), import_module("agents.tool_context").ToolContext
    context = context_type(context=None, tool_name=tool.name, tool_call_id=_CALL_ID, tool_arguments=text)
    return await tool.on_invoke_tool(context, text)


async def _call_pydantic_ai(tool: Any, arguments: Mapping[str, Any]) -> Any:
    schema, package = tool.function_schema, import_module("pydantic_ai")
    model = import_module("pydantic_ai.models.test").TestModel()  # a context must have one
    context = package.RunContext(deps=None, model=model, usage=package.RunUsage())
    return await schema.call(schema.validator.validate_python(dict(arguments)), context)
