"""100,000 steps against 10,000. It takes a few minutes."""

import math

from _rig import Rig, Rows


def measure(rig: Rig) -> Rows:
    count = rig.count
    with rig.server() as server:
        start_up = rig.measure(rig.goldcall(server, "--limit", 1)).cpu
        for steps in (10_000, 100_000):
            repeats = math.ceil(steps / count)
            run = rig.measure(rig.goldcall(server, "--repeats", repeats))
            per_step = 1000 * (run.cpu - start_up) / (repeats * count)
            yield f"{repeats * count:,} steps", f"{per_step:.2f} ms of CPU a step, {run.megabytes:.0f} MB at the most"
