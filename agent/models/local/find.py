"""Finding the GGUF file for a model's name, downloading and converting only what the cache lacks.

The cache has a folder for each source. Its `ready-*` markers list the GGUF files for a name, and are written last.
"""

import hashlib
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from goldcall.dialogues import FileError, Progress, Record, read_text, write_atomically

from ..base import ModelUnusable
from .model import DEFAULT_REPOSITORY

_REMOTE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+)|/(.+\.gguf))?", re.ASCII | re.IGNORECASE)
_PART = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$", re.IGNORECASE)
_NOT_A_MODEL = re.compile(r"mmproj|imatrix", re.IGNORECASE)
# Q4_K_M is the usual balance of size and quality; then finer ones, then coarser, then the unquantised.
_PREFERRED = ("Q4_K_M", "Q5_K_M", "Q4_K_S", "Q5_K_S", "Q6_K", "Q8_0", "Q4_0", "IQ4_XS", "Q3_K_M", "F16", "BF16")
_CONVERTED = "converted-1.gguf"
"""Raise the number when the conversion's output changes, so that cached files are made again."""


class Remote(Record, frozen=True):
    repository: str
    choice: str = ""
    """A quantisation, or the path of a GGUF file."""


def locate(name: str) -> Path | Remote:
    """A path that exists wins over a repository of the same name."""
    if name == "local":
        return Remote(DEFAULT_REPOSITORY)
    target = name.removeprefix("local/")
    if target and (path := Path(target).expanduser()).exists():
        return path.resolve()
    match = _REMOTE.fullmatch(target)
    if not match or match[1].lower().endswith(".gguf"):
        raise ModelUnusable(
            "there is no such file or folder. After local/ put a .gguf file, a folder, "
            "or a Hugging Face repository as owner/name."
        )
    return Remote(match[1], match[2] or match[3] or "")


def choose_gguf(files: list[str], choice: str = "") -> list[str]:
    """Return the files of one model, in order. The list is empty if there is no GGUF and none was asked for."""
    ggufs = sorted((file for file in files if file.lower().endswith(".gguf")), key=lambda file: (len(file), file))
    if choice in ggufs:
        return _all_parts(choice, ggufs)
    models = [file for file in ggufs if not _NOT_A_MODEL.search(file)]
    for wanted in [choice] if choice else _PREFERRED:
        for file in models:
            if re.search(rf"(^|[-._/]){re.escape(wanted)}($|[-./])", file, re.IGNORECASE):
                return _all_parts(file, ggufs)
    candidates = list(dict.fromkeys(_all_parts(file, ggufs)[0] for file in models))
    if not choice and len(candidates) < 2:
        return _all_parts(candidates[0], ggufs) if candidates else []
    if not candidates:
        raise ModelUnusable(f"it has no GGUF files. Leave {choice} out of the name.")
    problem = f"it has no {choice}" if choice else "it has several GGUF files"
    more = ", …" if len(candidates) > 12 else ""
    raise ModelUnusable(f"{problem}. Name one of: {', '.join(candidates[:12])}{more}")


def _all_parts(file: str, ggufs: list[str]) -> list[str]:
    if not _PART.search(file):
        return [file]
    return [other for other in ggufs if _PART.search(other) and _PART.sub("", other) == _PART.sub("", file)]


def is_downloaded(name: str, cache: Path) -> bool:
    """Whether a model can be loaded with no network request."""
    source = locate(name)
    return isinstance(source, Path) or _ready_file(_marker(_cache_entry(source, cache), source.choice)) is not None


def find_gguf(name: str, cache: Path, progress: Progress) -> Path:
    source = locate(name)
    if isinstance(source, Remote):
        entry = _cache_entry(source, cache)
        return _cached(entry, source.choice, lambda: _from_hub(source, entry, progress), progress)
    if source.is_file():
        if source.suffix == ".safetensors":
            raise ModelUnusable("weights alone are not enough. Name the folder that holds them and config.json.")
        return source
    files = sorted(path for path in source.iterdir() if path.is_file())
    if parts := choose_gguf([path.name for path in files]):
        return source / parts[0]
    if not (source / "config.json").exists():
        raise ModelUnusable("the folder has neither a .gguf file nor config.json. Name a folder that holds a model.")
    entry = cache / f"{source.name[:60]}--{_digest(str(source))}"
    return _cached(entry, _fingerprint(files), lambda: _from_folder(source, entry, progress), progress)


def _cached(entry: Path, key: str, make: Callable[[], list[Path]], progress: Progress) -> Path:
    """Return the first file that `make` gives. It is called under a lock, and only if the cache lacks the files."""
    marker = _marker(entry, key)
    if ready := _ready_file(marker):
        return ready
    entry.mkdir(parents=True, exist_ok=True)
    lock = FileLock(entry / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress("Waiting for another process that is preparing this model", 0, 0)
        lock.acquire()
    try:
        if ready := _ready_file(marker):
            return ready
        for temporary in entry.glob(".*.draft"):  # left by a conversion that was killed
            temporary.unlink()
        for part, intact in _read_marker(marker).items():
            if not intact:
                part.unlink(missing_ok=True)
        parts = make()
        listing = "\n".join(f"{part.stat().st_size} {part.relative_to(entry).as_posix()}" for part in parts)
        write_atomically(marker, listing.encode())
        return parts[0]
    finally:
        lock.release()


def _cache_entry(source: Remote, cache: Path) -> Path:
    return cache / source.repository.replace("/", "--")


def _marker(entry: Path, key: str) -> Path:
    return entry / f"ready-{_digest(_CONVERTED + key)}"


def _ready_file(marker: Path) -> Path | None:
    parts = _read_marker(marker)
    return next(iter(parts)) if parts and all(parts.values()) else None


def _read_marker(marker: Path) -> dict[Path, bool]:
    """The files that a marker names, and whether each still has the size that it had."""
    try:
        rows = [line.split(" ", 1) for line in read_text(marker).split("\n")]
        sizes = {marker.parent / path: int(size) for size, path in rows}
        return {path: path.exists() and path.stat().st_size == size for path, size in sizes.items()}
    except (FileError, OSError, ValueError):
        return {}


def _from_hub(source: Remote, entry: Path, progress: Progress) -> list[Path]:
    from .convert import CONFIG_FILES, Unconvertible, convert, read_config, read_vocabulary, weight_files
    from .hub import look_up

    progress(f"Looking up {source.repository}", 0, 0)
    repository = look_up(source.repository)
    folder = entry / _digest(repository.commit)  # so that a download never resumes with another commit's bytes

    def download(*files: str) -> None:
        for file in files:
            if file in repository.files:
                repository.download(file, folder, progress)

    if parts := choose_gguf(list(repository.files), source.choice):
        download(*parts)
        return [folder / part for part in parts]
    if "config.json" not in repository.files:
        raise Unconvertible("it has no config.json")
    # Everything that can rule a model out is read before its weights are fetched.
    download("config.json")
    config = read_config(folder)
    download(*CONFIG_FILES)
    read_vocabulary(folder, config.vocab_size)
    download(*weight_files(folder, repository.files.__contains__))
    convert(folder, entry / _CONVERTED, progress)
    shutil.rmtree(folder, ignore_errors=True)
    return [entry / _CONVERTED]


def _from_folder(folder: Path, entry: Path, progress: Progress) -> list[Path]:
    from .convert import convert

    for outdated in entry.glob("ready-*"):
        outdated.unlink()
    convert(folder, entry / _CONVERTED, progress)
    return [entry / _CONVERTED]


def _fingerprint(files: list[Path]) -> str:
    stats = {path.name: path.stat() for path in files if path.suffix in (".safetensors", ".json", ".jinja")}
    return repr([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]
