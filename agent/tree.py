"""Searching over branches: ReAct with several attempts, and depth-first search (DFSDT).

An episode under a `Plan` is the branch that the search is on, and remembers the branches that it has left. What comes
next follows from the attempts alone, so a search resumes from its journal and a step can be undone.
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, Attempt, Episode, ParseError, Tool, ToolCalls, UserTurn

from .formats.template import to_json

GIVE_UP = Tool(
    "GiveUp",
    "Drops this line of work, so that another can be tried. Call it only if you see no way on from here.",
    {"type": "object", "properties": {}, "required": []},
)
"""Offered under a plan, unless the suite has a way of its own to give up."""
UNREAD = "The search has reached its request limit, so this reply is not read."

_HINT = """\
You have been at this point before. These steps were tried from here, and led to no answer:
{steps}
They have been undone. Take a next step that differs from each of them."""
_LONGEST_QUOTE = 1200


def answers(turn: ToolCalls | AssistantMessage | ParseError) -> bool:
    """Whether it hands the word back to the user."""
    return isinstance(turn, AssistantMessage) or _ending(turn) == "answer"


def gives_up(turn: ToolCalls | AssistantMessage | ParseError) -> bool:
    return _ending(turn) == "give_up"


def is_give_up(episode: Episode, name: str) -> bool:
    """Whether a call by this name is the search's to answer, rather than the suite's."""
    return name == GIVE_UP.name and episode.plan is not None and not episode.plan.finish


def tries(episode: Episode) -> list[Attempt]:
    """Every attempt, on this branch or a dropped one, in the order made. Each one's `step` is its level in the tree."""
    return list(_tries_from(episode, 0))


def grown(episode: Episode, attempts: Iterable[Attempt]) -> Episode:
    """The episode after these further tries: the inverse of `tries`."""
    for attempt in attempts:
        episode = _left_at(episode, attempt.step - episode.start)
        episode = replace(episode, attempts=(*episode.attempts, attempt))
    return episode


def dropped_at(episode: Episode, level: int) -> tuple[Attempt, ...]:
    """The dropped branches that forked off after `level` attempts of this one."""
    return episode.dropped[level] if level < len(episode.dropped) else ()


def backtracked(episode: Episode) -> Episode:
    """The branch that the next try continues. Once the search is over, its last."""
    level = _next_level(episode)
    return episode if level is None else _left_at(episode, level)


def exhausted(episode: Episode) -> bool:
    """Whether its search has run out of tries or requests."""
    return _next_level(episode) is None


def is_last_request(episode: Episode) -> bool:
    """Whether the next reply reaches the request limit. The original's search then stops without reading it."""
    return _requests_left(episode) == 1


def hint(episode: Episode) -> tuple[UserTurn, ...]:
    """On a depth-first retry, a message that lists the first call that each earlier try from here came to."""
    level = len(episode.attempts)
    if not episode.plan or episode.plan.strategy != "dfs":
        return ()
    earlier = dropped_at(episode, level)
    firsts = (_first_act(earlier[at:]) for at, attempt in enumerate(earlier) if attempt.step == level)
    steps = "\n".join(_quoted(act) for act in firsts if act)
    return (UserTurn(_HINT.format(steps=steps)),) if steps else ()


def _ending(turn: ToolCalls | AssistantMessage | ParseError) -> str | None:
    return turn.results[-1].ends if isinstance(turn, ToolCalls) and turn.results else None


def _next_level(episode: Episode) -> int | None:
    plan, attempts, root = episode.plan, episode.attempts, _root(episode)
    if plan is None:
        return len(attempts)
    if _requests_left(episode) == 0:
        return None
    if len(attempts) == root:
        return root
    gave_up = gives_up(attempts[-1].turn)
    if not gave_up and sum(_depth(each.turn) for each in attempts[root:]) < plan.depth:
        return len(attempts)
    # A give-up also condemns the state that it was issued from.
    deepest = root if plan.strategy == "react" else len(attempts) - 1 - gave_up
    return next((level for level in range(deepest, root - 1, -1) if _tried(episode, level) < plan.tries), None)


def _root(episode: Episode) -> int:
    """What the user has heard cannot be taken back, so each of their turns has a search of its own."""
    ends = (at for at, each in enumerate(episode.attempts, 1) if answers(each.turn) or each.verdict.closes)
    return max(ends, default=0)


def _requests_left(episode: Episode) -> int | None:
    if not episode.plan or episode.plan.strategy != "dfs":
        return None
    return max(0, episode.plan.requests - sum(1 for _ in _tries_from(episode, _root(episode))))


def _depth(turn: ToolCalls | AssistantMessage | ParseError) -> int:
    """The original counts nodes: one for text, and two for each call."""
    return bool(turn.thought) + 2 * len(turn.calls) if isinstance(turn, ToolCalls) else 1


def _tried(episode: Episode, level: int) -> int:
    return 1 + sum(attempt.step == level for attempt in dropped_at(episode, level))


def _tries_from(episode: Episode, level: int) -> Iterator[Attempt]:
    for at in range(level, len(episode.attempts) + 1):
        yield from dropped_at(episode, at)
        yield from episode.attempts[at : at + 1]


def _left_at(episode: Episode, level: int) -> Episode:
    if level >= len(episode.attempts):
        return episode
    dropped = (*(dropped_at(episode, at) for at in range(level)), tuple(_tries_from(episode, level)))
    return replace(episode, attempts=episode.attempts[:level], dropped=dropped)


def _first_act(subtree: Sequence[Attempt]) -> ToolCalls | None:
    """Down the first branch of the subtree that these tries begin with."""
    for below, attempt in enumerate(subtree):
        if attempt.step != subtree[0].step + below:
            break
        if isinstance(attempt.turn, ToolCalls):
            return attempt.turn
    return None


def _quoted(act: ToolCalls) -> str:
    call, result = act.calls[0], act.results[0]
    outcome = result.shown or to_json(result.output if result.error is None else {"error": result.error})
    name, arguments, outcome = (part[:_LONGEST_QUOTE] for part in (call.name, to_json(call.arguments), outcome))
    return f"- {name} with {arguments} gave {outcome}"
