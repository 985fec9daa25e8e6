"""Python and JSON literals as models write them. Nothing is evaluated."""

import json
from typing import Any


class LiteralError(ValueError):
    """The text is no literal."""


def read_literal(text: str) -> Any:
    """The value that the whole of `text` spells."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LiteralError(str(error)) from None
