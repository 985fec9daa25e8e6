"""`goldcall export`."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import click

from goldcall.dialogues import UserError

from .completion import FILES, RUNS
from .kinds import POSITIVE, Command, OneOf, Option
from .options import STORED
from .output import say_bytes, warn

_BY_EXTENSION = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".csv": "csv",
    ".json": "json",
    ".xml": "junit",
    ".html": "html",
    ".htm": "html",
    ".jsonl": "predictions",
}


@click.command(
    cls=Command,
    params=[
        click.Argument(["run"], shell_complete=RUNS),
        Option(
            "--to",
            "--format",
            "to",
            type=OneOf(*dict.fromkeys(_BY_EXTENSION.values()), "md", "converted"),
            metavar="FORMAT",
            help="markdown, csv, json, junit, html, predictions (for API-Bank's own evaluator) or converted "
            "(StableToolBench's). Default: by the extension of --out, or else markdown.",
        ),
        Option(
            "--out",
            "-o",
            metavar="PATH",
            shell_complete=FILES,
            help="Default: standard output. For predictions, a folder or one .jsonl file.",
        ),
        Option("--repeat", type=POSITIVE, metavar="N", help="The repeat whose predictions to write; default 1."),
        *STORED,
        Option("--json", "as_json", is_flag=True, help="The same as --to json."),
    ],
    examples=[
        "goldcall export qwen-react --out report.html",
        "goldcall export qwen-react --to csv > steps.csv",
        "goldcall export qwen-paper --to predictions --out predictions/",
    ],
)
def export(
    run: str, to: str | None, out: str | None, repeat: int | None, rules: str | None, data: str | None, as_json: bool
) -> None:
    """Write a stored run as a report, a table or predictions."""
    from goldcall.reports.export import EXPORTERS
    from goldcall.reports.judged import open_judged
    from goldcall.reports.report import Report

    path = None if out in (None, "-", "/dev/stdout") else Path(out or ".")
    format = _format(to, as_json, path)
    if format in ("predictions", "converted"):
        if rules:
            raise UserError("Prediction files hold answers, not verdicts. Give --rules to `goldcall score`.")
        _export_answers(run, data, repeat, path, format)
    elif repeat:
        raise UserError("--repeat is for --to predictions or converted; the other formats hold every repeat.")
    else:
        judged = open_judged(run, rules, data)
        _write(path, EXPORTERS[format](Report(judged)))
        if format == "csv" and judged.run.note:  # the other formats carry it
            warn(judged.run.note)


def _format(to: str | None, as_json: bool, path: Path | None) -> str:
    if as_json and to not in (None, "json"):
        raise UserError(f"--json and --to {to} ask for different formats.")
    if to or as_json:
        return "markdown" if to == "md" else to or "json"
    if path is None:
        return "markdown"
    if path.suffix.lower() not in _BY_EXTENSION:
        raise UserError(f"The name {path} does not tell the format. Add --to, or end it in {', '.join(_BY_EXTENSION)}.")
    return _BY_EXTENSION[path.suffix.lower()]


def _export_answers(run: str, data: str | None, repeat: int | None, path: Path | None, format: str) -> None:
    from goldcall.reports.export import write_folder
    from goldcall.reports.judged import open_judged
    from goldcall.suites.api_bank.prediction_files import PredictionFiles
    from goldcall.suites.stabletoolbench.converted import ConvertedFiles

    stored = open_judged(run, data=data).run
    converted = format == "converted" or stored.suite.name == "stabletoolbench"
    predictions = ConvertedFiles(stored, repeat) if converted else PredictionFiles(stored, repeat)
    files = predictions.files()
    if path and path.suffix.lower() not in (".jsonl", ".json"):
        write_folder(path, files)
        warn(f"Wrote {', '.join(files)} in {path}.")
    elif converted and len(files) > 1:
        raise UserError(f"{run} has {len(files)} groups, and each is a file of its own. Give --out a folder.")
    else:
        _write(path, chain.from_iterable(files.values()))
    for line in predictions.warnings():
        warn(f"Note: {line}")


def _write(path: Path | None, pieces: Iterable[str]) -> None:
    from goldcall.reports.export import write_files

    if path:
        write_files({path: pieces})
        warn(f"Wrote {path}.")
    else:
        say_bytes(piece.encode() for piece in pieces)
