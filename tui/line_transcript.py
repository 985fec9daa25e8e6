"""The line shell's transcript. What is printed cannot be taken back, so it adds only what is new."""

from collections.abc import Callable

from rich.console import RenderableType
from rich.text import Text

from goldcall.agent import finished, tries
from goldcall.dialogues import Episode, ToolCalls

from .bench.workbench import Workbench
from .views import details, scores, verdicts
from .views.blocks import Block, backtrack_blocks, blocks
from .views.text import call_text, mark, plain


class LineTranscript:
    def __init__(self, bench: Workbench, print: Callable[[RenderableType], None]) -> None:
        self.bench, self._print = bench, print
        self._shown: list[Block] = []
        self._place: tuple[Episode, int | None] | None = None

    def changed(self) -> None:
        """Print the part of the transcript that is new. A new step is left to `stepped`."""
        bench = self.bench
        episode, before = bench.episode, self._place
        if before and before[0] is episode and before[1] == bench.cursor:
            return
        grew = before and episode.attempts and tries(episode)[:-1] == tries(before[0])
        if before and grew and bench.cursor is None and episode.dialogue is before[0].dialogue:
            return
        self._catch_up()
        if bench.cursor is not None:
            self._report(bench.cursor)

    def stepped(self) -> None:
        episode = self.bench.episode
        index = len(episode.attempts) - 1
        for note in backtrack_blocks(episode, index):
            self._print(note.body)
        self._report(index)
        now = blocks(episode, show_gold=False)
        self._shown = now[: max(at for at, block in enumerate(now) if block.attempt == index) + 1]
        self._catch_up()
        if finished(episode) and (episode.edited or not self.bench.suite.assesses(episode)):
            self.assessed()

    def assessed(self) -> None:
        dialogue, suite = self.bench.episode.dialogue, self.bench.suite
        if dialogue.has_gold or (suite.finish and dialogue.id in suite.by_id):
            self._print(scores.score(self.bench))

    def _catch_up(self) -> None:
        bench, before = self.bench, self._place
        episode, now = bench.episode, blocks(bench.episode, show_gold=False)
        if not before or (before[0].dialogue.id, before[0].mode) != (episode.dialogue.id, episode.mode):
            self._print(verdicts.title(bench))
            self._shown = []
        same = next((at for at, pair in enumerate(zip(now, self._shown, strict=False)) if pair[0] != pair[1]), None)
        for block in now[len(self._shown) if same is None else same :]:
            badge = Text.assemble(" (", block.badge, ")") if block.badge else ""
            self._print(Text.assemble((block.kind.capitalize(), "bold"), badge, ": ", block.body))
        self._shown, self._place = now, (episode, bench.cursor)

    def _report(self, index: int) -> None:
        bench = self.bench
        attempt = bench.episode.attempts[index]
        self._print(Text.assemble((f"Step {attempt.step + 1}, raw reply:", "bold"), "\n", details.raw_reply(attempt)))
        if isinstance(attempt.turn, ToolCalls):
            for block in blocks(bench.episode):
                if block.attempt == index and block.kind in ("editor", "search", "result"):
                    origin = Text.assemble(" (", block.badge, ")") if block.badge and block.kind == "result" else ""
                    self._print(Text.assemble((block.kind.capitalize(), "bold"), origin, ": ", block.body))
        if bench.show_gold and (gold := verdicts.gold_of(bench, attempt)):
            self._print(Text.assemble(("Gold: ", "bold"), plain(call_text(gold))))
        verdict = attempt.verdict
        name = verdict.status + (f" ({verdict.error_class})" if verdict.error_class else "")
        reason = verdict.reason if bench.show_gold else ""
        self._print(Text.assemble(("Verdict: ", "bold"), mark(verdict.status), plain(f" {name}. {reason}", most=2000)))
        for cause in verdicts.causes(bench, index):
            self._print(cause)
