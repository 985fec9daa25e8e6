"""Which functions a prompt is offered: a seeded group that holds gold's, or API Search over them all."""

import hashlib
import math
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from goldcall.agent import exchanges
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import SEARCH, Call, Dialogue, ToolCalls, Turn


def deal(names: Iterable[str], size: int, seed: int) -> list[list[str]]:
    """Near-equal groups of at most `size`. Shuffled by a hash, which no version of Python does otherwise."""
    shuffled = sorted(names, key=lambda name: hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest())
    count = math.ceil(len(shuffled) / size)
    return [shuffled[start::count] for start in range(count)]


def in_group(dialogue: Dialogue, groups: Sequence[Sequence[str]]) -> Dialogue:
    """Offered the group of its first function. Its other functions take the places of that group's last ones."""
    turns = tuple(turn for turn in dialogue.turns if not _searches(turn))
    needed = list(dict.fromkeys(call.name for call in dialogue.calls if call.name != SEARCH))
    group = next(each for each in groups if not needed or needed[0] in each)
    others = [name for name in group if name not in needed][: max(0, len(group) - len(needed))]
    return replace(dialogue, turns=turns, tools=tuple(sorted([*needed, *others])))


def behind_search(dialogue: Dialogue, toolset: Toolset) -> Dialogue:
    """Gold searches for the user's own words: a function's description would find it every time, and show nothing."""
    if any(map(_searches, dialogue.turns)):
        return replace(dialogue, tools=(SEARCH,))
    turns: list[Turn] = []
    for users, gold in exchanges(dialogue):
        turns += users
        if any(isinstance(turn, ToolCalls) for turn in gold):
            search = Call(SEARCH, {"keywords": " ".join(user.text for user in users)})
            turns.append(ToolCalls((search,), (Sandbox(toolset).run(search),)))
        turns += gold
    return replace(dialogue, turns=tuple(turns), tools=(SEARCH,))


def _searches(turn: Turn) -> bool:
    return isinstance(turn, ToolCalls) and turn.calls[0].name == SEARCH
