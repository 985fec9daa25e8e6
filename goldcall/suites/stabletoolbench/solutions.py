"""A solution: the one path of steps that is reported for a query, with the answer as a call to `Finish`.

It is all that a judge may see. It comes from an episode, or from one of the original's two answer formats: raw (a file
for each query, as its agent writes them) or converted (a file for each group, as its judges read them).
"""

import json
import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from goldcall.agent import add_attempts, all_attempts, answers_user, gives_up
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    CallPart,
    ChatMessage,
    Episode,
    FileError,
    MessageError,
    ParseError,
    Record,
    ResultPart,
    TextPart,
    Tool,
    parse_json,
    parse_message,
    read_json,
    validate_json,
)

from .queries import FINISH

MAX_ANSWER_DEPTH = 600
"""In answer files each step lies two levels inside the one before, so the usual limit would refuse real runs."""


class CallStep(Record, frozen=True):
    name: str
    arguments: str
    """As the model wrote them."""
    response: str
    """The observation; empty for `Finish`."""


SolutionStep = CallStep | str
"""A call, or the text of a reply that has none."""


class Solution(Record, frozen=True):
    id: str
    query: str
    method: str
    """Such as `CoT@1` or `DFS_woFilter_w2`."""
    functions: tuple[dict[str, Any], ...]
    steps: tuple[SolutionStep, ...]
    final_answer: str
    """The whole argument text of the `Finish` call, or empty."""

    @property
    def answer(self) -> str:
        return _extract_answer(self.final_answer)

    @property
    def calls(self) -> list[CallStep]:
        return [step for step in self.steps if isinstance(step, CallStep)]

    @property
    def finished(self) -> bool:
        """Whether it ends with an answer. Any other solution is unsolved, and no judge is asked about it."""
        ends_with_finish = bool(self.calls) and self.calls[-1].name == FINISH.name
        return ends_with_finish and bool(self.answer) and "give_up_and_restart" not in self.final_answer


def _extract_answer(arguments: str) -> str:
    """What a `Finish` call tells the user. Like the original, this accepts arguments that are not quite JSON."""
    try:
        answer = parse_json(arguments, max_depth=None, strict=False)["final_answer"]
    except KeyError:
        return ""
    except (ValueError, TypeError):
        return arguments.strip()
    if answer is None:
        return ""
    return answer.strip() if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


# Episodes


def episode_solution(episode: Episode, query: str, tools: Sequence[Tool], seed: int) -> Solution:
    attempts = reported_path(episode, seed).attempts
    steps = tuple(step for attempt in attempts for step in _attempt_steps(attempt))
    ended = answers_user(attempts[-1].turn) or (gives_up(attempts[-1].turn) and _is_dfs(episode))
    tries = episode.plan.tries if episode.plan else 1
    return Solution(
        id=episode.dialogue.id,
        query=query,
        method=f"DFS_woFilter_w{tries}" if _is_dfs(episode) else f"CoT@{tries}",
        functions=tuple(msgspec.to_builtins(tool) for tool in tools),
        steps=steps,
        final_answer=last.arguments if ended and isinstance(last := steps[-1], CallStep) else "",
    )


def reported_path(episode: Episode, seed: int) -> Episode:
    """As in the original, a depth-first search that found no answer reports a give-up chosen at random."""
    attempts = all_attempts(episode)
    give_ups = [count for count, attempt in enumerate(attempts, 1) if gives_up(attempt.turn)]
    if answers_user(attempts[-1].turn) or not give_ups or not _is_dfs(episode):
        return episode
    count = random.Random(f"{seed}/{episode.dialogue.id}").choice(give_ups)
    return add_attempts(replace(episode, attempts=(), dropped=()), attempts[:count])


def describe_ending(episode: Episode) -> str:
    """How a finished episode ended, as a column of the summary's table of endings."""
    last = episode.attempts[-1]
    if answers_user(last.turn):
        *_, step = _attempt_steps(last)
        return "answered" if isinstance(step, CallStep) and _extract_answer(step.arguments) else "empty answer"
    return "gave up" if gives_up(last.turn) else "hit a limit"


def _is_dfs(episode: Episode) -> bool:
    return episode.plan is not None and episode.plan.strategy == "dfs"


def _attempt_steps(attempt: Attempt) -> Iterator[SolutionStep]:
    turn = attempt.turn
    if isinstance(turn, ParseError):
        yield turn.text
    elif isinstance(turn, AssistantMessage):
        arguments = {"return_type": "give_answer", "final_answer": turn.text}
        yield CallStep(FINISH.name, json.dumps(arguments, ensure_ascii=False), "")
    else:
        for call, result in zip(turn.calls, turn.results, strict=True):
            name = FINISH.name if result.ends else call.name
            response = "" if name == FINISH.name else result.shown or json.dumps(result.value, ensure_ascii=False)
            yield CallStep(name, json.dumps(call.arguments, ensure_ascii=False), response)


# Converted answers


class _Link(Record, frozen=True):
    role: str
    message: CallStep | str | None = None
    next: tuple["_Link", ...] = ()


class _ConvertedDetails(Record, frozen=True):
    final_answer: str
    answer_details: tuple[_Link, ...]
    method: str = ""


class _ConvertedAnswer(Record, frozen=True):
    query: str
    answer: _ConvertedDetails
    available_tools: tuple[dict[str, Any], ...] = ()


def to_converted(solutions: Iterable[Solution]) -> dict[str, Any]:
    """The content of a `model_predictions_converted/<model>/<group>.json`."""
    return {
        solution.id: {
            "query": solution.query,
            "available_tools": list(solution.functions),
            "answer": {
                "method": solution.method,
                "total_steps": 2 + len(solution.steps),
                "final_answer": solution.final_answer,
                "answer_details": _link_steps(solution.steps),
            },
        }
        for solution in solutions
    }


def read_converted(path: Path) -> list[Solution]:
    solutions = []
    rows = validate_json(read_json(path, MAX_ANSWER_DEPTH), dict[str, Any], "an object of converted answers", path)
    for id_, value in rows.items():
        row = validate_json(value, _ConvertedAnswer, f"a converted answer (query {id_})", path)
        solution = Solution(
            id=id_,
            query=row.query,
            method=row.answer.method,
            functions=row.available_tools,
            steps=tuple(_follow_links(row.answer.answer_details)),
            final_answer=row.answer.final_answer,
        )
        solutions.append(solution)
    return solutions


def _link_steps(steps: Iterable[SolutionStep]) -> list[dict[str, Any]]:
    """The steps as a linked list, after an empty system and user message."""
    messages: list[tuple[str, Any]] = [("system", ""), ("user", "")]
    for step in steps:
        messages.append(("assistant", step) if isinstance(step, str) else ("tool", msgspec.structs.asdict(step)))
    links: list[dict[str, Any]] = []
    for role, message in reversed(messages):
        links = [{"role": role, "message": message, "next": links}]
    return links


def _follow_links(links: tuple[_Link, ...]) -> Iterator[SolutionStep]:
    while links:
        if links[0].role not in ("system", "user"):
            yield links[0].message or ""
        links = links[0].next


# Raw answers


class _Node(Record, frozen=True):
    node_type: str
    description: Any = ""
    observation: str = ""
    children: tuple["_Node", ...] = ()


class _Try(Record, frozen=True):
    chain: tuple[_Node, ...]


class _Tree(Record, frozen=True):
    tree: _Node


class _AnswerGeneration(Record, frozen=True):
    query: str
    valid_data: bool
    function: tuple[dict[str, Any], ...] = ()
    final_answer: str = ""
    train_messages: tuple[tuple[dict[str, Any], ...], ...] = ()


class _RawAnswer(Record, frozen=True):
    answer_generation: _AnswerGeneration
    trys: tuple[_Try, ...] = ()
    tree: _Tree | None = None


def read_raw_answer(path: Path, seed: int = 0) -> Solution:
    """Read an `<id>_<method>.json`. If it has no valid chat, one of its paths is used, which `seed` chooses."""
    raw = validate_json(read_json(path, MAX_ANSWER_DEPTH), _RawAnswer, "a raw answer", path)
    id_, _, method = path.stem.partition("_")
    if not (id_ and method):
        raise FileError(path, "a raw answer's name must give its query and method, as in 588_CoT@1.json")
    generation = raw.answer_generation
    if not generation.valid_data:
        steps = _node_steps(_random_path(raw, random.Random(f"{seed}/{id_}")))
    elif not generation.train_messages:
        raise FileError(path, "valid_data is true, but there are no train_messages")
    else:
        try:
            steps = _chat_steps([parse_message(message) for message in generation.train_messages[-1]])
        except MessageError as error:
            raise FileError(path, f"this is not a raw answer: {error}") from None
    return Solution(
        id=id_,
        query=generation.query,
        method=method,
        functions=tuple(
            tool["function"] if isinstance(tool.get("function"), dict) else tool for tool in generation.function
        ),
        steps=tuple(steps),
        final_answer=generation.final_answer,
    )


def _chat_steps(chat: list[ChatMessage]) -> Iterator[SolutionStep]:
    for index, message in enumerate(chat):
        if message.role != "assistant":
            continue
        calls = [part for part in message.parts if isinstance(part, CallPart)]
        if not calls:
            yield "".join(part.text for part in message.parts if isinstance(part, TextPart))
        following = takewhile(lambda later: later.role != "assistant", islice(chat, index + 1, None))
        results = [part for later in following for part in later.parts if isinstance(part, ResultPart)]
        for call in calls:
            # Ids can be absent or repeated, so each result is taken once, and otherwise in order.
            result = next((part for part in results if not call.id or part.call_id in (call.id, "")), None)
            if result:
                results.remove(result)
            response = _raw_text(result.content) if result and result.content else ""
            yield _raw_call(call.name or "", call.fields.get("arguments", ""), response)


def _random_path(raw: _RawAnswer, rng: random.Random) -> tuple[_Node, ...]:
    if raw.trys:
        return rng.choice(raw.trys).chain
    nodes = [raw.tree.tree] if raw.tree else []
    while nodes and nodes[-1].children:
        nodes.append(rng.choice(nodes[-1].children))
    return tuple(nodes[1:])


def _node_steps(nodes: tuple[_Node, ...]) -> Iterator[SolutionStep]:
    """An Action node names a function, and the node after it holds the arguments and the observation."""
    for node, following in zip(nodes, (*nodes[1:], None), strict=False):
        if node.node_type == "Thought":
            yield _raw_text(node.description)
        elif node.node_type == "Action" and following:
            yield _raw_call(_raw_text(node.description), following.description, following.observation)


def _raw_call(name: str, arguments: Any, response: str) -> CallStep:
    return CallStep(name, _raw_text(arguments), "" if name == FINISH.name else response)


def _raw_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
