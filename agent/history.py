"""Where an episode stands. The mode decides the history, when to stop and the gold target, here and nowhere else."""

from collections.abc import Iterable

from goldcall.dialogues import SEARCH, Call, Dialogue, Episode, ToolCalls, ToolResult, Turn, UserTurn

from .tree import answers, exhausted


def exchanges(dialogue: Dialogue) -> list[tuple[list[UserTurn], list[Turn]]]:
    """A dialogue cut before each time that the user speaks: what they say, and the gold turns that answer it."""
    parts: list[tuple[list[UserTurn], list[Turn]]] = []
    for turn in dialogue.turns:
        if not parts or (isinstance(turn, UserTurn) and parts[-1][1]):
            parts.append(([], []))
        if isinstance(turn, UserTurn):
            parts[-1][0].append(turn)
        else:
            parts[-1][1].append(turn)
    return parts


def positions(episode: Episode) -> list[int]:
    """Free-running: the exchange that each attempt belongs to, and then that of the next one."""
    places, taken = [0], 0
    for attempt in episode.attempts:
        taken += 1
        ends = answers(attempt.turn) or attempt.verdict.closes or (taken >= episode.limit and not episode.plan)
        places.append(places[-1] + ends)
        taken = 0 if ends else taken
    return places


def finished(episode: Episode) -> bool:
    if episode.mode == "teacher":
        return episode.next_step >= len(episode.dialogue.steps)
    return positions(episode)[-1] >= len(exchanges(episode.dialogue)) or exhausted(episode)


def target(episode: Episode) -> int | None:
    """Teacher-forced, the index of the gold turn that is due; free-running, None."""
    return episode.dialogue.steps[episode.next_step] if episode.mode == "teacher" else None


def history(episode: Episode) -> tuple[Turn, ...]:
    """What the model is shown before its next attempt."""
    if episode.mode == "teacher":
        return episode.dialogue.turns[: None if finished(episode) else target(episode)]
    script = exchanges(episode.dialogue)
    turns: list[Turn] = []
    spoken = -1
    for number, place in enumerate(positions(episode)):
        if spoken < place < len(script):
            turns += script[place][0]
            spoken = place
        turns += [attempt.turn for attempt in episode.attempts[number : number + 1]]
    return tuple(turns)


def calls_in(turns: Iterable[Turn]) -> list[Call]:
    return [call for turn in turns if isinstance(turn, ToolCalls) for call in turn.calls]


def hits(call: Call, result: ToolResult) -> list[str]:
    """The APIs that a search showed, in the order shown; none for any other call."""
    if call.name != SEARCH:
        return []
    shown = result.output if isinstance(result.output, list) else [result.output]
    return [each["name"] for each in shown if isinstance(each, dict) and isinstance(each.get("name"), str)]
