"""A run's causes, on scripted models with planted mistakes."""

import hashlib
import json
import random
import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from goldcall import score
from goldcall.dialogues import Call, ToolCalls
from goldcall.reports.causes import find_causes
from goldcall.reports.causes.clues import Strength
from goldcall.reports.causes.values import compare_values
from goldcall.reports.report import Report
from goldcall.runs.stored import StoredRun
from support import shared
from support.stored import goldcall, goldcall_json, sloppy, store_run

PLACES = [
    "Lake House",
    "Old Mill",
    "Garden Room",
    "Stone Hall",
    "Boat Shed",
    "Roof Terrace",
    "North Barn",
    "Tea Lounge",
]
TOOLS = """
from goldcall import tool


@tool
def book_room(place: str, start: str, guests: int, phone: str = "") -> str:
    '''Books a room.

    Args:
        phone: Such as 555-0100.
    '''
    return "ok"


@tool
def order_taxi(address: str, pickup: str, seats: int, phone: str = "") -> str:
    '''Orders a taxi.

    Args:
        phone: Such as 555-0100.
    '''
    return "ok"
"""


@pytest.fixture(autouse=True)
def _suite():
    """Eight dialogues, on two tools that name their parameters differently."""
    lines = ["version: 1", "dialogues:"]
    for number, place in enumerate(PLACES):
        tool, *names = (
            ("book_room", "place", "start", "guests") if number % 2 else ("order_taxi", "address", "pickup", "seats")
        )
        values = (place, f"2025-03-{13 + number} {9 + number:02}:{10 + 5 * number}:00", 2 + number, f"020-71{number}9")
        arguments = dict(zip([*names, "phone"], values, strict=True))
        lines += [f"- id: d{number}", "  turns:", f"  - user: Arrange {', '.join(map(str, values))}"]
        lines += [f"  - call: {tool}", f"    arguments: {arguments}"]
    Path("suite.yaml").write_text("\n".join(lines), encoding="utf-8")
    Path("tools.py").write_text(TOOLS, encoding="utf-8")


def causes_of(alter, **settings):
    """`alter` is given a dialogue's number and its gold call, and gives the model's call or its text."""

    def answer(place, gold):
        if not isinstance(gold, ToolCalls) or "#1" not in place:
            return "Bye."
        answer = alter(int(place[1]), gold.calls[0])
        return replace(gold, calls=(answer,)) if isinstance(answer, Call) else answer

    store_run("r", answer, suite="suite.yaml", apis="tools.py", **settings)
    return Report(StoredRun("r")).causes


def changing(position, change):
    def alter(number, call):
        name = list(call.arguments)[position]
        return Call(call.name, call.arguments | {name: change(call.arguments[name])})

    return alter


def shifted(**offset):
    return changing(1, lambda text: str(datetime.fromisoformat(text) + timedelta(**offset)))


def with_arguments(change):
    return lambda number, call: Call(call.name, change(call.arguments))


def swap_first_and_last(arguments):
    first, *_, last = arguments
    return arguments | {first: arguments[last], last: arguments[first]}


AS_US_DATE = changing(1, lambda text: f"{datetime.fromisoformat(text):%m/%d/%Y %I:%M %p}")
NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine")
PLANTED = {
    "another format": AS_US_DATE,
    "5 hours early": shifted(hours=-5),
    "wrong year": changing(1, lambda text: "2023" + text[4:]),
    "“00” in place of a part": changing(1, lambda text: text[:14] + "00:00"),
    "100 times too large": changing(2, lambda number: 100 * number),
    "too high by 1": changing(2, lambda number: number + 1),
    "wrong sign": changing(2, lambda number: -number),
    "Adds “\\+44 ” before": changing(3, "+44 {}".format),
    "Drops characters": changing(0, lambda text: re.sub("[aeiou]", "", text)),
    "first 5 characters": changing(3, lambda text: text[:5]),
    "code of 32 characters": changing(0, lambda text: hashlib.md5(text.encode()).hexdigest()),
    "“Paris”, whatever": changing(0, lambda text: "Paris"),
    "tool's description": changing(3, lambda text: "555-0100"),
    "written in words": changing(2, lambda number: NUMBER_WORDS[number - 2]),
    "placeholder": changing(3, lambda text: "<phone number>"),
    "swapped": with_arguments(swap_first_and_last),
    "first argument is missing": with_arguments(lambda arguments: dict(list(arguments.items())[1:])),
    "name is in another case": with_arguments(lambda arguments: {key.title(): arguments[key] for key in arguments}),
    "Adds “_v2” after the tool name": lambda number, call: Call(call.name + "_v2", call.arguments),
    "Confuses the tools": lambda number, call: Call("order_taxi" if number % 2 else "book_room", call.arguments),
    "Asks the user": lambda number, call: f"Question {number}: what is your phone number?",
}


@pytest.mark.parametrize("words", PLANTED)
def test_one_mistake_across_tools_and_parameters_is_one_cause(words):
    [cause] = causes_of(PLANTED[words])
    assert re.search(words, cause.text) and cause.count == len(PLACES)
    suggestion = cause.suggestion.text if cause.suggestion else ""
    assert not re.search(rf"2025|020-|{'|'.join(PLACES)}", suggestion)


def test_a_suggestion_gives_the_layout_of_golds_dates():
    [cause] = causes_of(AS_US_DATE)
    assert cause.text.endswith("(pickup, start)") and "as YYYY-MM-DD HH:MM:SS" in cause.suggestion.instruction


DATE_FORMATS = ["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%B %d, %Y", "%d %b %Y", "%Y%m%d"]


@pytest.mark.parametrize("day", [datetime(2025, 6, 12), datetime(2025, 6, 2), datetime(2025, 11, 23)])
def test_a_date_in_any_format_against_gold_in_any_other_is_only_that(day):
    dates = [day.strftime(format) for format in DATE_FORMATS]
    for gold in dates:
        for given in {*dates, f"{day.day}.{day.month}.25", f"2025-{day.month}-{day.day}"} - {gold}:
            texts = [clue.text for clue in compare_values(gold, given) if clue.strength < Strength.BROAD]
            assert texts == ["The right date or time, in another format"], (gold, given)


def test_a_layout_is_suggested_only_where_gold_shows_the_order_of_day_and_month():
    def suggest(gold, given):
        return next(compare_values(gold, given)).suggestion.instruction

    assert "as DD/MM/YYYY" in suggest("23/11/2025", "Nov 23, 2025")
    assert "as MM/DD/YYYY" in suggest("06/12/2025", "2025-06-12")
    assert "YYYY" not in suggest("06/12/2025", "6.12.25")
    assert not [clue for clue in compare_values("06/12/2025", "06/11/2025") if "date" in clue.text]


def test_a_call_beside_golds_is_not_said_to_be_in_its_place():
    def answer(place, gold):
        if not isinstance(gold, ToolCalls):
            return "Bye."
        extra = Call("AddAlarm", {"token": "x", "time": "2025-01-01 08:00:00"})
        return replace(gold, calls=(extra, *gold.calls), results=gold.results * 2)

    store_run("r", answer, only=("early-flight-alarm",))
    assert find_causes(StoredRun("r"))[0].text == "Makes another call before the one that is due (AddAlarm)"


def test_two_mistakes_of_one_broad_kind_are_two_causes():
    first, second = changing(0, "{} and spa".format), changing(3, "tel {}".format)
    causes = causes_of(lambda number, call: (first if number < 5 else second)(number, call))
    assert [(cause.count, cause.text.split("”")[0]) for cause in causes] == [(5, "Adds “ and spa"), (3, "Adds “tel ")]


def test_unrelated_mistakes_get_no_explanation_however_often_they_are_repeated():
    mistakes = [
        changing(0, lambda _: "Airport"),
        shifted(days=3),
        changing(2, lambda _: 17),
        changing(3, lambda _: "9"),
    ]
    [cause] = causes_of(lambda number, call: mistakes[number](number, call) if number < 4 else None, repeats=3)
    assert (cause.text, cause.count, cause.suggestion) == ("Other: a value other than the gold one", 12, None)


def test_a_step_that_follows_from_another_is_in_no_cause():
    causes_of(AS_US_DATE, mode="free")
    assert any(row["follows"] for row in goldcall_json("export", "r")["rows"])
    [cause] = goldcall_json("show", "r")["analysis"]["causes"]
    assert list(cause) == ["cause", "count", "steps", "suggestion"]
    assert cause["steps"] == [f"d{number}#1" for number in range(len(PLACES))]


def test_a_result_has_the_causes_that_show_gives():
    causes_of(AS_US_DATE)
    assert score("r").causes() == goldcall_json("show", "r")["analysis"]["causes"] != []


def test_a_run_that_is_read_as_logged_has_the_same_causes():
    causes = causes_of(shifted(hours=2))
    Path("tools.py").unlink()
    run = StoredRun("r")
    assert not run.rescored and Report(run).causes == find_causes(run) == causes


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_each_wrong_step_is_in_one_cause_by_either_reading(mode):
    store_run("r", sloppy(0.5), limit=8, mode=mode, repeats=2)
    report = Report(StoredRun("r"))
    wrong = sorted(step.ref for step in report.steps() if step.counted_error)
    assert len(wrong) > 10 and sorted(step for row in report.analysis.causes for step in row["steps"]) == wrong
    counts = [cause.count for cause in report.causes]
    assert counts == sorted(counts, reverse=True)
    assert find_causes(report.run) == report.causes


def test_the_exports_have_the_causes_and_the_page_holds_each_message_once():
    [cause] = causes_of(shifted(hours=2))
    assert "2 hours late" in goldcall("export", "r", "--to", "markdown").stdout
    page = goldcall("export", "r", "--to", "html").stdout
    assert cause.text in page and page.count('data-cause="0"') == len(PLACES)
    messages = dict(re.findall(r'<template id="m(\d+)">(.*?)</template>', page, re.DOTALL))
    assert len(set(messages.values())) == len(messages)
    folds = re.findall(r'data-messages="(.*?)"><summary>(\w+)', page)
    last = {label: "".join(messages[number] for number in numbers.split()) for numbers, label in folds}
    assert "Arrange Tea Lounge" in last["Conversation"] and "<dt>system</dt>" in last["Request"]


@pytest.mark.slow
def test_a_scorer_supplies_a_cause():
    settings = {"suite": "api-bank", "data": str(shared("data/api-bank")), "only": ("AddAgenda-level-3-1",)}
    store_run("r", lambda place, gold: "Good night.", **settings)
    assert "The gold call is at fault: against the request" in [cause.text for cause in find_causes(StoredRun("r"))]


@pytest.mark.parametrize(
    ("gold", "given", "words"),
    [
        ("2023-09-12 14:00:00", "2023-09-12T14:00:00.000+02:00", "another format"),
        ("2023-09-12 14:00:00", "September 12th at 2 p.m.", "another format"),
        ("2023-09-12 14:00:00", 1694527200, "another format"),
        ("2023-09-12 14:00:00", "September 13th at 2 p.m.", ""),
        ("2023-09-12 14:00:00", "2023-09-12 02:00:00", "Morning and afternoon"),
        ("2023-09-12", "2023-12-09", "swapped"),
        ("12-10", "12-10-2023", "another format"),
        ("14:30", "2:30 PM", "another format"),
        ("14:30", "2:30 AM", ""),
        (12.75, 13, "rounded"),
        (["a", "b"], ["b", "a"], "another order"),
        (["a", "b"], "a, b", "another type"),
        ([{"kg": 2}], [{"kg": 2000}], "1000 times"),
        ("a b@c", "a%20b%40c", "encoded"),
        ("Oslo", "OSLO", "letter case"),
        ("Oslo", "Lima", ""),
    ],
)
def test_the_kind_of_a_difference(gold, given, words):
    exact = [clue.text for clue in compare_values(gold, given) if clue.strength == Strength.EXACT]
    assert len(exact) == bool(words) and words in "".join(exact)


def test_an_offset_between_times_of_day_goes_past_midnight():
    assert any("3 hours late" in clue.text for clue in compare_values("23:00", "02:00"))


def test_any_two_values_can_be_compared():
    chance = random.Random(0)
    values = [
        None,
        True,
        0,
        -1,
        1e308,
        5e-324,
        10**400,
        "",
        " ",
        "nan",
        "inf",
        "9" * 5000,
        "\ud800",
        "²:²",
        "25:61",
        "14:00",
    ]
    values += [
        "0001-01-01",
        "9999-12-31 23:59:59",
        "02-29",
        "2023-W01-1",
        "1.5",
        "天",
        [],
        [[]],
        [1, "a"],
        {},
        {"a": None},
    ]
    values += ["".join(chance.choices("12-:. aT", k=chance.randrange(12))) for _ in range(30)]
    assert all(len(clue.text) < 200 for gold in values for given in values for clue in compare_values(gold, given))


@pytest.mark.parametrize(
    ("then", "cause"),
    [
        ("[refund(order=1)]", "Makes a call that gold lacks, and then the gold call (look)"),
        ("Done.", "Other: a tool other than the gold one"),
    ],
)
def test_a_call_before_the_gold_call_is_not_taken_for_a_confusion(then, cause):
    Path("own.yaml").write_text(
        "version: 1\ntools: [look, refund]\n"
        "dialogues: [{id: a, turns: [{user: Refund 1}, {call: refund, arguments: {order: 1}}]}]",
        encoding="utf-8",
    )
    tools = [
        {"name": name, "parameters": {"properties": {"order": {"type": "integer"}}}} for name in ("look", "refund")
    ]
    Path("tools.json").write_text(json.dumps(tools), encoding="utf-8")
    answers = {"a#1": "[look(order=1)]", "a#2": then, "a#3": "Done."}
    store_run("r", answers, suite="own.yaml", apis="tools.json", mode="free")
    assert [found.text for found in Report(StoredRun("r")).causes] == [cause]
