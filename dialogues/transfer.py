"""Getting pinned files over HTTP: several at once, each checked, and tried again after a passing fault."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from .errors import UserError
from .pins import Origin, Pinned

if TYPE_CHECKING:
    import httpx

_AT_ONCE = 8
_PAUSES = (0.5, 2.0, 5.0)
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


class _PassingFault(UserError):
    """Worth another try."""


def download_all(urls: dict[Pinned | Origin, str], staging: Path, count: Callable[[int], None]) -> None:
    """Only the calling thread writes, so nothing touches the folder once it has been interrupted."""
    import httpx

    futures: dict[Future[bytes], Pinned | Origin] = {Future(): file for file in urls}
    queue: SimpleQueue[Future[bytes] | None] = SimpleQueue()
    for job in [*futures, *[None] * _AT_ONCE]:
        queue.put(job)
    over = threading.Event()

    def count_unless_over(size: int) -> None:
        if not over.is_set():
            count(size)

    def work(client: httpx.Client) -> None:
        while (future := queue.get()) and not over.is_set():
            try:
                file = futures[future]
                future.set_result(_get_patiently(client, urls[file], file, count_unless_over, over))
            except BaseException as error:
                future.set_exception(error)

    with httpx.Client(follow_redirects=True, timeout=httpx.Timeout(30, connect=5)) as client:
        try:
            # Daemons, because an executor's threads would hold up Ctrl-C until a stalled request timed out.
            for _ in range(_AT_ONCE):
                threading.Thread(target=work, args=(client,), daemon=True).start()
            for future in as_completed(futures):
                data, path = future.result(), staging / futures[future].path
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
        finally:
            over.set()


def _get_patiently(
    client: "httpx.Client", url: str, file: Pinned | Origin, count: Callable[[int], None], over: threading.Event
) -> bytes:
    for pause in _PAUSES:
        data = bytearray()
        try:
            return _get(client, url, file, data, count)
        except _PassingFault:
            count(-len(data))
            if over.wait(pause):
                raise
    return _get(client, url, file, bytearray(), count)


def _get(
    client: "httpx.Client", url: str, file: Pinned | Origin, data: bytearray, count: Callable[[int], None]
) -> bytes:
    import httpx

    wrong = UserError(f"{_host(url)} sent a {file.path} whose checksum is not the pinned one; it was not kept.")
    try:
        with client.stream("GET", url) as response:
            if response.status_code != 200:
                fault = _PassingFault if response.status_code in _PASSING_STATUSES else UserError
                raise fault(f"{_host(url)} answered {response.status_code} {response.reason_phrase} for {file.path}.")
            for chunk in response.iter_bytes():
                if len(data) + len(chunk) > file.sizes[-1]:
                    raise wrong
                data += chunk
                count(len(chunk))
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise UserError("The mirror must be a URL that starts with http:// or https://.") from None
    except httpx.HTTPError as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise _PassingFault(
            f"Cannot download from {_host(url)} ({cause}). Check the network; the same command carries on from here."
        ) from None
    if not file.matches(data):
        raise wrong
    return bytes(data)


def _host(url: str) -> str:
    """Without the password that a mirror's URL may hold."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2]
    except ValueError:
        return "the mirror"
