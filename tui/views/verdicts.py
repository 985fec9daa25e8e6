"""Gold calls, a step's verdict and the running score."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from goldcall.agent import finished
from goldcall.dialogues import Attempt, Call, Episode, ToolCalls
from goldcall.reports.display import suite_label
from goldcall.scoring.free_running import matched_gold_calls
from goldcall.suites import as_live

from ..bench import standing
from ..bench.editing import PERSON
from ..bench.workbench import Workbench
from .differences import marked
from .text import as_json, call_text, columns, heading, lines, mark, one_line, plain, verdict_name
from .tree import plan_name


def score(bench: Workbench) -> Text:
    episode, total = bench.episode, standing.overall(bench)
    here = standing.of_episode(episode)
    what = "calls right" if episode.mode == "teacher" else "gold calls"
    rows = [Text.assemble((f"Score {here.right}/{here.of}", "bold"), f" {what}")]
    if not episode.dialogue.has_gold:
        rows = [heading("No gold, so no score")]
    elif episode.edited:
        rows = [Text.assemble((f"{here.right}/{here.of} edited, not scored", "bold yellow"))]
    elif outcome := bench.suite.outcome(episode):
        rows.append(mark(outcome.status) + plain(f" {outcome.reason}", most=200))
    elif episode.mode == "free" and finished(episode):
        differing = bench.suite.end_state_differences(episode)
        state = f" end state differs: {', '.join(differing)}" if differing else " end state is gold's"
        rows.append(mark("wrong" if differing else "right") + plain(state))
    if total.of:
        dialogues = f"{total.dialogues} dialogue{'s' * (total.dialogues != 1)}"
        scope = "All" if bench.suite.overall else episode.dialogue.group
        rows.append(plain(f"{scope} {total.right}/{total.of} = {total.right / total.of:.0%}, {dialogues}"))
    if bench.suite.material:
        rows.append(one_line(suite_label(bench.suite.name, bench.suite.material), "yellow"))
    if "gold" in {bench.agent.model.name, *(attempt.model for attempt in episode.attempts)}:
        rows.append(Text("gold is a scripted model", "yellow"))
    return lines(rows)


def gold_calls(episode: Episode, current: int | None) -> list[Text]:
    """A row for each gold call: made, missed, or still to come. `current` is pointed at."""
    made = matched_gold_calls(episode)
    missed = {attempt.verdict.gold for attempt in episode.attempts if attempt.verdict.status == "wrong"}
    over = episode.mode == "free" and finished(episode)
    rows = []
    for index, call in enumerate(episode.dialogue.calls):
        state = mark("right") if index in made else mark("wrong") if index in missed or over else Text("○", "dim")
        row = Text.assemble(state, "▸" if index == current else " ", no_wrap=True, overflow="ellipsis")
        rows.append(row.append(one_line(call_text(call), "bold" if index == current else "")))
    return rows


def verdict(bench: Workbench, index: int) -> RenderableType:
    """A step's verdict, why, how its arguments differ from gold's, and the likely cause."""
    episode = bench.episode
    attempt = episode.attempts[index]
    parts: list[RenderableType] = [Text.assemble(heading(f"Step {attempt.step + 1} "), verdict_name(attempt.verdict))]
    if bench.show_gold:
        parts.append(plain(attempt.verdict.reason, most=1000))
        parts += _arguments(attempt, gold_of(bench, attempt))
    parts += causes(bench, index)
    parts += [plain(note, "yellow") for note in attempt.reply.notes]
    return Group(*parts)


def causes(bench: Workbench, index: int) -> list[Text]:
    found = bench.causes(index)
    return [
        Text.assemble(("Likely cause: ", "bold yellow"), plain(f"{each.explanation} {each.advice}")) for each in found
    ]


def gold_of(bench: Workbench, attempt: Attempt) -> Call | None:
    dialogue = as_live(bench.episode, bench.suite.toolset(bench.episode.dialogue)).dialogue
    calls, index = dialogue.calls, attempt.verdict.gold
    return calls[index] if index is not None and index < len(calls) else None


def _arguments(attempt: Attempt, gold: Call | None) -> Iterator[RenderableType]:
    if gold is None:
        return
    made = attempt.turn.calls if isinstance(attempt.turn, ToolCalls) else ()
    alike = [each for each in made if each.name == gold.name]
    faults = attempt.verdict.differences  # of parallel calls to one API, they tell which was judged
    judged = (each for each in alike if all(each.arguments.get(fault.argument) == fault.given for fault in faults))
    call = next(judged, alike[0] if alike else None)
    if call is None:
        yield Text.assemble(("gold ", "bold"), plain(call_text(gold), most=600))
        return
    differing = {each.argument for each in attempt.verdict.differences}
    names = sorted({**gold.arguments, **call.arguments}, key=lambda name: name not in differing)
    if names:
        yield columns("gold", PERSON if attempt.model == PERSON else "model")
    for name in names[:30]:
        written, given = (
            as_json(side[name]) if name in side else "(none)" for side in (gold.arguments, call.arguments)
        )
        row = columns("", "", show_header=False)
        if name in differing and attempt.verdict.status == "wrong":
            yield one_line(f"≠ {name}", "red")
            row.add_row(*marked(written[:400], given[:400]))
        else:
            yield one_line(f"{'=' if written == given else '≈'} {name}", "dim")
            row.add_row(plain(written, "dim", 400), plain(given, "dim", 400))
        yield row


def title(bench: Workbench) -> Text:
    """The dialogue, and who answers it how."""
    episode, settings = bench.episode, bench.settings
    place = [episode.dialogue.id, episode.dialogue.group]
    if len(branches := bench.branches) > 1:
        place.append(f"branch {branches.index(bench.line) + 1}/{len(branches)}")
    model = settings.model + " (scripted)" * (settings.model == "gold") + " (constrained)" * settings.constrain
    who = " · ".join([model, bench.agent.format.name, plan_name(episode.plan) if episode.plan else episode.mode])
    return Text.assemble(heading(" · ".join(filter(None, place))), "  ", plain(who))
