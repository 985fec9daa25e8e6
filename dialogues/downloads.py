"""Downloading a benchmark's files, each pinned by size and checksum in `manifests/`."""

import hashlib
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote, urlsplit

import msgspec

from .errors import FileError, UserError, did_you_mean
from .multiapi.deriving import RECIPES
from .progress import Progress, quietly
from .types import Record

if TYPE_CHECKING:
    import httpx

_MANIFESTS = Path(__file__).parent / "manifests"
DATASETS = tuple(sorted(path.stem for path in _MANIFESTS.glob("*.json")))

_AT_ONCE = 8
_LARGEST_ORIGIN = 50_000_000
_MASKING = 8192  # bytes by which masking keys may have changed a file's size
_PAUSES = (0.5, 2.0, 5.0)
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}


class Origin(Record, frozen=True):
    """An upstream file that a pinned one is made from. Its size is unknown, and its checksum may be."""

    path: str
    recipe: str
    sha256: str = ""

    @property
    def sizes(self) -> range:
        return range(_LARGEST_ORIGIN)

    def matches(self, data: bytes | bytearray) -> bool:
        return self.sha256 in ("", hashlib.sha256(data).hexdigest())


class Pinned(Record, frozen=True):
    path: str
    size: int
    sha256: str
    origin: Origin | None = None
    unmasked: str = ""
    """Where the pin is of a copy with keys masked: the checksum of the original, which is accepted too."""

    @property
    def sizes(self) -> range:
        """An original's size is known only roughly."""
        slack = _MASKING if self.unmasked else 0
        return range(self.size - slack, self.size + slack + 1)

    def matches(self, data: bytes | bytearray) -> bool:
        return hashlib.sha256(data).hexdigest() in (self.sha256, self.unmasked)


class Source(Record, frozen=True):
    url: str
    files: tuple[Pinned, ...]


class Manifest(Record, frozen=True):
    version: Literal[1]
    sources: tuple[Source, ...]

    @property
    def files(self) -> list[Pinned]:
        return [file for source in self.sources for file in source.files]


def read_manifest(name: str) -> Manifest:
    if name not in DATASETS:
        hint = did_you_mean(name, DATASETS) or f" Choose from: {', '.join(DATASETS)}."
        raise UserError(f"There is no data set named {name!r}.{hint}")
    return msgspec.json.decode((_MANIFESTS / f"{name}.json").read_bytes(), type=Manifest)


def missing(name: str, folder: Path, *, manifest: Manifest | None = None) -> list[str]:
    """The files that are absent or of the wrong size. It reads none of them, so it is quick."""
    return [file.path for file in (manifest or read_manifest(name)).files if not _has_size(folder, file)]


def fetch(
    name: str,
    folder: Path,
    progress: Progress = quietly,
    mirror: str | None = None,
    *,
    manifest: Manifest | None = None,
) -> Path:
    """Make `folder` hold the data set, downloading only what is absent or damaged.

    `mirror` is a base URL that serves the folder's layout, in place of the original hosts.
    """
    from filelock import FileLock

    manifest = manifest or read_manifest(name)
    urls = {
        file: f"{(mirror or source.url).rstrip('/')}/{quote(_served(file, mirror).path)}"
        for source in manifest.sources
        for file in source.files
    }
    # Files wait here until all have come: a reader that lists a folder would take some of them for the whole.
    staging = folder / ".partial"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            wanted = [file for file in urls if not _is_right(folder, file)]
            absent = {file: urls[file] for file in wanted if not _is_right(staging, file)}
            meter = _Meter(f"Downloading {name}", progress, sum(file.size for file in urls))
            meter.add(meter.total - sum(file.size for file in absent))
            if absent:
                _download_all({_served(file, mirror): url for file, url in absent.items()}, staging, meter.add)
                _derive([file for file in absent if not mirror], staging, folder)
            for file in wanted:
                (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
                (staging / file.path).replace(folder / file.path)
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise FileError(folder, f"cannot save {name} here: {error.strerror or error}") from None
    return folder


def altered(name: str, folder: Path, *, manifest: Manifest | None = None) -> list[str]:
    """`missing`, by checksum: for a data set small enough to read whole."""
    return [file.path for file in (manifest or read_manifest(name)).files if not _is_right(folder, file)]


def _served(file: Pinned, mirror: str | None) -> Pinned | Origin:
    """A mirror holds the finished files."""
    return file if mirror else file.origin or file


def _derive(files: list[Pinned], staging: Path, folder: Path) -> None:
    """What comes out is kept even if it is not as pinned, since no retry would change it. Its suite then says so."""

    def read(path: str) -> bytes:
        return (staging / path if (staging / path).exists() else folder / path).read_bytes()

    for file in files:
        if file.origin:
            (staging / file.path).parent.mkdir(parents=True, exist_ok=True)
            (staging / file.path).write_bytes(RECIPES[file.origin.recipe](read(file.origin.path), read))


def _has_size(folder: Path, file: Pinned) -> bool:
    try:
        return (folder / file.path).stat().st_size in file.sizes
    except OSError:
        return False


def _is_right(folder: Path, file: Pinned) -> bool:
    return _has_size(folder, file) and file.matches((folder / file.path).read_bytes())


@dataclass
class _Meter:
    what: str
    progress: Progress
    total: int
    done: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add(self, count: int) -> None:
        with self.lock:
            self.done += count
            self.progress(self.what, min(self.done, self.total), self.total)


class _PassingFault(UserError):
    """Worth another try."""


def _download_all(urls: dict[Pinned | Origin, str], staging: Path, count: Callable[[int], None]) -> None:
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
