"""The tree of tries that an episode under a `SearchPlan` grows: ReAct with restarts, or depth-first search (DFSDT).

Such an episode's attempts are the branch that the search is on, and `Episode.dropped` has the branches that it left.
The next move follows from the attempts alone, so a search resumes from its journal and a step can be undone.
"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from goldcall.dialogues import AssistantMessage, AssistantTurn, Attempt, Episode, ToolCalls


def answers_user(turn: AssistantTurn) -> bool:
    """Whether the turn ends the exchange: it is a message, or a call to a tool that delivers the answer."""
    return isinstance(turn, AssistantMessage) or _ending(turn) == "answer"


def gives_up(turn: AssistantTurn) -> bool:
    return _ending(turn) == "give_up"


def all_attempts(episode: Episode) -> list[Attempt]:
    """Every attempt, on this branch or a dropped one, in the order made. Each one's `step` is its level in the tree."""
    return list(_attempts_from(episode, 0))


def add_attempts(episode: Episode, attempts: Iterable[Attempt]) -> Episode:
    """The episode after these further attempts, each at its own level. It is the inverse of `all_attempts`."""
    for attempt in attempts:
        episode = _drop_from(episode, attempt.step - episode.start)
        episode = replace(episode, attempts=(*episode.attempts, attempt))
    return episode


def dropped_at(episode: Episode, level: int) -> tuple[Attempt, ...]:
    """The dropped branches that forked off after `level` attempts of the current one."""
    return episode.dropped[level] if level < len(episode.dropped) else ()


def backtrack(episode: Episode) -> Episode:
    """Move to the branch that the next try continues. With no plan, or once the search is over, nothing changes."""
    level = _next_level(episode)
    return episode if level is None else _drop_from(episode, level)


def is_exhausted(episode: Episode) -> bool:
    """Whether its search has run out of tries or requests."""
    return _next_level(episode) is None


def requests_left(episode: Episode) -> int | None:
    """For the current user turn; None if there is no limit."""
    if not episode.plan or episode.plan.strategy != "dfs":
        return None
    return max(0, episode.plan.requests - sum(1 for _ in _attempts_from(episode, _root(episode))))


def _ending(turn: AssistantTurn) -> str | None:
    return turn.results[-1].ends if isinstance(turn, ToolCalls) and turn.results else None


def _next_level(episode: Episode) -> int | None:
    plan, attempts = episode.plan, episode.attempts
    if plan is None:
        return len(attempts)
    if requests_left(episode) == 0:
        return None
    root = _root(episode)
    if len(attempts) == root:
        return root
    gave_up = gives_up(attempts[-1].turn)
    if not gave_up and sum(_depth(attempt.turn) for attempt in attempts[root:]) < plan.depth:
        return len(attempts)
    # Giving up also drops the state in which the model gave up.
    deepest = root if plan.strategy == "react" else len(attempts) - 1 - gave_up
    return next((level for level in range(deepest, root - 1, -1) if _tries_at(episode, level) < plan.tries), None)


def _root(episode: Episode) -> int:
    """The level at which the current exchange began. What the user has heard cannot be taken back."""
    numbered = enumerate(episode.attempts, 1)
    return max((level for level, step in numbered if answers_user(step.turn) or step.verdict.closes), default=0)


def _depth(turn: AssistantTurn) -> int:
    """ToolBench counts nodes: one for text, and two for each call."""
    return bool(turn.thought) + 2 * len(turn.calls) if isinstance(turn, ToolCalls) else 1


def _tries_at(episode: Episode, level: int) -> int:
    return 1 + sum(attempt.step == level for attempt in dropped_at(episode, level))


def _attempts_from(episode: Episode, first_level: int) -> Iterator[Attempt]:
    for level in range(first_level, len(episode.attempts) + 1):
        yield from dropped_at(episode, level)
        yield from episode.attempts[level : level + 1]


def _drop_from(episode: Episode, level: int) -> Episode:
    if level >= len(episode.attempts):
        return episode
    dropped = (*(dropped_at(episode, above) for above in range(level)), tuple(_attempts_from(episode, level)))
    return replace(episode, attempts=episode.attempts[:level], dropped=dropped)
