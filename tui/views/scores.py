"""The score of an episode that has no gold, a judge's replies, and what has been spent."""

from collections.abc import Iterator, Sequence
from functools import reduce

from rich.text import Text

from goldcall.agent import split_reasoning
from goldcall.dialogues import Attempt, AuxiliaryCall, Usage
from goldcall.suites.stabletoolbench.options import ToolBenchOptions

from ..bench.workbench import Workbench
from . import verdicts
from .text import heading, lines, one_line, plain


def score(bench: Workbench) -> Text:
    episode = bench.episode
    if not bench.suite.finish or episode.dialogue.id not in bench.suite.by_id:
        return verdicts.score(bench)
    if episode.edited:
        return Text("Edited, not scored", "bold yellow")
    marks: dict[str, list[float]] = {}
    for mark in bench.suite.marks(episode, bench.agent.format):
        marks.setdefault(mark.metric, []).append(mark.value)
    if not marks:
        return heading("No score yet")
    return lines([*_judged(bench, marks), *_unjudged(marks)])


def _judged(bench: Workbench, marks: dict[str, list[float]]) -> Iterator[Text]:
    if not bench.settings.judge:
        yield heading("Answered; no judge" if marks["finished"][0] else "No answer")
        return
    sopr = f"{marks['sopr'][0]:.0%}" if "sopr" in marks else "unreadable"
    fac = f"{marks['fac'][0]:.0%}" if "fac" in marks else "unreadable"
    yield heading(f"SoPR {sopr} · FAC {fac}")
    if "sowr" in marks:
        outcome = "Won" if marks["sowr"][0] else "Tied" if marks["sowr_tie"][0] else "Lost"
        yield one_line(f"{outcome} against {bench.settings.of(ToolBenchOptions).reference}")
    yield one_line(f"Judge {bench.settings.judge} (/judge)")


def _unjudged(marks: dict[str, list[float]]) -> Iterator[Text]:
    if "relevant_apis" in marks:
        yield Text(f"Relevant APIs called {marks['relevant_apis'][0]:.0%}")
    if hits := marks.get("cache_hit_rate"):
        yield Text(f"Cache hits {sum(hits):.0f}/{len(hits)}")


def judgements(given: Sequence[AuxiliaryCall]) -> Text:
    rows = []
    for each in given:
        cut = ", cut off by the token limit" * each.reply.cut_off
        rows += [plain(f"── {each.model} {each.key}{cut}", "bold cyan"), plain(split_reasoning(each.reply.text)[1])]
    return lines(rows or ["The judge was not asked: the rules alone decide this episode."])


def spending(attempts: Sequence[Attempt], consultations: Sequence[AuxiliaryCall] = ()) -> Text:
    usages = [*(each.usage for each in attempts), *(each.reply.usage for each in consultations)]
    total = reduce(Usage.plus, usages, Usage(cost=0.0))
    cost = "cost unknown" if total.cost is None else f"${total.cost:.4f}" if total.cost else "$0"
    seconds = sum(attempt.seconds for attempt in attempts)
    return Text(f"{total.input_tokens:,}→{total.output_tokens:,} tok · {cost} · {seconds:.1f} s", "dim")
