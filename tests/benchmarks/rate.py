"""The requests a second that one process makes, scores and stores, against a server that answers at once."""

from statistics import median

from _rig import Rig, Rows

_REPEATS = 5


def measure(rig: Rig) -> Rows:
    requests, walls, cpus = (_REPEATS - 1) * rig.count, [], []
    with rig.server() as server:
        for _ in range(rig.rounds):  # the shorter run takes start-up out
            short, long = (rig.measure(rig.goldcall(server, "--repeats", repeats)) for repeats in (1, _REPEATS))
            walls.append(long.wall - short.wall)
            cpus.append(long.cpu - short.cpu)
    yield "Requests a second, with the server on this machine", f"{requests / median(walls):.0f}"
    yield "Requests for a second of goldcall's CPU", f"{requests / median(cpus):.0f}"
