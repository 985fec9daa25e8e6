"""Asking the model, and going back."""

import asyncio
import shlex

from goldcall.agent import finished
from goldcall.dialogues import UserError

from ..bench import asking
from ..bench.editing import first
from ..bench.front import Choice, Page
from ..bench.session import Line
from ..bench.workbench import Workbench
from ..views import comparisons
from ..views.text import verdict_name
from .choosing import format_choices, is_format, model_choices
from .command import Command, chosen, number
from .moving import neighbour


async def step(bench: Workbench, _: str) -> None:
    async with bench.working():
        await asking.step(bench)


async def run(bench: Workbench, _: str) -> None:
    async with bench.working():
        await asking.step(bench)
        while not finished(bench.episode):
            await asyncio.sleep(0)  # a scripted model never waits, and keys must get through
            await asking.step(bench)


async def until_wrong(bench: Workbench, _: str) -> None:
    async with bench.working():
        while True:
            await asyncio.sleep(0)
            if not finished(bench.episode):
                if (await asking.step(bench)).verdict.status == "wrong":
                    return
            elif dialogue := neighbour(bench, 1):
                bench.open(dialogue)
            else:
                bench.front.tell("That was the last dialogue, and no further step was wrong.")
                return


async def stop(bench: Workbench, _: str) -> None:
    if bench.busy:
        await bench.stop()
        bench.front.tell("Stopped. The step that was under way is dropped.")
    elif bench.batch:
        bench.batch.stop()
        bench.front.tell("Stopping the batch once the answers under way are in.")
    else:
        bench.front.tell("Nothing is running.")


async def undo(bench: Workbench, _: str) -> None:
    await bench.stop()
    if not bench.episode.attempts:
        raise UserError("There is no step to undo.")
    dropped = bench.episode.attempts[-1]
    bench.put(first(bench.episode, -1), bench.line)
    rolled = await bench.live_calls.back_to(bench.episode) if bench.live_calls else ""
    bench.front.tell(f"Undid step {dropped.step + 1}. {rolled}".rstrip())


async def retry(bench: Workbench, argument: str) -> None:
    async with bench.working():
        index, episode = bench.selected, bench.episode
        if changes := {"format" if is_format(word) else "model": word for word in _split(argument)}:
            await bench.configure(**changes)
        before = episode.attempts[index]
        origin, cursor = bench.line, bench.cursor
        bench.go(Line(first(episode, index)))
        try:
            after = await asking.step(bench)
        except BaseException:  # no answer, so no branch
            if len(bench.episode.attempts) == index:
                bench.lines.remove(bench.line)
                bench.go(origin, cursor)
            raise
    was, now = verdict_name(before.verdict).plain, verdict_name(after.verdict).plain
    bench.front.tell(f"Step {after.step + 1} was {was}, and is now {now}. /branches compares the two.")


def _split(argument: str) -> list[str]:
    try:
        return [word.strip("\"'") for word in shlex.split(argument, posix=False)]
    except ValueError:
        raise UserError("A quote is never closed.") from None


async def fork(bench: Workbench, _: str) -> None:
    await bench.stop()
    index = bench.selected
    bench.put(first(bench.episode, index + 1))
    bench.front.tell(f"Branch {len(bench.branches)} carries on after step {bench.episode.next_step}.")


async def restart(bench: Workbench, _: str) -> None:
    await bench.stop()
    if (dialogue := bench.suite.by_id.get(bench.episode.dialogue.id)) is None:
        raise UserError("/chat starts a new chat.")
    bench.go(Line(bench.fresh(dialogue)))


async def select(bench: Workbench, argument: str) -> None:
    index = number(argument) - 1 - bench.episode.start
    if not 0 <= index < len(bench.episode.attempts):
        raise UserError(f"This branch has no step {argument}.")
    bench.go(bench.line, index)


def _branch_choices(bench: Workbench) -> list[Choice]:
    choices = []
    for at, line in enumerate(bench.branches, 1):
        last = line.episode.attempts[-1:]
        detail = f"to step {line.episode.next_step}{', edited' * line.episode.edited}"
        by = "".join(f", {comparisons.author(attempt)}" for attempt in last)
        choices.append(Choice(str(at), detail + by, last[0].verdict.status if last else ""))
    return choices


async def branch(bench: Workbench, argument: str) -> None:
    if value := await chosen(bench, "Branches", _branch_choices(bench), argument):
        await bench.stop()
        bench.go(bench.branches[int(value) - 1])


async def branches(bench: Workbench, _: str) -> None:
    alike = [line for line in bench.branches if line.episode.attempts]
    if len(alike) < 2:
        raise UserError("There is nothing to compare yet. /retry makes a second branch.")
    latest = [line for line in bench.lines if line in alike][-3:]
    shown = [line for line in alike if line in latest]
    bench.front.show([Page("Branches", lambda: comparisons.side_by_side(bench, shown))])


COMMANDS = (
    Command("step", step, "Ask the model once", key="enter", in_footer=True),
    Command("run", run, "Step to the end of the dialogue", key="ctrl+r", in_footer=True),
    Command("until", until_wrong, "Run, through further dialogues too, until a step is wrong", key="f6"),
    Command("stop", stop, "Stop the model in mid-stream, or else the batch", key="escape"),
    Command("undo", undo, "Drop the last step", key="ctrl+z"),
    Command(
        "retry",
        retry,
        "Ask for the selected step again, as a new branch",
        "[MODEL] [FORMAT]",
        "ctrl+t",
        choices=lambda bench: [*format_choices(bench), *model_choices(bench)],
    ),
    Command("select", select, "Select a step; in the TUI the arrow keys do", "N"),
    Command("fork", fork, "Carry on after the selected step, as a new branch"),
    Command("restart", restart, "Start the dialogue again, as a new branch"),
    Command("branch", branch, "Go to another branch", "[N]", choices=_branch_choices),
    Command("branches", branches, "Show the latest branches side by side", key="ctrl+b"),
)
