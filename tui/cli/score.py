"""The commands that score what a model did elsewhere: `score` for prediction files, and `import` for traces."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldcall.dialogues import UserError
from goldcall.settings import RunOptions, Settings, run_fields
from goldcall.suites import benchmarks

from .console import echo_json, echo_summary, warn
from .jobs import JobWatcher, describe_incomplete
from .options import (
    ALL,
    JSON,
    PATH,
    RULES,
    Command,
    Flag,
    OneOf,
    build_flag,
    run_flag,
    run_flags,
    suite_flags,
    typed_params,
)

if TYPE_CHECKING:
    from goldcall.predictions import Predictions

_ALWAYS_USED = ("files", "suite", "data", "as_json", "show_all")
_MAX_WARNINGS = 10
_JUDGE_REQUEST_FLAGS = [
    run_flag("api_base", "--judge-api-base", help="The judge's server."),
    *run_flags("concurrency", "timeout", "retries", "transport"),
    run_flag("max_cost", help="Stop once this command has spent so much."),
    run_flag("judge_price", help="US dollars for a million tokens."),
]


def _benchmark_sections() -> dict[str, list[Flag]]:
    """The flags that only some benchmarks take, and the judge's, by their section of `--help`."""
    sections: dict[str, list[Flag]] = {}
    for benchmark in benchmarks().values():
        for name, changes in benchmark.score_options.items():
            flag = build_flag(replace(run_fields()[name], **changes))
            sections.setdefault(f"Only for {benchmark.name}", []).append(flag)
    judge_flags = [
        run_flag("judge", help="The model that settles uncertain free text, or grades answer files."),
        *_JUDGE_REQUEST_FLAGS,
    ]
    return sections | {"With a judge": judge_flags}


@click.command(
    cls=Command,
    params=[
        click.Argument(["files"], nargs=-1, required=True, type=PATH, metavar="FILE..."),
        *suite_flags(default="api-bank"),
        Flag("--rules", type=RULES, help="Default: both; with --each, corrected."),
        Flag(
            "--format",
            "syntax",
            type=OneOf("bracket", "react", "json", "paper", "native"),
            help="How the predictions' text writes calls. Default: bracket; for bfcl, paper, its list of Python calls, "
            "or the model's own syntax if most are in that. With native, for bfcl, text is never a call.",
        ),
        Flag("--each", "by_row", is_flag=True, help="Score each row by itself, and print one JSON line for it."),
        ALL,
        JSON,
    ],
    sections=_benchmark_sections(),
    examples=[
        "goldcall score predictions.jsonl --suite api-bank --level 1",
        "goldcall score result/my_model --suite bfcl",
        "goldcall score pass_rate_results/my_model --suite stabletoolbench",
        "goldcall score answer/my_model --suite stabletoolbench --judge openai/gpt-4o --reference answer/other_model",
    ],
)
@click.pass_context
def score(ctx: click.Context, /, files: tuple[Path, ...], **options: Any) -> None:
    """Score predictions stored in a benchmark's own file format."""
    benchmark = benchmarks().get(options["suite"])
    if benchmark is None or benchmark.read_predictions is None:
        names = ", ".join(name for name, benchmark in benchmarks().items() if benchmark.read_predictions)
        raise UserError(f"{options['suite']} has no prediction file format; `score` takes {names}.")
    _refuse_unused_flags(ctx, (*benchmark.score_flags, *benchmark.score_options), options)
    settings = Settings.from_options(options)
    predictions = benchmark.read_predictions(files, settings, options["rules"], options["syntax"])
    for warning in predictions.warnings:
        warn(f"Warning: {warning}")
    if predictions.misread and not options["by_row"] and not options["syntax"]:
        raise UserError(
            "No call could be read where one is due, so a score would mislead. "
            "Name the rows' syntax with --format; a file is then scored whatever it holds."
        )
    if predictions.judge_tasks is not None:
        _run_judge(predictions, settings, options)
    else:
        _echo_scores(predictions, options)


def _echo_scores(predictions: "Predictions", options: Mapping[str, Any]) -> None:
    if options["by_row"]:
        for row in predictions.rows():
            echo_json(row)
        return
    summary = predictions.summary()
    if summary.steps.missing:
        warn(f"Warning: {summary.steps.missing} steps are missing from the predictions, and count as wrong.")
    echo_summary(summary, options["as_json"], options["show_all"], hint="--all adds every metric of every group.")


def _refuse_unused_flags(ctx: click.Context, score_flags: tuple[str, ...], options: Mapping[str, Any]) -> None:
    request_flags = _JUDGE_REQUEST_FLAGS if "judge" in score_flags else []
    for param in typed_params(ctx, ctx.command.params):
        if param.name not in (*_ALWAYS_USED, *score_flags) and param not in request_flags:
            raise click.UsageError(f"Scoring {options['suite']} has no use for {param.opts[0]}.")
    for flag in request_flags:
        if not options["judge"] and options[str(flag.name)] is not None:
            raise click.UsageError(f"{flag.opts[0]} needs a --judge.")


def _run_judge(predictions: "Predictions", settings: Settings, options: Mapping[str, Any]) -> None:
    from goldcall.runs.judge_job import JudgeJob

    job = JudgeJob(predictions, settings, RunOptions.from_options(options))
    note = "The judgements so far are kept, and the same command goes on from them."
    watcher = JobWatcher(stop=job.client.stop, closing_note=lambda: note)
    watcher.run(job.run)
    _echo_scores(replace(predictions, summary=job.summary), options)
    if job.unfinished:
        what = f"{job.unfinished} queries are not judged"
        watcher.exit_incomplete(describe_incomplete(what, job.client.stop_reason, job.error))


@click.command(
    "import",
    cls=Command,
    params=[
        click.Argument(["files"], nargs=-1, required=True, type=PATH, metavar="FILE..."),
        Flag("--run", metavar="NAME", required=True, help="The name of the run."),
        run_flag("suite", help="Score each conversation against the dialogue with its id or its first user message."),
        *run_flags("apis", "data", "groups"),
        ALL,
        JSON,
    ],
    examples=[
        "goldcall import spans.jsonl --run monday  # then: goldcall --open monday",
        "goldcall import spans.jsonl --run monday --suite tests/dialogues --apis tools.json",
    ],
)
def import_files(files: tuple[Path, ...], run: str, as_json: bool, show_all: bool, **options: Any) -> None:
    """Turn traces or chat logs into a run, to open or to score.

    No model is asked, and each call keeps the result that was recorded.
    """
    import asyncio

    from goldcall.runs.importing import find_benchmark, import_recordings, read_recordings

    options["suite"] = options["suite"] or find_benchmark(files[0], Settings.from_options(options))
    settings = Settings.from_options(options)
    recordings, warnings = read_recordings(files, settings)
    for warning in warnings[:_MAX_WARNINGS]:
        warn(f"Warning: {warning}")
    if len(warnings) > _MAX_WARNINGS:
        warn(f"There are {len(warnings) - _MAX_WARNINGS:,} more warnings.")
    summary = asyncio.run(import_recordings(run, recordings, files, settings, has_suite=bool(options["suite"])))
    echo_summary(summary, as_json, show_all)
