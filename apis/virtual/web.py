"""The virtual server as `POST /virtual`, for ToolBench's clients."""

import json
import logging
from typing import Any

from aiohttp import web

from .answers import hit_rate
from .server import VirtualServer

_TEXTS = ("category", "tool_name", "api_name", "strip", "toolbench_key")

_log = logging.getLogger(__name__)


def application(server: VirtualServer, max_body: int) -> web.Application:
    handlers, app = _Handlers(server, max_body), web.Application(client_max_size=max_body)
    app.add_routes([web.post("/virtual", handlers.virtual), web.get("/stats", handlers.stats)])
    return app


class _Handlers:
    def __init__(self, server: VirtualServer, max_body: int) -> None:
        self._server, self._max_body = server, max_body

    async def virtual(self, request: web.Request) -> web.Response:
        # Only browsers send this. Any page that the user opens could otherwise spend the simulator's money.
        if "Origin" in request.headers:
            return _refusal(403, "Requests from web pages are not served.")
        try:
            body = json.loads(await request.read())
        except web.HTTPRequestEntityTooLarge:
            return _refusal(413, f"The body is over the limit of {self._max_body} bytes.")
        except (ValueError, RecursionError, web.RequestPayloadError):
            return _refusal(422, "The body is not JSON.")
        if fault := _fault(body):
            return _refusal(422, fault)
        try:
            answer = await self._server.call(body["category"], body["tool_name"], body["api_name"], body["tool_input"])
        except Exception as error:
            # Not a 200, which a client would take for the API's own reply. The cause may name files, so it stays here.
            _log.error("No reply for %.80r of %.80r: %s", body["api_name"], body["tool_name"], error)
            return _refusal(503, "The server could not get a reply; its log says why. Nothing was cached.")
        return web.json_response(answer.reply, headers={"X-Goldcall-Origin": answer.origin})

    async def stats(self, request: web.Request) -> web.Response:
        return web.json_response({"origins": self._server.counts, "cache_hit_rate": hit_rate(self._server.counts)})


def _fault(body: Any) -> str | None:
    if not isinstance(body, dict):
        return "The body must be a JSON object."
    for name in _TEXTS:
        if not isinstance(body.get(name), str):
            return f"The body needs {name}, as a string."
    if not isinstance(body.get("tool_input"), str | dict):
        return "The body needs tool_input, as JSON text or an object."
    return None


def _refusal(status: int, error: str) -> web.Response:
    return web.json_response({"error": error, "response": ""}, status=status)
