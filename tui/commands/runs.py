"""Commands that open, rename and delete stored runs, that go through a run's steps, and that start a batch."""

from functools import partial

from goldcall.dialogues import UserError
from goldcall.runs.header import new_run_name, read_run_header
from goldcall.store import delete_run, rename_run, run_names, saved_position

from ..session.browser import StepFilter
from ..session.frontend import Choice, filter_choices
from ..session.runs import (
    describe_checkpointed_replies,
    describe_servers,
    open_stored_run,
    require_browser,
    restore_position,
    visit_checkpointed_reply,
    visit_step,
    watch_batch,
)
from ..session.session import Session
from .causes import do_causes, run_choices
from .table import resolve_choice

runs_choices = rename_choices = delete_choices = run_choices


async def do_runs(session: Session, argument: str) -> None:
    if not (name := await resolve_choice(session, "Stored runs", run_choices(session), argument)):
        return
    session.frontend.hide_overview()
    if position := saved_position(name):
        await restore_position(session, position)
        browsed = f" The run {position.browsed} is open." if position.browsed else ""
        opened = f"Opened {name} where you left it, in {session.settings.format}.{browsed}"
        session.frontend.show_message(f"{opened} {describe_checkpointed_replies(session)}".rstrip())
    else:
        await _open_at_first_failure(session, name)


async def _open_at_first_failure(session: Session, name: str, message: str = "") -> None:
    browser = await open_stored_run(session, name)
    wrong = browser.wrong_steps()
    if browser.steps:
        visit_step(session, browser, wrong[0] if wrong else 0)
    visit_checkpointed_reply(session, browser)
    leads_to_causes = session.frontend.has_screens and browser.is_batch and bool(wrong)
    counts = f"{len(wrong):,} of its {len(browser.steps):,} steps are wrong."
    hints = [] if leads_to_causes else ["/failure goes to the next, and /steps lists all."]
    if browser.is_batch and wrong and not leads_to_causes:
        hints.append("/causes groups them.")
    if session.frontend.has_screens and session.client.hides_secrets:  # a screen shows only the last message
        hints.append(describe_servers(session))
    if session.checkpointed_replies:
        hints.append(describe_checkpointed_replies(session))
    session.frontend.show_message(" ".join([message or f"Opened {name}: {counts}", *hints, browser.run.note]).rstrip())
    if leads_to_causes:
        await do_causes(session, "")


async def _open_adjacent_failure(direction: int, session: Session, _: str) -> None:
    browser = require_browser(session)
    wrong = browser.wrong_steps()
    among = f" among “{browser.filter.name}”" if browser.filter else ""
    ahead = (position for position in wrong[::direction] if (position - browser.position) * direction > 0)
    if (position := next(ahead, None)) is None:
        hint = " /steps all drops that filter." if browser.filter else ""
        raise UserError(f"The run has no {'later' if direction > 0 else 'earlier'} failure{among}.{hint}")
    await session.stop()
    visit_step(session, browser, position)
    session.frontend.hide_overview()
    place = f"Failure {wrong.index(position) + 1:,} of {len(wrong):,}{among}"
    session.frontend.show_message(f"{place}. /retry asks again; /fork continues.")


do_failure = partial(_open_adjacent_failure, 1)
do_back = partial(_open_adjacent_failure, -1)


async def do_steps(session: Session, argument: str) -> None:
    """Words that match several steps become the filter of /failure and /back."""
    browser = require_browser(session)
    if argument == "all":
        browser.filter = None
        session.frontend.show_message("/failure and /back go through all the wrong steps.")
        return
    positions, choices = {}, []
    for position, step in enumerate(browser.steps):
        label = browser.label(position)
        positions[label] = position
        detail = f"{step.error_class or ''} {step.reason if session.show_gold else ''}"
        choices.append(Choice(label, detail.strip(), step.status, current=position == browser.position))
    session.frontend.last_query = argument
    picked = await resolve_choice(session, f"Steps of {browser.run.name}", choices, argument)
    if picked or not session.frontend.has_screens:  # the line shell only lists them
        query = session.frontend.last_query
        matches = [positions[choice.value] for choice in filter_choices(query, choices)]
        narrows = query not in positions and 1 < len(matches) < len(choices)
        browser.filter = StepFilter(query, matches) if narrows else None
    if picked:
        await session.stop()
        visit_step(session, browser, positions[picked])
        session.frontend.hide_overview()


async def do_delete(session: Session, argument: str) -> None:
    confirmed = argument not in run_names() and argument.endswith(" yes")
    if confirmed:
        name: str | None = argument.removesuffix(" yes")  # a confirmed name is never completed or guessed
    else:
        name = await resolve_choice(session, "Delete a run", run_choices(session), argument)
    if not name:
        return
    _require_idle(session, name)
    question = f"Delete {name}, with its answers and bookmarks? That cannot be undone."
    if not confirmed and not session.frontend.has_screens:
        session.frontend.show_message(f"{question} To do so, write /delete {name} yes")
        return
    answers = [Choice("no", "keep it"), Choice("yes", "delete it")]
    if confirmed or await session.frontend.pick(question, answers) == "yes":
        delete_run(name)
        _forget_run(session, name)
        session.frontend.show_message(f"Deleted {name}.")


async def do_rename(session: Session, argument: str) -> None:
    """A name may hold spaces, so the old one is the longest that the argument begins with."""
    known = (name for name in run_names() if argument.startswith(f"{name} "))
    if name := max(known, key=len, default=""):
        new_name = argument.removeprefix(name).strip()
    elif session.browser and argument and " " not in argument and argument not in run_names():
        name, new_name = session.browser.run.name, argument
    else:
        raise UserError("Write /rename RUN NEW_NAME, or for the open run, /rename NEW_NAME. /runs lists the runs.")
    _require_idle(session, name)
    rename_run(name, new_name)
    if session.browser and session.browser.run.name == name:
        session.browser.follow_rename(new_name)
    session.overviews[1:] = []  # a comparison may read the journal by its old name
    session.frontend.session_changed()
    session.frontend.show_message(f"Renamed {name} to {new_name}.")


def _require_idle(session: Session, name: str) -> None:
    """The store refuses a run that another process is writing."""
    if name in (session.writer.name, session.batch and session.batch.name):
        raise UserError(f"The run {name} is in use: this session is writing it.")
    if name not in run_names():
        read_run_header(name)  # its error suggests a name


def _forget_run(session: Session, name: str) -> None:
    session.frontend.hide_overview()
    session.overviews[1:] = []
    if session.browser and session.browser.run.name == name:
        session.browser, session.overviews = None, []
        session.frontend.session_changed()


async def do_batch(session: Session, name: str) -> None:
    settings, episode = session.settings.replace(repeats=1), session.episode
    name = name or new_run_name(settings.suite, settings.model)
    summary, report = await watch_batch(session, name, settings, session.suite)
    # Opening a run would end what the user has begun meanwhile, and stop the servers of live tools.
    is_waiting = session.episode is episode and not (session.busy or session.live_calls or session.chatting)
    if not summary.complete:
        session.frontend.show_message(f"{report} It is incomplete: /batch {name} resumes it.", error=True)
    elif session.frontend.has_screens and is_waiting and summary.errors:
        await _open_at_first_failure(session, name, report)
    else:
        session.frontend.show_message(f"{report} /runs {name} opens it.")
