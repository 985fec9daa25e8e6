"""Writing exports so that a failure leaves what was there before."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from goldcall.dialogues import FileError
from goldcall.store import home, runs_folder


def save(files: Mapping[Path, Iterable[str]]) -> None:
    """No file is replaced until all are written."""
    drafts: dict[Path, Path] = {}
    try:
        for path, pieces in files.items():
            with _naming(path):
                if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
                    _write(path, pieces, "w")
                    continue
                target = _checked(path)
                drafts[target] = target.with_name(f".goldcall-{secrets.token_hex(4)}.draft")
                _write(drafts[target], pieces, "x")
                if target.exists():
                    shutil.copymode(target, drafts[target])
        for target, draft in drafts.items():
            with _naming(target):
                draft.replace(target)
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def save_in(folder: Path, files: Mapping[str, Iterable[str]]) -> None:
    with _naming(folder):
        folder.mkdir(exist_ok=True)
    save({folder / name: pieces for name, pieces in files.items()})


def _checked(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if target.parent == runs_folder().resolve() or target == (home() / "catalogue.json").resolve():
        raise FileError(path, "goldcall keeps its runs there; choose another place")
    if target.exists() and not os.access(target, os.W_OK):
        raise FileError(path, "cannot write: the file is read-only")
    return target


def _write(path: Path, pieces: Iterable[str], mode: str) -> None:
    with path.open(mode, encoding="utf-8", newline="") as file:
        file.writelines(pieces)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileError(path, f"cannot write: there is no folder {path.parent}") from None
    except OSError as error:
        raise FileError(path, f"cannot write: {error.strerror}") from None
