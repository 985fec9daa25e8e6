"""Commands that are printed for the user to copy: quoted for their shell, with API keys removed."""

import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from goldcall.options import Trait
from goldcall.settings import option_names

_SAFE_ON_WINDOWS = re.compile(r"[\w+=:./\\-]+")


def quote_command(*words: str) -> str:
    return " ".join(map(_quote_for_windows, words)) if sys.platform == "win32" else shlex.join(words)


def _quote_for_windows(word: str) -> str:
    """Double quotes are the only kind that cmd and PowerShell share. list2cmdline adds them only around a space."""
    return word if _SAFE_ON_WINDOWS.fullmatch(word) else '"' + subprocess.list2cmdline([f" {word}"])[2:]


def redact_command(words: list[str], options: Mapping[str, Any]) -> list[str]:
    """Remove from a command's words the keys that `options` has in URLs and server commands, and headers' values."""
    words = [_hide_header(word, before) for before, word in pairwise(["", *words])]
    # The longest first, since one URL may begin with another.
    for secret, redacted in sorted(_redactions(options), key=lambda pair: -len(pair[0])):
        words = [word.replace(secret, redacted) for word in words]
    return words


def _hide_header(word: str, before: str) -> str:
    if before == "--header" or word.startswith("--header="):
        return re.sub(r"^((?:--header=)?[^=]*=).*", r"\1[hidden]", word, flags=re.S)
    return word


def _redactions(options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    from goldcall.agent import public_apis, public_url
    from goldcall.apis import is_mcp_server, list_apis

    urls = map(options.get, option_names(Trait.ADDRESS))
    for url in filter(None, [*urls, *options.get("agent_api_bases", {}).values()]):
        yield url, public_url(url)
    for server in filter(is_mcp_server, list_apis(options.get("apis"))):
        yield server, public_apis(server)
