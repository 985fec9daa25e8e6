"""What the paper's variants add to a prompt. The ideas are the paper's, and the wording is ours."""

from collections.abc import Mapping
from functools import cache

from goldcall.agent import Observation
from goldcall.dialogues import (
    MULTIAPI_STYLE,
    AssistantMessage,
    Call,
    Tool,
    ToolCalls,
    Turn,
    UserTurn,
    multiapi,
    read_rows,
)

from .stubs import with_stub_results

_TYPES = {str: "string", float: "number"}


@cache
def samples() -> Observation:
    """An instruction and its call for each domain. Their functions are in no catalogue, so they give no answer away."""
    turns: list[Turn] = []
    tools = []
    for _, row in read_rows(MULTIAPI_STYLE / "examples.jsonl"):
        turns += [
            UserTurn(row["prompt"]),
            ToolCalls((Call(row["function"], row["arguments"]),)),
            AssistantMessage("That is done."),
        ]
        properties = {name: {"type": _TYPES[type(value)]} for name, value in row["arguments"].items()}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        tools.append(Tool(row["function"], row["description"], schema))
    return Observation(with_stub_results(tuple(turns)), tuple(sorted(tools, key=lambda tool: tool.name)))


def domain_guide(domains: Mapping[str, str]) -> str:
    """`domains` gives each function's. A domain that is not one of the nine is described by its functions' names."""
    lines = ["The APIs fall into these domains. Decide which one the task is in before you choose an API."]
    for domain in sorted(set(domains.values())):
        members = ", ".join(sorted(name for name in domains if domains[name] == domain))
        lines.append(f"- {domain}: {multiapi.DOMAINS.get(domain, members)}")
    return "\n".join(lines)
