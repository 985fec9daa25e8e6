"""All that `show` and `export` say of a run."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec

from goldcall.dialogues import Episode, FileError

from .analysis import GoldCalls, analyse
from .judged import Judged
from .outcomes import Outcome, outcomes
from .steps import Step, answered, unanswered


class Ending(NamedTuple):
    """How a free-running episode that reached its end came out."""

    missed: tuple[str, ...]
    """The APIs of the gold calls that were never made right."""
    same_state: bool
    shortfall: str = ""
    """The suite's chief metric, if the episode did not get full marks on it."""


class Report:
    def __init__(self, judged: Judged) -> None:
        self.judged, self.run = judged, judged.run
        self.summary = judged.summary()
        self.endings: dict[tuple[str, int], Ending] = {}
        """By dialogue and repeat, from 1."""
        self._order = {dialogue.id: at for at, dialogue in enumerate(self.run.suite.dialogues)}
        self._calls = GoldCalls()
        self._spool = _Spool()
        for repeat, episode in judged.episodes():
            self._add(repeat, episode)
        for failed in [] if self.summary.complete else self.run.failures():
            dialogue = self.run.suite.by_id[failed.dialogue]
            self._keep(unanswered(dialogue, self.summary.mode, failed, judged.weight(dialogue, failed.step)))
        self.analysis = analyse(self.steps(), self._calls, judged.rules)

    def steps(self) -> Iterator[Step]:
        """In the suite's order, whatever order the answers came in."""
        return iter(self._spool)

    def to_json(self) -> dict[str, Any]:
        header = self.run.header
        made = {"created": header.created, "settings": header.settings, "software": header.software}
        return self.summary.to_json() | {"analysis": msgspec.to_builtins(self.analysis)} | made

    def _add(self, repeat: int, episode: Episode) -> None:
        for attempt in episode.attempts:
            self._keep(answered(episode, attempt, repeat, self.judged.weight(episode.dialogue, attempt.step)))
        marked = list(outcomes(self.judged, episode))
        for each in marked:
            self._calls.add(each)
        if episode.mode == "free" and marked:
            missed = tuple(each.api for each in marked if each.api and not each.value)
            same_state = all(each.value for each in marked if each.metric == "end_state")
            self.endings[episode.dialogue.id, repeat + 1] = Ending(missed, same_state, self._shortfall(marked))

    def _shortfall(self, marked: list[Outcome]) -> str:
        """By the headline or, where an episode has no mark for that, by the first leading metric that it has."""
        metrics = (self.run.suite.metric, *self.run.suite.leading)
        metric = next((name for name in metrics if any(each.metric == name for each in marked)), "")
        return metric if any(each.value < 1 for each in marked if each.metric == metric) else ""

    def _keep(self, step: Step) -> None:
        self._spool.add((self._order[step.dialogue], step.repeat, step.step), step)


class _Spool:
    """Steps in a nameless temporary file, so that sorting them holds only their places in memory."""

    def __init__(self) -> None:
        with _temporary_space():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[tuple[int, ...], int, int]] = []

    def add(self, order: tuple[int, ...], step: Step) -> None:
        data = pickle.dumps(step)  # unlike msgspec, it takes lone surrogates
        self._places.append((order, self._file.seek(0, 2), len(data)))
        with _temporary_space():
            while data:
                data = data[self._file.write(data) :]

    def __iter__(self) -> Iterator[Step]:
        self._places.sort()
        for _, start, size in self._places:
            self._file.seek(start)
            yield pickle.loads(self._file.read(size))


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError("The temporary folder", f"{error.strerror}; set TMPDIR to one that has room") from None
