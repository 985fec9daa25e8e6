"""`goldcall train`: its options."""

from pathlib import Path
from typing import Any

import click

from goldcall.train.recipe import RECIPES

from .completion import FOLDERS, SUITES
from .kinds import POSITIVE, Command, Number, OneOf, Option
from .options import APIS, DATA, EXAMPLES, GROUPS, JSON, MODE, RETRIEVER, SAMPLE, folder_option, format_option

_ABOVE_ZERO = Number(0, min_open=True)


@click.command(
    cls=Command,
    params=[
        click.Argument(["suite"], shell_complete=SUITES),
        Option(
            "--base",
            metavar="MODEL",
            shell_complete=FOLDERS,
            help="The model to tune: a Hugging Face repository, or a folder.",
        ),
        folder_option("--out", type=click.Path(path_type=Path), required=True, help="Where the result goes."),
        Option(
            "--export",
            type=OneOf("openai", "sharegpt"),
            multiple=True,
            help="Write the examples as JSON Lines. Without --base, nothing is trained.",
        ),
        JSON,
    ],
    sections={
        "The examples": [
            APIS,
            DATA,
            *GROUPS,
            *SAMPLE,
            Option("--search", type=RETRIEVER, help="off leaves the searches out, and hands the gold APIs over."),
            format_option(),
            EXAMPLES,
            Option(
                "--mode", type=MODE, help="Whose prompts to learn. Default: the suite's own protocol, as with --batch."
            ),
            Option(
                "--held-out", type=Number(0, 1, max_open=True), metavar="SHARE", help="Of the dialogues; default 0.05."
            ),
        ],
        "The tuning": [
            Option(
                "--recipe",
                type=OneOf(*RECIPES),
                default="default",
                help="lynx is API-Bank's: all weights, 3 epochs, batch 256, rate 2e-5. Other options override it.",
            ),
            Option("--tuning", type=OneOf("lora", "qlora", "full"), help="Default lora."),
            Option("--epochs", type=_ABOVE_ZERO, metavar="N", help="Default 3."),
            Option("--max-steps", type=POSITIVE, metavar="N", help="This many updates, in place of --epochs."),
            Option(
                "--batch-size", type=POSITIVE, metavar="N", help="Examples for an update, on all devices; default 8."
            ),
            Option("--learning-rate", type=_ABOVE_ZERO, metavar="RATE", help="Default 2e-4, or 2e-5 for full."),
            Option("--rank", type=POSITIVE, metavar="N", help="LoRA's; default 16."),
            Option("--max-length", type=POSITIVE, metavar="TOKENS", help="Leave longer examples out; default 4096."),
            Option("--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="Default 0."),
            Option("--precision", type=OneOf("bf16", "fp16", "fp32"), help="Default: what suits the device."),
            Option("--micro-batch", type=POSITIVE, metavar="N", help="Examples at once; default 4 on a GPU, else 1."),
            Option("--save-steps", type=POSITIVE, metavar="N", help="Steps between checkpoints. Default: a tenth."),
        ],
    },
    examples=[
        "goldcall train my-dialogues --base HuggingFaceTB/SmolLM2-360M-Instruct --out tuned",
        "goldcall train my-dialogues --export openai --out examples",
    ],
)
@click.pass_context
def train(ctx: click.Context, /, **options: Any) -> None:
    """Fine-tune a model on a suite's gold turns. DIR then runs as --model local/DIR.

    SUITE is a suite's name, or the path of dialogues. The same command again resumes.
    """
    from .training import run

    ctx.exit(run(options))
