"""The default scorer, which compares an episode with its dialogue's gold turns."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from goldcall.agent import (
    AuxiliaryModels,
    BacktrackingScorer,
    Format,
    Scorer,
    call_results,
    calls_in,
    conclude_episode,
    history,
)
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import (
    SEARCH,
    AssistantTurn,
    Attempt,
    Call,
    Dialogue,
    Episode,
    Mode,
    Reply,
    SampleScore,
    ToolCalls,
    Verdict,
)

from .calls import episode_before
from .checks import apply_checks, apply_conversation_checks, find_rubric_requests, has_rubrics, judge_rubrics
from .end_state import calls_to_compare, end_state_differences
from .external import with_actual_gold_ids, with_effective_calls, without_blameless_errors
from .free_running import free_running_scores, has_scored_reply, score_free_running_turn, score_last_reply
from .gold import hallucination_scores, score_teacher_forced_turn, teacher_forced_scores
from .guesses import count_uncertain, find_guesses, judge_guesses, score_with_guesses, with_decided_guesses
from .writes import WRITES_TABLE


@dataclass(frozen=True)
class GoldScorer(Scorer):
    """A benchmark subclasses it to change a verdict or add a metric."""

    toolset: Callable[[Dialogue], Toolset]
    """Usually `Dataset.toolset`."""
    rules: str | None = None
    """The name that its scores carry, in a suite with two sets of rules."""
    has_judge: bool = field(default=False, kw_only=True)
    assumed: bool | None = field(default=None, kw_only=True)
    """If set, it takes the place of the word rule's answer to every guess about free text."""

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        sandbox, as_run = self.sandbox(episode), turn
        if sandbox.toolset.source and isinstance(turn, ToolCalls):
            episode = with_actual_gold_ids(episode, sandbox.toolset)
            turn = without_blameless_errors(turn, episode.dialogue, sandbox.toolset)
        score_turn = score_teacher_forced_turn if episode.mode == "teacher" else score_free_running_turn
        score = partial(score_turn, turn=turn, reply=reply, sandbox=sandbox)
        return apply_checks(score_with_guesses(score, episode, turn, sandbox.toolset, self.assumed), episode, as_run)

    def conclude(self, episode: Episode) -> Verdict:
        verdict = score_last_reply(with_actual_gold_ids(episode, self.toolset(episode.dialogue)))
        return apply_conversation_checks(verdict, episode)

    def scores(self, episode: Episode, format: Format) -> Iterable[SampleScore]:
        if episode.labels is None and self._needs_judge(episode):  # a guess must not stand in for a judge that failed
            return []
        return [*self.task_scores(episode, format), *hallucination_scores(episode, self.rules)]

    def task_scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        """All the scores but the one for hallucinated results. Override this to add a metric.

        The episode may be unfinished, so a metric of the whole episode must check `is_finished` first.
        """
        toolset = self.toolset(episode.dialogue)
        if episode.mode == "teacher":
            scores = teacher_forced_scores(episode)
        else:
            episode = with_decided_guesses(episode, toolset, self.assumed)
            scores = free_running_scores(with_effective_calls(episode, toolset), toolset)
        stateless = _is_stateless(toolset)
        for score in scores:
            if not (stateless and score.metric == "end_state"):
                yield replace(score, rules=self.rules)

    def metrics(self, dialogues: Sequence[Dialogue], mode: Mode) -> list[str]:
        names = ["accuracy", "dialogue_accuracy"]
        if any(dialogue.no_calls for dialogue in dialogues):
            names.append("no_call")
        if any(map(has_scored_reply, dialogues)):
            names.append("rouge_l")
        if mode == "free" and not all(_is_stateless(self.toolset(dialogue)) for dialogue in dialogues):
            names.append("end_state")
        if mode == "free" and any(call.name == SEARCH for dialogue in dialogues for call in dialogue.calls):
            names += ["call_accuracy", "search_accuracy"]
        return names

    def needs_review(self, episode: Episode) -> bool:
        return self._needs_judge(episode)

    async def review(self, episode: Episode, models: AuxiliaryModels) -> dict[str, Any]:
        """Ask the judge about uncertain verdicts and rubrics. Each kind of question has its own key in the labels."""
        if not self.has_judge:
            return {}
        labels = await judge_guesses(episode, self.toolset(episode.dialogue), models, self.settle)
        if labels and has_rubrics(episode.dialogue):
            # With a simulated user, the reply to grade is what follows the calls that the judge has accepted.
            episode = self.settle(replace(episode, labels=labels))
        return labels | await judge_rubrics(episode, models)

    def settle(self, episode: Episode) -> Episode:
        calls = calls_in(attempt.turn for attempt in episode.attempts)
        is_graded = has_rubrics(episode.dialogue)
        if not (is_graded or find_guesses(episode.dialogue, calls, self.toolset(episode.dialogue))):
            return episode
        scorer, attempts = BacktrackingScorer(self) if episode.plan else self, list[Attempt]()
        for attempt in episode.attempts:
            verdict = attempt.verdict
            if episode.mode == "free" and not attempt.answer:  # what one step matches changes what is due next
                verdict = scorer.verdict(replace(episode, attempts=tuple(attempts)), attempt.turn, attempt.reply)
            elif episode.mode == "teacher" and (is_graded or isinstance(attempt.turn, ToolCalls)):
                verdict = scorer.verdict(episode_before(episode, attempt.step), attempt.turn, attempt.reply)
            attempts.append(attempt if verdict == attempt.verdict else replace(attempt, verdict=verdict))
        return conclude_episode(replace(episode, attempts=tuple(attempts)), self)

    def score_extremes(self, episode: Episode, format: Format) -> Sequence[Iterable[SampleScore]]:
        if not count_uncertain(episode) or (episode.labels is None and self.has_judge):
            return ()
        scorers = (dataclasses.replace(self, assumed=same) for same in (False, True))
        return [scorer.scores(scorer.settle(episode), format) for scorer in scorers]

    def _needs_judge(self, episode: Episode) -> bool:
        return self.has_judge and bool(count_uncertain(episode) or find_rubric_requests(episode))

    def counts(self, episode: Episode) -> Iterable[tuple[str, str, str]]:
        """The unrequested writes, and where the results of a user's external tools came from."""
        yield from write_counts(episode)
        toolset = self.toolset(episode.dialogue)
        if not toolset.source or episode.mode != "free":
            return
        for call, result in call_results(attempt.turn for attempt in episode.attempts):
            if toolset.is_external(call.name) and result.origin != "sandbox":
                yield "results", result.origin, "ok" if result.error is None else "error"

    def sandbox(self, episode: Episode) -> Sandbox:
        """The tools' state before the episode's next turn."""
        return Sandbox(self.toolset(episode.dialogue), calls_in(history(episode)))


def write_counts(episode: Episode) -> Iterator[tuple[str, str, str]]:
    """The summary's table of unrequested writes."""
    return ((WRITES_TABLE, name, "calls") for attempt in episode.attempts for name in attempt.verdict.unrequested)


def _is_stateless(toolset: Toolset) -> bool:
    return bool(toolset.source) and not any(api.writes for api in toolset.apis.values())


def describe_end_state(episode: Episode, toolset: Toolset) -> list[str]:
    """The tables in which a free-running episode's end state differs from gold's."""
    return end_state_differences(with_effective_calls(with_decided_guesses(episode, toolset), toolset), toolset)


def end_state_calls(episode: Episode, toolset: Toolset) -> tuple[list[Call], list[Call]]:
    """The calls, gold's and then the episode's, whose end states `describe_end_state` compares."""
    return calls_to_compare(with_effective_calls(with_decided_guesses(episode, toolset), toolset), toolset)
