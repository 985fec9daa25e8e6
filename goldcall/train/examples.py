"""Training examples: a suite's gold turns in an evaluation format, as chat messages, tokens or JSON Lines."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
from msgspec.structs import replace

from goldcall.agent import Format, gold_turn_index, merge_assistant_turns
from goldcall.dialogues import (
    AssistantMessage,
    Attempt,
    Dialogue,
    Episode,
    FileError,
    Mode,
    Record,
    Reply,
    Request,
    ToolCalls,
    UserError,
    Verdict,
    dialogue_files,
    file_errors,
    is_prompt_row,
    read_rows,
    redact_data,
    sanitize_text,
    write_atomically,
)

from ..step import observe
from ..suite import Suite

_FIRST_USER_TURN = re.compile(r"^User: (.+)", re.MULTILINE)


class TrainingExample(Record, frozen=True):
    """A request as a run would send it, and the gold reply. Only the reply is trained on."""

    dialogue: str
    request: Request
    reply: Reply

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The chat messages in OpenAI's format, with the reply last."""
        history = [{key: value for key, value in message.items() if key != "echo"} for message in self.request.messages]
        if not self.reply.calls:
            return [*history, {"role": "assistant", "content": self.reply.text}]
        earlier_calls = sum(len(message.get("tool_calls", ())) for message in history)
        calls = [
            {"id": f"call{index:05d}", "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for index, call in enumerate(self.reply.calls, earlier_calls)
        ]
        return [*history, {"role": "assistant", "content": self.reply.text or None, "tool_calls": calls}]


def build_training_examples(suite: Suite, format: Format, mode: Mode) -> list[TrainingExample]:
    """Build one example for each request that a run would send to a model that is always right. No tool is called."""
    steps = _teacher_forced_steps if mode == "teacher" else _free_running_steps
    examples = []
    for dialogue in suite.dialogues:
        for episode, turn in steps(dialogue):
            observation = observe(episode, suite)
            reply = format.write(turn, observation)
            if reply.calls or reply.text.strip():
                examples.append(TrainingExample(dialogue.id, format.request(observation), reply))
    if not examples:
        raise UserError(f"{suite.name} has no gold calls or replies to learn from.")
    return examples


def _teacher_forced_steps(dialogue: Dialogue) -> Iterator[tuple[Episode, ToolCalls | AssistantMessage]]:
    for step in range(len(dialogue.steps)):
        episode = Episode(dialogue, "teacher", start=step)
        turn = dialogue.turns[gold_turn_index(episode) or 0]
        assert isinstance(turn, ToolCalls | AssistantMessage)
        yield episode, turn


def _free_running_steps(dialogue: Dialogue) -> Iterator[tuple[Episode, ToolCalls | AssistantMessage]]:
    """Unlike teacher forcing, this includes the questions that the assistant asks before a call."""
    turns = list(merge_assistant_turns(dialogue.turns))
    episode = Episode(dialogue, "free", limit=len(turns))
    for turn, following in zip(turns, [*turns[1:], None], strict=True):
        if isinstance(turn, ToolCalls | AssistantMessage):
            yield episode, turn
            verdict = Verdict("right", "", closes=not isinstance(following, ToolCalls | AssistantMessage))
            attempt = Attempt(dialogue.id, episode.next_step, "gold", "", Request([]), Reply(), turn, verdict)
            episode = replace(episode, attempts=(*episode.attempts, attempt))


def read_prompt_examples(path: Path) -> list[TrainingExample]:
    """The examples in files of finished prompts, such as API-Bank's training files. Other files give none.

    A prompt is a row's `instruction` and `input` in one user message, as `--format paper` sends API-Bank's.
    """
    files = dialogue_files(path)
    if not any(map(_has_prompt_rows, files)):
        return []
    examples: list[TrainingExample] = []
    for file in files:
        for line, row in read_rows(file):
            instruction = row.get("instruction") or ""
            if not (is_prompt_row(row) and isinstance(instruction, str) and row["output"].strip()):
                raise FileError(file, "beside finished prompts, each row needs the texts `input` and `output`", line)
            request = Request([{"role": "user", "content": sanitize_text(instruction + row["input"])}])
            # The rows of one dialogue contain each other, so they must be held out together.
            opening = _FIRST_USER_TURN.search(row["input"])
            dialogue = sanitize_text(opening[1]) if opening else f"{file.name}, row {len(examples) + 1}"
            examples.append(TrainingExample(dialogue, request, Reply(sanitize_text(row["output"]))))
    return examples


def _has_prompt_rows(file: Path) -> bool:
    with suppress(FileError):  # opening it as a suite says what is wrong
        return is_prompt_row(next((row for _, row in read_rows(file)), None))
    return False


def split_examples(
    examples: Sequence[TrainingExample], share: float, seed: int
) -> tuple[list[TrainingExample], list[TrainingExample]]:
    """Return the training and the held-out examples. The split is by dialogue, since its steps contain each other."""
    ids = {example.dialogue for example in examples}
    count = min(max(round(len(ids) * share), 1 if share > 0 else 0), len(ids) - 1)
    shuffled = sorted(ids, key=lambda id_: hashlib.sha256(f"{seed} {id_}".encode(errors="replace")).digest())
    held_out = set(shuffled[:count])
    return (
        [example for example in examples if example.dialogue not in held_out],
        [example for example in examples if example.dialogue in held_out],
    )


def hash_examples(examples: Sequence[TrainingExample]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(json.dumps([example.dialogue, example.messages, example.request.tools]).encode())
    return digest.hexdigest()[:16]


# Tokens

IGNORE_INDEX = -100
"""The label of a token that adds no loss."""
_NO_TOOL_SUPPORT = "The base model's chat template {}. Use a text format, such as --format react."


def tokenize_example(example: TrainingExample, tokenizer: Any) -> dict[str, list[int]]:
    """Label only the completion. The prompt is tokenized by itself, as it is at inference."""
    texts = apply_chat_template(example, tokenizer)
    prompt, completion = (tokenizer(text, add_special_tokens=False)["input_ids"] for text in texts)
    return {"input_ids": prompt + completion, "labels": [IGNORE_INDEX] * len(prompt) + completion}


def apply_chat_template(example: TrainingExample, tokenizer: Any) -> tuple[str, str]:
    """Return the prompt, and the completion up to the token that ends the turn."""
    messages, tools = list(map(_adapt_for_template, example.messages)), example.request.tools or None
    try:
        prompt = tokenizer.apply_chat_template(messages[:-1], tools=tools, tokenize=False, add_generation_prompt=True)
        full_text = tokenizer.apply_chat_template(messages, tools=tools, tokenize=False)
    except (jinja2.TemplateError, TypeError) as error:
        raise UserError(f"The base model's chat template refuses {example.dialogue}: {error}") from None
    if full_text.startswith(prompt):
        completion = full_text[len(prompt) :]
    elif example.reply.calls:
        raise UserError(_NO_TOOL_SUPPORT.format("renders a finished call that does not continue its own prompt"))
    else:  # a reasoning model's generation prompt differs from the start of a finished message
        completion = example.reply.text + tokenizer.eos_token
    if tools and not all(tool["function"]["name"] in prompt for tool in tools):
        raise UserError(_NO_TOOL_SUPPORT.format("leaves tools out"))
    if not all(call.name in completion for call in example.reply.calls):
        raise UserError(_NO_TOOL_SUPPORT.format("leaves calls out"))
    text, end_token, _ = completion.rpartition(tokenizer.eos_token)
    return prompt, text + end_token if end_token else completion


def _adapt_for_template(message: dict[str, Any]) -> dict[str, Any]:
    """Chat templates take arguments as an object, and many fail on null content."""
    if "tool_calls" not in message:
        return message
    calls = [call | {"function": _decode_arguments(call["function"])} for call in message["tool_calls"]]
    return message | {"content": message["content"] or "", "tool_calls": calls}


def _decode_arguments(function: dict[str, Any]) -> dict[str, Any]:
    return {"name": function["name"], "arguments": json.loads(function["arguments"])}


# Exports for other trainers

_Row = dict[str, Any]
_SHAREGPT_ROLES = {"system": "system", "user": "human", "assistant": "gpt", "tool": "observation"}


def _openai_row(example: TrainingExample) -> _Row:
    """Earlier assistant turns have weight 0, since each has a row of its own."""
    *history, reply = example.messages
    messages = [message | {"weight": 0} if message["role"] == "assistant" else message for message in history]
    tools = {"tools": example.request.tools} if example.request.tools else {}
    return {"messages": [*messages, reply | {"weight": 1}]} | tools


def _sharegpt_row(example: TrainingExample) -> _Row:
    """Native calls take LLaMA-Factory's roles, which have no place for a thought and must alternate."""
    turns: list[_Row] = []
    for message in _openai_row(example)["messages"]:
        turn = {"from": _SHAREGPT_ROLES[message["role"]], "value": message["content"]}
        if calls := [_decode_arguments(call["function"]) for call in message.get("tool_calls", ())]:
            turn = {"from": "function_call", "value": _to_json(calls if len(calls) > 1 else calls[0])}
        if "weight" in message:
            turns.append(turn | {"weight": message["weight"]})
        elif turns and turns[-1]["from"] == "observation":
            turns[-1]["value"] += f"\n\n{turn['value']}"
        else:
            turns.append(turn)
    tools = [tool["function"] for tool in example.request.tools]
    return {"conversations": turns} | ({"tools": _to_json(tools)} if tools else {})


_EXPORT_STYLES: dict[str, Callable[[TrainingExample], _Row]] = {"openai": _openai_row, "sharegpt": _sharegpt_row}


def export_examples(
    style: str, folder: Path, train: Sequence[TrainingExample], held_out: Sequence[TrainingExample]
) -> Iterator[tuple[Path, int]]:
    """Write each split that has examples, and yield its file and row count. A file that differs is never replaced."""
    splits = {folder / f"train.{style}.jsonl": train, folder / f"held-out.{style}.jsonl": held_out}
    contents = {
        path: b"".join(_encode_row(_EXPORT_STYLES[style](example)) for example in examples)
        for path, examples in splits.items()
    }
    with file_errors(folder):
        for path, data in contents.items():
            if path.exists() and (path.stat().st_size != len(data) or path.read_bytes() != data):
                raise FileError(path, "this exists already, with other examples; delete it or choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        for path, data in contents.items():
            if data:
                write_atomically(path, data)
                yield path, len(splits[path])


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _encode_row(row: Any) -> bytes:
    return f"{sanitize_text(_to_json(redact_data(row)))}\n".encode()
