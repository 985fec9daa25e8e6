"""The default scorer, which compares an episode with its dialogue's gold turns.

It also allows for what is particular to a user's own tools: results that only the dialogue records, ids that differ
from run to run, and errors that are not the model's fault.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from goldcall.agent import (
    AGENT_ORIGIN,
    LIVE_ORIGINS,
    AuxiliaryModels,
    BacktrackingScorer,
    Format,
    Scorer,
    calls_in,
    conclude_episode,
    history,
    with_actual_ids,
)
from goldcall.apis import NOT_RECORDED, REPLAYED, STUB_OUTPUT, Sandbox, Toolset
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
    ToolResult,
    Turn,
    UserTurn,
    Verdict,
)

from .calls import matches_gold_arguments, same_arguments
from .checks import apply_checks, apply_conversation_checks, find_rubric_requests, has_rubrics, judge_rubrics
from .end_state import calls_to_compare, end_state_differences
from .free_running import free_running_scores, has_scored_reply, score_free_running_turn, score_last_reply
from .gold import hallucination_scores, score_teacher_forced_turn, teacher_forced_scores
from .guesses import (
    count_uncertain,
    decide_guesses,
    find_guesses,
    judge_guesses,
    score_with_guesses,
    with_decided_guesses,
    with_rewordings,
)
from .writes import WRITES_TABLE

PLACEHOLDER = ToolResult(STUB_OUTPUT, origin="placeholder")
"""The result of a valid call to an external tool, where nothing supplies a real one."""

_BLAMELESS_ORIGINS = ("lost", "after rollback", "declined", "recorded", "simulator", "cache", "failed", "miss")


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
            turn = _without_blameless_errors(turn, episode.dialogue, sandbox.toolset)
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
            elif is_graded or isinstance(attempt.turn, ToolCalls):
                verdict = scorer.verdict(replace(episode, attempts=(), start=attempt.step), attempt.turn, attempt.reply)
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
        for attempt in episode.attempts:
            if isinstance(turn := attempt.turn, ToolCalls):
                for call, result in zip(turn.calls, turn.results, strict=True):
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


def recorded_result(dialogue: Dialogue, toolset: Toolset, before: Sequence[Turn], call: Call) -> ToolResult | None:
    """For a call to an external tool, the result of the gold call that it matches.

    It is `PLACEHOLDER` where the call is acceptable but the dialogue records no result for it.
    """
    if not toolset.is_external(call.name):
        return None
    if not dialogue.has_gold:  # in a chat, nothing could give a result, and an error would end it
        return PLACEHOLDER
    sandbox, dialogue = Sandbox(toolset), _accepting_rewordings(dialogue, toolset, call)
    if not (found := find_gold_call(dialogue, toolset, before, call)):
        near = any(gold.name == call.name and matches_gold_arguments(gold, call, sandbox) for gold in dialogue.calls)
        return PLACEHOLDER if near or call.name in dialogue.allow else None
    gold, result = found
    if sandbox.fork().run(call).error and not sandbox.fork().run(gold).error:
        return None  # such as a text over its `maxLength`, which gets the schema's error
    return result


def find_gold_call(
    dialogue: Dialogue, toolset: Toolset, before: Sequence[Turn], call: Call
) -> tuple[Call, ToolResult] | None:
    """The gold call whose arguments a call matches, with its result. Where gold repeats one, each comes in turn."""
    dialogue = _accepting_rewordings(dialogue, toolset, call)
    scripted = [index for index, turn in enumerate(before) if isinstance(turn, UserTurn) and turn.by == "script"]
    user_turns = min(len(scripted), sum(isinstance(turn, UserTurn) for turn in dialogue.turns))

    def matches(gold: Call, made: Call) -> bool:
        return gold.name == made.name and same_arguments(toolset.apis[gold.name], gold, made)

    matching = [(place, gold, result) for place, gold, result in _gold_results(dialogue) if matches(gold, call)]
    if due := [(gold, result) for place, gold, result in matching if place == user_turns]:
        last_user_turn = scripted[user_turns - 1] if user_turns else 0
        times = sum(any(matches(gold, made) for gold, _ in due) for made in calls_in(before[last_user_turn:]))
        return due[min(times, len(due) - 1)]
    earlier = [(gold, result) for place, gold, result in matching if place < user_turns]
    return earlier[-1] if earlier else matching[0][1:] if matching else None


def _accepting_rewordings(dialogue: Dialogue, toolset: Toolset, call: Call) -> Dialogue:
    """A call's result is needed before any judge is asked, so the word rule decides."""
    episode = Episode(dialogue, "free")
    guesses = find_guesses(episode.dialogue, [call], toolset)
    return with_rewordings(episode, decide_guesses(episode, guesses, toolset, assumed=None)).dialogue


def with_actual_gold_ids(episode: Episode, toolset: Toolset) -> Episode:
    """The episode with its gold calls using the ids that the model's own calls returned."""
    if not toolset.source or episode.mode == "teacher":
        return episode

    def rank(gold: Call, call: Call, result: ToolResult) -> int:
        """Looking up the wrong person gives the wrong id. But a thing just created is the one, even if misnamed."""
        api = toolset.apis[gold.name]
        if not (result.origin in (*LIVE_ORIGINS, AGENT_ORIGIN) or (api.writes and not api.external)):
            return 0
        if same_arguments(api, gold, call):
            return 2
        others = (other for other in episode.dialogue.calls if other.name == call.name)
        return bool(api.remote and api.remote.inverse) and not any(same_arguments(api, other, call) for other in others)

    turns = (attempt.turn for attempt in episode.attempts)
    return replace(episode, dialogue=with_actual_ids(episode.dialogue, turns, rank))


def with_effective_calls(episode: Episode, toolset: Toolset) -> Episode:
    """For scoring an end state: without the live calls that were refused, which their stubs would replay as made."""
    episode, attempts = with_actual_gold_ids(episode, toolset), []
    if not toolset.is_live and all(api.recorded is None for api in toolset.apis.values()):
        return episode
    for attempt in episode.attempts:
        if isinstance(attempt.turn, ToolCalls):
            turn = _without_blameless_errors(attempt.turn, episode.dialogue, toolset)
            pairs = zip(turn.calls, turn.results, strict=True)
            made = [
                (call, result)
                for call, result in pairs
                if result.error is None or result.origin not in ("live", REPLAYED)
            ]
            turn = replace(turn, calls=tuple(call for call, _ in made), results=tuple(result for _, result in made))
            attempt = replace(attempt, turn=turn)
        attempts.append(attempt)
    return replace(episode, attempts=tuple(attempts))


def _without_blameless_errors(turn: ToolCalls, dialogue: Dialogue, toolset: Toolset) -> ToolCalls:
    """Drop the errors that say nothing about the model, so that those calls are scored by their arguments."""
    results = (
        PLACEHOLDER if _is_blameless_error(call, result, dialogue, toolset) else result
        for call, result in zip(turn.calls, turn.results, strict=True)
    )
    return replace(turn, results=tuple(results))


def _is_blameless_error(call: Call, result: ToolResult, dialogue: Dialogue, toolset: Toolset) -> bool:
    if result.error is None or not toolset.is_external(call.name):
        return False
    if result.origin in (*_BLAMELESS_ORIGINS, AGENT_ORIGIN, NOT_RECORDED):
        return True
    failing = (gold for _, gold, recorded in _gold_results(dialogue) if recorded.error is not None)
    return any(gold.name == call.name and same_arguments(toolset.apis[call.name], gold, call) for gold in failing)


def _gold_results(dialogue: Dialogue) -> Iterator[tuple[int, Call, ToolResult]]:
    """Each gold call with its result, and the number of user turns before it."""
    user_turns = 0
    for turn in dialogue.turns:
        user_turns += isinstance(turn, UserTurn)
        if isinstance(turn, ToolCalls):
            yield from ((user_turns, call, result) for call, result in zip(turn.calls, turn.results, strict=True))
