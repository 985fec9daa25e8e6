"""The APIs against what the original's did, and against API-Bank's catalogue and gold calls."""

import json
import re
from datetime import datetime

import pytest

from goldcall.apis import Sandbox, describe_tool
from goldcall.apis.packs import builtin_apis
from goldcall.dialogues import SEARCH, Call, ToolCalls
from goldcall.suites.api_bank.toolsets import assistant_toolset
from support import shared, shared_rows


@pytest.fixture(scope="module")
def rows():
    return shared_rows("conformance/api-bank/api-behaviour.jsonl")


def conformance(name):
    return json.loads(shared(f"conformance/api-bank/{name}").read_text(encoding="utf-8"))


def set_of(row):
    return "planner" if row["levels"] == [3] else "assistant"


def run(toolsets, row):
    sandbox = Sandbox(toolsets[set_of(row)], [Call(call["api"], call["args"]) for call in row["setup"]])
    return sandbox.run(Call(row["api"], row["args"]))


def padded(arguments):
    def pad(value):
        try:
            return datetime.strptime(value, "%Y-%m-%d %H:%M:%S").isoformat(" ")
        except (TypeError, ValueError):
            return value

    return {name: pad(value) for name, value in arguments.items()}


def defect(row):
    """The defect of the original that a row shows, if any."""
    if row["api"] == "DocumentQA" and row["output"]:
        return "D7: stored answers are ignored"
    if row["exception"] and padded(row["args"]) != row["args"]:
        return "D9: stamps are compared as text"
    if row["api"] == "Calculator" and re.search(r"\([^)]*\(|\d\(|(^|[*/])-|\d\.\d", row["args"]["formula"]):
        return "D12: signs, nesting and decimals"
    if row["check"] == "fails" and row["setup"] == [{"api": row["api"], "args": row["args"]}]:
        return "D14: a search spoils the rows that it returns"
    return None


def showing(rows, code):
    found = [row for row in rows if (defect(row) or "").startswith(f"{code}:")]
    assert found
    return found


def shape(value):
    return {key: shape(item) for key, item in value.items()} if isinstance(value, dict) else (type(value), len(value))


def agrees(row, result):
    if row["check"] == "random":
        return result.error is None and shape(result.output) == shape(row["output"])
    fails = row["check"] != "exact" or row["exception"] is not None
    return result.output == row["output"] and bool(result.error) == fails


def test_every_row_without_a_defect_agrees_but_for_reworded_calendar_items(toolsets, rows):
    sound = [row for row in rows if not defect(row)]
    assert len(sound) > 0.95 * len(rows)
    differing = [row for row in sound if not agrees(row, run(toolsets, row))]
    assert len(differing) == 3
    for row in differing:  # the original cannot find a calendar item whose text is given in capitals
        assert row["exception"] and run(toolsets, row).error is None
        assert row["args"].get("content", row["args"].get("meeting_topic")).isupper()


def test_d7_document_qa_gives_the_stored_answers(toolsets, rows, data):
    for row in showing(rows, "D7"):
        stored = data.table("QuestionAnswering")[row["args"]["url"].strip()]
        answers = {pair["question"].lower(): pair["answer"] for pair in stored}
        question, output = row["args"]["question"].strip().lower(), run(toolsets, row).output
        if question.endswith("?"):
            assert output == answers[question] if question in answers else output in answers.values()
        else:
            assert "cannot answer" in output


@pytest.mark.parametrize("code", ["D9", "D14"])
def test_a_call_gives_what_the_original_gives_with_padded_stamps_in_fresh_state(toolsets, rows, code):
    for row in showing(rows, code):
        twin = next(
            other
            for other in rows
            if (other["api"], other["args"], other["setup"]) == (row["api"], padded(row["args"]), [])
        )
        assert twin["output"] is not None
        assert run(toolsets, row).output == twin["output"]


def test_d12_calculator_gives_the_value(toolsets, rows):
    values = {"((1+2))*3": 9, "(2*(3+4))": 14, "-3+5": 2, "5*-3": -15, "1.5+1": 2.5, "2(3+4)": 14}
    assert {row["args"]["formula"]: run(toolsets, row).output for row in showing(rows, "D12")} == values


@pytest.mark.parametrize("set_name", ["assistant", "planner"])
def test_names_parameters_and_outputs_are_the_catalogue_s(set_name):
    def kind(name):
        return "dict" if name == "json" else name.partition("(")[0]

    listed = {
        entry["name"]: (
            [(field["name"], kind(field["type"]), field["required"]) for field in entry["parameters"]],
            [(field["name"], kind(field["type"])) for field in entry["outputs"]],
        )
        for entry in conformance("catalog.json")
        if set_of(entry) == set_name and entry["name"] != SEARCH
    }
    ours = {
        tool["name"]: (
            [(name, kind(field["type"]), "optional" not in field) for name, field in tool["input_parameters"].items()],
            [(name, field["type"]) for name, field in tool["output_parameters"].items()],
        )
        for tool in (describe_tool(api.tool) for api in builtin_apis(set_name).values())
    }
    assert ours == listed


def test_level_3_is_rebuilt_but_for_two_hotel_rows(toolsets):
    tables = conformance("level3-tables.json")
    rebuilt = {name: toolsets["planner"].tables[name] for name in tables}
    assert rebuilt == tables | {"hotels": tables["hotels"][:3]}


def test_level_3_gold_calls_give_their_recorded_results(toolsets, levels):
    for dialogue in levels[3]:
        sandbox = Sandbox(toolsets["planner"])
        for turn in dialogue.turns:
            if isinstance(turn, ToolCalls) and turn.calls[0].name != SEARCH:
                assert sandbox.run(turn.calls[0]).output == turn.results[0].output


def test_models_are_shown_the_data_s_words_with_our_types(toolsets, data, levels):
    ours, theirs = builtin_apis("assistant")["AddMeeting"], data.descriptions["AddMeeting"]
    shown = toolsets["assistant"].apis["AddMeeting"]
    assert describe_tool(shown.tool) == theirs
    assert shown.tool.parameters["properties"]["attendees"]["items"] == {"type": "string"}
    assert ours.tool.description in shown.phrases
    found = levels[3][0].turns[1].results[0].output
    assert describe_tool(toolsets["planner"].apis[found["name"]].tool) == found
    for toolset in toolsets.values():
        assert toolset.apis[SEARCH].tool.description == data.descriptions[SEARCH]["description"]


def test_a_table_s_file_is_read_once_and_only_when_needed(data, monkeypatch):
    read, table = [], type(data).table
    monkeypatch.setattr(type(data), "table", lambda self, name: read.append(name) or table(self, name))
    toolset = assistant_toolset(data, [])
    assert read == []
    for _ in range(2):
        Sandbox(toolset).run(Call("CheckToken", {"token": "none"}))
    assert read == ["Account"]
