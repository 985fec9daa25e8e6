"""Runs on real Dask clusters, on loopback."""

# ruff: noqa: F811 (imported fixtures are used as parameters)

import os
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from itertools import count
from types import SimpleNamespace

import distributed
import psutil
import pytest

from support.batch_fixtures import batch, clean, script, server  # noqa: F401
from support.batching import against, finish, start
from support.server import Delay, Fail
from support.stored import suites_read_once  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers. Each has a key, a home and a working folder of its own."""
    file = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def dask(name, *words):
            (folder := tmp_path / name).mkdir()
            environment = os.environ | {"OPENAI_API_KEY": name, "GOLDCALL_HOME": str(folder / "home")}
            command = [sys.executable, "-m", "dask", *words, *common]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
            stack.callback(process.kill)
            return process

        scheduler = dask("scheduler", "scheduler", "--port", "0")
        workers = {name: dask(name, "worker", "--nthreads", "1", "--no-nanny") for name in ("first", "second")}
        with distributed.Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


def keys(server):
    return Counter(headers["authorization"].removeprefix("Bearer ") for headers in server.headers)


def test_a_cluster_scores_as_one_process_does_with_its_own_keys(batch, server, cluster, clean, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "client")
    for mode in ("teacher", "free"):
        assert batch("--scheduler", cluster.address, "--mode", mode).scored == clean("--mode", mode)
    assert keys(server).keys() == {"first", "second"}
    assert not any((tmp_path / name / "home").exists() for name in cluster.workers)

    server.handler = lambda body: Fail(401, "Incorrect API key")
    refused = batch("--scheduler", cluster.address)
    assert (refused.status, "was not accepted" in refused.err) == (2, True)


def test_a_worker_that_is_slow_to_load_is_waited_for(batch, cluster, clean, monkeypatch):
    """Importing litellm takes longer than this."""
    monkeypatch.setattr("goldcall.agent.models.dask._WAIT_FOR_WORKERS", 1.0)
    ran = batch("--scheduler", cluster.address)
    assert ran.status == 0, ran.err
    assert ran.scored == clean()


def test_a_cluster_without_workers_is_given_up(batch, cluster, monkeypatch):
    monkeypatch.setattr("goldcall.agent.models.dask._WAIT_FOR_WORKERS", 1.0)
    for worker in cluster.workers.values():
        worker.kill()
        worker.wait()
    ran = batch("--scheduler", cluster.address)
    assert (ran.status, "no worker ready" in ran.err) == (2, True)


def test_a_killed_worker_costs_only_its_requests(batch, server, script, cluster, clean):
    arrivals, killed = count(1), threading.Event()

    def handler(body):
        if next(arrivals) == 6:  # three on each worker, though it has one thread
            cluster.workers["first"].kill()
            cluster.workers["first"].wait()
            killed.set()
        killed.wait(60)
        return script.middling(body)

    server.handler = handler
    ran = batch("--scheduler", cluster.address, "--concurrency", 6)
    assert (ran.status, ran.scored) == (0, clean())
    assert keys(server) == {"first": 3, "second": script.steps}


def test_a_lost_scheduler_leaves_a_run_that_resumes_without_it(batch, server, script, cluster, clean):
    arrivals = count(1)

    def handler(body):
        if next(arrivals) == 4:
            cluster.scheduler.kill()
            cluster.scheduler.wait()
        return script.middling(body)

    server.handler = handler
    ran = batch("--run", "r", "--scheduler", cluster.address, "--concurrency", 1)
    assert (ran.status, ran.json["steps"]["errored"], "is gone" in ran.err) == (3, script.steps - 3, True)
    assert batch("--run", "r").scored == clean()


def test_a_local_cluster_stays_on_loopback_survives_ctrl_c_and_ends_with_the_run(server, script, clean):
    arrivals, full, signalled = count(1), threading.Event(), threading.Event()

    def handler(body):
        if next(arrivals) == 4:
            full.set()
        signalled.wait(120)
        return Delay(1, script.middling(body))

    server.handler = handler
    options = against(server, "--run", "r", "--scheduler", "local", "--concurrency", 4)
    process = start(*options, start_new_session=True)
    assert full.wait(180)
    children = psutil.Process(process.pid).children(recursive=True)
    sockets = [sock for member in (psutil.Process(process.pid), *children) for sock in member.net_connections()]
    listening = [sock.laddr for sock in sockets if sock.status == psutil.CONN_LISTEN]
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    signalled.set()
    ran = finish(process)
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert 8787 not in {address.port for address in listening}
    assert (ran.status, "4 answers are kept" in ran.err, "Traceback" in ran.err) == (130, True, False)
    _, alive = psutil.wait_procs(children, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []

    server.handler = script.middling
    assert finish(start(*options)).scored == clean()
    assert len(server.requests) == script.steps


def test_an_address_with_no_scheduler_is_one_message(batch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{reserved.getsockname()[1]}", "nonsense://", "127.0.0.1:port"):
            ran = batch("--scheduler", address)
            assert (ran.status, "Cannot connect to the Dask scheduler" in ran.err) == (2, True)
