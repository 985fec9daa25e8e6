"""Commands that open a dialogue or a bookmark."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from goldcall.dialogues import Dialogue, UserError, UserTurn
from goldcall.settings import Settings, review_basis
from goldcall.store import Bookmark, JournalIndex, add_bookmark, bookmarks, journal_path, list_runs, remove_bookmark
from goldcall.suites import benchmarks

from ..session.frontend import Choice
from ..session.runs import find_branch, open_stored_run, show_step_of
from ..session.session import Session
from ..views.scores import dialogue_statuses, episode_status, latest_episodes
from .table import resolve_choice

_RECENT_RUNS = 5


# Dialogues


async def do_open(session: Session, argument: str) -> None:
    name: str | None = argument.removesuffix(".jsonl")
    if name not in session.suite.by_id:
        statuses = await asyncio.to_thread(_stored_statuses, session)
        for episode in latest_episodes(session).values():
            statuses[episode.dialogue.id] = episode_status(session, episode)
        title = "Dialogues, by id, level, tool, text, right or wrong"
        name = await resolve_choice(session, title, open_choices(session, statuses), argument)
    if name:
        await session.stop()
        _visit_dialogue(session, session.suite.by_id[name])


async def _open_adjacent_dialogue(offset: int, session: Session, _: str) -> None:
    if (dialogue := session.adjacent_dialogue(offset)) is None:
        raise UserError(f"This is the {'last' if offset > 0 else 'first'} dialogue.")
    await session.stop()
    _visit_dialogue(session, dialogue)


do_next = partial(_open_adjacent_dialogue, 1)
do_previous = partial(_open_adjacent_dialogue, -1)


def _visit_dialogue(session: Session, dialogue: Dialogue) -> None:
    """Open a dialogue as this session left it, or else as the open run has it, or else at its beginning."""
    episodes = (branch.episode for branch in session.branches)
    started = any(episode.dialogue.id == dialogue.id and episode.attempts for episode in episodes)
    if not started and session.browser and (stored := session.browser.branches_of(dialogue.id)):
        for branch in stored:
            session.show_stored_branch(branch)
    else:
        session.open_dialogue(dialogue)
    session.frontend.hide_overview()


def open_choices(session: Session, statuses: dict[str, str] | None = None) -> list[Choice]:
    choices = []
    for dialogue in session.suite.dialogues:
        messages = [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)]
        detail = " ".join([dialogue.group, *messages[:1]])
        keywords = " ".join([*(call.name for call in dialogue.calls), *messages[1:]])
        status, is_open = (statuses or {}).get(dialogue.id, ""), dialogue.id == session.episode.dialogue.id
        choices.append(Choice(dialogue.id, detail, status, keywords, current=is_open, group=dialogue.group))
    return choices


def _stored_statuses(session: Session) -> dict[str, str]:
    """Each dialogue's status in the open run, or else in this suite's latest runs."""
    if session.browser:
        return dialogue_statuses(session.browser.steps)
    runs, suite = [], _stored_suite_name(session)
    with suppress(UserError):  # an unusable home folder is no reason not to open a dialogue
        runs = [run for run in list_runs() if run["settings"]["suite"] == suite and run["run"] != session.writer.name]
    statuses: dict[str, str] = {}
    for run in runs[-_RECENT_RUNS:]:
        with suppress(UserError, ValueError):  # opening that run says what is wrong with it
            index, basis = JournalIndex(journal_path(run["run"])), review_basis(Settings.from_flat(run["settings"]))
            statuses |= dialogue_statuses(index.settle(step, basis) for step in index.steps)
    return statuses


def _stored_suite_name(session: Session) -> str:
    """The suite as stored runs and bookmarks name it."""
    name = session.settings.suite
    return name if name in benchmarks() else str(Path(name).resolve())


# Bookmarks


async def do_bookmark(session: Session, note: str) -> None:
    episode = session.episode
    bookmark = Bookmark(_stored_suite_name(session), episode.dialogue.id, note=note)
    if episode.attempts:
        run, number = find_branch(session)
        bookmark = replace(bookmark, run=run, branch=number, step=session.selected_attempt.step)
    elif episode.dialogue.id not in session.suite.by_id:
        raise UserError("There is nothing here to bookmark yet.")
    add_bookmark(bookmark)
    session.frontend.show_message(f"Bookmarked {_bookmark_label(bookmark)}. /bookmarks lists them.")


async def do_bookmarks(session: Session, argument: str) -> None:
    if (bookmark := await _resolve_bookmark(session, "Bookmarks", argument)) is None:
        return
    await session.stop()
    own_branches = session.branches if bookmark.run == session.writer.name else []
    branches = [branch for branch in own_branches if branch.id == bookmark.branch]
    if not branches and bookmark.run and bookmark.branch is not None and journal_path(bookmark.run).exists():
        if session.browser is None or session.browser.run.name != bookmark.run:
            await open_stored_run(session, bookmark.run)
        assert session.browser
        siblings = session.browser.branches_of(bookmark.dialogue)
        session.branches += [branch for branch in siblings if branch not in session.branches]
        branches = session.browser.branches(bookmark.branch, bookmark.dialogue)
    if branches and bookmark.step is not None:
        show_step_of(session, branches, bookmark.step)
    elif bookmark.dialogue in session.suite.by_id:
        _visit_dialogue(session, session.suite.by_id[bookmark.dialogue])
    else:
        raise UserError(f"{bookmark.dialogue} is not among the dialogues selected. Its note: {bookmark.note or 'none'}")
    message = f"Note: {bookmark.note}" if bookmark.note else f"Bookmark {_bookmark_label(bookmark)}"
    session.frontend.show_message(message)


async def do_unmark(session: Session, argument: str) -> None:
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
