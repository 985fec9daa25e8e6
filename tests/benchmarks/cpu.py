"""CPU time for all of API-Bank: goldcall on each transport and Inspect AI, on the same requests."""

from statistics import median

from _rig import LITELLM, Measured, Rig, Rows


def measure(rig: Rig) -> Rows:
    with rig.server() as server:
        sides = {
            "goldcall": rig.goldcall(server),
            "goldcall through litellm": rig.goldcall(server, *LITELLM),
            "Inspect AI": rig.inspect(server),
        }
        for command in (rig.inspect(server, samples=1), rig.goldcall(server, *LITELLM, "--limit", 1)):
            rig.measure(command)  # compiles its bytecode
        runs: dict[str, list[Measured]] = {side: [] for side in sides}
        for _ in range(rig.rounds):  # in turns, so that a busy spell hits every side
            for side, command in sides.items():
                before = server.stats()["ok"]
                runs[side].append(rig.measure(command))
                assert server.stats()["ok"] - before == rig.count, f"{side} did not send each request once"
    cpu = {side: median(run.cpu for run in measured) for side, measured in runs.items()}
    for side, measured in runs.items():
        spread = f"{min(run.cpu for run in measured):.1f} to {max(run.cpu for run in measured):.1f}"
        share = f"{cpu[side] / cpu['Inspect AI']:.1%} of Inspect AI's"
        memory = max(run.megabytes for run in measured)
        yield f"CPU for {rig.count} requests, {side}", f"{cpu[side]:.1f} s ({spread}), {share}, {memory:.0f} MB"
