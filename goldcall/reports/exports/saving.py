"""Writing exports so that a failure leaves what was there before."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from goldcall.dialogues import FileError, atomic_path
from goldcall.store import home, runs_folder


def save(files: Mapping[Path, Iterable[str]]) -> None:
    """No file is replaced until all are written."""
    with ExitStack() as stack:
        for path, pieces in files.items():
            stack.enter_context(_naming(path))
            special = path.exists() and not path.is_file()  # a pipe or a device cannot be replaced
            draft = path if special else stack.enter_context(atomic_path(_checked(path)))
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)


def save_in(folder: Path, files: Mapping[str, Iterable[str]]) -> None:
    with _naming(folder):
        folder.mkdir(exist_ok=True)
    save({folder / name: pieces for name, pieces in files.items()})


def _checked(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    if _is_same(target.parent, runs_folder()) or _is_same(target, home() / "catalogue.json"):
        raise FileError(path, "goldcall keeps its runs there; choose another place")
    if target.exists() and not os.access(target, os.W_OK):
        raise FileError(path, "cannot write: the file is read-only")
    return target


def _is_same(a: Path, b: Path) -> bool:
    """By the disk's own word, since it may ignore case."""
    return a.exists() and b.exists() and a.samefile(b)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileError(path, f"cannot write: there is no folder {path.parent}") from None
    except OSError as error:
        raise FileError(path, f"cannot write: {error.strerror}") from None
