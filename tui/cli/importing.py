"""`goldcall import`: recorded conversations become a run."""

import asyncio
from pathlib import Path
from typing import Any

import click

from goldcall.settings import Settings

from .console import echo_summary, warn
from .options import ALL, JSON, PATH, Command, Flag, run_flag, run_flags

_MAX_WARNINGS = 10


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
