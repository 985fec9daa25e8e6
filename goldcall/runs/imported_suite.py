"""The suite of an imported run: the dialogues that its conversations matched, and one with no gold for each other."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, cast

from msgspec.structs import replace

from goldcall.agent import Environment, Format, Scorer, exchange_numbers, exchanges, is_finished
from goldcall.apis import toolset_from_definitions
from goldcall.dialogues import (
    NOT_RECORDED,
    AssistantMessage,
    AssistantTurn,
    Dialogue,
    Episode,
    FileError,
    ParseError,
    Reply,
    SampleScore,
    Verdict,
)
from goldcall.store import Imported

from ..environment import Services
from ..selection import open_dataset
from ..settings import Settings
from ..suite import Dataset, Suite, new_suite
from ..suites.custom.toolsets import add_search_and_simulator

CUT_SHORT = ParseError("", "The recording ends before the reply.", "cut_off")
"""The last step of a conversation that was cut short."""
CUT_SHORT_PART = "cut short"
"""The `part` of the `accuracy` sample that such a conversation adds. Journals hold this text."""
_UNRECORDED_REPLY = AssistantMessage(NOT_RECORDED)
_USER_LEFT = "the recording ends before the dialogue's last user turn"


def open_base_dataset(settings: Settings, has_suite: bool) -> Dataset:
    """The dialogues of `--suite` and the tools of `--apis`, if given. The imported files themselves are never gold."""
    if has_suite:
        return open_dataset(settings)
    if not settings.apis:
        return Dataset(name=settings.suite, dialogues=[], toolsets={})
    tools_only = open_dataset(settings.replace(suite=Settings().suite))
    return dataclasses.replace(tools_only, name=settings.suite, dialogues=[])


def add_unmatched(dataset: Dataset, dialogues: Iterable[Dialogue], imported: Imported, settings: Settings) -> Dataset:
    """The dataset with those of `dialogues` that matched nothing, and with the tools that were recorded for them."""
    toolsets = dict(dataset.toolsets)
    for name, definitions in imported.definitions.items():
        toolset = toolset_from_definitions(definitions, name, lambda cause, *_: FileError("the recorded tools", cause))
        toolsets[name] = add_search_and_simulator(toolset, settings)
    ids = set(imported.unmatched)
    unmatched = [dialogue for dialogue in dialogues if dialogue.id in ids and dialogue.toolset in toolsets]
    matched = [dialogue for dialogue in dataset.dialogues if dialogue.id not in ids]
    return dataclasses.replace(dataset, dialogues=[*matched, *unmatched], toolsets=toolsets)


def build_imported_suite(dataset: Dataset, settings: Settings, imported: Imported) -> Suite:
    """A benchmark's own environment and scorer never meet a dialogue that is not theirs."""
    unmatched = frozenset(imported.unmatched)
    plain = new_suite(Dataset(name=dataset.name, dialogues=[], toolsets=dataset.toolsets))
    matched = [dialogue for dialogue in dataset.dialogues if dialogue.id not in unmatched]
    suite = dataclasses.replace(dataset, dialogues=matched).build_suite(settings) if matched else plain

    def environment(episode: Episode, services: Services) -> Environment:
        return (plain if episode.dialogue.id in unmatched else suite).environment(episode, services)

    scorer = _ScorerByDialogue(_CutShortScorer(suite.scorer, suite.info.metric), unmatched)
    info = replace(suite.info, imported=imported)
    return dataclasses.replace(suite, info=info, dataset=dataset, environment=environment, scorer=cast(Scorer, scorer))


def _score_cut_short(verdict: Verdict) -> Verdict:
    cause = "The recording is cut short."
    return replace(verdict, reason=CUT_SHORT.reason, cause=cause, closes=True)


class _NoGoldScorer(Scorer):
    """It builds no sandbox, so it runs no tool."""

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        verdict = Verdict("unscored", "This conversation has no gold.")
        return _score_cut_short(verdict) if turn == CUT_SHORT else verdict

    def scores(self, episode: Episode, format: Format) -> Iterable[SampleScore]:
        return ()


@dataclasses.dataclass(frozen=True)
class _CutShortScorer:
    """The suite's scorer, except that a conversation which was cut short does not pass.

    A reply that was not recorded has no ROUGE-L, and is scored as empty, so that it passes no check on its text.
    """

    scorer: Scorer
    headline: str

    def __getattr__(self, name: str) -> Any:
        return getattr(self.scorer, name)

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        if turn == _UNRECORDED_REPLY:
            verdict = replace(self.scorer.verdict(episode, AssistantMessage(""), Reply()), rouge_l=None)
            return replace(verdict, reason="The reply was not recorded.") if verdict.status == "unscored" else verdict
        verdict = self.scorer.verdict(episode, turn, reply)
        return _score_cut_short(verdict) if turn == CUT_SHORT else verdict

    def settle(self, episode: Episode) -> Episode:
        settled = self.scorer.settle(episode)
        attempts = (
            replace(attempt, verdict=_score_cut_short(attempt.verdict)) if attempt.turn == CUT_SHORT else attempt
            for attempt in settled.attempts
        )
        return replace(settled, attempts=tuple(attempts))

    def scores(self, episode: Episode, format: Format) -> Iterable[SampleScore]:
        return self._fail_if_cut_short(episode, self.scorer.scores(episode, format))

    def score_extremes(self, episode: Episode, format: Format) -> Sequence[Iterable[SampleScore]]:
        return [self._fail_if_cut_short(episode, scores) for scores in self.scorer.score_extremes(episode, format)]

    def outcome(self, episode: Episode) -> Verdict | None:
        return Verdict("wrong", cause) if (cause := _explain_cut(episode)) else self.scorer.outcome(episode)

    def _fail_if_cut_short(self, episode: Episode, scores: Iterable[SampleScore]) -> list[SampleScore]:
        """`accuracy` counts calls, so what is missing is one more wrong item there, unless it has one already."""
        lacks_reply = any(attempt.turn == _UNRECORDED_REPLY for attempt in episode.attempts)
        scores = [score for score in scores if not (lacks_reply and score.metric == "rouge_l")]
        if not _explain_cut(episode):
            return scores
        whole = {"dialogue_accuracy", self.headline} - {"accuracy"}
        items = [score for score in scores if score.metric == "accuracy"]
        if items and all(score.value == 1 for score in items):
            scores.append(SampleScore("accuracy", 0.0, items[0].rules, part=CUT_SHORT_PART))
        return [replace(score, value=0.0) if score.metric in whole else score for score in scores]


def _explain_cut(episode: Episode) -> str:
    """How a finished episode was cut short, if it was."""
    if episode.mode != "free" or not episode.attempts or not is_finished(episode):
        return ""
    if episode.attempts[-1].turn == CUT_SHORT:
        return "the recording ends before the reply"
    return _USER_LEFT if exchange_numbers(episode)[-1] < len(exchanges(episode.dialogue)) else ""


@dataclasses.dataclass(frozen=True)
class _ScorerByDialogue:
    """Passes each of `Scorer`'s methods to the scorer for its episode."""

    scorer: _CutShortScorer
    unmatched: frozenset[str]

    def __getattr__(self, name: str) -> Any:
        if not hasattr(Scorer, name):
            return getattr(self.scorer, name)

        def method(subject: Any, *arguments: Any, **keywords: Any) -> Any:
            is_unmatched = isinstance(subject, Episode) and subject.dialogue.id in self.unmatched
            return getattr(_NoGoldScorer() if is_unmatched else self.scorer, name)(subject, *arguments, **keywords)

        return method
