"""`goldcall score` on BFCL's result files."""

import json
from pathlib import Path

import pytest

import goldcall as api
from support import shared
from support.bfcl import accuracies, write_rows

AREA, PLOT = "simple_python_0", "simple_python_1"
ROWS = [{"id": AREA, "result": "[geo.area(side=3)]"}, {"id": PLOT, "result": "[plot(at=[2, 1], marks=[3])]"}]


@pytest.fixture
def score(goldcall, made_up):
    return lambda rows, *options: goldcall("score", write_rows("rows.json", rows), *made_up, *options)


def classes(ran):
    return [json.loads(line)["error_class"] for line in ran.out.splitlines()]


def test_each_shape_of_row(score):
    answers = [
        ({"result": "geo.area(side=6/2)", "latency": 1.2}, None),
        ({"result": [{"geo_area": '{"side": 3}'}]}, None),
        ({"result": [{"geo.area": {"side": 3}}]}, None),
        ({"calls": [{"name": "geo.area", "arguments": {"side": 3}}]}, None),
        ({" Calls": [{"Name": "geo.area", "arguments": '{"side": 3}'}]}, None),
        ({"result": "[geo_area(side=3)]"}, "invented_api"),
        ({"calls": [{"name": "geo_area", "arguments": {"side": 3}}]}, "invented_api"),
        ({"result": [{"geo_area": '{"side": 3'}]}, "bad_format"),
        ({"result": []}, "no_call"),
        ({"result": ["I cannot.", "[geo.area(side=3)]"]}, "no_call"),
        ({"result": None}, "empty"),
    ]
    assert classes(score([{"id": AREA} | row for row, _ in answers], "--each")) == [
        error_class for _, error_class in answers
    ]


def test_a_missing_entry_is_wrong_but_a_category_without_rows_has_no_score(score):
    ran = score([ROWS[0], {"id": "irrelevance_0", "result": "No."}], "--json")
    unrun = dict.fromkeys(["parallel", "live_irrelevance", "live_relevance"])
    assert accuracies(ran.json) == {"simple_python": 0.5, "irrelevance": 1} | unrun
    assert ran.json["steps"] == {"total": 3, "errored": 0, "missing": 1}
    assert "1 steps are missing" in ran.err


def test_a_missing_entry_does_not_pass_for_no_call(goldcall):
    path = write_rows("rows.json", [{"id": "irrelevance_0", "result": "No."}])
    ran = goldcall("score", path, "--suite", "bfcl", "--data", shared("data/bfcl"), "--group", "irrelevance", "--json")
    assert accuracies(ran.json) == {"irrelevance": round(1 / 240, 6)}


def test_a_models_folder(data):
    write_rows("result/m/non_live/BFCL_v4_simple_python_result.json", ROWS)
    write_rows("result/m/non_live/BFCL_v4_simple_java_result.json", [{"id": "simple_java_0", "result": ""}])
    with pytest.warns(UserWarning, match="not scored: BFCL_v4_simple_java_result.json"):
        result = api.score(Path("result/m"), suite="bfcl", data=data, group="simple_python")
    assert (result.value(), [row["correct"] for row in result.steps()]) == (0.5, [True, False])


TAGGED = '<tool_call>\n{"name": "geo.area", "arguments": {"side": 3}}\n</tool_call>'


@pytest.mark.parametrize(
    "text",
    [
        TAGGED,
        "<think>Hm.</think><tool_call><function=geo_area><parameter=side>3</parameter></function></tool_call>",
        '[TOOL_CALLS]geo_area[ARGS]{"side": 3}',
        '{"name": "geo.area", "parameters": {"side": 3}}',
    ],
)
def test_results_in_the_models_own_syntax_are_read(score, text):
    ran = score([{"id": AREA, "result": text}, {"id": "irrelevance_0", "result": text}], "--json")
    assert (accuracies(ran.json)["simple_python"], accuracies(ran.json)["irrelevance"]) == (0.5, 0)
    assert ran.json["format"] == "native"
    assert "own syntax" in ran.err
    assert any("own syntax" in note for note in ran.json["notes"])


@pytest.mark.parametrize("format", ["paper", "native", "react"])
def test_a_format_that_is_named_is_kept_with_a_warning(score, format):
    ran = score([{"id": AREA, "result": TAGGED}], "--each", "--format", format)
    assert classes(ran) != [None]
    assert "No call could be read" in ran.err
    assert "--format json reads them" in ran.err
    assert classes(score([], "--each", "--format", "json")) == [None]


def test_a_slip_in_prompt_mode_gets_bfcls_verdict(score):
    ran = score([ROWS[0], {"id": AREA, "result": TAGGED}, {"id": "irrelevance_0", "result": "No."}], "--each")
    assert classes(ran) == [None, "no_call", None]
    assert "own syntax, and are not read: 1" in ran.err


def test_a_call_in_another_syntax_is_not_a_right_no_call_in_our_formats(score):
    ran = score([{"id": "irrelevance_0", "result": TAGGED}], "--each", "--format", "react")
    assert classes(ran) == ["bad_format"]


def test_files_without_any_call_are_noticed_only_if_one_is_due(score):
    assert score([{"id": "irrelevance_0", "result": "No."}], "--each").err == ""
    assert "No call could be read" in score([{"id": AREA, "result": "CALL geo.area WITH 3"}]).err


def test_version_3_is_scored_and_its_unknown_ids_are_counted(goldcall, made_up):
    rows = [ROWS[0] | {"id": "simple_0"}, {"id": "simple_77", "result": ""}, ROWS[1] | {"id": "simple_1"}]
    write_rows("result/BFCL_v3_simple_result.json", rows)
    ran = goldcall("score", "result", *made_up, "--json")
    assert (accuracies(ran.json)["simple_python"], ran.json["steps"]) == (0.5, {"total": 2, "errored": 0})
    assert "no such id: 1" in ran.err
    assert "line 2" in ran.err
    assert any("earlier BFCL" in note for note in ran.json["notes"])
    lines = goldcall("score", "result", *made_up, "--each").out.splitlines()
    assert [json.loads(line)["correct"] for line in lines] == [True, None, False]


def test_files_without_any_known_id_are_bad_input(score):
    ran = score([{"id": "simple_python_10", "result": ""}, {"id": "java_0", "result": ""}])
    assert (ran.status, ran.out) == (2, "")
    assert "rows.json, line 1: " in ran.err
    assert "no entry simple_python_10" in ran.err


def test_text_beside_native_calls_and_failed_requests_are_noticed(score):
    rows = [ROWS[0], {"id": PLOT, "result": []}, {"id": "irrelevance_0", "result": "Error during inference: 429"}]
    ran = score(rows, "--each")
    assert "--format native reads none" in ran.err
    assert "a failed request: 1" in ran.err
    assert classes(score([], "--each", "--format", "native")) == ["no_call", "no_call", None]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_people_save_it(goldcall, score, made_up, encoding):
    Path("é x.json").write_bytes(json.dumps(ROWS, indent=2).replace("\n", "\r\n").encode(encoding))
    assert goldcall("score", "é x.json", *made_up, "--json").json == score(ROWS, "--json").json


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROWS[0], "simple_python_0 is at rows.json, line 1 too"),
        ({"id": "multiple_1", "result": ""}, "which --group leaves out"),
        ({"accuracy": 0.5, "correct_count": 1}, "give its result file"),
        ({"id": PLOT}, "either result or calls"),
        ({"id": PLOT, "result": "", "calls": []}, "either result or calls"),
        ({"id": PLOT, "result": [["f()"]]}, "result must be"),
        ({"id": PLOT, "result": [{"name": "plot", "arguments": {}}]}, "belongs under calls"),
        ({"id": PLOT, "calls": [{"name": "plot", "args": {}}]}, "needs a name, as text, and arguments"),
    ],
)
def test_a_bad_row_is_named(score, row, message):
    ran = score([ROWS[0], row])
    assert (ran.status, ran.out) == (2, "")
    assert "rows.json, line 2: " in ran.err
    assert message in ran.err


def test_an_empty_file_is_bad_input(score):
    assert "no predictions here" in score([]).err
