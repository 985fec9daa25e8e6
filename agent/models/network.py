"""What both transports need to reach a server: its address, the key, the proxy, and the limit on a response."""

import os
from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit, urlunsplit

from goldcall.dialogues import is_http_url

from .base import ModelUnusable
from .errors import ResponseTooLarge
from .secrets import public_url

NO_KEY = "no-key"
"""Sent when no key is set. The SDKs send nothing without one, even to a server that wants none."""
MAX_BODY = 32 * 2**20
"""JSON takes up to 12 bytes for a character, so this holds a reply well past MAX_REPLY."""
MAX_STREAM = 256 * 2**20
"""A stream spends some 250 bytes on each token."""


def split_address(api_base: str, allow_query: bool = False) -> tuple[str, dict[str, str]]:
    """Return the base address, which people paste in several forms, and the header for a login in it."""
    if not is_http_url(api_base):
        raise ModelUnusable(f"{public_url(api_base)} is not a server's address. Write it as http://localhost:8000/v1.")
    url = urlsplit(api_base.strip())
    if url.query and not allow_query:
        raise ModelUnusable(f"The address {public_url(api_base)} has a query (?...), which only azure/ models can use.")
    login, _, host = url.netloc.rpartition("@")
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    headers = {"Authorization": f"Basic {b64encode(unquote_to_bytes(login)).decode()}"} if login else {}
    return urlunsplit((url.scheme, host, path, url.query, "")), headers


def read_key(variable: str) -> str:
    """The key in this variable, if any. Raises `ModelUnusable` if no header could carry it."""
    key = os.environ.get(variable, "").strip()
    if odd := next((character for character in key if not " " <= character <= "~"), None):
        raise ModelUnusable(
            f"{variable} has a character that no key has (U+{ord(odd):04X}), such as a curly quote. Paste it again."
        )
    return key


def find_proxy(address: str) -> str | None:
    """The proxy that the environment names for this address. Raises `ModelUnusable` if it is not an HTTP proxy."""
    import urllib.request  # slow to import

    url, proxies = urlsplit(address), urllib.request.getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    if not (proxy := proxies.get(scheme)) or urllib.request.proxy_bypass(url.netloc):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not is_http_url(proxy):
        raise ModelUnusable(
            f"{scheme.upper()}_PROXY is {public_url(proxy)}, and only an HTTP proxy can be used, not SOCKS. "
            f"Name one, or add {url.hostname} to NO_PROXY."
        )
    return proxy


class SizeLimit:
    """Counts the bytes of one response, once they are decompressed."""

    def __init__(self, content_type: str) -> None:
        self._limit = MAX_STREAM if "text/event-stream" in content_type else MAX_BODY
        self._size = 0

    def count(self, data: bytes) -> bytes:
        """Return the data, or raise `ResponseTooLarge`."""
        self._size += len(data)
        if self._size > self._limit:
            raise ResponseTooLarge(f"over {self._limit // 2**20} MiB")
        return data
