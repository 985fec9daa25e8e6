"""The table of all commands. It drives the line shell, and the TUI's input, keys, palette, footer and help."""

from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from goldcall.agent import ModelError, ModelUnusable
from goldcall.dialogues import UserError, did_you_mean

from ..session.frontend import Page
from ..session.session import Session
from ..views.legend import draw_legend
from .breakpoints import BREAKPOINT_COMMANDS
from .causes import CAUSE_COMMANDS
from .command import Command
from .configuration import SETTING_COMMANDS
from .inspection import INSPECTION_COMMANDS
from .intervention import INTERVENTION_COMMANDS
from .navigation import DIALOGUE_COMMANDS
from .options import OPTION_COMMANDS
from .prompt import TEMPLATE_COMMANDS
from .runs import RUN_COMMANDS
from .steps import SEARCH_COMMANDS, STEP_COMMANDS


async def _show_help(session: Session, _: str) -> None:
    session.frontend.show_pages([Page("Help", lambda: _help_page(session.frontend.key_help))])


async def _toggle_theme(session: Session, _: str) -> None:
    session.frontend.toggle_theme()


async def _quit(session: Session, _: str) -> None:
    session.frontend.quit()


SECTIONS: dict[str, tuple[Command, ...]] = {
    "Step": STEP_COMMANDS,
    "Breakpoints": BREAKPOINT_COMMANDS,
    "Go to": DIALOGUE_COMMANDS,
    "Inspect": INSPECTION_COMMANDS,
    "Settings": (*SETTING_COMMANDS, *OPTION_COMMANDS),
    "Search over branches": SEARCH_COMMANDS,
    "Debug a prompt format": TEMPLATE_COMMANDS,
    "Intervene": INTERVENTION_COMMANDS,
    "Runs": RUN_COMMANDS,
    "From a score to a fix": CAUSE_COMMANDS,
    "Other": (
        Command("theme", _toggle_theme, "Switch between the dark and light themes"),
        Command("help", _show_help, "List the commands", key="f1", in_footer=True),
        Command("quit", _quit, "Quit; every answer is stored already", key="ctrl+q", in_footer=True),
    ),
}
COMMANDS = {command.name: command for section in SECTIONS.values() for command in section}


class PanelAction(NamedTuple):
    command: str
    label: str


PANEL_KEYS = {
    "e": PanelAction("edit call", "Edit call"),
    "g": PanelAction("gold", "Take gold"),
    "b": PanelAction("break", "Breakpoints"),
    "d": PanelAction("drop", "Drop"),
    "v": PanelAction("prompt", "Request"),
    "s": PanelAction("state", "State"),
    "c": PanelAction("causes", "Causes"),
    "o": PanelAction("open", "Find"),
    "n": PanelAction("next", "Next"),
    "p": PanelAction("previous", "Previous"),
}
"""The TUI's single letters, which work while a panel has the focus.

None asks the model, since the user may take the input to have the focus and type a sentence.
"""


async def run_command(session: Session, line: str) -> None:
    """Run a line of input. An empty line is /step, and one with no slash is /say. An error becomes a message."""
    line = line.strip() or "/step"
    name, _, argument = line[1:].partition(" ") if line.startswith("/") else ("say", "", line)
    try:
        if name.lower() not in COMMANDS:
            hint = did_you_mean(f"/{name}", (f"/{known}" for known in COMMANDS))
            raise UserError(f"There is no command /{name}.{hint} /help lists them.")
        await COMMANDS[name.lower()].run(session, argument.strip())
    except (UserError, ModelError, OSError) as error:
        show_error(session, error)


def show_error(session: Session, error: Exception) -> None:
    """Show an error and, if it is a model's, what to do next."""
    message = str(error)
    if isinstance(error, ModelUnusable):
        message += " /model chooses another; /model gold needs no key or network."
    elif isinstance(error, ModelError):
        message += " Nothing is lost: the same command asks again."
    session.frontend.show_message(message, error=True)


def format_key(key: str) -> str:
    return {"escape": "Esc", "enter": "Enter"}.get(key) or key.upper().replace("CTRL+", "Ctrl-")


def _help_page(key_help: dict[str, str]) -> RenderableType:
    """The line shell has no `key_help`, and the commands' keys are then left out too."""
    sections = {"Keys": [(key, "", action) for key, action in key_help.items()]} if key_help else {}
    for title, commands in SECTIONS.items():
        sections[title] = [
            (f"/{command.name} {command.usage}", format_key(command.key) if key_help else "", command.help)
            for command in commands
        ]
    parts: list[RenderableType] = [draw_legend(), Text()]
    for title, rows in sections.items():
        table = Table(box=None, show_header=False, padding=(0, 1, 0, 0), pad_edge=False)
        table.add_column(width=20 if title == "Keys" else 26, style="cyan")
        table.add_column(width=6 if key_help and title != "Keys" else 0, style="bold")
        for row in rows:
            table.add_row(*map(Text, row))
        parts += [Text(title, "bold"), table, Text()]
    return Group(*parts[:-1])
