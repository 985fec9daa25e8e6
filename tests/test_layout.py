"""Imports run one way, each library is declared, and the slow libraries load only where they are needed."""

import ast
import re
import subprocess
import sys
import tomllib

import pytest

from support import ROOT

RANKS = {"dialogues": 0, "apis": 1, "store": 1, "agent": 2, "goldcall": 3, "tui": 4}


def imported(path):
    """The full name of all that a file imports, at any depth."""
    package = path.parent.relative_to(ROOT).parts
    package = package if package[0] == "goldcall" else ("goldcall", *package)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            yield from ([*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names)


def allowed(folder, name):
    if name[0] != "goldcall":
        return name[0] not in RANKS  # once installed, the folders exist only under goldcall
    if name[1:] in ([], ["__version__"]):
        return True
    other = name[1] if name[1] in RANKS else "goldcall"
    return other == folder or RANKS[other] < RANKS[folder]


@pytest.mark.parametrize("folder", RANKS)
def test_imports_run_one_way(folder):
    paths = [path for path in (ROOT / folder).rglob("*.py") if path != ROOT / "goldcall" / "__main__.py"]
    assert paths
    assert [(path, name) for path in paths for name in imported(path) if not allowed(folder, name)] == []


def test_every_library_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = [
        each for group in (project["dependencies"], *project["optional-dependencies"].values()) for each in group
    ]
    modules = {re.match(r"(?:python-|py(?=yaml))?([\w-]+)", each)[1].replace("-", "_") for each in declared}
    used = {name[0] for folder in RANKS for path in (ROOT / folder).rglob("*.py") for name in imported(path)}
    assert used - {"goldcall", *sys.stdlib_module_names} - modules == set()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", {"litellm", "textual", "nltk"}),
        ("--batch --model gold --limit 1", {"litellm", "textual"}),
    ],
)
def test_a_command_loads_no_library_that_it_does_not_need(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "goldcall", *arguments.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "click" in loaded
    assert not loaded & unwanted
