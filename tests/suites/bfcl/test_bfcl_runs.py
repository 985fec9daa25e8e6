"""BFCL in batch, in the reports and in the TUI."""

import json

import pytest

import goldcall as api
from support import shared
from support.bfcl import GROUPS, accuracies
from support.file_server import pin_files, serving
from support.piloting import piloting
from support.server import Answer, Server, ToolCall

FORMATS = ("paper", "native", "react", "json", "bracket")
INVALID_GOLD = {"live_simple_106-63-0", "live_simple_112-68-0", "live_multiple_964-207-0", "live_multiple_862-181-3"}
SCORED_GROUPS = ("simple_python", "parallel", "irrelevance", "live_irrelevance", "live_relevance", "irrelevance_mean")


def verdict(data, id_, text, **options):
    """The error class of one reply. The run and its stored steps must agree on whether it is right."""
    result = api.run("bfcl", lambda _: text, data=data, group=id_.rpartition("_")[0], only=id_, **options)
    [step] = result.steps()
    assert result.value() == (step["status"] == "right")
    return step["error_class"]


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_gold_is_valid_but_for_the_four_invalid_answers(format):
    result = api.run("bfcl", "gold", data=shared("data/bfcl"), format=format)
    steps = result.steps()
    assert {step["dialogue"] for step in steps if step["status"] != "right"} == INVALID_GOLD
    assert (len(steps), sum("relevance" not in step["group"] for step in steps)) == (3491, 2351)
    assert result.value(group="live") == round(1347 / 1351, 6)
    assert not any("pinned" in note for note in result.to_json()["notes"])


@pytest.mark.parametrize(
    ("format", "mode"), [("paper", "teacher"), *((f, m) for f in FORMATS[1:] for m in ("teacher", "free"))]
)
def test_gold_in_each_format_and_mode(goldcall, made_up, format, mode):
    ran = goldcall("--batch", *made_up, "--model", "gold", "--format", format, "--mode", mode, "--json")
    assert accuracies(ran.json) == dict.fromkeys(SCORED_GROUPS, 1)
    assert ran.json["steps"] == {"total": 6, "errored": 0}
    assert "accuracy" not in ran.err  # progress has no running score to show


def test_native_is_the_entrys_own_messages_with_undotted_names(goldcall, data):
    with Server(lambda _: Answer(calls=[ToolCall("geo_area", {"side": 3})])) as server:
        groups = ["--group", "simple_python", "--group", "live_irrelevance", "--concurrency", 1]
        served = ["--model", "test", "--api-base", server.url, "--format", "native"]
        ran = goldcall("--batch", "--suite", "bfcl", "--data", data, *groups, *served, "--json")
    assert accuracies(ran.json) == {"simple_python": 0.5, "live_irrelevance": 0}
    first, second, third = server.requests
    assert first["messages"] == [{"role": "user", "content": "A square of side 3?"}]
    sent = first["tools"][0]["function"]
    assert (sent["name"], sent["parameters"]["type"]) == ("geo_area", "object")
    assert sent["parameters"]["properties"]["side"] == {"type": "number"}
    assert second["tools"][0]["function"]["parameters"]["properties"]["at"]["type"] == "array"
    assert [message["role"] for message in third["messages"]] == ["system", "user", "assistant", "user"]


@pytest.mark.parametrize("format", ["paper", "react", "json", "bracket"])
def test_a_prompt_shows_the_allowed_values_and_not_whether_a_call_is_due(data, format):
    prompts = []
    groups, only = ["simple_python", "irrelevance", "live_irrelevance"], ["simple_python_0", "*irrelevance*"]
    api.run(
        "bfcl", lambda messages: prompts.append(messages) or "No.", data=data, group=groups, only=only, format=format
    )
    due, not_due, with_system = prompts
    assert json.dumps(due).replace("A square of side 3?", "Who are you?") == json.dumps(not_due)
    assert "imperial" in json.dumps(due)
    assert with_system[0]["content"].endswith("\n\nBe brief.")


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        ("paper", "teacher"),
        pytest.param("bracket", "teacher", marks=pytest.mark.slow),
        pytest.param("bracket", "free", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize(
    ("id_", "text", "error_class"),
    [
        ("simple_python_1", "[plot(at=(1, 2), marks=[3])]", None),
        ("simple_python_1", "[plot(at=(1, 2), marks=(3,))]", "wrong_type"),
        ("simple_python_0", "<think>[x(y=1)]</think>[geo.area(side=3)]", None),
        ("simple_python_0", "[geo.area(side=3), geo.area(side=", "bad_format"),
        ("simple_python_0", "[geo.area(side=3), geo.area(side=3)]", "extra_call"),
        ("parallel_0", "[geo.area(side=2), geo.area(side=1)]", None),
        ("parallel_0", "[geo.area(side=2)]", "missing_call"),
        ("irrelevance_0", "[geo.area(side=", None),
        ("irrelevance_0", f"[{'geo.area(side=1), ' * 40}]", "extra_call"),
        ("live_relevance_0-0-0", "[made_up()]", None),
        ("live_relevance_0-0-0", "Which area?", "no_call"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_reply_is_scored_whole_and_alike_in_both_modes(data, format, mode, id_, text, error_class):
    assert verdict(data, id_, text, format=format, mode=mode) == error_class


@pytest.mark.parametrize("mode", ["teacher", pytest.param("free", marks=pytest.mark.slow)])
def test_no_report_has_an_overall_score(goldcall, made_up, data, mode):
    goldcall("--batch", *made_up, "--model", "gold", "--run", "a", "--mode", mode)
    api.run("bfcl", lambda _: "No.", data=data, group=GROUPS, name="b", mode=mode)
    shown = goldcall("show", "b", "--json").json
    assert accuracies(shown) == {group: float("irrelevance" in group) for group in SCORED_GROUPS}
    compared = goldcall("compare", "a", "b", "--json").json
    assert {row["group"] for row in compared["differences"]} == {*GROUPS}
    assert len(compared["broken"]) == 4
    assert "Paired: 6 " in goldcall("compare", "a", "b").out
    assert goldcall("runs").out.count("by group") == 2
    assert "geo.area(side=2.0)" in goldcall("show", "b", "--step", "parallel_0#1").out
    for kind in ("markdown", "csv", "junit", "html"):
        ran = goldcall("export", "b", "--to", kind)
        assert ran.status == 0
        assert "live_relevance" in ran.out
        assert "33.33%" not in ran.out  # the pooled figure
    assert 'tests="6" failures="4"' in goldcall("export", "b", "--to", "junit").out


def test_a_grid_has_a_row_for_each_category(goldcall, made_up):
    ran = goldcall("--batch", *made_up, "--model", "gold", "--format", "paper", "--format", "native")
    rows = [line.split() for line in ran.out.splitlines()]
    assert ["parallel", "100.00%", "100.00%"] in rows
    assert ["format", "paper", "native"] in rows


def test_fail_under_holds_for_each_category(goldcall, data):
    with Server(lambda _: "No.") as server:
        served = ["--batch", "--suite", "bfcl", "--data", data, "--model", "test", "--api-base", server.url]
        assert goldcall(*served, "--group", "irrelevance_mean", "--fail-under", 0.5).status == 0
        ran = goldcall(*served, "--group", "irrelevance_mean", "--group", "parallel", "--fail-under", 0.5)
    assert ran.status == 1
    assert "accuracy on parallel of " in ran.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--group paralel", "Did you mean parallel?"),
        ("--group multiple", "BFCL_v4_multiple.json"),
        ("--group parallel --strategy dfs --mode free", "no use for --strategy"),
        ("--group parallel --format paper --constrain", "no grammar"),
        ("--data .", "not BFCL's folder"),
    ],
)
def test_bad_usage(goldcall, data, options, message):
    ran = goldcall("--batch", "--suite", "bfcl", "--data", data, "--model", "gold", *options.split())
    assert ran.status == 2
    assert message in ran.err


def test_a_damaged_file_is_named_with_its_line(goldcall, made_up, data):
    path = data / "bfcl_eval/data/BFCL_v4_simple_python.json"
    path.write_text(path.read_text(encoding="utf-8").replace('"name": "plot", ', ""), encoding="utf-8")
    ran = goldcall("--batch", *made_up, "--model", "gold")
    assert ran.status == 2
    assert "BFCL_v4_simple_python.json, line 2: " in ran.err


def test_fetch_from_a_mirror(goldcall, data, monkeypatch):
    files = {path.relative_to(data).as_posix(): path.read_bytes() for path in data.rglob("*.json")}
    run = ["--batch", "--suite", "bfcl", "--group", "parallel", "--model", "gold", "--json"]
    assert "goldcall data fetch bfcl" in goldcall(*run).err
    with serving(files) as mirror:
        pin_files(monkeypatch, "bfcl", files, mirror.url)
        assert goldcall("data", "fetch", "bfcl", "--mirror", mirror.url).status == 0
    summary = goldcall(*run).json
    assert accuracies(summary) == {"parallel": 1}
    assert not any("pinned" in note for note in summary["notes"])


@pytest.mark.slow
def test_the_manifest_pins_the_public_files(goldcall, home):
    root = shared("data/bfcl")
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    with serving(files) as mirror:
        assert goldcall("data", "fetch", "bfcl", "--mirror", mirror.url).status == 0
    assert {*mirror.asked} == files.keys() - {"SHA256SUMS", "SOURCES.md"}


@pytest.mark.slow
async def test_the_tui_scores_entries_within_a_category(data):
    wrong = "[geo.area(side=1), geo.area(side=5)]"
    with Server(lambda _: wrong) as server:
        settings = {"suite": "bfcl", "data": str(data), "groups": ("parallel", "irrelevance"), "format": "bracket"}
        async with piloting(server, size=(120, 40), **settings) as driver:
            await driver.enter("/run")
            assert driver.statuses == ["wrong_argument"]
            assert "0% (0/1)" in driver.screen and "1 dialogue of parallel" in driver.screen
            await driver.enter("/model gold")
            await driver.enter("/open irrelevance_0")
            await driver.enter("/run")
            assert driver.statuses == ["right"]
            assert "100% (1/1)" in driver.screen and "1 dialogue of irrelevance" in driver.screen
