"""A query's solution, and the original's converted format, which its judges read."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from goldcall.dialogues import Record, parse_json, read_json, validate_json

from .functions import FINISH

CHAIN_DEPTH = 600
"""For answer files, where each step lies two levels inside the one before: `MAX_DEPTH` would refuse real runs."""


class Called(Record, frozen=True):
    name: str
    arguments: str
    """As the model wrote them."""
    response: str
    """The observation; empty for `Finish`."""


Step = Called | str
"""A call, or the text of a reply that has none."""


class Solution(Record, frozen=True):
    """One query's reported path: all that a judge may see."""

    id: str
    query: str
    method: str
    """Such as `CoT@1` or `DFS_woFilter_w2`."""
    functions: tuple[dict[str, Any], ...]
    steps: tuple[Step, ...]
    final_answer: str
    """The whole argument text of the `Finish` call, or empty."""

    @property
    def answer(self) -> str:
        return answer_in(self.final_answer)

    @property
    def finished(self) -> bool:
        """Whether a judge is asked at all. Any other run is unsolved."""
        last = next((step for step in reversed(self.steps) if isinstance(step, Called)), None)
        ended = last is not None and last.name == FINISH.name
        return ended and bool(self.answer) and "give_up_and_restart" not in self.final_answer


def answer_in(arguments: str) -> str:
    """What a `Finish` call tells the user. The original also takes arguments that are not quite JSON."""
    try:
        given = parse_json(arguments, max_depth=None, strict=False)["final_answer"]
    except KeyError:
        return ""
    except (ValueError, TypeError):
        return arguments.strip()
    return given.strip() if isinstance(given, str) else "" if given is None else json.dumps(given, ensure_ascii=False)


def converted(solutions: Iterable[Solution]) -> dict[str, Any]:
    """The content of a `model_predictions_converted/<model>/<group>.json`."""
    return {
        each.id: {
            "query": each.query,
            "available_tools": list(each.functions),
            "answer": {
                "method": each.method,
                "total_steps": 2 + len(each.steps),
                "final_answer": each.final_answer,
                "answer_details": _chain(each.steps),
            },
        }
        for each in solutions
    }


def _chain(steps: tuple[Step, ...]) -> list[dict[str, Any]]:
    nodes: list[tuple[str, Any]] = [("system", ""), ("user", "")]
    for step in steps:
        if isinstance(step, str):
            nodes.append(("assistant", step))
        else:
            nodes.append(("tool", {"name": step.name, "arguments": step.arguments, "response": step.response}))
    chain: list[dict[str, Any]] = []
    for role, message in reversed(nodes):
        chain = [{"role": role, "message": message, "next": chain}]
    return chain


class _Link(Record, frozen=True):
    role: str
    message: Called | str | None = None
    next: tuple["_Link", ...] = ()


class _Details(Record, frozen=True):
    final_answer: str
    answer_details: tuple[_Link, ...]
    method: str = ""


class _Converted(Record, frozen=True):
    query: str
    answer: _Details
    available_tools: tuple[dict[str, Any], ...] = ()


def read_converted(path: Path) -> list[Solution]:
    solutions = []
    rows = validate_json(read_json(path, CHAIN_DEPTH), dict[str, Any], "an object of converted answers", path)
    for id, value in rows.items():
        row = validate_json(value, _Converted, f"a converted answer (query {id})", path)
        steps = tuple(_linked(row.answer.answer_details))
        solutions.append(
            Solution(id, row.query, row.answer.method, row.available_tools, steps, row.answer.final_answer)
        )
    return solutions


def _linked(links: tuple[_Link, ...]) -> Iterator[Step]:
    while links:
        if links[0].role not in ("system", "user"):
            yield links[0].message or ""
        links = links[0].next
