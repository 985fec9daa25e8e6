"""All that `show` and `export` say of a run."""

import pickle
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from goldcall.dialogues import Episode, FileError

from .analysis import GoldCalls, analyse
from .judged import Judged
from .outcomes import means, outcomes
from .steps import Step, reference, unanswered


class Ending(NamedTuple):
    """How an episode that reached its end came out."""

    group: str
    last_step: int
    missed: tuple[str, ...]
    """The APIs of the gold calls that were never made right."""
    scores: dict[str, float]
    """The mean of its marks for each metric."""
    findings: dict[str, Any] | None


class Report:
    def __init__(self, judged: Judged) -> None:
        self.judged, self.run = judged, judged.run
        self.summary = judged.summary()
        self.endings: dict[tuple[str, int], Ending] = {}
        """By dialogue and repeat, from 1. Empty where the steps' verdicts say all, as teacher-forced accuracy's do."""
        self._order = {dialogue.id: at for at, dialogue in enumerate(self.run.suite.dialogues)}
        self._calls = GoldCalls()
        self._spool = _Spool()
        for repeat, episode in judged.episodes():
            self._add(repeat, episode)
        for failed in [] if self.summary.complete else self.run.failures():
            dialogue = self.run.suite.by_id[failed.dialogue]
            self._keep(unanswered(dialogue, self.summary.mode, failed, judged.weight(dialogue, failed.step)))
        self.analysis = analyse(self.steps(), self._calls, judged.rules)

    def steps(self, group: str | None = None) -> Iterator[Step]:
        """All or one group's, in the suite's order, whatever order the answers came in."""
        return self._spool.read(group)

    def ending_at(self, step: Step) -> Ending | None:
        """How the step's episode came out, if this is its last step."""
        ending = self.endings.get((step.dialogue, step.repeat))
        return ending if ending and ending.last_step == step.step else None

    def shortfalls(self) -> list[tuple[str, str, float]]:
        """Each free-running episode without full marks on a headline of the suite's own, its group and its mark.

        Such an episode may have no wrong step: a judge can find its answer wanting.
        """
        metric = self.run.suite.metric
        if self.summary.mode != "free" or metric == "accuracy":
            return []
        marked = ((place, each.group, each.scores.get(metric, 1)) for place, each in self._in_order())
        return [(reference(id_, None, repeat), group, mark) for (id_, repeat), group, mark in marked if mark < 1]

    def dialogues(self) -> Iterator[dict[str, Any]]:
        for (id_, repeat), each in self._in_order():
            place = {"dialogue": id_, "repeat": repeat, "group": each.group}
            yield place | {"scores": each.scores, "findings": each.findings}

    def _in_order(self) -> list[tuple[tuple[str, int], Ending]]:
        return sorted(self.endings.items(), key=lambda item: (self._order[item[0][0]], item[0][1]))

    def to_json(self) -> dict[str, Any]:
        header = self.run.header
        made = {"created": header.created, "settings": header.settings, "software": header.software}
        return self.summary.to_json() | {"analysis": msgspec.to_builtins(self.analysis)} | made

    def _add(self, repeat: int, episode: Episode) -> None:
        for attempt in episode.attempts:
            self._keep(self.judged.step(episode, attempt, repeat))
        marked = list(outcomes(self.judged, episode))
        for each in marked:
            self._calls.add(each)
        if self.judged.is_whole(episode) and (self.judged.by_episode or self.summary.metric != "accuracy"):
            missed = tuple(each.api for each in marked if each.api and not each.value)
            ending = Ending(episode.dialogue.group, episode.next_step, missed, means(marked), episode.findings)
            self.endings[episode.dialogue.id, repeat + 1] = ending

    def _keep(self, step: Step) -> None:
        self._spool.add((self._order[step.dialogue], step.repeat, step.step), step)


class _Spool:
    """Steps in a nameless temporary file, so that sorting them holds only their places in memory."""

    def __init__(self) -> None:
        with _temporary_space():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[str, list[tuple[tuple[int, ...], int, int]]] = defaultdict(list)
        """By group."""

    def add(self, order: tuple[int, ...], step: Step) -> None:
        data = pickle.dumps(step)  # unlike msgspec, it takes lone surrogates
        self._places[step.group].append((order, self._file.seek(0, 2), len(data)))
        with _temporary_space():
            while data:
                data = data[self._file.write(data) :]

    def read(self, group: str | None) -> Iterator[Step]:
        for _, start, size in sorted(chain(*self._places.values()) if group is None else self._places[group]):
            self._file.seek(start)
            yield pickle.loads(self._file.read(size))


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError("The temporary folder", f"{error.strerror}; set TMPDIR to one that has room") from None
