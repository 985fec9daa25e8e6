"""Which of a model's calls answers which gold call. Searches are a means to a call, and are paired with none."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from goldcall.agent import calls_in, exchange_numbers, exchanges, is_finished
from goldcall.dialogues import SEARCH, Call, Dialogue, Episode, ParseError, ToolCalls, Turn


def function_calls(dialogue: Dialogue) -> list[int]:
    """As indexes into `Dialogue.calls`."""
    return [index for index, call in enumerate(dialogue.calls) if call.name != SEARCH]


def is_search(call: Call, dialogue: Dialogue) -> bool:
    """Where API Search is not on offer, a call to it is one more wrong name."""
    return call.name == SEARCH and SEARCH in dialogue.tools


def due_at(dialogue: Dialogue, step: int) -> int | None:
    """Teacher-forced, the gold call that a step asks for; None for a search or a reply."""
    at = dialogue.steps[step]
    turn = dialogue.turns[at]
    return len(calls_in(dialogue.turns[:at])) if isinstance(turn, ToolCalls) and turn.calls[0].name != SEARCH else None


def gold_of_exchange(dialogue: Dialogue, place: int) -> range:
    counts = [len(calls_in(gold)) for _, gold in exchanges(dialogue)]
    return range(sum(counts[:place]), sum(counts[: place + 1]))


def turns_of_exchange(episode: Episode, place: int) -> list[Turn]:
    return [
        attempt.turn for at, attempt in zip(exchange_numbers(episode), episode.attempts, strict=False) if at == place
    ]


def tries(turns: Iterable[Turn], dialogue: Dialogue) -> list[Call | None]:
    """The calls in order. An unreadable output uses up a try, since the protocol asks only once for each call."""
    made: list[Call | None] = []
    for turn in turns:
        if isinstance(turn, ParseError):
            made.append(None)
        made += [call for call in calls_in([turn]) if not is_search(call, dialogue)]
    return made


def pairs(episode: Episode) -> Iterator[tuple[int, Call | None]]:
    """Each gold call that has had its turn, with the model's call or None."""
    dialogue = episode.dialogue
    if episode.mode == "teacher":
        for attempt in episode.attempts:
            if (due := due_at(dialogue, attempt.step)) is not None:
                yield due, attempt.turn.calls[0] if isinstance(attempt.turn, ToolCalls) else None
    elif is_finished(episode):
        for place in range(len(exchanges(dialogue))):
            wanted = [index for index in function_calls(dialogue) if index in gold_of_exchange(dialogue, place)]
            yield from zip_longest(wanted, tries(turns_of_exchange(episode, place), dialogue)[: len(wanted)])
