"""The Python API: `run`, `arun`, `score` and their `Result`."""

import asyncio
import json
import os
import threading
import warnings
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from goldcall.agent import RECORDING, FunctionRaised, ModelFunction, function_model_name, takes_tools
from goldcall.apis import identify_framework
from goldcall.dialogues import UserError, did_you_mean, printable
from goldcall.store import journal_path

from .options import Trait
from .own_agent import refuse_model_options, use_callers_loop, with_agent
from .reports.display import ALL_REUSED
from .reports.report import Report
from .reports.rules import open_run
from .reports.steps import unanswered_step
from .reports.summary_text import closing_lines, opening_paragraphs, read_causes
from .runs.batch import Batch
from .runs.header import new_run_name
from .scoring.summary import Summary, check_gate_metric
from .selection import default_mode, limit_to_recording, open_suite
from .settings import RunOptions, Settings, run_fields
from .suite import Suite
from .suites import benchmarks

T = TypeVar("T")
StrPath = str | os.PathLike[str]

_GRACE_SECONDS = 15.0  # for the requests in flight when a run is cancelled, since they are paid for
_FAILURES_LISTED = 5
_NO_CALLS = (
    "The model function answered with text where a tool call was due. If it runs a loop and tools of its own, "
    "those calls were not seen: pass it as agent=, not as model=."
)
_LOOP_THREAD = "goldcall-loop"
_POLL_SECONDS = 0.2  # on Windows, Ctrl-C does not end a wait that has no timeout


class Result:
    """The scores of a run or of prediction files. Printed, it is the command line's summary."""

    def __init__(self, summary: Summary, read_steps: Callable[[], Iterable[dict[str, Any]]]) -> None:
        self._summary, self._read_steps = summary, read_steps

    @property
    def name(self) -> str | None:
        """The stored run, as `goldcall show` and `goldcall compare` take it. None for prediction files."""
        return self._summary.run

    @property
    def complete(self) -> bool:
        """Whether every step got an answer. A step that did not is left out of every score."""
        return self._summary.complete

    def value(self, metric: str | None = None, group: str | None = None, *, rules: str | None = None) -> float:
        """A score as a fraction: by default the suite's headline metric, over all that was run.

        `rules="original"` gives a benchmark's original rules, where it also has corrected ones.

        Raises `UserError` where there is no such score. It is never given as 0.
        """
        metric = metric or self._summary.metric
        scores = self._summary.scores
        rules = rules or next((entry.rules for entry in scores), None)  # the headline's rules come first
        scores = [entry for entry in scores if entry.rules == rules]
        by_group = {entry.group: entry.value for entry in scores if entry.metric == metric and entry.value is not None}
        if not by_group:
            known = list(dict.fromkeys(entry.metric for entry in scores if entry.n))
            under = f" under the {rules} rules" if rules else ""
            others = f" There are scores for {', '.join(known)}." if known else ""
            raise UserError(f"Nothing was scored for {metric}{under}.{did_you_mean(metric, known)}{others}")
        default_group = next(iter(by_group)) if len(self._summary.headlines) == len(by_group) == 1 else "all"
        if (value := by_group.get(group or default_group)) is None:
            cause = f"There is no {metric} for {group}" if group else f"{self._summary.suite} has no overall score"
            raise UserError(f"{cause}. Pass as group one of: {', '.join(by_group)}.")
        return value

    def require(self, at_least: float, metric: str | None = None) -> None:
        """Raise `AssertionError` if the run is incomplete, or if `--fail-under` would fail it on this `--metric`."""
        __tracebackhide__ = True  # pytest then shows the caller's line
        if not 0 <= at_least <= 1:
            raise UserError(f"at_least is a fraction from 0 to 1, not {at_least}.")
        if metric is not None and self.complete:  # an incomplete run may lack any metric, and fails anyway
            check_gate_metric(metric, (entry.metric for entry in self._summary.scores))
        problems = [f"The {failure}: below {at_least}." for failure in self._summary.below(at_least, metric)]
        if not self.complete:
            problems.append(_describe_incomplete(self._summary))
        if problems:
            raise AssertionError(printable("\n".join([*problems, *self._describe_failed_steps()])))

    def steps(self) -> list[dict[str, Any]]:
        """A row for each step, as in `goldcall export`; for prediction files, as from `goldcall score --each`."""
        return list(self._read_steps())

    def causes(self) -> list[dict[str, Any]]:
        """The wrong steps by what they share, as in `goldcall show --json`. Prediction files have none."""
        return [cause.to_json() for cause in read_causes(self._summary)]

    def to_json(self) -> dict[str, Any]:
        """The object that `--json` prints, as `json.loads` would give it."""
        fields: dict[str, Any] = json.loads(json.dumps(self._summary.to_json()))
        return fields

    def __repr__(self) -> str:
        causes = read_causes(self._summary)
        opening = opening_paragraphs(self._summary, causes, show_all=False)
        return printable("\n\n".join([*opening, "\n".join(closing_lines(self._summary, bool(causes), show_all=False))]))

    def _describe_failed_steps(self) -> Iterator[str]:
        if not self.name:
            return
        failed = [step for step in self._read_steps() if step["status"] in ("wrong", "unanswered")]
        failed = [step for step in failed if step["follows"] is None]
        for step in failed[:_FAILURES_LISTED]:
            yield f"  {step['dialogue']}#{step['step']}: {step['reason']}"
        if len(failed) > _FAILURES_LISTED:
            yield f"  and {len(failed) - _FAILURES_LISTED} more"
        if journal_path(self.name).exists():
            yield f"To look into it: goldcall show {self.name}"


def run(suite: StrPath, model: str | ModelFunction | None = None, *, agent: Any = None, **options: Any) -> Result:
    """Run a suite, by its name or the path of your dialogues, and score it. It works in a notebook too.

    `model` is what `--model` takes, or a function, sync or async, of `(messages)` or `(messages, tools)`. An exception
    from that function stops the run and is raised here, with the answers so far stored.

    In its place, `agent` runs its own loop. It is what `--agent` takes, or the function or the agent object itself.

    `options` are the command line's flags, as in `max_cost=1` for `--max-cost 1`. `name` is `--run`, and `progress` is
    a function that is given the number of steps done and the total.
    """
    job = _PythonRun(suite, model, {**options, "agent": agent})
    try:
        return job.build_result(_run_in_background(job.execute))
    except BaseException as caught:
        error = job.annotate_error(caught)
    raise error


async def arun(
    suite: StrPath, model: str | ModelFunction | None = None, *, agent: Any = None, **options: Any
) -> Result:
    """`run` on the caller's event loop, for an async model or agent whose client belongs to that loop."""
    job = _PythonRun(suite, model, {**options, "agent": agent})
    job.settings = use_callers_loop(job.settings)
    try:
        return job.build_result(await job.execute())
    except BaseException as caught:
        error = job.annotate_error(caught)
    raise error


def score(
    source: StrPath | Sequence[StrPath],
    *,
    suite: str | None = None,
    data: StrPath | None = None,
    group: str | Sequence[str] = (),
    format: str | None = None,
) -> Result:
    """Re-score a stored run, by its name; or, given their `suite`, score prediction files. It sends no request."""
    folder = None if data is None else os.fspath(data)
    if suite is None:
        if not isinstance(source, str) or os.sep in source or group or format:
            raise UserError("Prediction files need their suite, as in suite=NAME. A stored run takes only its name.")
        return Result(open_run(source, data=folder).summary(), partial(_read_stored_steps, source, folder))
    readers = {
        name: benchmark.read_predictions
        for name, benchmark in benchmarks().items()
        if benchmark.read_predictions and "by_row" in benchmark.score_flags  # a `Result` lists its steps
    }
    if suite not in readers:
        raise UserError(f"goldcall.score reads the prediction files of {' and '.join(readers)}, not of {suite}.")
    paths = [Path(path) for path in ([source] if isinstance(source, str | os.PathLike) else source)]
    if not paths:
        raise UserError("There are no prediction files to score.")
    settings = Settings.from_options(_convert_keywords({"suite": suite, "data": folder, "group": group}))
    predictions = readers[suite](paths, settings, None, format)
    summary = predictions.summary()
    for warning in predictions.warnings:
        warnings.warn(warning, stacklevel=2)
    if missing := summary.steps.missing:
        warnings.warn(f"{missing} steps are missing from the predictions, and count as wrong.", stacklevel=2)
    return Result(summary, predictions.rows)


def open_python_suite(suite: StrPath, model: Any, options: Mapping[str, Any]) -> Suite:
    """The suite that `run` would open with these arguments, which are checked as it checks them."""
    return open_suite(_PythonRun(suite, model, dict(options)).settings)


def _read_stored_steps(name: str, data: str | None) -> Iterator[dict[str, Any]]:
    return map(msgspec.structs.asdict, Report(open_run(name, data=data)).steps())


def _describe_incomplete(summary: Summary) -> str:
    return f"Incomplete: {summary.steps.errored} of {summary.steps.total} steps have no answer."


def _looks_like_agent(summary: Summary) -> bool:
    """Whether a model function answered with text where a call was due, and made no gold call at all."""
    right = {score.metric: round((score.value or 0) * score.n) for score in summary.scores if score.group == "all"}
    return "no_call" in summary.errors and right.get("accuracy", 0) <= right.get("no_call", 0)


def _convert_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Validate keyword arguments against the declared options. Return their values by field name, without any None."""
    fields = {field.keyword: field for field in run_fields().values()}
    values = {}
    for keyword, value in keywords.items():
        if (field := fields.get(keyword)) is None:
            raise TypeError(f"There is no option {keyword}.{did_you_mean(keyword, [*fields, 'name', 'progress'])}")
        if value is None:
            continue
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if field.one_or_more and isinstance(value, list | tuple):
            value = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in value]
        if field.repeatable:
            value = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        try:
            values[field.name] = field.convert(value)
        except ValueError as error:
            raise UserError(error) from None
    return values


class _PythonRun:
    """One call of `run` or `arun`. It is a batch like any other: stored, and resumed by its name."""

    def __init__(self, suite: StrPath, model: str | ModelFunction | None, options: dict[str, Any]) -> None:
        agent = options.pop("agent", None)
        if model is None and agent is None:
            raise TypeError("Give a model, or an agent of your own as agent=.")
        if identify_framework(model):
            raise TypeError("That is an agent with a loop of its own. Pass it as agent=, not as model=.")
        if isinstance(agent, str):
            options["agent"] = agent
        name, self._on_progress = options.pop("name", None), options.pop("progress", None)
        values = _convert_keywords(
            {**options, "suite": suite, "model": function_model_name(model) if callable(model) else model}
        )
        if callable(model):
            for key, field in run_fields().items():
                if field.has(Trait.NOT_FOR_FUNCTIONS) and values.get(key, False) is not False:
                    raise UserError(f"{key} has no effect on a function, which calls its model as it sees fit.")
            values = {"format": "native" if takes_tools(model) else "react", "concurrency": 1} | values
        settings = Settings.from_options(values)
        if agent is not None:
            refuse_model_options(values)
            settings = with_agent(settings, None if isinstance(agent, str) else agent)
            values = {"concurrency": 1} | values
        elif model == RECORDING:
            settings = limit_to_recording(settings)
        self.settings = settings.replace(mode=values.get("mode") or default_mode(settings))
        self._options = RunOptions.from_options(values)
        self._name: str = name or new_run_name(settings.suite, settings.model)
        self._function = model if callable(model) else None
        self._batch: Batch | None = None

    async def execute(self) -> Summary:
        self._batch = batch = await asyncio.to_thread(
            Batch, self._name, self.settings, self._options, model=self._function
        )
        running = asyncio.create_task(batch.run(partial(self._report_progress, batch)))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            batch.client.stop(_GRACE_SECONDS)
            await asyncio.gather(running, return_exceptions=True)
            raise

    def build_result(self, summary: Summary) -> Result:
        if (batch := self._batch) and not summary.complete:
            last_error = f"The last error: {batch.errors[-1].error}" if batch.errors else None
            parts = [_describe_incomplete(summary), batch.client.stop_reason, last_error, self._describe_resume(batch)]
            warnings.warn(" ".join(filter(None, parts)), stacklevel=3)
        if summary.all_reused:
            warnings.warn(f"{self._name}: {ALL_REUSED}", stacklevel=3)
        if batch and self._function and batch.new_steps and _looks_like_agent(summary):
            warnings.warn(_NO_CALLS, stacklevel=3)
        self._warn_of_live_calls()
        if batch and not journal_path(self._name).exists():  # a run that got no answer at all is not stored
            state = batch.state
            steps = [
                unanswered_step(state.dialogues[error.dialogue], summary.mode, error) for error in state.missing_steps()
            ]
            return Result(summary, lambda: map(msgspec.structs.asdict, steps))
        return Result(summary, partial(_read_stored_steps, self._name, None))

    def annotate_error(self, caught: BaseException) -> BaseException:
        """Unwrap an exception from the user's function, and add a note on how to resume.

        Raise the result outside the `except` block, or the wrapper would become its context.
        """
        error = caught.error if isinstance(caught, FunctionRaised) else caught
        if self._batch and self._batch.state.totals.steps:
            error.add_note(self._describe_resume(self._batch))
        self._warn_of_live_calls()
        return error

    def _report_progress(self, batch: Batch) -> None:
        if self._on_progress:
            self._on_progress(*batch.state.progress)

    def _describe_resume(self, batch: Batch) -> str:
        return f"{batch.state.totals.steps} answers are kept. To resume, run it again with name={self._name!r}."

    def _warn_of_live_calls(self) -> None:
        for call in self._batch.live_calls.remaining if self._batch else ():
            warnings.warn(f"Not rolled back: {call}", stacklevel=4)


def _run_in_background(start_coroutine: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run a coroutine on the background loop and wait for it, so that the calling thread may have a loop of its own.

    Ctrl-C cancels the coroutine, and is raised once that has cleaned up. A second Ctrl-C cancels the cleanup too.
    """
    if threading.current_thread().name == _LOOP_THREAD:
        raise UserError("goldcall.run would block its own event loop here. Use `await goldcall.arun(...)`.")
    loop, ended, started = _background_loop(os.getpid()), threading.Event(), Future[asyncio.Task[T]]()

    def start() -> None:
        task = loop.create_task(start_coroutine())
        task.add_done_callback(lambda _: ended.set())
        started.set_result(task)

    def wait_or_cancel() -> None:
        try:
            while not ended.wait(_POLL_SECONDS):
                pass
        except BaseException:
            loop.call_soon_threadsafe(lambda: started.result().cancel())
            raise

    loop.call_soon_threadsafe(start)
    try:
        wait_or_cancel()
    except BaseException:
        wait_or_cancel()
        raise
    return started.result().result()


@cache
def _background_loop(_process_id: int) -> asyncio.AbstractEventLoop:
    """One loop for all of a process's runs: an async client's connections work only on the loop that opened them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_LOOP_THREAD, daemon=True).start()
    return loop
