"""The help page, and the commands that concern only the frontend."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..session.frontend import Page
from ..session.session import Session
from .table import SECTIONS, format_key

_SYMBOLS = (
    (("✓", "green"), "right", ("✗", "red"), "wrong"),
    (("○", "dim"), "still to come", ("◐", "yellow"), "a dialogue under way"),
    (("·", "dim"), "not scored, such as a reply", ("!", "red"), "not scored, but the call failed"),
    (("=", "dim"), "an argument that is gold's", ("≈", "cyan"), "differs but is accepted, or similar"),
    (("≠", "red"), "a wrong argument", ("◆", "magenta"), "a breakpoint"),
)
_TERMS = {
    "gold": "The calls and replies that the dialogue expects.",
    "teacher-forced": "Each step sees gold's history, so errors do not spread.",
    "free-running": "Each step sees the model's own earlier calls.",
    "uncertain": "A guess about free text decided it; /judge settles it.",
    "follows step N": "Wrong because of that step, and not counted again.",
}


async def do_help(session: Session, _: str) -> None:
    session.frontend.show_pages([Page("Help", lambda: _help_page(session.frontend.key_help))])


async def do_theme(session: Session, _: str) -> None:
    session.frontend.toggle_theme()


async def do_quit(session: Session, _: str) -> None:
    session.frontend.quit()


def _help_page(key_help: dict[str, str]) -> RenderableType:
    """The line shell has no `key_help`, and the commands' keys are then left out too."""
    sections = {"Keys": [(key, "", action) for key, action in key_help.items()]} if key_help else {}
    for title, commands in SECTIONS.items():
        sections[title] = [
            (f"/{command.name} {command.usage}", format_key(command.key) if key_help else "", command.help)
            for command in commands
        ]
    parts: list[RenderableType] = [_draw_legend(), Text()]
    for title, rows in sections.items():
        table = Table(box=None, show_header=False, padding=(0, 1, 0, 0), pad_edge=False)
        table.add_column(width=20 if title == "Keys" else 27, style="cyan")
        table.add_column(width=6 if key_help and title != "Keys" else 0, style="bold")
        for row in rows:
            table.add_row(*map(Text, row))
        parts += [Text(title, "bold"), table, Text()]
    return Group(*parts[:-1])


def _draw_legend() -> RenderableType:
    symbols, terms = Table.grid(padding=(0, 2)), Table.grid(padding=(0, 2))
    for left_symbol, left, right_symbol, right in _SYMBOLS:
        symbols.add_row(Text.assemble(left_symbol, " ", left), Text.assemble(right_symbol, " ", right))
    for term, meaning in _TERMS.items():
        terms.add_row(Text(term, "cyan"), Text(meaning))
    return Group(Text("Legend", "bold"), symbols, Text(), terms)
