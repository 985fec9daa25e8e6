import importlib.metadata
import importlib.util
import re
import sys
import tomllib
from pathlib import Path

import pytest

from goldcall.dialogues import install_command, needs_extra

ROOT = Path(__file__).parents[2]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_command_names_the_extras_own_requirements_and_no_other(extra):
    named = re.findall(r"""['"]([\w-]+)[<>=]""", needs_extra("This", extra))
    assert sorted(named) == sorted(re.match(r"[\w-]+", each)[0] for each in EXTRAS[extra])


@pytest.mark.parametrize(("pip", "start"), [(True, "py -m pip install"), (None, "uv pip install --python py")])
def test_the_command_installs_for_the_python_that_is_running(monkeypatch, pip, start):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: pip)
    monkeypatch.setattr(sys, "executable", "py")
    assert install_command("a>=1,<2", "b").replace('"', "'") == f"{start} 'a>=1,<2' b"


def test_a_checkout_that_is_not_installed_is_named_by_its_path(monkeypatch):
    def absent(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "requires", absent)
    assert f"{ROOT}[mcp]" in needs_extra("This", "mcp")
