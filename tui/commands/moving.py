"""Going from dialogue to dialogue, and bookmarks."""

import asyncio
from contextlib import suppress
from pathlib import Path

from goldcall.dialogues import Dialogue, UserError, UserTurn
from goldcall.store import Bookmark, add_bookmark, bookmarks, index_journal, journal_path, list_runs, remove_bookmark
from goldcall.suites import NAMES

from ..bench.browser import last_verdicts
from ..bench.front import Choice
from ..bench.workbench import Workbench
from .browsing import open_run
from .command import Command, chosen

_RECENT_RUNS = 5


def _suite_key(bench: Workbench) -> str:
    """The suite as stored runs name it."""
    name = bench.settings.suite
    return name if name in NAMES else str(Path(name).resolve())


def _dialogue_choices(bench: Workbench, verdicts: dict[str, str] | None = None) -> list[Choice]:
    choices = []
    for dialogue in bench.suite.dialogues:
        said = [turn.text for turn in dialogue.turns if isinstance(turn, UserTurn)]
        keywords = " ".join([*(call.name for call in dialogue.calls), *said[1:]])
        detail = " ".join([dialogue.group, *said[:1]])
        choices.append(Choice(dialogue.id, detail, (verdicts or {}).get(dialogue.id, ""), keywords))
    return choices


def _stored_verdicts(bench: Workbench) -> dict[str, str]:
    runs = []
    with suppress(UserError):  # a home that cannot be used is no reason not to open a dialogue
        runs = [run["run"] for run in list_runs() if run["settings"]["suite"] == _suite_key(bench)][-_RECENT_RUNS:]
    verdicts: dict[str, str] = {}
    for name in [bench.browser.name] if bench.browser else runs:
        with suppress(UserError):  # opening that run says what is wrong with it
            verdicts |= last_verdicts((each.dialogue, each.status) for each in index_journal(journal_path(name))[0])
    return verdicts


def visit(bench: Workbench, dialogue: Dialogue) -> None:
    """Open a dialogue: as it was left here, or else as the open run has it, or else at its beginning."""
    seen = any(line.episode.dialogue.id == dialogue.id and line.episode.attempts for line in bench.lines)
    stored = bench.browser.keys_of(dialogue.id) if bench.browser and not seen else []
    if bench.browser and stored:
        for key in stored:
            bench.go(bench.browser.line(key))
    else:
        bench.open(dialogue)


async def open_dialogue(bench: Workbench, argument: str) -> None:
    name: str | None = argument.removesuffix(".jsonl")
    if name not in bench.suite.by_id:
        verdicts = await asyncio.to_thread(_stored_verdicts, bench)
        for line in bench.lines:
            verdicts |= last_verdicts((each.dialogue, each.verdict.status) for each in line.episode.attempts)
        title = "Dialogues, by id, level, API, text, right or wrong"
        name = await chosen(bench, title, _dialogue_choices(bench, verdicts), argument)
    if name:
        await bench.stop()
        visit(bench, bench.suite.by_id[name])


def neighbour(bench: Workbench, offset: int) -> Dialogue | None:
    ids = list(bench.suite.by_id)
    visited = (line.episode.dialogue.id for line in reversed(bench.lines))
    at = next((ids.index(name) for name in visited if name in ids), 0) + offset
    return bench.suite.dialogues[at] if 0 <= at < len(ids) else None


async def _shift(bench: Workbench, offset: int) -> None:
    if (dialogue := neighbour(bench, offset)) is None:
        raise UserError(f"This is the {'last' if offset > 0 else 'first'} dialogue.")
    await bench.stop()
    visit(bench, dialogue)


async def bookmark(bench: Workbench, note: str) -> None:
    episode = bench.episode
    mark = Bookmark(_suite_key(bench), episode.dialogue.id, note=note)
    if episode.attempts:
        bench.session.keep(bench.line)
        step = episode.attempts[bench.selected].step
        mark = Bookmark(mark.suite, mark.dialogue, bench.session.name, bench.line.id, step, note)
    elif episode.dialogue.id not in bench.suite.by_id:
        raise UserError("There is nothing here to bookmark yet.")
    add_bookmark(mark)
    bench.front.tell(f"Bookmarked {_label(mark)}. /bookmarks lists them.")


def _label(mark: Bookmark) -> str:
    return mark.dialogue if mark.step is None else f"{mark.dialogue}#{mark.step + 1}"


async def _chosen_bookmark(bench: Workbench, title: str, argument: str) -> Bookmark | None:
    marks = bookmarks(_suite_key(bench))
    choices = [Choice(str(at), f"{_label(mark)}  {mark.note}") for at, mark in enumerate(marks, 1)]
    value = await chosen(bench, title, choices, argument)
    return marks[int(value) - 1] if value else None


async def go_to_bookmark(bench: Workbench, argument: str) -> None:
    if (mark := await _chosen_bookmark(bench, "Bookmarks", argument)) is None:
        return
    await bench.stop()
    line = next((each for each in bench.lines if (bench.session.name, each.id) == (mark.run, mark.branch)), None)
    if line is None and mark.run and journal_path(mark.run).exists():
        line = (await open_run(bench, mark.run)).line(str(mark.branch))
    if line and mark.step is not None:
        index = mark.step - line.episode.start
        bench.go(line, index if 0 <= index < len(line.episode.attempts) else None)
    elif mark.dialogue in bench.suite.by_id:
        visit(bench, bench.suite.by_id[mark.dialogue])
    else:
        raise UserError(f"{mark.dialogue} is not among the dialogues selected. Its note: {mark.note or 'none'}")
    bench.front.tell(f"Note: {mark.note}" if mark.note else f"Bookmark {_label(mark)}")


async def unmark(bench: Workbench, argument: str) -> None:
    if mark := await _chosen_bookmark(bench, "Remove a bookmark", argument):
        remove_bookmark(mark)
        bench.front.tell(f"Removed the bookmark {_label(mark)}.")


COMMANDS = (
    Command("open", open_dialogue, "Open a dialogue", "[ID|WORDS]", "ctrl+o", True, _dialogue_choices),
    Command("next", lambda bench, _: _shift(bench, 1), "Open the next dialogue", key="ctrl+n"),
    Command("previous", lambda bench, _: _shift(bench, -1), "Open the previous dialogue"),
    Command("bookmark", bookmark, "Bookmark the selected step, with a note if you give one", "[NOTE]"),
    Command("bookmarks", go_to_bookmark, "List bookmarks and notes, and go to one", "[N|WORDS]"),
    Command("unmark", unmark, "Remove a bookmark", "[N|WORDS]"),
)
