"""From a model's name to a GGUF file, downloading and converting only what the cache lacks.

The cache has a folder for each source. Its `ready-*` files say which GGUF files a name led to, and are written last.
"""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from goldcall.dialogues import FileError, Progress, read_text, write_atomically

from ..base import ModelUnusable
from .names import Remote, choose_gguf, locate

_CONVERTED = "converted-1.gguf"
"""Raise the number when the conversion's output changes, and cached files are made again."""


def find_gguf(name: str, cache: Path, progress: Progress) -> Path:
    source = locate(name)
    if isinstance(source, Remote):
        home = cache / source.repository.replace("/", "--")
        return _once(home, source.choice, lambda: _from_hub(source, home, progress), progress)
    if source.is_file():
        if source.suffix == ".safetensors":
            raise ModelUnusable("weights alone are not enough. Name the folder that holds them and config.json.")
        return source
    files = sorted(path for path in source.iterdir() if path.is_file())
    if parts := choose_gguf([path.name for path in files]):
        return source / parts[0]
    if not (source / "config.json").exists():
        raise ModelUnusable("the folder has neither a .gguf file nor config.json. Name a folder that holds a model.")
    home = cache / f"{source.name[:60]}--{_digest(str(source))}"
    return _once(home, _state(files), lambda: _from_folder(source, home, progress), progress)


def _once(home: Path, key: str, make: Callable[[], list[Path]], progress: Progress) -> Path:
    marker = home / f"ready-{_digest(_CONVERTED + key)}"
    if ready := _ready(marker):
        return ready
    home.mkdir(parents=True, exist_ok=True)
    lock = FileLock(home / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress("Waiting for another process that is preparing this model", 0, 0)
        lock.acquire()
    try:
        if ready := _ready(marker):
            return ready
        for draft in home.glob(".*.draft"):  # of a conversion that was killed
            draft.unlink()
        for part, whole in _listed(marker).items():
            if not whole:
                part.unlink(missing_ok=True)
        parts = make()
        listing = "\n".join(f"{part.stat().st_size} {part.relative_to(home).as_posix()}" for part in parts)
        write_atomically(marker, listing.encode())
        return parts[0]
    finally:
        lock.release()


def _ready(marker: Path) -> Path | None:
    parts = _listed(marker)
    return next(iter(parts)) if parts and all(parts.values()) else None


def _listed(marker: Path) -> dict[Path, bool]:
    """The files that a marker names, and whether each still has the size that it had."""
    try:
        rows = [line.split(" ", 1) for line in read_text(marker).split("\n")]
        sizes = {marker.parent / path: int(size) for size, path in rows}
        return {path: path.exists() and path.stat().st_size == size for path, size in sizes.items()}
    except (FileError, OSError, ValueError):
        return {}


def _from_hub(source: Remote, home: Path, progress: Progress) -> list[Path]:
    from .checkpoint import SETTINGS, Unconvertible, weight_files
    from .convert import convert, read_config
    from .hub import look_up
    from .vocabulary import read_vocabulary

    progress(f"Looking up {source.repository}", 0, 0)
    repository = look_up(source.repository)
    folder = home / _digest(repository.commit)  # so that a download never carries on into another commit's bytes

    def download(*files: str) -> None:
        for file in files:
            if file in repository.files:
                repository.download(file, folder, progress)

    if parts := choose_gguf(list(repository.files), source.choice):
        download(*parts)
        return [folder / part for part in parts]
    if "config.json" not in repository.files:
        raise Unconvertible("it has no config.json")
    # All that can rule a model out is read before its weights are fetched.
    download("config.json")
    llama = read_config(folder)
    download(*SETTINGS)
    read_vocabulary(folder, llama.vocab_size)
    download(*weight_files(folder, repository.files.__contains__))
    convert(folder, home / _CONVERTED, progress)
    shutil.rmtree(folder, ignore_errors=True)
    return [home / _CONVERTED]


def _from_folder(folder: Path, home: Path, progress: Progress) -> list[Path]:
    from .convert import convert

    for outdated in home.glob("ready-*"):
        outdated.unlink()
    convert(folder, home / _CONVERTED, progress)
    return [home / _CONVERTED]


def _state(files: list[Path]) -> str:
    stats = {path.name: path.stat() for path in files if path.suffix in (".safetensors", ".json", ".jinja")}
    return repr([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]
