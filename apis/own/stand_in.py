"""What the sandbox runs in place of an API that is live or only described, so that scoring never calls one."""

import re
from collections.abc import Mapping
from typing import Any

from goldcall.dialogues import NAME_PATTERN, SEARCH, Match, Tool

from ..sandbox import State
from ..tool import Api, Remote
from .references import SchemaError
from .values import check_values

NOT_MADE = {"status": "done"}
"""The output of a call that nothing gave a result for."""

_NO_NAME = re.compile(r"[\d.\-]+|.*\.|(?i:(?:none|null)(?:\.\W.*)?)|F(?i:inal_answer)")
"""What the text formats take for a number, a sentence's end, or a word for no call."""


class Tables(dict[str, Any]):
    """A user's tools may add a table at any time. It was empty before."""

    def __missing__(self, table: str) -> list[Any]:
        return []


def stand_in(tool: Tool, matching: Mapping[str, Match], writes: bool, remote: Remote | None = None) -> Api:
    """It checks the arguments, and notes the call in a table. Its output never varies, so arguments alone are judged.

    By the table, an argument matters unless it spells out its default, and an end state is the writes that were made.
    """
    check_name(tool.name)
    declared = tool.parameters["properties"]

    def run(state: State, /, **arguments: Any) -> Any:
        check_values(tool, arguments)
        telling = {
            name: value for name, value in arguments.items() if value not in (None, declared[name].get("default"))
        }
        state.edit(f"calls to {tool.name}").append(telling)
        return NOT_MADE

    return Api(tool, run, matching, writes, external=True, remote=remote, domain="stand_in")


def check_name(name: str) -> None:
    if name == SEARCH:
        raise SchemaError(f"the name {SEARCH} is taken by API Search")
    if not re.fullmatch(NAME_PATTERN, name):
        raise SchemaError("a name may hold only letters, digits, _, - and ., or no model could write a call to it")
    if _NO_NAME.fullmatch(name):
        raise SchemaError("a call by this name would be read as a number or a reply; choose another")


def callable_name(name: str) -> str:
    """For a name that the user cannot change. The text formats cannot write `files/read` or `none`."""
    written = re.sub(r"[^\w.-]", "_", name)
    return written.replace(".", "_") + "_" if _NO_NAME.fullmatch(written) else written
