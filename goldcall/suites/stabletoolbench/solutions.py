"""An episode as the original reports one: a single path, with the answer as a call to `Finish`."""

import json
import random
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.agent import add_attempts, all_attempts, answers_user, gives_up
from goldcall.dialogues import AssistantMessage, Attempt, Episode, ParseError, Tool, ToolResult

from . import data as stb


def ending(episode: Episode) -> str:
    last = episode.attempts[-1]
    if answers_user(last.turn):
        *_, call = _steps(last)
        return "answered" if isinstance(call, stb.Called) and stb.answer_in(call.arguments) else "empty answer"
    return "gave up" if gives_up(last.turn) else "hit a limit"


def solution(episode: Episode, query: str, tools: Sequence[Tool], seed: int) -> stb.Solution:
    attempts = reported(episode, seed).attempts
    steps = tuple(step for attempt in attempts for step in _steps(attempt))
    last = steps[-1]
    ended = answers_user(attempts[-1].turn) or (gives_up(attempts[-1].turn) and _is_dfs(episode))
    functions = tuple(msgspec.to_builtins(tool) for tool in tools)
    answer = last.arguments if ended and isinstance(last, stb.Called) else ""
    return stb.Solution(episode.dialogue.id, query, method_name(episode), functions, steps, answer)


def method_name(episode: Episode) -> str:
    count = episode.plan.tries if episode.plan else 1
    return f"DFS_woFilter_w{count}" if _is_dfs(episode) else f"CoT@{count}"


def _is_dfs(episode: Episode) -> bool:
    return episode.plan is not None and episode.plan.strategy == "dfs"


def reported(episode: Episode, seed: int) -> Episode:
    """A depth-first search with no answer reports one of its give-ups, chosen at random."""
    made = all_attempts(episode)
    ends = [count for count, attempt in enumerate(made, 1) if gives_up(attempt.turn)]
    if answers_user(made[-1].turn) or not ends or not _is_dfs(episode):
        return episode
    count = random.Random(f"{seed}/{episode.dialogue.id}").choice(ends)
    return add_attempts(replace(episode, attempts=(), dropped=()), made[:count])


def _steps(attempt: Attempt) -> Iterator[stb.Called | str]:
    turn = attempt.turn
    if isinstance(turn, ParseError):
        yield turn.text
    elif isinstance(turn, AssistantMessage):
        yield stb.Called(stb.FINISH.name, _text({"return_type": "give_answer", "final_answer": turn.text}), "")
    else:
        for call, result in zip(turn.calls, turn.results, strict=True):
            name = stb.FINISH.name if result.ends else call.name
            yield stb.Called(name, _text(call.arguments), "" if name == stb.FINISH.name else _observed(result))


def _observed(result: ToolResult) -> str:
    return result.shown or _text(result.output if result.error is None else {"error": result.error})


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
