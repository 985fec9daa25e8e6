"""Opening a stored run, whatever has become of the files and the code that it was made with."""

import dataclasses
import os
from dataclasses import dataclass

from msgspec.structs import replace

from goldcall.dialogues import DATASETS, FileError, ToolCalls, UserError
from goldcall.store import Asked, Header, is_trusted, journal_path

from ..settings import Settings, setting_fields
from ..suites import Suite, open_suite
from .header import asked_by, code_of, stored_run, stored_settings, what_changed
from .kept import KeptSuite


@dataclass(frozen=True)
class Reopened:
    header: Header
    settings: Settings
    suite: Suite
    """For taking further steps: today's APIs and rules with the run's own dialogues, or failing that a `KeptSuite`."""
    cause: str = ""
    """Why the run cannot be judged afresh, if it cannot."""

    @property
    def note(self) -> str:
        made = f"goldcall {self.header.software.get('goldcall')}"
        return self.cause and f"Not judged afresh: these are the verdicts and scores that {made} stored. {self.cause}"


def reopen(name: str, data: str | None = None) -> Reopened:
    """`data` is where a benchmark's files are, if they have moved."""
    header, settings = stored_run(name)
    _check(name, header)
    # goldcall.toml may name a benchmark's folder, which has no bearing on a run of other dialogues.
    places = [data] * (settings.suite in DATASETS)
    places += [settings.data] * os.path.exists(settings.data or "")  # noqa: PTH110 (pathlib's raises where it may not look)
    settings = replace(settings, data=next(filter(None, places), None), servers=header.servers or None)
    try:
        today = _todays(header, settings)
    except (UserError, OSError) as error:  # the second, where its paths lead into somebody else's home
        return Reopened(header, settings, KeptSuite.of(header, str(error)), str(error))
    if (change := what_changed(header.asked, asked_by(today, header.kind))) is None:
        return Reopened(header, settings, today)
    cause = f"Since the run, {change}."
    return Reopened(header, settings, _with_own_dialogues(today, header) or KeptSuite.of(header, cause), cause)


def _todays(header: Header, settings: Settings) -> Suite:
    """With the dialogues that the run had: one added since would shift the sample that `--limit` takes."""
    if unknown := header.settings.keys() - stored_settings(Settings()).keys() - setting_fields().keys():
        raise UserError(f"It was made with a setting that this goldcall lacks: {min(unknown)}.")
    if (code := code_of(header)) and not is_trusted(code):  # a journal may come from anybody
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in code.items() if key != "folder")
        raise UserError(f"It names {flags}, which is loaded only once you have made or resumed a run with that here.")
    suite = open_suite(replace(settings, limit=None))
    had = [suite.by_id[each.id] for each in header.asked.dialogues if each.id in suite.by_id]
    return dataclasses.replace(suite, dialogues=had)


def _with_own_dialogues(today: Suite, header: Header) -> Suite | None:
    """Provided that it still has their APIs. A benchmark's own kind of suite also looks a dialogue up by its id."""
    asked = header.asked
    if today.edition != asked.edition or asked.tools.keys() - today.toolsets.keys():
        return None
    if type(today) is not Suite and len(today.dialogues) < len(asked.dialogues):
        return None
    suite = dataclasses.replace(today, dialogues=asked.dialogues)
    return suite if _names(asked) <= _names(asked_by(suite, header.kind)) else None


def _check(name: str, header: Header) -> None:
    asked, unscored = header.asked, set(header.scoring.unscored)
    offered = {(each.toolset, tool) for each in asked.dialogues if each.id not in unscored for tool in each.tools}
    acts = (turn for each in asked.dialogues for turn in each.turns if isinstance(turn, ToolCalls))
    placed = {each.toolset for each in asked.dialogues} <= asked.tools.keys() and offered <= _names(asked)
    if not (asked.dialogues and placed and all(act.calls for act in acts)):
        raise FileError(journal_path(name), "the journal is damaged: it lacks its dialogues, APIs or gold", 1)


def _names(asked: Asked) -> set[tuple[str, str]]:
    return {(toolset, tool.name) for toolset, tools in asked.tools.items() for tool in tools}
