"""The one command table. It serves the line shell and the TUI's input, keys, palette, footer and help."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from goldcall.agent import ModelError, ModelUnusable
from goldcall.dialogues import UserError, did_you_mean

from ..bench.front import Page
from ..bench.workbench import Workbench
from . import browsing, choosing, looking, moving, prompting, searching, steering, stepping
from .command import Command


async def _help(bench: Workbench, _: str) -> None:
    bench.front.show([Page("Help", lambda: help_text(bench.front.keys))])


async def _theme(bench: Workbench, _: str) -> None:
    bench.front.switch_theme()


async def _quit(bench: Workbench, _: str) -> None:
    bench.front.quit()


GROUPS: dict[str, tuple[Command, ...]] = {
    "Step": stepping.COMMANDS,
    "Go to": moving.COMMANDS,
    "Look": looking.COMMANDS,
    "Choose": choosing.COMMANDS,
    "Search over branches": searching.COMMANDS,
    "Debug a prompt format": prompting.COMMANDS,
    "Take a hand": steering.COMMANDS,
    "Runs": browsing.COMMANDS,
    "Other": (
        Command("theme", _theme, "Switch between the dark and light themes"),
        Command("help", _help, "List the commands", key="f1", in_footer=True),
        Command("quit", _quit, "Quit; every answer is stored already", key="ctrl+q", in_footer=True),
    ),
}
TABLE = {command.name: command for commands in GROUPS.values() for command in commands}


async def execute(bench: Workbench, line: str) -> None:
    """Do what a line says. An empty one steps, and one with no slash is said to the agent. Failures become messages."""
    line = line.strip() or "/step"
    name, _, argument = line[1:].partition(" ") if line.startswith("/") else ("say", "", line)
    try:
        if name.lower() not in TABLE:
            hint = did_you_mean(f"/{name}", (f"/{each}" for each in TABLE))
            raise UserError(f"There is no command /{name}.{hint} /help lists them.")
        await TABLE[name.lower()].run(bench, argument.strip())
    except (UserError, ModelError, OSError) as error:
        bench.front.tell(explained(error), error=True)


def explained(error: Exception) -> str:
    if isinstance(error, ModelUnusable):
        return f"{error} /model chooses another; /model gold needs no key or network."
    return f"{error} Nothing is lost: the same command asks again." if isinstance(error, ModelError) else str(error)


def key_name(key: str) -> str:
    return {"escape": "Esc", "enter": "Enter"}.get(key) or key.upper().replace("CTRL+", "Ctrl-")


def help_text(other_keys: dict[str, str]) -> RenderableType:
    """`other_keys` are a shell's own. Commands' keys are listed only for a shell that has some."""
    parts: list[RenderableType] = []
    sections = {
        title: [
            (f"/{each.name} {each.argument}", key_name(each.key) if other_keys else "", each.help) for each in group
        ]
        for title, group in GROUPS.items()
    }
    own = {"Keys": [(key, "", does) for key, does in other_keys.items()]} if other_keys else {}
    for title, rows in (own | sections).items():
        table = Table(box=None, show_header=False, padding=(0, 1, 0, 0), pad_edge=False)
        table.add_column(width=26, style="cyan")
        table.add_column(width=6 if other_keys else 0, style="bold")
        for row in rows:
            table.add_row(*map(Text, row))
        parts += [Text(title, "bold"), table, Text()]
    return Group(*parts[:-1])
