"""One dialogue of 200 turns and one of 2,000, with `gold`: the journal's size, and the cost of running and opening."""

import json
import sys

from _rig import Rig, Rows

TOOL = {
    "name": "note",
    "description": "Keeps a note.",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}},
}


def write_suite(rig: Rig, count: int) -> str:
    turns: list[dict] = []
    for number in range(count // 3):
        call = {"call": "note", "arguments": {"text": f"item {number}"}, "result": "kept"}
        turns += [{"user": f"Note item {number}."}, call, {"say": f"Item {number} is noted."}]
    (folder := rig.folder / f"turns-{count}").mkdir()
    (folder / "apis.json").write_text(json.dumps([TOOL]))
    (folder / "long.json").write_text(json.dumps({"version": 1, "dialogues": [{"id": "long", "turns": turns}]}))
    return folder.name


def measure(rig: Rig) -> Rows:
    goldcall = [sys.executable, "-m", "goldcall"]
    for count in (200, 2000):
        suite = write_suite(rig, count)
        for mode in ("teacher", "free"):
            name = f"{suite}-{mode}"
            batch = ["--batch", "--model", "gold", "--suite", suite, "--mode", mode, "--run", name]
            commands = {"run": batch, "resume": batch, "export": ["export", name, "--json"]}
            runs = {label: rig.measure([*goldcall, *words]) for label, words in commands.items()}
            size = (rig.folder / "home" / "runs" / f"{name}.jsonl").stat().st_size
            costs = "; ".join(f"{label} {run.cpu:.1f} s, {run.megabytes:.0f} MB" for label, run in runs.items())
            yield f"{count:,} turns, {mode}", f"journal {size / 1e6:.2f} MB; {costs}"
