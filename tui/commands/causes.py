"""Commands that lead from a run's score to its causes, to a trial of an edit, and to a paired comparison."""

import asyncio
import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from goldcall.dialogues import UserError
from goldcall.options import Trait
from goldcall.reports.display import format_count
from goldcall.settings import Settings, option_names
from goldcall.store import journal_path, list_runs, read_header

from ..cli.report_text import describe_run_score
from ..session.branches import Branch
from ..session.browser import RunBrowser, StepFilter
from ..session.drafts import apply_suggestion
from ..session.frontend import Choice
from ..session.overview import Overview, RunOverview, TrialOverview, list_causes, list_comparison, list_trial
from ..session.runs import open_stored_run, require_browser, visit_step, watch_batch
from ..session.session import BUSY, Session
from ..session.trials import Trial, run_trial
from ..views.text import changed_lines, format_short_model
from .table import is_number, resolve_choice


def run_choices(session: Session) -> list[Choice]:
    return [_run_choice(session, run) for run in reversed(list_runs()) if run["run"] != session.writer.name]


prove_choices = run_choices


def compare_choices(session: Session) -> list[Choice]:
    """The batches other than the open one."""
    return [choice for choice in run_choices(session) if choice.keywords == "batch" and not choice.current]


def _run_choice(session: Session, run: dict[str, Any]) -> Choice:
    settings = run["settings"]
    parts = [Path(settings["suite"]).name, format_short_model(settings["model"]), Path(settings["format"]).name]
    detail = " · ".join([describe_run_score(run["kind"], run["summary"] or {}), *parts, settings["mode"]])
    is_open = session.browser is not None and session.browser.run.name == run["run"]
    return Choice(run["run"], detail, keywords=run["kind"], current=is_open)


def _require_batch(session: Session) -> RunBrowser:
    browser = require_browser(session)
    if not browser.is_batch:
        raise UserError(f"{browser.run.name} was stepped by hand, so it has no score. /batch makes a run that has.")
    return browser


# Causes


async def do_causes(session: Session, argument: str) -> None:
    """On a screen the causes come at once, and the score follows."""
    overview = await _load_causes(session)
    session.overviews = [overview]
    _select(overview, argument)
    if not session.frontend.has_screens:
        await overview.browser.load_summary()
    session.frontend.show_overview(in_detail=is_number(argument))


async def _load_causes(session: Session) -> RunOverview:
    browser = _require_batch(session)
    if session.overviews and isinstance(session.overviews[0], RunOverview):
        return session.overviews[0]
    overview = await asyncio.to_thread(list_causes, browser)
    if session.browser is not browser:
        raise UserError("Another run has been opened meanwhile.")
    session.overviews.insert(0, overview)
    return overview


def _select(overview: Overview, argument: str) -> None:
    """A number selects a section, and other words are a filter."""
    if is_number(argument):
        if not 1 <= int(argument) <= len(overview.shown):
            raise UserError(f"The list has no number {argument}: it has {len(overview.shown)}.")
        overview.selected, overview.row = int(argument) - 1, 0
    elif argument or overview.query:
        overview.filter(argument)


async def do_overview(session: Session, argument: str) -> None:
    if not session.overviews:
        await do_causes(session, argument)
        return
    if argument or not session.frontend.has_screens:
        _select(session.overviews[-1], argument)
    session.frontend.show_overview(in_detail=is_number(argument))


def debug_choices(session: Session) -> list[Choice]:
    sections = session.overviews[-1].shown if session.overviews else []
    return [Choice(row.label, section.title, section.status) for section in sections for row in section.rows]


async def do_debug(session: Session, argument: str) -> None:
    overview = session.overviews[-1] if session.overviews else await _load_causes(session)
    if argument:
        if not (label := await resolve_choice(session, "Listed steps", debug_choices(session), argument)):
            return
        overview.select_step(label)
    if not (overview.section and overview.step):
        raise UserError("There is no step to open here.")
    if (target := overview.step.locate()) is None:
        raise UserError(f"There is no answer to {overview.step.label} to open.")
    await session.stop()
    if isinstance(target, Branch):
        session.switch_to(target, len(target.episode.attempts) - 1)
    else:
        browser = require_browser(session)
        positions = [row.position for row in overview.section.rows if row.position is not None]
        browser.filter = StepFilter(overview.section.title, positions) if positions else None
        visit_step(session, browser, target)
    if session.frontend.has_screens:
        session.frontend.hide_overview()
        session.frontend.show_message(f"{overview.section.title.rstrip('.')}. Esc goes back to the list.")


# Trying an edit


async def do_fix(session: Session, argument: str) -> None:
    overview = await _load_causes(session)
    if argument and not is_number(argument):
        raise UserError("Give the number of a cause, as /causes lists them.")
    if argument:
        _select(overview, argument)
    if (section := overview.section) is None:
        raise UserError("There is no cause to fix.")
    if not (section.suggestion and section.can_be_tried):
        raise UserError("No edit that can be tried follows from this cause. /template edits the prompt by hand.")
    if session.busy:
        raise UserError(BUSY)
    await apply_suggestion(session, section.suggestion)
    positions = {row.position for row in section.rows}
    steps = [step for step, position in overview.browser.positions.items() if position in positions]
    show_trial(session, await run_trial(session, steps=steps))


def show_trial(session: Session, trial: Trial) -> None:
    causes = [overview for overview in session.overviews if isinstance(overview, RunOverview)]
    session.overviews = [*causes, list_trial(trial, _describe_edit(session))]
    session.frontend.show_overview()
    if session.browser and session.browser.is_batch:
        hint = "" if session.frontend.has_screens else "/prove tests the edit on a whole run, and /revert undoes it."
    else:
        hint = "/keep NAME saves the format."
    session.frontend.show_message(trial.error or hint, error=bool(trial.error))


def _changed_settings(session: Session, browser: RunBrowser) -> dict[str, Any]:
    """The session's settings that differ from the open run's. Where its requests go is not part of an edit."""
    ignored = {*option_names(Trait.NOT_STORED), *option_names(Trait.ADDRESS)}
    stored, current = _list_settings(browser.run.settings), _list_settings(session.settings)
    changed = {name: value for name, value in current.items() if name not in ignored and value != stored[name]}
    if session.agent.format.source != browser.run.header.template:  # a reloaded file keeps its name
        changed["format"] = session.settings.format
    return changed


def _list_settings(settings: Settings) -> dict[str, Any]:
    return settings.to_flat() | {"system_text": settings.read_system()}


def _describe_edit(session: Session) -> list[str]:
    if (browser := session.browser) is None:
        return [f"model {session.settings.model}, format {session.settings.format}"]
    header = browser.run.header
    old = [*header.system.splitlines(), *header.template.splitlines()]
    new = [*(session.settings.read_system() or "").splitlines(), *session.agent.format.source.splitlines()]
    lines = [line for line in changed_lines(old, new) if line[1:].strip()]
    stored = browser.run.settings.to_flat()
    changed = _changed_settings(session, browser).items()
    settings = [f"{name}: {stored[name]} → {value}" for name, value in changed if stored.get(name, value) != value]
    return [*lines, "; ".join(settings)] if settings else lines


async def do_revert(session: Session, _: str) -> None:
    browser = require_browser(session)
    stored = _list_settings(browser.run.settings)
    await session.configure(**{name: stored[name] for name in _changed_settings(session, browser)})
    if session.overviews and isinstance(session.overviews[-1], TrialOverview):
        session.overviews.pop()
        if session.frontend.has_screens:
            await do_overview(session, "")
    session.frontend.show_message(f"The prompt and settings are those of {browser.run.name} again.")


# Proving it


async def do_prove(session: Session, argument: str) -> None:
    """Run a stored run's dialogues again with the edit. The same edit gives the same name, so a stopped one resumes."""
    browser, template = _require_batch(session), session.agent.format.source
    changes = _changed_settings(session, browser)
    if not changes:
        raise UserError("There is no edit to prove. /fix tries a cause's suggestion, and /template edits the prompt.")
    choices = await asyncio.to_thread(_baseline_choices, session, browser)
    title = "Run the edit on the dialogues of which run?"
    if not (name := await resolve_choice(session, title, choices, argument)):
        return
    is_open = name == browser.run.name
    baseline = browser if is_open else await asyncio.to_thread(RunBrowser, name, session.data)
    suite = session.suite if is_open else baseline.run.require_suite()
    current = session.settings.to_flat()
    connection = {key: current[key] for key in ("headers", *option_names(Trait.ADDRESS))}
    settings = baseline.run.settings.replace(**changes | connection)
    digest = hashlib.sha256(json.dumps([changes, template], sort_keys=True).encode()).hexdigest()[:4]
    proof = f"{name[:70]}+{re.sub(r'[^A-Za-z0-9_.-]', '-', Path(settings.format).stem)[:30]}-{digest}"
    summary, report = await watch_batch(session, proof, settings, suite)
    if not summary.complete:
        raise UserError(f"{report} It is incomplete: /prove {name} resumes it.")
    if session.busy or session.browser is not browser:  # opening it would end what the user has begun meanwhile
        session.frontend.show_message(f"{report} /runs {proof} opens it, and /compare {name} tests the edit.")
        return
    seen = browser.suite.by_id.keys() & baseline.suite.by_id.keys()
    session.frontend.hide_overview()
    opened = await open_stored_run(session, proof)
    if opened.steps:
        visit_step(session, opened, next(iter(opened.wrong_steps()), 0))
    session.frontend.show_message("The edit is in use, and stored with B. /keep NAME writes it to a file.")
    await _compare(session, baseline, reused=len(seen))


def _baseline_choices(session: Session, browser: RunBrowser) -> list[Choice]:
    """The batches with the open run's model and servers. The open one comes first."""
    own = browser.run.header.settings
    choices = []
    for run in reversed(list_runs()):
        same = all(run["settings"].get(key) == own.get(key) for key in ("model", *option_names(Trait.ADDRESS)))
        if run["kind"] == "batch" and same:
            with suppress(UserError):  # a damaged run is no baseline
                ids = {dialogue.id for dialogue in read_header(journal_path(run["run"])).inputs.dialogues}
                seen = len(ids & browser.suite.by_id.keys())
                fairness = f"{'all' if seen == len(ids) else seen} seen" if seen else "all new: a fair test"
                choice = _run_choice(session, run)
                detail = f"{format_count(len(ids), 'dialogue')}, {fairness} · {choice.detail}"
                choices.append(choice._replace(detail=detail))
    return sorted(choices, key=lambda choice: not choice.current)


async def do_compare(session: Session, argument: str) -> None:
    name = _require_batch(session).run.name
    if other := await resolve_choice(session, f"Other runs to compare {name} with", compare_choices(session), argument):
        await _compare(session, await asyncio.to_thread(RunBrowser, other, session.data))


async def _compare(session: Session, other: RunBrowser, reused: int = 0) -> None:
    browser, causes = _require_batch(session), await _load_causes(session)
    session.frontend.show_progress("Comparing the runs")
    try:
        overview = await asyncio.to_thread(list_comparison, browser, other)
    finally:
        session.frontend.show_progress("")
    if session.browser is browser:
        overview.reused = reused
        session.overviews = [causes, overview]
        session.frontend.show_overview()
