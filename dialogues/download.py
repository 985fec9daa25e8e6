"""A data set whose files a manifest pins by size and checksum: downloading them, and finding those that differ."""

import hashlib
import re
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from .errors import FileError, UserError
from .types import Record

if TYPE_CHECKING:
    import httpx

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""A progress callback: the task, the amount done, and the total (0 if unknown). Any thread may call it."""

Recipe = Callable[[bytes, Callable[[str], bytes]], bytes]
"""Derives a pinned file from an upstream file's bytes. The callback reads files listed earlier in the manifest."""

_MAX_UPSTREAM_BYTES = 50_000_000
_MASKING_BYTES = 8192  # by how much masking API keys may have changed a file's size
_CONCURRENCY = 8  # a data set can have hundreds of small files
_RETRY_DELAYS = (0.5, 2.0, 5.0)
_MAX_RETRY_AFTER = 120  # seconds
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}


def no_progress(_task: str, _done: int, _total: int) -> None:
    """The default `Progress`, which reports nothing."""


class UpstreamFile(Record, frozen=True):
    """A file that a pinned one is derived from. Its size is unknown, and its checksum is optional."""

    path: str
    recipe: str
    sha256: str = ""

    @property
    def sizes(self) -> range:
        return range(_MAX_UPSTREAM_BYTES)

    def matches(self, data: bytes | bytearray) -> bool:
        return self.sha256 in ("", hashlib.sha256(data).hexdigest())


class PinnedFile(Record, frozen=True):
    path: str
    size: int
    sha256: str
    origin: UpstreamFile | None = None
    unmasked: str = ""
    """If `sha256` is of a copy with its API keys masked: the checksum of the original, which is accepted too."""

    @property
    def sizes(self) -> range:
        """The accepted sizes. That of an unmasked original is known only roughly."""
        slack = _MASKING_BYTES if self.unmasked else 0
        return range(self.size - slack, self.size + slack + 1)

    def matches(self, data: bytes | bytearray) -> bool:
        return hashlib.sha256(data).hexdigest() in (self.sha256, self.unmasked)


class DownloadSource(Record, frozen=True):
    """A base URL, and the files under it."""

    url: str
    files: tuple[PinnedFile, ...]


class Manifest(Record, frozen=True):
    version: Literal[1]
    sources: tuple[DownloadSource, ...]

    @property
    def files(self) -> list[PinnedFile]:
        return [file for source in self.sources for file in source.files]


def read_manifest(path: Path) -> Manifest:
    return msgspec.json.decode(path.read_bytes(), type=Manifest)


def missing_files(manifest: Manifest, folder: Path) -> list[str]:
    """List the files that are absent or have the wrong size. This is quick, since it reads none of them."""
    return [file.path for file in manifest.files if not _has_size(folder, file)]


def changed_files(manifest: Manifest, folder: Path) -> list[str]:
    """List the files that are absent or have the wrong checksum. This reads all of them."""
    return [file.path for file in manifest.files if not _is_intact(folder, file)]


def _has_size(folder: Path, file: PinnedFile) -> bool:
    try:
        return (folder / file.path).stat().st_size in file.sizes
    except OSError:
        return False


def _is_intact(folder: Path, file: PinnedFile) -> bool:
    return _has_size(folder, file) and file.matches((folder / file.path).read_bytes())


def download_dataset(
    name: str,
    manifest: Manifest,
    folder: Path,
    progress: Progress = no_progress,
    mirror: str | None = None,
    recipes: Mapping[str, Recipe] = {},
) -> Path:
    """Download the manifest's files that `folder` lacks or holds damaged, and return `folder`.

    `mirror` is a base URL that serves the finished folder, in place of the original hosts. `name` is for messages.
    """
    from multiprocessing.pool import ThreadPool

    import httpx
    from filelock import FileLock

    base_urls = {file: (mirror or source.url).rstrip("/") for source in manifest.sources for file in source.files}
    total = sum(file.size for file in base_urls)
    # Files wait here until all have arrived, or a reader that lists the folder could take a part for the whole.
    staging = folder / ".partial"

    def read_earlier(path: str) -> bytes:
        return (staging / path if (staging / path).exists() else folder / path).read_bytes()

    def download(file: PinnedFile) -> bytes:
        served = file if mirror else file.origin or file
        return _get_with_retries(client, f"{base_urls[file]}/{quote(served.path)}", served)

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(folder / ".lock"),
            new_http_client(httpx.Client, follow_redirects=True, timeout=httpx.Timeout(30, connect=5)) as client,
            # Unlike ThreadPoolExecutor, this does not hold up Ctrl-C until a stalled request times out.
            ThreadPool(_CONCURRENCY) as pool,
        ):
            needed = [file for file in base_urls if not _is_intact(folder, file)]
            to_download = [file for file in needed if not _is_intact(staging, file)]
            done = total - sum(file.size for file in to_download)
            progress(f"Downloading {name}", done, total)
            for file, data in zip(to_download, pool.imap(download, to_download), strict=True):
                if file.origin and not mirror:
                    # The result is kept even if its checksum is wrong, since no retry would change it.
                    data = recipes[file.origin.recipe](data, read_earlier)
                (staging / file.path).parent.mkdir(parents=True, exist_ok=True)
                (staging / file.path).write_bytes(data)
                done += file.size
                progress(f"Downloading {name}", done, total)
            for file in needed:
                (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
                (staging / file.path).replace(folder / file.path)
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise FileError(folder, f"cannot save {name} here: {error.strerror or error}") from None
    return folder


class _TransientDownloadError(UserError):
    """A failure that a retry may fix."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def _get_with_retries(client: "httpx.Client", url: str, file: PinnedFile | UpstreamFile) -> bytes:
    for delay in _RETRY_DELAYS:
        try:
            return _get(client, url, file)
        except _TransientDownloadError as error:
            if error.retry_after > _MAX_RETRY_AFTER:
                minutes = round(error.retry_after / 60)
                raise UserError(f"{error} It asks to wait {minutes} minutes; then run the same command.") from None
            time.sleep(max(delay, error.retry_after))
    return _get(client, url, file)


def _get(client: "httpx.Client", url: str, file: PinnedFile | UpstreamFile) -> bytes:
    import httpx
    from socksio import SOCKSError

    data = bytearray()
    try:
        with client.stream("GET", url) as response:
            if response.status_code != 200:
                message = f"{_host(url)} answered {response.status_code} {response.reason_phrase} for {file.path}."
                if response.status_code in _TRANSIENT_STATUSES:
                    raise _TransientDownloadError(message, retry_after_seconds(response.headers))
                raise UserError(message)
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > file.sizes[-1]:
                    break
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise UserError("The mirror must be a URL that starts with http:// or https://.") from None
    except (httpx.HTTPError, SOCKSError) as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise _TransientDownloadError(
            f"Cannot download from {_host(url)} ({cause}). Check the network or proxy; run it again to resume."
        ) from None
    if len(data) > file.sizes[-1] or not file.matches(data):
        raise UserError(f"{_host(url)} sent a {file.path} whose checksum is not the pinned one; it was not kept.")
    return bytes(data)


def new_http_client(client_class: Callable[..., T], **options: Any) -> T:
    """Make one of httpx's clients, which reads its proxies from the environment."""
    import httpx

    try:
        return client_class(**options)
    except (ValueError, httpx.InvalidURL):  # the message would quote the address, which may hold a password
        raise UserError(
            "ALL_PROXY, HTTPS_PROXY, HTTP_PROXY or NO_PROXY holds an address that cannot be used. "
            "A proxy's address starts with http://, https://, socks5:// or socks5h://."
        ) from None


def retry_after_seconds(headers: Mapping[str, str]) -> float:
    """How long a response's headers ask the client to wait, or 0."""
    from email.utils import parsedate_to_datetime  # slow to import

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return 0.0


def _host(url: str) -> str:
    """Return a URL's host and port, without the password that a mirror's URL may hold."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2]
    except ValueError:
        return "the mirror"


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
