"""A stored run, opened whatever has become of the files and the code that it was made with. No request is sent."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, NoReturn

from msgspec.structs import replace

from goldcall.agent import is_finished
from goldcall.apis import Api, ApiError, Toolset
from goldcall.dialogues import Episode, FileError, SampleScore, ToolCalls, UserError, Verdict
from goldcall.store import ErrorEntry, Header, Inputs, ScoreEntry, is_trusted, journal_path, read_entries

from ..options import Trait
from ..scoring.summary import Summary
from ..selection import open_dataset
from ..settings import Settings, setting_fields
from ..suite import RULES_REVISION, Dataset, Suite
from ..suites import benchmarks
from .agents import make_format
from .header import code_named, describe_change, inputs_of, read_run_header, stored_settings
from .imported_suite import add_unmatched, build_imported_suite, open_base_dataset
from .state import EpisodeKey, RunState
from .upgrade import is_bundled, restore_definitions


class StoredRun:
    """It is re-scored from its raw replies if today's suite is the same as the run's, and otherwise read as logged.

    Each method reads the journal again, and holds only the episodes that are not yet complete.
    """

    def __init__(self, name: str | Path, data: str | None = None) -> None:
        """A `Path` is that of a journal anywhere. `data` is where a benchmark's files are, if they have moved."""
        self.name, self.path = str(name), name if isinstance(name, Path) else journal_path(name)
        self.header, settings = read_run_header(name)
        _check_inputs(self.path, self.header)
        self.settings = _with_data_folder(replace(settings, servers=self.header.servers or None), data)
        self.suite, self.cause = _reopen_suite(self.header, self.settings)
        """Today's tools and rules with the run's dialogues, if they can be had; and why the run is read as logged."""
        self._scoring = None
        if self.suite and not self.cause:
            self.info, self.dataset = self.suite.info, self.suite.dataset
            if self.header.kind == "batch":
                self._scoring = self.suite, make_format(self.settings, self.suite, self.header.template)
        else:
            self.info, self.dataset = self.header.info, _logged_dataset(self.header)
        self._logged: dict[EpisodeKey, ScoreEntry | None] = {}

    @classmethod
    def open_batch(cls, name: str | Path, data: str | None = None) -> "StoredRun":
        """Open a run that has scores, and refuse a session."""
        run = cls(name, data)
        if run.header.kind != "batch":
            raise UserError(f"{name} was stepped by hand, so it has no score. `goldcall --open {name}` shows it.")
        return run

    @property
    def rescored(self) -> bool:
        return not self.cause

    @property
    def rules(self) -> str | None:
        """The rules that the verdicts of `episodes` follow, in a suite that has two sets."""
        return self.info.rules

    @property
    def note(self) -> str:
        """For the reader of a run that is read as logged; otherwise empty."""
        made = f"goldcall {self.header.software.get('goldcall')}"
        note = f"Not re-scored: these are the verdicts and scores that {made} logged. {self.cause}"
        if self.info.revision < RULES_REVISION:
            note += " They follow older rules, so they are not comparable with a new run's."
        return self.cause and note

    def require_suite(self) -> Suite:
        """Today's suite, for what the journal alone cannot give."""
        if self.suite is None:
            raise self.missing_suite_error()
        return self.suite

    def missing_suite_error(self) -> UserError:
        return UserError(f"This needs the run's suite itself, and not only its journal. {self.cause}")

    def new_state(self) -> RunState:
        return RunState(self.settings, self.info, self.dataset.dialogues, self._scoring)

    def episodes(self) -> Iterator[Episode]:
        """The complete episodes, and then the others. A teacher-forced one may have gaps: go by `Attempt.step`."""
        state = self.new_state()
        yield from self._noting_logged_scores(filter(None, state.replay(self.path, read_entries(self.path))), state)
        yield from self._noting_logged_scores(state.incomplete(), state)

    def scores(self, episode: Episode) -> list[SampleScore]:
        """The sample scores of one of `episodes`."""
        if self._scoring:
            suite, format = self._scoring
            return list(suite.scorer.scores(episode, format))
        return list(logged.scores) if (logged := self._logged.get(episode.key)) else []

    def outcome(self, episode: Episode) -> Verdict | None:
        if self._scoring:
            return self._scoring[0].scorer.outcome(episode)
        return logged.outcome if (logged := self._logged.get(episode.key)) else None

    def is_complete(self, episode: Episode) -> bool:
        """Whether one of `episodes` has all its steps, its review if it needs one, and its scores."""
        if self._scoring:
            return is_finished(episode) and not self._scoring[0].scorer.awaits_review(episode)
        return (logged := self._logged.get(episode.key)) is not None and logged.complete

    def missing_steps(self) -> list[ErrorEntry]:
        return self.new_state().load(self.path).missing_steps()

    def summary(self) -> Summary:
        state = self.new_state().load(self.path)
        summary = state.summary(self.name)
        if self.rescored:
            return summary
        notes = [self.note]
        if count := sum(state.logged_scores(episode) is None for episode in state.incomplete()):
            notes.append(f"Dialogues that have answers but no logged scores, and are in no score: {count}.")
        return replace(summary, notes=[*notes, *summary.notes])

    def _noting_logged_scores(self, episodes: Iterable[Episode], state: RunState) -> Iterator[Episode]:
        for episode in episodes:
            if not self._scoring:
                self._logged[episode.key] = state.logged_scores(episode)
            yield episode


def _with_data_folder(settings: Settings, data: str | None) -> Settings:
    """goldcall.toml may name a benchmark's folder, which has no bearing on a run of other dialogues."""
    benchmark = benchmarks().get(settings.suite)
    if data and benchmark and benchmark.public:
        return replace(settings, data=data)
    exists = os.path.exists(settings.data or "")  # noqa: PTH110 (Path.exists raises where it may not look)
    return settings if exists else replace(settings, data=None)


def _reopen_suite(header: Header, settings: Settings) -> tuple[Suite | None, str]:
    def build(dataset: Dataset) -> Suite:
        imported = header.info.imported
        return build_imported_suite(dataset, settings, imported) if imported else dataset.build_suite(settings)

    try:
        today = _open_todays_dataset(header, settings)
    except (UserError, OSError) as error:  # OSError, where its paths lead into somebody else's home
        return None, str(error)
    if header.prompts == 1:
        today = restore_definitions(today, header.inputs)
    if (change := describe_change(header.inputs, inputs_of(today, header.kind))) is None:
        return build(today), ""
    dataset = _with_logged_dialogues(today, header)
    # Correcting a bundled dialogue must not keep every earlier run of its suite from being scored by today's rules.
    if dataset and is_bundled(settings) and describe_change(header.inputs, inputs_of(dataset, header.kind)) is None:
        return build(dataset), ""
    return build(dataset) if dataset else None, f"Since the run, {change}."


def _open_todays_dataset(header: Header, settings: Settings) -> Dataset:
    """With the dialogues that the run had: one that was added since would shift the sample that `--limit` takes."""
    # No journal of ours holds --allow-live. Taken from a foreign one, it would skip the user's consent.
    storable = {name for name, field in setting_fields().items() if not field.has(Trait.NOT_STORED)}
    if unknown := header.settings.keys() - stored_settings(Settings()).keys() - storable:
        raise UserError(f"It was made with a setting that this goldcall lacks: {min(unknown)}.")
    if (code := code_named(header)) and not is_trusted(code):  # a journal may come from anybody
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in code.items() if key != "folder")
        raise UserError(f"It names {flags}, which is loaded only once you have made or resumed a run with that here.")
    if imported := header.info.imported:
        base = open_base_dataset(settings, imported.has_suite)
        dataset = add_unmatched(base, header.inputs.dialogues, imported, settings)
        own_gold = {dialogue.id: dialogue for dialogue in header.inputs.dialogues if dialogue.id in imported.own_gold}
        dataset = dataclasses.replace(dataset, dialogues=list({**dataset.by_id, **own_gold}.values()))
    else:
        dataset = open_dataset(replace(settings, limit=None))
    ids = (dialogue.id for dialogue in header.inputs.dialogues)
    return dataclasses.replace(dataset, dialogues=[dataset.by_id[id_] for id_ in ids if id_ in dataset.by_id])


def _with_logged_dialogues(today: Dataset, header: Header) -> Dataset | None:
    """Today's tools with the run's dialogues, provided that all the tools which those need still exist."""
    inputs = header.inputs
    if today.data_hash != inputs.data_hash or inputs.tools.keys() - today.toolsets.keys():
        return None
    if type(today) is not Dataset and len(today.dialogues) < len(inputs.dialogues):
        return None  # a benchmark's own dataset looks further data up by a dialogue's id
    dataset = dataclasses.replace(today, dialogues=inputs.dialogues)
    return dataset if _tool_names(inputs) <= _tool_names(inputs_of(dataset, header.kind)) else None


def _logged_dataset(header: Header) -> Dataset:
    """The dialogues and tool definitions in the header. The tools cannot be run."""
    toolsets = {
        name: Toolset({tool.name: Api(tool, _refuse_call) for tool in reversed(tools)}, {}, date.today())
        for name, tools in header.inputs.tools.items()
    }
    return Dataset(
        name=header.info.name,
        dialogues=header.inputs.dialogues,
        toolsets=toolsets,
        provenance=header.info.provenance,
        data_hash=header.inputs.data_hash,
    )


def _refuse_call(*_: Any, **__: Any) -> NoReturn:
    raise ApiError("The run keeps only this API's description.")


def _check_inputs(path: Path, header: Header) -> None:
    dialogues, unscored = header.inputs.dialogues, set(header.info.unscored)
    scored = (dialogue for dialogue in dialogues if dialogue.id not in unscored)
    available = {(dialogue.toolset, tool) for dialogue in scored for tool in dialogue.tools}
    has_toolsets = {dialogue.toolset for dialogue in dialogues} <= header.inputs.tools.keys()
    has_calls = all(turn.calls for dialogue in dialogues for turn in dialogue.turns if isinstance(turn, ToolCalls))
    if not (dialogues and has_toolsets and has_calls and available <= _tool_names(header.inputs)):
        raise FileError(path, "the journal is damaged: it lacks its dialogues, APIs or gold", 1)


def _tool_names(inputs: Inputs) -> set[tuple[str, str]]:
    return {(toolset, tool.name) for toolset, tools in inputs.tools.items() for tool in tools}
