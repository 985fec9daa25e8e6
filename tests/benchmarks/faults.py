"""A run against a server that fails a fifth of its requests, beside a clean run."""

from _rig import Rig, Rows


def measure(rig: Rig) -> Rows:
    with rig.server() as clean, rig.server("--faults", 0.2, "--seed", 1) as faulty:
        expected, got = (rig.measure(rig.goldcall(server)).json for server in (clean, faulty))
        faults = faulty.stats()["faults"]
    yield "Faults", f"{sum(faults.values())}: " + ", ".join(f"{count} {kind}" for kind, count in sorted(faults.items()))
    yield "Steps without an answer", str(got["steps"]["errored"])
    same = all(got[key] == expected[key] for key in ("scores", "errors", "steps"))
    yield "Scores and error classes equal the clean run's", "yes" if same else "NO"
