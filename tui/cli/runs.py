"""`goldcall runs` and `goldcall show`."""

from typing import Any

import click

from .options import json_option
from .output import say, say_json, say_table
from .summary import say_summary


@click.command(epilog="Example: goldcall runs --json")
@json_option
def runs(as_json: bool) -> None:
    """List the stored runs."""
    from goldcall.store import list_runs

    rows = list_runs()
    if as_json:
        say_json(rows)
    elif rows:
        say_table(["run", "created", "suite", "model", "format", "mode", "accuracy"], map(_cells, rows))
    else:
        say("No runs yet. `goldcall --batch` makes one.")


def _cells(row: dict[str, Any]) -> list[str]:
    settings, summary = row["settings"], row["summary"]
    model = "gold (scripted)" if settings["model"] == "gold" else settings["model"]
    outcome = "stepped by hand" if row["kind"] == "session" else "incomplete"
    if summary and summary["complete"]:
        value = next(s["value"] for s in summary["scores"] if (s["group"], s["metric"]) == ("all", "accuracy"))
        outcome = "none" if value is None else f"{value:.2%}"
    created = row["created"][:16].replace("T", " ")
    return [row["run"], created, settings["suite"], model, settings["format"], settings["mode"], outcome]


@click.command(epilog="Example: goldcall show qwen-react")
@click.argument("run")
@click.option("--data", metavar="DIR", help="The benchmark's files, if they have moved.")
@json_option
def show(run: str, data: str | None, as_json: bool) -> None:
    """Score a stored run from its raw replies. It costs no request."""
    from goldcall.batch.stored import stored_summary

    say_summary(stored_summary(run, data), as_json)
