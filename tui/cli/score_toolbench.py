"""`goldcall score --suite stabletoolbench`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldcall.dialogues import FileError
from goldcall.settings import Settings

from .batch import Prices
from .options import POSITIVE, Number, together
from .output import progress_bar, warn
from .summary import say_summary

if TYPE_CHECKING:
    from goldcall.batch.grading import Grading
    from goldcall.dialogues import stabletoolbench as stb

NAME = "stabletoolbench"
_NEED_A_JUDGE = ("api_base", "concurrency", "max_cost", "judge_price")
OWN_OPTIONS = ("judge", "rounds", "reference", "seed", *_NEED_A_JUDGE)
options = together(
    click.option("--judge", metavar="MODEL", help="StableToolBench: the model that grades answer files."),
    click.option("--api-base", "--judge-api-base", metavar="URL", help="The judge's server."),
    click.option("--rounds", type=POSITIVE, metavar="N", help="Default 3, or as many as the labels have."),
    click.option("--reference", metavar="PATH|NAME", help="Answers to compare with, or a side of preference labels."),
    click.option("--seed", type=int, metavar="N", help="Chooses the order of a comparison; default 0."),
    click.option("--concurrency", type=POSITIVE, metavar="N", help="Requests at once; default 8."),
    click.option("--max-cost", type=Number(0), metavar="USD", help="Stop asking when this command has cost so much."),
    click.option("--judge-price", type=Prices(), metavar="IN,OUT", help="US dollars for a million tokens."),
)
_GRACE = 15.0  # seconds
_RESUME = "The judgements so far are kept, and the same command goes on from them."


def run(files: Sequence[Path], given: Mapping[str, Any], as_json: bool) -> int:
    """The exit status."""
    from goldcall.dialogues import stabletoolbench as stb
    from goldcall.store import data_folder
    from goldcall.suites.stabletoolbench import Files

    if not given["judge"] and (idle := [key for key in _NEED_A_JUDGE if given[key] is not None]):
        raise click.UsageError(f"--{idle[0].replace('_', '-')} needs a --judge.")
    chosen = {key: given[key] for key in ("judge", "api_base", "rounds", "reference", "seed") if given[key]}
    settings = Settings(suite=NAME, **chosen)
    results = stb.read_results(files, None if settings.judge else settings.reference, settings.seed)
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
    from goldcall.agent import Price
    from goldcall.batch.conduct import Conduct
    from goldcall.batch.grading import Grading
    from goldcall.dialogues import stabletoolbench as stb

    reference = None
    if settings.reference:
        reference = stb.read_results([Path(settings.reference)], seed=settings.seed).solutions
        if not reference:
            raise FileError(settings.reference, "a reference must hold answers, raw or converted")
    prices = {"judge": Price(*given["judge_price"])} if given["judge_price"] else {}
    limits = {key: given[key] for key in ("concurrency", "max_cost") if given[key] is not None}
    return Grading(results.solutions, reference, settings, Conduct(role_prices=prices, **limits))


def _interrupted(grading: "Grading", total: int) -> int:
    """Run it, and give the exit status if a signal stopped it."""
    import asyncio

    from .interrupts import INTERRUPTED, interrupts

    signals: list[int] = []

    def stop() -> None:
        signals.append(INTERRUPTED)
        grading.pool.stop(_GRACE)

    async def watch() -> None:
        with interrupts(stop, lambda: f"Interrupted. {_RESUME}"), progress_bar() as show:
            await grading.run(lambda: show("Judging", len(grading.graded.findings), total))

    asyncio.run(watch())
    if signals:
        warn(f"Interrupted. {_RESUME}")
    return max(signals, default=0)
