"""Stored runs, and starting a new one."""

import asyncio
import dataclasses

from msgspec.structs import replace

from goldcall.dialogues import UserError
from goldcall.options import Trait
from goldcall.runs import new_name
from goldcall.settings import option_names
from goldcall.store import list_runs
from goldcall.suites import Suite

from ..bench.browser import Browser
from ..bench.front import Choice
from ..bench.workbench import Workbench
from ..loading import loading
from .command import Command, chosen


def _run_choices(bench: Workbench) -> list[Choice]:
    def detail(settings: dict[str, str]) -> str:
        return " · ".join(settings[key] for key in ("suite", "model", "format", "mode"))

    runs = (run for run in reversed(list_runs()) if run["run"] != bench.session.name)
    return [Choice(run["run"], detail(run["settings"]), keywords=run["kind"]) for run in runs]


async def open_run(bench: Workbench, name: str) -> Browser:
    """Browse a run, with its model and format at hand to carry on live."""
    browser = await asyncio.to_thread(Browser, name, bench.data)
    await bench.move_to(browser.settings, browser.suite, browser.header.template)
    bench.browser = browser
    if addresses := dict.fromkeys(filter(None, map(browser.settings.to_flat().get, option_names(Trait.ADDRESS)))):
        bench.front.tell(f"Further steps would go, with your keys, to the run's server: {', '.join(addresses)}")
    return browser


async def runs(bench: Workbench, argument: str) -> None:
    if name := await chosen(bench, "Stored runs", _run_choices(bench), argument):
        await browse(bench, name)


async def browse(bench: Workbench, name: str) -> None:
    browser = await open_run(bench, name)
    wrong = _failures(browser)
    if browser.steps:
        _jump(bench, browser, wrong[0] if wrong else 0)
    count = f"{len(wrong):,} of its {len(browser.steps):,} steps are wrong"
    bench.front.tell(
        f"Opened {name}: {count}. /failure goes to the next, and /steps lists all. {browser.note}".rstrip()
    )


def _browser(bench: Workbench) -> Browser:
    if bench.browser is None:
        raise UserError("No stored run is open. /runs opens one.")
    return bench.browser


def _failures(browser: Browser) -> list[int]:
    return [place for place in range(len(browser.steps)) if browser.glance(place).status == "wrong"]


def _jump(bench: Workbench, browser: Browser, place: int) -> None:
    key, index = browser.steps[place]
    browser.place = place
    bench.go(browser.line(key), index)


async def _failure(bench: Workbench, direction: int) -> None:
    browser = _browser(bench)
    wrong = _failures(browser)
    place = next((each for each in wrong[::direction] if (each - browser.place) * direction > 0), None)
    if place is None:
        raise UserError(f"The run has no {'later' if direction > 0 else 'earlier'} failure.")
    await bench.stop()
    _jump(bench, browser, place)
    bench.front.tell(f"Failure {wrong.index(place) + 1:,} of {len(wrong):,}. /retry asks again; /fork carries on.")


async def steps(bench: Workbench, argument: str) -> None:
    browser = _browser(bench)
    places, choices = {}, []
    for place in range(len(browser.steps)):
        glance, label = browser.glance(place), browser.label(place)
        places[label] = place
        detail = f"{glance.error_class or ''} {glance.reason if bench.show_gold else ''}"
        choices.append(Choice(label, detail.strip(), glance.status))
    if label_chosen := await chosen(bench, f"Steps of {browser.name}", choices, argument):
        await bench.stop()
        _jump(bench, browser, places[label_chosen])


def _lent(suite: Suite) -> Suite:
    """A batch closes its suite, but the shell's MCP server must stay up: it may hold the open episode's state."""
    toolsets = {
        name: dataclasses.replace(toolset, source=dataclasses.replace(toolset.source, close=None))
        for name, toolset in suite.toolsets.items()
        if toolset.source and toolset.source.close
    }
    return dataclasses.replace(suite, toolsets={**suite.toolsets, **toolsets}) if toolsets else suite


async def batch(bench: Workbench, name: str) -> None:
    from goldcall.batch.runner import Batch

    if bench.batch:
        raise UserError(f"The batch {bench.batch.name} is still running. /stop ends it.")
    settings = replace(bench.settings, repeats=1)
    if bench.live_calls and settings.mode == "free":
        warning = "It makes every call that the model asks for, and rolls back those that have an inverse."
        answer = "yes" if bench.live_calls.allowed else await bench.front.consent("Make live calls?", warning)
        if answer not in ("yes", "all"):
            raise UserError("No batch was started. After /mode teacher, it would make no live call.")
        await bench.stop()
        if rolled := await bench.live_calls.clear():
            bench.front.tell(rolled)
        settings = replace(settings, allow_live=True)
    name = name or new_name(settings.suite, settings.model)
    bench.batch = running = Batch(name, settings, suite=_lent(bench.suite))
    scripted = " (scripted)" * (settings.model == "gold")

    def changed() -> None:
        (done, total), accuracy, cost = running.tally.progress, running.tally.accuracy, running.tally.usage.cost
        score = "" if accuracy is None else f" · {accuracy:.1%}{scripted}"
        errors = f" · {len(running.failures)} unanswered" if running.failures else ""
        bench.front.progress(f"Batch {done}/{total}{score}{errors}{f' · ${cost:.2f}' if cost else ''}", done, total)

    try:
        summary = await running.run(changed, loading(bench.front.progress))
    finally:
        bench.batch = None
        bench.front.progress("")
    headline = summary.headline
    score = "no score" if headline else f"scored by group{scripted}"
    if headline and headline.n:
        unit = "calls" if headline.metric == "accuracy" else "marks" if bench.suite.dialogues[0].calls else "queries"
        unit = unit if bench.suite.overall else "entries"
        judged = f", judged by {summary.judge}" * bool(summary.judge)
        score = f"{headline.metric} {headline.value:.1%} on {headline.n} {unit}{scripted}{judged}"
    ending = f"/runs {name} opens it" if summary.complete else f"It is incomplete: /batch {name} resumes it"
    left = "".join(f" Not rolled back: {each}" for each in running.left_standing)
    bench.front.tell(f"Batch, {settings.mode} mode: {score}. {ending}.{left}", error=not summary.complete)


COMMANDS = (
    Command("runs", runs, "Open a stored run", "[NAME]", choices=_run_choices),
    Command("failure", lambda bench, _: _failure(bench, 1), "Go to the open run's next wrong step", key="f8"),
    Command("back", lambda bench, _: _failure(bench, -1), "Go to the open run's previous wrong step", key="f7"),
    Command("steps", steps, "List the open run's steps, and go to one", "[WORDS]", "f9"),
    Command("batch", batch, "Run all the dialogues with these settings, and watch", "[NAME]"),
)
