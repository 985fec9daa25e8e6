"""A ToolBench server that the user has named."""

import asyncio
import json
import re
from typing import TYPE_CHECKING, Any

from goldcall.dialogues import UserError, is_http_url, too_deep

from .places import Place

if TYPE_CHECKING:
    import httpx

_TIMEOUT = 30.0  # seconds, for the whole reply
_LONGEST = 16 << 20  # bytes

# ToolBench reports most failures inside a successful reply. As in the original, a price of 1500 is caught too.
_FAILURE = re.compile(
    r"40[134]|50[04]|status_code=(?:429|5\d\d)|Service Not Found|ACCESS_DENIED"
    r"|(?i:rate limit|timed? out|does not exist|internal error|authoriz|blocked|parameter|parse|is not defined"
    r"|invalid consumer key)"
)


class RealServer:
    def __init__(self, url: str, key: str = "") -> None:
        """`url` is the whole address to post to. `key` is the ToolBench key, which goes nowhere else."""
        if not is_http_url(url):
            raise UserError("The real server must be a URL that starts with http:// or https://.")
        self._url = url
        self._key = key
        self._client: httpx.AsyncClient | None = None

    async def call(self, place: Place, given: Any) -> dict[str, Any] | None:
        """Its reply; None if none came, or none within the limits."""
        import httpx

        self._client = self._client or httpx.AsyncClient(timeout=None)
        names = {"category": place.category, "tool_name": place.tool, "api_name": place.api}
        body = json.dumps({**names, "tool_input": json.dumps(given), "strip": "", "toolbench_key": self._key})
        headers = {"content-type": "application/json", "toolbench_key": self._key}
        data = bytearray()
        try:
            posting = self._client.stream("POST", self._url, content=body, headers=headers)
            async with asyncio.timeout(_TIMEOUT), posting as response:
                async for chunk in response.raise_for_status().aiter_bytes():
                    data += chunk
                    if len(data) > _LONGEST:
                        return None
            reply = json.loads(data)
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, ValueError, RecursionError):
            return None
        sound = isinstance(reply, dict) and {"error", "response"} <= reply.keys() and not too_deep(reply)
        return dict(self._masked(reply)) if sound else None

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _masked(self, value: Any) -> Any:
        """Some APIs echo the request."""
        if isinstance(value, dict):
            return {self._masked(name): self._masked(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return value.replace(self._key, "[key]") if self._key and isinstance(value, str) else value


def usable(reply: dict[str, Any]) -> bool:
    """Whether a real reply is worth keeping."""
    text = str(reply.get("response", ""))
    if reply.get("error") != "" or not text:
        return False
    # The API's own answer to a wrong argument, which a repeat would get too.
    return "got an unexpected keyword argument" in text or not _FAILURE.search(text)
