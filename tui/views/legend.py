"""What help opens with: the symbols, and the three terms that the screen takes for granted."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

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


def draw_legend() -> RenderableType:
    symbols, terms = Table.grid(padding=(0, 2)), Table.grid(padding=(0, 2))
    for left_symbol, left, right_symbol, right in _SYMBOLS:
        symbols.add_row(Text.assemble(left_symbol, " ", left), Text.assemble(right_symbol, " ", right))
    for term, meaning in _TERMS.items():
        terms.add_row(Text(term, "cyan"), Text(meaning))
    return Group(Text("Legend", "bold"), symbols, Text(), terms)
