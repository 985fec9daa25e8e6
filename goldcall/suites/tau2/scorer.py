"""tau2-bench's scorer. The reward is upstream's. The verdicts are ours, and show where a trial went wrong."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.agent import EARLY_STOP, AuxiliaryModels, Format, Scorer, is_finished, stopped_early
from goldcall.dialogues import (
    AssistantTurn,
    Call,
    Difference,
    Episode,
    ParseError,
    Record,
    Reply,
    SampleScore,
    ToolCalls,
    UserTurn,
    Verdict,
)

from ...scoring.calls import truncate
from .progress import Effect, Progress, Tracker, has_stop_token
from .results import AssertionCheck
from .reward import CUT_SHORT, USER_STOP, Trial, describe_ending, describe_fields, judge_assertions
from .tasks import Gold
from .tools import run_tool, writing_tools


class Labels(Record, frozen=True):
    """An episode's review."""

    assertions: list[AssertionCheck] | None = None
    termination: str = ""
    """How a recorded conversation ended."""

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields


@dataclass(frozen=True)
class Tau2Scorer(Scorer):
    tracker: Tracker
    has_judge: bool

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        before, after = self.tracker.follow(episode), self.tracker.follow(episode, [turn], reply)
        restarts = after.restarts > before.restarts
        if restarts:
            reason, error_class = (
                (turn.reason, turn.cause) if isinstance(turn, ParseError) else ("It is blank.", "empty")
            )
            verdict = Verdict("wrong", f"{reason} The trial starts again.", error_class)
        elif isinstance(turn, ParseError):
            verdict = Verdict("wrong", turn.reason, turn.cause)
        elif isinstance(turn, ToolCalls) and episode.dialogue.expects:
            verdict = _score_calls(turn, after, self.tracker.find_gold(episode.dialogue))
        else:
            verdict = Verdict("unscored", "A message to the user." if episode.attempts else "The fixed greeting.")
        return replace(verdict, closes=restarts or bool(after.termination))

    def conclude(self, episode: Episode) -> Verdict:
        """The last step is right if the trial passes, and wrong for a failure that no earlier change explains."""
        verdict = episode.attempts[-1].verdict
        is_ending_unknown = not self.tracker.rules and episode.labels is None
        if verdict.status == "wrong" or is_ending_unknown or not (trial := self.trial(episode)) or trial.reward is None:
            return verdict
        if trial.reward == 1:
            return replace(verdict, status="right", reason=trial.explain())
        failure = Verdict("wrong", trial.explain(), "failed_check", matched=verdict.matched, closes=verdict.closes)
        if not trial.is_checked:
            return replace(failure, cause=describe_ending(trial.termination))
        if trial.failed_part == "COMMUNICATE":
            return replace(failure, error_class="wrong_answer", cause="Does not tell the user a required value")
        if trial.failed_part == "NL_ASSERTION":
            return replace(failure, cause="The judge finds one of the task's assertions unmet")
        if trial.failed_part == "ACTION":
            return replace(failure, error_class="missing_call", cause="Does not make a required gold action")
        progress = self.tracker.follow(episode)
        if any(_is_wrong_change(effect, trial.gold) for effect in progress.effects):
            return verdict
        return _explain_missing_change(failure, episode, progress, trial.gold)

    def trial(self, episode: Episode) -> Trial | None:
        """None until the episode has finished, and for a chat that has no task."""
        if not episode.dialogue.expects or not is_finished(episode):
            return None
        progress, labels = self.tracker.follow(episode), msgspec.convert(episode.labels or {}, Labels)
        return Trial(
            gold=self.tracker.find_gold(episode.dialogue),
            turns=progress.turns,
            database=progress.database,
            termination=labels.termination or progress.termination or self._infer_ending(progress),
            assertions=labels.assertions,
        )

    def scores(self, episode: Episode, format: Format) -> Iterable[SampleScore]:
        trial = self.trial(episode)
        return trial.scores() if trial and not self.awaits_review(episode) else ()

    def counts(self, episode: Episode) -> Iterable[tuple[str, str, str]]:
        return trial.counts() if (trial := self.trial(episode)) else ()

    def outcome(self, episode: Episode) -> Verdict | None:
        if not (trial := self.trial(episode)):
            return None
        if trial.reward is None:
            return Verdict("unscored", trial.explain())
        return Verdict("right" if trial.reward else "wrong", f"Reward {trial.reward:.0f}. {trial.explain()}")

    def needs_review(self, episode: Episode) -> bool:
        """A recording's review is what its file says. The judge is paid only where it decides the reward."""
        return not self.tracker.rules or self._find_trial_to_judge(episode) is not None

    async def review(self, episode: Episode, models: AuxiliaryModels) -> dict[str, Any]:
        trial = self._find_trial_to_judge(episode)
        return Labels(await judge_assertions(trial, models) if trial else None).to_json()

    def settle(self, episode: Episode) -> Episode:
        *earlier, last = episode.attempts
        return replace(episode, attempts=(*earlier, replace(last, verdict=self.conclude(episode))))

    def _infer_ending(self, progress: Progress) -> str:
        """Another judge or an undo takes a recording's review away, and with it the ending that its file gave."""
        has_stopped = any(isinstance(turn, UserTurn) and has_stop_token(turn.text) for turn in progress.turns[-1:])
        return USER_STOP if self.tracker.rules or has_stopped else CUT_SHORT

    def _find_trial_to_judge(self, episode: Episode) -> Trial | None:
        trial = self.trial(replace(episode, labels=None)) if self.has_judge else None
        return trial if trial and trial.reward is None else None


def _score_calls(turn: ToolCalls, progress: Progress, gold: Gold) -> Verdict:
    """Only a change to the database can be wrong, since nothing else costs the reward."""
    effects = progress.effects[len(progress.effects) - len(turn.calls) :]
    matched = tuple(effect.gold for effect in effects if effect.gold is not None)
    if wrong := next((effect for effect in effects if _is_wrong_change(effect, gold)), None):
        return replace(_explain_wrong_change(wrong, progress, gold), matched=matched)
    if matched:
        return Verdict("right", "Matches the gold call.", gold=matched[0], matched=matched)
    if any(effect.is_change for effect in effects):
        return Verdict("unscored", "It is no gold call, but the fields that it changes get gold's values.")
    if error := next((result.error for result in turn.results if result.error), None):
        return Verdict("unscored", f"The call fails, and changes nothing: {error[:200]}")
    return Verdict("unscored", "It changes nothing in the database.")


def _is_wrong_change(effect: Effect, gold: Gold) -> bool:
    """Whether it is no gold action, and leaves a field that it changed at another value than gold's last."""
    if effect.gold is not None or not effect.is_change:
        return False
    changed, differing = (
        [found.path for found in effect.after.differences(other)] for other in (effect.before, gold.database)
    )
    return any(one[: len(other)] == other[: len(one)] for one in changed for other in differing)


def _explain_wrong_change(effect: Effect, progress: Progress, gold: Gold) -> Verdict:
    call = effect.call
    is_first = effect is next(other for other in progress.effects if _is_wrong_change(other, gold))
    opening = "The database first goes wrong here" if is_first else "The database goes wrong again"
    rivals = {
        index: list(_compare_arguments(action.call, call))
        for index, action in enumerate(gold.task.actions)
        if action.name == call.name and index not in progress.matched
    }
    if not rivals:
        reason = (
            f"{opening}, by a change that gold does not make: {describe_fields(effect.after, effect.before, 'was')}."
        )
        cause = f"Makes a change that gold does not ({call.name})"
        return Verdict("wrong", reason, "extra_call", unrequested=(call.name,), cause=cause)
    index = min(rivals, key=lambda index: len(rivals[index]))
    expected, _ = run_tool(gold.domain.name, effect.before, gold.task.actions[index].call)
    names = ", ".join(truncate(difference.argument) for difference in rivals[index])
    return Verdict(
        "wrong",
        f"{opening}: {describe_fields(effect.after, expected)}.",
        "wrong_argument",
        differences=tuple(rivals[index]),
        gold=index,
        cause=f"Changes the database with other arguments than gold's ({call.name}: {names})",
    )


def _compare_arguments(gold: Call, call: Call) -> Iterator[Difference]:
    """The call ran, so it has all the arguments. They are compared as JSON, since 1 is not 1.0 in the database."""
    for name, value in gold.arguments.items():
        given = call.arguments.get(name)
        if json.dumps(value, sort_keys=True) != json.dumps(given, sort_keys=True):
            yield Difference(name, "different", value, given)


def _explain_missing_change(failure: Verdict, episode: Episode, progress: Progress, gold: Gold) -> Verdict:
    missing = [index for index in _list_gold_changes(gold) if index not in progress.matched]
    if not missing:
        return replace(failure, error_class="wrong_state", cause="Makes gold's changes in another order")
    name = gold.task.actions[missing[0]].name
    cause = EARLY_STOP if stopped_early(episode) else f"Never makes a change that gold does ({name})"
    reason = f"The conversation ends without gold's {name}. {failure.reason}"
    return replace(failure, reason=reason, error_class="missing_call", gold=missing[0], cause=cause)


def _list_gold_changes(gold: Gold) -> Sequence[int]:
    writing = writing_tools(gold.domain.name)
    turns = enumerate(gold.turns)
    return [index for index, turn in turns if turn.calls[0].name in writing and turn.results[0].error is None]
