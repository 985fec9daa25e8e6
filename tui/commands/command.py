"""A slash command, and helpers that read its argument."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from goldcall.dialogues import UserError

from ..session.frontend import Choice, filter_choices
from ..session.session import Session


class Command(NamedTuple):
    name: str
    run: Callable[[Session, str], Awaitable[None]]
    """Takes the session, and the text after the command's name."""
    help: str
    usage: str = ""
    """Its argument, as help shows it."""
    key: str = ""
    """Its key in the TUI."""
    in_footer: bool = False
    choices: Callable[[Session], Sequence[Choice]] | None = None
    """What its argument completes to."""


def fixed_choices(*values: str) -> Callable[[Session], Sequence[Choice]]:
    return lambda _: [Choice(value) for value in values]


async def resolve_choice(session: Session, title: str, choices: Sequence[Choice], argument: str) -> str | None:
    """Return the choice that `argument` names, or the only one that it matches. Otherwise let the user pick."""
    if any(choice.value == argument for choice in choices):
        return argument
    matches = filter_choices(argument, choices)
    if not matches:
        raise UserError(f"{title}: nothing matches {argument}." if argument else f"{title}: there are none yet.")
    if argument and len(matches) == 1:
        return matches[0].value
    return await session.frontend.pick(title, choices, argument)


def is_number(argument: str) -> bool:
    return argument.isascii() and argument.isdigit() and len(argument) < 9


def parse_positive(argument: str) -> int:
    if not is_number(argument) or int(argument) == 0:
        raise UserError(f"That needs a whole number from 1{', not ' + argument if argument else ''}.")
    return int(argument)
