"""Keeping keys out of what is stored and shown of an MCP server."""

import re
from pathlib import Path

from goldcall.agent import public_url, scrub
from goldcall.apis import is_server

_SECRET = r"(?i:key|token|secret|pass|auth|credential|header)"
_SECRET_VALUE = re.compile(
    rf"""(
      (?<![^\s"'])(?: -[\w-]*{_SECRET}[\w-]*(?:=|\ +(?!-)) | -H\ + | [A-Z][A-Z0-9_]*= | [\w.-]*{_SECRET}[\w.-]*= )
    | "[\w-]*{_SECRET}[\w-]*"\ *:\ *                       # in JSON
    | ://[^\s?"']*\?                                        # an address's query
    )(?:"[^"]*"|'[^']*'|(?:\\.|[^\s"'])+)""",
    re.X,
)
_UUID = re.compile(r"(?<=/)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)  # a hosted server's secret address


def public_apis(value: str) -> str:
    """An `--apis` value as it is stored and shown: a file's whole path, or a server's address or command less keys."""
    if not is_server(value):
        return str(Path(value).expanduser().resolve())
    if (address := value.removeprefix("mcp:").strip()).lower().startswith(("http://", "https://")):
        return _UUID.sub("[hidden]", public_url(address))
    return _UUID.sub("[hidden]", _SECRET_VALUE.sub(r"\1[hidden]", scrub(value)))
