"""Watching a training to its end, and saying what came of it."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from goldcall.options import build_options
from goldcall.settings import Settings
from goldcall.train.job import (
    TrainingData,
    TrainingOutcome,
    TrainingRecord,
    find_finished_outcome,
    is_main_process,
    load_training_data,
    process_count,
    require_train_extra,
)
from goldcall.train.recipe import Recipe, TrainerOptions, build_recipe

from ..quoting import quote_command
from .interrupts import INTERRUPTED, handling_stops
from .options import settings_from
from .output import progress_bar, say, say_json, warn


def run(options: dict[str, Any]) -> int:
    """The exit status."""
    base, out, recipe = options["base"], options["out"], build_recipe(options["recipe"], options)
    if not base and not options["export"]:
        raise click.UsageError("Give --base MODEL to train, or --export to write the examples.")
    if base:
        require_train_extra()
    data = load_training_data(_settings(options), options["mode"], out)
    for warning in data.warnings:
        _note(f"Warning: {warning}")
    if not base:
        files = _export(options, data, recipe)
        if options["as_json"]:
            say_json({"exported": files, "warnings": data.warnings})
        return 0
    training = data.build_record(base, recipe)
    if outcome := find_finished_outcome(out, training.job):
        _note(f"{out} is trained already.")
    if is_main_process():
        _export(options, data, recipe)
    outcome = outcome or _tune(training, data, options)
    if not outcome:
        _note(f"Stopped. The same command resumes from the last checkpoint in {out}.")
        return INTERRUPTED
    if is_main_process():
        _report(replace(training, outcome=outcome), outcome, out, options["as_json"])
    return 0


def _settings(options: dict[str, Any]) -> Settings:
    """--max-steps and --seed mean other things to a run."""
    return settings_from({key: value for key, value in options.items() if key not in Recipe.__struct_fields__})


def _export(options: dict[str, Any], data: TrainingData, recipe: Recipe) -> dict[str, int]:
    files = {}
    for path, rows in data.export(options["export"], options["out"], recipe):
        files[str(path)] = rows
        (warn if options["as_json"] else say)(f"Wrote {rows:,} examples to {path}")
    return files


def _tune(record: TrainingRecord, data: TrainingData, options: dict[str, Any]) -> TrainingOutcome | None:
    try:
        _note("Loading torch")
        from goldcall.train.trainer import TrainingHooks, fine_tune

        with _stopping() as stopped, progress_bar() if is_main_process() else nullcontext(lambda *_: None) as progress:
            hooks = TrainingHooks(progress=progress, log=_note, should_stop=stopped)
            return fine_tune(record, data.examples, options["out"], build_options(TrainerOptions, options), hooks)
    except KeyboardInterrupt:
        return None


@contextmanager
def _stopping() -> Iterator[Callable[[], bool]]:
    """A first Ctrl-C or SIGTERM lets the step end. Several processes stop at once: one that saved alone would hang."""
    asked = threading.Event()

    def handle(*_: object) -> None:
        if asked.is_set() or process_count() > 1:
            raise KeyboardInterrupt
        asked.set()
        os.write(2, b"\nStopping after this step, with a checkpoint. Ctrl-C again quits at once.\n")

    with handling_stops(handle):
        yield asked.is_set


def _note(text: str) -> None:
    if is_main_process():
        warn(text)


def _report(training: TrainingRecord, outcome: TrainingOutcome, out: Path, as_json: bool) -> None:
    if as_json:
        say_json({"model": f"local/{out}"} | msgspec.to_builtins(training))
        return
    job, last = training.job, outcome.losses[-max(1, outcome.steps // 10) :]
    epochs = outcome.steps / math.ceil(outcome.trained_on / job.recipe.batch_size)
    say(f"Trained {job.base} for {outcome.steps:,} steps: {epochs:.3g} epochs of {outcome.trained_on:,} examples.")
    say(f"Loss: {outcome.losses[0]:.3f} at first, {sum(last) / len(last):.3f} at the end.")
    if held := outcome.held_out_losses:
        say(f"Held-out loss: {held[0][1]:.3f} before, {held[-1][1]:.3f} after, on {outcome.held_out:,} examples.")
    prompts = ["--format", job.format, "--examples", str(job.examples), "--mode", job.mode]
    prompts += ["--search", job.search] * (job.search != "bm25")
    say("Score it with the prompts that it learnt:")
    say(f"  {quote_command('goldcall', '--batch', '--model', f'local/{out}', *prompts)}")
