"""CToolEval's tool matching: which gold calls an episode made, in any order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from goldcall.agent import calls_in
from goldcall.apis import Sandbox, World
from goldcall.dialogues import SEARCH, Act, Call, Dialogue, Episode, Result

from .calls import agrees
from .pairing import paired


class Made(NamedTuple):
    call: Call
    result: Result
    before: Sequence[Call]
    """The calls whose effects it met."""


def gold_calls(dialogue: Dialogue) -> list[Call]:
    """A search finds a tool, and is not one."""
    return [call for call in dialogue.calls if call.name != SEARCH]


def made_in(episode: Episode) -> Iterator[Made]:
    """The calls that count. Teacher-forced, those are the first of each step at which a call was due."""
    dialogue, earlier = episode.dialogue, list[Call]()
    for attempt in episode.attempts:
        if not isinstance(turn := attempt.turn, Act):
            continue
        if episode.mode == "free":
            for call, result in zip(turn.calls, turn.results, strict=True):
                yield Made(call, result, tuple(earlier))
                earlier.append(call)
        elif isinstance(dialogue.turns[due := dialogue.steps[attempt.step]], Act):
            yield Made(turn.calls[0], turn.results[0], calls_in(dialogue.turns[:due]))


def matches(gold: Sequence[Call], made: Sequence[Made], world: World) -> list[Call | None]:
    """For each gold call, a call that worked and agrees with it, if any. One call matches at most one."""
    fits = [[at for at, each in enumerate(made) if _fits(call, each, world)] for call in gold]
    owned = {index: made[at].call for index, at in paired(fits).items()}
    return [owned.get(index) for index in range(len(gold))]


def matched_by_name(gold: Sequence[Call], made: Sequence[Made]) -> Iterator[bool]:
    left = Counter(each.call.name for each in made)
    for call in gold:
        yield left[call.name] > 0
        left[call.name] -= 1


def _fits(gold: Call, made: Made, world: World) -> bool:
    alike = made.call.name == gold.name and made.result.error is None
    return alike and agrees(gold, made.call, Sandbox(world, made.before))
