"""A session's use of runs: opening a stored one, going to its steps, keeping the user's place, and running a batch."""

import asyncio
import dataclasses
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from goldcall.agent import RECORDING
from goldcall.dialogues import Attempt, UserError
from goldcall.own_agent import tests_own_agent
from goldcall.reports.display import MODE_LABELS
from goldcall.runs.header import stored_settings
from goldcall.runs.live import live_toolset
from goldcall.scoring.summary import Summary
from goldcall.selection import limit_to_recording, open_suite
from goldcall.settings import RunOptions, Settings
from goldcall.store import CheckpointEntry, Position, StepEntry, journal_path, read_entries, save_position
from goldcall.suite import Suite, with_toolsets

from ..cli.jobs import describe_batch_status, label_score, show_model_loading
from .branches import Branch, find_step
from .browser import RunBrowser
from .session import Session, list_servers


def require_browser(session: Session) -> RunBrowser:
    if session.browser is None:
        raise UserError("No stored run is open. /runs opens one.")
    return session.browser


async def open_stored_run(session: Session, name: str) -> RunBrowser:
    """Browse a run, and adopt its settings for further steps. Its suite may differ, so a new journal begins."""
    if session.batch and session.has_server:
        raise UserError(f"The batch {session.batch.name} is using this suite's server. /stop ends it.")
    browser = await asyncio.to_thread(RunBrowser, name, session.data)
    if session.frontend.has_screens:  # later, they would share the interpreter with the scoring for the header
        await asyncio.to_thread(browser.find_causes)
    await session.set_agent(browser.run.settings, browser.suite, browser.run.header.template)
    if report := await session.replace_suite(browser.suite, browser):
        session.frontend.show_message(report)
    session.open_dialogue(session.suite.dialogues[0])
    await _restore_checkpointed_replies(session, browser)
    if warning := describe_servers(session):
        session.frontend.show_message(warning)
    return browser


def describe_servers(session: Session) -> str:
    servers = ", ".join(sorted(list_servers(session.settings)))
    return servers and f"Further steps would go, with your keys, to the run's server: {servers}"


def visit_step(session: Session, browser: RunBrowser, position: int) -> None:
    browser.position = position
    session.show_stored_branch(*browser.locate_step(position))


def show_step_of(session: Session, branches: Sequence[Branch], step: int | None) -> None:
    """Select a step in the first of the branches that has it. If none has, open the last."""
    session.show_stored_branch(*find_step(branches, step) or (branches[-1], None))


# Replies that a stored session paid for and never ran


async def _restore_checkpointed_replies(session: Session, browser: RunBrowser) -> None:
    """Let further steps take up the replies that a stored session paid for and never ran."""
    if browser.is_session:
        session.checkpointed_replies = await asyncio.to_thread(_read_unfinished_steps, browser.run.path)
        session.writer.checkpoints.update(
            {key: entry.checkpoint for key, entry in session.checkpointed_replies.items()}
        )


def describe_checkpointed_replies(session: Session) -> str:
    steps = ", ".join(
        f"{entry.dialogue}#{entry.checkpoint.step + 1}" for entry in session.checkpointed_replies.values()
    )
    return f"A reply was kept but never run at {steps}; a step there takes it up." if steps else ""


def _read_unfinished_steps(journal: Path) -> dict[str, CheckpointEntry]:
    """By key, the checkpoints of a session's replies that never became steps, since it was paused, quit or killed."""
    unfinished: dict[str, CheckpointEntry] = {}
    for entry in read_entries(journal, step_requests=False):
        if isinstance(entry, CheckpointEntry):
            unfinished[entry.checkpoint.key] = entry
        elif isinstance(entry, StepEntry):
            unfinished = {key: saved for key, saved in unfinished.items() if not _became(saved, entry.attempt)}
    return unfinished


def _became(saved: CheckpointEntry, attempt: Attempt) -> bool:
    checkpoint = saved.checkpoint
    same_reply = replace(checkpoint.reply, notes=()) == replace(attempt.reply, notes=())
    return same_reply and (saved.dialogue, checkpoint.step) == (attempt.dialogue, attempt.step)


def visit_checkpointed_reply(session: Session, browser: RunBrowser) -> None:
    """Go to where the last reply that was never run belongs, if there is one."""
    if (entry := next(reversed(session.checkpointed_replies.values()), None)) is None:
        return
    waiting = [
        branch for branch in browser.branches_of(entry.dialogue) if branch.episode.next_step == entry.checkpoint.step
    ]
    if waiting:
        session.show_stored_branch(waiting[-1])
    elif dialogue := session.suite.by_id.get(entry.dialogue):
        session.show_stored_branch(session.new_branch(dialogue))


# The user's place, for a bookmark and for the next time a session is opened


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
    if position.browsed and journal_path(position.browsed).exists():
        browser = await open_stored_run(session, position.browsed)
        own = await asyncio.to_thread(RunBrowser, position.run, session.data, browser.suite)
        await _restore_checkpointed_replies(session, own)
    else:
        browser = own = await open_stored_run(session, position.run)
    await _restore_settings(session, position, own)
    session.branches += await asyncio.to_thread(own.all_branches)
    branches = []
    if position.branch is not None and not (position.in_browsed and browser is own):
        branches = (browser if position.in_browsed else own).branches(position.branch, position.dialogue)
    if branches:
        show_step_of(session, branches, position.step)
    elif dialogue := session.suite.by_id.get(position.dialogue):
        session.open_dialogue(dialogue)
    here = (position.dialogue, position.step)
    browser.position = next((at for at, step in enumerate(browser.steps) if (step.dialogue, step.step) == here), -1)


async def _restore_settings(session: Session, position: Position, own: RunBrowser) -> None:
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


# A batch that is started from the session


async def watch_batch(session: Session, name: str, settings: Settings, suite: Suite) -> tuple[Summary, str]:
    """Run or resume a batch. Returns its summary, and the sentences that report it."""
    from goldcall.runs.batch import Batch

    if session.batch:
        raise UserError(f"The batch {session.batch.name} is still running. /stop ends it.")
    if suite is session.suite:
        session.require_suite()
    if settings.model == RECORDING:
        settings = limit_to_recording(settings)
        suite = await asyncio.to_thread(open_suite, settings)
    if live_toolset(suite) and settings.mode == "free":
        if not (session.live_calls and session.live_calls.allowed):
            warning = "It makes every call that the model asks for, and rolls back those that have an inverse."
            if await session.frontend.ask_consent("Make live calls?", warning) not in ("yes", "all"):
                raise UserError("No batch was started. After /mode teacher, it would make no live call.")
        await session.stop()
        if report := await session.roll_back_live_calls():
            session.frontend.show_message(report)
        settings = settings.replace(allow_live=True)
    if suite is session.suite:
        suite = _without_close(suite, settings)
    options = RunOptions.from_options({"agent": tests_own_agent(settings), "transport": session.transport})
    session.batch = batch = Batch(name, settings, options, suite)
    batch.client.hides_secrets = session.client.hides_secrets

    def show_status() -> None:
        session.frontend.show_progress(f"Batch: {describe_batch_status(batch)}", *batch.state.progress)

    try:
        summary = await batch.run(show_status, show_model_loading(session.frontend.show_progress))
    finally:
        session.batch = None
        session.frontend.show_progress("")
    sentences = [f"Batch, {MODE_LABELS[settings.mode]}: {_format_headline(summary, suite)}."]
    sentences += [f"Not rolled back: {call}" for call in batch.live_calls.remaining]
    return summary, " ".join(sentences)


def _without_close(suite: Suite, settings: Settings) -> Suite:
    """A batch closes its suite, but the session's MCP server must stay up: it may hold the open episode's state."""
    toolsets = {
        name: dataclasses.replace(toolset, source=dataclasses.replace(toolset.source, close=None))
        for name, toolset in suite.dataset.toolsets.items()
        if toolset.source and toolset.source.close
    }
    return with_toolsets(suite, settings, toolsets)


def _format_headline(summary: Summary, suite: Suite) -> str:
    headline, label = summary.headline, label_score(summary.model)
    if headline is None:
        return f"scored by group{label}"
    if not headline.n:
        return "no score"
    if not suite.info.overall:
        unit = "entries"
    elif headline.metric == "accuracy":
        unit = "calls"
    else:
        unit = "samples" if suite.dialogues[0].calls else "queries"
    judge = f", judged by {summary.judge}" if summary.judge else ""
    return f"{headline.metric} {headline.value:.1%} on {headline.n} {unit}{label}{judge}"
