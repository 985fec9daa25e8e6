"""Against real servers, made with the official SDK, which the tests start."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from goldcall.agent.models.secrets import public_apis
from goldcall.apis import load_apis
from goldcall.dialogues import UserError
from support.custom_tools import DIALOGUES, calls, mcp_server, write

pytest.importorskip("mcp", reason="needs the mcp extra")
posix = pytest.mark.skipif(sys.platform == "win32", reason="the test server inherits its socket")

GOLD = ("--batch", "--json", "--model", "gold", "--suite", "desk.yaml", "--allow-live")
MADE = ["open jam", "count", "close T100", "open leak", "close T103"]


@pytest.fixture(autouse=True)
def dialogues(home):
    write("desk.yaml", DIALOGUES)


@contextmanager
def over_http(file, *words):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, file, str(listener.fileno()), *words]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    try:
        yield url
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_over_stdio_and_the_run_then_opens_without_the_server(goldcall):
    ran = goldcall(*GOLD, "--apis", f"mcp:{mcp_server()}", "--run", "a")
    assert (ran.score("dialogue_accuracy")["value"], calls()) == (1, MADE)
    Path("server.py").unlink()
    assert goldcall("show", "a", "--json").scored == ran.scored


@pytest.mark.slow
def test_a_server_added_since_is_not_started_by_opening_the_run(goldcall):
    desk = {"command": sys.executable, "args": [str(mcp_server())]}
    write("mcp.json", {"mcpServers": {"desk": desk}})
    ran = goldcall(*GOLD, "--apis", "mcp.json", "--run", "a")
    later = {"command": sys.executable, "args": ["-c", "open('started', 'w')"]}
    write("mcp.json", {"mcpServers": {"desk": desk, "later": later}})
    shown = goldcall("show", "a", "--json")
    assert shown.scored == ran.scored
    assert "later was not part of the run" in shown.json["notes"][0]
    assert not Path("started").exists()


@pytest.mark.slow
@posix
def test_over_http_with_a_key_and_inverses_from_a_file(goldcall, home, monkeypatch):
    with over_http(mcp_server(declared=False), "guarded") as url:
        inverses = {"open_ticket": {"tool": "close_ticket", "arguments": {"ticket": "result.ticket"}}}
        desk = {"url": url, "headers": {"Authorization": "Bearer ${DESK_TOKEN}"}, "readOnly": ["count_tickets"]}
        write("mcp.json", {"mcpServers": {"desk": desk | {"inverses": inverses}}})
        assert "needs the variable DESK_TOKEN" in goldcall(*GOLD, "--apis", "mcp.json").err
        assert "cannot be reached" in goldcall(*GOLD, "--apis", url).err
        monkeypatch.setenv("DESK_TOKEN", "open-sesame")
        ran = goldcall(*GOLD, "--apis", "mcp.json", "--run", "a")
    assert (ran.score("dialogue_accuracy")["value"], calls()) == (1, MADE)
    assert "Not rolled back" not in ran.err
    assert not [path for path in home.rglob("*") if path.is_file() and b"open-sesame" in path.read_bytes()]
    monkeypatch.delenv("DESK_TOKEN")
    assert goldcall("show", "a", "--json").scored == ran.scored
    gone = goldcall(*GOLD, "--apis", url)
    assert (gone.status, "cannot be reached" in gone.err) == (2, True)


@pytest.mark.slow
@posix
@pytest.mark.parametrize(("app", "path"), [("streamable_http_app", "mcp"), ("sse_app", "sse")])
def test_by_its_address_alone(goldcall, app, path):
    write("server.py", Path(mcp_server()).read_text("utf-8").replace("streamable_http_app", app))
    with over_http("server.py") as url:
        ran = goldcall(*GOLD, "--apis", url.removesuffix("mcp") + path)
    assert (ran.score("dialogue_accuracy")["value"], calls()) == (1, MADE)


@pytest.mark.slow
async def test_a_server_that_refuses_hangs_or_dies_gives_an_error_and_is_started_again():
    toolset = load_apis(write("mcp.json", {"mcpServers": {"desk": {"command": mcp_server(), "callTimeout": 2}}}))
    opening, paging = (toolset.apis[name].remote.send for name in ("open_ticket", "page"))
    try:
        refused, hung = await opening({"title": " "}), await paging({"person": "slow"})
        assert (refused.origin, refused.error.endswith("A ticket needs a title.")) == ("live", True)
        assert (hung.origin, hung.error) == ("lost", "page gave no answer in 2 s.")
        Path("go").touch()
        assert (await paging({"person": "crash"})).origin == "lost"
        assert (await paging({"person": "Bo"})).output == "paged"
    finally:
        await toolset.source.close()


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("mcp:broken.py", "did not start.*no such table"),
        ("mcp:./missing", "did not start"),
        ("mcp:", "Give the command"),
    ],
)
def test_a_server_that_does_not_start_is_explained(value, complaint):
    write("broken.py", "raise SystemExit('no such table')")
    with pytest.raises(UserError, match=complaint):
        load_apis(value)


def test_a_stored_address_or_command_holds_no_key():
    assert public_apis("http://me:hunter22@localhost:1/mcp?key=abc") == "http://localhost:1/mcp"
    assert public_apis("mcp:desk --api-key hunter22 --port 3") == "mcp:desk --api-key [hidden] --port 3"
