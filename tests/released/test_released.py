"""What each release stored still opens, whole. Its files are never edited: docs/architecture.md says what to do."""

import json
import re
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import force_setattr

from goldcall import __version__
from goldcall.agent import Observation
from goldcall.dialogues import STARTER, Call
from goldcall.runs.agents import AGENT, run_roles
from goldcall.runs.header import read_run_header
from goldcall.runs.live import LiveCallFile
from goldcall.selection import open_suite
from goldcall.settings import RunOptions, Settings
from goldcall.store import ReplyCache, bookmarks, list_runs, preference, saved_formats
from goldcall.suites.custom import dataset as starter
from goldcall.tui.cli.main import cli
from goldcall.tui.session.browser import RunBrowser
from support import RELEASES
from support.batching import answers

HEADLINES = {"teacher": 0.5, "free": 1, "judged": 0.75, "own": 0.5, "simulated": 1, "agent": 1, "imported": 0}
AS_STORED = "Not re-scored"
_WORDING = ("notes", "reason", "meaning")


def within(old, new):
    """`new` without what a later release may add or reword."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new.get(key)) for key in old if key not in _WORDING}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


def read_exports(release):
    return json.loads((release / "exports.json").read_bytes())


def check_export(goldcall, release, run):
    """Whether it was read as stored."""
    old = read_exports(release)[run]
    new = goldcall("export", run, "--json").json
    metrics = {score["metric"] for score in old["scores"]}
    new["scores"] = [score for score in new["scores"] if score["metric"] in metrics]
    following = Counter(row["error_class"] for row in new["rows"] if row["follows"])
    if following and release.name == "0.1.0":  # it counted these too
        assert Counter(old.pop("errors")) == Counter(new["errors"]) + following
        assert old["analysis"]["wrong"] == new["analysis"]["wrong"] + following.total()
        old["analysis"] = new["analysis"]
    for each in (old, new):
        each["analysis"]["classes"] = [row for row in each["analysis"]["classes"] if row["count"]]
        del each["suite"], each["settings"]["suite"], each["settings"]["apis"]
        each["settings"].pop("agent", None)
    assert within(old, new) == within(old, old)
    assert (
        next(s["value"] for s in new["scores"] if (s["group"], s["metric"]) == ("all", new["metric"])) == HEADLINES[run]
    )
    return AS_STORED in str(new["notes"])


def typed(*lines, options=()):
    ran = CliRunner().invoke(cli, ["--plain", "--model", "gold", *options], input="\n".join(lines) + "\n")
    return " ".join(ran.output.split())


def session():
    return next(row["run"] for row in list_runs() if row["kind"] == "session")


@pytest.fixture
def in_place(release, home, tmp_path):
    """As on the machine that made them."""
    for path in [*(home / "runs").glob("*.jsonl"), home / "catalogue.json"]:
        path.write_bytes(re.sub(rb"/elsewhere-*/project", tmp_path.as_posix().encode(), path.read_bytes()))


@pytest.fixture
def a_later_release(monkeypatch, tmp_path):
    """A built-in API is reworded, and a bundled dialogue has another gold."""
    later = shutil.copytree(STARTER, tmp_path / "starter")
    level = later / "level-1.yaml"
    level.write_bytes(level.read_bytes().replace(b"(138+21)/6", b"138/6"))
    monkeypatch.setattr(starter, "STARTER", later)
    tool = open_suite(Settings()).dataset.toolsets["assistant"].apis["Calculator"].tool
    was = tool.description
    force_setattr(tool, "description", "Does sums.")
    yield
    force_setattr(tool, "description", was)


def test_this_release_has_fixtures_and_they_hold_no_local_path():
    files = [path for path in (Path(__file__).parent / __version__).rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if re.search(rb"/(tmp|home|Users|work)/|sk-\w{8}", path.read_bytes())] == []


@pytest.mark.parametrize(
    ("release", "run"),
    [pytest.param(release, run, id=f"{release.name}-{run}") for release in RELEASES for run in read_exports(release)],
    indirect=["release"],
)
def test_a_run_opens_whole_and_is_not_written(goldcall, release, in_place, home, run):
    before = {path: path.read_bytes() for path in (home / "runs").iterdir()}
    as_stored = check_export(goldcall, release, run)
    assert not (as_stored and run == "own")
    assert {path: path.read_bytes() for path in (home / "runs").iterdir()} == before


def test_a_run_opens_whole_without_its_files(goldcall, release):
    assert check_export(goldcall, release, "own")
    shown = typed("/score", "/retry", options=("--open", "own"))
    assert all(part in shown for part in (AS_STORED, "Bergen", "50.00%", "needs the run's suite itself"))


def test_a_run_opens_whole_after_its_files_are_edited(goldcall, release, in_place):
    for path in map(Path, ("tools.py", "dialogues/weather.yaml")):
        path.write_bytes(path.read_bytes().replace(b"Oslo", b"Bergen"))
    assert check_export(goldcall, release, "own")
    assert "right" in typed("/model gold", "/retry", options=("--open", "own")).partition("/failure goes")[2]


@pytest.mark.parametrize("run", ["teacher", pytest.param("free", marks=pytest.mark.slow)])
def test_a_run_keeps_its_gold_and_scores_in_a_release_that_has_others(goldcall, release, a_later_release, run):
    Path("goldcall.toml").unlink()
    assert check_export(goldcall, release, run)
    assert AS_STORED in goldcall("export", run, "--to", {"teacher": "html", "free": "junit"}[run]).out
    assert AS_STORED in typed(options=("--open", run))


def test_a_run_is_re_scored_against_its_own_gold_after_a_bundled_dialogue_is_corrected(
    goldcall, release, monkeypatch, tmp_path
):
    Path("goldcall.toml").unlink()
    level = shutil.copytree(STARTER, tmp_path / "starter") / "level-1.yaml"
    level.write_bytes(level.read_bytes().replace(b"(138+21)/6", b"138/6"))
    monkeypatch.setattr(starter, "STARTER", level.parent)
    assert not check_export(goldcall, release, "teacher")


def test_an_old_run_compares_with_a_new_one_where_their_gold_agrees(goldcall, release, a_later_release):
    Path("goldcall.toml").unlink()
    goldcall("--batch", "--model", "gold", "--only", "word-meaning", "--only", "split-the-bill", "--run", "new")
    compared = goldcall("compare", "teacher", "new", "--json").json
    assert {"descriptions", "dialogues"} <= compared["settings"].keys()
    assert (compared["mended"], compared["a"]["left_out"]["accuracy"]) == ([], 1)


def test_the_session_has_its_branches(release):
    browser = RunBrowser(session(), None)
    branches = [
        [(attempt.reply.text, attempt.verdict.status) for attempt in branch.episode.attempts]
        for branch in browser.branches_of("oslo")
    ]
    assert branches == [
        [("[get_weather(city='Bergen')]", "wrong")],
        [("[get_weather(city='Oslo')]", "right"), ("It snows.", "unscored")],
    ]
    assert "Note: The second try is right." in typed("/bookmarks 2", options=("--open", session()))


def test_the_catalogue(goldcall, release):
    listed = {row["run"]: row["summary"] for row in goldcall("runs", "--json").json}
    exports = read_exports(release)
    assert listed.pop(session()) is None
    assert {run: each["scores"] for run, each in listed.items()} == {run: exports[run]["scores"] for run in exports}
    marks = bookmarks(read_run_header(session())[1].suite)
    assert [(each.dialogue, each.run, each.branch, each.step, each.note) for each in marks] == [
        ("oslo", session(), 0, 0, ""),
        ("oslo", session(), 1, 1, "The second try is right."),
    ]
    assert (saved_formats(), preference("theme")) == ({"terse": read_run_header("own")[0].template}, "textual-light")


def test_the_settings_file_the_saved_format_and_the_saved_dialogue_still_run(goldcall, release):
    usual = ("--batch", "--json", "--model", "gold", "--mode", "teacher")
    ran = goldcall(*usual, "--run", "new")
    assert (ran.json["format"], ran.score("accuracy")["n"], read_run_header("new")[1].examples) == ("bracket", 2, 0)
    saved = goldcall(*usual, "--suite", "saved", "--format", "terse", "--run", "saved")
    assert (saved.score("accuracy")["value"], saved.score("rouge_l")["value"]) == (1, 1)
    assert [each.attempt.reply.text for each in answers("saved")] == ["[get_weather(city='Oslo')]", "It snows."]


@pytest.mark.parametrize("release", [path for path in RELEASES if "agent" in read_exports(path)], indirect=True)
def test_the_baseline_still_gates(goldcall, release):
    def gate(run):
        goldcall("--batch", "--agent", "bot.py:answer", "--only", "oslo", "--run", run, "--allow-live")
        return goldcall("compare", "baseline.json", run, "--fail-on-regression").status

    assert gate("same") == 0
    Path("bot.py").write_bytes(Path("bot.py").read_bytes().replace(b"Oslo", b"Bergen"))
    assert gate("worse") == 1


def test_the_cache_gives_its_replies(release):
    settings, attempts = read_run_header("teacher")[1], [each.attempt for each in answers("teacher")]
    role = run_roles(settings, RunOptions())[AGENT]
    with closing(ReplyCache()) as cache:
        found = [cache.get(role.cache_key(each.request, Observation(dialogue=each.dialogue), 0)) for each in attempts]
    assert found == [(each.request, each.reply) for each in attempts] != []


def test_the_write_ahead_log(release):
    effects = LiveCallFile("own", read_run_header("own")[0].created).read()
    last = effects[-1]
    assert (last.call, last.result.output, last.state) == (Call("start_alerts", {"city": "Rome"}), "started", "undone")


def test_a_generation_is_a_suite_and_is_rebuilt_from_its_journal(goldcall, release):
    Path("goldcall.toml").unlink()
    ran = goldcall("--batch", "--json", "--model", "gold", "--suite", "made")
    assert (ran.score("dialogue_accuracy")["value"], ran.score("dialogue_accuracy")["n"]) == (1, 2)
    made = Path("made/dialogues.jsonl")
    rows = [json.loads(line) for line in made.read_bytes().splitlines()]
    made.unlink()
    again = goldcall("generate", "--model", "openai/test", "--dialogues", 2, "--out", "made", "--json")
    assert (again.status, again.json["kept"]) == (0, 2)
    assert [json.loads(line)["turns"] for line in made.read_bytes().splitlines()] == [row["turns"] for row in rows]
