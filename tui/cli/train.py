"""`goldcall train`."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec
from msgspec.structs import replace

from goldcall.dialogues import UserError, needs_extra
from goldcall.settings import Settings
from goldcall.train.recipes import RECIPES, Recipe

from ..copyable import command_line
from .interrupts import INTERRUPTED, handling_stops
from .options import POSITIVE, Number, json_option, settings_from, together
from .output import progress_bar, say, say_json, warn

if TYPE_CHECKING:
    from goldcall.train.examples import Example
    from goldcall.train.folder import Outcome, Training

_INSTALL = needs_extra("Training", "train")
_ABOVE_ZERO = Number(0, min_open=True)
_EXAMPLES = """\b
Examples:
  goldcall train my-dialogues --base HuggingFaceTB/SmolLM2-360M-Instruct --out tuned
  goldcall train my-dialogues --export openai --out examples
"""


@click.command(epilog=_EXAMPLES)
@click.argument("suite")
@click.option("--base", metavar="MODEL", help="The model to tune: a Hugging Face repository, or a folder.")
@click.option("--out", type=click.Path(path_type=Path), required=True, metavar="DIR", help="Where the result goes.")
@click.option(
    "--export",
    type=click.Choice(["openai", "sharegpt"], case_sensitive=False),
    multiple=True,
    help="Write the examples as JSON Lines. Without --base, nothing is trained.",
)
@together(
    click.option("--data", metavar="DIR", help="A benchmark's files. Default: where `data fetch` put them."),
    click.option("--apis", metavar="SOURCE", help="Your own APIs, as for a run."),
    click.option("--level", type=int, multiple=True, metavar="N", help="Only this level; may be repeated."),
    click.option("--group", multiple=True, metavar="NAME", help="Only this group; may be repeated."),
    click.option("--only", multiple=True, metavar="GLOB", help="Only dialogues whose id matches; may be repeated."),
    click.option("--limit", type=POSITIVE, metavar="N", help="A fixed, evenly spread sample of N dialogues."),
    click.option(
        "--search",
        type=click.Choice(["bm25", "embeddings", "off"], case_sensitive=False),
        help="off leaves the searches out, and hands the gold APIs over.",
    ),
    click.option("--format", metavar="NAME", help="react (the default), bracket, json, native, paper, or a file."),
    click.option("--examples", type=click.IntRange(min=0), metavar="N", help="Worked examples in a prompt; default 1."),
    click.option(
        "--mode",
        type=click.Choice(["teacher", "free"], case_sensitive=False),
        help="Whose prompts to learn. Default: the suite's own protocol, as with --batch.",
    ),
    click.option(
        "--held-out", type=Number(0, 1, max_open=True), metavar="SHARE", help="Of the dialogues; default 0.05."
    ),
)
@together(
    click.option(
        "--recipe",
        type=click.Choice([*RECIPES], case_sensitive=False),
        default="default",
        help="lynx is API-Bank's: all weights, 3 epochs, batch 256, rate 2e-5. Other options override it.",
    ),
    click.option("--tuning", type=click.Choice(["lora", "qlora", "full"], case_sensitive=False), help="Default lora."),
    click.option("--epochs", type=_ABOVE_ZERO, metavar="N", help="Default 3."),
    click.option("--max-steps", type=POSITIVE, metavar="N", help="This many updates, in place of --epochs."),
    click.option("--batch-size", type=POSITIVE, metavar="N", help="Examples for an update, on all devices; default 8."),
    click.option("--learning-rate", type=_ABOVE_ZERO, metavar="RATE", help="Default 2e-4, or 2e-5 for full."),
    click.option("--rank", type=POSITIVE, metavar="N", help="LoRA's; default 16."),
    click.option("--max-length", type=POSITIVE, metavar="TOKENS", help="Leave longer examples out; default 4096."),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="Default 0."),
    click.option("--precision", type=click.Choice(["bf16", "fp16", "fp32"]), help="Default: what suits the device."),
    click.option("--micro-batch", type=POSITIVE, metavar="N", help="Examples at once; default 4 on a GPU, else 1."),
    click.option("--save-steps", type=POSITIVE, metavar="N", help="Steps between checkpoints. Default: a tenth."),
)
@json_option
@click.pass_context
def train(ctx: click.Context, /, **options: Any) -> None:
    """Fine-tune a model on a suite's gold turns. DIR then runs as --model local/DIR.

    SUITE is a suite's name, or the path of dialogues. The same command again resumes.
    """
    from goldcall.agents import make_format
    from goldcall.suites import default_mode, open_suite
    from goldcall.train.examples import examples_of
    from goldcall.train.folder import Job, Training, digest_of, earlier_outcome, read_training
    from goldcall.train.leaks import leaks

    base, out, recipe = options["base"], options["out"], _recipe(options)
    if not base and not options["export"]:
        raise click.UsageError("Give --base MODEL to train, or --export to write the examples.")
    if base and not all(map(find_spec, ("torch", "transformers", "peft", "accelerate"))):
        raise UserError(_INSTALL)
    if out.resolve() == Path(options["suite"]).resolve() and out.exists():
        raise UserError(f"--out {out} is the suite itself, which would then take our files for dialogues.")
    settings = _settings(options)
    settings = replace(settings, mode=options["mode"] or default_mode(settings))
    suite = open_suite(settings)
    if suite.clock and (stored := read_training(out)) and stored.clock:  # or its prompts would differ by the minute
        suite = open_suite(replace(settings, clock=stored.clock))
    examples = examples_of(suite, make_format(settings, suite), settings.mode)
    warnings = list(leaks(settings, suite))
    for warning in warnings:
        _note(f"Warning: {warning}")
    if not base:
        files = _export(options, examples, recipe)
        if options["as_json"]:
            say_json({"exported": files, "warnings": warnings})
        return
    job = Job(
        base=_base(base),
        format=settings.format,
        examples=settings.examples,
        mode=settings.mode,
        search=settings.search,
        recipe=recipe,
        digest=digest_of(examples),
    )
    training = Training(suite=settings.suite, clock=suite.clock, job=job, warnings=warnings)
    if outcome := earlier_outcome(out, job):
        _note(f"{out} is trained already.")
    if _is_main():
        _export(options, examples, recipe)
    outcome = outcome or _tune(ctx, training, examples, options)
    if _is_main():
        _report(replace(training, outcome=outcome), outcome, out, options["as_json"])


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
    from goldcall.agent import LocalModel

    if not Path(name).exists():
        name = LocalModel.DEFAULT if name == "local" else name.removeprefix("local/")
    path = Path(name).expanduser()
    if name.lower().endswith(".gguf") or path.is_file():
        raise UserError(
            f"{name} cannot be tuned. --base takes a repository or folder with config.json and safetensors."
        )
    return str(path.resolve()) if path.exists() else name


def _export(options: dict[str, Any], examples: "list[Example]", recipe: Recipe) -> dict[str, int]:
    from goldcall.train.examples import split
    from goldcall.train.exports import export

    files = {}
    for style in dict.fromkeys(options["export"]):
        for path, rows in export(style, options["out"], *split(examples, recipe.held_out, recipe.seed)):
            files[str(path)] = rows
            (warn if options["as_json"] else say)(f"Wrote {rows:,} examples to {path}")
    return files


def _tune(ctx: click.Context, training: "Training", examples: "list[Example]", options: dict[str, Any]) -> "Outcome":

    outcome = None
    try:
        _note("Loading torch")
        from goldcall.train.tuning import Conduct, tune

        with _stopping() as stopped, progress_bar() if _is_main() else nullcontext(lambda *_: None) as progress:
            chosen = {key: options[key] for key in ("precision", "micro_batch", "save_steps")}
            conduct = Conduct(**chosen, progress=progress, note=_note, stopped=stopped)
            outcome = tune(training, examples, options["out"], conduct)
    except KeyboardInterrupt:
        pass
    if not outcome:
        _note(f"Stopped. The same command resumes from the last checkpoint in {options['out']}.")
        ctx.exit(INTERRUPTED)
    return outcome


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


def _is_main() -> bool:
    from goldcall.train.folder import is_main

    return is_main()


def _note(text: str) -> None:
    if _is_main():
        warn(text)


def _report(training: "Training", outcome: "Outcome", out: Path, as_json: bool) -> None:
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
