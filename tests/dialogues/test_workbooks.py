"""Excel workbooks, and what spreadsheets and YAML do to gold values."""

import json
from datetime import date, datetime
from pathlib import Path

import pytest
from openpyxl import Workbook

from goldcall.dialogues import UserError
from goldcall.dialogues.load import load_dialogues, read_dialogues

HEADER = ["request", "api", "arguments.day", "arguments.n"]


def save(name, **sheets):
    workbook = Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(name)
    return Path(name)


def test_a_sheet_reads_as_its_csv_file_does():
    rows = [["Our tests"], [], [None, *HEADER], [None, "Zürich?", "f", date(2025, 6, 21), 3], []]
    rows += [[None, "At?", "f", datetime(2025, 6, 21, 14, 30), 0.1 + 0.2], [None, "On?", "f", "007", True]]
    Path("t.csv").write_text(
        f"{','.join(HEADER)}\nZürich?,f,2025-06-21,3\nAt?,f,2025-06-21T14:30:00,0.3\nOn?,f,007,true\n", "utf-8"
    )
    assert read_dialogues(save("t.xlsx", tests=rows)) == read_dialogues(Path("t.csv"))


def test_each_sheet_with_the_columns_is_read_and_a_problem_names_its_sheet_and_row():
    loaded = load_dialogues(save("t.xlsx", a=[HEADER, ["A", "f"]], notes=[["Hi"]], b=[[], HEADER, ["B", "f"], ["C"]]))
    assert [entry.dialogue.id for entry in loaded.entries][:2] == ["t-a-1", "t-b-1"]
    assert [str(problem).partition(":")[0] for problem in loaded.problems] == ["t-b.xlsx, line 4"]
    assert ["the sheet notes is not read" in str(note) for note in loaded.notes] == [True]


def test_in_a_folder_a_workbook_gives_way_to_its_csv_file():
    Path("d").mkdir()
    Path("d/t.csv").write_text("request,api\nA,f\n")
    save("d/t.xlsx", a=[HEADER, ["Old", "f"]])
    save("d/u.xlsx", a=[HEADER, ["B", "f"]])
    save("d/budget.xlsx", a=[["cost"]])
    assert [dialogue.turns[0].text for dialogue in read_dialogues(Path("d"))] == ["A", "B"]


@pytest.mark.parametrize("size", [0, 30, 3000])
def test_a_damaged_workbook_is_an_error(size):
    path = save("t.xlsx", a=[HEADER])
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(UserError, match=r"t\.xlsx: the workbook cannot be read"):
        read_dialogues(path)


@pytest.mark.parametrize(
    ("format", "bad", "good"),
    [("date", "45829", "2025-06-21"), ("date-time", "21/06/2025 14:30", "2025-06-21T14:30:00Z"),
     ("time", "2:30 PM", "14:30:00"), ("email", "Emil", "emil@example.com")],
)  # fmt: skip
def test_a_gold_value_that_does_not_fit_its_format_is_a_warning(goldcall, format, bad, good):
    schema = {"type": "object", "properties": {"day": {"type": "string", "format": format}}}
    Path("tools.json").write_text(json.dumps([{"name": "f", "parameters": schema}]))
    Path("t.csv").write_text(f"request,api,arguments.day\nA,f,{good}\nB,f,{bad}\n")
    warning = f"t.csv, line 3: t-2: f declares day as a {format}"
    ran = goldcall("data", "check", "t.csv", "--apis", "tools.json")
    assert warning in ran.out and "0 problems, 1 warning" in ran.out
    assert warning in goldcall("--batch", "--model", "gold", "--suite", "t.csv", "--apis", "tools.json").out


@pytest.mark.parametrize(
    ("text", "cut"),
    [("Café order #12 is late", "#12"), ("Post it to #general", "#general"), ("Ticket # 7", "# 7"),
     ("Hello  # a comment", None), ("'Order #12'", None), ("C# is fine", None), ("Hi  # 2 calls follow", None)],
)  # fmt: skip
def test_yaml_text_that_ends_at_a_hash_is_a_warning(text, cut):
    Path("d.yaml").write_text(f"version: 1\ndialogues:\n- id: a\n  turns:\n  - user: {text}\n  - no_call:\n", "utf-8")
    notes = [(note.line, note.cause.split("`")[1]) for note in load_dialogues(Path("d.yaml")).notes]
    assert notes == ([(5, cut)] if cut else [])
