import importlib.metadata
import importlib.util
import sys
from pathlib import Path

import pytest

from goldcall.dialogues import did_you_mean, install_command, missing_extra_message


@pytest.mark.parametrize(("typed", "meant"), [("modle", "Model"), ("mod", "mode"), ("zebra", None)])
def test_the_nearest_name_is_suggested(typed, meant):
    assert did_you_mean(typed, ["mode", "Model"]) == (f" Did you mean {meant}?" if meant else "")


ROOT = Path(__file__).parents[2]


def test_the_command_names_the_extras_own_requirements_and_no_other(monkeypatch):
    assert "mcp<" in missing_extra_message("This", "mcp")
    listed = ["a>=1", "b<2; extra == 'x'", 'c>1 ; extra == "x"', "d; extra == 'xy'"]
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: listed)
    assert missing_extra_message("This", "x") == f"This needs the x extra: run `{install_command('b<2', 'c>1')}`."


@pytest.mark.parametrize(("pip", "start"), [(True, "py -m pip install"), (None, "uv pip install --python py")])
def test_the_command_installs_for_the_python_that_is_running(monkeypatch, pip, start):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: pip)
    monkeypatch.setattr(sys, "executable", "py")
    assert install_command("a>=1,<2", "b").replace('"', "'") == f"{start} 'a>=1,<2' b"


def test_a_checkout_that_is_not_installed_is_named_by_its_path(monkeypatch):
    def absent(name):
        raise importlib.metadata.PackageNotFoundError(name)

    monkeypatch.setattr(importlib.metadata, "requires", absent)
    assert f"{ROOT}[mcp]" in missing_extra_message("This", "mcp")
