"""Tools, servers and dialogues for the tests of a user's own APIs. Live calls are logged in `calls.log`."""

import asyncio
import json
from pathlib import Path

from goldcall.agent import ModelAgent
from goldcall.dialogues import Episode
from goldcall.selection import open_suite
from support import make_settings

from .scripted import Scripted, format_named, play_out

_DESK = '''
import json
from pathlib import Path

LOG = Path(__file__).with_name("calls.log")


def _history():
    return [json.loads(line) for line in LOG.read_text("utf-8").splitlines()] if LOG.exists() else []


def _log(*words):
    with LOG.open("a", encoding="utf-8") as file:
        file.write(json.dumps(words) + "\\n")


def _open():
    closed = {event[1] for event in _history() if event[0] == "close"}
    return {event[2]: event[1] for event in _history() if event[0] == "open" and event[2] not in closed}


@OPEN
def open_ticket(title: str) -> dict[str, str]:
    """Open a ticket."""
    if not title.strip():
        raise Refusal("A ticket needs a title.")
    ticket = f"T{len(_history()) + 100}"
    _log("open", title, ticket)
    return {"ticket": ticket}


@WRITE
def close_ticket(ticket: str) -> str:
    """Close a ticket."""
    if ticket not in _open():
        raise Refusal(f"There is no open ticket {ticket}.")
    _log("close", ticket)
    return "closed"


@READ
def count_tickets() -> dict[str, int]:
    """Count the open tickets."""
    _log("count")
    return {"open": len(_open())}


@WRITE
def page(person: str) -> str:
    """Page a person."""
    _log("page", person)
    if person == "crash":
        __import__("os")._exit(9)
    while person == "slow" and not LOG.with_name("go").exists():
        __import__("time").sleep(0.01)
    return "paged"
'''

DIALOGUES = """\
version: 1
dialogues:
  - id: jam
    turns:
      - user: The printer is jammed. Open a ticket and count them.
      - {call: open_ticket, arguments: {title: jam}, result: {ticket: T1}}
      - {call: count_tickets, result: {open: 1}}
      - say: One ticket is open.
  - id: leak
    turns:
      - user: Open a ticket for the leak, then close it.
      - {call: open_ticket, arguments: {title: leak}, result: {ticket: T1}}
      - {call: close_ticket, arguments: {ticket: T1}, result: closed}
      - say: It is closed.
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text, indent=1), encoding="utf-8")
    return name


def live_tools():
    """A help desk as live Python tools, whose ticket numbers never repeat."""
    text = _DESK.replace("@OPEN", '@tool(live=True, inverse="close_ticket")').replace("@WRITE", "@tool(live=True)")
    text = text.replace("@READ", "@tool(live=True, read_only=True)")
    return write("desk.py", f"from goldcall import tool, ApiError as Refusal\n{text}")


def mcp_server(declared=True):
    """The same desk as an MCP server. Given a socket's descriptor, it serves HTTP on it."""
    head = (
        "from mcp.server.mcpserver import MCPServer\nfrom mcp.types import ToolAnnotations\n"
        "from mcp.server.mcpserver.exceptions import ToolError as Refusal\nserver = MCPServer('desk')\n"
    )
    text = _DESK.replace("@OPEN", "@server.tool(meta={'goldcall/inverse': 'close_ticket'})" if declared else "@WRITE")
    text = text.replace(
        "@READ", "@server.tool(annotations=ToolAnnotations(read_only_hint=True))" if declared else "@WRITE"
    )
    tail = """
import os, socket, sys
if len(sys.argv) == 1:
    server.run()
else:
    import uvicorn
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if sys.argv[2:] and "headers" in scope and (b"authorization", b"Bearer open-sesame") not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401, "headers": []})
            return await send({"type": "http.response.body"})
        await app(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded)).run([socket.socket(fileno=int(sys.argv[1]))])
"""
    return write("server.py", head + text.replace("@WRITE", "@server.tool()") + tail)


def calls():
    """What reached the real thing, as `open jam` or `close T100`."""
    log = Path("calls.log")
    return [" ".join(json.loads(line)[:2]) for line in log.read_text("utf-8").splitlines()] if log.exists() else []


def suite_over(apis, dialogues, **settings):
    return open_suite(
        make_settings(suite=write("dialogues.yaml", dialogues), apis=apis, **{"mode": "free", **settings})
    )


def played(suite, *answers, mode="free", number=0):
    """A dialogue played to its end by a scripted model, in the bracket format."""
    agent = ModelAgent(Scripted(*answers), format_named("bracket"))
    return asyncio.run(play_out(Episode(suite.dialogues[number], mode), agent, suite))


def results(episode):
    return [result for attempt in episode.attempts for result in getattr(attempt.turn, "results", ())]


def verdicts(episode):
    return [attempt.verdict.error_class or attempt.verdict.status for attempt in episode.attempts]
