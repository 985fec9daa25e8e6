"""A training job: its data, its record in `training.json`, and its output folder. Nothing here needs torch."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct

from goldcall.agent import LocalModel
from goldcall.dialogues import (
    SEARCH,
    Dialogue,
    FileError,
    Mode,
    UserError,
    UserTurn,
    missing_extra_message,
    newer_version_message,
    read_json,
    write_atomically,
)

from ..generate.duplicates import EvaluationIndex
from ..runs.agents import make_format
from ..selection import default_mode, open_suite, sample_evenly
from ..settings import Settings
from ..suite import Suite
from ..suites import benchmarks
from .examples import (
    TrainingExample,
    build_training_examples,
    export_examples,
    hash_examples,
    read_prompt_examples,
    split_examples,
)
from .recipe import Recipe

RECORD_VERSION = 1
CHECKPOINTS = "checkpoints"
_RECORD = "training.json"


class TrainingJob(Struct, frozen=True, kw_only=True):
    """Everything that must be unchanged for a training to resume."""

    base: str
    format: str
    examples: int
    """The number of few-shot examples in each prompt."""
    mode: str
    search: str = "bm25"
    recipe: Recipe
    digest: str
    """A hash of the training examples."""


class TrainingOutcome(Struct, frozen=True, kw_only=True):
    steps: int
    trained_on: int
    held_out: int
    too_long: int
    losses: list[float]
    """The training loss of each step."""
    held_out_losses: list[tuple[int, float]]
    """Pairs of step and loss. The first is the base model's."""
    device: str
    precision: str
    processes: int


class TrainingRecord(Struct, frozen=True, kw_only=True):
    """The contents of `training.json`."""

    version: int = RECORD_VERSION
    suite: str
    clock: str | None
    job: TrainingJob
    warnings: list[str]
    outcome: TrainingOutcome | None = None
    """Written last, once the model is saved."""


@dataclass(frozen=True)
class TrainingData:
    """A suite's examples, with the settings that produced them and any contamination warnings."""

    settings: Settings
    clock: str | None
    examples: list[TrainingExample]
    warnings: list[str]

    def export(self, styles: Iterable[str], folder: Path, recipe: Recipe) -> Iterator[tuple[Path, int]]:
        """Write the examples in each style, and yield each file with its row count."""
        for style in dict.fromkeys(styles):
            yield from export_examples(style, folder, *split_examples(self.examples, recipe.held_out, recipe.seed))

    def build_record(self, base: str, recipe: Recipe) -> TrainingRecord:
        job = TrainingJob(
            base=_resolve_base_model(base),
            format=self.settings.format,
            examples=self.settings.examples,
            mode=self.settings.mode,
            search=self.settings.search,
            recipe=recipe,
            digest=hash_examples(self.examples),
        )
        return TrainingRecord(suite=self.settings.suite, clock=self.clock, job=job, warnings=self.warnings)


def load_training_data(settings: Settings, mode: Mode | None, out: Path) -> TrainingData:
    """Build the examples of a suite, for a training in `out`. Without a `mode`, the suite's default is used."""
    if out.resolve() == Path(settings.suite).resolve() and out.exists():
        raise UserError(f"--out {out} is the suite itself, which would then read the output files as dialogues.")
    if settings.suite not in benchmarks() and (examples := read_prompt_examples(Path(settings.suite))):
        return _use_finished_prompts(settings, mode, examples)
    settings = settings.replace(mode=mode or default_mode(settings))
    suite = open_suite(settings)
    if suite.dataset.clock and (stored := read_training_record(out)) and stored.clock:
        suite = open_suite(settings.replace(clock=stored.clock))  # the prompts give the time, and must not change
    examples = build_training_examples(suite, make_format(settings, suite), settings.mode)
    return TrainingData(settings, suite.dataset.clock, examples, list(_contamination_warnings(settings, suite)))


def _use_finished_prompts(settings: Settings, mode: Mode | None, examples: list[TrainingExample]) -> TrainingData:
    unused = settings.replace(suite=Settings().suite, data=None, search=Settings().search, limit=None, mode="teacher")
    if mode == "free" or unused not in (Settings(), Settings(format="paper")):
        raise UserError(f"{settings.suite} holds finished prompts, so of the dialogues' options only --limit applies.")
    evaluation = EvaluationIndex(data=settings.data).dialogues
    openings = dict.fromkeys(example.dialogue for example in examples)
    overlaps = list(filter(None, (evaluation.find(Dialogue(text, (UserTurn(text),), (), "")) for text in openings)))
    warnings = (
        [f"{len(overlaps):,} of these requests resemble an evaluation suite's: {overlaps[0]}"] if overlaps else []
    )
    settings = settings.replace(format="paper", mode="teacher", examples=0, search=Settings().search)
    return TrainingData(settings, None, sample_evenly(examples, settings.limit or len(examples)), warnings)


def _contamination_warnings(settings: Settings, suite: Suite) -> Iterator[str]:
    """Say which evaluation suites could no longer measure a model that is trained on this one."""
    if benchmark := benchmarks().get(settings.suite):
        other = benchmark.shares_tools_with
        also = f" It calls the APIs of {other}, so scores there are affected too." if other else ""
        yield f"{suite.name} is an evaluation suite. A model trained on it can no longer be measured on it.{also}"
        return
    evaluation = EvaluationIndex(data=settings.data)
    overlaps = [
        f"{dialogue.id}: {detail}" for dialogue in suite.dialogues if (detail := evaluation.dialogues.find(dialogue))
    ]
    if overlaps:
        yield f"{len(overlaps):,} of these dialogues resemble an evaluation suite's. The first is {overlaps[0]}"
    shared_tools = defaultdict(list)
    for tool in sorted({call.name for dialogue in suite.dialogues for call in dialogue.calls} - {SEARCH}):
        if owner := evaluation.suite_with_tool(tool):
            shared_tools[_suites_sharing_tools(owner)].append(tool)
    for owner, tools in shared_tools.items():
        names = ", ".join(tools[:3]) + (f" and {len(tools) - 3} more" if len(tools) > 3 else "")
        yield f"These dialogues call {names}, also in {owner}. Scores there will not be on unseen APIs."


def _suites_sharing_tools(suite: str) -> str:
    """Name the suite, together with the benchmark that has the same tools, if there is one."""
    for name, benchmark in benchmarks().items():
        if benchmark.shares_tools_with and suite in (name, benchmark.shares_tools_with):
            return f"{name} and {benchmark.shares_tools_with}"
    return suite


def _resolve_base_model(name: str) -> str:
    """Return a repository's name or a folder's absolute path. The name may also be written as for `--model`."""
    if not Path(name).exists():
        name = LocalModel.DEFAULT if name == "local" else name.removeprefix("local/")
    path = Path(name).expanduser()
    if name.lower().endswith(".gguf") or path.is_file():
        raise UserError(
            f"{name} cannot be tuned. --base takes a repository or folder with config.json and safetensors."
        )
    return str(path.resolve()) if path.exists() else name


def require_train_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers", "peft", "accelerate"))):
        raise UserError(missing_extra_message("Training", "train"))


def is_main_process() -> bool:
    """Of the processes that accelerate launches, only this one prints and writes files."""
    return os.environ.get("RANK", "0") == "0"


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


# The output folder


def read_training_record(folder: Path) -> TrainingRecord | None:
    path = folder / _RECORD
    if not path.is_file():
        return None
    stored = read_json(path)
    version = stored.get("version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > RECORD_VERSION:
        raise FileError(path, newer_version_message(version, RECORD_VERSION))
    if version != RECORD_VERSION:
        raise FileError(path, "this is not goldcall's record of a training; choose another --out")
    try:
        return msgspec.convert(stored, TrainingRecord)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise FileError(path, f"it is damaged ({error}); choose another --out") from None


def write_training_record(folder: Path, record: TrainingRecord) -> None:
    write_atomically(folder / _RECORD, json.dumps(msgspec.to_builtins(record), indent=1).encode() + b"\n")


def find_finished_outcome(folder: Path, job: TrainingJob) -> TrainingOutcome | None:
    """Return the outcome if the job has already finished in the folder. Raise if the folder holds anything else."""
    if folder.exists() and not folder.is_dir():
        raise FileError(folder, "--out must be a folder")
    stored = read_training_record(folder)
    if stored is None:
        if any(not path.name.startswith(".") and path.suffix != ".jsonl" for path in folder.glob("*")):
            raise FileError(folder, "it holds files that no training put there; choose another --out")
        return None
    if stored.job == job:
        return stored.outcome
    if not stored.outcome and not find_last_checkpoint(folder):  # it failed at the start, so nothing is lost
        return None
    before, now = _option_values(stored.job), _option_values(job)
    changes = [
        f"--{key.replace('_', '-')} was {'not given' if value is None else value}"
        for key, value in before.items()
        if value != now[key]
    ]
    cause = ", ".join(changes) or "the dialogues or their prompts have changed"
    raise UserError(f"{folder} holds another training: {cause}. Repeat its command, or choose another --out.")


def _option_values(job: TrainingJob) -> dict[str, Any]:
    values = {key: value for key, value in msgspec.structs.asdict(job).items() if key not in ("recipe", "digest")}
    return values | msgspec.structs.asdict(job.recipe)


@contextmanager
def lock_training_folder(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise FileError(folder, "another process is training in this folder") from None
    except OSError as error:
        raise FileError(folder, str(error.strerror)) from None
    with lock:
        yield


def find_last_checkpoint(folder: Path) -> Path | None:
    """Return the last complete checkpoint. The Trainer writes its state last, so one with no readable state is not."""
    complete = {}
    for state in (folder / CHECKPOINTS).glob("checkpoint-*/trainer_state.json"):
        try:
            complete[int(read_json(state)["global_step"])] = state.parent
        except (FileError, ValueError, KeyError, TypeError):
            continue
    return complete[max(complete)] if complete else None
