"""MultiAPI's method as a suite: verdicts, marks and the table of confused domains."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from goldcall.agent import Format, Observation, calls_in, exchange_numbers, exchanges, is_finished
from goldcall.apis import Sandbox
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Call,
    Dialogue,
    Episode,
    ParseError,
    Reply,
    SampleScore,
    ToolCalls,
    Turn,
    UserTurn,
    Verdict,
)
from goldcall.store import SuiteInfo

from ...scoring.calls import score_search, wrong_verdict
from ...scoring.gold import score_missing_call
from ...scoring.scorer import GoldScorer
from ...settings import Settings
from ...suite import Dataset, Suite, new_suite
from .levels import ARGUMENT_METRICS, CONCEPTS, Levels, Similarity, grade
from .offering import behind_search
from .options import MultiApiOptions
from .pairing import due_at, function_calls, gold_of_exchange, is_search, pairs, tries, turns_of_exchange
from .variants import domain_guide, samples
from .verdicts import LEVELS, levels_passed, verdict_on

CONFUSION = "gold's domain \\ called"
# The formats tell a model to ask for what is missing. On prompts that name no file, obeying would fail invocation.
_PLACEHOLDERS = "This user cannot answer questions. Where a value is missing, call the API with a placeholder."


@dataclass(frozen=True, kw_only=True)
class MultiApi(Dataset):
    has_stub_tools = True

    domains: Mapping[str, Mapping[str, str]]
    """By world, each function's domain."""
    similarity: Similarity | None
    settings: Settings
    remarks: tuple[str, ...]

    def is_scored(self, dialogue: Dialogue) -> bool:
        return bool(function_calls(dialogue)) or (not dialogue.calls and self.settings.mode == "free")

    def choose_tools(self) -> "MultiApi":
        if self.settings.of(MultiApiOptions).offer != "search":
            return self
        return dataclasses.replace(self, dialogues=[behind_search(each, self.toolset(each)) for each in self.dialogues])

    def retrieval_query(self, dialogue: Dialogue) -> tuple[str, Collection[str]] | None:
        """Only for a lone prompt. Where gold searches, its own queries test the retriever."""
        users, names = [turn for turn in dialogue.turns if isinstance(turn, UserTurn)], {c.name for c in dialogue.calls}
        return (users[0].text, names) if len(users) == 1 and SEARCH not in names else None

    def prepare(self) -> None:
        if self.similarity:
            self.similarity("load", "load")

    def adapt_observation(self, observation: Observation, dialogue: Dialogue) -> Observation:
        """Whether the model calls at all is the first level, so it is never told that a call is due."""
        guide = (
            domain_guide(self.domains[dialogue.toolset])
            if self.settings.of(MultiApiOptions).domain_descriptions
            else ""
        )
        placeholders = _PLACEHOLDERS * (dialogue.expects.get("arguments") is False)
        return replace(
            observation,
            wants="either" if observation.wants == "call" else observation.wants,
            samples=(samples(),) if self.settings.of(MultiApiOptions).in_context else (),
            guidance="\n\n".join(filter(None, [observation.guidance, guide, placeholders])),
        )

    def build_suite(self, settings: Settings) -> Suite:
        return new_suite(
            self,
            info=SuiteInfo(metric="function", leading=(*LEVELS, *ARGUMENT_METRICS), notes=self.remarks),
            scorer=MultiApiScorer(self.toolset, dataset=self),
            adapt_observation=self.adapt_observation,
            prepare=self.prepare,
        )


@dataclass(frozen=True, kw_only=True)
class MultiApiScorer(GoldScorer):
    """Scores a call at four levels: invocation, domain, function and arguments."""

    dataset: MultiApi

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        dialogue = episode.dialogue
        if episode.mode == "teacher":
            if (due := due_at(dialogue, episode.next_step)) is None:
                return super().verdict(episode, turn, reply)
            if isinstance(turn, ToolCalls):
                return self._judge_call(dialogue, due, turn.calls[0])
            return replace(score_missing_call(dialogue.calls[due], turn, reply), gold=due)
        if dialogue.calls:
            return self._judge_free(episode, turn, reply, self.sandbox(episode))
        if dialogue.id not in self.dataset.by_id:  # a chat
            return super().verdict(episode, turn, reply)
        if isinstance(turn, ToolCalls) and not any(tries([turn], dialogue)):
            return Verdict("unscored", "A search is no call to a function.")
        if isinstance(turn, ToolCalls):
            return replace(wrong_verdict("extra_call", "This prompt needs no call."), closes=True)
        if isinstance(turn, ParseError):
            return replace(score_missing_call(None, turn, reply), closes=True)
        return Verdict("right", "No call was due, and none was made.", closes=True)

    def task_scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        dialogue, wanted, right = episode.dialogue, function_calls(episode.dialogue), []
        if not dialogue.calls and episode.attempts and is_finished(episode):
            yield SampleScore("invocation", not tries((each.turn for each in episode.attempts), dialogue))
        for index, call in pairs(episode):
            levels = self._grade(dialogue, index, call)
            right.append(levels.right)
            groups = [self.dataset.domains[dialogue.toolset][dialogue.calls[index].name]]
            groups += [f"step-{wanted.index(index) + 1}"] * (len(wanted) > 1)
            yield from (replace(mark, call=index, groups=tuple(groups)) for mark in _marks(levels))
        if len(right) == len(wanted) > 1:
            yield SampleScore("dialogue_accuracy", all(right))
        for attempt in episode.attempts:
            if episode.mode == "teacher" and attempt.verdict.rouge_l is not None:  # a user's dialogue has replies too
                said = dialogue.turns[dialogue.steps[attempt.step]]
                yield SampleScore("rouge_l", attempt.verdict.rouge_l, part=_reply_key(said))

    def outcome(self, episode: Episode) -> Verdict | None:
        graded = [self._grade(episode.dialogue, index, call) for index, call in pairs(episode)]
        return levels_passed(graded) if graded else None

    def counts(self, episode: Episode) -> Iterator[tuple[str, str, str]]:
        domains, gold = self.dataset.domains[episode.dialogue.toolset], episode.dialogue.calls
        for index, call in pairs(episode):
            yield CONFUSION, domains[gold[index].name], domains.get(call.name, "unknown") if call else "no call"

    def _grade(self, dialogue: Dialogue, index: int, call: Call | None) -> Levels:
        gold = dialogue.calls[index]
        if dialogue.expects.get("arguments") is False:
            gold = replace(gold, arguments={})
        prose = (name for name, match in self.toolset(dialogue).apis[gold.name].matching.items() if match == "prose")
        concepts = dialogue.expects.get("concepts", {*CONCEPTS, *prose})
        return grade(gold, call, self.dataset.domains[dialogue.toolset], concepts, self.dataset.similarity)

    def _judge_call(self, dialogue: Dialogue, index: int, call: Call) -> Verdict:
        levels = self._grade(dialogue, index, call)
        verdict = verdict_on(dialogue.calls[index], call, levels, self.dataset.domains[dialogue.toolset])
        return replace(verdict, gold=index, matched=(index,) if levels.right else ())

    def _judge_free(
        self, episode: Episode, turn: ToolCalls | AssistantMessage | ParseError, reply: Reply, sandbox: Sandbox
    ) -> Verdict:
        """An exchange is over once each gold call has had its try, unless gold goes on to reply."""
        dialogue, place = episode.dialogue, exchange_numbers(episode)[-1]
        gold, script = gold_of_exchange(dialogue, place), exchanges(dialogue)[place][1]
        due = [index for index in function_calls(dialogue) if index in gold]
        due = due[len(tries(turns_of_exchange(episode, place), dialogue)) :]
        closes = len(tries([turn], dialogue)) >= len(due) and bool(script) and isinstance(script[-1], ToolCalls)
        if not due:
            return Verdict("unscored", "No further call is scored.", closes=closes)
        if not isinstance(turn, ToolCalls):
            return replace(score_missing_call(dialogue.calls[due[0]], turn, reply), gold=due[0], closes=closes)
        made = [call for call in calls_in([turn]) if not is_search(call, dialogue)]
        verdicts = [self._judge_call(dialogue, index, call) for index, call in zip(due, made, strict=False)]
        verdicts = verdicts or [_judge_search(episode, gold, due, turn.calls[0], sandbox)]
        telling = min(verdicts, key=lambda verdict: verdict.status != "wrong")
        return replace(telling, matched=tuple(index for each in verdicts for index in each.matched), closes=closes)


def _judge_search(episode: Episode, gold: range, due: list[int], call: Call, sandbox: Sandbox) -> Verdict:
    calls = episode.dialogue.calls
    index = next((index for index in gold if calls[index].name == SEARCH), None)
    if index is None:
        return Verdict("unscored", "Gold makes no search here.")
    verdict = score_search(calls[index], [calls[each].name for each in due], call, sandbox)
    return replace(verdict, gold=index, matched=(index,) if verdict.status == "right" else ())


def _marks(levels: Levels) -> Iterator[SampleScore]:
    yield from (SampleScore(level, getattr(levels, level)) for level in LEVELS)
    yield SampleScore("accuracy", levels.right)
    for argument in levels.arguments:
        for metric, value in argument.scores.items():
            yield SampleScore(metric, value, part=argument.name)
            if levels.function:
                yield SampleScore(f"{metric}_if_right", value, part=argument.name)


def _reply_key(turn: Turn) -> str:
    """What pairs a gold reply's scores across runs. Journals hold this text, so its spelling is fixed."""
    assert isinstance(turn, AssistantMessage)
    fields = f"text={turn.text!r}, thought={turn.thought!r}, invented={turn.hallucinated!r}, no_call={turn.no_call}"
    return f"Say({fields})"
