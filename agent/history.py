"""Where an episode stands: what the model is shown, whose turn it is, and whether it is over.

An exchange is what the user says at one time, with all the assistant turns that answer it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from goldcall.dialogues import (
    SEARCH,
    AssistantMessage,
    AssistantTurn,
    Attempt,
    Call,
    Dialogue,
    Episode,
    ToolCalls,
    ToolResult,
    Turn,
    UserTurn,
)

from .tree import answers_user, is_exhausted


class Exchange(NamedTuple):
    user: list[UserTurn]
    gold: list[Turn]


class SaidTurn(NamedTuple):
    """A user turn of a free-running episode, and where it stands."""

    turn: UserTurn
    steps_before: int
    position: int | None
    """Its index in the dialogue, if it is the dialogue's."""


class ScriptedUser:
    """The `User` who says what the dialogue has next, whatever the agent replied."""

    async def speak(self, episode: Episode) -> Sequence[UserTurn]:
        return _scripted_turns(episode.dialogue, exchange_numbers(episode)[-1])


def exchanges(dialogue: Dialogue) -> list[Exchange]:
    """A dialogue, cut before each time that the user speaks."""
    parts: list[Exchange] = []
    for turn in dialogue.turns:
        if not parts or (isinstance(turn, UserTurn) and parts[-1].gold):
            parts.append(Exchange([], []))
        if isinstance(turn, UserTurn):
            parts[-1].user.append(turn)
        else:
            parts[-1].gold.append(turn)
    return parts


def exchange_numbers(episode: Episode) -> list[int]:
    """Free-running: the exchange that each attempt belongs to, and then that of the next attempt."""
    return list(_number_exchanges(_SameAttempts(episode.attempts), None if episode.plan else episode.limit))


@dataclass(slots=True)
class _SameAttempts:
    """Attempts as a cache key, by identity. A step asks about the same ones many times."""

    attempts: tuple[Attempt, ...]

    def __hash__(self) -> int:
        return id(self.attempts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameAttempts) and self.attempts is other.attempts


@lru_cache(4)
def _number_exchanges(key: _SameAttempts, limit: int | None) -> list[int]:
    numbers, steps = [0], 0
    for attempt in key.attempts:
        steps += 1
        ends = answers_user(attempt.turn) or attempt.verdict.closes or (limit is not None and steps >= limit)
        numbers.append(numbers[-1] + (ends and not attempt.answer))
        steps = 0 if ends else steps
    return numbers


def is_users_turn(episode: Episode) -> bool:
    """Whether the last attempt ended an exchange. Teacher-forced, the user's turns are all in the gold history."""
    if episode.mode == "teacher" or not episode.attempts:
        return False
    *_, last, following = exchange_numbers(episode)
    return following > last


def awaits_user(episode: Episode) -> bool:
    """Whether the agent has replied, and a user who has no script has yet to speak."""
    return _is_waiting(episode, exchange_numbers(episode))


def find_answer(episode: Episode, turn: AssistantTurn) -> str:
    """The `if_asked` text that answers the episode's next turn, if that is a message while gold calls are open."""
    if episode.mode == "teacher" or episode.user != "script" or not isinstance(turn, AssistantMessage):
        return ""
    *numbers, exchange = exchange_numbers(episode)
    script, turns = exchanges(episode.dialogue), _scripted_turns(episode.dialogue, exchange)
    answer = " ".join(said.if_asked for said in turns if said.if_asked)
    attempts = zip(numbers, episode.attempts, strict=True)
    if not answer or any(attempt.answer and number == exchange for number, attempt in attempts):
        return ""
    matched = {index for attempt in episode.attempts for index in attempt.verdict.matched}
    due = enumerate(calls_in(script[exchange].gold), sum(len(calls_in(gold)) for _, gold in script[:exchange]))
    return answer if any(index not in matched and not call.invalid for index, call in due) else ""


def gold_dialogue(episode: Episode) -> Dialogue:
    """The dialogue that the episode is held to. For a user with no script, all of its gold is one exchange."""
    dialogue = episode.dialogue
    if episode.user == "script":
        return dialogue
    gold = (turn for exchange in exchanges(dialogue) for turn in exchange.gold)
    return replace(dialogue, turns=(*_scripted_turns(dialogue, 0), *gold))


def with_user_turns(episode: Episode, turns: Sequence[UserTurn]) -> Episode:
    """The episode in which the user opens the next exchange with these turns, or leaves if there are none."""
    number = exchange_numbers(episode)[-1]
    unscripted = {earlier: said for earlier, said in episode.unscripted.items() if earlier < number}
    if episode.user != "script" or list(turns) != _scripted_turns(episode.dialogue, number):
        unscripted[number] = tuple(turns)
    return episode if unscripted == episode.unscripted else replace(episode, unscripted=unscripted)


def unscripted_reply(episode: Episode) -> tuple[UserTurn, ...] | None:
    """What the user said after the last attempt, if that differs from the dialogue: see `with_user_turns`."""
    if not episode.unscripted or not is_users_turn(episode):
        return None
    return episode.unscripted.get(exchange_numbers(episode)[-1])


def is_finished(episode: Episode) -> bool:
    if episode.mode == "teacher":
        return episode.next_step >= len(episode.dialogue.steps)
    numbers = exchange_numbers(episode)
    number, user_side = numbers[-1], _user_side(episode, numbers)
    return number >= len(user_side) or any(turn.leaves for turn in user_side[number]) or is_exhausted(episode)


def gold_turn_index(episode: Episode) -> int | None:
    """Teacher-forced, the index of the gold turn that is due; free-running, None."""
    return episode.dialogue.steps[episode.next_step] if episode.mode == "teacher" else None


def history(episode: Episode) -> tuple[Turn, ...]:
    """The turns before the next attempt: gold's if teacher-forced, and otherwise the model's own."""
    if episode.mode == "teacher":
        return episode.dialogue.turns[: None if is_finished(episode) else gold_turn_index(episode)]
    numbers = exchange_numbers(episode)
    user_side = _user_side(episode, numbers)
    turns: list[Turn] = []
    opened = -1
    for index, number in enumerate(numbers):
        if opened < number < len(user_side):
            turns += user_side[number]
            opened = number
        if index < len(episode.attempts):
            attempt = episode.attempts[index]
            turns.append(attempt.turn)
            if attempt.answer:
                turns.append(UserTurn(attempt.answer, by="if_asked"))
    return tuple(turns)


def list_said_turns(episode: Episode) -> list[SaidTurn]:
    """Free-running: the user's turns in the history."""
    script = exchanges(episode.dialogue)
    starts = [0, *accumulate(len(user) + len(gold) for user, gold in script)]
    numbers, said = exchange_numbers(episode), list[SaidTurn]()
    for number, turns in enumerate(_user_side(episode, numbers)[: numbers[-1] + 1]):
        for offset, turn in enumerate(turns):
            position = None if number in episode.unscripted else starts[number] + offset
            said.append(SaidTurn(turn, numbers.index(number), position))
    for count, attempt in enumerate(episode.attempts, 1):
        if attempt.answer:
            said.append(SaidTurn(UserTurn(attempt.answer, by="if_asked"), count, None))
    return sorted(said, key=lambda turn: turn.steps_before)


def calls_in(turns: Iterable[Turn]) -> list[Call]:
    return [call for turn in turns if isinstance(turn, ToolCalls) for call in turn.calls]


def call_results(turns: Iterable[Turn]) -> list[tuple[Call, ToolResult]]:
    """Each call in these turns that has a result, with that result."""
    return [
        pair for turn in turns if isinstance(turn, ToolCalls) for pair in zip(turn.calls, turn.results, strict=False)
    ]


def search_hits(call: Call, result: ToolResult) -> list[str]:
    """The names of the tools that a search showed, in order; none for any other call."""
    if call.name != SEARCH:
        return []
    shown = result.output if isinstance(result.output, list) else [result.output]
    return [hit["name"] for hit in shown if isinstance(hit, dict) and isinstance(hit.get("name"), str)]


def _scripted_turns(dialogue: Dialogue, number: int) -> list[UserTurn]:
    script = exchanges(dialogue)
    return script[number].user if number < len(script) else []


def _is_waiting(episode: Episode, numbers: list[int]) -> bool:
    ended_exchange = len(numbers) > 1 and numbers[-1] > numbers[-2]
    return episode.user != "script" and ended_exchange and numbers[-1] not in episode.unscripted


def _user_side(episode: Episode, numbers: list[int]) -> list[Sequence[UserTurn]]:
    """What the user says in each exchange, as far as that is known."""
    side: list[Sequence[UserTurn]] = [exchange.user for exchange in exchanges(episode.dialogue)]
    if episode.dialogue.greeting and not side:
        side.append(())
    for number, turns in sorted(episode.unscripted.items()):
        if turns:
            side[number : number + 1] = [turns]
        else:
            del side[number:]
    if _is_waiting(episode, numbers):
        side[numbers[-1] :] = [()]
    return side
