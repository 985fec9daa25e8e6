"""The commands that read stored runs: `runs`, `show`, `compare`, `baseline` and `export`."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.exceptions import Exit

from goldcall.dialogues import UserError, redact_text
from goldcall.suites import benchmarks, export_formats

from .console import echo, echo_bytes, echo_json, warn, warn_of_damaged_catalogues
from .jobs import BELOW_THRESHOLD, INCOMPLETE
from .options import COMPLETERS, JSON, POSITIVE, RULES, Command, Flag, OneOf, run_flag

if TYPE_CHECKING:
    from goldcall.reports.compare import Comparison

_RUN = click.Argument(["run"], shell_complete=COMPLETERS["run"])
_RESCORING_FLAGS = [
    Flag("--rules", type=RULES, help="Score under these rules alone, for a benchmark that has both."),
    run_flag("data", help="The benchmark's files, if they have moved."),
]
_FORMAT_BY_EXTENSION = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".csv": "csv",
    ".json": "json",
    ".xml": "junit",
    ".html": "html",
    ".htm": "html",
    ".jsonl": "predictions",
}


@click.command(cls=Command, params=[JSON], examples=["goldcall runs", "goldcall runs --json"])
def runs(as_json: bool) -> None:
    """List the stored runs."""
    from goldcall.store import list_runs

    rows = list_runs(lambda error: warn(f"Warning: {error}"))
    warn_of_damaged_catalogues()
    if as_json:
        echo_json(rows)
    elif rows:
        from .report_text import echo_runs

        echo_runs(rows)
    else:
        echo("No runs yet. `goldcall --batch` makes one.")


@click.command(
    cls=Command,
    params=[
        _RUN,
        Flag(
            "--step",
            metavar="DIALOGUE#N",
            help="A step's request, raw reply, gold and verdict. N counts from 1; add @2 for the second repeat. "
            "Without #N, a dialogue's steps.",
        ),
        Flag("--error", metavar="CLASS", help="List the wrong steps of this class, or `unanswered`."),
        Flag("--api", metavar="NAME", help="List the wrong steps of this API."),
        Flag("--all", "show_all", is_flag=True, help="Every score, cause, error class and API."),
        *_RESCORING_FLAGS,
        JSON,
    ],
    examples=["goldcall show qwen-react", "goldcall show qwen-react --step AddAlarm-level-1-1#1"],
)
def show(
    run: str,
    step: str | None,
    error: str | None,
    api: str | None,
    show_all: bool,
    rules: str | None,
    data: str | None,
    as_json: bool,
) -> None:
    """Score a stored run, and say what went wrong. It is re-scored from its raw replies, with no request."""
    from goldcall.reports.report import Report
    from goldcall.reports.rules import open_run

    from .report_text import echo_failures, echo_report, echo_step

    if step is not None and (error or api):
        raise UserError("--step opens one step, and --error and --api list many. Use one or the other.")
    stored = open_run(run, rules, data)
    if step is not None:
        echo_step(stored, step, as_json)
    elif error or api:
        echo_failures(Report(stored), error, api, as_json)
    elif as_json:
        echo_json(Report(stored).to_json())
    else:
        echo_report(Report(stored), show_all, data)


@click.command(
    cls=Command,
    params=[
        click.Argument(["a"], metavar="RUN_A", shell_complete=COMPLETERS["run"]),
        click.Argument(["b"], metavar="RUN_B", shell_complete=COMPLETERS["run"]),
        Flag("--all", "show_all", is_flag=True, help="Every metric of every group, and every fixed or regressed step."),
        Flag(
            "--fail-on-regression",
            is_flag=True,
            help="Exit 1 if a dialogue that passed in A fails or is missing in B, and 3 if B is incomplete.",
        ),
        *_RESCORING_FLAGS,
        JSON,
    ],
    examples=["goldcall compare qwen-react qwen-json", "goldcall compare baseline.json ci --fail-on-regression"],
)
def compare(
    a: str, b: str, show_all: bool, fail_on_regression: bool, rules: str | None, data: str | None, as_json: bool
) -> None:
    """Test whether run B scores differently from run A.

    They are compared on the steps that both answered. A run is a name, the path of a journal, or a baseline file.
    """
    from goldcall.reports.baseline import open_run_or_baseline
    from goldcall.reports.compare import compare_runs

    from .report_text import echo_comparison

    comparison = compare_runs(open_run_or_baseline(a, rules, data), open_run_or_baseline(b, rules, data))
    if as_json:
        echo_json(comparison.to_json())
    else:
        echo_comparison(comparison, show_all)
    if fail_on_regression:
        _exit_on_regression(comparison)


def _exit_on_regression(comparison: "Comparison") -> None:
    from goldcall.reports.gate import check_gate

    gate = check_gate(comparison)
    for line in gate.warnings:
        warn(f"Warning: {line}")
    for line in filter(None, [*gate.failures, gate.incomplete]):
        warn(f"Failed: {line}")
    if gate.failures or gate.incomplete:
        raise Exit(BELOW_THRESHOLD if gate.failures else INCOMPLETE)
    warn(f"No regression: {comparison.a.passed} dialogues passed in A, and {comparison.b.passed} pass in B.")


@click.command(
    cls=Command,
    params=[
        _RUN,
        Flag("--out", "-o", metavar="FILE", required=True, help="The file to write. Its name ends in .json."),
        *_RESCORING_FLAGS,
    ],
    examples=[
        "goldcall baseline main --out baseline.json",
        "goldcall compare baseline.json ci --fail-on-regression",
    ],
)
def baseline(run: str, out: str, rules: str | None, data: str | None) -> None:
    """Write a run's results as a file to commit, for `compare`.

    It holds scores, settings, the prompt and the tools' descriptions, and no replies, paths or addresses.
    """
    from goldcall.reports.baseline import dump_baseline, make_baseline
    from goldcall.reports.rules import open_run

    if not out.lower().endswith(".json"):
        raise UserError(f"End the name {out} in .json, by which `compare` tells a baseline from a journal.")
    made = make_baseline(open_run(run, rules, data))
    if not made.run.complete:
        raise UserError(f"{run} is incomplete, so some dialogues would go unchecked. Resume it first.")
    _write_output(Path(out), [dump_baseline(made)])
    scored = sum(bool(dialogue.scored) for dialogue in made.dialogues.values())
    warn(f"It guards the {made.run.passed} of {scored} dialogues that pass.")


@click.command(
    cls=Command,
    params=[
        _RUN,
        Flag(
            "--to",
            "--format",
            "to",
            type=OneOf(*dict.fromkeys([*_FORMAT_BY_EXTENSION.values(), "md", *export_formats()])),
            metavar="FORMAT",
            help="markdown, csv, json, junit, html, or for a benchmark's own evaluator, predictions or converted. "
            "Default: by the extension of --out, or else markdown.",
        ),
        Flag(
            "--out", "-o", metavar="PATH", help="Default: standard output. For predictions, a folder or a .jsonl file."
        ),
        Flag("--repeat", type=POSITIVE, metavar="N", help="The repeat whose predictions to write; default 1."),
        *_RESCORING_FLAGS,
        Flag("--json", "as_json", is_flag=True, help="The same as --to json."),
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
    from goldcall.reports.report import Report
    from goldcall.reports.rules import open_run

    path = None if out in (None, "-", "/dev/stdout") else Path(out or ".")
    format = _choose_format(to, as_json, path)
    if format not in EXPORTERS:
        if rules:
            raise UserError("Prediction files hold answers, not verdicts. Give --rules to `goldcall score`.")
        _export_predictions(run, data, repeat, path, format)
    elif repeat:
        raise UserError("--repeat is for --to predictions or converted; the other formats hold every repeat.")
    else:
        stored = open_run(run, rules, data)
        _write_output(path, EXPORTERS[format](Report(stored)))
        if format == "csv" and stored.note:  # the other formats include the note
            warn(stored.note)


def _choose_format(to: str | None, as_json: bool, path: Path | None) -> str:
    if as_json and to not in (None, "json"):
        raise UserError(f"--json and --to {to} ask for different formats.")
    if as_json:
        return "json"
    if to:
        return "markdown" if to == "md" else to
    if path is None:
        return "markdown"
    if path.suffix.lower() not in _FORMAT_BY_EXTENSION:
        extensions = ", ".join(_FORMAT_BY_EXTENSION)
        raise UserError(f"The name {path} does not tell the format. Add --to, or end it in {extensions}.")
    return _FORMAT_BY_EXTENSION[path.suffix.lower()]


def _export_predictions(run: str, data: str | None, repeat: int | None, path: Path | None, format: str) -> None:
    from goldcall.reports.export import write_folder
    from goldcall.runs.stored import StoredRun

    stored = StoredRun.open_batch(run, data)
    exporters = {
        name: benchmark.export
        for name, benchmark in benchmarks().items()
        if benchmark.export and format in benchmark.export_formats
    }
    if stored.info.name not in exporters:
        raise UserError(f"--to {format} is only for {' and '.join(exporters)}, and {run} ran on {stored.info.name}.")
    exported = exporters[stored.info.name](stored, repeat)
    files = exported.files
    if path and path.suffix.lower() not in (".jsonl", ".json"):
        write_folder(path, files)
        warn(f"Wrote {', '.join(files)} in {path}.")
    elif not exported.joinable and len(files) > 1:
        raise UserError(f"{run} has {len(files)} groups, and each is a file of its own. Give --out a folder.")
    else:
        _write_output(path, chain.from_iterable(files.values()))
    for line in exported.warnings:
        warn(f"Note: {line}")


def _write_output(path: Path | None, chunks: Iterable[str]) -> None:
    from goldcall.reports.export import write_files

    if path:
        write_files({path: chunks})
        warn(f"Wrote {path}.")
    else:
        echo_bytes(redact_text(chunk).encode() for chunk in chunks)
