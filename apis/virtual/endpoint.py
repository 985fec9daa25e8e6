"""The virtual server's HTTP endpoint, `POST /virtual`, for ToolBench's clients."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from goldcall.dialogues import UserError, parse_json

from .server import VirtualServer, hit_rate

if TYPE_CHECKING:
    from aiohttp import web

_SHUTDOWN_TIMEOUT = 60.0  # seconds for simulations in flight to finish and be saved
_STRING_FIELDS = ("category", "tool_name", "api_name", "strip", "toolbench_key")

_log = logging.getLogger(__name__)


@asynccontextmanager
async def serve_http(server: VirtualServer, host: str, port: int, max_body: int) -> AsyncIterator[str]:
    """Listen for as long as the context is open, and yield the base URL. Port 0 picks a free port."""
    from aiohttp import web  # slow to import

    with _bind_socket(host, port) as listener:
        address, port = listener.getsockname()[:2]
        runner = web.AppRunner(_build_app(server, max_body), access_log=None, shutdown_timeout=_SHUTDOWN_TIMEOUT)
        await runner.setup()
        try:
            await web.SockSite(runner, listener, backlog=1024).start()
            yield f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        finally:
            await runner.cleanup()


def _bind_socket(host: str, port: int) -> socket.socket:
    """Bind one socket, preferring IPv4. A name with several addresses would get a different free port on each."""
    try:
        candidates = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(candidates, key=lambda candidate: candidate[0] != socket.AF_INET)
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise UserError(f"Cannot listen on {host}, port {port}: {cause}.") from None


def _build_app(server: VirtualServer, max_body: int) -> "web.Application":
    from aiohttp import web

    def reject(status: int, error: str) -> web.Response:
        return web.json_response({"error": error, "response": ""}, status=status)

    async def post_virtual(request: web.Request) -> web.Response:
        # Only browsers send this header. Any page that the user opens could otherwise run up the simulator's bill.
        if "Origin" in request.headers:
            return reject(403, "Requests from web pages are not served.")
        try:
            body = parse_json(await request.read(), max_depth=None)  # the server limits the depth of `tool_input`
        except web.HTTPRequestEntityTooLarge:
            return reject(413, f"The body is over the limit of {max_body} bytes.")
        except (ValueError, web.RequestPayloadError):
            return reject(422, "The body is not JSON.")
        if problem := _check_body(body):
            return reject(422, problem)
        try:
            response = await server.call(body["category"], body["tool_name"], body["api_name"], body["tool_input"])
        except Exception as error:
            # A client would take a 200 for the API's own response. The cause may name files, so it is only logged.
            _log.error("No reply for %.80r of %.80r: %s", body["api_name"], body["tool_name"], error)
            return reject(503, "The server could not get a reply; its log says why. Nothing was cached.")
        return web.json_response(response.body, headers={"X-Goldcall-Origin": response.origin})

    async def get_stats(request: web.Request) -> web.Response:
        return web.json_response({"origins": server.counts, "cache_hit_rate": hit_rate(server.counts)})

    app = web.Application(client_max_size=max_body)
    app.add_routes([web.post("/virtual", post_virtual), web.get("/stats", get_stats)])
    return app


def _check_body(body: Any) -> str | None:
    """Return what is wrong with a request's body, if anything."""
    if not isinstance(body, dict):
        return "The body must be a JSON object."
    for name in _STRING_FIELDS:
        if not isinstance(body.get(name), str):
            return f"The body needs {name}, as a string."
    if not isinstance(body.get("tool_input"), str | dict):
        return "The body needs tool_input, as JSON text or an object."
    return None
