"""`goldcall score`, on a prediction file of all of API-Bank."""

import sys
from statistics import median

from _rig import API_BANK, Rig, Rows

_GOLDCALL = (sys.executable, "-m", "goldcall")


def measure(rig: Rig) -> Rows:
    rig.measure([*_GOLDCALL, "--batch", *API_BANK, "--model", "gold", "--format", "bracket", "--run", "gold"])
    rig.measure([*_GOLDCALL, "export", "gold", "--to", "predictions", "--out", "predictions"])
    files = sorted((rig.folder / "predictions").iterdir())
    rows = [row for path in files for row in path.read_text(encoding="utf-8").splitlines(keepends=True)]
    (few := rig.folder / "few.jsonl").write_text("".join(rows[::100]), encoding="utf-8")
    for rules in ("corrected", "original"):
        command = [*_GOLDCALL, "score", *API_BANK, "--json", "--rules", rules]
        start_up, whole = (
            median(rig.measure([*command, *paths]).cpu for _ in range(rig.rounds)) for paths in ([few], files)
        )
        per_step = 1000 * (whole - start_up) / (len(rows) - len(rows[::100]))
        yield f"{len(rows)} rows of gold (scripted), {rules} rules", f"{per_step:.2f} ms a step, {whole:.1f} s in all"
