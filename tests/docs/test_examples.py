"""Each page's examples run, in order, in an empty folder. docs/architecture.md says how a fence is marked."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from goldcall.store import data_folder
from goldcall.suites import downloads
from support import shared
from support.manual import PAGES, fences, outputs, script


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="the examples are written for a POSIX shell")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(fence.runs for fence in fences(page))], ids=lambda page: page.stem
)
def test_the_examples_run(page, tmp_path):
    text, uses_local_model = script(page), page.stem == "tutorial"
    for name in downloads():
        if name in text:
            shutil.copytree(shared(f"data/{name}"), data_folder(name))
    (tmp_path / "empty").mkdir()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    ran = subprocess.run(
        ["bash", "-c", text],
        cwd=tmp_path / "empty",
        env=os.environ | {"PATH": path} | ({} if uses_local_model else {"HF_HUB_OFFLINE": "1"}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=1200,
    )
    assert ran.returncode == 0, f"{ran.stdout[-2000:]}\n{ran.stderr[-4000:]}"
    assert "Traceback" not in ran.stderr
    if not uses_local_model:  # whose answers depend on the CPU
        assert outputs(page, ran.stdout) == [fence.text for fence in fences(page) if fence.is_output]
