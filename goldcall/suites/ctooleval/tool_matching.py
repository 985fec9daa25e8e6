"""CToolEval's tool matching: which gold calls an episode made, in any order."""

from collections import Counter
from collections.abc import Iterator, Sequence

from goldcall.apis import Toolset
from goldcall.dialogues import SEARCH, Call, Dialogue

from ...scoring.calls import ExecutedCall, find_candidates, matches_gold_arguments
from ...scoring.values import maximum_matching


def gold_calls(dialogue: Dialogue) -> list[Call]:
    """A search finds a tool, and is not one."""
    return [call for call in dialogue.calls if call.name != SEARCH]


def matches(gold: Sequence[Call], made: Sequence[ExecutedCall], toolset: Toolset) -> list[Call | None]:
    """For each gold call, a call that worked and agrees with it, if any. One call matches at most one."""
    owned = {
        index: made[at].call
        for index, at in maximum_matching(find_candidates(gold, made, toolset, matches_gold_arguments)).items()
    }
    return [owned.get(index) for index in range(len(gold))]


def matched_by_name(gold: Sequence[Call], made: Sequence[ExecutedCall]) -> Iterator[bool]:
    left = Counter(each.call.name for each in made)
    for call in gold:
        yield left[call.name] > 0
        left[call.name] -= 1
