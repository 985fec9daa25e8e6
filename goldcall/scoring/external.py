"""What is particular to a user's own tools.

Only the dialogue may record their results, their ids differ from run to run, and some errors are not the model's fault.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from goldcall.agent import AGENT_ORIGIN, LIVE_ORIGINS, call_results, calls_in, with_actual_ids
from goldcall.apis import NOT_RECORDED, REPLAYED, STUB_OUTPUT, Sandbox, Toolset
from goldcall.dialogues import Call, Dialogue, Episode, ToolCalls, ToolResult, Turn, UserTurn

from .calls import failing_gold_calls, matches_gold_arguments, same_arguments
from .guesses import accept_rewordings

PLACEHOLDER = ToolResult(STUB_OUTPUT, origin="placeholder")
"""The result of a valid call to an external tool, where nothing supplies a real one."""

_BLAMELESS_ORIGINS = ("lost", "after rollback", "declined", "recorded", "simulator", "cache", "failed", "miss")


def recorded_result(dialogue: Dialogue, toolset: Toolset, before: Sequence[Turn], call: Call) -> ToolResult | None:
    """For a call to an external tool, the result of the gold call that it matches.

    It is `PLACEHOLDER` where the call is acceptable but the dialogue records no result for it.
    """
    if not toolset.is_external(call.name):
        return None
    if not dialogue.has_gold:  # in a chat, nothing could give a result, and an error would end it
        return PLACEHOLDER
    sandbox, dialogue = Sandbox(toolset), accept_rewordings(dialogue, call, toolset)
    if not (found := find_gold_call(dialogue, toolset, before, call)):
        near = any(gold.name == call.name and matches_gold_arguments(gold, call, sandbox) for gold in dialogue.calls)
        return PLACEHOLDER if near or call.name in dialogue.allow else None
    gold, result = found
    if sandbox.fork().run(call).error and not sandbox.fork().run(gold).error:
        return None  # such as a text over its `maxLength`, which gets the schema's error
    return result


def find_gold_call(
    dialogue: Dialogue, toolset: Toolset, before: Sequence[Turn], call: Call
) -> tuple[Call, ToolResult] | None:
    """The gold call whose arguments a call matches, with its result. Where gold repeats one, each comes in turn."""
    dialogue = accept_rewordings(dialogue, call, toolset)
    scripted = [index for index, turn in enumerate(before) if isinstance(turn, UserTurn) and turn.by == "script"]
    user_turns = min(len(scripted), sum(isinstance(turn, UserTurn) for turn in dialogue.turns))

    def matches(gold: Call, made: Call) -> bool:
        return gold.name == made.name and same_arguments(toolset.apis[gold.name], gold, made)

    # The gold calls that match, by whether they answer an earlier user turn, the present one or a later one.
    earlier, due, later = (list[tuple[Call, ToolResult]]() for _ in range(3))
    place = 0
    for turn in dialogue.turns:
        place += isinstance(turn, UserTurn)
        found = earlier if place < user_turns else due if place == user_turns else later
        found += [(gold, result) for gold, result in call_results([turn]) if matches(gold, call)]
    if due:
        last_user_turn = scripted[user_turns - 1] if user_turns else 0
        times = sum(any(matches(gold, made) for gold, _ in due) for made in calls_in(before[last_user_turn:]))
        return due[min(times, len(due) - 1)]
    return earlier[-1] if earlier else next(iter(later), None)


def with_actual_gold_ids(episode: Episode, toolset: Toolset) -> Episode:
    """The episode with its gold calls using the ids that the model's own calls returned."""
    if not toolset.source or episode.mode == "teacher":
        return episode

    def rank(gold: Call, call: Call, result: ToolResult) -> int:
        """Looking up the wrong person gives the wrong id. But a thing just created is the one, even if misnamed."""
        api = toolset.apis[gold.name]
        if not (result.origin in (*LIVE_ORIGINS, AGENT_ORIGIN) or (api.writes and not api.external)):
            return 0
        if same_arguments(api, gold, call):
            return 2
        others = (other for other in episode.dialogue.calls if other.name == call.name)
        return bool(api.remote and api.remote.inverse) and not any(same_arguments(api, other, call) for other in others)

    turns = (attempt.turn for attempt in episode.attempts)
    return replace(episode, dialogue=with_actual_ids(episode.dialogue, turns, rank))


def with_effective_calls(episode: Episode, toolset: Toolset) -> Episode:
    """For scoring an end state: without the live calls that were refused, which their stubs would replay as made."""
    episode, attempts = with_actual_gold_ids(episode, toolset), []
    if not toolset.is_live and all(api.recorded is None for api in toolset.apis.values()):
        return episode
    for attempt in episode.attempts:
        if isinstance(attempt.turn, ToolCalls):
            turn = without_blameless_errors(attempt.turn, episode.dialogue, toolset)
            made = [(call, result) for call, result in call_results([turn]) if not _was_refused(result)]
            turn = replace(turn, calls=tuple(call for call, _ in made), results=tuple(result for _, result in made))
            attempt = replace(attempt, turn=turn)
        attempts.append(attempt)
    return replace(episode, attempts=tuple(attempts))


def _was_refused(result: ToolResult) -> bool:
    return result.error is not None and result.origin in ("live", REPLAYED)


def without_blameless_errors(turn: ToolCalls, dialogue: Dialogue, toolset: Toolset) -> ToolCalls:
    """Drop the errors that say nothing about the model, so that those calls are scored by their arguments."""
    results = (
        PLACEHOLDER if _is_blameless_error(call, result, dialogue, toolset) else result
        for call, result in call_results([turn])
    )
    return replace(turn, results=tuple(results))


def _is_blameless_error(call: Call, result: ToolResult, dialogue: Dialogue, toolset: Toolset) -> bool:
    if result.error is None or not toolset.is_external(call.name):
        return False
    if result.origin in (*_BLAMELESS_ORIGINS, AGENT_ORIGIN, NOT_RECORDED):
        return True
    failing = failing_gold_calls(dialogue)
    return any(gold.name == call.name and same_arguments(toolset.apis[call.name], gold, call) for gold in failing)
