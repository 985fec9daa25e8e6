"""`goldcall parse`."""

import sys
from typing import Any

import click

from goldcall.dialogues import (
    AssistantMessage,
    FileError,
    ParseError,
    ToolCalls,
    decode_text,
    did_you_mean,
    parse_rows,
    read_stream,
)

from .kinds import Command, OneOf
from .output import say_json

_INPUT = "standard input"


@click.command(cls=Command, examples=['echo \'{"format": "bracket", "text": "[GetToday()]"}\' | goldcall parse --each'])
@click.option("--each", is_flag=True, help='Read {"format", "text"} rows, and print one JSON line for each.')
@click.option(
    "--format",
    "syntax",
    type=OneOf("react", "bracket", "json", "paper"),
    default="react",
    metavar="NAME",
    help="react (the default), bracket or json.",
)
def parse(each: bool, syntax: str) -> None:
    """Show what the parser reads in a model's text.

    The text is given on standard input.
    """
    from goldcall.agent import READERS

    text = decode_text(read_stream(sys.stdin.buffer, _INPUT), _INPUT)
    for line, row in parse_rows(text, _INPUT) if each else [(0, {"text": text})]:
        row = {key.strip().lower(): value for key, value in row.items()}
        name = str(row.get("format", syntax)).strip().lower()
        read = READERS.get("bracket" if name == "paper" else name)
        if read is None:
            cause = f"the format must be one of {', '.join(READERS)}, not {name[:40]}.{did_you_mean(name, READERS)}"
            raise FileError(_INPUT, cause, line)
        if not isinstance(row.get("text"), str):
            raise FileError(_INPUT, "the row needs text", line)
        say_json(_reading(read(row["text"])))


def _reading(turn: ToolCalls | AssistantMessage | ParseError) -> dict[str, Any]:
    if isinstance(turn, ToolCalls):
        return {"calls": [{"name": call.name, "arguments": call.arguments} for call in turn.calls]}
    return {"reply": True} if isinstance(turn, AssistantMessage) else {"malformed": True, "reason": turn.reason}
