"""Commands that open a dialogue, a bookmark or a stored run, and that start a batch."""

import asyncio
import dataclasses
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from goldcall.dialogues import Dialogue, UserError, UserTurn
from goldcall.reports.display import MODE_LABELS
from goldcall.runs.header import new_run_name
from goldcall.settings import Settings
from goldcall.store import Bookmark, JournalIndex, add_bookmark, bookmarks, journal_path, list_runs, remove_bookmark
from goldcall.suite import Suite, with_toolsets
from goldcall.suites import benchmarks

from ..cli.jobs import describe_batch_status, show_model_loading
from ..session.frontend import Choice
from ..session.session import Session
from .command import Command, resolve_choice

if TYPE_CHECKING:
    from goldcall.scoring.summary import Summary

    from ..session.browser import RunBrowser

_RECENT_RUNS = 5


# Dialogues


async def open_dialogue(session: Session, argument: str) -> None:
    name: str | None = argument.removesuffix(".jsonl")
    if name not in session.suite.by_id:
        statuses = await asyncio.to_thread(_stored_statuses, session)
        for branch in session.branches:
            statuses |= _dialogue_statuses((step.dialogue, step.verdict.status) for step in branch.episode.attempts)
        title = "Dialogues, by id, level, tool, text, right or wrong"
        name = await resolve_choice(session, title, _dialogue_choices(session, statuses), argument)
    if name:
        await session.stop()
        _visit_dialogue(session, session.suite.by_id[name])


async def open_adjacent_dialogue(offset: int, session: Session, _: str) -> None:
    if (dialogue := adjacent_dialogue(session, offset)) is None:
        raise UserError(f"This is the {'last' if offset > 0 else 'first'} dialogue.")
    await session.stop()
    _visit_dialogue(session, dialogue)


def adjacent_dialogue(session: Session, offset: int) -> Dialogue | None:
    """The suite's dialogue at `offset` from the one last visited. Chats do not count."""
    ids = list(session.suite.by_id)
    visited = (branch.episode.dialogue.id for branch in reversed(session.branches))
    index = next((ids.index(name) for name in visited if name in ids), 0) + offset
    return session.suite.dialogues[index] if 0 <= index < len(ids) else None


def _visit_dialogue(session: Session, dialogue: Dialogue) -> None:
    """Open a dialogue as this session left it, or else as the open run has it, or else at its beginning."""
    episodes = (branch.episode for branch in session.branches)
    started = any(episode.dialogue.id == dialogue.id and episode.attempts for episode in episodes)
    if not started and session.browser and (stored := session.browser.branches_of(dialogue.id)):
        for branch in stored:
            session.switch_to(branch)
    else:
        session.open_dialogue(dialogue)


def _dialogue_choices(session: Session, statuses: dict[str, str] | None = None) -> list[Choice]:
    choices = []
    for dialogue in session.suite.dialogues:
        messages = [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)]
        detail = " ".join([dialogue.group, *messages[:1]])
        keywords = " ".join([*(call.name for call in dialogue.calls), *messages[1:]])
        choices.append(Choice(dialogue.id, detail, (statuses or {}).get(dialogue.id, ""), keywords))
    return choices


def _stored_statuses(session: Session) -> dict[str, str]:
    """Each dialogue's status in the open run, or else in this suite's latest runs."""
    names = []
    if session.browser:
        names = [session.browser.run.name]
    else:
        with suppress(UserError):  # an unusable home folder is no reason not to open a dialogue
            names = [run["run"] for run in list_runs() if run["settings"]["suite"] == _stored_suite_name(session)]
    statuses: dict[str, str] = {}
    for name in names[-_RECENT_RUNS:]:
        with suppress(UserError):  # opening that run says what is wrong with it
            steps = JournalIndex(journal_path(name)).steps
            statuses |= _dialogue_statuses((step.dialogue, step.status) for step in steps)
    return statuses


def _dialogue_statuses(steps: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From each step's dialogue and status: `wrong` for a dialogue with a wrong step, and otherwise `right`."""
    statuses: dict[str, str] = {}
    for dialogue, status in steps:
        if status != "unscored" and statuses.get(dialogue) != "wrong":
            statuses[dialogue] = status
    return statuses


def _stored_suite_name(session: Session) -> str:
    """The suite as stored runs and bookmarks name it."""
    name = session.settings.suite
    return name if name in benchmarks() else str(Path(name).resolve())


# Bookmarks


async def bookmark_step(session: Session, note: str) -> None:
    episode = session.episode
    bookmark = Bookmark(_stored_suite_name(session), episode.dialogue.id, note=note)
    if episode.attempts:
        session.writer.write_branch(session.branch)
        step = session.selected_attempt.step
        bookmark = replace(bookmark, run=session.writer.name, branch=session.branch.id, step=step)
    elif episode.dialogue.id not in session.suite.by_id:
        raise UserError("There is nothing here to bookmark yet.")
    add_bookmark(bookmark)
    session.frontend.show_message(f"Bookmarked {_bookmark_label(bookmark)}. /bookmarks lists them.")


async def open_bookmark(session: Session, argument: str) -> None:
    if (bookmark := await _resolve_bookmark(session, "Bookmarks", argument)) is None:
        return
    await session.stop()
    own_branches = session.branches if bookmark.run == session.writer.name else []
    branch = next((branch for branch in own_branches if branch.id == bookmark.branch), None)
    if branch is None and bookmark.run and bookmark.branch is not None and journal_path(bookmark.run).exists():
        browser = await session.open_stored_run(bookmark.run)
        branch = next(iter(browser.branches(bookmark.branch)), None)
    if branch and bookmark.step is not None:
        index = bookmark.step - branch.episode.start
        session.switch_to(branch, index if 0 <= index < len(branch.episode.attempts) else None)
    elif bookmark.dialogue in session.suite.by_id:
        _visit_dialogue(session, session.suite.by_id[bookmark.dialogue])
    else:
        raise UserError(f"{bookmark.dialogue} is not among the dialogues selected. Its note: {bookmark.note or 'none'}")
    message = f"Note: {bookmark.note}" if bookmark.note else f"Bookmark {_bookmark_label(bookmark)}"
    session.frontend.show_message(message)


async def delete_bookmark(session: Session, argument: str) -> None:
    if bookmark := await _resolve_bookmark(session, "Remove a bookmark", argument):
        remove_bookmark(bookmark)
        session.frontend.show_message(f"Removed the bookmark {_bookmark_label(bookmark)}.")


async def _resolve_bookmark(session: Session, title: str, argument: str) -> Bookmark | None:
    stored = bookmarks(_stored_suite_name(session))
    choices = [
        Choice(str(number), f"{_bookmark_label(bookmark)}  {bookmark.note}")
        for number, bookmark in enumerate(stored, 1)
    ]
    number = await resolve_choice(session, title, choices, argument)
    return stored[int(number) - 1] if number else None


def _bookmark_label(bookmark: Bookmark) -> str:
    return bookmark.dialogue if bookmark.step is None else f"{bookmark.dialogue}#{bookmark.step + 1}"


# Stored runs


async def browse_run(session: Session, argument: str) -> None:
    if not (name := await resolve_choice(session, "Stored runs", _run_choices(session), argument)):
        return
    browser = await session.open_stored_run(name)
    wrong = browser.wrong_steps()
    if browser.steps:
        _visit_step(session, browser, wrong[0] if wrong else 0)
    counts = f"{len(wrong):,} of its {len(browser.steps):,} steps are wrong"
    hint = "/failure goes to the next, and /steps lists all."
    session.frontend.show_message(f"Opened {name}: {counts}. {hint} {browser.run.note}".rstrip())


async def open_adjacent_failure(direction: int, session: Session, _: str) -> None:
    browser = _require_browser(session)
    wrong = browser.wrong_steps()
    ahead = (position for position in wrong[::direction] if (position - browser.position) * direction > 0)
    if (position := next(ahead, None)) is None:
        raise UserError(f"The run has no {'later' if direction > 0 else 'earlier'} failure.")
    await session.stop()
    _visit_step(session, browser, position)
    number = wrong.index(position) + 1
    session.frontend.show_message(f"Failure {number:,} of {len(wrong):,}. /retry asks again; /fork continues.")


async def list_steps(session: Session, argument: str) -> None:
    browser = _require_browser(session)
    positions, choices = {}, []
    for position, step in enumerate(browser.steps):
        label = browser.label(position)
        positions[label] = position
        detail = f"{step.error_class or ''} {step.reason if session.show_gold else ''}"
        choices.append(Choice(label, detail.strip(), step.status))
    if picked := await resolve_choice(session, f"Steps of {browser.run.name}", choices, argument):
        await session.stop()
        _visit_step(session, browser, positions[picked])


def _run_choices(session: Session) -> list[Choice]:
    choices = []
    for run in reversed(list_runs()):
        if run["run"] != session.writer.name:
            detail = " · ".join(run["settings"][key] for key in ("suite", "model", "format", "mode"))
            choices.append(Choice(run["run"], detail, keywords=run["kind"]))
    return choices


def _require_browser(session: Session) -> "RunBrowser":
    if session.browser is None:
        raise UserError("No stored run is open. /runs opens one.")
    return session.browser


def _visit_step(session: Session, browser: "RunBrowser", position: int) -> None:
    browser.position = position
    session.switch_to(*browser.locate_step(position))


# Batches


async def run_batch(session: Session, name: str) -> None:
    from goldcall.runs.batch import Batch

    if session.batch:
        raise UserError(f"The batch {session.batch.name} is still running. /stop ends it.")
    settings = replace(session.settings, repeats=1)
    if session.live_calls and settings.mode == "free":
        if not session.live_calls.allowed:
            warning = "It makes every call that the model asks for, and rolls back those that have an inverse."
            if await session.frontend.ask_consent("Make live calls?", warning) not in ("yes", "all"):
                raise UserError("No batch was started. After /mode teacher, it would make no live call.")
        await session.stop()
        await session.roll_back_live_calls()
        settings = replace(settings, allow_live=True)
    name = name or new_run_name(settings.suite, settings.model)
    session.batch = batch = Batch(name, settings, suite=_without_close(session.suite, settings))
    batch.client.hides_secrets = session.client.hides_secrets

    def show_status() -> None:
        session.frontend.show_progress(f"Batch: {describe_batch_status(batch)}", *batch.state.progress)

    try:
        summary = await batch.run(show_status, show_model_loading(session.frontend.show_progress))
    finally:
        session.batch = None
        session.frontend.show_progress("")
    hint = f"/runs {name} opens it" if summary.complete else f"It is incomplete: /batch {name} resumes it"
    sentences = [f"Batch, {MODE_LABELS[settings.mode]}: {_format_headline(summary, session.suite)}.", f"{hint}."]
    sentences += [f"Not rolled back: {call}" for call in batch.live_calls.remaining]
    session.frontend.show_message(" ".join(sentences), error=not summary.complete)


def _without_close(suite: Suite, settings: Settings) -> Suite:
    """A batch closes its suite, but the session's MCP server must stay up: it may hold the open episode's state."""
    toolsets = {
        name: dataclasses.replace(toolset, source=dataclasses.replace(toolset.source, close=None))
        for name, toolset in suite.dataset.toolsets.items()
        if toolset.source and toolset.source.close
    }
    return with_toolsets(suite, settings, toolsets)


def _format_headline(summary: "Summary", suite: Suite) -> str:
    headline, scripted = summary.headline, " (scripted)" if summary.scripted else ""
    if headline is None:
        return f"scored by group{scripted}"
    if not headline.n:
        return "no score"
    if not suite.info.overall:
        unit = "entries"
    elif headline.metric == "accuracy":
        unit = "calls"
    else:
        unit = "samples" if suite.dialogues[0].calls else "queries"
    judge = f", judged by {summary.judge}" if summary.judge else ""
    return f"{headline.metric} {headline.value:.1%} on {headline.n} {unit}{scripted}{judge}"


DIALOGUE_COMMANDS = (
    Command(
        "open",
        open_dialogue,
        "Open a dialogue",
        usage="[ID|WORDS]",
        key="ctrl+o",
        in_footer=True,
        choices=_dialogue_choices,
    ),
    Command("next", partial(open_adjacent_dialogue, 1), "Open the next dialogue", key="ctrl+n"),
    Command("previous", partial(open_adjacent_dialogue, -1), "Open the previous dialogue"),
    Command("bookmark", bookmark_step, "Bookmark the selected step, with a note if you give one", usage="[NOTE]"),
    Command("bookmarks", open_bookmark, "List bookmarks and notes, and go to one", usage="[N|WORDS]"),
    Command("unmark", delete_bookmark, "Remove a bookmark", usage="[N|WORDS]"),
)
RUN_COMMANDS = (
    Command("runs", browse_run, "Open a stored run", usage="[NAME]", choices=_run_choices),
    Command("failure", partial(open_adjacent_failure, 1), "Go to the open run's next wrong step", key="f8"),
    Command("back", partial(open_adjacent_failure, -1), "Go to the open run's previous wrong step", key="f7"),
    Command("steps", list_steps, "List the open run's steps, and go to one", usage="[WORDS]", key="f9"),
    Command("batch", run_batch, "Run all the dialogues with these settings, and watch", usage="[NAME]"),
)
