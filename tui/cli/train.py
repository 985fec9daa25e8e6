"""`goldcall train`."""

import math
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from goldcall.dialogues import Progress
from goldcall.options import build_options, option_fields
from goldcall.settings import Settings
from goldcall.suites import benchmarks
from goldcall.train.recipe import RECIPES, Recipe, TrainerOptions, build_recipe

from ..quoting import quote_command
from .console import echo, echo_json, warn
from .jobs import JobWatcher
from .options import COMPLETERS, JSON, PATH, Command, Flag, OneOf, build_sections, run_flag, run_flags

if TYPE_CHECKING:
    from goldcall.train.job import TrainingData, TrainingOutcome, TrainingRecord

_SUITE_FLAGS = [
    *run_flags("apis", "data", "level", "groups", "only", "limit"),
    run_flag("search", help="off leaves the searches out, and gives the model the gold APIs."),
    *run_flags("format", "examples"),
    run_flag("mode", help="Whose prompts to learn. Default: the suite's own protocol, as with --batch."),
]


@click.command(
    cls=Command,
    params=[
        click.Argument(["suite"], shell_complete=COMPLETERS["suite"]),
        Flag(
            "--base",
            metavar="MODEL",
            shell_complete=COMPLETERS["dir"],
            help="The model to tune: a Hugging Face repository, or a folder.",
        ),
        Flag("--out", type=PATH, metavar="DIR", required=True, help="Where the result goes."),
        Flag(
            "--export",
            type=OneOf("openai", "sharegpt"),
            multiple=True,
            help="Write the examples as JSON Lines. Without --base, nothing is trained.",
        ),
        Flag(
            "--recipe",
            type=OneOf(*RECIPES),
            default="default",
            help="lynx is the paper's: all weights, 3 epochs, batch 256, rate 2e-5. Other options override it.",
        ),
        JSON,
    ],
    sections={
        "The dialogues and their prompts": _SUITE_FLAGS,
        **build_sections(option_fields(Recipe, TrainerOptions).values()),
    },
    examples=[
        "goldcall train my-dialogues --base HuggingFaceTB/SmolLM2-360M-Instruct --out tuned",
        "goldcall train my-dialogues --export openai --out examples",
    ],
)
def train(base: str | None, out: Path, export: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Fine-tune a model on a suite's gold turns. DIR then runs as --model local/DIR.

    SUITE is a suite's name, or the path of dialogues. The same command again resumes.
    """
    from goldcall.train.job import find_finished_outcome, is_main_process, load_training_data, require_train_extra

    recipe = build_recipe(options["recipe"], options)
    if not base and not export:
        raise click.UsageError("Give --base MODEL to train, or --export to write the examples.")
    if base:
        require_train_extra()
    # The recipe's --max-steps and --seed are not the run's settings of the same names.
    settings = Settings.from_options({name: options[name] for name in options.keys() - option_fields(Recipe).keys()})
    data = load_training_data(settings, options["mode"], out)
    for warning in data.warnings:
        _log(f"Warning: {warning}")

    def export_examples() -> dict[str, int]:
        files = {}
        for path, rows in data.export(export, out, recipe):
            files[str(path)] = rows
            (warn if as_json else echo)(f"Wrote {rows:,} examples to {path}")
        return files

    if not base:
        files = export_examples()
        if as_json:
            echo_json({"exported": files, "warnings": data.warnings})
        return
    record = data.build_record(base, recipe)
    if outcome := find_finished_outcome(out, record.job):
        _log(f"{out} is trained already.")
    if is_main_process():
        export_examples()
    outcome = outcome or _fine_tune(record, data, out, options)
    if not is_main_process():
        return
    if as_json:
        echo_json({"model": f"local/{out}"} | msgspec.to_builtins(msgspec.structs.replace(record, outcome=outcome)))
    else:
        _echo_outcome(record, outcome, out)


def _log(text: str) -> None:
    from goldcall.train.job import is_main_process

    if is_main_process():
        warn(text)


def _fine_tune(
    record: "TrainingRecord", data: "TrainingData", out: Path, options: Mapping[str, Any]
) -> "TrainingOutcome":
    _log("Loading torch")
    from goldcall.train.job import is_main_process, process_count
    from goldcall.train.trainer import TrainingHooks, fine_tune

    stop_requested = threading.Event()

    def run(show: Progress) -> "TrainingOutcome | None":
        progress = show if is_main_process() else lambda *_: None
        hooks = TrainingHooks(progress=progress, log=_log, should_stop=stop_requested.is_set)
        return fine_tune(record, data.examples, out, build_options(TrainerOptions, options), hooks)

    watcher = JobWatcher(
        stop=lambda _grace: stop_requested.set(),
        stopping_note="Stopping after this step, with a checkpoint.",
        closing_note=lambda: f"The same command resumes from the last checkpoint in {out}.",
        log=_log,
    )
    # Several processes must all quit at once: one that saved a checkpoint alone would hang.
    return watcher.run_blocking(run, graceful=process_count() == 1)


def _echo_outcome(record: "TrainingRecord", outcome: "TrainingOutcome", out: Path) -> None:
    job = record.job
    final_losses = outcome.losses[-max(1, outcome.steps // 10) :]
    epochs = outcome.steps / math.ceil(outcome.trained_on / job.recipe.batch_size)
    echo(f"Trained {job.base} for {outcome.steps:,} steps: {epochs:.3g} epochs of {outcome.trained_on:,} examples.")
    echo(f"Loss: {outcome.losses[0]:.3f} at first, {sum(final_losses) / len(final_losses):.3f} at the end.")
    if outcome.held_out_losses:
        (_, before), (_, after) = outcome.held_out_losses[0], outcome.held_out_losses[-1]
        echo(f"Held-out loss: {before:.3f} before, {after:.3f} after, on {outcome.held_out:,} examples.")
    flags = ["--format", job.format, "--examples", str(job.examples), "--mode", job.mode]
    if job.format == "paper":  # only a benchmark has these prompts
        flags += ["--suite", record.suite if record.suite in benchmarks() else "BENCHMARK"]
    if job.search != Settings().search:
        flags += ["--search", job.search]
    echo("Score it with the prompts that it was trained on:")
    echo(f"  {quote_command('goldcall', '--batch', '--model', f'local/{out}', *flags)}")
