"""`goldcall` with no command."""

from collections.abc import Mapping
from typing import Any


def run(given: Mapping[str, Any]) -> None:
    raise NotImplementedError
