"""Commands that set and clear breakpoints."""

from goldcall.dialogues import SEARCH, UserError, did_you_mean

from ..session.frontend import Choice
from ..session.session import Session
from ..session.steps import SEARCH_BREAKPOINT
from .command import Command
from .steps import drop_pending_step, run_to_breakpoint


def _breakpoint_choices(session: Session) -> list[Choice]:
    """The tools of the whole suite, since a breakpoint outlasts the open dialogue, and then the error classes."""
    from goldcall.reports.analysis import ERROR_CLASSES

    toolsets = session.suite.dataset.toolsets.values()
    tools = {name: api.tool.description for toolset in toolsets for name, api in toolset.apis.items()}
    search = {SEARCH_BREAKPOINT: "any API Search"} if SEARCH in tools else {}
    return [Choice(name, detail) for name, detail in (search | dict(sorted(tools.items())) | ERROR_CLASSES).items()]


def _find_name(typed: str, names: list[str]) -> str | None:
    """Letter case counts only between two names that differ by nothing else."""
    return typed if typed in names else next((name for name in names if name.casefold() == typed.casefold()), None)


async def set_breakpoint(session: Session, argument: str) -> None:
    if argument:
        known = [choice.value for choice in _breakpoint_choices(session)]
        if (name := _find_name(argument, known)) is None:
            hint = did_you_mean(argument, known) or " Tab completes the names, and /unbreak clears breakpoints."
            raise UserError(f"There is no tool or error class called {argument[:200]}.{hint}")
        if name not in session.breakpoints:
            session.breakpoints.append(name)
    _list_breakpoints(session)


async def clear_breakpoint(session: Session, argument: str) -> None:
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


BREAKPOINT_COMMANDS = (
    Command(
        "break",
        set_breakpoint,
        "Stop before a tool's call, an error or a search; or list the breakpoints",
        usage="[API|ERROR|search]",
        choices=_breakpoint_choices,
    ),
    Command(
        "unbreak",
        clear_breakpoint,
        "Clear a breakpoint, or all of them",
        usage="[NAME]",
        choices=lambda session: [Choice(name) for name in session.breakpoints],
    ),
    Command("continue", run_to_breakpoint, "Run, through further dialogues too, to the next breakpoint"),
    Command("drop", drop_pending_step, "Drop the step that is pending at a breakpoint"),
)
