"""The right pane: the running score, the gold calls, and the selected step's verdict."""

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from goldcall.agent import tries
from goldcall.dialogues import Attempt
from goldcall.scoring.free_running import matched_gold_calls

from ..bench.workbench import Workbench
from ..views import scores, verdicts
from ..views.text import one_line, verdict_name
from ..views.tree import tree_rows, tree_title


class SidePane(Vertical):
    def __init__(self, bench: Workbench) -> None:
        super().__init__(id="side")
        self._bench = bench

    def compose(self) -> ComposeResult:
        yield Static(id="score")
        yield Static(id="gold")
        yield Static(id="tree")
        with VerticalScroll(id="verdict-scroll", can_focus=False):
            yield Static(id="verdict")

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        bench = self._bench
        spent = scores.spending(bench.spent, bench.consulted)
        self.query_one("#score", Static).update(Group(scores.score(bench), spent))
        gold = self.query_one("#gold", Static)
        gold.border_title = "Gold calls"
        gold.update(self._gold())
        tree = self.query_one("#tree", Static)
        tree.display = bool(bench.episode.plan and bench.episode.attempts)
        gold.display = not bench.suite.finish
        if tree.display:
            tree.border_title = tree_title(bench.episode)
            tree.update(self._tree())
        self.query_one("#verdict-scroll").border_title = "Verdict"
        self.query_one("#verdict", Static).update(self._verdicts())

    def _gold(self) -> RenderableType:
        bench = self._bench
        episode = bench.episode
        if not bench.show_gold or not episode.dialogue.calls:
            return Text("None in this dialogue" if bench.show_gold else "Hidden; Ctrl-G shows them", "dim")
        current = episode.attempts[bench.selected].verdict.gold if episode.attempts else None
        rows = verdicts.gold_calls(episode, current)
        room = max(3, self.size.height // 3)
        if len(rows) <= room:
            return Group(*rows)
        focus = max(matched_gold_calls(episode), default=0) if current is None else current
        start = max(0, min(focus - 1, len(rows) - room + 1))
        return Group(*rows[start : start + room - 1], Text(f"  {start + 1}-{start + room - 1} of {len(rows)}", "dim"))

    def _tree(self) -> RenderableType:
        """The rows around the selected try."""
        bench = self._bench
        selected = bench.episode.attempts[bench.selected]
        rows, room = tree_rows(bench.episode, selected), max(3, self.size.height // (2 if bench.suite.finish else 4))
        if len(rows) <= room:
            return Group(*rows)
        focus = next(at for at, each in enumerate(tries(bench.episode)) if each is selected)
        start = max(0, min(focus - room // 2, len(rows) - room + 1))
        return Group(*rows[start : start + room - 1], Text("/tree shows all", "dim"))

    def _verdicts(self) -> RenderableType:
        bench = self._bench
        attempts = bench.episode.attempts
        if not bench.episode.dialogue.turns:
            return Text("Type what you want done. /apis lists what the model is offered.", "dim")
        if not attempts:
            return Text("No step yet. Enter asks the model for one, and Ctrl-R runs the whole dialogue.", "dim")
        selected = verdicts.verdict(bench, bench.selected)
        if len(attempts) == 1:
            return selected
        return Group(selected, Text(), Text("All steps", "bold"), *map(self._brief, attempts))

    def _brief(self, attempt: Attempt) -> Text:
        verdict = attempt.verdict
        row = Text.assemble(f"{attempt.step + 1} ", verdict_name(verdict), " ", no_wrap=True, overflow="ellipsis")
        worth_saying = self._bench.show_gold and (verdict.status != "unscored" or verdict.rouge_l is None)
        return row.append(one_line(verdict.reason, "dim")) if worth_saying else row
