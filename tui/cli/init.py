"""`goldcall init`."""

import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import click

from goldcall.dialogues import FileError, missing_extra_message

from ..quoting import quote_command
from .kinds import Command
from .output import say, warn

_EXAMPLE = Path(__file__).parent / "example"
_CONFIG = """\
# Options for every goldcall command that is run in this folder. The keys are the flags' names.
apis = "{apis}"
suite = "dialogues"
# model = "openai/gpt-5.4-mini"
"""
_NEXT = """
Next:{cd}
  goldcall --batch --model gold{live}
      checks the dialogues against the tools; it should score 100%
  goldcall
      steps through them; type a request to chat, and /save keeps the chat as a dialogue"""


@click.command(cls=Command, examples=["goldcall init rooms", "goldcall init rooms --mcp"])
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--mcp", is_flag=True, help="Write the tools as an MCP server, not as Python functions.")
def init(folder: Path, mcp: bool) -> None:
    """Write a working example of your own tools and dialogues. It overwrites nothing."""
    tools = "server.py" if mcp else "tools.py"
    dialogues = _example("rooms.yaml")
    files = {
        "goldcall.toml": _CONFIG.format(apis=f"mcp:{tools}" if mcp else tools),
        tools: _example(tools),
        # Functions are run for their gold results. A server is not, so those are written down.
        "dialogues/rooms.yaml": dialogues if mcp else re.sub(r" +result: .*\n", "", dialogues),
    }
    if taken := next((name for name in files if os.path.lexists(folder / name)), None):
        raise FileError(folder / taken, "this exists already, so nothing was written; name a new folder")
    _write({folder / name: text for name, text in files.items()})
    say(f"Wrote {', '.join(str(folder / name) for name in files)}.")
    there = "" if folder.resolve() == Path.cwd() else f"\n  cd {quote_command(str(folder))}"
    say(_NEXT.format(cd=there, live=" --allow-live" * mcp))
    if mcp and not find_spec("mcp"):
        warn(missing_extra_message("The server", "mcp"))


def _example(name: str) -> str:
    return (_EXAMPLE / name).read_text(encoding="utf-8")


def _write(files: dict[Path, str]) -> None:
    """All or none, so that the same command can be given again."""
    written = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text)
    except OSError as error:
        for path in written:
            with suppress(OSError):
                path.unlink()
        raise FileError(error.filename or path, f"cannot write: {error.strerror}") from None
