"""`goldcall --batch`: a headless run, a grid of them, or a dry run."""

import asyncio
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import msgspec
from click.exceptions import Exit

from goldcall.agent import RECORDING, usable_models
from goldcall.dialogues import Progress, UserError
from goldcall.reports.display import (
    ALL_REUSED,
    MODE_LABELS,
    describe_uncertain,
    format_cost,
    format_interval,
    grid_table,
    model_label,
    summary_notes,
)
from goldcall.runs.batch import Batch
from goldcall.runs.estimate import Estimate, estimate_cost
from goldcall.runs.grid import Grid
from goldcall.runs.header import new_run_name
from goldcall.runs.totals import SAME_REPEATS, has_same_repeats
from goldcall.scoring.stats import Score
from goldcall.scoring.summary import Summary
from goldcall.selection import default_mode
from goldcall.settings import RunOptions, Settings

from ..quoting import quote_command
from .console import diverting_prints, echo, echo_json, echo_summary, echo_table, warn
from .jobs import (
    BELOW_THRESHOLD,
    JobWatcher,
    describe_batch_status,
    describe_incomplete,
    describe_resume,
    show_model_loading,
)


def run_batch(settings: Settings, options: Mapping[str, Any]) -> None:
    needs_model = not (options["model"] or options["agent"])
    if needs_model and (available := usable_models()):  # never pick a paid model for the user
        raise UserError(f"Choose a --model. Your keys allow {', '.join(available)}; local and gold need none.")
    models, formats = options["model"] or [settings.model], options["format"] or [settings.format]
    settings = settings.replace(mode=options["mode"] or ("free" if RECORDING in models else default_mode(settings)))
    name = options["run"] or new_run_name(settings.suite, "" if len(models) * len(formats) > 1 else settings.model)
    grid = Grid(name, settings, models, formats, RunOptions.from_options(options))
    if options["metric"] is not None:
        grid.check_metric(options["metric"])
    if options["dry_run"]:
        _dry_run(grid, options["as_json"])
        return
    if needs_model:
        from ..welcome import announce_download  # late, because it loads rich

        announce_download(settings.model)
    if has_same_repeats(settings):
        warn(SAME_REPEATS)
    if options["metric"] and options["fail_under"] is None:
        warn("--metric chooses what --fail-under tests, so without that it does nothing.")
    if options["scheduler"] and "gold" in models:
        warn("gold sends no requests, so it runs here and not on the cluster.")
    summaries = _GridJob(grid, options).run()
    if (threshold := options["fail_under"]) is not None:
        _require_score(summaries, threshold, options["metric"])


def _require_score(summaries: Sequence[Summary], threshold: float, metric: str | None) -> None:
    if failures := [failure for summary in summaries for failure in summary.below(threshold, metric)]:
        warn("\n".join(f"The {failure}: below --fail-under {threshold}." for failure in failures))
        raise Exit(BELOW_THRESHOLD)


class _GridJob:
    """Runs a grid's batches in turn, and prints their scores. A single run is a grid of one."""

    def __init__(self, grid: Grid, options: Mapping[str, Any]) -> None:
        self._grid, self._options = grid, options
        self._several = len(grid.cells) > 1
        self._watcher = JobWatcher(stop=self._stop, closing_note=self._describe_resume)
        self._batch: Batch | None = None
        self._saved_by_earlier_batches = 0
        self._name_is_known = bool(options["run"])
        self._incomplete: list[str] = []

    def run(self) -> list[Summary]:
        """It exits unless every run is complete."""
        if self._several:
            self._grid.check()
        try:
            with diverting_prints() if self._options["agent"] else nullcontext():
                summaries = self._watcher.run(self._run_all)
        except UserError as error:
            raise UserError(f"{error}\n{self._describe_resume()}" if self._saved else error) from None
        if self._several:
            _echo_grid(self._grid.name, summaries, self._options["as_json"])
        else:
            hint = f"Every score: {quote_command('goldcall', 'show', self._grid.name, '--all')}" if self._saved else ""
            echo_summary(summaries[0], self._options["as_json"], self._options["show_all"], hint=hint)
        if self._incomplete:
            self._watcher.exit_incomplete(*self._incomplete)
        return summaries

    async def _run_all(self, show: Progress) -> list[Summary]:
        summaries = []
        for batch in self._grid.batches():
            self._saved_by_earlier_batches, self._batch = self._saved, batch
            summaries.append(await self._run_one(batch, show))
            await asyncio.sleep(0)  # lets a pending Ctrl-C be handled before the next batch starts
            if self._watcher.interrupted:
                break
        return summaries

    async def _run_one(self, batch: Batch, show: Progress) -> Summary:
        label = f"{batch.settings.model} · {batch.settings.format}: " if self._several else ""

        def show_status() -> None:
            if not self._name_is_known and batch.new_steps:  # said now, because a killed process cannot say it later
                self._name_is_known = True
                warn(f"If this is cut short, resume it with --run {quote_command(self._grid.name)}")
            show(label + describe_batch_status(batch), *batch.state.progress)

        try:
            summary = await batch.run(show_status, show_model_loading(show))
        except UserError as error:
            if not batch.new_steps:
                raise
            # Replies had arrived, so the command was valid: the disk is full or the quota spent. Report what there is.
            batch.client.stop(reason=str(error))
            if (summary := batch.state.summary(batch.name)).complete:  # as when --record cannot be written
                self._incomplete.append(f"Error: {error}")
        finally:
            for call in batch.live_calls.remaining:
                warn(f"Not rolled back: {call}")
        if not summary.complete:
            what = f"{summary.steps.errored} of the {summary.steps.total} steps of {batch.name} have no answer"
            last_error = batch.errors[-1].error if batch.errors else None
            self._incomplete.append(describe_incomplete(what, batch.client.stop_reason, last_error))
        return summary

    def _stop(self, grace: float) -> None:
        if self._batch:
            self._batch.client.stop(grace)

    @property
    def _saved(self) -> int:
        return self._saved_by_earlier_batches + (self._batch.state.totals.steps if self._batch else 0)

    def _describe_resume(self) -> str:
        arguments = sys.argv[1:] if self._options["run"] else [*sys.argv[1:], "--run", self._grid.name]
        return describe_resume(self._saved, arguments, self._options)


def _echo_grid(name: str, summaries: Sequence[Summary], as_json: bool) -> None:
    if as_json:
        complete = all(summary.complete for summary in summaries)
        echo_json({"grid": name, "complete": complete, "runs": [summary.to_json() for summary in summaries]})
        return
    first = summaries[0]
    echo(f"{first.suite} · {MODE_LABELS[first.mode]}\n")
    if reused := [str(summary.run) for summary in summaries if summary.all_reused]:
        echo(f"{', '.join(reused)}: {ALL_REUSED}\n")
    if "all" in _headline_scores(first):
        groups = [group for group in _headline_scores(first) if group != "all"]
        pass_metrics = [f"pass@{first.repeats}", f"pass^{first.repeats}"] if first.repeats > 1 else []
        leading = ["dialogues passed"] if any(summary.dialogues_passed for summary in summaries) else []
        figures = [*leading, *groups, first.metric, "95% interval", "n", *pass_metrics, "no answer", "cost"]
        rows = (_grid_row(summary, bool(leading), groups, pass_metrics) for summary in summaries)
        echo_table(["model", "format", *figures, "run"], rows, right=figures)
    else:
        echo(grid_table(summaries).to_text())
    echo()
    for summary in summaries:
        if summary.uncertain.count:
            echo(f"{summary.run}: {describe_uncertain(summary)}")
    for note in dict.fromkeys(note for summary in summaries for note in summary_notes(summary)):
        runs = [str(summary.run) for summary in summaries if note in summary.notes]
        echo(note if len(runs) == len(summaries) else f"{', '.join(runs)}: {note}")
    echo("`goldcall show RUN --all` gives all of a run's scores, and `goldcall compare RUN RUN` tests a difference.")


def _headline_scores(summary: Summary) -> dict[str, Score]:
    """The headline metric's scores, by group."""
    scores = (score for score in summary.scores if score.metric == summary.metric and score.rules != "original")
    return {score.group: score for score in scores}


def _grid_row(summary: Summary, with_dialogues: bool, groups: Sequence[str], pass_metrics: Sequence[str]) -> list[str]:
    def percent(score: Score | None) -> str:
        return "none" if score is None or score.value is None else f"{score.value:.2%}"

    by_group = _headline_scores(summary)
    overall = {score.metric: score for score in summary.scores if score.group == "all"}
    return [
        model_label(summary.model, summary.scripted, summary.constrained),
        summary.format,
        *([percent(summary.dialogues_passed)] if with_dialogues else []),
        *(percent(by_group.get(group)) for group in (*groups, "all")),
        format_interval(by_group["all"]),
        str(by_group["all"].n),
        *(percent(overall.get(metric)) for metric in pass_metrics),
        str(summary.steps.errored),
        format_cost(summary.usage.cost if summary.usage else None),
        str(summary.run),
    ]


# --dry-run


def _dry_run(grid: Grid, as_json: bool) -> None:
    estimates = [asyncio.run(estimate_cost(grid.batch(name))) for name in grid.cells]
    total, several = _add_estimates(estimates), len(estimates) > 1
    if as_json:
        runs = msgspec.to_builtins(estimates)
        echo_json({"dry_run": True, **total, "runs": runs} if several else runs[0])
        return
    rows = [[estimate.model, estimate.format, *_estimate_cells(_add_estimates([estimate]))] for estimate in estimates]
    if several:
        rows.append(["all", "", *_estimate_cells(total)])
    headings = ["model", "format", "requests", "stored", "cached", "tokens in", "tokens out", "cost"]
    echo_table(headings, rows, right=headings[2:])
    if estimates[0].at_least:
        echo("\nNothing was sent. A token is taken as 4 bytes.")
        echo(
            "This is a floor: it takes each query as answered at once, with no question for the user, "
            "no call to simulate and no comparison."
        )
    else:
        echo("\nNothing was sent. A token is taken as 4 bytes, and each reply as the gold one, with no reasoning.")
        if estimates[0].mode == "free":
            echo("Free-running, a model that makes mistakes takes more steps than gold does.")
    if total["cost"] is None:
        echo("For a cost, give --price IN,OUT (and --judge-price, for a judge) in US dollars for a million tokens.")


def _add_estimates(estimates: Sequence[Estimate]) -> dict[str, float | None]:
    """A total is unknown if any of its terms is."""
    total: dict[str, float | None] = {}
    for key in ("requests", "stored", "cached", "input_tokens", "output_tokens", "cost"):
        values = [getattr(estimate, key) for estimate in estimates]
        total[key] = None if None in values else round(sum(values), 6)
    return total


def _estimate_cells(total: Mapping[str, float | None]) -> list[str]:
    *counts, cost = total.values()
    return [*(f"{count:,}" for count in counts), format_cost(cost)]
