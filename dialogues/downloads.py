"""Making a folder hold a benchmark's files as `manifests/` pins them."""

import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from .errors import FileError
from .multiapi.deriving import RECIPES
from .pins import Manifest, Origin, Pinned, read_manifest
from .progress import Progress, quietly
from .transfer import download_all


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
                download_all({_served(file, mirror): url for file, url in absent.items()}, staging, meter.add)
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
