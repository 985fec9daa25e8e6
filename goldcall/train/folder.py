"""The output folder: what is being trained in it, its checkpoints, and how the training went."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from goldcall.dialogues import FileError, UserError, read_json, too_new, write_atomically

from .examples import Example
from .recipes import Recipe

VERSION = 1
RECORD, CHECKPOINTS, ADAPTER = "training.json", "checkpoints", "adapter"
_LOCK = ".lock"


class Job(Struct, frozen=True, kw_only=True):
    """All that must stay the same for a training to be resumed."""

    base: str
    format: str
    examples: int
    mode: str
    search: str = "bm25"
    recipe: Recipe
    digest: str
    """Of the examples."""


class Outcome(Struct, frozen=True, kw_only=True):
    steps: int
    trained_on: int
    held_out: int
    too_long: int
    losses: list[float]
    """Of each step."""
    held_out_losses: list[tuple[int, float]]
    """By the number of steps done; the first is the base model's."""
    device: str
    precision: str
    processes: int


class Training(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    suite: str
    clock: str | None
    job: Job
    warnings: list[str]
    outcome: Outcome | None = None
    """Written last, once the model is whole."""


def is_main() -> bool:
    """Of the processes that accelerate launches, one speaks and writes."""
    return os.environ.get("RANK", "0") == "0"


def digest_of(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for each in examples:
        digest.update(json.dumps([each.dialogue, each.messages, each.request.tools]).encode())
    return digest.hexdigest()[:16]


def read_training(folder: Path) -> Training | None:
    path = folder / RECORD
    if not path.is_file():
        return None
    stored = read_json(path)
    version = stored.get("version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise FileError(path, too_new(version, VERSION))
    if version != VERSION:
        raise FileError(path, "this is not goldcall's record of a training; choose another --out")
    try:
        return msgspec.convert(stored, Training)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise FileError(path, f"it is damaged ({error}); choose another --out") from None


def write_training(folder: Path, training: Training) -> None:
    write_atomically(folder / RECORD, json.dumps(msgspec.to_builtins(training), indent=1).encode() + b"\n")


def earlier_outcome(folder: Path, job: Job) -> Outcome | None:
    """How this job went, if it is finished. Raises unless the folder is free, or holds this very job."""
    if folder.exists() and not folder.is_dir():
        raise FileError(folder, "--out must be a folder")
    stored = read_training(folder)
    if stored is None:
        if any(not each.name.startswith(".") and each.suffix != ".jsonl" for each in folder.glob("*")):
            raise FileError(folder, "it holds files that no training put there; choose another --out")
        return None
    if stored.job == job:
        return stored.outcome
    if not stored.outcome and not last_checkpoint(folder):  # a start that failed, with nothing to lose
        return None
    before, now = _flat(stored.job), _flat(job)
    changed = [f"--{key.replace('_', '-')} was {_shown(value)}" for key, value in before.items() if value != now[key]]
    cause = ", ".join(changed) or "the dialogues or their prompts have changed"
    raise UserError(f"{folder} holds another training: {cause}. Repeat its command, or choose another --out.")


def _flat(job: Job) -> dict[str, Any]:
    own = {key: value for key, value in msgspec.structs.asdict(job).items() if key not in ("recipe", "digest")}
    return own | msgspec.structs.asdict(job.recipe)


def _shown(value: object) -> object:
    return "not given" if value is None else value


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise FileError(folder, "another process is training in this folder") from None
    except OSError as error:
        raise FileError(folder, str(error.strerror)) from None
    with held:
        yield


def last_checkpoint(folder: Path) -> Path | None:
    """The Trainer writes its state last, so a checkpoint that a kill cut short has none that can be read."""
    whole = {}
    for state in (folder / CHECKPOINTS).glob("checkpoint-*/trainer_state.json"):
        try:
            whole[int(read_json(state)["global_step"])] = state.parent
        except (FileError, ValueError, KeyError, TypeError):
            continue
    return whole[max(whole)] if whole else None
