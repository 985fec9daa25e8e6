"""Watching a training to its end, and saying what came of it."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from goldcall.agent import LocalModel
from goldcall.agents import make_format
from goldcall.dialogues import UserError, needs_extra
from goldcall.settings import Settings
from goldcall.suites import default_mode, open_suite
from goldcall.train.examples import TrainingExample, build_training_examples, split_examples
from goldcall.train.folder import digest_of
from goldcall.train.job import (
    TrainingJob,
    TrainingOutcome,
    TrainingRecord,
    find_finished_outcome,
    is_main_process,
    read_training_record,
)
from goldcall.train.leaks import leaks
from goldcall.train.recipe import RECIPES, Recipe

from ..copyable import command_line
from .export import export
from .interrupts import INTERRUPTED, handling_stops
from .options import settings_from
from .output import progress_bar, say, say_json, warn


def run(options: dict[str, Any]) -> int:
    """The exit status."""
    base, out, recipe = options["base"], options["out"], _recipe(options)
    if not base and not options["export"]:
        raise click.UsageError("Give --base MODEL to train, or --export to write the examples.")
    if base and not all(map(find_spec, ("torch", "transformers", "peft", "accelerate"))):
        raise UserError(needs_extra("Training", "train"))
    if out.resolve() == Path(options["suite"]).resolve() and out.exists():
        raise UserError(f"--out {out} is the suite itself, which would then take our files for dialogues.")
    settings = _settings(options)
    settings = replace(settings, mode=options["mode"] or default_mode(settings))
    suite = open_suite(settings)
    if (
        suite.clock and (stored := read_training_record(out)) and stored.clock
    ):  # or its prompts would differ by the minute
        suite = open_suite(replace(settings, clock=stored.clock))
    examples = build_training_examples(suite, make_format(settings, suite), settings.mode)
    warnings = list(leaks(settings, suite))
    for warning in warnings:
        _note(f"Warning: {warning}")
    if not base:
        files = _export(options, examples, recipe)
        if options["as_json"]:
            say_json({"exported": files, "warnings": warnings})
        return 0
    job = TrainingJob(
        base=_base(base),
        format=settings.format,
        examples=settings.examples,
        mode=settings.mode,
        search=settings.search,
        recipe=recipe,
        digest=digest_of(examples),
    )
    training = TrainingRecord(suite=settings.suite, clock=suite.clock, job=job, warnings=warnings)
    if outcome := find_finished_outcome(out, job):
        _note(f"{out} is trained already.")
    if is_main_process():
        _export(options, examples, recipe)
    outcome = outcome or _tune(training, examples, options)
    if not outcome:
        _note(f"Stopped. The same command resumes from the last checkpoint in {out}.")
        return INTERRUPTED
    if is_main_process():
        _report(replace(training, outcome=outcome), outcome, out, options["as_json"])
    return 0


def _recipe(options: dict[str, Any]) -> Recipe:
    if options["epochs"] and options["max_steps"]:
        raise click.UsageError("Give --epochs or --max-steps, not both.")
    given = {key: options[key] for key in Recipe.__struct_fields__ if options[key] is not None}
    recipe = replace(RECIPES[options["recipe"]], **given)
    if options["rank"] and recipe.tuning == "full":
        raise click.UsageError("--rank is for --tuning lora or qlora.")
    return recipe


def _settings(options: dict[str, Any]) -> Settings:
    """--max-steps and --seed mean other things to a run."""
    return settings_from({key: value for key, value in options.items() if key not in Recipe.__struct_fields__})


def _base(name: str) -> str:
    """It may be named as --model names it."""
    if not Path(name).exists():
        name = LocalModel.DEFAULT if name == "local" else name.removeprefix("local/")
    path = Path(name).expanduser()
    if name.lower().endswith(".gguf") or path.is_file():
        raise UserError(
            f"{name} cannot be tuned. --base takes a repository or folder with config.json and safetensors."
        )
    return str(path.resolve()) if path.exists() else name


def _export(options: dict[str, Any], examples: list[TrainingExample], recipe: Recipe) -> dict[str, int]:
    files = {}
    for style in dict.fromkeys(options["export"]):
        for path, rows in export(style, options["out"], *split_examples(examples, recipe.held_out, recipe.seed)):
            files[str(path)] = rows
            (warn if options["as_json"] else say)(f"Wrote {rows:,} examples to {path}")
    return files


def _tune(training: TrainingRecord, examples: list[TrainingExample], options: dict[str, Any]) -> TrainingOutcome | None:
    try:
        _note("Loading torch")
        from goldcall.train.tuning import Conduct, tune

        with _stopping() as stopped, progress_bar() if is_main_process() else nullcontext(lambda *_: None) as progress:
            chosen = {key: options[key] for key in ("precision", "micro_batch", "save_steps")}
            conduct = Conduct(**chosen, progress=progress, note=_note, stopped=stopped)
            return tune(training, examples, options["out"], conduct)
    except KeyboardInterrupt:
        return None


@contextmanager
def _stopping() -> Iterator[Callable[[], bool]]:
    """A first Ctrl-C or SIGTERM lets the step end. Several processes stop at once: one that saved alone would hang."""
    asked = threading.Event()

    def handle(*_: object) -> None:
        if asked.is_set() or os.environ.get("WORLD_SIZE", "1") != "1":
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
    say(f"  {command_line('goldcall', '--batch', '--model', f'local/{out}', *prompts)}")
