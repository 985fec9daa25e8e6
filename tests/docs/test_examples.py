"""Each page's examples run, in order, in an empty folder. docs/architecture.md says how a fence is marked."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from goldcall.store import data_folder
from goldcall.suites import downloads
from support import shared
from support.manual import PAGES, fences

# One shell reads the whole page, so that `cd` and variables carry on. `uv run X` is X: the project is installed.
PREAMBLE = 'set -euo pipefail\nuv() { shift; "$@"; }\n'


def script(page):
    steps = [PREAMBLE]
    for fence in fences(page):
        steps.append(f"echo '--- {page.name}, line {fence.line}' >&2")
        if fence.title:
            name = shlex.quote(fence.title)
            steps.append(f'mkdir -p "$(dirname {name})"; printf %s {shlex.quote(fence.text)} > {name}')
        elif fence.runs:
            steps.append(fence.text if fence.language == "sh" else f"python -c {shlex.quote(fence.text)}")
    return "\n".join(steps)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="the examples are written for a POSIX shell")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(fence.runs for fence in fences(page))], ids=lambda page: page.stem
)
def test_the_examples_run(page, tmp_path):
    text = script(page)
    for name in downloads():
        if name in text:
            shutil.copytree(shared(f"data/{name}"), data_folder(name))
    (tmp_path / "empty").mkdir()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    ran = subprocess.run(
        ["bash", "-c", text],
        cwd=tmp_path / "empty",
        env=os.environ | {"PATH": path, "HF_HUB_OFFLINE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert ran.returncode == 0, f"{ran.stdout[-2000:]}\n{ran.stderr[-4000:]}"
    assert "Traceback" not in ran.stderr
