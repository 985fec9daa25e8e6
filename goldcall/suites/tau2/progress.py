"""Where a trial stands: its database, its counts against the limits, its restarts, and whether it has ended.

All of it follows from the history, so undo, resuming and re-scoring need no care. A restart stays in the episode, and
what came before it counts for nothing.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import is_
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from goldcall.agent import history
from goldcall.dialogues import AssistantMessage, Call, Dialogue, Episode, ParseError, Reply, ToolCalls, Turn, UserTurn

from .database import Database
from .reward import DROPPED, USER_STOP
from .tasks import Gold
from .tools import run_tool, writing_tools

T = TypeVar("T")

MAX_ERRORS = 10
MAX_RESTARTS = 3
_STOP_TOKENS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")
_REMEMBERED = 256  # conversations


def has_stop_token(text: str) -> bool:
    return any(token in text for token in _STOP_TOKENS)


class HistoryCache(Generic[T]):
    """Keeps a value for each turn of recent conversations, so that a step costs only the work on its new turns."""

    def __init__(self) -> None:
        self._known: OrderedDict[Hashable, tuple[Sequence[Turn], list[T]]] = OrderedDict()
        self._lock = Lock()  # the debugger scores a stored run on a thread

    def reduce(self, key: Hashable, turns: Sequence[Turn], initial: T, add: Callable[[T, Turn], T]) -> T:
        """As `functools.reduce`. Turns are recognised by identity, since equal ones may differ as 1 and 1.0 do."""
        with self._lock:
            known, values = self._known.pop(key, ((), [initial]))
            shared = sum(takewhile(bool, map(is_, known, turns)))
            if shared < len(turns):
                known, values = turns, values[: shared + 1]
                for turn in turns[shared:]:
                    values.append(add(values[-1], turn))
            self._known[key] = known, values
            if len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
            return values[len(turns)]


class Effect(NamedTuple):
    """What one call did."""

    call: Call
    before: Database
    after: Database
    gold: int | None
    """The gold action that it carried out."""

    @property
    def is_change(self) -> bool:
        return not self.after.matches(self.before)


class Progress(Struct, frozen=True):
    database: Database
    turns: tuple[Turn, ...] = ()
    """The greeting, and the turns since the last restart."""
    steps: int = 0
    errors: int = 0
    restarts: int = 0
    termination: str = ""
    effects: tuple[Effect, ...] = ()
    """Those of every call since the last restart."""

    @property
    def matched(self) -> set[int]:
        return {effect.gold for effect in self.effects if effect.gold is not None}


class Rules(NamedTuple):
    max_steps: int
    forbids_text_beside_calls: bool


@dataclass(frozen=True)
class Tracker:
    find_gold: Callable[[Dialogue], Gold]
    rules: Rules | None
    """None for recorded conversations, which have ended where their own run's rules said."""
    _cache: HistoryCache[Progress] = field(default_factory=HistoryCache)

    def follow(self, episode: Episode, more: Sequence[Turn] = (), reply: Reply | None = None) -> Progress:
        """The progress after the episode's history and these further turns. `reply` is the one behind those."""
        gold = self.find_gold(episode.dialogue)

        def add(progress: Progress, turn: Turn) -> Progress:
            if episode.dialogue.greeting and not progress.turns and isinstance(turn, AssistantMessage):
                return replace(progress, turns=(turn,))  # the greeting is no step
            if self.rules and _breaks_off(turn, episode, reply):
                return _restart(progress, gold)
            return self._check_ending(_add_turn(progress, turn, gold), turn)

        key = (*episode.key, id(gold))
        return self._cache.reduce(key, (*history(episode), *more), Progress(gold.domain.database), add)

    def _check_ending(self, progress: Progress, turn: Turn) -> Progress:
        """Upstream checks the limits last, so that they override even a stop token."""
        if not self.rules or progress.termination:
            return progress
        if self.rules.forbids_text_beside_calls and isinstance(turn, ToolCalls) and turn.thought.strip():
            turns = (*progress.turns[:-1], replace(turn, results=()))
            return replace(progress, turns=turns, steps=progress.steps - 1, termination="agent_error")
        if progress.errors >= MAX_ERRORS:
            return replace(progress, termination="too_many_errors")
        if progress.steps >= self.rules.max_steps:
            return replace(progress, termination="max_steps")
        if isinstance(turn, UserTurn) and has_stop_token(turn.text):
            return replace(progress, termination=USER_STOP)
        return progress


def _breaks_off(turn: Turn, episode: Episode, reply: Reply | None) -> bool:
    """Whether upstream would raise. A text format's parse error has no counterpart there, and is a failed call."""
    if not isinstance(turn, ParseError):
        return not isinstance(turn, ToolCalls) and not turn.text.strip()
    reply = next((attempt.reply for attempt in reversed(episode.attempts) if attempt.turn is turn), reply)
    return not reply or bool(reply.calls or reply.rejected) or not reply.text.strip()


def _restart(progress: Progress, gold: Gold) -> Progress:
    if progress.restarts == MAX_RESTARTS:
        return replace(progress, termination=DROPPED)
    return Progress(gold.domain.database, progress.turns[:1], restarts=progress.restarts + 1)


def _add_turn(progress: Progress, turn: Turn, gold: Gold) -> Progress:
    """A message is one step. Calls are two, since their results are one more."""
    progress = replace(progress, turns=(*progress.turns, turn))
    if isinstance(turn, UserTurn | AssistantMessage):
        return replace(progress, steps=progress.steps + 1)
    if isinstance(turn, ParseError):
        return replace(progress, steps=progress.steps + 2, errors=progress.errors + 1)
    for call in turn.calls:
        effect = _find_effect(call, progress, gold)
        progress = replace(progress, database=effect.after, effects=(*progress.effects, effect))
    failed = sum(result.error is not None for result in turn.results)
    return replace(progress, steps=progress.steps + 2, errors=progress.errors + failed)


def _find_effect(call: Call, progress: Progress, gold: Gold) -> Effect:
    """A change carries out a gold action if that would have made the same change, whatever its arguments."""
    domain, before = gold.domain.name, progress.database
    after = run_tool(domain, before, call)[0] if call.name in writing_tools(domain) else before
    effect = Effect(call, before, after, None)
    for index, action in enumerate(gold.task.actions):
        if action.name != call.name:
            continue
        if effect.is_change:
            is_same = after.matches(run_tool(domain, before, action.call)[0])
        else:
            is_same = call.arguments.keys() == action.arguments.keys() and action.is_met_by(call)
            if is_same and call.name in writing_tools(domain):  # gold's own write may fail too
                is_same = gold.turns[index].results[0].error is not None
        if is_same and index not in progress.matched:
            return effect._replace(gold=index)
    return effect
