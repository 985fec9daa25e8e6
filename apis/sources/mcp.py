"""MCP servers: their configuration, the connection through the official SDK, and their tools. Every call is live."""

import asyncio
import atexit
import logging
import os
import re
import shlex
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, NamedTuple, TextIO, cast

import msgspec
from msgspec.structs import replace

from goldcall.dialogues import Tool, ToolResult, UserError, did_you_mean, missing_extra_message, parse_json

from ..sandbox import Toolset
from ..schema import SchemaError, normalize_parameters, output_fields, pop_matching
from ..tool import Inverse, Remote, error_result, success_result, to_strict_json
from .definitions import ToolCollector, ToolFile, copy_as_written, stub_api, to_callable_name
from .python import LIVE_TIMEOUT
from .undo import build_inverse, required_by_name, with_reset

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

_PREFIX = "mcp:"
_INVERSE_KEY = "goldcall/inverse"  # in a tool's `_meta`, where a server can declare the tool's inverse
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]{0,1000}))?\}")

_CONNECT_TIMEOUT = 60.0  # seconds for a server to start, and again to list its tools
_MAX_PAGES = 1000
_MAX_EVENT_BYTES = 16 << 20  # the SDK's default of 1 MiB would lose the result of a call that was made
_MAX_STDERR = 600  # characters quoted from a failed server's standard error


class InverseConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    tool: str
    arguments: dict[str, str] = {}
    """Where to find each argument, such as `result.id`."""


class McpServerConfig(msgspec.Struct, frozen=True, rename="camel"):
    """An entry of an `mcpServers` file. Other programs read the same file, so unknown keys are ignored."""

    name: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    type: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False
    call_timeout: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = LIVE_TIMEOUT
    inverses: dict[str, str | InverseConfig] = {}
    read_only: list[str] = []
    reset: str = ""
    """One of its tools, or a shell command, to run before each dialogue."""

    def expand_variables(self) -> "McpServerConfig":
        """Fill in `${NAME}` from the environment. This is done only on connecting, so opening a run needs no key."""
        if any("[hidden" in text for text in (self.command, self.url, *self.args)):
            raise UserError(f"A run does not store the keys of the MCP server {self.name}, so give --apis in full.")

        def look_up(variable: re.Match[str]) -> str:
            if (value := os.environ.get(variable[1], variable[2])) is None:
                raise UserError(f"The MCP server {self.name} needs the variable {variable[1]}, which is not set.")
            return value

        expand = partial(_VARIABLE.sub, look_up)
        return replace(
            self,
            command=expand(self.command),
            args=[expand(argument) for argument in self.args],
            url=expand(self.url),
            env={key: expand(text) for key, text in self.env.items()},
            headers={key: expand(text) for key, text in self.headers.items()},
        )


def is_mcp_server(value: str) -> bool:
    """Whether an `--apis` value is an MCP server's command or URL rather than a file."""
    return value.lower().startswith((_PREFIX, "http://", "https://"))


def parse_mcp_server(value: str, folder: str | None = None) -> McpServerConfig:
    """Parse `mcp:COMMAND`, or a URL with or without that prefix. A command runs in `folder`."""
    text = value[len(_PREFIX) :].strip() if value.lower().startswith(_PREFIX) else value
    if is_mcp_server(text):
        host = re.split("[/?#]", text.partition("//")[2])[0].rpartition("@")[2]
        return McpServerConfig(name=f"at {host}", url=text)
    try:
        is_file = os.path.isfile(Path(folder or ".") / text)  # noqa: PTH113 (pathlib raises on a long name)
        words = [text] if is_file else _split_command(text)
    except ValueError:
        raise UserError("A quote in the MCP server's command is never closed.") from None
    if not words:
        raise UserError('Give the command that starts the MCP server, as in --apis "mcp:python server.py".')
    script = next((word for word in words if word.endswith((".py", ".js"))), words[0])
    return _add_interpreter(McpServerConfig(name=Path(script).name, command=words[0], args=words[1:], cwd=folder))


def read_mcp_servers(file: ToolFile) -> list[McpServerConfig] | None:
    """Read the enabled servers of an `mcpServers` file; None for any other file. Commands run in the file's folder."""
    data = file.data if isinstance(file.data, dict) else {}
    entries = data.get("mcpServers", None if file.is_openapi else data.get("servers"))
    if entries is None:
        return None
    if not isinstance(entries, dict):
        raise file.error("mcpServers must be an object, with a server under each name", "mcpServers")
    servers = []
    for name, entry in entries.items():
        try:
            server = msgspec.convert(entry, McpServerConfig)
        except msgspec.ValidationError as error:
            raise file.error(f"{name}: {error}", name) from None
        if bool(server.command) == bool(server.url):
            raise file.error(f"{name} needs either a command or a url", name)
        for key in entry:  # with `inverses` misspelt, calls would silently not be rolled back
            if key not in ("inverses", "readOnly") and re.fullmatch(r"(?i)inverses?|read.?only", key):
                raise file.error(f"{name}: the keys are inverses and readOnly, not {key}", key)
        if not server.disabled:
            folder = file.path.resolve().parent / (server.cwd or ".")
            servers.append(_add_interpreter(replace(server, name=name, cwd=str(folder))))
    return servers


def _split_command(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":  # a backslash is part of a path there
        lexer.escape = ""
    return list(lexer)


def _add_interpreter(server: McpServerConfig) -> McpServerConfig:
    """Run a bare Python file with our own interpreter, which has the SDK."""
    if server.command.endswith(".py"):
        return replace(server, command=sys.executable, args=[server.command, *server.args])
    return server


class _OpenClient(NamedTuple):
    client: "Client"
    loop: asyncio.AbstractEventLoop
    closing: asyncio.Event
    thread: threading.Thread


class McpConnection:
    """A connection on its own thread and event loop, so that one server process serves both loading and the run.

    It opens when first needed, and again after it has been closed or has broken.
    """

    def __init__(self, server: McpServerConfig) -> None:
        self.server = server
        self._open: _OpenClient | None = None
        self._lock = threading.Lock()

    def list_tools(self) -> list[dict[str, Any]]:
        """Return the server's tools, as it sends them."""
        client, loop, *_ = self._ensure_open()
        try:
            tools = asyncio.run_coroutine_threadsafe(_list_all_tools(client), loop).result(_CONNECT_TIMEOUT)
            return list(to_strict_json(tools))
        except Exception as error:
            self.close()
            cause = _describe_error(error)
            raise UserError(f"The MCP server {self.server.name} did not list its tools: {cause}") from None

    async def ready(self) -> None:
        """Connect. An unreachable server is not the model's mistake, so it raises `UserError` and is never scored."""
        await asyncio.to_thread(self._ensure_open)

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        from mcp import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
        from mcp.types import CONNECTION_CLOSED, INTERNAL_ERROR, PARSE_ERROR, REQUEST_TIMEOUT

        client, loop, *_ = await asyncio.to_thread(self._ensure_open)
        timeout = self.server.call_timeout
        response = asyncio.run_coroutine_threadsafe(_call_tool(client, name, dict(arguments), timeout), loop)
        try:
            return _to_tool_result(await asyncio.wrap_future(response))
        except (RequestTimeoutError, TimeoutError):
            return error_result(f"{name} gave no answer in {timeout:g} s.", "lost")
        except Exception as error:
            if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError | SessionNotFoundError):
                # The SDK also uses these codes for an HTTP error, a broken stream or a response that it cannot read.
                outcome_unknown = error.code in (CONNECTION_CLOSED, INTERNAL_ERROR, PARSE_ERROR, REQUEST_TIMEOUT)
                return error_result(_describe_error(error), "lost" if outcome_unknown else "live")
            await asyncio.to_thread(self.close)
            return error_result(f"The connection broke during the call: {_describe_error(error)}", "lost")

    def close(self) -> None:
        with self._lock:
            opened, self._open = self._open, None
            if opened:
                atexit.unregister(self.close)
                with suppress(RuntimeError):  # its loop has ended already
                    opened.loop.call_soon_threadsafe(opened.closing.set)
                opened.thread.join(_CONNECT_TIMEOUT)

    def _ensure_open(self) -> _OpenClient:
        with self._lock:
            if self._open is None or not self._open.thread.is_alive():
                self._open = self._connect()
                atexit.register(self.close)
            return self._open

    def _connect(self) -> _OpenClient:
        if not find_spec("mcp"):
            raise UserError(missing_extra_message("An MCP server", "mcp"))
        server = self.server.expand_variables()
        opened: Future[_OpenClient] = Future()
        logging.getLogger("mcp").addHandler(logging.NullHandler())  # it logs tracebacks for errors that it also raises

        async def stay_connected(stderr: IO[bytes]) -> None:
            closing = asyncio.Event()
            async with asyncio.timeout(_CONNECT_TIMEOUT) as limit, _open_client(server, stderr) as client:
                limit.reschedule(None)
                opened.set_result(_OpenClient(client, asyncio.get_running_loop(), closing, threading.current_thread()))
                await closing.wait()

        def run() -> None:
            with tempfile.TemporaryFile("a+b") as stderr:
                try:
                    asyncio.run(stay_connected(stderr))
                except BaseException as error:
                    if not opened.done():
                        opened.set_exception(_startup_error(server, error, stderr))

        threading.Thread(target=run, name="goldcall-mcp", daemon=True).start()
        return opened.result()


@asynccontextmanager
async def _open_client(server: McpServerConfig, stderr: IO[bytes]) -> AsyncIterator["Client"]:
    from mcp import Client, StdioServerParameters, stdio_client

    async with AsyncExitStack() as stack:
        transport: Any
        if server.command:
            start = StdioServerParameters(command=server.command, args=server.args, env=server.env, cwd=server.cwd)
            transport = stdio_client(start, cast(TextIO, stderr))  # the server's logging would draw over the TUI
        elif server.type == "sse" or (not server.type and server.url.partition("?")[0].endswith("/sse")):
            from mcp.client.sse import sse_client

            transport = sse_client(server.url, server.headers, max_sse_event_size=_MAX_EVENT_BYTES)
        else:
            import httpx2
            from mcp.client.streamable_http import streamable_http_client

            timeout = httpx2.Timeout(_CONNECT_TIMEOUT, read=None)
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=server.headers, timeout=timeout))
            transport = streamable_http_client(
                server.url, http_client=http, max_sse_event_size=_MAX_EVENT_BYTES, keep_open_on_network_error=True
            )
        # A call whose result breaks the tool's own schema has still had its effect, and must be recorded.
        yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))


async def _list_all_tools(client: "Client") -> list[dict[str, Any]]:
    tools, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError("the list never ends")


async def _call_tool(client: "Client", name: str, arguments: dict[str, Any], timeout: float) -> "CallToolResult":
    try:
        async with asyncio.timeout(timeout):
            return await client.call_tool(name, arguments)
    except asyncio.CancelledError:  # the connection ended; the caller must not take that for its own cancellation
        raise ConnectionError("it was closed") from None


def _to_tool_result(response: "CallToolResult") -> ToolResult:
    texts = [_block_text(block.model_dump(mode="json", by_alias=True)) for block in response.content]
    if response.is_error:
        return error_result("\n".join(texts) or "The tool failed.", "live")
    if isinstance(data := response.structured_content, dict) and data.keys() == {"result"}:
        return success_result(data["result"], "live")  # the SDK wraps a value that is not an object in this way
    if data is not None:
        return success_result(data, "live")
    values = [_parse_if_json(text) for text in texts]
    return success_result(values[0] if len(values) == 1 else values or None, "live")


def _block_text(block: Mapping[str, Any]) -> str:
    """Return a content block's text, or a placeholder for one that has none, such as an image."""
    inner = block.get("resource") or block
    if isinstance(text := inner.get("text"), str):
        return text
    labels = (block.get("type"), inner.get("mimeType"), inner.get("uri"))
    return f"({' '.join(str(label) for label in labels if label)})"


def _parse_if_json(text: str) -> Any:
    with suppress(ValueError):
        if isinstance(value := parse_json(text, max_depth=None), dict | list):  # `success_result` limits the depth
            return value
    return text


def _startup_error(server: McpServerConfig, error: BaseException, stderr: IO[bytes]) -> UserError:
    stderr.seek(max(stderr.seek(0, os.SEEK_END) - 16 * _MAX_STDERR, 0))
    lines = stderr.read().decode(errors="replace").strip().splitlines()
    hint = f" Its last line of output: {lines[-1].strip()[:_MAX_STDERR]}" if lines else ""
    cause = _describe_error(error)
    if not server.url:
        return UserError(f"The MCP server {server.name} did not start: {cause}{hint}")
    if server.url.partition("?")[0].endswith((".json", ".yaml", ".yml")):
        hint = " If that is an OpenAPI file, download it and give its path."
    cause = cause.replace(server.url, "its address")  # the URL may hold a key
    return UserError(f"The MCP server {server.name} cannot be reached: {cause}{hint}")


def _describe_error(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no answer in {_CONNECT_TIMEOUT:g} s."
    return (str(error) or type(error).__name__).splitlines()[0].removesuffix(".") + "."


def load_mcp_tools(servers: Sequence[McpServerConfig], listing: Mapping[str, Any]) -> Toolset:
    """Build the servers' tools. Given a stored run's `CustomSource.listing`, no server is started."""
    stored: Mapping[str, Any] = listing.get("servers", {})
    if stored and (added := [server.name for server in servers if server.name not in stored]):
        raise UserError(f"The MCP server {added[0]} was not part of the run, and opening a run starts none.")
    connections = {server.name: McpConnection(server) for server in servers}

    async def close() -> None:
        await asyncio.gather(*(asyncio.to_thread(connection.close) for connection in connections.values()))

    tools = ToolCollector(lambda cause, *_: UserError(f"The MCP tool {cause}"))
    try:
        listed = {name: stored[name] if stored else connection.list_tools() for name, connection in connections.items()}
        for name, connection in connections.items():
            _add_tools(connection, {definition["name"]: definition for definition in listed[name]}, tools)
        listing = {"servers": listed, "folder": servers[0].cwd if servers else None}
        toolset = tools.build_toolset(", ".join(listed).removeprefix("at "), listing=listing, close=close)
        if not toolset.apis:
            raise UserError("The MCP server offers no tools.")
    except BaseException:
        for connection in connections.values():
            connection.close()
        raise
    for server in servers:
        if server.reset:
            is_tool = any(tool["name"] == server.reset for tool in listed[server.name])
            toolset = with_reset(toolset, to_callable_name(server.reset) if is_tool else server.reset, server.cwd)
    return toolset


def _add_tools(connection: McpConnection, definitions: Mapping[str, Any], tools: ToolCollector) -> None:
    server, from_other_servers = connection.server, set(tools.apis)
    for name in (*server.inverses, *server.read_only):
        if name not in definitions:
            raise UserError(f"The MCP server {server.name} has no tool {name}.{did_you_mean(name, definitions)}")
    for name, definition in definitions.items():
        with tools.skipping(name, name):
            schema, shown_name = definition.get("inputSchema"), to_callable_name(name)
            parameters = normalize_parameters(schema, tools.budget, partial(tools.warn, name))
            matching = pop_matching(parameters)
            returns = output_fields(definition.get("outputSchema") or {}, budget=tools.budget)
            description = " ".join(str(definition.get("description") or definition.get("title") or "").split())
            if shown_name in from_other_servers:
                raise UserError(f"Two MCP servers have a tool called {shown_name}. Mark one of them disabled.")
            if shown_name in tools.apis:
                raise SchemaError(f"models would call both it and another tool {shown_name}")
            inverse = _read_inverse(name, definitions, connection)
            read_only = name in server.read_only or definition.get("annotations", {}).get("readOnlyHint")
            tools.apis[shown_name] = stub_api(
                Tool(shown_name, description, parameters, {} if returns.keys() == {"result"} else returns),
                matching,
                writes=bool(inverse) or not read_only,
                remote=Remote(partial(connection.call, name), inverse, connection.ready),
                written=copy_as_written(definition, schema),
            )


def _read_inverse(tool: str, definitions: Mapping[str, Any], connection: McpConnection) -> Inverse | None:
    """The inverse that the user's file gives a tool, or else the one that its server declares."""
    if not (declared := connection.server.inverses.get(tool) or definitions[tool].get("_meta", {}).get(_INVERSE_KEY)):
        return None
    try:
        config = InverseConfig(declared) if isinstance(declared, str) else msgspec.convert(declared, InverseConfig)
        if (name := config.tool) not in definitions:
            raise SchemaError(f"its inverse {name} is not a tool of the server.{did_you_mean(name, definitions)}")
        parameters = required_by_name(normalize_parameters(definitions[name].get("inputSchema")))
        return build_inverse(to_callable_name(name), partial(connection.call, name), parameters, config.arguments)
    except (SchemaError, msgspec.ValidationError) as error:
        raise UserError(f"The tool {tool} of the MCP server {connection.server.name}: {error}") from None
