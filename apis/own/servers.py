"""Where an MCP server is and what is declared of it: from the `--apis` value, or from an `mcpServers` file."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert
from msgspec.structs import replace

from goldcall.dialogues import UserError

from .decorator import LIVE_TIMEOUT
from .documents import Document

PREFIX = "mcp:"
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]{0,1000}))?\}")


class Undoing(Struct, frozen=True, forbid_unknown_fields=True):
    tool: str
    arguments: dict[str, str] = {}


class Server(Struct, frozen=True, rename="camel"):
    """Other programs read the same file, so keys that are not ours are let be."""

    name: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = ""
    type: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False
    call_timeout: Annotated[float, Meta(gt=0, le=86_400)] = LIVE_TIMEOUT
    inverses: dict[str, str | Undoing] = {}
    read_only: list[str] = []

    def expanded(self) -> "Server":
        """With `${NAME}` filled in from the environment. That waits until it starts: reading a run needs no key."""
        if any("[hidden" in each for each in (self.command, self.url, *self.args)):
            raise UserError(f"A run does not store the keys of the MCP server {self.name}, so give --apis in full.")

        def value(found: re.Match[str]) -> str:
            if (text := os.environ.get(found[1], found[2])) is None:
                raise UserError(f"The MCP server {self.name} needs the variable {found[1]}, which is not set.")
            return text

        def filled(text: str) -> str:
            return _VARIABLE.sub(value, text)

        return replace(
            self,
            command=filled(self.command),
            args=[filled(each) for each in self.args],
            url=filled(self.url),
            env={key: filled(text) for key, text in self.env.items()},
            headers={key: filled(text) for key, text in self.headers.items()},
        )


def is_server(value: str) -> bool:
    return value.lower().startswith((PREFIX, "http://", "https://"))


def server_of(value: str, folder: str | None = None) -> Server:
    """`mcp:COMMAND`, or a URL with or without that prefix. A command runs in `folder`."""
    text = value[len(PREFIX) :].strip() if value.lower().startswith(PREFIX) else value
    if is_server(text):
        return Server("at " + re.split("[/?#]", text.partition("//")[2])[0].rpartition("@")[2], url=text)
    try:
        whole = os.path.isfile(Path(folder or ".") / text)  # noqa: PTH113 (pathlib's raises on a long name)
        words = [text] if whole else _words(text)
    except ValueError:
        raise UserError("A quote in the MCP server's command is never closed.") from None
    if not words:
        raise UserError('Give the command that starts the MCP server, as in --apis "mcp:python server.py".')
    scripts = (word for word in words if word.endswith((".py", ".js")))
    return _runnable(Server(Path(next(scripts, words[0])).name, words[0], words[1:], cwd=folder))


def _words(command: str) -> list[str]:
    """On Windows a backslash is part of a path, and escapes nothing."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if sys.platform == "win32" else "\\"
    return list(lexer)


def servers_in(document: Document) -> list[Server] | None:
    """None if it is another kind of file. Commands run in the file's folder."""
    data: Any = document.data if isinstance(document.data, dict) else {}
    listed = data.get("mcpServers", None if data.keys() & {"openapi", "swagger"} else data.get("servers"))
    if listed is None:
        return None
    if not isinstance(listed, dict):
        raise document.error("mcpServers must be an object, with a server under each name", "mcpServers")
    servers = []
    for name, written in listed.items():
        try:
            server = convert(written, Server)
        except ValidationError as error:
            raise document.error(f"{name}: {error}", name) from None
        if bool(server.command) == bool(server.url):
            raise document.error(f"{name} needs either a command or a url", name)
        for key in written:  # a misspelt `inverses` would leave calls standing
            if key not in ("inverses", "readOnly") and re.fullmatch(r"(?i)inverses?|read.?only", key):
                raise document.error(f"{name}: the keys are inverses and readOnly, not {key}", key)
        folder = document.path.resolve().parent / (server.cwd or ".")
        servers += [_runnable(replace(server, name=name, cwd=str(folder)))] * (not server.disabled)
    return servers


def _runnable(server: Server) -> Server:
    """A Python file needs no interpreter named: ours has the SDK."""
    if server.command.endswith(".py"):
        return replace(server, command=sys.executable, args=[server.command, *server.args])
    return server
