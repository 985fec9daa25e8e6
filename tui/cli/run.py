"""`goldcall` with no subcommand: the TUI, the line shell, or with `--batch` a headless run, grid or dry run."""

import gc
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click
import msgspec
from click.core import ParameterSource
from click.exceptions import Exit

from goldcall.dialogues import Progress, UserError
from goldcall.settings import RunOptions, Settings

from ..quoting import quote_command
from .console import diverting_prints, echo, echo_json, echo_summary, echo_table, warn, warn_of_damaged_catalogues
from .jobs import (
    BELOW_THRESHOLD,
    INTERRUPTED,
    JobWatcher,
    catch_interrupts,
    describe_batch_status,
    describe_incomplete,
    describe_resume,
    show_model_loading,
)

if TYPE_CHECKING:
    from goldcall.runs.batch import Batch
    from goldcall.runs.estimate import Estimate
    from goldcall.runs.grid import Grid
    from goldcall.scoring.stats import Score
    from goldcall.scoring.summary import Summary

    from ..session.session import Session

GRID_OPTIONS = ("model", "format")
"""With --batch these may be repeated, and each combination is a run."""


def _choose_agent_or_model(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """goldcall.toml may describe both an agent and a model. The one that the command line names is tested."""
    if not options["agent"]:
        return options
    from goldcall.own_agent import list_model_options

    def is_configured(name: str) -> bool:
        return click.get_current_context().get_parameter_source(name) == ParameterSource.DEFAULT_MAP

    if options["open"] or (is_configured("agent") and options["model"] and not is_configured("model")):
        return {**options, "agent": None}
    unused = filter(is_configured, [*list_model_options(options), "mode"])
    return {**options, **{name: () if name in GRID_OPTIONS else None for name in unused}}


def _read_settings(options: Mapping[str, Any]) -> Settings:
    """The settings, with the first of the models and the first of the formats."""
    from goldcall.agent import RECORDING
    from goldcall.selection import limit_to_recording

    if options["agent"]:
        from goldcall.own_agent import refuse_model_options, with_agent

        refuse_model_options(options)
        return with_agent(Settings.from_options({**options, **dict.fromkeys(GRID_OPTIONS)}))
    if options["api_base"] and not options["model"]:
        raise UserError("--api-base needs --model: the name that the server gives its model.")
    settings = Settings.from_options({**options, **{name: next(iter(options[name]), None) for name in GRID_OPTIONS}})
    return limit_to_recording(settings) if RECORDING in options["model"] else settings


# The TUI and the line shell


def run_shell(options: Mapping[str, Any]) -> None:
    gc.set_threshold(400_000)  # starting makes many objects and frees few, so the default only delays the first frame
    from goldcall.agent import usable_models
    from goldcall.runs.header import read_run_header
    from goldcall.selection import open_suite

    from ..session.session import Session
    from ..welcome import empty_suite

    options = _choose_agent_or_model(options)
    settings = _read_settings(options)
    settings = settings.replace(mode=options["mode"] or ("teacher" if settings.format == "paper" else "free"))
    if options["open"]:  # the stored run brings its own settings, and --data is for its suite
        server = {"model": settings.model, "api_base": settings.api_base} if settings.headers else {}
        settings = Settings(mode="free", headers=settings.headers).replace(**server)
    at_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    needs_model = not (options["model"] or options["agent"] or options["open"])
    # Any other suite is opened first, so that a mistake in it is a usage error.
    welcome_opens_suite = needs_model and not options["plain"] and settings == Settings(mode="free")
    suite = empty_suite(settings) if welcome_opens_suite else open_suite(settings)
    suite.prepare()
    first_commands = []
    if options["open"]:
        read_run_header(options["open"])  # so that a wrong name is a usage error, not a message in an open shell
        first_commands = [f"/runs {options['open']}"]
    elif needs_model and options["plain"] and at_terminal:
        from ..welcome import welcome_line_shell

        settings, first_commands = welcome_line_shell(settings, suite)
    elif needs_model and options["plain"]:  # a script's lines are commands, so it cannot be asked
        _announce_download(settings.model)
        first_commands = ["/model"] if usable_models() else []
    session = Session(settings, suite)
    session.data = options["data"]
    if options["plain"]:
        _run_line_shell(session, first_commands)
    elif at_terminal:
        _run_tui(session, first_commands, welcome=needs_model)
    else:
        raise UserError("The TUI needs a terminal. --plain reads commands from a pipe, and --batch runs headless.")


def _announce_download(model: str) -> None:
    from ..welcome import describe_download

    if notice := describe_download(model):
        warn(notice)


def _run_line_shell(session: "Session", first_commands: list[str]) -> None:
    import asyncio

    from ..shell import LineShell

    shell = LineShell(session)
    asyncio.run(shell.run(first_commands))
    warn_of_damaged_catalogues()
    if sys.stdin.isatty():
        _say_how_to_return(session)
    if shell.terminated:
        raise Exit(INTERRUPTED)


def _run_tui(session: "Session", first_commands: list[str], welcome: bool) -> None:
    import asyncio

    from ..app.app import GoldcallApp

    app = GoldcallApp(session, first_commands, welcome)

    async def run_app() -> None:
        # A signal's default action would leave the terminal in raw mode, and live calls not rolled back.
        with catch_interrupts(lambda: app.exit(return_code=INTERRUPTED), lambda: "Stopped without tidying up."):
            await app.run_async()

    asyncio.run(run_app())
    warn_of_damaged_catalogues()
    if session.rollback_report:
        warn(session.rollback_report)
    _say_how_to_return(session)
    if app.return_code:
        raise Exit(app.return_code)


def _say_how_to_return(session: "Session") -> None:
    from goldcall.store import run_names

    from ..session.runs import remember_position

    if session.writer.name in run_names():
        remember_position(session)
        warn(f"To come back to this session: {quote_command('goldcall', '--open', session.writer.name)}")


# --batch


def run_batch(options: Mapping[str, Any]) -> None:
    from goldcall.agent import RECORDING, usable_models
    from goldcall.runs.grid import Grid
    from goldcall.runs.header import new_run_name
    from goldcall.selection import default_mode

    options = _choose_agent_or_model(options)
    settings, needs_model = _read_settings(options), not (options["model"] or options["agent"])
    if needs_model and (available := usable_models()):  # never pick a paid model for the user
        raise UserError(f"Choose a --model. Your keys allow {', '.join(available)}; local and gold need none.")
    usual_mode = "free" if options["agent"] or RECORDING in options["model"] else default_mode(settings)
    settings = settings.replace(mode=options["mode"] or usual_mode)
    models, formats = options["model"] or [settings.model], options["format"] or [settings.format]
    name = options["run"] or new_run_name(settings.suite, "" if len(models) * len(formats) > 1 else settings.model)
    grid = Grid(name, settings, models, formats, RunOptions.from_options(options))
    if options["metric"] is not None:
        grid.check_metric(options["metric"])
    if options["dry_run"]:
        _dry_run(grid, options["as_json"])
        return
    if needs_model:
        _announce_download(settings.model)
    _GridJob(grid, options).run()


class _GridJob:
    """Runs a grid's batches in turn, and prints their scores. A single run is a grid of one."""

    def __init__(self, grid: "Grid", options: Mapping[str, Any]) -> None:
        self._grid, self._options = grid, options
        self._several = len(grid.cells) > 1
        self._watcher = JobWatcher(stop=self._stop, closing_note=self._describe_resume)
        self._batch: Batch | None = None
        self._saved_by_earlier_batches = 0
        self._name_is_known = bool(options["run"])
        self._incomplete: list[str] = []

    def run(self) -> None:
        if self._several:
            self._grid.check()
        self._warn_of_idle_options()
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
        if (threshold := self._options["fail_under"]) is not None:
            metric = self._options["metric"]
            failures = [failure for summary in summaries for failure in summary.below(threshold, metric)]
            for failure in failures:
                warn(f"The {failure}: below --fail-under {threshold}.")
            if failures:
                raise Exit(BELOW_THRESHOLD)

    def _warn_of_idle_options(self) -> None:
        from goldcall.runs.totals import SAME_REPEATS

        options = self._options
        if (
            (options["repeats"] or 1) > 1
            and not options["agent"]
            and _read_settings(options).sampling["temperature"] == 0
        ):
            warn(SAME_REPEATS)
        if options["metric"] and options["fail_under"] is None:
            warn("--metric chooses what --fail-under tests, so without that it does nothing.")
        if options["scheduler"] and "gold" in options["model"]:
            warn("gold sends no requests, so it runs here and not on the cluster.")

    async def _run_all(self, show: Progress) -> list["Summary"]:
        import asyncio

        summaries = []
        for batch in self._grid.batches():
            self._saved_by_earlier_batches, self._batch = self._saved, batch
            try:
                summaries.append(summary := await self._run_one(batch, show))
            finally:
                for call in batch.live_calls.remaining:
                    warn(f"Not rolled back: {call}")
            if not summary.complete:
                what = f"{summary.steps.errored} of the {summary.steps.total} steps of {batch.name} have no answer"
                last_error = batch.errors[-1].error if batch.errors else None
                self._incomplete.append(describe_incomplete(what, batch.client.stop_reason, last_error))
            await asyncio.sleep(0)  # lets a pending Ctrl-C be handled before the next batch starts
            if self._watcher.interrupted:
                break
        return summaries

    async def _run_one(self, batch: "Batch", show: Progress) -> "Summary":
        label = f"{batch.settings.model} · {batch.settings.format}: " if self._several else ""

        def show_status() -> None:
            if not self._name_is_known and batch.new_steps:  # said now, because a killed process cannot say it later
                self._name_is_known = True
                warn(f"If this is cut short, resume it with --run {quote_command(self._grid.name)}")
            show(label + describe_batch_status(batch), *batch.state.progress)

        try:
            return await batch.run(show_status, show_model_loading(show))
        except UserError:
            if not batch.new_steps:
                raise
        # Replies had arrived, so the command was valid: the disk filled up or the quota ran out. Report what there is.
        return batch.state.summary(batch.name)

    def _stop(self, grace: float) -> None:
        if self._batch:
            self._batch.client.stop(grace)

    @property
    def _saved(self) -> int:
        return self._saved_by_earlier_batches + (self._batch.state.totals.steps if self._batch else 0)

    def _describe_resume(self) -> str:
        arguments = sys.argv[1:] if self._options["run"] else [*sys.argv[1:], "--run", self._grid.name]
        return describe_resume(self._saved, arguments, self._options)


def _echo_grid(name: str, summaries: Sequence["Summary"], as_json: bool) -> None:
    from goldcall.reports.display import ALL_REUSED, MODE_LABELS, describe_uncertain, grid_table, summary_notes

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


def _headline_scores(summary: "Summary") -> dict[str, "Score"]:
    """The headline metric's scores, by group."""
    scores = (score for score in summary.scores if score.metric == summary.metric and score.rules != "original")
    return {score.group: score for score in scores}


def _grid_row(
    summary: "Summary", with_dialogues: bool, groups: Sequence[str], pass_metrics: Sequence[str]
) -> list[str]:
    from goldcall.reports.display import format_cost, format_interval, model_label

    def percent(score: "Score | None") -> str:
        return "none" if score is None or score.value is None else f"{score.value:.2%}"

    by_group = _headline_scores(summary)
    overall = {score.metric: score for score in summary.scores if score.group == "all"}
    return [
        model_label(summary.model, summary.scripted, constrained=False),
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


def _dry_run(grid: "Grid", as_json: bool) -> None:
    import asyncio

    from goldcall.runs.estimate import estimate_cost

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


def _add_estimates(estimates: Sequence["Estimate"]) -> dict[str, float | None]:
    """A total is unknown if any of its terms is."""
    total: dict[str, float | None] = {}
    for key in ("requests", "stored", "cached", "input_tokens", "output_tokens", "cost"):
        values = [getattr(estimate, key) for estimate in estimates]
        total[key] = None if None in values else round(sum(values), 6)
    return total


def _estimate_cells(total: Mapping[str, float | None]) -> list[str]:
    from goldcall.reports.display import format_cost

    *counts, cost = total.values()
    return [*(f"{count:,}" for count in counts), format_cost(cost)]
