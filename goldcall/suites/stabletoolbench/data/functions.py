"""Web APIs as the functions that a model is shown, and their replies as it reads them."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from goldcall.apis import WebApi
from goldcall.dialogues import Tool

_LONGEST_OBSERVATION = 1024

FINISH = Tool(
    "Finish",
    "Ends the task. Call it with give_answer and the whole answer once you have one, or with give_up_and_restart if "
    "this attempt leads nowhere.",
    {
        "type": "object",
        "properties": {
            "return_type": {
                "type": "string",
                "enum": ["give_answer", "give_up_and_restart"],
                "description": "How the task ends.",
            },
            "final_answer": {"type": "string", "description": "All that the user will read. Needed with give_answer."},
        },
        "required": ["return_type"],
    },
)


def by_function(apis: Iterable[WebApi]) -> dict[str, WebApi]:
    """APIs by the names that a model calls them by, in order. Of two that share a name, the first has it."""
    named: dict[str, WebApi] = {}
    for api in apis:
        named.setdefault(api.function, api)
    return named


def select(called: str, functions: Collection[str]) -> str | None:
    """The function that a called name means: the first that ends with it.

    An exact name wins. In the original, `search_for_x` reaches an earlier `user_search_for_x`.
    """
    if called in functions:
        return called
    return next((name for name in functions if called and name.endswith(called)), None)


def observation(reply: Any) -> str:
    """A server's reply as the model reads it."""
    text = json.dumps(reply)
    return text if len(text) <= _LONGEST_OBSERVATION else f"{text[:_LONGEST_OBSERVATION]}..."
