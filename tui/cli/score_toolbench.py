"""`goldcall score --suite stabletoolbench`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldcall.dialogues import FileError
from goldcall.settings import Settings
from goldcall.suites.stabletoolbench.options import ToolBenchOptions

from .completion import FILES, MODELS
from .kinds import POSITIVE, Number, Option, Prices
from .options import (
    PATIENCE,
    conduct_from,
)
from .output import progress_bar, warn
from .summary import say_summary

if TYPE_CHECKING:
    from goldcall.batch.grading import Grading
    from goldcall.suites.stabletoolbench import data as stb

NAME = "stabletoolbench"
_NEED_A_JUDGE = [
    Option("--api-base", "--judge-api-base", metavar="URL", help="The judge's server."),
    *PATIENCE,
    Option("--max-cost", type=Number(0), metavar="USD", help="Stop asking when this command has cost so much."),
    Option("--judge-price", type=Prices(), metavar="IN,OUT", help="US dollars for a million tokens."),
]
OPTIONS = [
    Option("--rounds", type=POSITIVE, metavar="N", help="Default 3, or as many as the labels have."),
    Option(
        "--reference",
        metavar="PATH|NAME",
        shell_complete=FILES,
        help="Answers to compare with, or a side of preference labels.",
    ),
    Option("--seed", type=int, metavar="N", help="Chooses the order of a comparison; default 0."),
    Option("--judge", metavar="MODEL", shell_complete=MODELS, help="The model that grades answer files."),
    *_NEED_A_JUDGE,
]
_RESUME = "The judgements so far are kept, and the same command goes on from them."


def run(files: Sequence[Path], given: Mapping[str, Any], as_json: bool) -> int:
    """The exit status."""
    from goldcall.store import data_folder
    from goldcall.suites.stabletoolbench import Files
    from goldcall.suites.stabletoolbench import data as stb

    if not given["judge"] and (idle := [each for each in _NEED_A_JUDGE if given[str(each.name)] is not None]):
        raise click.UsageError(f"{idle[0].opts[0]} needs a --judge.")
    chosen = {key: given[key] for key in ("judge", "api_base", "rounds", "reference", "seed") if given[key]}
    settings = Settings(suite=NAME).replace(**chosen)
    results = stb.read_results(
        files, None if settings.judge else settings.of(ToolBenchOptions).reference, settings.seed
    )
    folder = Path(given["data"] or data_folder(NAME))
    scored = Files(results, stb.read_queries(folder) if given["data"] or folder.is_dir() else (), settings)
    if not settings.judge:
        say_summary(scored.summary(), as_json)
        return 0
    grading = _grading(results, settings, given)
    if status := _interrupted(grading, len(results.solutions)):
        return status
    say_summary(summary := scored.summary(grading.graded), as_json)
    if not summary.complete:
        causes = (grading.pool.brake.reason, grading.error and f"The last error: {grading.error}")
        warn(" ".join(filter(None, (f"Incomplete: {summary.steps.errored} queries are not judged.", *causes))))
        warn(_RESUME)
    return 0 if summary.complete else 3


def _grading(results: "stb.Results", settings: Settings, given: Mapping[str, Any]) -> "Grading":
    from goldcall.batch.grading import Grading
    from goldcall.suites.stabletoolbench import data as stb

    reference = None
    if path := settings.of(ToolBenchOptions).reference:
        reference = stb.read_results([Path(path)], seed=settings.seed).solutions
        if not reference:
            raise FileError(path, "a reference must hold answers, raw or converted")
    return Grading(results.solutions, reference, settings, conduct_from(given, {"judge": given["judge_price"]}))


def _interrupted(grading: "Grading", total: int) -> int:
    """Run it, and give the exit status if a signal stopped it."""

    from .interrupts import INTERRUPTED, Interruption

    interruption = Interruption(grading.pool.stop, lambda: _RESUME)

    async def watch() -> None:
        with progress_bar() as show:
            await grading.run(lambda: show("Judging", len(grading.graded.findings), total))

    interruption.run(watch())
    if interruption.came:
        warn(interruption.last_words())
    return INTERRUPTED if interruption.came else 0
