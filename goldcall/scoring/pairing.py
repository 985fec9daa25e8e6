"""Pairing gold calls with the calls that were made."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from goldcall.agent import calls_in
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import Call, Episode, ToolCalls, ToolResult

from .state import replay_writes


class ExecutedCall(NamedTuple):
    call: Call
    result: ToolResult
    before: Sequence[Call]
    """The calls whose effects it met."""


def executed_calls(episode: Episode) -> Iterator[ExecutedCall]:
    """The calls that count. Teacher-forced, those are the first of each step at which a call was due."""
    dialogue, earlier = episode.dialogue, list[Call]()
    for attempt in episode.attempts:
        if not isinstance(turn := attempt.turn, ToolCalls):
            continue
        if episode.mode == "free":
            for call, result in zip(turn.calls, turn.results, strict=True):
                yield ExecutedCall(call, result, tuple(earlier))
                earlier.append(call)
        elif isinstance(dialogue.turns[due := dialogue.steps[attempt.step]], ToolCalls):
            yield ExecutedCall(turn.calls[0], turn.results[0], calls_in(dialogue.turns[:due]))


def find_candidates(
    gold: Sequence[Call], made: Sequence[ExecutedCall], toolset: Toolset, fits: Callable[[Call, Call, Sandbox], bool]
) -> list[list[int]]:
    """For each gold call, which of an episode's calls worked and fit it, each in the state that it met."""
    found: list[list[int]] = [[] for _ in gold]
    sandbox, replayed = Sandbox(toolset), 0
    for at, each in enumerate(made):
        alike = [index for index, call in enumerate(gold) if call.name == each.call.name]
        if not alike or each.result.error is not None:
            continue
        replay_writes(sandbox, each.before[replayed:])
        replayed = len(each.before)
        for index in alike:
            found[index] += [at] * fits(gold[index], each.call, sandbox)
    return found


def maximum_matching(fits: Sequence[Sequence[int]]) -> dict[int, int]:
    """As many gold calls as can be, each with a call of its own out of those that fit it. Earlier ones come first."""
    owners: dict[int, int] = {}

    def claim(index: int, tried: set[int]) -> bool:
        """A gold call that several calls fit must give way to one that only this call fits."""
        free_first = sorted(fits[index], key=owners.__contains__)  # so that equal calls keep their order
        for at in free_first:
            if at not in tried:
                tried.add(at)
                if at not in owners or claim(owners[at], tried):
                    owners[at] = index
                    return True
        return False

    for index in range(len(fits)):
        claim(index, set())
    return {index: at for at, index in owners.items()}
