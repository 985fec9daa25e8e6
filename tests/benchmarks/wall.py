"""Wall time against a server that takes a second over each answer."""

import math
import sys
from statistics import median

from _rig import CONCURRENCY, Rig, Rows

_IMPORTS = """
from goldcall.tui.cli import main
from goldcall import api
import aiohttp, rank_bm25, snowballstemmer
"""


def measure(rig: Rig) -> Rows:
    ideal, rounds = rig.count / CONCURRENCY, math.ceil(rig.count / CONCURRENCY)
    yield "Ideal", f"{ideal:.1f} s; {rounds} s in whole rounds of requests"
    with rig.server() as instant, rig.server("--latency", 1) as slow:
        rig.measure(rig.inspect(instant, samples=1))  # compiles its bytecode
        ours = median(rig.measure(rig.goldcall(slow)).wall for _ in range(rig.rounds))
        theirs = rig.measure(rig.inspect(slow)).wall
        for side, wall, start_up in (
            ("goldcall, less its imports", ours, [sys.executable, "-c", _IMPORTS]),
            ("goldcall, less a run of one dialogue", ours, rig.goldcall(instant, "--limit", 1)),
            ("Inspect AI, less a run of one sample", theirs, rig.inspect(instant, samples=1)),
        ):
            aside = min(rig.measure(start_up).wall for _ in range(rig.rounds))
            net = wall - aside
            yield side, f"{wall:.1f} - {aside:.1f} s: {net / ideal:.2f} of the ideal, {net / rounds:.2f} of the rounds"
