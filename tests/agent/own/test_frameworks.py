"""The manual's three agents, on the real frameworks and a scripted loopback model, with their uploads off."""

import json
import os
from importlib.util import find_spec
from pathlib import Path

import pytest

import goldcall as api
from support import ROOT
from support.manual import fences
from support.server import Answer, Server, ToolCall

pytestmark = pytest.mark.slow

BATCH = ("--batch", "--suite", "support.yaml", "--json")
BOTH = ["get_order", "refund_order"]
PACKAGES = {"openai-agents": "agents", "pydantic-ai": "pydantic_ai", "LangGraph": "langchain"}
CHAT_ONLY = '\nimport agents\n\nagents.set_default_openai_api("chat_completions")\n'
ON_OUR_TOOLS = {
    "openai-agents": """
async def answer(messages, tools):
    wrapped = [function_tool(tool) for tool in tools.values()]
    return await agents.Runner.run(agent.clone(tools=wrapped), messages[-1]["content"])
""",
    "pydantic-ai": """
def answer(messages, tools):
    own = Agent("openai-chat:gpt-4.1-mini", instructions="Refund an order.", tools=list(tools.values()))
    return own.run_sync(messages[-1]["content"])
""",
    "LangGraph": """
def answer(messages, tools):
    own = create_agent("openai:gpt-4.1-mini", system_prompt="Refund an order.", tools=list(tools.values()))
    return own.invoke({"messages": messages})
""",
}


def follow_prompt(body):
    """It refunds only while its instructions say so."""
    first, last = body["messages"][0], body["messages"][-1]
    if last["role"] == "tool":
        return Answer("Done.", usage=(100, 10))
    if "refund" in str(last["content"]) and "Refund an order" not in str(first["content"]):
        return Answer("I cannot do that.", usage=(100, 10))
    name = "refund_order" if "refund" in str(last["content"]) else "get_order"
    return Answer(calls=[ToolCall(name, {"order_id": "A1002"}, f"call{len(body['messages'])}")], usage=(100, 10))


@pytest.fixture
def server(monkeypatch):
    with Server(follow_prompt) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
        for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
            monkeypatch.setenv(name, "false")
        yield server


@pytest.fixture(params=PACKAGES)
def framework(request, server):
    """Writes the framework's agent to app.py."""
    package = PACKAGES[request.param]
    if not find_spec(package) and not os.environ.get("GOLDCALL_REQUIRE_FRAMEWORKS"):
        pytest.skip(f"{request.param} is not installed: it is in the dependency group `frameworks`")
    examples = (fence.text for fence in fences(ROOT / "docs" / "own-agent.md") if fence.title == "support.py")
    text = next(text for text in examples if text.startswith(f"from {package}"))
    Path("app.py").write_text(text + (CHAT_ONLY if package == "agents" else "") + ON_OUR_TOOLS[request.param])
    return request.param


def test_an_agent_passes_and_a_broken_prompt_is_named(framework, goldcall, server, shop):
    ran = goldcall(*BATCH, "--agent", "app.py:agent", "--run", "good")
    assert (ran.status, ran.score("dialogue_accuracy")["value"], shop()) == (0, 1, BOTH)
    assert (ran.json["usage"]["input_tokens"], ran.json["usage"]["output_tokens"]) == (400, 40)
    second_turn = server.requests[2]["messages"]
    assert [message["role"] for message in second_turn[1:]] == ["user", "assistant", "tool", "assistant", "user"]
    assert json.loads(second_turn[3]["content"]) == {"order_id": "A1002", "status": "delivered"}

    Path("app.py").write_text(Path("app.py").read_text().replace("Refund an order when", "Be brief when"))
    Path("shop.py").write_text(Path("shop.py").read_text().replace("Look up", "Find"))
    assert goldcall(*BATCH, "--agent", "app.py:agent", "--run", "good").status == 2
    assert goldcall(*BATCH, "--agent", "app.py:agent", "--run", "bad").score("dialogue_accuracy")["value"] == 0
    compared = goldcall("compare", "good", "bad", "--fail-on-regression")
    assert compared.status == 1 and "Be brief when" in compared.out and "Find an order" in compared.out


def test_a_framework_wraps_our_tools(framework, goldcall, server, shop):
    ran = goldcall(*BATCH, "--agent", "app.py:answer", "--apis", "app.py:agent", "--allow-live")
    assert (ran.score("dialogue_accuracy")["value"], ran.json["steps"]["total"], shop()) == (1, 4, BOTH)
    sent = server.requests[0]["tools"][0]["function"]
    assert (sent["description"].startswith("Look up an order."), sent["parameters"]["required"]) == (True, ["order_id"])


def test_an_agent_that_loops_is_stopped(framework, goldcall, server):
    server.handler = lambda body: Answer(calls=[ToolCall("get_order", {"order_id": "A1"}, f"c{len(body['messages'])}")])
    ran = goldcall(*BATCH, "--agent", "app.py:agent", "--max-steps", "3")
    assert not ran.json["complete"] and len(server.requests) <= 4


def test_its_tools_as_apis_run_only_when_allowed(framework, goldcall, shop):
    command = (*BATCH, "--apis", "app.py", "--model", "gold", "--mode", "free")
    assert (goldcall(*command, "--run", "r").score("accuracy")["value"], shop()) == (1, [])
    assert (goldcall(*command, "--allow-live").score("accuracy")["value"], shop()) == (1, BOTH)
    Path("app.py").write_text("raise SystemExit('imported')")
    assert "Not re-scored" not in repr(api.score("r"))


def test_an_object_from_python(framework, shop, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    variables = {}
    exec(Path("app.py").read_text(), variables)
    assert (api.run("support.yaml", agent=variables["agent"]).value("dialogue_accuracy"), shop()) == (1, BOTH)
    with pytest.raises(TypeError, match="agent="):
        api.run("support.yaml", variables["agent"])
