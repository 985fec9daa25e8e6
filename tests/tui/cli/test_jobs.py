"""The job watcher: signals, closing messages and exit statuses."""

import asyncio
import signal

import pytest
from click.exceptions import Exit

from goldcall.tui.cli.jobs import INCOMPLETE, INTERRUPTED, JobWatcher


@pytest.fixture
def stops():
    return []


@pytest.fixture
def watcher(stops):
    return JobWatcher(stop=stops.append, closing_note=lambda: "Run it again.")


def test_a_job_reports_progress_and_returns_its_result(watcher, capfd):
    async def job(show):
        show("Working", 1, 2)
        return "done"

    assert watcher.run(job) == "done"
    assert capfd.readouterr() == ("", " 50%  Working\n")


def test_the_first_signal_lets_an_async_job_finish_its_requests(watcher, stops, capfd):
    finished = []

    async def job(show):
        signal.raise_signal(signal.SIGINT)
        await asyncio.sleep(0.01)
        finished.append(stops)

    with pytest.raises(Exit) as caught:
        watcher.run(job)
    assert (caught.value.exit_code, finished) == (INTERRUPTED, [[15.0]])
    assert capfd.readouterr().err.endswith("Interrupted. Run it again.\n")


def test_a_blocking_job_that_finishes_despite_a_signal_succeeds(watcher, stops):
    def job(show):
        signal.raise_signal(signal.SIGINT)
        return "done"

    assert (watcher.run_blocking(job, graceful=True), len(stops)) == ("done", 1)


@pytest.mark.parametrize(("graceful", "signals"), [(True, 2), (False, 1)])
def test_a_blocking_job_can_be_quit_at_once(watcher, graceful, signals):
    def job(show):
        for _ in range(signals):
            signal.raise_signal(signal.SIGINT)
        return "done"

    with pytest.raises(Exit) as caught:
        watcher.run_blocking(job, graceful=graceful)
    assert caught.value.exit_code == INTERRUPTED


def test_an_incomplete_job_says_why_and_how_to_resume(watcher, capfd):
    with pytest.raises(Exit) as caught:
        watcher.exit_incomplete("Incomplete: 1 step.")
    assert (caught.value.exit_code, capfd.readouterr().err) == (INCOMPLETE, "Incomplete: 1 step.\nRun it again.\n")
