"""Gold's results for a user's APIs that the sandbox cannot run, and which failures are not the model's doing."""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar

from msgspec.structs import replace

from goldcall.agent import LIVE_ORIGINS, PLACEHOLDER, calls_in, with_fresh_values
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import Call, Dialogue, Episode, ToolCalls, ToolResult, Turn, UserTurn

from ..scoring.calls import matches_gold_arguments, same_arguments

_BLAMELESS = ("lost", "after rollback", "declined", "recorded", "simulator", "cache", "failed", "miss")

ROLLED_BACK = ContextVar("rolled back", default=False)
"""Whether the episode being assessed has been rolled back since, so that the real world no longer shows its work."""


def recorded(dialogue: Dialogue, toolset: Toolset, before: Sequence[Turn], call: Call) -> ToolResult | None:
    """The result of the gold call that this call would be right for. One that gold repeats gets each in its turn."""
    if not toolset.is_external(call.name):
        return None
    if not dialogue.has_gold:  # in a chat, nothing could give a result, and an error would end it
        return PLACEHOLDER
    sandbox, heard = Sandbox(toolset), sum(isinstance(turn, UserTurn) for turn in before)

    def fits(gold: Call, made: Call) -> bool:
        return gold.name == made.name and same_arguments(toolset.apis[gold.name], gold, made)

    fitting = [(place, gold, result) for place, gold, result in _gold(dialogue) if fits(gold, call)]
    if fitting and sandbox.fork().run(call).error and not sandbox.fork().run(fitting[0][1]).error:
        return None  # such as an enumerated value in another case: the schema's error answers it
    if not fitting:
        near = any(gold.name == call.name and matches_gold_arguments(gold, call, sandbox) for gold in dialogue.calls)
        return PLACEHOLDER if near else None
    if due := [(gold, result) for place, gold, result in fitting if place == heard]:
        said = max(at for at, turn in enumerate(before) if isinstance(turn, UserTurn))
        times = sum(any(fits(gold, made) for gold, _ in due) for made in calls_in(before[said:]))
        return due[min(times, len(due) - 1)][1]
    return next((result for place, _, result in reversed(fitting) if place < heard), fitting[0][2])


def excused(turn: ToolCalls, dialogue: Dialogue, toolset: Toolset) -> ToolCalls:
    """The turn without the errors that say nothing of the model, so that those calls are judged by their arguments."""
    pairs = zip(turn.calls, turn.results, strict=True)
    return replace(
        turn, results=tuple(PLACEHOLDER if _is_excused(*pair, dialogue, toolset) else pair[1] for pair in pairs)
    )


def as_live(episode: Episode, toolset: Toolset) -> Episode:
    """With its gold calls taking the ids that its own calls gave."""
    if not toolset.source or episode.mode == "teacher":
        return episode

    def stands_for(gold: Call, call: Call, result: ToolResult) -> int:
        """A look-up of somebody else gives somebody else's id. A thing that was just made is the one, if miscalled."""
        api = toolset.apis[gold.name]
        if not (result.origin in LIVE_ORIGINS or (api.writes and not api.external)):
            return 0
        if same_arguments(api, gold, call):
            return 2
        alike = (each for each in episode.dialogue.calls if each.name == call.name)
        return bool(api.remote and api.remote.inverse) and not any(same_arguments(api, each, call) for each in alike)

    turns = (each.turn for each in episode.attempts)
    return replace(episode, dialogue=with_fresh_values(episode.dialogue, turns, stands_for))


def as_done(episode: Episode, toolset: Toolset) -> Episode:
    """For judging an end state: without the live calls that were refused, which their stand-ins would take for made."""
    episode, attempts = as_live(episode, toolset), []
    if not toolset.is_live:
        return episode
    for attempt in episode.attempts:
        if isinstance(attempt.turn, ToolCalls):
            turn = excused(attempt.turn, episode.dialogue, toolset)
            pairs = [pair for pair in zip(turn.calls, turn.results, strict=True) if not _is_refused(pair[1])]
            turn = replace(turn, calls=tuple(call for call, _ in pairs), results=tuple(result for _, result in pairs))
            attempt = replace(attempt, turn=turn)
        attempts.append(attempt)
    return replace(episode, attempts=tuple(attempts))


def _is_refused(result: ToolResult) -> bool:
    return result.error is not None and result.origin == "live"


def _is_excused(call: Call, result: ToolResult, dialogue: Dialogue, toolset: Toolset) -> bool:
    if result.error is None or not toolset.is_external(call.name):
        return False
    if result.origin in _BLAMELESS:
        return True
    failing = (gold for _, gold, its in _gold(dialogue) if its.error is not None and gold.name == call.name)
    return any(same_arguments(toolset.apis[call.name], gold, call) for gold in failing)


def _gold(dialogue: Dialogue) -> Iterator[tuple[int, Call, ToolResult]]:
    """Each gold call with its result, after how many of the user's turns."""
    heard = 0
    for turn in dialogue.turns:
        heard += isinstance(turn, UserTurn)
        if isinstance(turn, ToolCalls):
            yield from ((heard, call, result) for call, result in zip(turn.calls, turn.results, strict=True))
