"""The causes of a long run, as the debugger finds them: from the journal's index and the logged verdicts."""

import json
import sys
import time

from _rig import API_BANK, HERE, Rig, Rows

_REPEATS = 8  # of API-Bank's 1,281 requests
_ERROR_RATE = 0.4


def measure(rig: Rig) -> Rows:
    rig.measure([sys.executable, __file__, "store"])
    rounds = [rig.measure([sys.executable, __file__, "find"]).json for _ in range(rig.rounds)]
    steps, wrong, opening, finding = sorted(rounds, key=lambda row: row[2] + row[3])[len(rounds) // 2]
    figure = f"{opening:.2f} s of CPU to open, {finding:.2f} s more for the causes"
    yield f"{steps:,} steps (scripted), {wrong:,} of them wrong", figure


def _store() -> None:
    """Each repeat goes wrong at other steps and in other ways."""
    sys.path.insert(0, str(HERE.parent))
    from support.stored import sloppy, store_run

    store_run("sloppy", sloppy(_ERROR_RATE), suite="api-bank", data=API_BANK[-1], format="react", repeats=_REPEATS)


def _find() -> None:
    from goldcall.reports.causes import find_causes
    from goldcall.runs.stored import StoredRun
    from goldcall.store import JournalIndex

    began = time.process_time()
    run = StoredRun("sloppy")
    index = JournalIndex(run.path)
    opened = time.process_time()
    wrong = sum(cause.count for cause in find_causes(run, index))
    print(json.dumps([len(index.steps), wrong, opened - began, time.process_time() - opened]))


if __name__ == "__main__":
    {"store": _store, "find": _find}[sys.argv[1]]()
