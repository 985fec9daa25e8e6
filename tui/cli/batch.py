"""`goldcall --batch`."""

import shlex
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from goldcall.dialogues import Progress, UserError

from .options import POSITIVE, json_option, settings_from, together
from .output import progress_bar, warn
from .summary import say_summary

if TYPE_CHECKING:
    from goldcall.batch.runner import Batch
    from goldcall.reports.summary import Summary

OWN_OPTIONS = ("concurrency", "run", "fail_under", "as_json")
options = together(
    click.option("--concurrency", type=POSITIVE, default=8, metavar="N", help="Requests at once; default 8."),
    click.option("--run", metavar="NAME", help="The run's name. The same command again resumes it."),
    click.option("--fail-under", type=click.FloatRange(0, 1), metavar="X", help="Exit 1 if accuracy is below X."),
    json_option,
)


def run(given: Mapping[str, Any]) -> int:
    import asyncio

    from goldcall.batch.runner import Batch
    from goldcall.runs import new_name

    settings = settings_from({**given, "model": given["model"] or _default_model(given)})
    batch = Batch(given["run"] or new_name(settings.suite, settings.model), settings, given["concurrency"])
    try:
        with progress_bar() as show:
            summary = asyncio.run(_watch(batch, show))
    except KeyboardInterrupt:
        warn(f"Interrupted. {_how_to_resume(batch, given)}")
        return 130
    except UserError as error:
        raise UserError(f"{error} {_how_to_resume(batch, given)}" if batch.tally.answered else error) from None
    say_summary(summary, given["as_json"])
    if not summary.complete:
        warn(f"Incomplete: {summary.steps.errored} steps have no answer. The last error: {batch.failures[-1].error}")
        warn(_how_to_resume(batch, given))
        return 3
    accuracy = summary.headline.value if summary.headline else None
    if given["fail_under"] is not None and (accuracy is None or accuracy < given["fail_under"]):
        warn(f"Accuracy is {'unknown' if accuracy is None else accuracy}: below --fail-under {given['fail_under']}.")
        return 1
    return 0


def _default_model(given: Mapping[str, Any]) -> str:
    """A batch spends nobody's money unasked."""
    from goldcall.agent import usable_models

    if given["api_base"]:
        raise UserError("--api-base needs --model: the name that the server gives its model.")
    if offered := usable_models():
        raise UserError(f"Choose a --model. Your keys allow {', '.join(offered)}; local and gold need none.")
    return "local"


async def _watch(batch: "Batch", show: Progress) -> "Summary":
    from goldcall.agent import Streamed, Working

    unit = "steps" if batch.settings.mode == "teacher" else "dialogues"
    scripted = " (scripted)" if batch.settings.model == "gold" else ""

    def changed() -> None:
        done, total = batch.tally.progress
        accuracy = batch.tally.accuracy
        score = "" if accuracy is None else f", accuracy {accuracy:.1%}{scripted}"
        errors = f", {len(batch.failures)} without an answer" if batch.failures else ""
        show(f"{done}/{total} {unit}{score}{errors}", done, total)

    def loading(event: Streamed | Working) -> None:
        if isinstance(event, Working):
            show(event.what, event.done, event.total)

    return await batch.run(changed, loading)


def _how_to_resume(batch: "Batch", given: Mapping[str, Any]) -> str:
    from goldcall.agent import public_url

    words = [*sys.argv[1:], *([] if given["run"] else ["--run", batch.name])]
    if url := given["api_base"]:
        words = [word.replace(url, public_url(url)) for word in words]
    return f"{batch.tally.answered} answers are kept. To resume: {shlex.join(['goldcall', *words])}"
