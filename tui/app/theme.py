"""The dark and light themes. Views name the terminal's eight colours, and each theme gives those its own shades."""

from typing import NamedTuple

from rich.color import parse_rgb_hex
from rich.terminal_theme import TerminalTheme
from textual.theme import Theme


class Palette(NamedTuple):
    name: str
    dark: bool
    background: str
    surface: str
    border: str
    muted: str
    foreground: str
    gold: str
    red: str
    green: str
    yellow: str
    blue: str
    magenta: str
    cyan: str

    def to_theme(self) -> Theme:
        return Theme(
            name=self.name,
            dark=self.dark,
            primary=self.gold,
            secondary=self.blue,
            accent=self.gold,
            success=self.green,
            warning=self.yellow,
            error=self.red,
            foreground=self.foreground,
            background=self.background,
            surface=self.surface,
            panel=self.surface,
            variables={
                "border": self.gold,
                "border-blurred": self.border,
                "text-muted": self.muted,
                "footer-background": self.background,
                "footer-key-foreground": self.gold,
                "footer-description-foreground": self.muted,
                "block-cursor-background": self.border,
                "block-cursor-foreground": self.foreground,
                "scrollbar": self.border,
                "scrollbar-hover": self.muted,
                "scrollbar-active": self.gold,
                "scrollbar-background": self.background,
                "scrollbar-background-hover": self.background,
                "scrollbar-background-active": self.background,
            },
        )

    def to_terminal_theme(self) -> TerminalTheme:
        colours = (self.muted, self.red, self.green, self.yellow, self.blue, self.magenta, self.cyan, self.foreground)
        background, foreground, *normal = (
            parse_rgb_hex(colour[1:]) for colour in (self.background, self.foreground, *colours)
        )
        return TerminalTheme(background, foreground, [*normal])


DARK = Palette(
    name="goldcall-dark",
    dark=True,
    background="#15171e",
    surface="#20242f",
    border="#3b4255",
    muted="#8f98ae",
    foreground="#d8dce8",
    gold="#e8b95e",
    red="#f27d8a",
    green="#8fd19a",
    yellow="#dcc48e",
    blue="#86aef5",
    magenta="#c3a1f0",
    cyan="#7fc4d1",
)
LIGHT = Palette(
    name="goldcall-light",
    dark=False,
    background="#fbfaf6",
    surface="#efece2",
    border="#c9c5b8",
    muted="#666a75",
    foreground="#23262f",
    gold="#94620a",
    red="#bd2a3c",
    green="#1e7638",
    yellow="#85600f",
    blue="#2556b8",
    magenta="#7b3fb8",
    cyan="#116b7c",
)
