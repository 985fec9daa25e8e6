"""A stored run, open for browsing. Only the episodes that the user looks at are read in full."""

from collections import defaultdict

from msgspec.structs import replace

from goldcall.agent import add_attempts
from goldcall.dialogues import AuxiliaryCall, Episode
from goldcall.runs import reopen
from goldcall.settings import basis
from goldcall.step import search_plan
from goldcall.store import AuxiliaryEntry, Glance, ReviewEntry, index_journal, journal_path, read_attempts, read_kind

from .branches import Branch


class RunBrowser:
    def __init__(self, name: str, data: str | None) -> None:
        """This opens the run's suite and indexes its journal, so call it off the event loop."""
        self.name, self._path = name, journal_path(name)
        run = reopen(name, data)
        self.header, self.settings, self.suite, self.note = run.header, run.settings, run.suite, run.note
        self._stored, self._branches = index_journal(self._path)
        reviews = (entry for entry in read_kind(self._path, ReviewEntry) if entry.basis == basis(self.settings))
        self._labels = {(entry.dialogue, entry.repeat): entry.findings for entry in reviews}
        self._episodes: dict[str, list[Glance]] = defaultdict(list)
        self._tries: dict[str, list[Glance]] = defaultdict(list)
        if self.header.kind == "session":
            self._episodes |= {str(each.id): [self._stored[at] for at in each.attempts] for each in self._branches}
            self._tries |= {str(each.id): self._episodes[str(each.id)] for each in self._branches if each.plan}
        elif search_plan(self.settings, self.suite):
            self._group_searches()
        else:
            self._group_batch()
        self._episodes |= {key: _last_branch(made) for key, made in self._tries.items()}
        self.steps = [(key, index) for key, steps in self._episodes.items() for index in range(len(steps))]
        """Every step, as its episode's key and its index in that episode."""
        self.position = -1
        """The index in `steps` of the step last visited."""
        self._opened: dict[str, tuple[Branch, Episode]] = {}

    def summary(self, position: int) -> Glance:
        key, index = self.steps[position]
        return self._episodes[key][index]

    def wrong_steps(self) -> list[int]:
        return [position for position in range(len(self.steps)) if self.summary(position).status == "wrong"]

    def label(self, position: int) -> str:
        step = self.summary(position)
        label = f"{step.dialogue}#{step.step + 1}"
        if self.header.kind == "session":
            return f"{label} branch {self.steps[position][0]}"
        return f"{label} repeat {step.repeat + 1}" if step.repeat else label

    def episode(self, key: str) -> Episode:
        episode = self._read_episode(key)
        if key not in self._tries:
            return episode
        branch = next((each for each in self._branches if str(each.id) == key), None)
        plan = branch.plan if branch else search_plan(self.settings, self.suite)
        return add_attempts(replace(episode, attempts=(), plan=plan), read_attempts(self._path, self._tries[key]))

    def _read_episode(self, key: str) -> Episode:
        attempts = read_attempts(self._path, self._episodes[key])
        limit = self.settings.max_steps
        if self.header.kind == "batch":
            start = self._episodes[key][0]
            dialogue, labels = self.suite.by_id[start.dialogue], self._labels.get((start.dialogue, start.repeat))
            return Episode(dialogue, self.settings.mode, attempts, start.step, limit, findings=labels)
        branch = next(each for each in self._branches if str(each.id) == key)
        dialogue = branch.script or self.suite.by_id[branch.dialogue]
        return Episode(dialogue, branch.mode, attempts, branch.start, limit, branch.edited, branch.findings)

    def branch(self, key: str) -> Branch:
        """A branch with the episode as stored. If the user has changed the one opened before, this is a new one."""
        if key not in self._opened or self._opened[key][0].episode is not self._opened[key][1]:
            episode = self.episode(key)
            self._opened[key] = (Branch(episode), episode)
        return self._opened[key][0]

    def auxiliary_calls(self, branch: Branch) -> list[AuxiliaryCall]:
        """The judge's and the simulator's calls for a branch that was opened from this run."""
        keys = (key for key, (opened, _) in self._opened.items() if opened is branch)
        samples = {(step.dialogue, step.repeat) for key in keys for step in self._episodes[key]}
        entries = read_kind(self._path, AuxiliaryEntry) if samples else ()
        return [entry.consultation for entry in entries if (entry.dialogue, entry.repeat) in samples]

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
