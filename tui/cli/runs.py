"""`goldcall runs` and `goldcall show`."""

from pathlib import Path
from typing import Any

import click

from goldcall.dialogues import UserError

from .completion import RUNS
from .kinds import Command, Option
from .options import (
    JSON,
    STORED,
)
from .output import say, say_json, say_table, warn
from .summary import columns

_UNKNOWN = "incomplete?"


@click.command(cls=Command, params=[JSON], examples=["goldcall runs", "goldcall runs --json"])
def runs(as_json: bool) -> None:
    """List the stored runs."""
    from goldcall.store import damaged_catalogues, list_runs

    rows = list_runs(lambda error: warn(f"Warning: {error}"))
    for each in damaged_catalogues():
        warn(f"Warning: {each}")
    if as_json:
        say_json(rows)
    elif rows:
        cells = [_cells(row) for row in rows]
        _say_runs(cells)
        if any(each[-1] == _UNKNOWN for each in cells):
            say(f"\n{_UNKNOWN} means that no score is on record; `goldcall show RUN` works it out.")
    else:
        say("No runs yet. `goldcall --batch` makes one.")


def _say_runs(rows: list[list[str]]) -> None:
    """A line for each run if that fits, and otherwise two. Nothing is cut, since names get copied from here."""
    from rich.cells import cell_len

    headings = ["run", "created", "suite", "model", "format", "mode", "score"]
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) <= columns():
        say_table(headings, rows)
        return
    for name, created, *settings, outcome in rows:
        say(f"{name}{' ' * (min(widths[0], 44) - cell_len(name))}  {created}  {outcome}")
        say(f"  {' · '.join(settings)}")


def _cells(row: dict[str, Any]) -> list[str]:
    from goldcall.reports.display import format_value, model_label, suite_label

    settings, summary = row["settings"], row["summary"]
    model = model_label(settings["model"], settings["model"] == "gold", bool(settings.get("constrain")))
    # A killed run has no summary, and neither has one whose catalogue entry was rebuilt from its journal.
    outcome = "stepped by hand" if row["kind"] == "session" else "incomplete" if summary else _UNKNOWN
    if summary and summary["complete"]:
        metric = summary.get("metric", "accuracy")
        own = [each for each in summary["scores"] if each["metric"] == metric]
        own = [each for each in own if each["group"] == "all"][:1] or own
        outcome = format_value(metric, own[0]["value"]) if len(own) == 1 else "by group"
        outcome += f" {metric}" * (metric != "accuracy")
        outcome += f" on {own[0]['group']}" if len(own) == 1 and own[0]["group"] != "all" else ""
        outcome += f", judged by {summary.get('judge')}" * bool(summary.get("judge"))
    mode = " ".join(str(settings[key]) for key in ("mode", "strategy", "tries") if settings.get(key))
    suite, format = (Path(settings[key]).name for key in ("suite", "format"))
    suite = suite_label(suite, (summary or {}).get("material", ""))
    return [row["run"], row["created"][:16].replace("T", " "), suite, model, format, mode, outcome]


@click.command(
    cls=Command,
    params=[
        click.Argument(["run"], shell_complete=RUNS),
        Option(
            "--step",
            metavar="DIALOGUE#N",
            help="A step's request, raw reply, gold and verdict. N counts from 1; add @2 for the second repeat. "
            "Without #N, a dialogue's steps.",
        ),
        Option("--error", metavar="CLASS", help="List the wrong steps of this class, or `unanswered`."),
        Option("--api", metavar="NAME", help="List the wrong steps of this API."),
        Option("--all", "everything", is_flag=True, help="Every API and example, not only the worst."),
        *STORED,
        JSON,
    ],
    examples=["goldcall show qwen-react", "goldcall show qwen-react --step AddAlarm-level-1-1#1"],
)
def show(
    run: str,
    step: str | None,
    error: str | None,
    api: str | None,
    everything: bool,
    rules: str | None,
    data: str | None,
    as_json: bool,
) -> None:
    """Score a stored run, and say what went wrong. It is scored from its raw replies, at no request."""
    from goldcall.reports.judged import open_judged
    from goldcall.reports.report import Report

    from . import explain

    if step is not None and (error or api):
        raise UserError("--step opens one step, and --error and --api list many. Use one or the other.")
    judged = open_judged(run, rules, data)
    if step is not None:
        explain.say_step(judged, step, as_json)
    elif error or api:
        explain.say_failures(Report(judged), error, api, as_json)
    elif as_json:
        say_json(Report(judged).to_json())
    else:
        explain.say_report(Report(judged), everything, data)
