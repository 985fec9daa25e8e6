"""`goldcall data`."""

from pathlib import Path

import click

from goldcall.dialogues import DATASETS, altered, fetch

from .output import progress_bar, say, warn


@click.group()
def data() -> None:
    """Public benchmarks' files."""


@data.command("fetch", epilog="Example: goldcall data fetch api-bank")
@click.argument("name", type=click.Choice(DATASETS))
@click.option("--to", type=click.Path(path_type=Path), metavar="DIR", help="Default: under GOLDCALL_HOME.")
@click.option("--mirror", envvar="GOLDCALL_MIRROR", metavar="URL", help="A server that holds the same files.")
def fetch_command(name: str, to: Path | None, mirror: str | None) -> None:
    """Download a benchmark's pinned files and check their sums. Run it again to carry on or to repair."""
    from goldcall.store import data_folder

    with progress_bar() as show:
        folder = fetch(name, to or data_folder(name), show, mirror)
    if changed := altered(name, folder):
        warn(f"Warning: made from upstream's files, {', '.join(changed)} came out otherwise than pinned.")
    say(str(folder))
