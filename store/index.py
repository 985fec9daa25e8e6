"""An index of a journal, for browsing a long run. It decodes no request until its step is read."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from goldcall.dialogues import FileError, Mode, has_placeholder

from .lines import EntryReader, Location, decode_line
from .records import BranchEntry, Entry, StepEntry


class _Verdict(Struct):
    status: str
    reason: str
    error_class: str | None = None


class _Attempt(Struct):
    dialogue: str
    step: int
    verdict: _Verdict


class _Dialogue(Struct):
    id: str


class _Inputs(Struct, frozen=True):
    dialogues: tuple[_Dialogue, ...] = ()


class _IndexedFields(Struct):
    """The few fields of the header and of the entries that the index needs."""

    kind: str = ""
    inputs: _Inputs = field(default=_Inputs(), name="asked")
    type: str = ""
    attempt: _Attempt | None = None
    id: int = 0
    dialogue: str = ""
    mode: Mode = "teacher"
    repeat: int = 0
    basis: str = ""
    verdicts: tuple[tuple[int, _Verdict], ...] = ()


_DECODER = msgspec.json.Decoder(_IndexedFields)


class StepSummary(NamedTuple):
    """Which step a `StepEntry` is, its verdict, and where to find the rest."""

    dialogue: str
    repeat: int
    step: int
    mode: Mode
    status: str
    error_class: str | None
    reason: str
    location: Location


class JournalIndex:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.steps: list[StepSummary] = []
        """In the order stored."""
        self._settled: dict[tuple[str, int, str], dict[int, _Verdict]] = {}
        self._reviews: defaultdict[tuple[int, str], list[Location]] = defaultdict(list)
        self._dialogues: set[str] = set()
        self._is_session = False
        self._reader = EntryReader(path)
        self._branch_lines: dict[int, Location] = {}
        for location, line in self._reader.scan():
            self._add_line(line, location)
        self.branches = {id_: self._read_branch(location) for id_, location in self._branch_lines.items()}
        """A session's branches by id, each as it was last stored."""

    def read_steps(self, steps: Iterable[StepSummary]) -> list[StepEntry]:
        entries = (self._reader.read(step.location) for step in steps)
        return [entry for entry in entries if isinstance(entry, StepEntry)]

    def settle(self, step: StepSummary, basis: str) -> StepSummary:
        """The step with the verdict that a review on this basis gave it, if one did."""
        verdict = self._settled.get((basis, step.repeat, step.dialogue), {}).get(step.step)
        return step._replace(**msgspec.structs.asdict(verdict)) if verdict else step

    def read_reviews(self, repeat: int, dialogue: str) -> list[Entry]:
        """An episode's `ReviewEntry` and `AuxiliaryEntry` lines, in the order stored."""
        return [self._reader.read(location) for location in self._reviews.get((repeat, dialogue), ())]

    def _add_line(self, line: bytes, location: Location) -> None:
        fields = self._decode_fields(line, location)
        if location.line == 1:
            self._dialogues = {dialogue.id for dialogue in fields.inputs.dialogues}
            self._is_session = fields.kind == "session"
        elif attempt := fields.attempt:
            summary = StepSummary(
                dialogue=attempt.dialogue,
                repeat=fields.repeat,
                step=attempt.step,
                mode=fields.mode,
                status=attempt.verdict.status,
                error_class=attempt.verdict.error_class,
                reason=attempt.verdict.reason,
                location=location,
            )
            self.steps.append(summary)
            self._check(attempt.step >= 0 and (self._is_session or attempt.dialogue in self._dialogues), location)
        elif fields.type == "branch":
            self._branch_lines[fields.id] = location
        elif fields.type in ("assessed", "consulted"):
            self._reviews[fields.repeat, fields.dialogue].append(location)
            if fields.verdicts:
                self._settled[fields.basis, fields.repeat, fields.dialogue] = dict(fields.verdicts)

    def _decode_fields(self, line: bytes, location: Location) -> _IndexedFields:
        if not has_placeholder(line):
            with suppress(ValueError, RecursionError):  # msgspec refuses a lone surrogate; damage is explained below
                return _DECODER.decode(line)
        return decode_line(self.path, location.line, line, _IndexedFields)

    def _read_branch(self, location: Location) -> BranchEntry:
        branch = self._reader.read(location)
        assert isinstance(branch, BranchEntry)
        has_dialogue = branch.script is not None or branch.dialogue in self._dialogues
        self._check(has_dialogue and all(index < len(self.steps) for index in branch.attempts), location)
        return branch

    def _check(self, valid: bool, location: Location) -> None:
        if not valid:
            cause = "the journal is damaged: this names a dialogue or a step that it lacks"
            raise FileError(self.path, cause, location.line)
