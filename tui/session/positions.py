"""Going to a stored step, and keeping the user's place: for a bookmark, and for the next time a session is opened."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from goldcall.dialogues import UserError
from goldcall.runs.header import stored_settings
from goldcall.settings import Settings
from goldcall.store import Position, journal_path, save_position

from .branches import Branch
from .session import Session

if TYPE_CHECKING:
    from .browser import RunBrowser


def require_browser(session: Session) -> "RunBrowser":
    if session.browser is None:
        raise UserError("No stored run is open. /runs opens one.")
    return session.browser


def visit_step(session: Session, browser: "RunBrowser", position: int) -> None:
    browser.position = position
    show_stored_branch(session, *browser.locate_step(position))


def show_stored_branch(session: Session, branch: Branch, cursor: int | None = None) -> None:
    """A branch of its dialogue that has no step gives way to it, or it would be shown as the second of two."""
    dialogue = branch.episode.dialogue
    session.branches = [
        other for other in session.branches if other.episode.attempts or other.episode.dialogue is not dialogue
    ]
    session.switch_to(branch, cursor)


def show_step_of(session: Session, branches: Sequence[Branch], step: int | None) -> None:
    """Select a step in the first of the branches that has it. If none has, open the last."""
    for branch in branches:
        for index, attempt in enumerate(branch.episode.attempts):
            if attempt.step == step:
                show_stored_branch(session, branch, index)
                return
    show_stored_branch(session, branches[-1])


def visit_kept_reply(session: Session, browser: "RunBrowser") -> None:
    """Go to where the last reply that was never run belongs, if there is one."""
    if (entry := next(reversed(session.kept_replies.values()), None)) is None:
        return
    waiting = [
        branch for branch in browser.branches_of(entry.dialogue) if branch.episode.next_step == entry.checkpoint.step
    ]
    if waiting:
        show_stored_branch(session, waiting[-1])
    elif dialogue := session.suite.by_id.get(entry.dialogue):
        show_stored_branch(session, session.new_branch(dialogue))


def find_branch(session: Session) -> tuple[str, int | None]:
    """The run that holds the open branch, and its number there. A branch that no run holds is stored first."""
    if session.browser and (number := session.browser.number_of(session.branch)) is not None:
        return session.browser.run.name, number
    session.writer.write_branch(session.branch)
    return session.writer.name, session.branch.id


def remember_position(session: Session) -> None:
    """For a session that has a journal, and has closed it."""
    browser, episode = session.browser, session.episode
    number = browser.number_of(session.branch) if browser else None
    position = Position(
        run=session.writer.name,
        dialogue=episode.dialogue.id,
        settings=stored_settings(session.settings),
        browsed=browser.run.name if browser else None,
        in_browsed=number is not None,
        branch=session.branch.id if number is None else number,
        step=session.selected_attempt.step if episode.attempts else None,
    )
    with suppress(UserError):  # the session still opens, at its first failure
        save_position(position)


async def restore_position(session: Session, position: Position) -> None:
    """Open a session as it was left: with its branches and last settings, and with the run that it had open."""
    from .browser import RunBrowser

    if position.browsed and journal_path(position.browsed).exists():
        browser = await session.open_stored_run(position.browsed)
        own = await asyncio.to_thread(RunBrowser, position.run, session.data, browser.suite)
        await session.restore_kept_replies(own)
    else:
        browser = own = await session.open_stored_run(position.run)
    await _restore_settings(session, position, own)
    session.branches += await asyncio.to_thread(own.all_branches)
    branches = []
    if position.branch is not None and not (position.in_browsed and browser is own):
        branches = (browser if position.in_browsed else own).numbered_branches(position.dialogue, position.branch)
    if branches:
        show_step_of(session, branches, position.step)
    elif dialogue := session.suite.by_id.get(position.dialogue):
        session.open_dialogue(dialogue)
    here = (position.dialogue, position.step)
    browser.position = next((at for at, step in enumerate(browser.steps) if (step.dialogue, step.step) == here), -1)


async def _restore_settings(session: Session, position: Position, own: "RunBrowser") -> None:
    if own.run.suite is None:  # its settings are not trusted, or it cannot be continued
        return
    was = stored_settings(session.settings)
    try:
        last = Settings.from_flat(position.settings).to_flat()
        names = [
            name for name in {*was, *position.settings} & last.keys() if was.get(name) != position.settings.get(name)
        ]
        await session.configure(**{name: last[name] for name in names})
    except (UserError, ValueError) as error:
        session.frontend.show_message(f"The session's last settings cannot be used: {error}", error=True)
