"""The virtual API server. It tries the cache, then a real server if one is named, then a simulator.

ToolBench's clients reach it over HTTP, at `POST /virtual`.
"""

import asyncio
import hashlib
import json
import logging
import re
import socket
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from goldcall.dialogues import FileError, Record, ToolResult, UserError, is_http_url, new_http_client, parse_json

from ..tool import error_result, success_result
from .cache import (
    ApiLocation,
    InvalidInputError,
    ResponseCache,
    ToolInput,
    UnsafeNameError,
    canonicalize_key,
    locate_api,
    parse_tool_input,
)
from .simulator import ApiDocumentation, SimulatorModel, simulate_response
from .webapi import WebApi

if TYPE_CHECKING:
    import httpx
    from aiohttp import web


ResponseOrigin = Literal["cache", "real", "simulator", "miss", "down", "failed", "server"]
"""Where a response came from. Besides the three sources:

- `miss`: it is not cached, and there is neither a real server nor a simulator.
- `down`: the API is switched off, and there is no simulator.
- `failed`: the real server sent nothing, or the simulator wrote no JSON.
- `server`: no look-up was made, as for input that is not JSON.
"""

_LOOKUP_ORIGINS = ("cache", "real", "simulator", "miss", "down", "failed")
_REAL_TIMEOUT = 30.0  # seconds, for the whole response
_MAX_REAL_BYTES = 16 << 20

# ToolBench's clients recognise these three by their exact text.
_BAD_INPUT = "Tool input parse error...\n"
_NOT_WORKING = "API not working error..."
_NOT_SIMULATED = "Failed to generate fake response"
_MISS = "The cache has no reply for this call, and the server has no simulator to make one."

# ToolBench reports most failures inside a successful response. As in StableToolBench, a price of 1500 matches too.
_FAILURE_TEXT = re.compile(
    r"40[134]|50[04]|status_code=(?:429|5\d\d)|Service Not Found|ACCESS_DENIED"
    r"|(?i:rate limit|timed? out|does not exist|internal error|authoriz|blocked|parameter|parse|is not defined"
    r"|invalid consumer key)"
)

_log = logging.getLogger(__name__)


class VirtualResponse(Record, frozen=True):
    body: Any
    """`{"error": text, "response": any JSON}`. A cached body is whatever its file holds."""
    origin: ResponseOrigin

    @property
    def result(self) -> ToolResult:
        """The response as a tool result: `response` is the output, and an empty `error` becomes None."""
        if not isinstance(self.body, dict) or not self.body.keys() & {"error", "response"}:
            return success_result(self.body, self.origin)
        error = error_result(str(self.body["error"])).error if self.body.get("error") else None
        return ToolResult(success_result(self.body.get("response")).output, error, self.origin)


def _error_response(error: str, origin: ResponseOrigin) -> VirtualResponse:
    return VirtualResponse({"error": error, "response": ""}, origin)


def hit_rate(counts: Mapping[Any, int]) -> float | None:
    """Return the share of look-ups that the cache answered, from counts by origin. None if there were no look-ups."""
    total = sum(counts.get(origin, 0) for origin in _LOOKUP_ORIGINS)
    return counts.get("cache", 0) / total if total else None


class RealServer:
    """A client for a ToolBench server. `url` is the whole address to post to, and `key` is sent nowhere else."""

    def __init__(self, url: str, key: str = "") -> None:
        if not is_http_url(url):
            raise UserError("The real server must be a URL that starts with http:// or https://.")
        self._url = url
        self._key = key
        self._client: httpx.AsyncClient | None = None

    async def call(self, location: ApiLocation, tool_input: Any) -> dict[str, Any] | None:
        """Return the response body, or None if no valid one arrives within the time and size limits."""
        import httpx
        from socksio import SOCKSError

        self._client = self._client or new_http_client(httpx.AsyncClient, timeout=None)
        names = {"category": location.category, "tool_name": location.tool, "api_name": location.api}
        content = json.dumps({**names, "tool_input": json.dumps(tool_input), "strip": "", "toolbench_key": self._key})
        headers = {"content-type": "application/json", "toolbench_key": self._key}
        data = bytearray()
        try:
            stream = self._client.stream("POST", self._url, content=content, headers=headers)
            async with asyncio.timeout(_REAL_TIMEOUT), stream as response:
                async for chunk in response.raise_for_status().aiter_bytes():
                    data += chunk
                    if len(data) > _MAX_REAL_BYTES:
                        return None
            body = parse_json(data)
        except (httpx.HTTPError, httpx.InvalidURL, SOCKSError, TimeoutError, ValueError):
            return None
        return dict(self._redact_key(body)) if isinstance(body, dict) and {"error", "response"} <= body.keys() else None

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _redact_key(self, value: Any) -> Any:
        """Some APIs echo the request, key included."""
        if isinstance(value, dict):
            return {self._redact_key(name): self._redact_key(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._redact_key(item) for item in value]
        return value.replace(self._key, "[key]") if self._key and isinstance(value, str) else value


def is_cacheable(body: dict[str, Any]) -> bool:
    """Whether a real server's response is a true answer rather than a report of a failure."""
    text = str(body.get("response", ""))
    if body.get("error") != "" or not text:
        return False
    # The first is the API's own answer to a wrong argument, which a repeat would get too.
    return "got an unexpected keyword argument" in text or not _FAILURE_TEXT.search(text)


class _Lookup(NamedTuple):
    location: ApiLocation
    called_name: str
    """The API's name as the caller wrote it."""
    input: ToolInput
    down: bool
    simulator: SimulatorModel | None

    @property
    def file(self) -> str:
        """Responses simulated for an API that is down are kept apart, so that an experiment leaves the cache intact."""
        return f".down/{self.location.file}" if self.down else self.location.file


class VirtualServer:
    """Answers calls to web APIs repeatably. The constructor reads only the cache's version.

    Args:
        cache: a `tool_response_cache/` folder. It is created when the first response is saved.
        tools: a `tools/` folder, whose documentation guides the simulator.
        apis: documentation from queries' `api_list`, for APIs that `tools` lacks.
        simulator: the model that makes up a missing response. Without one, a miss is an error result.
        real: a real server to try before the simulator.
        save_to: a second cache folder for new responses, so that `cache` is only read.
        down: the share of APIs, from 0 to 1, for which neither the cache nor the real server answers.
        seed: chooses those APIs. With the same seed, a larger share includes a smaller one.
    """

    def __init__(
        self,
        cache: Path,
        tools: Path | None = None,
        *,
        apis: Iterable[WebApi] = (),
        simulator: SimulatorModel | None = None,
        real: RealServer | None = None,
        save_to: Path | None = None,
        down: float = 0.0,
        seed: int = 0,
    ) -> None:
        if not 0 <= down <= 1:
            raise UserError("The share of APIs that are down must be between 0 and 1.")
        if tools and not tools.is_dir():
            raise FileError(tools, "there is no such folder of tool definitions")
        self._caches = [ResponseCache(folder) for folder in (cache, save_to) if folder]
        self._writable_cache = self._caches[-1]
        self._documentation = ApiDocumentation(tools, apis)
        self._simulator = simulator
        self._real = real
        self._down = down
        self._seed = seed
        self._in_flight: dict[tuple[object, str, str], asyncio.Future[VirtualResponse | Exception | None]] = {}
        self._unsaved: dict[tuple[str, str], str] = {}
        self.counts: Counter[ResponseOrigin] = Counter()
        """The responses so far, by origin."""

    async def call(
        self, category: str, tool: str, api: str, tool_input: Any, simulator: SimulatorModel | None = None
    ) -> VirtualResponse:
        """Answer a call. Names may be raw or standardised; `tool_input` is JSON text or a parsed object.

        Episodes share a server, but each gives its own `simulator`, so that the request is stored with that episode.

        A bad call gets an error response. Problems that the call did not cause are raised, and must not be scored:
        the simulator's errors, and `FileError` for damaged documentation or a cache that cannot be read or written.
        """
        try:
            response = await self._respond(
                locate_api(category, tool, api), api, tool_input, simulator or self._simulator
            )
        except UnsafeNameError as error:
            response = _error_response(str(error), "server")
        except InvalidInputError:
            response = _error_response(_BAD_INPUT, "server")
        self.counts[response.origin] += 1
        return response

    async def close(self) -> None:
        if self._real:
            await self._real.close()

    async def _respond(
        self, location: ApiLocation, called_name: str, tool_input: Any, simulator: SimulatorModel | None
    ) -> VirtualResponse:
        if location.api == "chat_with_user":
            return VirtualResponse({"error": "", "response": "Chat with user."}, "server")
        lookup = _Lookup(location, called_name, parse_tool_input(tool_input), self._is_down(location), simulator)
        if lookup.down and not simulator:
            return _error_response(_NOT_WORKING, "down")
        if cached := await self._find_cached(lookup):
            return cached
        return await self._fetch_once(lookup) if simulator or self._real else _error_response(_MISS, "miss")

    def _is_down(self, location: ApiLocation) -> bool:
        digest = hashlib.sha256(f"{self._seed}/{location.file}".encode()).digest()
        return int.from_bytes(digest[:6]) < self._down * (1 << 48)

    async def _find_cached(self, lookup: _Lookup) -> VirtualResponse | None:
        for cache in self._caches:
            if text := (await cache.read(lookup.file)).find(lookup.input):
                return VirtualResponse(json.loads(text), "cache")
        text = self._unsaved.get((lookup.file, lookup.input.canonical_key))
        return VirtualResponse(json.loads(text), "cache") if text else None

    async def _fetch_once(self, lookup: _Lookup) -> VirtualResponse:
        """The first caller fetches and concurrent ones share its outcome. If it is cancelled, the next takes over."""
        loop = asyncio.get_running_loop()
        key = (loop, lookup.file, lookup.input.canonical_key)
        while pending := self._in_flight.get(key):
            shared = await asyncio.shield(pending)
            if isinstance(shared, Exception):
                raise shared
            if shared:  # it counts as a cache hit, as it would have if the calls had come one after another
                return await self._find_cached(lookup) or deepcopy(shared)
        pending = self._in_flight[key] = loop.create_future()
        outcome: VirtualResponse | Exception | None = None
        try:
            async with self._writable_cache.claim(lookup.file, lookup.input):
                outcome = await self._find_cached(lookup) or await self._fetch(lookup)
            return outcome
        except Exception as error:
            outcome = error
            raise
        finally:
            del self._in_flight[key]
            pending.set_result(outcome)

    async def _fetch(self, lookup: _Lookup) -> VirtualResponse:
        body = await self._real.call(lookup.location, lookup.input.value) if self._real and not lookup.down else None
        if body and is_cacheable(body):
            await self._save(lookup, body)
            return VirtualResponse(body, "real")
        if not lookup.simulator:
            return VirtualResponse(body, "real") if body else _error_response(_NOT_WORKING, "failed")
        api = self._documentation.find(lookup.location, lookup.called_name)
        body = await simulate_response(lookup.simulator, api, lookup.input.value, await self._find_examples(lookup))
        if body is None:
            return _error_response(_NOT_SIMULATED, "failed")
        if not body["error"]:
            await self._save(lookup, body)
        return VirtualResponse(body, "simulator")

    async def _find_examples(self, lookup: _Lookup) -> Iterable[tuple[str, str]]:
        """Return the API's other cached calls. When it is down, the simulator must not see this call's own response."""
        files = [await cache.read(lookup.location.file) for cache in self._caches]
        return (
            (key, text)
            for file in files
            for key, text in file.responses.items()
            if key != lookup.input.key and canonicalize_key(key) != lookup.input.canonical_key
        )

    async def _save(self, lookup: _Lookup, body: dict[str, Any]) -> None:
        try:
            await self._writable_cache.save(lookup.file, lookup.input, body)
        except (OSError, FileError) as error:
            self._unsaved[lookup.file, lookup.input.canonical_key] = json.dumps(body)
            cause = error.cause if isinstance(error, FileError) else error.strerror
            _log.warning("Cannot save a reply in %s (%s). It is kept until this process ends.", lookup.file, cause)


# The HTTP endpoint

_SHUTDOWN_TIMEOUT = 60.0  # seconds for simulations in flight to finish and be saved
_STRING_FIELDS = ("category", "tool_name", "api_name", "strip", "toolbench_key")


@asynccontextmanager
async def serve_http(server: VirtualServer, host: str, port: int, max_body: int) -> AsyncIterator[str]:
    """Listen for as long as the context is open, and yield the base URL. Port 0 picks a free port."""
    from aiohttp import web  # slow to import

    with _bind_socket(host, port) as listener:
        address, port = listener.getsockname()[:2]
        runner = web.AppRunner(
            _build_app(server, max_body), logger=_log, access_log=None, shutdown_timeout=_SHUTDOWN_TIMEOUT
        )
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
    from aiohttp import StreamReader, web

    uploading: set[StreamReader] = set()

    async def read_body(request: web.Request) -> bytes:
        uploading.add(request.content)
        try:
            return await request.read()
        finally:
            uploading.remove(request.content)

    async def drop_uploads(_app: web.Application) -> None:
        """A shutdown waits for the calls in flight, but not for a client that has stalled in mid-request."""
        for body in uploading:
            body.set_exception(ConnectionAbortedError())

    def reject(status: int, error: str) -> web.Response:
        return web.json_response({"error": error, "response": ""}, status=status)

    async def post_virtual(request: web.Request) -> web.Response:
        # Only browsers send this header. Any page that the user opens could otherwise run up the simulator's bill.
        if "Origin" in request.headers:
            return reject(403, "Requests from web pages are not served.")
        try:
            body = parse_json(await read_body(request), max_depth=None)  # the server limits the depth of `tool_input`
        except web.HTTPRequestEntityTooLarge:
            return reject(413, f"The body is over the limit of {max_body} bytes.")
        except ConnectionError:
            return reject(400, "The body did not arrive whole.")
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
    app.on_shutdown.append(drop_uploads)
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
