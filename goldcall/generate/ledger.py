"""A generation's state, which is its journal: every reply as it arrives, and how each job ended.

A job is one request for domains, one for a domain's APIs, or one try at a dialogue. Its id is its stage and a number.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from goldcall.agent import Effect, ModelError
from goldcall.dialogues import AuxiliaryCall, Dialogue, FileError, Reply, Tool, Usage
from goldcall.store import AuxiliaryEntry, Entry, ErrorEntry, Journal, ReviewEntry, read_entries

from .order import Drop
from .shapes import Domain


class Outcome(Struct, omit_defaults=True):
    """What a job adds, and what it dropped, each with its reason and the detail."""

    domains: list[Domain] = []
    domain: str = ""
    tools: list[Tool] = []
    dialogue: Dialogue | None = None
    target: str = ""
    drops: list[tuple[str, str]] = []
    refused: list[str] = []
    """The names of dropped APIs, which the next try is told not to use."""
    draft: str = ""
    """A dropped dialogue, as far as it got."""

    @property
    def usable(self) -> bool:
        return bool(self.domains or self.tools or self.dialogue)


@dataclass
class Spent:
    """One agent's answers."""

    answers: int = 0
    usage: Usage = field(default_factory=lambda: Usage(cost=0.0))
    models: dict[str, None] = field(default_factory=dict)


class Ledger:
    def __init__(self) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.domains: list[Domain] = []
        self.tools: dict[str, list[Tool]] = {}
        """By domain."""
        self.kept: list[Outcome] = []
        self.spent: defaultdict[str, Spent] = defaultdict(Spent)
        self.dropped: Counter[str] = Counter()
        """By stage."""
        self.notes: Counter[str] = Counter()
        self.effects: list[Effect] = []
        """The record of live calls."""
        self.unanswered: Counter[str] = Counter()
        """The requests that got no answer, by job."""
        self.exported = 0
        """How many of the kept dialogues have been written out."""
        self.fresh = 0
        """The answers that came this time."""
        self._in_vain = Usage(cost=0.0)
        """What was billed for requests that got no answer."""
        self._replies: defaultdict[str, dict[tuple[str, str], Reply]] = defaultdict(dict)

    def open(self, journal: Journal) -> None:
        self._journal = journal
        for entry in read_entries(journal.path):
            try:
                self._take(entry)
            except (ValueError, LookupError) as error:
                raise FileError(journal.path, f"the journal is damaged: {error}") from None

    @property
    def usage(self) -> Usage:
        total = self._in_vain
        for each in self.spent.values():
            total = total.plus(each.usage)
        return total

    def stage(self, name: str) -> dict[str, Outcome]:
        return {job: outcome for job, outcome in self.outcomes.items() if job.startswith(f"{name}-")}

    def drops(self, stage: str) -> list[Drop]:
        return [Drop(job, *drop) for job, outcome in self.stage(stage).items() for drop in outcome.drops]

    def begun(self, stage: str) -> list[str]:
        """The jobs that have a paid reply and no outcome."""
        return [job for job, replies in self._replies.items() if replies and job.startswith(f"{stage}-")]

    def reply(self, job: str, agent: str, key: str) -> Reply | None:
        return self._replies[job].get((agent, key))

    def answered(self, job: str, consultation: AuxiliaryCall) -> None:
        self._add(AuxiliaryEntry(job, consultation))
        self.fresh += 1

    def effected(self, effect: Effect) -> None:
        self._add(ReviewEntry(effect.scope, msgspec.to_builtins(effect), basis="effect"))

    def settle(self, job: str, outcome: Outcome) -> None:
        self._add(ReviewEntry(job, msgspec.to_builtins(outcome), basis="outcome"))

    def failed(self, job: str, error: ModelError) -> None:
        self._add(ErrorEntry(job, 0, str(error), usage=error.usage))

    def mark_exported(self) -> None:
        if self.exported != len(self.kept):
            self._add(ReviewEntry("", {"count": len(self.kept)}, basis="exported"))

    def _add(self, entry: Entry) -> None:
        self._journal.append(entry)
        self._take(entry)

    def _take(self, entry: Entry) -> None:
        match entry:
            case AuxiliaryEntry(job, answer):
                self._replies[job][answer.role, answer.key] = answer.reply
                spent = self.spent[answer.role]
                spent.answers += 1
                spent.usage = spent.usage.plus(answer.reply.usage)
                spent.models[answer.model] = None
                self.notes.update(set(answer.reply.notes))
            case ReviewEntry(_, found, basis="effect"):
                self.effects.append(msgspec.convert(found, Effect))
            case ReviewEntry(job, found, basis="outcome"):
                self._settled(job, found)
            case ErrorEntry(job, usage=usage):
                self.unanswered[job] += 1
                self._in_vain = self._in_vain.plus(usage) if usage else self._in_vain
            case ReviewEntry(_, found, basis="exported"):
                self.exported = found["count"]

    def _settled(self, job: str, found: dict[str, Any]) -> None:
        outcome = self.outcomes[job] = msgspec.convert(found, Outcome)
        self._replies.pop(job, None)
        self.dropped[job.partition("-")[0]] += len(outcome.drops)
        self.domains += outcome.domains
        if outcome.tools:
            self.tools.setdefault(outcome.domain, []).extend(outcome.tools)
        if outcome.dialogue:
            self.kept.append(outcome)
