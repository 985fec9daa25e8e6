"""The Berkeley Function Calling Leaderboard, version 4: its single-turn Python categories."""

from pathlib import Path

from goldcall.dialogues import STEP_LIMIT, FileError, UserError, altered
from goldcall.store import data_folder

from ...datafiles import changed_note, data_hash
from ...settings import Settings
from .building import dialogue_of, world_of
from .categories import CATEGORIES, categories_in
from .entries import file_name, read_entries
from .suite import Bfcl

_DATA = Path("bfcl_eval", "data")


def read_dataset(settings: Settings) -> Bfcl:
    _refuse_unused(settings)
    folder, categories = _folder(settings.data), categories_in(settings.groups)
    entries = {entry.id: entry for category in categories for entry in read_entries(folder, category)}
    names = {file_name(category) for category in categories}
    changed = [each for each in altered("bfcl", folder.parents[1]) if Path(each).name in names]
    return Bfcl(
        name="bfcl",
        dialogues=[dialogue_of(entry) for entry in entries.values()],
        toolsets={id_: world_of(entry) for id_, entry in entries.items()},
        entries=entries,
        note=changed_note(changed),
        data_hash=data_hash(folder.parents[1], changed),
    )


def _refuse_unused(settings: Settings) -> None:
    unused = {
        "--search embeddings": settings.search == "embeddings",
        "--strategy": settings.strategy,
        "--tries": settings.tries,
        "--max-steps": settings.max_steps != STEP_LIMIT,
        "--edit-arguments": settings.edit_arguments,
    }
    if flag := next((flag for flag, given in unused.items() if given), None):
        raise UserError(f"bfcl has no use for {flag}: a model is shown an entry's functions, and answers once.")


def _folder(given: str | None) -> Path:
    """BFCL's `bfcl_eval/data`, given that, a folder above it, or a checkout of the Gorilla repository."""
    root = Path(given).absolute() if given else data_folder("bfcl")
    for folder in (root / _DATA, root / "berkeley-function-call-leaderboard" / _DATA, root / "data", root):
        if folder.parts[-2:] == _DATA.parts and any((folder / file_name(each)).is_file() for each in CATEGORIES):
            return folder
    if given:
        raise FileError(given, f"this is not BFCL's folder, which holds {_DATA / file_name(CATEGORIES[0])} and more")
    raise UserError("BFCL is not downloaded. Run `goldcall data fetch bfcl`, or pass --data DIR.")
