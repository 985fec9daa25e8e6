"""`goldcall data`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldcall.dialogues import DATASETS, SCHEMA, FileError, altered, fetch, read_text

from .completion import FILES
from .kinds import Group, OneOf, Option
from .options import (
    APIS,
    JSON,
    folder_option,
)
from .output import progress_bar, say, say_json, warn

if TYPE_CHECKING:
    from goldcall.checking import Checked


@click.group(cls=Group, examples=["goldcall data fetch api-bank", "goldcall data check dialogues.yaml"])
def data() -> None:
    """Fetch public benchmarks' files, and check your own."""


@data.command(
    "check",
    params=[
        click.Argument(["suite"], metavar="PATH", shell_complete=FILES),
        APIS,
        folder_option("--data", help="A benchmark's files, for dialogues that run in its world."),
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
    from goldcall.checking import check
    from goldcall.settings import Settings

    checked = check(Settings(**options))
    if as_json:
        say_json(_as_json(checked))
    else:
        _say_checked(checked)
    ctx.exit(2 if checked.problems else 0)


def _as_json(checked: "Checked") -> dict[str, Any]:
    def rows(errors: list[FileError]) -> list[dict[str, Any]]:
        return [{"file": str(each.path), "line": each.line, "cause": each.cause} for each in errors]

    return {
        "files": {str(path): format for path, format in checked.formats.items()},
        "dialogues": checked.dialogues,
        "calls_run": checked.run,
        "calls_not_made": checked.not_made,
        "no_calls": checked.no_calls,
        "problems": rows(checked.problems),
        "warnings": rows(checked.warnings),
    }


def _say_checked(checked: "Checked") -> None:
    for label, errors in (("Warning", checked.warnings), ("Problem", checked.problems)):
        for each in errors:
            say(f"{label}: {each}")
    formats = "; ".join(dict.fromkeys(checked.formats.values()))
    read = f"{_count(checked.dialogues, 'dialogue')} from {_count(len(checked.formats), 'file')}"
    parts = [f"Read {read} ({formats})." if formats else "Read no dialogues."]
    parts += [f"Ran {_count(checked.run, 'gold call')}."] * bool(checked.run or not checked.not_made)
    if checked.not_made:
        parts.append(f"Checked, but did not make, {_count(checked.not_made, 'gold call')} to live or described APIs.")
    say(" ".join(parts))
    say(f"{_count(len(checked.problems), 'problem')}, {_count(len(checked.warnings), 'warning')}.")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@data.command("schema", examples=["goldcall data schema > dialogues.schema.json"])
def schema_command() -> None:
    """Print the JSON Schema of goldcall's own dialogue format."""
    say(read_text(SCHEMA).rstrip())


@data.command(
    "fetch",
    params=[
        click.Argument(["name"], type=OneOf(*DATASETS)),
        folder_option("--out", type=click.Path(path_type=Path), help="Default: under GOLDCALL_HOME."),
        Option("--mirror", envvar="GOLDCALL_MIRROR", metavar="URL", help="A server that holds the same files."),
    ],
    examples=["goldcall data fetch api-bank"],
)
def fetch_command(name: str, out: Path | None, mirror: str | None) -> None:
    """Download a benchmark's pinned files and check their sums. Run it again to carry on or to repair."""
    from goldcall.store import data_folder

    with progress_bar() as show:
        folder = fetch(name, out or data_folder(name), show, mirror)
    if changed := altered(name, folder):
        warn(f"Warning: made from upstream's files, {', '.join(changed)} came out otherwise than pinned.")
    say(str(folder))
