"""What a command is."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from goldcall.dialogues import UserError

from ..bench.front import Choice
from ..bench.workbench import Workbench
from ..fuzzy import matching


class Command(NamedTuple):
    name: str
    run: Callable[[Workbench, str], Awaitable[None]]
    help: str
    argument: str = ""
    """How its argument is shown in help."""
    key: str = ""
    """Its key in the TUI."""
    in_footer: bool = False
    choices: Callable[[Workbench], Sequence[Choice]] | None = None
    """What its argument completes to."""


def words(*values: str) -> Callable[[Workbench], Sequence[Choice]]:
    return lambda _: [Choice(value) for value in values]


async def chosen(bench: Workbench, title: str, choices: Sequence[Choice], argument: str) -> str | None:
    """The choice that the argument names or alone matches; otherwise the user picks one."""
    if any(choice.value == argument for choice in choices):
        return argument
    found = matching(argument, choices)
    if not found:
        raise UserError(f"{title}: nothing matches {argument}." if argument else f"{title}: there are none yet.")
    return found[0].value if argument and len(found) == 1 else await bench.front.pick(title, choices, argument)


def number(argument: str, default: int | None = None) -> int:
    if not argument and default is not None:
        return default
    if not (argument.isascii() and argument.isdigit() and len(argument) < 9 and int(argument)):
        raise UserError(f"That needs a whole number from 1{', not ' + argument if argument else ''}.")
    return int(argument)
