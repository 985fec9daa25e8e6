"""A connection to an MCP server, through the official SDK."""

import asyncio
import atexit
import json
import logging
import os
import tempfile
import threading
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.util import find_spec
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TextIO, cast

from goldcall.dialogues import ToolResult, UserError, missing_extra_message

from ..results import refusal, storable, success
from .servers import Server

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

_PATIENCE = 60.0  # seconds for a server to start and to list its tools
_MOST_PAGES = 1000
_LONGEST_EVENT = 16 << 20  # bytes; the SDK's own 1 MiB would lose the result of a call that was made
_LAST_WORDS = 600  # characters of a failed server's standard error


class _Open(NamedTuple):
    client: "Client"
    loop: asyncio.AbstractEventLoop
    closing: asyncio.Event
    thread: threading.Thread


class Connection:
    """It has a thread and an event loop of its own, so one server serves the loading and then the run.

    It opens when it is first needed, and again after it has closed or broken.
    """

    def __init__(self, server: Server) -> None:
        self.server = server
        self._open: _Open | None = None
        self._turns = threading.Lock()

    def tools(self) -> list[dict[str, Any]]:
        """The server's tools, as it sends them."""
        client, loop, *_ = self._opened()
        try:
            return list(storable(asyncio.run_coroutine_threadsafe(_listed(client), loop).result(_PATIENCE)))
        except Exception as error:
            self.close()
            raise UserError(f"The MCP server {self.server.name} did not list its tools: {_cause(error)}") from None

    async def ready(self) -> None:
        """A server that cannot be reached is no fault of the model's, so that is raised and never scored."""
        await asyncio.to_thread(self._opened)

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        from mcp import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
        from mcp.types import CONNECTION_CLOSED, INTERNAL_ERROR, PARSE_ERROR, REQUEST_TIMEOUT

        client, loop, *_ = await asyncio.to_thread(self._opened)
        seconds = self.server.call_timeout
        asking = asyncio.run_coroutine_threadsafe(_called(client, name, dict(arguments), seconds), loop)
        try:
            return _result(await asyncio.wrap_future(asking))
        except (RequestTimeoutError, TimeoutError):
            return refusal(f"{name} gave no answer in {seconds:g} s.", "lost")
        except Exception as error:
            if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError | SessionNotFoundError):
                # By these the SDK also tells of an HTTP error status, a broken stream or an answer that it cannot read.
                unknown = error.code in (CONNECTION_CLOSED, INTERNAL_ERROR, PARSE_ERROR, REQUEST_TIMEOUT)
                return refusal(_cause(error), "lost" if unknown else "live")
            await asyncio.to_thread(self.close)
            return refusal(f"The connection broke during the call: {_cause(error)}", "lost")

    def close(self) -> None:
        with self._turns:
            was, self._open = self._open, None
            if was:
                atexit.unregister(self.close)
                with suppress(RuntimeError):  # its loop has ended already
                    was.loop.call_soon_threadsafe(was.closing.set)
                was.thread.join(_PATIENCE)

    def _opened(self) -> _Open:
        with self._turns:
            if self._open is None or not self._open.thread.is_alive():
                self._open = self._connect()
                atexit.register(self.close)
            return self._open

    def _connect(self) -> _Open:
        if not find_spec("mcp"):
            raise UserError(missing_extra_message("An MCP server", "mcp"))
        server = self.server.expanded()
        opened: Future[_Open] = Future()
        logging.getLogger("mcp").addHandler(logging.NullHandler())  # it logs tracebacks for what it also raises

        def run() -> None:
            with tempfile.TemporaryFile("a+b") as log:
                try:
                    asyncio.run(_hold(server, log, opened))
                except BaseException as error:
                    if not opened.done():
                        opened.set_exception(_failure(server, error, log))

        threading.Thread(target=run, name="goldcall-mcp", daemon=True).start()
        return opened.result()


async def _hold(server: Server, log: IO[bytes], opened: "Future[_Open]") -> None:
    closing = asyncio.Event()
    async with asyncio.timeout(_PATIENCE) as limit, _client(server, log) as client:
        limit.reschedule(None)
        opened.set_result(_Open(client, asyncio.get_running_loop(), closing, threading.current_thread()))
        await closing.wait()


@asynccontextmanager
async def _client(server: Server, log: IO[bytes]) -> AsyncIterator["Client"]:
    from mcp import Client, StdioServerParameters, stdio_client

    async with AsyncExitStack() as stack:
        transport: Any
        if server.command:
            start = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=server.cwd)
            transport = stdio_client(start, cast(TextIO, log))  # its own logging would draw over the TUI
        elif server.type == "sse" or (not server.type and server.url.partition("?")[0].endswith("/sse")):
            from mcp.client.sse import sse_client

            transport = sse_client(server.url, server.headers, max_sse_event_size=_LONGEST_EVENT)
        else:
            import httpx2
            from mcp.client.streamable_http import streamable_http_client

            limits = httpx2.Timeout(_PATIENCE, read=None)
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=server.headers, timeout=limits))
            transport = streamable_http_client(
                server.url, http_client=http, max_sse_event_size=_LONGEST_EVENT, keep_open_on_network_error=True
            )
        # A result that breaks its own schema has still had its effect, and must be recorded.
        yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))


async def _listed(client: "Client") -> list[dict[str, Any]]:
    tools, cursor = [], None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += [each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in page.tools]
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError("the list never ends")


async def _called(client: "Client", name: str, arguments: dict[str, Any], seconds: float) -> "CallToolResult":
    try:
        async with asyncio.timeout(seconds):
            return await client.call_tool(name, arguments)
    except asyncio.CancelledError:  # by the connection's end, which the caller must not take for its own
        raise ConnectionError("it was closed") from None


def _result(answer: "CallToolResult") -> ToolResult:
    parts = [_part(each.model_dump(mode="json", by_alias=True)) for each in answer.content]
    if answer.is_error:
        return refusal("\n".join(parts) or "The tool failed.", "live")
    if isinstance(data := answer.structured_content, dict) and data.keys() == {"result"}:
        return success(data["result"], "live")  # how the SDK wraps what is no object
    if data is not None:
        return success(data, "live")
    values = [_parsed(part) for part in parts]
    return success(values[0] if len(values) == 1 else values or None, "live")


def _part(block: Mapping[str, Any]) -> str:
    inner = block.get("resource") or block
    if isinstance(text := inner.get("text"), str):
        return text
    return f"({' '.join(str(each) for each in (block.get('type'), inner.get('mimeType'), inner.get('uri')) if each)})"


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict | list):
            return value
    return text


def _failure(server: Server, error: BaseException, log: IO[bytes]) -> UserError:
    log.seek(max(log.seek(0, os.SEEK_END) - 16 * _LAST_WORDS, 0))
    lines = log.read().decode(errors="replace").strip().splitlines()
    said = f" Its last words: {lines[-1].strip()[:_LAST_WORDS]}" if lines else ""
    cause = _cause(error).replace(server.url, "its address") if server.url else _cause(error)
    if server.url.partition("?")[0].endswith((".json", ".yaml", ".yml")):
        said = " If that is an OpenAPI file, download it and give its path."
    return UserError(
        f"The MCP server {server.name} {'cannot be reached' if server.url else 'did not start'}: {cause}{said}"
    )


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    text = f"no answer in {_PATIENCE:g} s" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
    return text.splitlines()[0].removesuffix(".") + "."
