"""The commands for getting dialogues: `data fetch`, `data check`, `data schema` and `init`."""

import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldcall.dialogues import (
    SCHEMA,
    FileError,
    changed_files,
    download_dataset,
    missing_extra_message,
    read_manifest,
    read_text,
)
from goldcall.settings import Settings
from goldcall.suites import downloads

from ..quoting import quote_command
from .console import echo, echo_json, warn
from .jobs import BAD_INPUT, progress_bar
from .options import COMPLETERS, JSON, PATH, Command, Flag, Group, OneOf, run_flag

if TYPE_CHECKING:
    from goldcall.suites.custom.check import CheckReport

_EXAMPLE_FOLDER = Path(__file__).parent / "example"
_EXAMPLE_CONFIG = """\
# Options for every goldcall command that is run in this folder. The keys are the flags' names.
apis = "{apis}"
suite = "dialogues"
# model = "openai/gpt-5.4-mini"
"""
_NEXT_STEPS = """
Next:{cd}
  goldcall --batch --model gold{live}
      checks the dialogues against the tools; it should score 100%
  goldcall
      steps through them; type a request to chat, and /save keeps the chat as a dialogue"""


@click.group(cls=Group, examples=["goldcall data fetch api-bank", "goldcall data check dialogues.yaml"])
def data() -> None:
    """Fetch public benchmarks' files, and check your own."""


@data.command(
    "fetch",
    params=[
        click.Argument(["name"], type=OneOf(*downloads())),
        Flag("--out", type=PATH, metavar="DIR", help="Default: under GOLDCALL_HOME."),
        Flag("--mirror", envvar="GOLDCALL_MIRROR", metavar="URL", help="A server that holds the same files."),
    ],
    examples=["goldcall data fetch api-bank"],
)
def fetch_command(name: str, out: Path | None, mirror: str | None) -> None:
    """Download a benchmark's pinned files and verify their checksums. Run it again to resume or to repair."""
    from goldcall.store import data_folder

    benchmark = downloads()[name]
    assert benchmark.manifest
    manifest = read_manifest(benchmark.manifest)
    with progress_bar() as show:
        folder = download_dataset(name, manifest, out or data_folder(name), show, mirror, benchmark.recipes)
    if changed := changed_files(manifest, folder):
        warn(f"Warning: built from upstream's files, {', '.join(changed)} did not match the pinned checksum.")
    echo(str(folder))


@data.command("schema", examples=["goldcall data schema > dialogues.schema.json"])
def schema_command() -> None:
    """Print the JSON Schema of goldcall's own dialogue format."""
    echo(read_text(SCHEMA).rstrip())


@data.command(
    "check",
    params=[
        click.Argument(["suite"], metavar="PATH", shell_complete=COMPLETERS["file"]),
        run_flag("apis"),
        run_flag("data", help="A benchmark's files, for dialogues that use its tools."),
        JSON,
    ],
    examples=["goldcall data check dialogues.yaml --apis tools.py", "goldcall data check chat-logs/"],
)
@click.pass_context
def check_command(ctx: click.Context, /, as_json: bool, **options: Any) -> None:
    """List every problem in a file or folder of dialogues.

    It runs the gold calls, but calls no live API. PATH defaults to the suite in goldcall.toml. The exit status is 2 if
    there is a problem; warnings leave it 0.
    """
    from goldcall.suites.custom.check import check_dialogues

    result = check_dialogues(Settings.from_options(options))
    if as_json:
        echo_json(_check_to_json(result))
    else:
        _echo_check(result)
    ctx.exit(BAD_INPUT if result.problems else 0)


def _check_to_json(result: "CheckReport") -> dict[str, Any]:
    def rows(errors: list[FileError]) -> list[dict[str, Any]]:
        return [{"file": str(error.path), "line": error.line, "cause": error.cause} for error in errors]

    return {
        "files": {str(path): format for path, format in result.formats.items()},
        "dialogues": result.dialogues,
        "calls_run": result.calls_run,
        "calls_not_made": result.calls_not_made,
        "no_calls": result.no_calls,
        "checked_replies": result.checked_replies,
        "problems": rows(result.problems),
        "warnings": rows(result.warnings),
    }


def _echo_check(result: "CheckReport") -> None:
    from goldcall.suites.custom.dataset import REPLIES_NOT_CHECKED

    for label, errors in (("Warning", result.warnings), ("Problem", result.problems)):
        for error in errors:
            echo(f"{label}: {error}")
    formats = "; ".join(dict.fromkeys(result.formats.values()))
    read = f"{_count(result.dialogues, 'dialogue')} from {_count(len(result.formats), 'file')}"
    parts = [f"Read {read} ({formats})." if formats else "Read no dialogues."]
    if result.calls_run or not result.calls_not_made:
        parts.append(f"Ran {_count(result.calls_run, 'gold call')}.")
    if result.calls_not_made:
        parts.append(
            f"Checked, but did not make, {_count(result.calls_not_made, 'gold call')} to live or described APIs."
        )
    echo(" ".join(parts))
    if result.dialogues and not result.checked_replies:
        echo(REPLIES_NOT_CHECKED)
    echo(f"{_count(len(result.problems), 'problem')}, {_count(len(result.warnings), 'warning')}.")


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


@click.command(cls=Command, examples=["goldcall init rooms", "goldcall init rooms --mcp"])
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--mcp", is_flag=True, help="Write the tools as an MCP server, not as Python functions.")
def init(folder: Path, mcp: bool) -> None:
    """Write a working example of your own tools and dialogues. It overwrites nothing."""
    tools = "server.py" if mcp else "tools.py"
    dialogues = (_EXAMPLE_FOLDER / "rooms.yaml").read_text(encoding="utf-8")
    if not mcp:  # Python functions are run to get the gold results, whereas a server's must be written down
        dialogues = re.sub(r" +result: .*\n", "", dialogues)
    files = {
        folder / "goldcall.toml": _EXAMPLE_CONFIG.format(apis=f"mcp:{tools}" if mcp else tools),
        folder / tools: (_EXAMPLE_FOLDER / tools).read_text(encoding="utf-8"),
        folder / "dialogues" / "rooms.yaml": dialogues,
    }
    if existing := next(filter(os.path.lexists, files), None):
        raise FileError(existing, "this exists already, so nothing was written; name a new folder")
    _create_files(files)
    echo(f"Wrote {', '.join(map(str, files))}.")
    cd = "" if folder.resolve() == Path.cwd() else f"\n  cd {quote_command(str(folder))}"
    echo(_NEXT_STEPS.format(cd=cd, live=" --allow-live" if mcp else ""))
    if mcp and not find_spec("mcp"):
        warn(missing_extra_message("The server", "mcp"))


def _create_files(files: dict[Path, str]) -> None:
    """Create all of the files or none, so that after a failure the same command can be run again."""
    created = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                created.append(path)
                file.write(text)
    except OSError as error:
        for leftover in created:
            with suppress(OSError):
                leftover.unlink()
        raise FileError(error.filename or path, f"cannot write: {error.strerror}") from None
