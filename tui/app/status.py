"""The lines above the input: the last message, what the model is busy with, and a batch's progress."""

from rich.text import Text
from textual.widgets import Static

from goldcall.agent import Working

from ..views.text import lines, plain

_BAR = 16


class Status(Static):
    def __init__(self) -> None:
        super().__init__(id="status")
        self._message: Text | None = None
        self._working: Working | None = None
        self._progress: Working | None = None
        self._dirty = self.display = False

    def on_mount(self) -> None:
        self.set_interval(1 / 10, self._draw)

    def tell(self, text: str, error: bool) -> None:
        self._message = (plain(f"✗ {text}", "red", 600) if error else plain(text, most=600)) if text else None
        self._dirty = True
        self._draw()

    def working(self, event: Working | None) -> None:
        self._dirty |= event != self._working
        self._working = event

    def progress(self, event: Working | None) -> None:
        self._progress, self._dirty = event, True

    def _draw(self) -> None:
        if self._dirty and self.is_mounted:
            self._dirty = False
            rows = [_bar(event) for event in (self._progress, self._working) if event]
            rows += [self._message] if self._message else []
            self.display = bool(rows)
            self.update(lines(rows))


def _bar(event: Working) -> Text:
    if not event.total:
        return plain(f"{event.what}…", "dim", 300)
    share = min(1.0, event.done / event.total)
    full = round(share * _BAR)
    return Text.assemble(
        ("█" * full, "cyan"), ("░" * (_BAR - full), "dim"), f" {share:.0%} ", plain(event.what, most=300)
    )
