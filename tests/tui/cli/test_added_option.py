"""An option that a single-file suite declares is a flag, a key of goldcall.toml and a Python keyword."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SUITE = """
import dataclasses
from typing import Annotated

from goldcall.options import BenchmarkOptions, Option
from goldcall.suites import Benchmark, benchmarks


class ToyOptions(BenchmarkOptions, frozen=True):
    rows: Annotated[int, Option("How many dialogues; default {default}.", metavar="N", min=1)] = 1


def read(settings):
    starter = benchmarks()["starter"].read(settings)
    return dataclasses.replace(starter, name="toy", dialogues=starter.dialogues[: settings.of(ToyOptions).rows])


BENCHMARKS = [Benchmark(name="toy", read=read, options=ToyOptions)]
"""
SCRIPT = """
import json, pathlib, goldcall, goldcall.suites
goldcall.suites.__path__.append("added")
from goldcall.runs.header import read_run_header
from goldcall.tui.cli.main import cli

def batch(*arguments):
    cli.main(["--batch", "--model", "gold", *arguments], standalone_mode=False)

cli.main(["--help"], standalone_mode=False)
batch("--suite", "toy", "--run", "default")
batch("--suite", "toy", "--run", "flag", "--rows", "2")
goldcall.run("toy", "gold", name="keyword", rows=3)
for arguments in (["--suite", "starter"], ["--suite", "toy", "--run", "default"]):
    try:
        batch(*arguments, "--rows", "2")
    except goldcall.UserError as error:
        print(error)
pathlib.Path("goldcall.toml").write_text("rows = 4")
batch("--suite", "toy", "--run", "toml")
headers = [read_run_header(name)[0] for name in ("default", "flag", "keyword", "toml")]
print(json.dumps([[header.settings.get("rows"), len(header.inputs.dialogues)] for header in headers]))
"""


@pytest.mark.slow
def test_an_added_suites_option_needs_no_other_change():
    Path("added").mkdir()
    Path("added/toy.py").write_text(SUITE, encoding="utf-8")
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, encoding="utf-8")
    assert ran.returncode == 0, ran.stderr
    assert "Only for toy:\n  --rows N  How many dialogues; default 1." in ran.stdout
    assert "starter has no use for --rows" in ran.stdout
    assert "rows was" in ran.stdout
    assert json.loads(ran.stdout.splitlines()[-1]) == [[None, 1], [2, 2], [3, 3], [4, 4]]
