"""A line of keys that can be clicked."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.style import Style
from rich.text import Text
from textual import events
from textual.widget import Widget

_KEY_NAMES = {"escape": "esc", "question_mark": "?", "slash": "/", "right": "→", "pagedown": "pgdn"}


class Hint(NamedTuple):
    key: str
    label: str


class KeyHints(Widget):
    """Where they do not all fit, it keeps the first and the last few. Textual's Footer would cut Help off."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES = {"key-hints--key"}

    def __init__(self, *hints: Hint) -> None:
        super().__init__()
        self._hints: Sequence[Hint] = hints
        self._last: Sequence[Hint] = ()

    def show(self, hints: Sequence[Hint], last: Sequence[Hint] = ()) -> None:
        if (hints, last) != (self._hints, self._last):
            self._hints, self._last = hints, last
            self.refresh()

    def render(self) -> Text:
        parts, last = [*map(self._draw_hint, self._hints)], [*map(self._draw_hint, self._last)]
        while parts and sum(part.cell_len + 2 for part in (*parts, *last)) - 2 > self.size.width:
            parts.pop()
        return Text("  ", no_wrap=True).join([*parts, *last])

    def _draw_hint(self, hint: Hint) -> Text:
        key = _KEY_NAMES.get(hint.key, hint.key.replace("ctrl+", "^"))
        text = Text.assemble((key, self.get_component_rich_style("key-hints--key")), f" {hint.label}")
        text.stylize(Style.from_meta({"key": hint.key}))
        return text

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)
