"""With `--system`, a request is the user's production request."""

import json
from pathlib import Path

import pytest

import goldcall as library
from support.server import Answer, Server, ToolCall

SYSTEM = "  You serve {{ shop }}. {% raw\n\n"
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "find_order",
            "description": " Finds an order.\n",
            "parameters": {
                "title": "Arguments",
                "type": "object",
                "properties": {
                    "id": {"type": ["string", "null"]},
                    "to": {"$ref": "#/$defs/Address"},
                    "tags": {"type": "array"},
                },
                "$defs": {"Address": {"type": "object", "properties": {"city": {"type": "string"}}}},
            },
            "strict": False,
        },
    },
    *({"type": "function", "function": {"name": f"other_{number}"}} for number in range(45)),
]
DIALOGUES = """\
version: 1
dialogues:
  - id: order
    system: Not this.
    clock: 2031-03-05 09:00
    turns:
      - user: Hello.
      - user: Where is order 7?
      - {call: find_order, arguments: {id: "7"}, result: "In the \\"van\\".\\n"}
      - say: In the van.
"""
ARGUMENTS = ("--batch", "--suite", "shop.yaml", "--apis", "tools.json", "--model", "test", "--json")


def answer(body):
    return (
        "In the van." if body["messages"][-1]["role"] == "tool" else Answer(calls=[ToolCall("find_order", {"id": "7"})])
    )


@pytest.fixture
def server(home):
    Path("prompt.txt").write_text(SYSTEM)
    Path("tools.json").write_text(json.dumps(TOOLS))
    Path("shop.yaml").write_text(DIALOGUES)
    with Server(answer) as server:
        yield server


@pytest.mark.parametrize("mode", [(), ("--mode", "teacher")])
def test_nothing_is_added_to_the_request(goldcall, server, mode):
    summary = json.loads(goldcall(*ARGUMENTS, "--api-base", server.url, "--system", "prompt.txt", *mode).out)
    assert (summary["format"], summary["mode"]) == ("native", "teacher" if mode else "free")
    first, second = sorted(server.requests, key=lambda request: len(request["messages"]))
    assert first["messages"] == [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": "Hello."},
        {"role": "user", "content": "Where is order 7?"},
    ]
    assert first["tools"] == second["tools"] == TOOLS
    assert [message["role"] for message in second["messages"][3:]] == ["assistant", "tool"]
    assert second["messages"][-1]["content"] == 'In the "van".\n'


def test_the_config_file_and_python_take_it_and_other_options_override_its_defaults(goldcall, server):
    Path("goldcall.toml").write_text('system = "prompt.txt"\n')
    goldcall(*ARGUMENTS, "--api-base", server.url)
    library.run("shop.yaml", "test", apis="tools.json", api_base=server.url, system=Path("prompt.txt"))
    assert server.requests[0] == server.requests[2]
    goldcall(*ARGUMENTS, "--api-base", server.url, "--examples", "1")
    assert server.requests[4]["messages"][0]["content"] == SYSTEM
    assert "parcel" in server.requests[4]["messages"][1]["content"]


def test_the_run_stores_the_text_and_resumes_only_with_the_same(goldcall, server):
    arguments = (*ARGUMENTS, "--api-base", server.url, "--run")
    goldcall(*arguments, "a", "--system", "prompt.txt")
    Path("prompt.txt").rename("moved.txt")
    assert goldcall(*arguments, "a", "--system", "moved.txt").status == 0
    assert len(server.requests) == 2
    Path("moved.txt").write_text("Be rude.")
    assert "the system prompt has changed" in goldcall(*arguments, "a", "--system", "moved.txt").err
    goldcall(*arguments, "b", "--system", "moved.txt")
    Path("moved.txt").unlink()
    shown = goldcall("compare", "a", "b").out
    assert "Be rude." in shown
    assert "Not re-scored" not in shown
    assert "moved.txt" in goldcall(*arguments, "c", "--system", "moved.txt").err


def test_a_format_file_rewords_the_definition_as_written(goldcall, server):
    Path("mine.jinja").write_text(
        '{% set syntax = "native" %}\n{% block descriptions %}\nfind_order: {parameters: {id: Digits.}}{% endblock %}'
    )
    goldcall(*ARGUMENTS, "--api-base", server.url, "--system", "prompt.txt", "--format", "mine.jinja")
    expected = json.loads(json.dumps(TOOLS))
    expected[0]["function"]["parameters"]["properties"]["id"]["description"] = "Digits."
    assert server.requests[0]["tools"] == expected
