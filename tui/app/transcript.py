"""The left pane: the episode as foldable blocks, and the answer that is arriving."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from goldcall.agent import Streamed

from ..bench.workbench import Workbench
from ..views.blocks import Block, blocks
from ..views.text import plain

_LONG = 400
_LIVE_TAIL = 3000


class BlockView(Static):
    def __init__(self, block: Block) -> None:
        super().__init__(classes=f"-{block.kind}")
        self.block = block
        self.folded = block.kind in ("result", "thought") and len(block.body) > _LONG
        self._draw()

    def fold(self) -> None:
        self.folded = not self.folded
        self._draw()

    def _draw(self) -> None:
        block = self.block
        label = Text.assemble(("▸ " if self.folded else "", "dim"), (block.kind, "bold"), " ")
        body = block.body[:_LONG] if self.folded else block.body
        if self.folded:
            body.plain = body.plain.replace("\n", " ")
        badge = Text.assemble(block.badge, " " if self.folded else "\n") if block.badge else ""
        self.update(Text.assemble(label, badge, body))
        self.set_class(self.folded, "-folded")

    def on_click(self) -> None:
        self.query_ancestor(Transcript).clicked(self)


class Transcript(VerticalScroll, can_focus=False):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(id="transcript")
        self._bench = bench
        self._views: list[BlockView] = []
        self._at: int | None = None
        """The selected block; None follows the latest."""
        self._live = Static(id="live")
        self._arriving: list[str] = []
        self._dirty = False

    def compose(self) -> ComposeResult:
        yield self._live

    def on_mount(self) -> None:
        self.set_interval(1 / 20, self._draw_live)  # drawing each token would fall behind a quick model

    def stream(self, piece: Streamed) -> None:
        self._arriving = [] if piece.kind == "restart" else self._arriving
        self._arriving.append(piece.text)
        self._dirty = True

    def _draw_live(self) -> None:
        if self._dirty:
            self._dirty = False
            self._arriving = ["".join(self._arriving)[-_LIVE_TAIL:]]
            self._live.update(plain(self._arriving[0]).append("▌", "dim"))
            self._follow()

    async def redraw(self) -> None:
        """Blocks that are unchanged stay, and so stay folded or not."""
        bench = self._bench
        wanted = blocks(bench.episode, bench.show_gold)
        pairs = enumerate(zip(wanted, self._views, strict=False))
        same = next((at for at, (block, view) in pairs if block != view.block), min(len(wanted), len(self._views)))
        stale, fresh = self._views[same:], [BlockView(block) for block in wanted[same:]]
        self._views[same:] = fresh
        self._live.display = bench.busy
        if stale or fresh or not bench.busy:
            self._arriving, self._dirty = [], True
        with self.app.batch_update():
            await self.remove_children(stale)
            await self.mount_all(fresh, before=self._live)
        if stale or fresh or not self._agrees():
            own = [at for at, view in enumerate(self._views) if view.block.badge and view.block.attempt == bench.cursor]
            self._mark(own[0] if own and bench.cursor is not None else None)

    def _agrees(self) -> bool:
        """Whether the selected block is the workbench's selection."""
        if self._at is None:
            return self._bench.cursor is None
        return self._bench.block is not None or self._views[self._at].block.attempt == self._bench.cursor

    def move(self, offset: int) -> None:
        at = (len(self._views) if self._at is None else self._at) + offset
        self._select(max(0, at) if self._views and at < len(self._views) else None)

    def fold(self) -> None:
        if self._views:
            self._views[-1 if self._at is None else self._at].fold()

    def clicked(self, view: BlockView) -> None:
        if view.has_class("-selected"):
            view.fold()
        elif view in self._views:
            self._select(self._views.index(view))

    def _select(self, at: int | None) -> None:
        bench = self._bench
        self._mark(at)
        bench.cursor = bench.block = None
        if at is not None:
            block = self._views[at].block
            # A user's turn stands for the step that answers it.
            bench.cursor = next(
                (view.block.attempt for view in self._views[at:] if view.block.attempt is not None), None
            )
            bench.block = ("result", block.call) if block.turn is None else ("user", block.turn)
        bench.front.changed()

    def _mark(self, at: int | None) -> None:
        self._at = at
        for index, view in enumerate(self._views):
            view.set_class(index == at, "-selected")
        if at is None:
            self.call_after_refresh(self.scroll_end, animate=False, immediate=True)
        else:
            self.call_after_refresh(self._views[at].scroll_visible, animate=False)

    def _follow(self) -> None:
        """Keep the newest text in view, unless the reader has gone elsewhere."""
        if self._at is None and self.max_scroll_y - self.scroll_y < 3:
            self.scroll_end(animate=False)
