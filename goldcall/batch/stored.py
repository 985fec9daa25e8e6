"""A batch run, read from its journal. It costs no request."""

from collections.abc import Iterator

from msgspec.structs import replace

from goldcall.dialogues import Episode, UserError
from goldcall.store import ErrorEntry, journal_path

from ..agents import make_format
from ..runs import KeptSuite, reopen, stored_for
from ..suites import Suite
from .assembly import Assembly, AsStored
from .summary import Summary
from .tally import Tally


class StoredRun:
    """Judged afresh if its suite is still as it was, and otherwise as it was stored.

    Each method reads the journal anew, and holds only the episodes that are not yet whole.
    """

    def __init__(self, name: str, data: str | None = None) -> None:
        """`data` is where the benchmark's files are, if they have moved."""
        self.name, self.path, self._run = name, journal_path(name), reopen(name, data)
        self.header, self.settings = self._run.header, self._run.settings
        self.afresh, self.note = not self._run.cause, self._run.note
        if self.header.kind != "batch":
            raise UserError(f"{name} was stepped by hand, so it has no score. `goldcall --open {name}` shows it.")
        self.suite = self._run.suite if self.afresh else KeptSuite.of(self.header, self._run.cause)
        self.format = make_format(self.settings, self.suite, self.header.template)

    def live_suite(self) -> Suite:
        """Today's APIs and rules with the run's dialogues, for what the journal alone cannot give."""
        if isinstance(self._run.suite, KeptSuite):
            self._run.suite.prepare()
        return self._run.suite

    def episodes(self) -> Iterator[tuple[int, Episode]]:
        """Each episode with its repeat, counted from 0. Those that lack steps come last; go by `Attempt.step`."""
        assembly = self._assembly()
        yield from ((repeat, whole) for repeat, _, whole in assembly.replay(self.path) if whole)
        yield from assembly.partial()

    def failures(self) -> list[ErrorEntry]:
        """Every step that is still without an answer, with its last error. Free-running, each episode's next step.

        An episode that lacks only its findings or its marks fails at the step after its last.
        """
        assembly = self._assembly()
        for _ in assembly.replay(self.path):
            pass
        failures = []
        for repeat, episode in assembly.to_do():
            id_, step = episode.dialogue.id, episode.next_step
            cause = "Not scored yet." if assembly.unassessed(repeat, id_) else "Not asked yet."
            failures.append(assembly.failures.get((repeat, id_, step)) or ErrorEntry(id_, step, cause, repeat))
        return failures

    def summary(self) -> Summary:
        tally = Tally(self._assembly())
        tally.add_stored(self.path)
        summary = tally.close(self.name)
        if self.afresh:
            return summary
        unmarked = sum(stored_for(each) is None for _, each in tally.assembly.partial())
        lacking = f"Dialogues that have answers but no stored marks, and are in no score: {unmarked}."
        return replace(summary, notes=[self.note, *[lacking] * bool(unmarked), *summary.notes])

    def _assembly(self) -> Assembly:
        if self.afresh:
            return Assembly(self.suite, self.settings, self.format)
        return AsStored(self.suite, self.settings, self.format, self.path)
