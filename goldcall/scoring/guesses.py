"""Guesses about free text: finding them, scoring under them, and having a judge settle them.

The rules for calls never guess. They read `Call.rewordings`, which `_with_rewordings` fills in from a judge's answers
or, where there is none, from the word rule in apis/wording.py. A verdict is uncertain if other guesses would change it.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from goldcall.agent import AuxiliaryModels, calls_in
from goldcall.apis import Api, TextContext, Toolset, same_free_text
from goldcall.dialogues import AssistantMessage, Call, Dialogue, Episode, Request, ToolCalls, Turn, UserTurn, Verdict

from .calls import match_kind, reworded_texts, short_repr
from .judge import ask_judge, choice_request

_LABEL = "free_text"  # the key in `Episode.labels`
_CHOICES = ("same", "different")
_MAX_CONVERSATION = 6000  # characters; the latest are kept
_CLOCK_TIME = re.compile(r"\d\d?:\d\d")
_JUDGE_PROMPT = """\
You check one argument of an assistant's tool call against a reference.

"candidate" is the same as "reference" if the user would be served equally well by either. It may use other words, and \
may add or leave out what the conversation or the other arguments make plain. It is different if it changes, adds or \
drops an action, a person, a place, a number, a time or a negation that matters, or if you are in doubt."""


class Guess(NamedTuple):
    """A text of the model's that is not gold's text, but may mean the same."""

    call: int
    """An index into `Dialogue.calls`."""
    argument: str
    gold: str
    given: str
    is_place: bool


Answers = Mapping[Guess, bool | None]
"""Whether the texts mean the same. None stands for a judge's reply that could not be read, which is never a pass."""


def count_uncertain(episode: Episode) -> int:
    return sum(not attempt.verdict.certain for attempt in episode.attempts)


def find_guesses(
    dialogue: Dialogue, calls: Sequence[Call], toolset: Toolset, gold_calls: Iterable[tuple[int, Call]] | None = None
) -> list[Guess]:
    """The guesses that comparing these calls with the dialogue's gold calls, or the numbered ones given, could take."""
    guesses = (
        Guess(index, *texts)
        for index, gold in (enumerate(dialogue.calls) if gold_calls is None else gold_calls)
        for call in calls
        if call.name == gold.name and call.arguments != gold.arguments and call.name in toolset.apis
        for texts in reworded_texts(toolset.apis[call.name], gold, call)
    )
    return list(dict.fromkeys(guesses))


def _find_past_guesses(episode: Episode, toolset: Toolset) -> Iterator[Guess]:
    """The guesses behind the attempts' verdicts. Pairing each call with every gold call would make a run cubic."""
    gold_calls = episode.dialogue.calls
    for attempt in episode.attempts:
        if isinstance(attempt.turn, ToolCalls):
            indexes = (index for index in (*attempt.verdict.matched, attempt.verdict.gold) if index is not None)
            named = [(index, gold_calls[index]) for index in indexes if index < len(gold_calls)]
            yield from find_guesses(episode.dialogue, attempt.turn.calls, toolset, named)


def _read_answers(episode: Episode) -> Answers:
    rows = (episode.labels or {}).get(_LABEL, ())
    return {Guess(*(row[field] for field in Guess._fields)): row["same"] for row in rows}


def _write_answers(answers: Answers) -> dict[str, Any]:
    return {_LABEL: [guess._asdict() | {"same": same} for guess, same in answers.items()]} if answers else {}


def _decide_guesses(
    episode: Episode, guesses: Iterable[Guess], toolset: Toolset, assumed: bool | None
) -> dict[Guess, bool]:
    """Decide each guess by the judge's answer, or else as `assumed`, or else by the word rule."""
    answers, decisions = _read_answers(episode), {}
    for guess in guesses:
        if (answer := answers.get(guess)) is not None:
            decisions[guess] = answer
        elif assumed is not None:
            decisions[guess] = assumed
        else:
            decisions[guess] = guess not in answers and _apply_word_rule(guess, episode.dialogue, toolset)
    return decisions


def _with_rewordings(episode: Episode, decisions: Mapping[Guess, bool]) -> Episode:
    """The episode with gold calls that accept the texts that were decided to be the same, and no others."""
    if not decisions:
        return episode
    rewordings: list[dict[str, list[str]]] = [{} for _ in episode.dialogue.calls]
    for guess, same in decisions.items():
        if same:
            rewordings[guess.call].setdefault(guess.gold, []).append(guess.given)
    in_order = iter(rewordings)
    turns = tuple(
        replace(turn, calls=tuple(replace(call, rewordings=next(in_order)) for call in turn.calls))
        if isinstance(turn, ToolCalls)
        else turn
        for turn in episode.dialogue.turns
    )
    return replace(episode, dialogue=replace(episode.dialogue, turns=turns))


def with_decided_guesses(episode: Episode, toolset: Toolset, assumed: bool | None = None) -> Episode:
    """The episode with gold calls that accept its own rewordings, as its verdicts did."""
    return _with_rewordings(episode, _decide_guesses(episode, _find_past_guesses(episode, toolset), toolset, assumed))


def accept_rewordings(dialogue: Dialogue, call: Call, toolset: Toolset) -> Dialogue:
    """For finding a call's result, which is needed before any judge is asked, so that the word rule decides."""
    guesses = find_guesses(dialogue, [call], toolset)
    decisions = {guess: _apply_word_rule(guess, dialogue, toolset) for guess in guesses}
    return _with_rewordings(Episode(dialogue, "free"), decisions).dialogue


def score_with_guesses(
    score: Callable[[Episode], Verdict], episode: Episode, turn: Turn, toolset: Toolset, assumed: bool | None
) -> Verdict:
    """The verdict that `score` gives on the episode's next turn, saying whether a guess or a judge decided it."""
    past = _find_past_guesses(episode, toolset) if episode.mode == "free" else ()
    present = find_guesses(episode.dialogue, calls_in([turn]), toolset)
    decisions = _decide_guesses(episode, [*past, *present], toolset, assumed)
    verdict = score(_with_rewordings(episode, decisions))

    def is_decided_by(guesses: Sequence[Guess]) -> bool:
        if not guesses:
            return False
        low, high = (score(_with_rewordings(episode, decisions | dict.fromkeys(guesses, to))) for to in (False, True))
        return (low.status, low.matched) != (high.status, high.matched)

    answers, own = _read_answers(episode), _scored_first(present, verdict)
    if is_decided_by(unsettled := [guess for guess in own if answers.get(guess) is None]):
        return replace(verdict, reason=_explain(verdict, unsettled, decisions, answers), certain=False)
    if is_decided_by(judged := [guess for guess in own if guess not in unsettled]):
        return replace(verdict, reason=_explain(verdict, judged, decisions, answers))
    return verdict


async def judge_guesses(
    episode: Episode, toolset: Toolset, models: AuxiliaryModels, settle: Callable[[Episode], Episode]
) -> dict[str, Any]:
    """The labels with the judge's answers. It is asked one question at a time, since an answer may spare the next."""
    answers, dialogue = dict[Guess, bool | None](), episode.dialogue
    episode = settle(replace(episode, labels={}))  # it may have been reviewed before
    for index in range(len(episode.attempts)):
        while not (attempt := episode.attempts[index]).verdict.certain:
            guesses = _scored_first(find_guesses(dialogue, calls_in([attempt.turn]), toolset), attempt.verdict)
            if (guess := next((guess for guess in guesses if guess not in answers), None)) is None:
                break
            answers[guess] = await ask_judge(models, _judge_request(guess, dialogue, toolset), _CHOICES)
            episode = settle(replace(episode, labels=_write_answers(answers)))
            if answers[guess] is None:
                break
    return _write_answers(answers)


def _scored_first(guesses: Iterable[Guess], verdict: Verdict) -> list[Guess]:
    """A turn's guesses, beginning with those about the gold call that its verdict names."""
    return sorted(guesses, key=lambda guess: guess.call != verdict.gold)


def _explain(verdict: Verdict, guesses: Sequence[Guess], decisions: Mapping[Guess, bool], answers: Answers) -> str:
    is_right = verdict.status == "right"
    guess = next((guess for guess in guesses if decisions[guess] == is_right), guesses[0])
    if is_right:
        found = f"{guess.argument} is {short_repr(guess.given)} where gold has {short_repr(guess.gold)}."
        if answers.get(guess):
            return f"{found} The judge says that it means the same."
        return f"{found} Going by its words, it probably means the same."
    if guess not in answers:
        return f"{verdict.reason} Only the words were compared, so it may mean the same."
    if answers[guess] is None:
        return f"{verdict.reason} The judge's answer could not be read."
    return f"{verdict.reason} The judge says that it means something else."


# What the word rule and the judge are told


def _apply_word_rule(guess: Guess, dialogue: Dialogue, toolset: Toolset) -> bool:
    call = dialogue.calls[guess.call]
    context = TextContext(
        conversation=[text for _, text in _conversation_before(dialogue, guess.call)],
        names=guess.argument if guess.is_place else f"{call.name} {guess.argument}",
        other_values=() if guess.is_place else [*_other_values(toolset.apis[call.name], call, guess.argument)],
    )
    gold, given = guess.gold, guess.given
    if toolset.boilerplate:
        gold, given = (toolset.boilerplate.sub(" ", text) for text in (gold, given))
    return same_free_text(gold, given, context, guess.is_place)


def _other_values(api: Api, call: Call, argument: str) -> Iterator[str]:
    """Only the hour is taken from a date, whose other numbers could pass for amounts."""
    for name, value in call.arguments.items():
        match = match_kind(api, call, name)
        if name != argument and isinstance(value, str):
            if match == "place" or (match == "name" and not any(map(str.isdigit, value))):
                yield value
            else:
                yield from _CLOCK_TIME.findall(value)[:1] if match in ("name", "moment", "when") else ()


def _judge_request(guess: Guess, dialogue: Dialogue, toolset: Toolset) -> Request:
    """It holds nothing of the model's but the one text, so every episode that has that text asks the same question."""
    call = dialogue.calls[guess.call]
    facts = {
        "conversation": [f"{speaker}: {text}" for speaker, text in _conversation_before(dialogue, guess.call)],
        "tool": f"{call.name}: {toolset.apis[call.name].tool.description}",
        "other_arguments": {name: value for name, value in call.arguments.items() if name != guess.argument},
        "argument": guess.argument,
        "reference": guess.gold,
        "candidate": guess.given,
    }
    return choice_request(_JUDGE_PROMPT, facts, _CHOICES)


def _conversation_before(dialogue: Dialogue, call: int) -> list[tuple[str, str]]:
    """The gold history, in both modes: a model must not be able to supply a word by saying it first."""
    said, calls = list[tuple[str, str]](), 0
    for turn in dialogue.turns:
        if isinstance(turn, ToolCalls):
            if (calls := calls + len(turn.calls)) > call:
                break
            said += [("tool", text) for result in turn.results for text in _describe_rows(result.output)]
        elif isinstance(turn, UserTurn | AssistantMessage):
            said.append(("user" if isinstance(turn, UserTurn) else "assistant", turn.text))
    latest, room = [], _MAX_CONVERSATION
    for speaker, text in reversed(said):
        if room > 0:
            latest.append((speaker, text[-room:]))
        room -= len(text)
    return latest[::-1]


def _describe_rows(output: Any) -> Iterable[str]:
    """A text for each innermost object of a result, so that one row's words are not taken to be about another."""
    if not isinstance(output, dict | list):
        return [str(output)] if output else []
    values = list(output.values() if isinstance(output, dict) else output)
    if isinstance(output, dict) and not any(isinstance(value, dict | list) for value in values):
        return [json.dumps(output, ensure_ascii=False, default=str)]
    return [text for value in values for text in _describe_rows(value)]
