"""A benchmark's public files: finding their folder, reading their rows, and noticing that they have been changed."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from goldcall.dialogues import FileError, UserError, changed_files, read_bytes, read_manifest, read_rows, validate_json
from goldcall.store import data_folder

T = TypeVar("T")

_MAX_LISTED = 3


def find_data(name: str, title: str, given: str | None, marker: str, hint: str = "") -> Path:
    """The folder of `--data`, or else of the download, which the glob `marker` identifies.

    `--data` may also name a folder on the way to the marker. `hint` ends the message that nothing is downloaded.
    """
    folder = Path(given) if given else data_folder(name)
    for root in (folder, *folder.absolute().parents):
        if (root / marker).parent.absolute().is_relative_to(folder.absolute()) and any(root.glob(marker)):
            return root
    if given:
        raise FileError(given, f"this is not {title}'s folder, which holds {marker} and more")
    raise UserError(f"{title} is not downloaded. Run `goldcall data fetch {name}`, or pass --data DIR. {hint}".strip())


def read_typed_rows(path: Path, row_type: type[T], what: str, plural: str) -> list[tuple[int, T]]:
    """Each row with its line number. There must be one. `what` and `plural` are for messages: "a query", "queries"."""
    rows = [(line, validate_json(row, row_type, what, path, line)) for line, row in read_rows(path)]
    if not rows:
        raise FileError(path, f"there are no {plural} here")
    return rows


class ChangedFiles:
    """Among the files that a run uses, those that are missing or not the pinned ones."""

    def __init__(self, manifest: Path, root: Path, is_used: Callable[[str], bool]) -> None:
        self._root = root
        self.paths = list(filter(is_used, changed_files(read_manifest(manifest), root)))

    def __str__(self) -> str:
        more = len(self.paths) - _MAX_LISTED
        return ", ".join(self.paths[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")

    @property
    def note(self) -> str:
        note = f"These files are missing or not the pinned ones, so scores may not be comparable: {self}."
        return note if self.paths else ""

    def hash(self) -> str:
        """For `Dataset.data_hash`."""
        digest = sha256()
        for path in self.paths:
            digest.update(path.encode())
            with suppress(FileError):
                digest.update(read_bytes(self._root / path))
        return digest.hexdigest() if self.paths else ""
