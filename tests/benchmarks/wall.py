"""Wall time against a server that takes a second over each answer."""

import sys

from _rig import CONCURRENCY, Rig, Rows

_IMPORTS = "import goldcall.tui.cli.running, goldcall.agent.models.provider.library as l; l.import_litellm()"


def measure(rig: Rig) -> Rows:
    ideal = rig.count / CONCURRENCY
    yield "Ideal", f"{ideal:.1f} s"
    with rig.server() as instant, rig.server("--latency", 1) as slow:
        rig.measure(rig.inspect(instant, samples=1))  # compiles its bytecode
        sides = {
            "goldcall, less its imports": ([sys.executable, "-c", _IMPORTS], rig.goldcall(slow)),
            "Inspect AI, less a run of one sample": (rig.inspect(instant, samples=1), rig.inspect(slow)),
        }
        for side, (start_up, command) in sides.items():
            aside = min(rig.measure(start_up).wall for _ in range(rig.rounds))
            wall = rig.measure(command).wall
            yield side, f"{wall:.1f} - {aside:.1f} s, {(wall - aside) / ideal:.2f} of the ideal"
