"""What a server may send, from one that is written by hand and so starts at once."""

import pytest

from goldcall.apis import load_apis
from goldcall.apis.sources.mcp import parse_mcp_server
from support.custom_tools import write

pytest.importorskip("mcp", reason="needs the mcp extra")

# Its tools answer with the JSON-RPC fields that they are given, as JSON text.
PARROT = """
import json, sys
for message in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32601, "message": "Not found."}}
    if message["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "parrot", "version": "1"}}
        answer = {"result": {"protocolVersion": message["params"]["protocolVersion"], **about}}
    elif message["method"] == "tools/list":
        answer = {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in sys.argv[1:]]}}
    elif message["method"] == "tools/call":
        answer = json.loads(message["params"]["arguments"]["answer"])
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


def text(value, error="false"):
    return f'{{"result": {{"isError": {error}, "content": [{{"type": "text", "text": "{value}"}}]}}}}'


async def test_answers_are_bounded_and_only_a_refusal_counts_as_no_change():
    toolset = load_apis(f"mcp:{write('parrot.py', PARROT)} files/read none")
    assert list(toolset.apis) == ["files_read", "none_"]
    try:
        for answer, origin, output, error in [
            (text("x" * 2_000_000), "live", "(The result is longer than", None),
            (text("[" * 60 + "]" * 60), "live", "(The result is left out", None),
            (text(r"[1e999, \"\\ud800\"]"), "live", "['Infinity', '\ufffd']", None),
            (text("x" * 2_000_000, "true"), "live", "None", "x" * 2000 + "..."),
            ('{"error": {"code": -32602, "message": "Bad id."}}', "live", "None", "Bad id."),
            ('{"error": {"code": -32603, "message": "Oops."}}', "lost", "None", "Oops."),
            (text(r"\ud800"), "lost", "None", "Server response contains undecodable text."),
        ]:
            result = await toolset.apis["none_"].remote.send({"answer": answer})
            assert (result.origin, str(result.output)[: len(output)], result.error) == (origin, output, error)
    finally:
        await toolset.source.close()


async def test_of_two_tools_that_models_would_call_by_one_name_the_second_is_left_out():
    toolset = load_apis(f"mcp:{write('parrot.py', PARROT)} a/b a_b")
    await toolset.source.close()
    assert list(toolset.apis) == ["a_b"]
    assert "a_b is left out: models would call both it and another tool" in str(toolset.source.warnings[0])


def test_a_windows_command_keeps_its_backslashes_and_loses_its_quotes(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        server = parse_mcp_server(r'mcp:"C:\Program Files\node.exe" build\index.js')
    assert (server.command, server.args) == (r"C:\Program Files\node.exe", [r"build\index.js"])
