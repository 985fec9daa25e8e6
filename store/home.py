"""The folders under GOLDCALL_HOME, and the names that a run may have."""

import os
import re
from pathlib import Path

from platformdirs import user_data_path

from goldcall.dialogues import UserError

_NAME = re.compile(r"\w[\w.+=@ -]{0,119}")
_MAX_NAME_BYTES = 240  # with its suffix, a file's name may have 255
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)


def home() -> Path:
    return Path(os.environ.get("GOLDCALL_HOME") or user_data_path("goldcall", appauthor=False)).expanduser()


def data_folder(name: str) -> Path:
    return home() / "data" / name


def models_folder() -> Path:
    return home() / "models"


def runs_folder() -> Path:
    return home() / "runs"


def run_names() -> list[str]:
    """The stored runs. The `._NAME` files that macOS leaves on other file systems are skipped."""
    return [path.stem for path in runs_folder().glob("*.jsonl") if _NAME.fullmatch(path.stem)]


def journal_path(run: str) -> Path:
    """The same names are refused on every system, so that a journal can be copied to any."""
    if not _NAME.fullmatch(run) or len(run.encode()) > _MAX_NAME_BYTES:
        raise UserError(f"{run!r} cannot name a run: use up to 120 letters, digits, dots, hyphens and underscores.")
    if _DEVICE.fullmatch(run):
        raise UserError(f"{run!r} cannot name a run: Windows keeps that name for a device.")
    return runs_folder() / f"{run}.jsonl"


def write_ahead_log_path(journal: Path) -> Path:
    return journal.with_suffix(".live")
