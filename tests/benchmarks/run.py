"""The benchmarks: `python tests/benchmarks/run.py [PART...]`. docs/measurements.md gives the method.

A part is a file here whose `measure(rig)` yields a name and a figure for each row.
"""

import argparse
import importlib
import os
import platform
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from _rig import HERE, Rig

PARTS = sorted(path.stem for path in HERE.glob("*.py") if b"\ndef measure(" in path.read_bytes())


def run_part(part: str, rig: Rig) -> None:
    print(f"\n{part} (load average {os.getloadavg()[0]:.1f})", flush=True)
    for name, figure in importlib.import_module(part).measure(rig):
        print(f"  {name:<58} {figure}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run goldcall's benchmarks.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default all")
    parser.add_argument("--inspect", type=Path, metavar="VENV", help="an environment with Inspect AI; default: made")
    parser.add_argument("--rounds", type=int, default=3, help="for the figures that are medians; default 3")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), options.inspect, options.rounds)
        for part in options.parts or PARTS:
            # In a process of its own, since a child's peak memory is never reported below its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(run_part, part, rig).result()


if __name__ == "__main__":
    main()
