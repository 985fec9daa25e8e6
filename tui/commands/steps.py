"""Commands that take, undo and retry steps, stop at breakpoints, and move between branches and through a search."""

import asyncio
import os

from msgspec.structs import replace
from rich.console import Group

from goldcall.agent import LIVE_ORIGINS, RepeatingAgent, add_attempts, all_attempts, is_finished
from goldcall.dialogues import SEARCH, Episode, ToolCalls, UserError, did_you_mean
from goldcall.runs.agents import FORMATS
from goldcall.store import saved_formats

from ..session.branches import Branch, PendingStep
from ..session.edits import awaits_person, rewind
from ..session.frontend import Choice, Page
from ..session.session import Session
from ..session.steps import SEARCH_BREAKPOINT, pause, step, step_with
from ..views.pages import branch_columns, format_author
from ..views.text import heading, verdict_label
from ..views.transcript import format_plan, tree_rows, tree_title
from .settings import format_choices, model_choices
from .table import parse_positive, resolve_choice, split_words

STOPPED = "Stopped. The step that was under way is dropped."
_MAX_COMPARED = 3


async def do_step(session: Session, _: str) -> None:
    async with session.exclusive_job():
        await step(session)


async def do_run(session: Session, _: str) -> None:
    async with session.exclusive_job():
        while await step(session) and not (is_finished(session.episode) or awaits_person(session.episode)):
            await asyncio.sleep(0)  # a scripted model never waits, and key presses must get through


async def do_until(session: Session, _: str) -> None:
    if not await _run_across_dialogues(session, stop_if_wrong=True):
        session.frontend.show_message("That was the last dialogue, and no further step was wrong.")


async def _run_across_dialogues(session: Session, stop_if_wrong: bool) -> bool:
    """Return whether it stopped before the end of the last dialogue."""
    async with session.exclusive_job():
        while True:
            await asyncio.sleep(0)
            if not is_finished(session.episode):
                wrong_before = _wrong_steps(session.episode)
                attempt = await step(session)
                if attempt is None or (stop_if_wrong and attempt.verdict.status == "wrong"):
                    return True
                if stop_if_wrong and (judged := _wrong_steps(session.episode) - wrong_before):
                    session.frontend.show_message(f"The judge found step {min(judged) + 1} wrong.")
                    return True
            elif dialogue := session.adjacent_dialogue(1):
                session.open_dialogue(dialogue)
                if session.pending:  # the user left it there, and has not said that it may run
                    pause(session, session.pending, session.branch)
                    return True
            else:
                return False


def _wrong_steps(episode: Episode) -> set[int]:
    return {attempt.step for attempt in episode.attempts if attempt.verdict.status == "wrong"}


async def do_stop(session: Session, _: str) -> None:
    if session.busy:
        await session.stop()
        session.frontend.show_message(STOPPED)
    elif session.batch:
        session.batch.client.stop()
        session.frontend.show_message("Stopping the batch once the requests in flight are answered.")
    elif session.overviews and session.frontend.has_screens:  # this is Esc, so it also goes back
        session.frontend.show_overview()
    else:
        session.frontend.show_message("Nothing is running.")


async def do_undo(session: Session, _: str) -> None:
    await session.stop()
    if session.pending:
        await do_drop(session, "")
        return
    branch, episode = session.branch, session.episode
    if not episode.attempts:
        raise UserError("There is no step to undo.")
    undone = [*branch.undone, episode]
    session.commit(rewind(episode, -1), branch)
    branch.undone = undone
    report = await session.live_calls.roll_back_to(session.episode) if session.live_calls else ""
    session.frontend.show_message(f"Undid step {episode.attempts[-1].step + 1}. {report}".rstrip())


async def do_redo(session: Session, _: str) -> None:
    """Restore what /undo dropped. The model is not asked, but a live call that was rolled back is made again."""
    async with session.exclusive_job():
        branch = session.branch
        if not branch.undone:
            raise UserError("There is no step to redo.")
        *undone, restored = branch.undone
        if isinstance(restored, PendingStep):
            pause(session, restored, branch)
            branch.undone = undone
            return
        attempt = restored.attempts[-1]
        if isinstance(attempt.turn, ToolCalls) and any(seen.origin in LIVE_ORIGINS for seen in attempt.turn.results):
            restored = await step_with(session, RepeatingAgent(attempt), branch.episode)
            if restored.attempts[-1].turn != attempt.turn:  # the later steps followed from the old result
                undone = []
        session.commit(restored, branch)
        branch.undone = undone
    session.frontend.step_added()
    session.frontend.show_message(f"Redid step {attempt.step + 1}.")


def retry_choices(session: Session) -> list[Choice]:
    return [*format_choices(session), *model_choices(session)]


def _is_format(name: str) -> bool:
    """Whether a word names a format or a template file, and not a model."""
    if name in FORMATS or name in saved_formats():
        return True
    return not name.startswith("local/") and os.path.isfile(name)  # noqa: PTH113 (pathlib's raises on a long name)


async def do_retry(session: Session, argument: str) -> None:
    async with session.exclusive_job():
        episode, pending = session.episode, session.selected_pending
        index = len(episode.attempts) if pending else session.selected
        before = pending.attempt if pending else episode.attempts[index]
        if changes := {"format" if _is_format(word) else "model": word for word in split_words(argument)}:
            await session.configure(**changes)
        old_branch, old_cursor = session.branch, session.cursor
        session.switch_to(Branch(rewind(episode, index)))
        try:
            attempt = await step(session)
        except BaseException:
            if len(session.episode.attempts) == index:  # no reply came, so the new branch is of no use
                session.branches.remove(session.branch)
                session.switch_to(old_branch, old_cursor)
            raise
    if attempt:
        was, now = "pending" if pending else verdict_label(before.verdict).plain, verdict_label(attempt.verdict).plain
        hint = "/branch goes back." if pending else "/branches compares the two."
        session.frontend.show_message(f"Step {attempt.step + 1} was {was}, and is now {now}. {hint}")


async def do_select(session: Session, argument: str) -> None:
    index = parse_positive(argument) - 1 - session.episode.start
    if not 0 <= index < len(session.episode.attempts):
        raise UserError(f"This branch has no step {argument}.")
    session.switch_to(session.branch, index)


async def do_fork(session: Session, _: str) -> None:
    await session.stop()
    session.commit(rewind(session.episode, session.selected + 1))
    number = len(session.sibling_branches)
    session.frontend.show_message(f"Branch {number} continues after step {session.episode.next_step}.")


async def do_restart(session: Session, _: str) -> None:
    await session.stop()
    if (dialogue := session.suite.by_id.get(session.episode.dialogue.id)) is None:
        raise UserError("/chat starts a new chat.")
    session.switch_to(session.new_branch(dialogue))


def branch_choices(session: Session) -> list[Choice]:
    choices = []
    for number, branch in enumerate(session.sibling_branches, 1):
        episode = branch.episode
        details, status = [f"to step {episode.next_step}"], ""
        if branch.pending:
            details.append("at a breakpoint")
        if episode.edited:
            details.append("edited")
        if episode.attempts:
            details.append(format_author(episode.attempts[-1]))
            status = episode.attempts[-1].verdict.status
        choices.append(Choice(str(number), ", ".join(details), status, current=branch is session.branch))
    return choices


async def do_branch(session: Session, argument: str) -> None:
    if number := await resolve_choice(session, "Branches", branch_choices(session), argument):
        await session.stop()
        session.switch_to(session.sibling_branches[int(number) - 1])


async def do_branches(session: Session, _: str) -> None:
    started = [branch for branch in session.sibling_branches if branch.episode.attempts]
    if len(started) < 2:
        raise UserError("There is nothing to compare yet. /retry makes a second branch.")
    recent = [branch for branch in session.branches if branch in started][-_MAX_COMPARED:]
    shown = [branch for branch in started if branch in recent]
    session.frontend.show_pages([Page("Branches", lambda: branch_columns(session, shown))])


# Breakpoints


def break_choices(session: Session) -> list[Choice]:
    """The tools of the whole suite, since a breakpoint outlasts the open dialogue, and then the error classes."""
    from goldcall.reports.analysis import ERROR_CLASSES

    toolsets = session.suite.dataset.toolsets.values()
    tools = {name: api.tool.description for toolset in toolsets for name, api in toolset.apis.items()}
    search = {SEARCH_BREAKPOINT: "any API Search"} if SEARCH in tools else {}
    return [Choice(name, detail) for name, detail in (search | dict(sorted(tools.items())) | ERROR_CLASSES).items()]


def _find_name(typed: str, names: list[str]) -> str | None:
    """Letter case counts only between two names that differ by nothing else."""
    return typed if typed in names else next((name for name in names if name.casefold() == typed.casefold()), None)


async def do_break(session: Session, argument: str) -> None:
    if argument:
        known = [choice.value for choice in break_choices(session)]
        if (name := _find_name(argument, known)) is None:
            hint = did_you_mean(argument, known) or " Tab completes the names, and /unbreak clears breakpoints."
            raise UserError(f"There is no tool or error class called {argument[:200]}.{hint}")
        if name not in session.breakpoints:
            session.breakpoints.append(name)
    _list_breakpoints(session)


async def do_unbreak(session: Session, argument: str) -> None:
    if not argument:
        session.breakpoints.clear()
    elif name := _find_name(argument, session.breakpoints):
        session.breakpoints.remove(name)
    else:
        raise UserError(f"No breakpoint is set on {argument[:200]}.{did_you_mean(argument, session.breakpoints)}")
    _list_breakpoints(session)


def _list_breakpoints(session: Session) -> None:
    session.frontend.session_changed()
    if session.breakpoints:
        names = ", ".join(session.breakpoints)
        session.frontend.show_message(f"Set to break on {names}. /run or /continue stops there; /unbreak clears.")
    else:
        session.frontend.show_message("No breakpoints. /break takes a tool's name, an error class, or search.")


async def do_continue(session: Session, _: str) -> None:
    if not session.breakpoints:  # it would pay for the whole suite
        raise UserError("No breakpoint is set. /break sets one, and /run goes to the end of this dialogue.")
    if not await _run_across_dialogues(session, stop_if_wrong=False):
        session.frontend.show_message("That was the last dialogue, and no further step reached a breakpoint.")


async def do_drop(session: Session, _: str) -> None:
    await session.stop()
    branch = session.branch
    if (pending := branch.pending) is None:
        raise UserError("No step is pending at a breakpoint. /undo drops the last step.")
    branch.pending = None
    branch.undone.append(pending)
    session.switch_to(branch)
    session.frontend.show_message(f"Dropped step {pending.attempt.step + 1}. /step asks again; /redo brings it back.")


def unbreak_choices(session: Session) -> list[Choice]:
    return [Choice(name) for name in session.breakpoints]


# Searching over branches


async def do_strategy(session: Session, argument: str) -> None:
    name, _, count = argument.partition(" ")
    if name not in ("react", "dfs", "off") or (count and name == "off"):
        raise UserError("Write /strategy react [ATTEMPTS], /strategy dfs [WIDTH] or /strategy off.")
    await session.configure(
        strategy=None if name == "off" else name,
        tries=parse_positive(count.strip()) if count else None,
        max_depth=session.settings.max_depth if name != "off" or session.suite.info.finish else None,
        max_requests=session.settings.max_requests if name == "dfs" else None,
    )
    session.switch_to(session.new_branch(session.suite_dialogue))
    plan = session.episode.plan
    strategy = f"the strategy {format_plan(plan)}" if plan else "no search"
    session.frontend.show_message(f"A new branch, with {strategy}.")


async def do_tree(session: Session, argument: str) -> None:
    """Show the search tree or, given the number of a try, branch off after that try."""
    episode = session.episode
    if not episode.plan:
        raise UserError("This episode has no search tree. /strategy dfs starts one, and /branches compares retries.")
    if not argument:
        rows = tree_rows(episode, session.selected_attempt if episode.attempts else None)
        session.frontend.show_pages([Page("Tree", lambda: Group(heading(tree_title(episode)), *rows))])
        return
    if (count := parse_positive(argument)) > len(all_attempts(episode)):
        raise UserError(f"This search has no try {count}.")
    await session.stop()
    session.commit(add_attempts(replace(episode, attempts=(), dropped=(), labels=None), all_attempts(episode)[:count]))
    number = len(session.sibling_branches)
    session.frontend.show_message(f"Branch {number} is the search as it was after try {count}. /branch goes back.")
