"""A run, read from its journal and judged afresh. It costs no request."""

from collections.abc import Iterator

from msgspec.structs import replace

from goldcall.dialogues import Episode, UserError
from goldcall.store import Failed, journal_path

from ..agents import make_format
from ..reports.summary import Summary
from ..runs import fingerprint, stored_run
from ..suites import open_suite
from .assembly import Assembly
from .tally import Tally


class StoredRun:
    """Each method reads the journal anew, and holds only the episodes that are not yet whole."""

    def __init__(self, name: str, data: str | None = None) -> None:
        """`data` is where the benchmark's files are, if they have moved."""
        self.name, self.path = name, journal_path(name)
        self.header, self.settings = stored_run(name)
        if self.header.kind != "batch":
            raise UserError(f"{name} was stepped by hand, so it has no score. Its attempts are in {self.path}.")
        self.suite = open_suite(replace(self.settings, data=data or self.settings.data))
        if fingerprint(self.suite) != self.header.data:
            raise UserError(f"The dialogues or APIs of {self.suite.name} have changed since {name} ran.")
        self.format = make_format(self.settings, self.suite, self.header.template)

    def episodes(self) -> Iterator[tuple[int, Episode]]:
        """Each episode with its repeat, counted from 0. Those that lack steps come last; go by `Attempt.step`."""
        assembly = Assembly(self.suite, self.settings, self.format)
        yield from ((repeat, whole) for repeat, _, whole in assembly.replay(self.path) if whole)
        yield from assembly.partial()

    def failures(self) -> list[Failed]:
        """Every step that is still without an answer, with its last error. Free-running, each episode's next step."""
        assembly = Assembly(self.suite, self.settings, self.format)
        for _ in assembly.replay(self.path):
            pass
        places = ((repeat, episode.dialogue.id, episode.next_step) for repeat, episode in assembly.to_do())
        return [assembly.failures.get(at) or Failed(at[1], at[2], "Not asked yet.", at[0]) for at in places]

    def summary(self) -> Summary:
        tally = Tally(self.suite, self.settings, self.format)
        tally.add_stored(self.path)
        return tally.close(self.name)
