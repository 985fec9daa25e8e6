"""An index of a journal, for browsing a long run. It skips over the requests, which are most of the file."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, field

from goldcall.dialogues import FileError, Mode

from .journal import decode_line, read_lines
from .records import AuxiliaryEntry, BranchEntry, Entry, ReviewEntry, StepEntry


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
    dialogue: str = ""
    mode: Mode = "teacher"
    repeat: int = 0
    basis: str = ""
    verdicts: tuple[tuple[int, _Verdict], ...] = ()


_DECODER = msgspec.json.Decoder(_IndexedFields)
_BRANCH_TAG = BranchEntry.__struct_config__.tag
_REVIEW_TAGS = {ReviewEntry.__struct_config__.tag, AuxiliaryEntry.__struct_config__.tag}


class _Location(NamedTuple):
    line: int
    offset: int


class StepSummary(NamedTuple):
    """Which step a `StepEntry` is, its verdict, and where to find the rest."""

    dialogue: str
    repeat: int
    step: int
    mode: Mode
    status: str
    error_class: str | None
    reason: str
    location: _Location


class JournalIndex:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.steps: list[StepSummary] = []
        """In the order stored."""
        self.branches: dict[int, BranchEntry] = {}
        """A session's branches by id, each as it was last stored."""
        self._settled: dict[tuple[str, int, str], dict[int, _Verdict]] = {}
        self._reviews: defaultdict[tuple[int, str], list[_Location]] = defaultdict(list)
        self._dialogues: set[str] = set()
        self._is_session = False
        offset = 0
        for number, line in read_lines(path):
            if line.strip():
                self._add_line(line, _Location(number, offset))
            offset += len(line)

    def read_steps(self, steps: Iterable[StepSummary]) -> list[StepEntry]:
        return [entry for entry in self._read(step.location for step in steps) if isinstance(entry, StepEntry)]

    def settle(self, step: StepSummary, basis: str) -> StepSummary:
        """The step with the verdict that a review on this basis gave it, if one did."""
        verdict = self._settled.get((basis, step.repeat, step.dialogue), {}).get(step.step)
        return step._replace(**msgspec.structs.asdict(verdict)) if verdict else step

    def read_reviews(self, repeat: int, dialogue: str) -> list[Entry]:
        """An episode's `ReviewEntry` and `AuxiliaryEntry` lines, in the order stored."""
        return self._read(self._reviews.get((repeat, dialogue), ()))

    def _add_line(self, line: bytes, location: _Location) -> None:
        try:
            fields = _DECODER.decode(line)
        except (ValueError, RecursionError):  # msgspec refuses a lone surrogate; real damage gets its message here
            fields = decode_line(self.path, location.line, line, _IndexedFields)
        valid = True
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
            valid = attempt.step >= 0 and (self._is_session or attempt.dialogue in self._dialogues)
        elif fields.type == _BRANCH_TAG:
            branch: BranchEntry = decode_line(self.path, location.line, line, Entry)
            self.branches[branch.id] = branch
            has_dialogue = branch.script is not None or branch.dialogue in self._dialogues
            valid = has_dialogue and all(index < len(self.steps) for index in branch.attempts)
        elif fields.type in _REVIEW_TAGS:
            self._reviews[fields.repeat, fields.dialogue].append(location)
            if fields.verdicts:
                self._settled[fields.basis, fields.repeat, fields.dialogue] = dict(fields.verdicts)
        if not valid:
            cause = "the journal is damaged: this names a dialogue or a step that it lacks"
            raise FileError(self.path, cause, location.line)

    def _read(self, locations: Iterable[_Location]) -> list[Entry]:
        entries = []
        try:
            with self.path.open("rb") as file:
                for location in locations:
                    file.seek(location.offset)
                    entries.append(decode_line(self.path, location.line, file.readline(), Entry))
        except OSError as error:
            raise FileError(self.path, str(error.strerror)) from None
        return entries
