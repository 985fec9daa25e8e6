"""Scores that outlast their suite: what a journal keeps of them, and a suite made of that alone."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NoReturn

from msgspec.structs import asdict

from goldcall.agent import Format, finished, tries
from goldcall.apis import Api, ApiError, Sandbox, Toolset
from goldcall.dialogues import AssistantMessage, Dialogue, Episode, ParseError, Reply, ToolCalls, UserError, Verdict
from goldcall.store import Header, ScoreEntry, Scoring, StoredMark

from ..batch.retrieval import gold_searches
from ..consulting import Ask
from ..scoring.marks import SampleScore
from ..scoring.stats import Score
from ..suites import Suite
from ..suites.api_bank.paper_format import PaperFormat
from ..suites.bfcl.scores import by_category

_TRAITS = ("rules", "metric", "leading", "averaged", "finish", "overall")


def scoring_of(suite: Suite, searched: bool) -> Scoring:
    """`searched`: with how the retriever does on gold's queries, which only a batch's summary tells."""
    notes = suite.notes({suite.rules})
    weights = {each.id: tuple(suite.weights(each)) for each in suite.dialogues}
    return Scoring(
        name=suite.name,
        material=suite.material,
        **{trait: getattr(suite, trait) for trait in _TRAITS},
        groups=tuple(suite.groups),
        unscored=tuple(each.id for each in suite.dialogues if not suite.scored(each)),
        weights={id_: each for id_, each in weights.items() if set(each) - {1}},
        notes=tuple(notes),
        original_notes=tuple(note for note in suite.notes({suite.rules, "original"}) if note not in notes),
        search=gold_searches(suite) if searched else None,
    )


def scored(episode: Episode, suite: Suite, format: Format, repeat: int, basis: str, whole: bool) -> ScoreEntry:
    """All that an episode adds to a summary."""
    marks = suite.all_marks(episode, format)
    return ScoreEntry(
        episode.dialogue.id,
        len(tries(episode)),
        tuple(map(_stored, marks)),
        repeat,
        basis,
        whole,
        episode.findings is not None,
        tuple(suite.counts(episode)) if whole else (),
        suite.outcome(episode),
    )


def _stored(mark: SampleScore) -> StoredMark:
    ceiling = None if mark.ceiling is None else float(mark.ceiling)
    rounds = tuple(None if each is None else float(each) for each in mark.rounds)
    return StoredMark(**mark._replace(value=float(mark.value), ceiling=ceiling, rounds=rounds)._asdict())


def marks_of(entry: ScoreEntry) -> list[SampleScore]:
    return [SampleScore(**asdict(mark)) for mark in entry.marks]


class Marked(Episode, frozen=True):
    """An episode of a run that is read as it was stored."""

    stored: ScoreEntry | None = None


@dataclass(frozen=True, kw_only=True)
class KeptSuite(Suite):
    """It has the gold and the APIs' descriptions, and gives the marks that were stored. It can judge nothing new."""

    scoring: Scoring
    cause: str
    """Why today's suite will not do."""

    @staticmethod
    def of(header: Header, cause: str) -> "KeptSuite":
        asked, scoring = header.asked, header.scoring
        toolsets = {
            name: Toolset({tool.name: Api(tool, _not_at_hand) for tool in reversed(tools)}, {}, date.today())
            for name, tools in asked.tools.items()
        }
        kind: type[KeptSuite] = type("KeptSuite", (KeptSuite,), {trait: getattr(scoring, trait) for trait in _TRAITS})
        made: dict[str, Any] = {"dialogues": asked.dialogues, "worlds": toolsets, "edition": asked.edition}
        return kind(name=scoring.name, material=scoring.material, scoring=scoring, cause=cause, **made)

    @property
    def groups(self) -> list[str]:
        return list(self.scoring.groups)

    def scored(self, dialogue: Dialogue) -> bool:
        return dialogue.id not in self._unscored

    def prepare(self) -> NoReturn:
        raise UserError(f"This needs the run's suite itself, and not only what the run keeps of it. {self.cause}")

    def judge(
        self, episode: Episode, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, sandbox: Sandbox
    ) -> Verdict:
        self.prepare()

    def assesses(self, episode: Episode) -> bool:
        """An episode whose marks were never stored waits for them as for a judge, and so counts as unfinished."""
        stored = stored_for(episode)
        return isinstance(episode, Marked) and (stored is None or not stored.whole or stored.assessed)

    async def assess(self, episode: Episode, ask: Ask) -> dict[str, Any]:
        self.prepare()

    def marks(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        return iter(marks_of(stored) if (stored := stored_for(episode)) else ())

    def all_marks(self, episode: Episode, format: Format) -> list[SampleScore]:
        return list(self.marks(episode, format))

    def counts(self, episode: Episode) -> Iterator[tuple[str, str, str]]:
        return iter(stored.counts if (stored := stored_for(episode)) else ())

    def outcome(self, episode: Episode) -> Verdict | None:
        if isinstance(episode, Marked):
            return stored.outcome if (stored := stored_for(episode)) else None
        unknown = Verdict("unscored", "the end state cannot be worked out again")
        return unknown if self.overall and episode.mode == "free" and finished(episode) else None

    def notes(self, rules: Collection[str | None]) -> list[str]:
        return [*self.scoring.notes, *(self.scoring.original_notes if "original" in rules else ())]

    def reported(self, scores: list[Score]) -> list[Score]:
        return by_category(scores) if self.name == "bfcl" else scores

    def weights(self, dialogue: Dialogue) -> list[int]:
        return list(self.scoring.weights.get(dialogue.id) or super().weights(dialogue))

    def paper_format(self) -> Format:
        return PaperFormat(lambda *_: self.prepare())

    @cached_property
    def _unscored(self) -> Collection[str]:
        return set(self.scoring.unscored)


def stored_for(episode: Episode) -> ScoreEntry | None:
    """Its marks, unless it has had answers since."""
    stored = episode.stored if isinstance(episode, Marked) else None
    return stored if stored and stored.answers == len(tries(episode)) else None


def _not_at_hand(*_: Any, **__: Any) -> NoReturn:
    raise ApiError("The run keeps only this API's description.")
