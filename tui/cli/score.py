"""`goldcall score`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from goldcall.dialogues import UserError

from . import score_toolbench
from .options import json_option, settings_from, suite_options
from .output import say_json, warn
from .summary import say_summary

_EXAMPLES = """\b
Examples:
  goldcall score predictions.jsonl --suite api-bank --level 1
  goldcall score pass_rate_results/my_model --suite stabletoolbench
  goldcall score answer/my_model --suite stabletoolbench --judge openai/gpt-4o --reference answer/other_model
"""
_API_BANKS = ("rules", "syntax", "each", "level", "group", "search", "search_model", "offer")


@click.command(epilog=_EXAMPLES)
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE...")
@suite_options(default="api-bank")
@click.option("--rules", type=click.Choice(["corrected", "original"]), help="Default: both; with --each, corrected.")
@click.option(
    "--format",
    "syntax",
    type=click.Choice(["bracket", "react", "json"]),
    default="bracket",
    help="How the predictions write calls; default bracket.",
)
@click.option("--each", is_flag=True, help="Judge each row alone, and print one JSON line for it.")
@score_toolbench.options
@json_option
@click.pass_context
def score(ctx: click.Context, /, files: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Judge predictions stored in the benchmark's own file format."""
    toolbench = options["suite"] == score_toolbench.NAME
    for each in ctx.command.params:
        typed = ctx.get_parameter_source(str(each.name)) is ParameterSource.COMMANDLINE
        if typed and each.name in (_API_BANKS if toolbench else score_toolbench.OWN_OPTIONS):
            raise click.UsageError(f"Scoring {options['suite']} has no use for {each.opts[0]}.")
    if toolbench:
        ctx.exit(score_toolbench.run(files, options, as_json))
    _score_api_bank(files, as_json, **options)


def _score_api_bank(
    files: tuple[Path, ...], as_json: bool, rules: str | None, syntax: str, each: bool, **options: Any
) -> None:
    from goldcall.suites import open_suite
    from goldcall.suites.api_bank import ApiBank, judge_alone, read_predictions, summarise

    if options["search"] == "off":
        raise UserError("Prediction files number their steps with the searches in, so --search cannot be off.")
    if rules == "original" and syntax != "bracket":
        raise UserError("The original rules read only bracket calls.")
    suite = open_suite(settings_from(options)) if options["suite"] == "api-bank" else None
    if not isinstance(suite, ApiBank):
        raise UserError(f"{options['suite']} has no prediction file format; `score` takes api-bank or stabletoolbench.")
    predictions = [prediction for path in files for prediction in read_predictions(path, suite)]
    if each:
        for prediction in predictions:
            verdict = judge_alone(prediction, suite, rules or "corrected", syntax)
            call = {"correct": verdict.status == "right", "error_class": verdict.error_class, "reason": verdict.reason}
            say_json(call if prediction.is_call else {"rouge_l": verdict.rouge_l})
        return
    both = ["corrected", "original"] if syntax == "bracket" else ["corrected"]
    asked = suite.groups if settings_from(options).groups else []
    summary = summarise(predictions, suite, [rules] if rules else both, syntax, asked)
    if summary.steps.missing:
        warn(f"Warning: {summary.steps.missing} steps are missing from the predictions, and count as wrong.")
    say_summary(summary, as_json)
