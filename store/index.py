"""A quick look at a journal, for browsing a long run without decoding its requests."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from goldcall.dialogues import Attempt, FileError, Mode

from .records import BranchEntry, Entry, StepEntry
from .journal import decode_line, read_lines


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


class _Asked(Struct, frozen=True):
    dialogues: tuple[_Dialogue, ...] = ()


class _Line(Struct):
    kind: str = ""
    asked: _Asked = _Asked()
    type: str = ""
    attempt: _Attempt | None = None
    mode: Mode = "teacher"
    repeat: int = 0


_DECODER = msgspec.json.Decoder(_Line)


class Glance(Struct, frozen=True):
    """An attempt in brief, and where its line is."""

    dialogue: str
    repeat: int
    step: int
    mode: Mode
    status: str
    error_class: str | None
    reason: str
    line: int
    offset: int


def index_journal(path: Path) -> tuple[list[Glance], list[BranchEntry]]:
    """Each attempt in the order stored, and a session's branches as they last stood."""
    glances: list[Glance] = []
    branches, offset, known, by_hand = {}, 0, set(), False
    for number, text in read_lines(path):
        line = _skimmed(path, number, text) if text.strip() else _Line()
        fits = True
        if number == 1:
            known, by_hand = {each.id for each in line.asked.dialogues}, line.kind == "session"
        elif line.attempt:
            step, verdict = line.attempt, line.attempt.verdict
            brief = (verdict.status, verdict.error_class, verdict.reason)
            glances.append(Glance(step.dialogue, line.repeat, step.step, line.mode, *brief, number, offset))
            fits = step.step >= 0 and (by_hand or step.dialogue in known)
        elif line.type == "branch":
            branch: BranchEntry = decode_line(path, number, text, Entry)
            branches[branch.id] = branch
            fits = all(at < len(glances) for at in branch.attempts) and bool(branch.script or branch.dialogue in known)
        if not fits:
            raise FileError(path, "the journal is damaged: this names a dialogue or an answer that it lacks", number)
        offset += len(text)
    return glances, list(branches.values())


def read_attempts(path: Path, glances: Iterable[Glance]) -> tuple[Attempt, ...]:
    attempts = []
    try:
        with path.open("rb") as file:
            for glance in glances:
                file.seek(glance.offset)
                attempts.append(decode_line(path, glance.line, file.readline(), StepEntry).attempt)
    except OSError as error:
        raise FileError(path, str(error.strerror)) from None
    return tuple(attempts)


def _skimmed(path: Path, number: int, text: bytes) -> _Line:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):  # msgspec refuses a lone surrogate; real damage gets its message here
        line: _Line = decode_line(path, number, text, _Line)
        return line
