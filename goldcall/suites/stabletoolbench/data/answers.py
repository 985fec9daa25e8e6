"""The original's raw answer files."""

import json
import random
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from goldcall.dialogues import (
    CallPart,
    ChatMessage,
    FileError,
    MessageError,
    Record,
    ResultPart,
    TextPart,
    parse_message,
    read_json,
    validate_json,
)

from .functions import FINISH
from .solutions import CHAIN_DEPTH, Called, Solution, Step


class _Node(Record, frozen=True):
    node_type: str
    description: Any = ""
    observation: str = ""
    children: tuple["_Node", ...] = ()


class _Try(Record, frozen=True):
    chain: tuple[_Node, ...]


class _Tree(Record, frozen=True):
    tree: _Node


class _Generation(Record, frozen=True):
    query: str
    valid_data: bool
    function: tuple[dict[str, Any], ...] = ()
    final_answer: str = ""
    train_messages: tuple[tuple[dict[str, Any], ...], ...] = ()


class _Raw(Record, frozen=True):
    answer_generation: _Generation
    trys: tuple[_Try, ...] = ()
    tree: _Tree | None = None


def read_answer(path: Path, seed: int = 0) -> Solution:
    """A raw `<id>_<method>.json`. A run with no valid chat gives one of its paths, which `seed` chooses."""
    raw = validate_json(read_json(path, CHAIN_DEPTH), _Raw, "a raw answer", path)
    id, _, method = path.stem.partition("_")
    if not (id and method):
        raise FileError(path, "a raw answer's name must give its query and method, as in 588_CoT@1.json")
    made = raw.answer_generation
    if made.valid_data and not made.train_messages:
        raise FileError(path, "valid_data is true, but there are no train_messages")
    if made.valid_data:
        try:
            steps = _chat_steps([parse_message(message) for message in made.train_messages[-1]])
        except MessageError as error:
            raise FileError(path, f"this is not a raw answer: {error}") from None
    else:
        steps = _walked(_any_path(raw, random.Random(f"{seed}/{id}")))
    functions = tuple(each["function"] if isinstance(each.get("function"), dict) else each for each in made.function)
    return Solution(id, made.query, method, functions, tuple(steps), made.final_answer)


def _chat_steps(chat: list[ChatMessage]) -> Iterator[Step]:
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
            response = _text(result.content) if result and result.content else ""
            yield _called(call.name or "", call.fields.get("arguments", ""), response)


def _any_path(raw: _Raw, chance: random.Random) -> tuple[_Node, ...]:
    if raw.trys:
        return chance.choice(raw.trys).chain
    nodes = [raw.tree.tree] if raw.tree else []
    while nodes and nodes[-1].children:
        nodes.append(chance.choice(nodes[-1].children))
    return tuple(nodes[1:])


def _walked(nodes: tuple[_Node, ...]) -> Iterator[Step]:
    for node, after in zip(nodes, (*nodes[1:], None), strict=False):
        if node.node_type == "Thought":
            yield _text(node.description)
        elif node.node_type == "Action" and after:
            yield _called(_text(node.description), after.description, after.observation)


def _called(name: str, arguments: Any, response: str | None) -> Called:
    return Called(name, _text(arguments), "" if name == FINISH.name else response or "")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
