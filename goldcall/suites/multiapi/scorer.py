"""MultiAPI's scorer: it pairs the model's calls with the gold calls in order, and scores each pair at four levels.

A call to API Search only finds a function, so it is paired with none. Gold calls are given as indexes into
`Dialogue.calls`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from msgspec.structs import replace

from goldcall.agent import Format, calls_in, exchange_numbers, exchanges, gold_dialogue, is_finished
from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Call,
    Dialogue,
    Episode,
    Mode,
    ParseError,
    Reply,
    SampleScore,
    ToolCalls,
    Turn,
    Verdict,
)

from ...scoring.calls import score_search, wrong_verdict
from ...scoring.free_running import has_scored_reply, mark_sign_off
from ...scoring.gold import score_missing_call
from ...scoring.scorer import GoldScorer
from .levels import ARGUMENT_METRICS, CONCEPTS, LEVELS, Levels, Similarity, call_verdict, episode_verdict, score_levels

_CONFUSION_TABLE = "gold's domain \\ called"


@dataclass(frozen=True, kw_only=True)
class MultiApiScorer(GoldScorer):
    domains: Mapping[str, Mapping[str, str]]
    """Each function's domain, by toolset."""
    similarity: Similarity | None
    dialogue_ids: Collection[str]
    """The suite's dialogues. Any other is a chat in the debugger."""

    def verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        dialogue = episode.dialogue
        if episode.mode == "teacher":
            if (due := _gold_call_at_step(dialogue, episode.next_step)) is None:
                return super().verdict(episode, turn, reply)
            if isinstance(turn, ToolCalls):
                return self._call_verdict(dialogue, due, turn.calls[0])
            return replace(score_missing_call(dialogue.calls[due], turn, reply), gold=due)
        if dialogue.calls:
            return self._free_running_verdict(episode, turn, reply)
        if dialogue.id not in self.dialogue_ids:
            return super().verdict(episode, turn, reply)
        return _verdict_with_no_call_due(dialogue, turn, reply)

    def task_scores(self, episode: Episode, format: Format) -> Iterator[SampleScore]:
        dialogue = episode.dialogue
        if not dialogue.calls and episode.attempts and is_finished(episode):
            yield SampleScore("invocation", not _attempted_calls((step.turn for step in episode.attempts), dialogue))
        gold, right = gold_function_calls(dialogue), []
        for index, call in _pair_calls(episode):
            levels = self._score_levels(dialogue, index, call)
            right.append(levels.right)
            groups = [self.domains[dialogue.toolset][dialogue.calls[index].name]]
            if len(gold) > 1:
                groups.append(f"step-{gold.index(index) + 1}")
            for score in _level_scores(levels, dialogue):
                yield replace(score, call=index, groups=tuple(groups))
        if len(right) == len(gold) > 1 and has_gold_arguments(dialogue):
            yield SampleScore("dialogue_accuracy", all(right))
        for attempt in episode.attempts:
            if episode.mode == "teacher" and attempt.verdict.rouge_l is not None:  # a user's dialogue has replies too
                gold_reply = dialogue.turns[dialogue.steps[attempt.step]]
                yield SampleScore("rouge_l", attempt.verdict.rouge_l, part=_reply_key(gold_reply))

    def metrics(self, dialogues: Sequence[Dialogue], mode: Mode) -> list[str]:
        checked = [dialogue for dialogue in dialogues if has_gold_arguments(dialogue)]
        names = ["accuracy", *(f"{metric}_if_right" for metric in ARGUMENT_METRICS)] if checked else []
        if any(len(gold_function_calls(dialogue)) > 1 for dialogue in checked):
            names.append("dialogue_accuracy")
        if mode == "teacher" and any(map(has_scored_reply, dialogues)):
            names.append("rouge_l")
        return names

    def outcome(self, episode: Episode) -> Verdict | None:
        levels = [self._score_levels(episode.dialogue, index, call) for index, call in _pair_calls(episode)]
        return episode_verdict(levels) if levels else None

    def counts(self, episode: Episode) -> Iterator[tuple[str, str, str]]:
        """The confusion matrix of domains."""
        domains, gold = self.domains[episode.dialogue.toolset], episode.dialogue.calls
        for index, call in _pair_calls(episode):
            yield _CONFUSION_TABLE, domains[gold[index].name], domains.get(call.name, "unknown") if call else "no call"

    def _score_levels(self, dialogue: Dialogue, index: int, call: Call | None) -> Levels:
        gold = dialogue.calls[index]
        if not has_gold_arguments(dialogue):
            gold = replace(gold, arguments={})
        matching = self.toolset(dialogue).apis[gold.name].matching
        free_text = (name for name, match in matching.items() if match == "prose")
        concepts = dialogue.expects.get("concepts", {*CONCEPTS, *free_text})
        return score_levels(gold, call, self.domains[dialogue.toolset], concepts, self.similarity)

    def _call_verdict(self, dialogue: Dialogue, index: int, call: Call) -> Verdict:
        levels = self._score_levels(dialogue, index, call)
        verdict = call_verdict(dialogue.calls[index], call, levels, self.domains[dialogue.toolset])
        return replace(verdict, gold=index, matched=(index,) if levels.right else ())

    def _free_running_verdict(self, episode: Episode, turn: AssistantTurn, reply: Reply) -> Verdict:
        """An exchange is over once each gold call has had one try, unless gold goes on to reply."""
        dialogue, exchange = gold_dialogue(episode), _gold_exchanges(episode)[-1]
        gold_turns = [turn for _, turns in exchanges(dialogue)[exchange : exchange + 1] for turn in turns]
        gold, scripted = _gold_calls_in_exchange(dialogue, exchange), episode.user == "script"
        tried = len(_attempted_calls(_turns_in_exchange(episode, exchange), dialogue))
        due = [index for index in gold_function_calls(dialogue) if index in gold][tried:]
        ends_with_call = scripted and bool(gold_turns) and isinstance(gold_turns[-1], ToolCalls)
        closes = ends_with_call and len(_attempted_calls([turn], dialogue)) >= len(due)
        if not due:
            return Verdict("unscored", "No further call is scored.", closes=closes)
        if isinstance(turn, AssistantMessage) and not scripted:
            return super().verdict(episode, turn, reply)
        if not isinstance(turn, ToolCalls):
            verdict = replace(score_missing_call(dialogue.calls[due[0]], turn, reply), gold=due[0], closes=closes)
            return mark_sign_off(verdict, episode)
        calls = [call for call in calls_in([turn]) if not _is_search(call, dialogue)]
        verdicts = [self._call_verdict(dialogue, index, call) for index, call in zip(due, calls, strict=False)]
        verdicts = verdicts or [self._search_verdict(episode, gold, due, turn.calls[0])]
        shown = next((verdict for verdict in verdicts if verdict.status == "wrong"), verdicts[0])
        return replace(shown, matched=tuple(index for verdict in verdicts for index in verdict.matched), closes=closes)

    def _search_verdict(self, episode: Episode, gold: range, due: list[int], call: Call) -> Verdict:
        calls = episode.dialogue.calls
        search = next((index for index in gold if calls[index].name == SEARCH), None)
        if search is None:
            return Verdict("unscored", "Gold makes no search here.")
        verdict = score_search(calls[search], [calls[index].name for index in due], call, self.sandbox(episode))
        return replace(verdict, gold=search, matched=(search,) if verdict.status == "right" else ())


def _verdict_with_no_call_due(dialogue: Dialogue, turn: AssistantTurn, reply: Reply) -> Verdict:
    if isinstance(turn, ToolCalls) and not any(_attempted_calls([turn], dialogue)):
        return Verdict("unscored", "A search does not count as a function call.")
    if isinstance(turn, ToolCalls):
        return replace(wrong_verdict("extra_call", "This prompt needs no call."), closes=True)
    if isinstance(turn, ParseError):
        return replace(score_missing_call(None, turn, reply), closes=True)
    return Verdict("right", "No call was due, and none was made.", closes=True)


def has_gold_arguments(dialogue: Dialogue) -> bool:
    return dialogue.expects.get("arguments") is not False


def _level_scores(levels: Levels, dialogue: Dialogue) -> Iterator[SampleScore]:
    yield from (SampleScore(level, getattr(levels, level)) for level in LEVELS)
    if has_gold_arguments(dialogue):  # or it would be `function` under a name that claims more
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


def gold_function_calls(dialogue: Dialogue) -> list[int]:
    """The gold calls that are not searches."""
    return [index for index, call in enumerate(dialogue.calls) if call.name != SEARCH]


def _pair_calls(episode: Episode) -> Iterator[tuple[int, Call | None]]:
    """Each gold call that has been due so far, with the model's call or None."""
    dialogue = gold_dialogue(episode)
    if episode.mode == "teacher":
        for attempt in episode.attempts:
            if (due := _gold_call_at_step(dialogue, attempt.step)) is not None:
                yield due, attempt.turn.calls[0] if isinstance(attempt.turn, ToolCalls) else None
    elif is_finished(episode):
        for exchange in range(len(exchanges(dialogue))):
            in_exchange = _gold_calls_in_exchange(dialogue, exchange)
            gold = [index for index in gold_function_calls(dialogue) if index in in_exchange]
            attempted = _attempted_calls(_turns_in_exchange(episode, exchange), dialogue)
            yield from zip_longest(gold, attempted[: len(gold)])


def _attempted_calls(turns: Iterable[Turn], dialogue: Dialogue) -> list[Call | None]:
    """The model's calls in order. A parse error is None and uses up a try, as the protocol asks once for each call."""
    calls: list[Call | None] = []
    for turn in turns:
        if isinstance(turn, ParseError):
            calls.append(None)
        calls += [call for call in calls_in([turn]) if not _is_search(call, dialogue)]
    return calls


def _is_search(call: Call, dialogue: Dialogue) -> bool:
    """Where API Search is not available, a call to it is just another wrong name."""
    return call.name == SEARCH and SEARCH in dialogue.tools


def _gold_call_at_step(dialogue: Dialogue, step: int) -> int | None:
    """The gold call that a teacher-forced step asks for; None if it asks for a search or a reply."""
    position = dialogue.steps[step]
    turn = dialogue.turns[position]
    if isinstance(turn, ToolCalls) and turn.calls[0].name != SEARCH:
        return len(calls_in(dialogue.turns[:position]))
    return None


def _gold_calls_in_exchange(dialogue: Dialogue, exchange: int) -> range:
    counts = [len(calls_in(gold)) for _, gold in exchanges(dialogue)]
    return range(sum(counts[:exchange]), sum(counts[: exchange + 1]))


def _gold_exchanges(episode: Episode) -> list[int]:
    """Like `exchange_numbers`, but of `gold_dialogue`."""
    return [number if episode.user == "script" else 0 for number in exchange_numbers(episode)]


def _turns_in_exchange(episode: Episode, exchange: int) -> list[Turn]:
    numbered = zip(_gold_exchanges(episode), episode.attempts, strict=False)
    return [attempt.turn for number, attempt in numbered if number == exchange]
