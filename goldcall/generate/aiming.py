"""Aiming at what a run failed on. Of its dialogues, only the names of APIs and kinds of error reach an agent."""

import dataclasses
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from goldcall.apis import Sandbox
from goldcall.dialogues import SEARCH, Dialogue, Episode, UserError

from ..reports.judged import Judged
from ..reports.outcomes import outcomes
from ..scoring.gold import search_targets_of
from .shapes import Domain
from .topics import Setting, Topic

SEARCHING = ("failed_search", "retriever_miss")
CONFUSING = ("wrong_api", "invented_api")
_COMPANIONS = 3
_ROWS = 4
_ROOM_FOR_A_TABLE = 1500  # characters
_ARGUMENTS = "Put several values in the message, in an unusual order, so that each has to go to the right parameter."
_HINTS = {
    "no_call": "answers without calling. Make the need indirect, so that a call is easily missed.",
    "wrong_api": "mixes it up with similar APIs. Let one detail show that only this one fits.",
    "invented_api": "makes names up. Word the need unlike the API's name.",
    "unknown_argument": "adds parameters. Mention a detail that no parameter takes.",
    "missing_argument": "leaves arguments out. Use every parameter, the optional ones too.",
    "wrong_argument": f"gets values wrong. {_ARGUMENTS}",
    "wrong_result": f"gets values slightly wrong. {_ARGUMENTS}",
    "api_error": "writes values that the API refuses. Give them in everyday form.",
    "bad_format": "breaks the syntax. Use values with quotes, commas or lists.",
    "not_made": "stops early. Make this call the last of several.",
    **dict.fromkeys(SEARCHING, "searches badly. Word the need unlike the API's description."),
}


class Weakness(NamedTuple):
    toolset: str
    api: str
    error_class: str


def hint(error_class: str) -> str:
    return f"The model to be taught {_HINTS.get(error_class, 'fails on it.')}" if error_class else ""


def weaknesses(judged: Judged) -> Counter[Weakness]:
    """How many gold calls the run got wrong, by API and kind of error."""
    found = Counter(each for _, episode in judged.episodes() for each in _failures(judged, episode))
    if not found:
        raise UserError(f"{judged.run.name} got no gold call wrong, so there is nothing to aim at.")
    return found


class Aimed:
    """Each weakness gets dialogues in proportion to the run's failures on it."""

    def __init__(self, judged: Judged, found: Counter[Weakness], settings: Mapping[str, Setting]) -> None:
        self._settings, self._suite = settings, Path(judged.run.suite.name).name
        self._tables: dict[tuple[str, str], Mapping[str, Any]] = {}
        self._dialogues: defaultdict[tuple[str, str], list[Dialogue]] = defaultdict(list)
        for dialogue in judged.run.suite.dialogues:
            for name in dict.fromkeys(call.name for call in dialogue.calls):
                self._dialogues[dialogue.toolset, name].append(dialogue)
        # Each is spread evenly over the round, so that a short generation is in proportion too.
        places = sorted(((turn + 0.5) / count, each) for each, count in found.items() for turn in range(count))
        self._round = [each for _, each in places]

    def __call__(self, number: int, chance: Random) -> Topic:
        toolset, api, error_class = self._round[number % len(self._round)]
        setting, using = self._settings[toolset], self._dialogues[toolset, api]
        beside = Counter(call.name for each in using for call in each.calls if call.name not in (api, SEARCH))
        tools = setting.around(api, (name for name, _ in beside.most_common(_COMPANIONS)), chance)
        if setting.borrowed and (toolset, api) not in self._tables:
            self._tables[toolset, api] = _tables_read(setting, using[:20])
        tables = self._tables.get((toolset, api), setting.apis.tables)
        return Topic(Domain(setting.borrowed or self._suite), tools, setting, api, error_class, tables)


def facts(tables: Mapping[str, Any], chance: Random) -> str:
    """A few rows of each table. Where tables share keys or values, rows about the same things are preferred."""
    lines: list[str] = []
    for name, table in tables.items():
        rows = list(table.items() if isinstance(table, dict) else table if isinstance(table, list) else [table])
        chance.shuffle(rows)
        shown = "\n".join(lines)
        rows.sort(key=lambda row: not any(f'"{text}"' in shown for text in _names(row)))
        sample = dict(rows[:_ROWS]) if isinstance(table, dict) else rows[:_ROWS]
        lines.append(f"{name}: {json.dumps(sample, ensure_ascii=False, default=str)[:_ROOM_FOR_A_TABLE]}")
    return "\n".join(lines)


def _names(row: Any) -> list[str]:
    key, value = row if isinstance(row, tuple) else (None, row)
    return [each for each in (key, *(value.values() if isinstance(value, dict) else ())) if isinstance(each, str)]


def _failures(judged: Judged, episode: Episode) -> Iterator[Weakness]:
    dialogue = episode.dialogue
    apis = judged.run.suite.toolset(dialogue).apis
    searches = [at for at, call in enumerate(dialogue.calls) if call.name == SEARCH]
    judged_against = {attempt.step + 1: attempt.verdict.gold for attempt in episode.attempts}
    for outcome in outcomes(judged, episode):
        if outcome.metric != "accuracy" or outcome.value == 1:
            continue
        api, error_class = outcome.api, outcome.error_class or "wrong"
        if api == SEARCH and (at := judged_against.get(outcome.step or 0)) in searches:
            api, error_class = next(iter(search_targets_of(dialogue, at or 0)), None), "failed_search"
        if api and api != SEARCH and api in apis:
            yield Weakness(dialogue.toolset, api, error_class)


class _Watched(dict[str, Any]):
    def __init__(self, tables: Mapping[str, Any]) -> None:
        super().__init__(tables)
        self.read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.read.setdefault(name, super().__getitem__(name))


def _tables_read(setting: Setting, dialogues: list[Dialogue]) -> dict[str, Any]:
    tables = _Watched(setting.apis.tables)
    toolset = dataclasses.replace(setting.apis, tables=tables)
    for dialogue in dialogues:
        sandbox = Sandbox(toolset)
        for call in dialogue.calls:
            if call.name != SEARCH:
                sandbox.run(call)
    return tables.read
