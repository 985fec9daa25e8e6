"""100,000 steps against 10,000 with litellm's call replaced: our own share of `scale`, in two minutes."""

import math
import sys

from _rig import HERE, Rig, Rows


def measure(rig: Rig) -> Rows:
    with rig.server() as server:
        arguments = rig.goldcall(server)[3:]
        for steps in (10_000, 100_000):
            repeats = math.ceil(steps / rig.count)
            run = rig.measure([sys.executable, HERE / "_without_litellm.py", *arguments, "--repeats", repeats])
            per_step = 1000 * run.json / (repeats * rig.count)
            yield (
                f"{repeats * rig.count:,} steps",
                f"{per_step:.2f} ms of CPU a step, {run.megabytes:.0f} MB at the most",
            )
