"""Examples as JSON Lines for other trainers. Earlier assistant turns have weight 0, as each has a row of its own."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from goldcall.dialogues import FileError, sanitize_text, write_atomically

from .examples import Example

_Row = dict[str, Any]
_SPEAKERS = {"system": "system", "user": "human", "assistant": "gpt", "tool": "observation"}


def openai_row(example: Example) -> _Row:
    *history, answer = example.messages
    messages = [each | {"weight": 0} if each["role"] == "assistant" else each for each in history]
    tools = {"tools": example.request.tools} if example.request.tools else {}
    return {"messages": [*messages, answer | {"weight": 1}]} | tools


def sharegpt_row(example: Example) -> _Row:
    """Native calls take LLaMA-Factory's roles, which have no place for a thought and must alternate."""
    turns: list[_Row] = []
    for message in openai_row(example)["messages"]:
        turn = {"from": _SPEAKERS[message["role"]], "value": message["content"]}
        if calls := [each["function"] for each in message.get("tool_calls", ())]:
            read = [{"name": call["name"], "arguments": json.loads(call["arguments"])} for call in calls]
            turn = {"from": "function_call", "value": _json(read if len(read) > 1 else read[0])}
        if "weight" in message:
            turns.append(turn | {"weight": message["weight"]})
        elif turns and turns[-1]["from"] == "observation":
            turns[-1]["value"] += f"\n\n{turn['value']}"
        else:
            turns.append(turn)
    tools = [tool["function"] for tool in example.request.tools]
    return {"conversations": turns} | ({"tools": _json(tools)} if tools else {})


STYLES: dict[str, Callable[[Example], _Row]] = {"openai": openai_row, "sharegpt": sharegpt_row}


def export(
    style: str, folder: Path, train: Sequence[Example], held_out: Sequence[Example]
) -> Iterator[tuple[Path, int]]:
    """Writes each part that has examples, and yields its file and number of rows. No other file is replaced."""
    parts = {folder / f"train.{style}.jsonl": train, folder / f"held-out.{style}.jsonl": held_out}
    written = {
        path: b"".join(f"{sanitize_text(_json(STYLES[style](each)))}\n".encode() for each in examples)
        for path, examples in parts.items()
    }
    try:
        for path, data in written.items():
            if path.exists() and (path.stat().st_size != len(data) or path.read_bytes() != data):
                raise FileError(path, "this exists already, with other examples; delete it or choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        for path, data in written.items():
            if data:
                write_atomically(path, data)
                yield path, len(parts[path])
    except OSError as error:
        raise FileError(folder, str(error.strerror)) from None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
