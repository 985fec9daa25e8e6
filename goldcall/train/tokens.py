"""Examples as tokens, laid out by the base model's own chat template, with labels on the answer alone."""

import json
from typing import Any

import jinja2

from goldcall.dialogues import UserError

from .examples import Example

IGNORED = -100
"""The label of a token that adds no loss."""


def tokenised(example: Example, tokenizer: Any) -> dict[str, list[int]]:
    """The prompt is tokenised by itself, as it is when the model is asked."""
    prompt, answer = (tokenizer(text, add_special_tokens=False)["input_ids"] for text in texts(example, tokenizer))
    return {"input_ids": prompt + answer, "labels": [IGNORED] * len(prompt) + answer}


def texts(example: Example, tokenizer: Any) -> tuple[str, str]:
    """What the model reads, and what it should write, up to the token that ends its turn."""
    messages, tools = [*map(_for_template, example.messages)], example.request.tools or None
    try:
        prompt = tokenizer.apply_chat_template(messages[:-1], tools=tools, tokenize=False, add_generation_prompt=True)
        whole = tokenizer.apply_chat_template(messages, tools=tools, tokenize=False)
    except (jinja2.TemplateError, TypeError) as error:
        raise UserError(f"The base model's chat template refuses {example.dialogue}: {error}") from None
    if whole.startswith(prompt):
        answer = whole[len(prompt) :]
    elif example.reply.calls:
        raise UserError(_NO_TOOLS.format("writes a finished call otherwise than it asks for one"))
    else:  # a reasoning model's template opens an answer otherwise than it shows a finished one
        answer = example.reply.text + tokenizer.eos_token
    if tools and not all(tool["function"]["name"] in prompt for tool in tools):
        raise UserError(_NO_TOOLS.format("leaves tools out"))
    if not all(call.name in answer for call in example.reply.calls):
        raise UserError(_NO_TOOLS.format("leaves calls out"))
    said, end, _ = answer.rpartition(tokenizer.eos_token)
    return prompt, said + end if end else answer


_NO_TOOLS = "The base model's chat template {}. Use a text format, such as --format react."


def _for_template(message: dict[str, Any]) -> dict[str, Any]:
    """Chat templates take arguments as an object, and many fail on null content."""
    if "tool_calls" not in message:
        return message
    calls = [
        call | {"function": call["function"] | {"arguments": json.loads(call["function"]["arguments"])}}
        for call in message["tool_calls"]
    ]
    return message | {"content": message["content"] or "", "tool_calls": calls}
