"""Comparing the state that a free-running episode leaves with the one that its gold calls leave.

Where gold changes nothing, a model that does nothing ends in the same state, so this never passes a dialogue alone.
"""

from goldcall.agent import call_results, calls_in, pair_ids
from goldcall.apis import Sandbox, Toolset
from goldcall.dialogues import Call, Episode, ToolResult

from .calls import executed_calls, find_candidates, is_right, matched_gold_calls, replay_writes
from .values import differing_tables, maximum_matching


def run_calls(calls: list[Call], toolset: Toolset) -> list[ToolResult]:
    sandbox = Sandbox(toolset)
    return [sandbox.run(call) for call in calls]


def end_state_differences(episode: Episode, toolset: Toolset) -> list[str]:
    """The tables that the episode leaves in a different state than the gold calls would."""
    expected, made = calls_to_compare(episode, toolset)
    return differing_tables(Sandbox(toolset, expected), Sandbox(toolset, made))


def calls_to_compare(episode: Episode, toolset: Toolset) -> tuple[list[Call], list[Call]]:
    """The calls that give gold's end state, and those that give the episode's.

    The gold calls are run with the model's wording of each matched write, so that wording is not scored twice, and in
    the model's order where any order is allowed. The model's calls to allowed tools are made on both sides.
    """
    gold, made = episode.dialogue.calls, calls_in(attempt.turn for attempt in episode.attempts)
    writes = _matched_writes(episode, toolset)
    reworded = [made[writes[index]] if index in writes else call for index, call in enumerate(gold)]
    # Under another wording, a later gold write may not find its row. A model that left that write out would then pass.
    rewording_breaks_gold = any(
        toolset.apis[call.name].writes and reworded_result.error and not gold_result.error
        for call, gold_result, reworded_result in zip(
            gold, run_calls(gold, toolset), run_calls(reworded, toolset), strict=True
        )
    )
    if rewording_breaks_gold:
        expected, order = gold, list(range(len(gold)))
    else:
        groups = episode.dialogue.call_groups
        order = [index for group in groups for index in sorted(group, key=lambda index: writes.get(index, len(made)))]
        if toolset.source:
            order = _reorder_swapped_ids(order, writes, episode)
        expected = [reworded[index] for index in order]
    placed = [(writes.get(index, -1), call) for index, call in zip(order, expected, strict=True)]
    for position, call in enumerate(made):
        if call.name in episode.dialogue.allow and position not in writes.values():
            # It goes where the model made it, since it may have taken a serial number.
            at = next((at for at, (other, _) in enumerate(placed) if other > position), len(placed))
            placed.insert(at, (position, call))
    return [call for _, call in placed], made


def _matched_writes(episode: Episode, toolset: Toolset) -> dict[int, int]:
    """For each matched gold call that writes, the position of the model's call that matched it."""
    gold, writes = episode.dialogue.calls, dict[int, int]()
    sandbox, position = Sandbox(toolset), 0
    for attempt in episode.attempts:
        # A verdict lists its matches in the order of the calls that made them.
        queue = [index for index in attempt.verdict.matched if toolset.apis[gold[index].name].writes]
        for call in calls_in([attempt.turn]):
            due = gold[queue[0]] if queue else None
            if due and due.name == call.name and (due.invalid or is_right(due, call, sandbox)):
                writes[queue.pop(0)] = position
            replay_writes(sandbox, [call])
            position += 1
    matched = [index for index in sorted(matched_gold_calls(episode)) if toolset.apis[gold[index].name].writes]
    if len(writes) < len(matched) and any(gold[index].has_alternatives for index in matched):  # see `_find_rematch`
        candidates = find_candidates([gold[index] for index in matched], [*executed_calls(episode)], toolset, is_right)
        return {matched[row]: position for row, position in maximum_matching(candidates).items()}
    return writes


def _reorder_swapped_ids(order: list[int], writes: dict[int, int], episode: Episode) -> list[int]:
    """Put calls to one tool in the model's order, where their results differ from gold's only by swapped ids."""
    gold, recorded = episode.dialogue.calls, [result.output for _, result in call_results(episode.dialogue.turns)]
    actual = [result.output for _, result in call_results(attempt.turn for attempt in episode.attempts)]
    ids = {index: pair_ids(recorded[index], actual[position]) for index, position in writes.items()}
    for name in {gold[index].name for index in writes}:
        same_name = [index for index in writes if gold[index].name == name]
        changed = [index for index in same_name if any(pair.recorded != str(pair.actual) for pair in ids[index])]
        pairs = [pair for index in changed for pair in ids[index]]
        if sorted(pair.recorded for pair in pairs) == sorted(str(pair.actual) for pair in pairs):
            in_model_order = iter(sorted(changed, key=writes.__getitem__))
            order = [next(in_model_order) if index in changed else index for index in order]
    return order
