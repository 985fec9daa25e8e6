"""API-Bank as a suite: its counts, the corrected rules, the paper's prompts, and damaged data."""

import json
import shutil
from collections import Counter

import pytest

from goldcall.dialogues import Episode, Reply, UserError
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.step import observe
from goldcall.suites.api_bank.predictions import read_prediction_file, score_text
from support import shared, shared_rows
from support.scripted import suite_named
from support.stored import store_run

VERDICTS = "conformance/api-bank/verdicts.jsonl"
ALWAYS_RIGHT = {
    "curly_quotes",
    "optional_arg_added",
    "second_call_same_line_overrides",
    "two_calls_same_line",
    "two_calls_two_lines",
}
DEPENDS_ON_THE_API = {"missing_arg", "lower_case", "upper_case", "padded_value", "underscores"}


@pytest.fixture
def suite():
    return suite_named("api-bank")


def test_the_counts_are_the_papers(suite):
    calls = Counter(dialogue.group for dialogue in suite.dialogues for _ in dialogue.calls)
    assert calls == {"level-1": 389, "level-2": 119, "level-3": 245}
    assert len(suite.by_id) == 214 + 50 + 50
    assert sum(sum(suite.info.step_weights(dialogue)) for dialogue in suite.dialogues) == 1307
    assert sum(len(dialogue.steps) for dialogue in suite.dialogues) == 1307 - 26
    assert suite.info.notes_for("corrected") == []


@pytest.mark.slow
def test_the_corrected_rules_follow_each_rows_intent(suite):
    rows, predictions = shared_rows(VERDICTS), read_prediction_file(shared(VERDICTS), suite.dataset)
    seen = Counter()
    for row, prediction in zip(rows, predictions, strict=True):
        attempt = score_text(prediction.dialogue, prediction.step, prediction.text, suite)
        right, kind = attempt.verdict.status == "right", row["mutation"]
        seen[row["intent"], right] += 1
        if row["intent"] == "debatable" and kind not in DEPENDS_ON_THE_API and not kind.startswith("paraphrase"):
            assert right == (kind in ALWAYS_RIGHT), row
    assert (seen["same", True], seen["same", False]) == (499, 0)
    assert (seen["different", False], seen["different", True]) == (298, 0)


@pytest.mark.parametrize(
    ("content", "right"),
    [
        ("Don", True),
        ("Don't forget our meeting tomorrow at 2pm.", True),
        ("Don't forget our meeting tomorrow at 3pm.", False),
        ("Don't come.", False),
    ],
)
def test_the_email_that_gold_cuts_at_an_apostrophe(suite, content, right):
    text = f"[SendEmail(receiver='john@example.com', subject='Meeting Reminder', content=\"{content}\")]"
    assert (score_text(suite.by_id["SendEmail-level-1-1"], 0, text, suite).verdict.status == "right") == right


def test_paper_sends_the_datas_prompts_byte_for_byte(suite, tmp_path):
    names = ["level-3-batch-inf", "level-3-batch-inf-response"]
    names += [f"level-{level}-{kind}" for level in (1, 2) for kind in ("api", "response")]
    paper, checked = suite.formats.paper(), 0
    for path in (shared(f"data/api-bank/test-data/{name}.json") for name in names):
        rows = json.loads(path.read_bytes())
        lines = (json.dumps(row | {"pred": "", "input": "", "instruction": ""}) for row in rows)
        (tmp_path / "rows.jsonl").write_text("\n".join(lines), encoding="utf-8")
        for row, found in zip(rows, read_prediction_file(tmp_path / "rows.jsonl", suite.dataset), strict=True):
            request = paper.request(observe(Episode(found.dialogue, "teacher", start=found.step), suite))
            assert request.messages == [{"role": "user", "content": row["instruction"] + row["input"]}]
            checked += 1
    assert checked == 1307


def test_a_call_that_the_server_rejected_passes_under_neither_set_of_rules(goldcall):
    rejected = Reply("[Calculator(formula='(5+6)*3')]", rejected="The call could not be parsed.")
    name = "Calculator-level-1-1"
    store_run("run", {f"{name}#1": rejected}, suite="api-bank", data=str(shared("data/api-bank")), only=(name,))
    for rules in ("corrected", "original"):
        scores = goldcall("show", "run", "--rules", rules, "--json").json["scores"]
        assert {score["value"] for score in scores if score["metric"] == "accuracy"} == {0}
    assert "Calculator(" not in goldcall("export", "run", "--to", "predictions").out


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return shutil.copytree(
        shared("data/api-bank"), tmp_path_factory.mktemp("copy") / "data", copy_function=shutil.copyfile
    )


@pytest.fixture
def damage(copy):
    """Opens the suite with one file replaced, or removed."""
    saved = {}

    def open_damaged(name, text):
        saved[copy / name] = (copy / name).read_bytes()
        (copy / name).unlink() if text is None else (copy / name).write_text(text, encoding="utf-8")
        return open_suite(Settings(suite="api-bank", data=str(copy)))

    yield open_damaged
    for path, data in saved.items():
        path.write_bytes(data)


DIALOGUE_FILE = "lv1-lv2-samples/level-1-given-desc/AddAlarm-level-1-1.jsonl"
NO_INPUT = '{"role": "API", "api_name": "Dictionary", "result": {"input": {}, "output": 1}}'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (DIALOGUE_FILE, '{"role": "User", "text": "Hi"}\n{"role": "AI"', "AddAlarm-level-1-1.jsonl, line 2"),
        (DIALOGUE_FILE, '{"role": "Robot"}', "line 1: a turn needs"),
        (DIALOGUE_FILE, NO_INPUT, "damaged.*AddAlarm-level-1-1.jsonl"),
        (DIALOGUE_FILE, NO_INPUT.replace("Dictionary", "AddAlarms"), "Did you mean AddAlarm"),
        ("init_database/Account.json", "[1]", "damaged.*Account.json"),
        ("init_database/Wiki.json", None, "Wiki.json"),
        ("test-data/level-3.json", "[{}]", "level-3.json, line 1"),
        ("test-data/level-1-api.json", "<html>", "level-1-api.json, line 1"),
    ],
)
@pytest.mark.slow
def test_a_damaged_folder_is_refused_before_any_request(damage, name, text, message):
    with pytest.raises(UserError, match=message):
        damage(name, text)


@pytest.mark.slow
def test_a_folder_that_lacks_a_dialogue_says_so_beside_the_scores(damage):
    [note] = damage(DIALOGUE_FILE, None).info.notes_for("corrected")
    assert DIALOGUE_FILE in note


def test_a_changed_table_is_noticed_and_changes_what_a_run_records(suite, damage, copy):
    name = "init_database/Account.json"
    changed = damage(name, (copy / name).read_text(encoding="utf-8").replace("pass123", "pass124"))
    assert name in changed.dataset.note
    assert changed.dataset.data_hash != suite.dataset.data_hash
