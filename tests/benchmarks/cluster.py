"""What a request costs the coordinator process through litellm, with and without a Dask cluster."""

import sys
import time
from contextlib import ExitStack

import distributed
import psutil
from _rig import LITELLM, ModelServer, Rig, Rows

_REPEATS = 4
_WORKERS = 2


def measure(rig: Rig) -> Rows:
    count, file = rig.count, rig.folder / "scheduler.json"
    common = ("--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with rig.server() as server, ExitStack() as stack:
        processes = []
        for role in (("scheduler", "--port", 0), *[("worker", "--nthreads", 1, "--no-nanny")] * _WORKERS):
            process = stack.enter_context(rig.start([sys.executable, "-m", "dask", *role, *common]))
            stack.callback(process.kill)
            processes.append(psutil.Process(process.pid))
        with distributed.Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(_WORKERS)
            on_cluster = ("--scheduler", client.scheduler.address, *LITELLM)
        rig.measure(rig.goldcall(server, *on_cluster, "--limit", 9))  # the workers import litellm
        alone, _, _, alone_wall = _per_request(rig, server, LITELLM, processes, count)
        own, scheduler, workers, wall = _per_request(rig, server, on_cluster, processes, count)
    yield "One process", f"{alone:.2f} ms of CPU a request, so {1000 / alone:.0f} a second at the most"
    yield "With a cluster, this process", f"{own:.2f} ms, so {1000 / own:.0f} a second at the most"
    yield "The scheduler", f"{scheduler:.2f} ms"
    yield f"The {_WORKERS} workers together", f"{workers:.2f} ms"
    yield "Requests a second here, alone and with the cluster", f"{1000 / alone_wall:.0f} and {1000 / wall:.0f}"


def _per_request(
    rig: Rig, server: ModelServer, options: tuple[str, ...], processes: list[psutil.Process], count: int
) -> list[float]:
    """Milliseconds: CPU of goldcall, scheduler and workers, then wall time. A shorter run takes start-up out."""
    totals = []
    for repeats in (1, _REPEATS):
        before = [sum(process.cpu_times()[:2]) for process in processes]
        run = rig.measure(rig.goldcall(server, *options, "--repeats", repeats))
        time.sleep(0.2)
        used = [sum(process.cpu_times()[:2]) - start for process, start in zip(processes, before, strict=True)]
        totals.append([run.cpu, used[0], sum(used[1:]), run.wall])
    return [1000 * (long - short) / ((_REPEATS - 1) * count) for short, long in zip(*totals, strict=True)]
