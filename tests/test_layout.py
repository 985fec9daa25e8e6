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


INNER_RANKS = {"scoring": 0, "suites": 1, "runs": 2, "reports": 3, "generate": 4, "train": 4}
BENCHMARKS = {path.parent.name for path in (ROOT / "goldcall" / "suites").glob("*/__init__.py")} - {"custom"}


@pytest.mark.parametrize("package", INNER_RANKS)
def test_imports_run_one_way_inside_goldcall(package):
    upward = {
        (path.parent.name, name[1])
        for path in (ROOT / "goldcall" / package).rglob("*.py")
        for name in imported(path)
        if name[0] == "goldcall" and INNER_RANKS.get(name[1], 0) > INNER_RANKS[package]
    }
    assert upward - {("stabletoolbench", "runs")} == set()  # its --reference is a stored run


def test_no_code_outside_a_benchmarks_folder_imports_it():
    assert "bfcl" in BENCHMARKS
    outsiders = [
        (path, name[2])
        for folder in RANKS
        for path in (ROOT / folder).rglob("*.py")
        for name in imported(path)
        if name[:2] == ["goldcall", "suites"] and name[2] in BENCHMARKS and name[2] != path.parent.name
    ]
    assert outsiders == []


def test_a_users_own_modules_are_not_shadowed_and_each_class_has_one_identity(tmp_path):
    (tmp_path / "apis").mkdir()  # with no __init__.py, it would lose to any package of that name on the path
    (tmp_path / "apis" / "weather.py").write_text("OWNER = 'user'", encoding="utf-8")
    code = (
        "import importlib.util, goldcall, goldcall.dialogues, apis.weather;"
        "print(apis.weather.OWNER, goldcall.UserError is goldcall.dialogues.UserError,"
        " [name for name in ('agent', 'dialogues', 'store', 'tui') if importlib.util.find_spec(name)])"
    )
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("user True []\n", "")


def test_every_library_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = [
        each for group in (project["dependencies"], *project["optional-dependencies"].values()) for each in group
    ]
    modules = {re.match(r"(?:python-(?=dotenv)|py(?=yaml))?([\w-]+)", each)[1].replace("-", "_") for each in declared}
    used = {name[0] for folder in RANKS for path in (ROOT / folder).rglob("*.py") for name in imported(path)}
    theirs = {"pytest"}  # imported only when it calls us
    assert used - {"goldcall", *sys.stdlib_module_names, *theirs} - modules == set()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", {"litellm", "textual", "nltk", "email.utils", "urllib.request"}),
        ("--batch --model gold --limit 1", {"litellm", "textual"}),
    ],
)
def test_a_command_loads_no_library_that_it_does_not_need(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "goldcall", *arguments.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "click" in loaded
    assert not loaded & unwanted
