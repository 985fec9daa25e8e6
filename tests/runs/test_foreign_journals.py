"""A journal that came from elsewhere is shown, and runs nothing."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import goldcall as api
from goldcall.store import journal_path
from goldcall.tui.cli.main import cli

TOOLS = '''\
from goldcall import tool

STATE = {"notes": {"a": "x", "b": "y"}}


@tool
def drop(state, name: str) -> str:
    """Drops a note."""
    state["notes"].pop(name, None)
    return "ok"
'''
DIALOGUES = "version: 1\ndialogues: [{id: one, turns: [user: Drop a, {call: drop, arguments: {name: a}}, say: Done.]}]"
AS_STORED = "Not re-scored"


def run():
    replies = iter(["[drop(name='a')]", "[drop(name='b')]", "Done."])
    return api.run("d.yaml", lambda messages: next(replies), apis="tools.py", mode="free", format="bracket", name="r")


@pytest.fixture(autouse=True)
def made(home):
    Path("tools.py").write_text(TOOLS)
    Path("d.yaml").write_text(DIALOGUES)
    Path("marks.py").write_text("open('ran', 'w').close()")
    assert run().value("end_state") == 0


def rewrite(**settings):
    header, rest = journal_path("r").read_text().split("\n", 1)
    header = json.loads(header)
    header["settings"] |= settings
    journal_path("r").write_text(f"{json.dumps(header)}\n{rest}")


def opened(*lines):
    ran = CliRunner().invoke(cli, ["--plain", "--open", "r"], input="\n".join(lines) + "\n")
    return " ".join(ran.output.split())


@pytest.mark.parametrize("apis", ["marks.py", f'mcp:"{sys.executable}" marks.py'])
def test_it_runs_no_file_or_command_even_after_a_session_on_it(goldcall, apis):
    rewrite(apis=apis)
    assert AS_STORED in opened("/bookmark", "/retry", "/model gold", "/step")
    shown = goldcall("show", "r", "--json")
    assert (shown.score("accuracy")["value"], "only once you have made" in shown.json["notes"][0]) == (0.5, True)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "lines",
    [
        ("/delete r yes", "/suite d.yaml"),
        ("/delete r yes", "/set limit 1"),
        ("/model recording", "/batch"),
    ],
)
def test_it_runs_no_file_once_deleted_or_in_a_batch(lines):
    rewrite(apis="marks.py")
    opened(*lines)
    assert not Path("ran").exists()


def test_it_loads_no_model(goldcall):
    rewrite(search="embeddings", search_model="theirs")
    assert "--search-model theirs, which is loaded only" in goldcall("show", "r", "--json").json["notes"][0]


def test_resuming_it_trusts_its_code(goldcall, home, monkeypatch):
    assert AS_STORED not in goldcall("show", "r").out
    shutil.copytree(home / "runs", home.with_name("other") / "runs")
    monkeypatch.setenv("GOLDCALL_HOME", str(home.with_name("other")))
    assert AS_STORED in goldcall("show", "r").out
    run()
    assert AS_STORED not in goldcall("show", "r").out


def test_paths_that_cannot_be_looked_at(goldcall):
    rewrite(apis=None, suite="/" + "x" * 300, data="/" + "x" * 300)
    assert goldcall("show", "r", "--json").score("accuracy")["value"] == 0.5


def test_the_shell_says_where_further_steps_would_go():
    rewrite(api_base="http://127.0.0.1:9/v1")
    assert "with your keys, to the run's server: http://127.0.0.1:9/v1" in opened()


def test_a_score_changed_by_edited_tables_is_reported(goldcall):
    assert goldcall("show", "r", "--json").json["notes"] == []
    Path("tools.py").write_text(TOOLS.replace(', "b": "y"', ""))
    for summary in (goldcall("show", "r", "--json").json, run().to_json()):
        assert "scores are not the logged ones: 1." in summary["notes"][0]


def test_a_damaged_catalogue_is_reported(goldcall, home):
    (home / "catalogue.json").write_text("{")
    listed = goldcall("runs", "--json")
    assert (len(listed.json), "catalogue.damaged-" in listed.err, "catalogue.damaged-" in opened()) == (1, True, True)
