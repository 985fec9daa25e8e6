"""`goldcall score`."""

from pathlib import Path
from typing import Any

import click

from goldcall.dialogues import UserError

from .options import json_option, settings_from, suite_options
from .output import say_json, warn
from .summary import say_summary


@click.command(epilog="Example: goldcall score predictions.jsonl --suite api-bank --level 1")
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
@json_option
def score(files: tuple[Path, ...], rules: str | None, syntax: str, each: bool, as_json: bool, **options: Any) -> None:
    """Judge predictions stored in the benchmark's own file format."""
    from goldcall.suites import open_suite
    from goldcall.suites.api_bank import ApiBank, judge_alone, read_predictions, summarise

    if options["search"] == "off":
        raise UserError("Prediction files number their steps with the searches in, so --search cannot be off.")
    if rules == "original" and syntax != "bracket":
        raise UserError("The original rules read only bracket calls.")
    suite = open_suite(settings_from(options)) if options["suite"] == "api-bank" else None
    if not isinstance(suite, ApiBank):
        raise UserError(f"{options['suite']} has no prediction file format; `score` takes --suite api-bank.")
    predictions = [prediction for path in files for prediction in read_predictions(path, suite)]
    if each:
        for prediction in predictions:
            verdict = judge_alone(prediction, suite, rules or "corrected", syntax)
            call = {"correct": verdict.status == "right", "error_class": verdict.error_class, "reason": verdict.reason}
            say_json(call if prediction.is_call else {"rouge_l": verdict.rouge_l})
        return
    both = ["corrected", "original"] if syntax == "bracket" else ["corrected"]
    summary = summarise(predictions, suite, [rules] if rules else both, syntax)
    if summary.steps.missing:
        warn(f"Warning: {summary.steps.missing} steps are missing from the predictions, and count as wrong.")
    say_summary(summary, as_json)
