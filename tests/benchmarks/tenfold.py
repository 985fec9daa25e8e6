"""Whether time and memory grow faster than the input: each job at a usual size, and at ten times that."""

import json
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import yaml
from _rig import Command, Rig, Rows

TOOL = {
    "name": "note",
    "description": "Keeps a note.",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}},
}


def dialogues(count: int) -> dict:
    def turns(number: int) -> list[dict]:
        call = {"call": "note", "arguments": {"text": f"item {number}"}, "result": "kept"}
        return [{"user": f"Note item {number}."}, call, {"say": "It is noted."}]

    return {"version": 1, "dialogues": [{"id": f"d{n}", "turns": turns(n)} for n in range(count)]}


def written(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8")
    return path


def check_yaml(folder: Path, size: int) -> Command:
    return ["data", "check", written(folder / "suite.yaml", yaml.safe_dump(dialogues(size), sort_keys=False))]


def batch(folder: Path, size: int) -> Command:
    suite = written(folder / "suite.json", json.dumps(dialogues(size)))
    return ["--batch", "--model", "gold", "--suite", suite, "--run", f"tenfold-{size}"]


def export(folder: Path, size: int) -> Command:
    return ["export", f"tenfold-{size}", "--out", folder / "steps.csv"]


def search(folder: Path, size: int) -> Command:
    tools = [TOOL | {"name": f"note_{n}", "description": f"Keeps a note on topic{n}."} for n in range(size)]
    return ["search", "a note on topic0", "--apis", written(folder / "tools.json", json.dumps(tools))]


def unclosed_calls(folder: Path, size: int) -> Command:
    row = json.dumps({"format": "bracket", "text": "[a(" * (size // 3)})
    written(folder / "stdin", f"{row}\n" * 50)
    return ["parse", "--each"]


JOBS: list[tuple[str, Callable[[Path, int], Command], int]] = [
    ("data check, dialogues in YAML", check_yaml, 1000),
    ("--batch with gold, dialogues in JSON", batch, 1000),
    ("export of those runs, dialogues", export, 1000),
    ("search, tool definitions", search, 2000),
    ("parse of 50 replies of [a([a(..., characters", unclosed_calls, 99_000),
]


def measure(rig: Rig) -> Rows:
    for name, job, usual in JOBS:
        runs = []
        for size in (1, usual, 10 * usual):
            (folder := rig.folder / f"{job.__name__}-{size}").mkdir()
            written(folder / "apis.json", json.dumps([TOOL]))
            with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts from its parent's
                command = [sys.executable, "-m", "goldcall", *apart.submit(job, folder, size).result()]
            with (folder / "stdin").open("a+b") as stdin:
                stdin.seek(0)
                runs.append(rig.measure(command, stdin))
        least, one, ten = runs
        yield (
            name,
            (
                f"{usual:,}: {one.cpu:.1f} s, {one.megabytes:.0f} MB; {10 * usual:,}: {ten.cpu:.1f} s, "
                f"{ten.megabytes:.0f} MB; start-up {least.cpu:.1f} s, {least.megabytes:.0f} MB"
            ),
        )
