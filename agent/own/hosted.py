"""Calls that a provider runs for an agent, such as those to a hosted MCP server or to its own shell.

Each provider returns them in a shape of its own. If they were skipped, a forbidden call would pass unseen.
"""

import re
from collections.abc import Iterator
from typing import Any

from goldcall.dialogues import first_value, read_output

from ..tool_schemas import Json

_CALL = re.compile(r"\w+_(?:call|tool_use)|builtin-tool-call")
_RESULT = re.compile(r"\w+_(?:call_output|tool_result)|builtin-tool-return")
_ORDINARY = ("function_call", "function_call_output", "tool_call", "invalid_tool_call")
_LISTS_TOOLS = ("tool_search", "mcp_list_tools")  # how a provider loads definitions, which is no step of the agent's
_ARGUMENT_KEYS = ("arguments", "args", "input", "action", "operation", "queries", "code")


def read_hosted_calls(message: Any) -> Iterator[Json]:
    """A message's hosted calls and their results, as the Responses API's items for ordinary calls."""
    if not isinstance(message, dict):
        return
    listed = {_read_id(call) for call in _list_objects(message.get("tool_calls"))}  # LangChain has some in both places
    for block in (message, *_list_objects(message.get("content") or message.get("parts"))):
        kind, id_ = str(block.get("type") or block.get("part_kind")), _read_id(block)
        if kind in _ORDINARY or id_ in listed:
            continue
        if _CALL.fullmatch(kind):
            name, arguments = _read_call(block, kind)
            if name.startswith(_LISTS_TOOLS):
                continue
            yield {"type": "function_call", "call_id": id_, "name": name, "arguments": arguments}
        if _RESULT.fullmatch(kind) or kind == "mcp_call":  # the latter holds its own result
            output = first_value(block, "error", "output", "content")
            is_error = bool(block.get("error") or block.get("is_error"))
            yield {"type": "function_call_output", "call_id": id_, "output": output, "is_error": is_error}


def _read_call(block: Json, kind: str) -> tuple[str, Any]:
    """The name and the arguments. A built-in tool is named by its type, as `web_search_call` names `web_search`."""
    name = str(first_value(block, "name", "tool_name") or kind.removesuffix("_call"))
    key = next((key for key in _ARGUMENT_KEYS if block.get(key) is not None), "arguments")
    arguments = block.get(key)
    if name.startswith("mcp_server"):  # pydantic-ai has one tool for a whole server
        match read_output(arguments):
            case {"action": "list_tools"}:
                return "mcp_list_tools", {}
            case {"tool_name": str(tool), **others}:
                return tool, others.get("tool_args")
    return name, arguments if isinstance(arguments, dict) or key in ("arguments", "args") else {key: arguments}


def _read_id(block: Json) -> str:
    return str(first_value(block, "call_id", "tool_call_id", "tool_use_id", "id") or "")


def _list_objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
