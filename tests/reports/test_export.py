"""`goldcall export`."""

import csv
import io
import json
import os
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from goldcall.dialogues import MAX_REPLY, Call, ToolCalls, UserError
from goldcall.reports import html as html_module
from goldcall.reports.export import EXPORTERS, escape_formula, write_files
from goldcall.store import journal_path
from support import shared
from support.stored import NO_ANSWER, goldcall, goldcall_json, sloppy, store_run

FEW = ("word-meaning", "early-flight-alarm", "split-the-bill")
MARKUP = "<img src=x> ![a](http://b.test) *c* `d` | &lt; ]]>"
HOSTILE = '=1+1 </dd><script>alert("x")</script> ]]> \x1b[2J\x00\ud800\uffff 你好\nsecond, line'
SHOWN = '=1+1 </dd><script>alert("x")</script> ]]> ␛[2J␀�� 你好\nsecond, line'


@pytest.fixture
def run():
    answers = {
        "word-meaning#1": HOSTILE,
        "early-flight-alarm#1": ToolCalls((Call("GetUserToken", {"username": MARKUP, "password": "sunflower42"}),)),
        "split-the-bill#1": NO_ANSWER,
    }
    store_run("r", answers, only=FEW, model="gold")


def exported(format):
    return goldcall("export", "r", "--to", format).stdout


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    @property
    def statuses(self):
        return [attrs["data-status"] for _, attrs in self.tags if "data-status" in attrs]


def test_json_holds_the_summary_and_the_exact_text(run):
    whole = json.loads(exported("json"))
    rows = whole.pop("rows")
    assert whole.pop("dialogues") == []  # teacher-forced, the steps' verdicts say all
    assert whole == goldcall_json("show", "r")
    assert [(row["dialogue"], row["step"]) for row in rows[:3]] == [(FEW[0], 1), (FEW[0], 2), (FEW[1], 1)]
    assert (len(rows), rows[0]["reply"]) == (whole["steps"]["total"], HOSTILE)


def test_csv_holds_no_formula_and_labels_every_row(run):
    rows = list(csv.DictReader(io.StringIO(exported("csv"))))
    assert rows[0]["reply"] == f"'{SHOWN}"
    assert [row["status"] for row in rows if row["kind"] == "call"] == ["wrong", "wrong", "right", "unanswered"]
    assert {(row["scripted"], row["complete"]) for row in rows} == {("True", "False")}


@pytest.mark.parametrize("text", ["=A1", "+1", "-1", "@SUM(A1)", "\t=A1", " \n=A1", "＝A1"])
def test_whatever_starts_a_formula_is_quoted(text):
    assert escape_formula(text) == f"'{text}"
    assert escape_formula(f"a{text}") == f"a{text}"


def test_junit_tells_errors_from_failures(run):
    root = ElementTree.fromstring(exported("junit"))
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["7", "2", "1", "3"]
    assert [len(root.findall(f".//{tag}")) for tag in ("testcase", "failure", "error", "skipped")] == [7, 2, 1, 3]
    assert root.find(".//testcase[error]").get("name") == "split-the-bill#1"
    assert root.find(".//failure").text.endswith(SHOWN)
    assert "(scripted)" in root.get("name") and "INCOMPLETE" in root.get("name")


def test_free_running_a_junit_case_is_a_dialogue():
    answers = {"word-meaning#1": "[Dictionary(", "early-flight-alarm#3": "No.", "split-the-bill#2": NO_ANSWER}
    store_run("r", answers, only=FEW, mode="free")
    cases = ElementTree.fromstring(exported("junit")).findall(".//testcase")
    assert [(case.get("name"), [each.tag for each in case]) for case in cases] == [
        ("word-meaning", []),  # it recovered from its mistake
        ("early-flight-alarm", ["failure"]),
        ("split-the-bill", ["error"]),
    ]


def test_markdown_renders_model_text_as_text(run):
    page = Page(MarkdownIt().enable("table").render(exported("markdown")))
    assert MARKUP in page.text
    assert not {"img", "a", "em", "code"} & {tag for tag, _ in page.tags}
    assert "gold (scripted)" in page.text and "INCOMPLETE" in page.text and "33.33%" in page.text


def test_the_page_stands_alone_and_holds_model_text_as_text(run):
    page = Page(exported("html"))
    assert SHOWN in page.text and MARKUP in page.text
    assert [tag for tag, _ in page.tags if tag in ("script", "img", "link")] == ["script"]
    assert {attrs[key] for _, attrs in page.tags for key in ("src", "href") if key in attrs} == {"#steps"}
    assert "Incomplete." in page.text and "Scripted." in page.text and len(page.statuses) == 7


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_the_longest_reply_and_a_lone_surrogate_in_a_call_are_reported(mode):
    longest = "\udc00 " + "x" * (MAX_REPLY - 2)
    store_run(
        "r", {"word-meaning#1": "[Dictionary(keyword='\ud800')]", "split-the-bill#1": longest}, only=FEW[::2], mode=mode
    )
    texts = {format: exported(format) for format in EXPORTERS}
    assert longest in [row["reply"] for row in json.loads(texts["json"])["rows"]]
    assert all(len(texts[format]) < 50_000 for format in ("markdown", "junit", "html"))
    assert len(ElementTree.fromstring(texts["junit"]).findall(".//testcase")) >= 2
    for step in ("word-meaning#1", "split-the-bill#1"):
        assert "\ufffd" in goldcall("show", "r", "--step", step).stdout


def test_a_long_page_keeps_the_failures(run, monkeypatch):
    monkeypatch.setattr(html_module, "MAX_HTML_STEPS", 4)
    page = Page(exported("html"))
    assert page.statuses == ["wrong", "unscored", "wrong", "unanswered"]
    assert "lists 4 of 7 steps" in page.text


def test_a_run_with_no_scored_call_exports():
    store_run("r", {"word-meaning#1": NO_ANSWER}, only=FEW[:1])
    assert "| all | accuracy | not available |" in exported("markdown")
    assert Page(exported("html")).statuses == ["unanswered", "unscored"]


@pytest.mark.parametrize(("name", "format"), [("a.md", "md"), ("a.XML", "junit"), ("a.html", "html")])
@pytest.mark.slow
def test_the_extension_gives_the_format(run, name, format):
    assert goldcall("export", "r", "--out", name).stdout == ""
    assert Path(name).read_text("utf-8") == goldcall("export", "r", "--format", format).stdout


def test_bad_destinations_are_explained_and_nothing_is_lost(run, tmp_path):
    journal = journal_path("r").read_bytes()
    for words, message in [
        (["--out", "a.txt"], "does not tell the format"),
        (["--out", "nowhere/a.csv"], "there is no folder nowhere"),
        (["--out", ".", "--to", "csv"], "cannot write"),
        (["--out", journal_path("r"), "--to", "csv"], "keeps its runs there"),
        (["--json", "--to", "csv"], "different formats"),
        (["--to", "predictions", "--out", "folder"], "only for api-bank"),
    ]:
        with pytest.raises(UserError, match=message):
            goldcall("export", "r", *words)
    assert journal_path("r").read_bytes() == journal
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_a_write_that_fails_midway_leaves_the_old_files(tmp_path):
    def until_the_disk_is_full():
        yield "new"
        raise OSError(28, os.strerror(28))

    first, second = tmp_path / "first", tmp_path / "second"
    write_files({first: ["old"], second: ["old"]})
    with pytest.raises(UserError, match="second: cannot write"):
        write_files({first: ["new"], second: until_the_disk_is_full()})
    assert {path: path.read_text("utf-8") for path in tmp_path.iterdir()} == {first: "old", second: "old"}


def of_predictions(summary):
    """A prediction file is scored step by step, with no episodes to check for hallucinated results."""
    return [each for each in summary["scores"] if each["metric"] != "fabrication"]


@pytest.mark.slow
def test_predictions_hold_every_original_id_and_score_as_the_run_did():
    data = shared("data/api-bank")
    store_run("r", sloppy(0.3), suite="api-bank", data=str(data), format="paper", groups=("level-2", "level-3"))
    assert "Note" not in goldcall("export", "r", "--to", "predictions", "--out", "out").stderr
    prompts = {name: name for name in ("level-2-api", "level-2-response")}
    prompts |= {"level-3-api": "level-3-batch-inf", "level-3-response": "level-3-batch-inf-response"}
    for ours, theirs in prompts.items():
        written = [json.loads(line) for line in Path(f"out/{ours}.jsonl").read_text("utf-8").splitlines()]
        asked = json.loads((data / "test-data" / f"{theirs}.json").read_text("utf-8"))
        keys = [key for key in written[0] if key != "pred"]
        assert sorted([row[key] for key in keys] for row in written) == sorted(
            [row[key] for key in keys] for row in asked
        )
    scored, shown = goldcall_json("score", *Path("out").iterdir(), "--data", data), goldcall_json("show", "r")
    assert (scored["scores"], scored["errors"]) == (of_predictions(shown), shown["errors"])


@pytest.mark.slow
@pytest.mark.parametrize("format", ["react", "native"])
def test_rewritten_predictions_score_as_the_run_did(format):
    data = shared("data/api-bank")
    store_run("r", sloppy(0.5), suite="api-bank", data=str(data), format=format, groups=("level-2",))
    notes = goldcall("export", "r", "--out", "all.jsonl").stderr
    assert "rewritten in brackets" in notes and "judged otherwise" not in notes
    scored = goldcall_json("score", "all.jsonl", "--data", data, "--rules", "corrected")
    assert scored["scores"] == of_predictions(goldcall_json("show", "r"))


def test_predictions_are_of_one_repeat_and_say_what_they_lack():
    answers = {"level-3-0#1@2": "No.", "level-3-0#2@2": NO_ANSWER}
    store_run("r", answers, suite="api-bank", data=str(shared("data/api-bank")), only=("level-3-0",), repeats=2)
    second = goldcall("export", "r", "--to", "predictions", "--repeat", 2)
    rows = [json.loads(line) for line in second.stdout.splitlines()]
    assert (rows[0], rows[1]["api_id"]) == ({"sample_id": 0, "api_id": 0, "pred": "No."}, 2)
    assert "incomplete: 1 of" in second.stderr and "only some dialogues" in second.stderr
