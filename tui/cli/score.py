"""`goldcall score`."""

from pathlib import Path
from typing import Any

import click

from . import score_toolbench
from .kinds import Command, OneOf, Option, typed
from .options import (
    JSON,
    RULES,
    settings_from,
    suite_options,
)
from .output import say_json, warn
from .summary import say_summary

_NOT_FOR_TOOLBENCH = ("rules", "syntax", "each", "level", "group", "search", "search_model", "apis")


@click.command(
    cls=Command,
    params=[
        click.Argument(["files"], nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE..."),
        *suite_options(default="api-bank"),
        Option("--rules", type=RULES, help="Default: both; with --each, corrected."),
        Option(
            "--format",
            "syntax",
            type=OneOf("bracket", "react", "json", "paper", "native"),
            help="How the predictions' text writes calls. Default: bracket; for bfcl, paper, its list of Python calls. "
            "With native, for bfcl, text is never a call.",
        ),
        Option("--each", is_flag=True, help="Judge each row alone, and print one JSON line for it."),
        JSON,
    ],
    sections={"Only for stabletoolbench": score_toolbench.OPTIONS},
    examples=[
        "goldcall score predictions.jsonl --suite api-bank --level 1",
        "goldcall score result/my_model --suite bfcl",
        "goldcall score pass_rate_results/my_model --suite stabletoolbench",
        "goldcall score answer/my_model --suite stabletoolbench --judge openai/gpt-4o --reference answer/other_model",
    ],
)
@click.pass_context
def score(ctx: click.Context, /, files: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Judge predictions stored in a benchmark's own file format."""
    toolbench = options["suite"] == score_toolbench.NAME
    for each in typed(ctx, ctx.command.params):
        if each.name in _NOT_FOR_TOOLBENCH if toolbench else each in score_toolbench.OPTIONS:
            raise click.UsageError(f"Scoring {options['suite']} has no use for {each.opts[0]}.")
    if toolbench:
        ctx.exit(score_toolbench.run(files, options, as_json))
    _score_files(files, as_json, **options)


def _score_files(
    files: tuple[Path, ...], as_json: bool, rules: str | None, syntax: str | None, each: bool, **options: Any
) -> None:
    from goldcall.reports.files import read_files

    predictions = read_files(files, settings_from(options), rules, syntax)
    for warning in predictions.warnings:
        warn(f"Warning: {warning}")
    if each:
        for line in predictions.each():
            say_json(line)
        return
    summary = predictions.summary()
    if summary.steps.missing:
        warn(f"Warning: {summary.steps.missing} steps are missing from the predictions, and count as wrong.")
    say_summary(summary, as_json)
