"""Where things are kept."""

import os
import re
from pathlib import Path

from platformdirs import user_data_path

from goldcall.dialogues import UserError

_NAME = re.compile(r"\w[\w.+=@ -]{0,119}")


def home() -> Path:
    return Path(os.environ.get("GOLDCALL_HOME") or user_data_path("goldcall", appauthor=False)).expanduser()


def data_folder(name: str) -> Path:
    return home() / "data" / name


def models_folder() -> Path:
    return home() / "models"


def runs_folder() -> Path:
    return home() / "runs"


def journal_path(run: str) -> Path:
    if not _NAME.fullmatch(run):
        raise UserError(f"{run!r} cannot name a run: use up to 120 letters, digits, dots, hyphens and underscores.")
    return runs_folder() / f"{run}.jsonl"
