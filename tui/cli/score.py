"""`goldcall score`: scoring predictions that are in a benchmark's own file format."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from goldcall.dialogues import FileError, Progress
from goldcall.settings import RunOptions, Settings

from .console import echo_json, echo_summary, warn
from .jobs import JobWatcher, describe_incomplete
from .options import COMPLETERS, JSON, PATH, RULES, Command, Flag, OneOf, run_flag, run_flags, suite_flags, typed_params

_TOOLBENCH = "stabletoolbench"
_NOT_FOR_TOOLBENCH = ("rules", "syntax", "by_row", "level", "groups", "search", "search_model", "apis")
_JUDGE_REQUEST_FLAGS = [
    run_flag("api_base", "--judge-api-base", help="The judge's server."),
    *run_flags("concurrency", "timeout", "retries"),
    run_flag("max_cost", help="Stop once this command has spent so much."),
    run_flag("judge_price", help="US dollars for a million tokens."),
]
_JUDGE_FLAGS = [
    run_flag("rounds", help="Default 3, or as many as the labels have."),
    run_flag(
        "reference",
        metavar="PATH|NAME",
        shell_complete=COMPLETERS["file"],
        help="Answers to compare with, or a side of preference labels.",
    ),
    run_flag("seed", help="Chooses the order of a comparison; default 0."),
    run_flag("judge", help="The model that grades answer files."),
    *_JUDGE_REQUEST_FLAGS,
]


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
            help="How the predictions' text writes calls. Default: bracket; for bfcl, paper, its list of Python calls. "
            "With native, for bfcl, text is never a call.",
        ),
        Flag("--each", "by_row", is_flag=True, help="Score each row by itself, and print one JSON line for it."),
        JSON,
    ],
    sections={"Only for stabletoolbench": _JUDGE_FLAGS},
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
    toolbench = options["suite"] == _TOOLBENCH
    for param in typed_params(ctx, ctx.command.params):
        if param.name in _NOT_FOR_TOOLBENCH if toolbench else param in _JUDGE_FLAGS:
            raise click.UsageError(f"Scoring {options['suite']} has no use for {param.opts[0]}.")
    if toolbench:
        _score_toolbench(files, options)
    else:
        _score_files(files, options)


def _score_files(files: Sequence[Path], options: Mapping[str, Any]) -> None:
    from goldcall.reports.files import read_files

    predictions = read_files(files, Settings.from_options(options), options["rules"], options["syntax"])
    for warning in predictions.warnings:
        warn(f"Warning: {warning}")
    if options["by_row"]:
        for line in predictions.each():
            echo_json(line)
        return
    summary = predictions.summary()
    if summary.steps.missing:
        warn(f"Warning: {summary.steps.missing} steps are missing from the predictions, and count as wrong.")
    echo_summary(summary, options["as_json"])


def _score_toolbench(files: Sequence[Path], options: Mapping[str, Any]) -> None:
    from goldcall.store import data_folder
    from goldcall.suites.stabletoolbench import data as stb
    from goldcall.suites.stabletoolbench.files import Files
    from goldcall.suites.stabletoolbench.grading import Grading

    if not options["judge"] and (
        idle := [flag for flag in _JUDGE_REQUEST_FLAGS if options[str(flag.name)] is not None]
    ):
        raise click.UsageError(f"{idle[0].opts[0]} needs a --judge.")
    chosen = {key: options[key] for key in ("judge", "api_base", "rounds", "reference", "seed") if options[key]}
    settings = Settings(suite=_TOOLBENCH).replace(**chosen)
    results = stb.read_results(files, None if settings.judge else chosen.get("reference"), settings.seed)
    folder = Path(options["data"] or data_folder(_TOOLBENCH))
    scored = Files(results, stb.read_queries(folder) if options["data"] or folder.is_dir() else (), settings)
    if not settings.judge:
        echo_summary(scored.summary(), options["as_json"])
        return
    reference = None
    if path := chosen.get("reference"):
        reference = stb.read_results([Path(path)], seed=settings.seed).solutions
        if not reference:
            raise FileError(path, "a reference must hold answers, raw or converted")
    grading = Grading(results.solutions, reference, settings, RunOptions.from_options(options))

    async def grade(show: Progress) -> None:
        await grading.run(lambda: show("Judging", len(grading.graded.findings), len(results.solutions)))

    note = "The judgements so far are kept, and the same command goes on from them."
    watcher = JobWatcher(stop=grading.pool.stop, closing_note=lambda: note)
    watcher.run(grade)
    echo_summary(summary := scored.summary(grading.graded), options["as_json"])
    if not summary.complete:
        what = f"{summary.steps.errored} queries are not judged"
        watcher.exit_incomplete(describe_incomplete(what, grading.pool.brake.reason, grading.error))
