"""Running the agent objects of openai-agents, pydantic-ai and LangGraph, and taking the messages from their results."""

import inspect
import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from goldcall.apis import identify_framework, is_instance, list_handoff_agents
from goldcall.dialogues import Usage

Message = dict[str, Any]

_NODES_IN_A_STEP = 10  # LangGraph's limit counts nodes, and each piece of middleware adds some


async def run_agent_object(agent: Any, messages: list[Message], limit: int) -> Any:
    """Run one user turn, with at most `limit` requests to its model, and return the framework's result."""
    match identify_framework(agent):
        case "openai-agents":
            return await import_module("agents").Runner.run(agent, list(_to_items(messages)), max_turns=limit)
        case "pydantic-ai":
            return await _run_pydantic_ai(agent, messages, limit)
        case _:
            # A new thread for each turn, or a graph with a checkpointer would get the history twice.
            nodes = limit * min(max(len(agent.nodes) - 1, 1), _NODES_IN_A_STEP) + 1
            config = {"recursion_limit": nodes, "configurable": {"thread_id": str(uuid.uuid4())}}
            return await agent.ainvoke({"messages": messages}, config)


def _to_items(messages: list[Message]) -> Iterator[Message]:
    """Chat messages as the items of the Responses API."""
    for message in messages:
        if message["role"] == "tool":
            yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        elif message["content"]:
            yield {"role": message["role"], "content": message["content"]}
        for call in message.get("tool_calls", ()):
            yield {"type": "function_call", "call_id": call["id"], **call["function"]}


async def _run_pydantic_ai(agent: Any, messages: list[Message], limit: int) -> Any:
    types, (*earlier, last) = import_module("pydantic_ai.messages"), messages
    history, names = [], {}
    if earlier:  # the framework adds its system prompts only to an empty history
        history.append(types.ModelRequest(await agent.system_prompt_parts(prompt=last["content"])))
    for message in earlier:
        content = message["content"]
        if message["role"] == "assistant":
            parts = [types.TextPart(content)] if content else []
            for call in message.get("tool_calls", ()):
                names[call["id"]] = call["function"]["name"]
                parts.append(types.ToolCallPart(names[call["id"]], call["function"]["arguments"], call["id"]))
            history.append(types.ModelResponse(parts))
        elif message["role"] == "tool":
            id_ = message["tool_call_id"]
            history.append(types.ModelRequest([types.ToolReturnPart(names[id_], content, id_)]))
        else:
            part_type = types.UserPromptPart if message["role"] == "user" else types.SystemPromptPart
            history.append(types.ModelRequest([part_type(content)]))
    limits = import_module("pydantic_ai.usage").UsageLimits(request_limit=limit)
    history = [message for message in history if message.parts]
    return await agent.run(last["content"], message_history=history, usage_limits=limits)


def is_framework_result(value: Any) -> bool:
    """Whether a value is what an agent's whole run gave."""
    is_state = isinstance(value, Mapping) and isinstance(value.get("messages"), list)
    is_object = is_instance(value, "agents", "RunResultBase") or hasattr(value, "new_messages_json")
    return is_state or is_object


def read_framework_result(result: Any) -> tuple[list[Any], Usage | None]:
    """A result's messages, and its usage if the messages do not have that."""
    if isinstance(result, Mapping):
        return result["messages"], None
    if hasattr(result, "new_messages_json"):
        return _read_pydantic_ai(result), None
    if not getattr(result, "is_complete", True):
        raise ValueError("It returned a streamed run that has not ended. Read its events to the end first.")
    usage = result.context_wrapper.usage
    return result.new_items, Usage(usage.input_tokens, usage.output_tokens)


def read_run_item(item: Any) -> Any:
    """An item of openai-agents. Its model is sent the `str` of a tool's output, so the data is put back."""
    fields = item.to_input_item()
    output = getattr(item, "output", None)
    return {**fields, "output": output} if isinstance(output, dict | list) else fields


def _read_pydantic_ai(result: Any) -> list[Any]:
    """Structured output arrives as a call to a tool of the framework's own. It is the agent's reply."""
    messages: list[Any] = json.loads(result.new_messages_json())
    if not (output_tool := getattr(result, "_output_tool_name", None)):
        return messages
    for message in messages:
        message["parts"] = [part for part in message["parts"] if part.get("tool_name") != output_tool]
    output = import_module("pydantic_core").to_jsonable_python(result.output, fallback=str)
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    return [*messages, {"role": "assistant", "content": text}]


def read_instructions(agent: Any) -> list[str]:
    """An agent object's instructions, as far as they are fixed texts."""
    texts: list[Any] = []
    match identify_framework(agent):
        case "openai-agents":
            texts = [reached.instructions for reached in list_handoff_agents(agent)]
        case "pydantic-ai":
            given = [*getattr(agent, "_system_prompts", ()), *getattr(agent, "_instructions", ())]
            texts = [getattr(item, "instruction", item) for item in given]
        case _:
            variables = _read_closure(agent, "model")
            messages = (variables.get("system_message"), _read_react_prompt(agent))
            texts = [getattr(message, "content", None) for message in messages]
    return [text for text in texts if isinstance(text, str) and text]


def read_model_name(agent: Any) -> str:
    """The name of an agent object's model, or "" where that cannot be seen."""
    model = _read_closure(agent, "model").get("model") if identify_framework(agent) == "LangGraph" else agent.model
    names = (model, getattr(model, "model_name", None), getattr(model, "model", None))
    return next((name for name in names if isinstance(name, str)), "")


def _read_closure(graph: Any, node: str) -> Mapping[str, Any]:
    """A prebuilt graph keeps its arguments only in the closure of the node that calls the model."""
    with suppress(KeyError, AttributeError, TypeError, ValueError):
        return inspect.getclosurevars(graph.nodes[node].bound.func).nonlocals
    return {}


def _read_react_prompt(graph: Any) -> Any:
    """`create_react_agent` keeps its system message in a function that it chains before the model."""
    with suppress(KeyError, AttributeError, TypeError, ValueError):
        add_prompt = _read_closure(graph, "agent")["static_model"].first.func
        return inspect.getclosurevars(add_prompt).nonlocals["_system_message"]
    return None
