"""A stored run, open for browsing. Only the episode being looked at is read in full."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from goldcall.agent import grown
from goldcall.dialogues import AuxiliaryCall, Episode
from goldcall.runs import reopen
from goldcall.settings import basis
from goldcall.store import AuxiliaryEntry, Glance, ReviewEntry, index_journal, journal_path, read_attempts, read_kind
from goldcall.strategies import plan_for

from .session import Line


class Browser:
    def __init__(self, name: str, data: str | None) -> None:
        """It reads the run's suite and skims its journal, so make it off the event loop."""
        self.name, self._path = name, journal_path(name)
        run = reopen(name, data)
        self.header, self.settings, self.suite, self.note = run.header, run.settings, run.suite, run.note
        self._stored, self._branches = index_journal(self._path)
        assessed = (each for each in read_kind(self._path, ReviewEntry) if each.basis == basis(self.settings))
        self._findings = {(each.dialogue, each.repeat): each.findings for each in assessed}
        self._episodes: dict[str, list[Glance]] = defaultdict(list)
        """By episode, its attempts."""
        self._tries: dict[str, list[Glance]] = defaultdict(list)
        """By episode that is a search, all its tries."""
        if self.header.kind == "session":
            self._episodes |= {str(each.id): [self._stored[at] for at in each.attempts] for each in self._branches}
            self._tries |= {str(each.id): self._episodes[str(each.id)] for each in self._branches if each.plan}
        elif plan_for(self.settings, self.suite):
            self._group_searches()
        else:
            self._group_batch()
        self._episodes |= {key: _last_branch(made) for key, made in self._tries.items()}
        self.steps = [(key, index) for key, steps in self._episodes.items() for index in range(len(steps))]
        """Every step, as its episode's key and its index there."""
        self.place = -1
        """The index in `steps` of the one last jumped to."""
        self._lines: dict[str, tuple[Line, Episode]] = {}

    def glance(self, place: int) -> Glance:
        key, index = self.steps[place]
        return self._episodes[key][index]

    def label(self, place: int) -> str:
        glance = self.glance(place)
        if self.header.kind == "session":
            return f"{glance.dialogue}#{glance.step + 1} branch {self.steps[place][0]}"
        return f"{glance.dialogue}#{glance.step + 1}" + (f" repeat {glance.repeat + 1}" if glance.repeat else "")

    def episode(self, key: str) -> Episode:
        episode = self._branch(key)
        if key not in self._tries:
            return episode
        branch = next((each for each in self._branches if str(each.id) == key), None)
        plan = branch.plan if branch else plan_for(self.settings, self.suite)
        return grown(replace(episode, attempts=(), plan=plan), read_attempts(self._path, self._tries[key]))

    def _branch(self, key: str) -> Episode:
        attempts = read_attempts(self._path, self._episodes[key])
        limit = self.settings.max_steps
        if self.header.kind == "batch":
            start = self._episodes[key][0]
            dialogue, findings = self.suite.by_id[start.dialogue], self._findings.get((start.dialogue, start.repeat))
            return Episode(dialogue, self.settings.mode, attempts, start.step, limit, findings=findings)
        branch = next(each for each in self._branches if str(each.id) == key)
        dialogue = branch.script or self.suite.by_id[branch.dialogue]
        return Episode(dialogue, branch.mode, attempts, branch.start, limit, branch.edited, branch.findings)

    def line(self, key: str) -> Line:
        """An episode as stored. If the user has changed it since, this is a new branch beside theirs."""
        if key not in self._lines or self._lines[key][0].episode is not self._lines[key][1]:
            episode = self.episode(key)
            self._lines[key] = (Line(episode), episode)
        return self._lines[key][0]

    def consultations(self, line: Line) -> list[AuxiliaryCall]:
        """What the assisting models said about a line of this run."""
        keys = (key for key, (own, _) in self._lines.items() if own is line)
        places = {(each.dialogue, each.repeat) for key in keys for each in self._episodes[key]}
        entries = read_kind(self._path, AuxiliaryEntry) if places else ()
        return [each.consultation for each in entries if (each.dialogue, each.repeat) in places]

    def keys_of(self, dialogue: str) -> list[str]:
        if self.header.kind == "session":
            return [str(each.id) for each in self._branches if each.dialogue == dialogue]
        return [key for key, steps in self._episodes.items() if steps[0].dialogue == dialogue]

    def _group_searches(self) -> None:
        order = {dialogue.id: at for at, dialogue in enumerate(self.suite.dialogues)}
        for each in sorted(self._stored, key=lambda each: (order[each.dialogue], each.repeat)):
            self._tries[f"{each.dialogue} {each.repeat}"].append(each)

    def _group_batch(self) -> None:
        """A teacher-forced dialogue with an unanswered step becomes an episode on each side of the gap."""
        order = {dialogue.id: at for at, dialogue in enumerate(self.suite.dialogues)}
        last: Glance | None = None
        key = ""
        for each in sorted(self._stored, key=lambda each: (order[each.dialogue], each.repeat, each.step)):
            if not last or (last.dialogue, last.repeat, last.step + 1) != (each.dialogue, each.repeat, each.step):
                key = str(each.line)
            self._episodes[key].append(last := each)


def _last_branch(tries: list[Glance]) -> list[Glance]:
    branch: list[Glance] = []
    for each in tries:
        branch[each.step :] = [each]
    return branch


def last_verdicts(glances: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From dialogues and their steps' statuses: `wrong` for a dialogue with a wrong step, else `right`."""
    verdicts: dict[str, str] = {}
    for dialogue, status in glances:
        if status != "unscored" and verdicts.get(dialogue) != "wrong":
            verdicts[dialogue] = status
    return verdicts
