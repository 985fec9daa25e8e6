"""A stateful MCP server: resetting it between dialogues, and replaying a recording of it."""

import json
from pathlib import Path

import pytest

import goldcall
from goldcall.dialogues import UserError
from goldcall.runs.stored import StoredRun

SERVER = '''
from pathlib import Path
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server, booked = MCPServer("rooms"), Path(__file__).with_name("booked")

@server.tool()
def book(room: str) -> str:
    """Book a room."""
    if booked.exists():
        raise ToolError("It is taken.")
    booked.write_text(room)
    return "booked"

@server.tool(annotations={"readOnlyHint": True})
def seats(room: str) -> int:
    """Count a room's seats."""
    return len(room)

@server.tool()
def clear() -> None:
    """Forget every booking."""
    booked.unlink(missing_ok=True)

server.run()
'''


def write_suite(*calls):
    dialogues = [
        {"id": str(number), "turns": [{"user": "Please."}, {"call": name, "arguments": {"room": room}}]}
        for number, (name, room) in enumerate(calls)
    ]
    Path("suite.json").write_text(json.dumps({"version": 1, "dialogues": dialogues}))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("server.py").write_text(SERVER)
    write_suite(("book", "Oak"), ("seats", "Oak"), ("seats", "Ash"))


def run(apis="mcp:server.py", **options):
    summary = StoredRun(goldcall.run("suite.json", "gold", apis=apis, **options).name).summary()
    return round(summary.dialogues_passed.value, 2), summary


@pytest.mark.slow
def test_a_reset_keeps_a_second_run_from_failing_on_what_the_first_left():
    assert [run(allow_live=True)[0], run(allow_live=True)[0]] == [1, 0.67]
    assert run(allow_live=True, reset="clear")[0] == 1
    Path("booked").write_text("Oak")
    Path("mcp.json").write_text(
        json.dumps({"mcpServers": {"rooms": {"command": "server.py", "reset": "rm -f booked"}}})
    )
    assert run("mcp.json", allow_live=True, only="0")[0] == 1
    with pytest.raises(UserError, match="The reset `exit 3` failed"):
        run(allow_live=True, reset="exit 3")
    assert not Path("booked").exists()


@pytest.mark.slow
def test_a_recording_stands_in_for_the_server_and_fails_a_call_that_it_lacks():
    run(allow_live=True, reset="clear", record="apis.recording.json")
    Path("server.py").unlink()
    assert "clear" not in Path("apis.recording.json").read_text()
    passed, summary = run("apis.recording.json")
    assert (passed, summary.tables["results"]) == (1, {"replayed": {"ok": 3}})
    write_suite(("book", "Oak"), ("seats", "Oak"), ("seats", "Elm"))
    passed, summary = run("apis.recording.json")
    assert (passed, summary.errors, summary.tables["results"]["not recorded"]) == (
        0.67,
        {"failed_check": 1},
        {"error": 1},
    )
