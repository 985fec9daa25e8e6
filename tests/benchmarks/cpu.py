"""CPU time for all of API-Bank: goldcall, Inspect AI and litellm alone, on the same requests."""

import sys
from statistics import median

from _rig import CONCURRENCY, HERE, Measured, Rig, Rows


def measure(rig: Rig) -> Rows:
    runs: dict[str, list[Measured]] = {"goldcall": [], "Inspect AI": [], "litellm alone": []}
    with rig.server() as server:
        rig.measure(rig.inspect(server, samples=1))  # compiles its bytecode
        alone = [sys.executable, HERE / "_litellm_alone.py", server.url, rig.requests, CONCURRENCY]
        for _ in range(rig.rounds):  # in turns, so that a busy spell hits every side
            for side, command in zip(runs, (rig.goldcall(server), rig.inspect(server), alone), strict=True):
                before = server.stats()["ok"]
                runs[side].append(rig.measure(command))
                assert server.stats()["ok"] - before == rig.count, f"{side} did not send each request once"
        arguments = rig.goldcall(server)[3:]
    cpu = {side: median(run.cpu for run in measured) for side, measured in runs.items()}
    for side, measured in runs.items():
        spread = f"{min(run.cpu for run in measured):.1f} to {max(run.cpu for run in measured):.1f}"
        share = f"{cpu[side] / cpu['Inspect AI']:.0%} of Inspect AI's"
        memory = max(run.megabytes for run in measured)
        yield f"CPU for {rig.count} requests, {side}", f"{cpu[side]:.1f} s ({spread}), {share}, {memory:.0f} MB"
    stubbed = [sys.executable, HERE / "_without_litellm.py", *arguments]
    own = median(rig.measure(stubbed).json for _ in range(rig.rounds))
    yield "Our own CPU per step, litellm's call replaced", f"{1000 * own / rig.count:.2f} ms"
