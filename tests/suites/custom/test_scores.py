"""Ids, defaults and nulls in a user's own APIs: right calls are right, and wrong ones wrong."""

import pytest

import goldcall
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.suites.custom.check import check_dialogues
from support.custom_tools import played, results, suite_over, verdicts, write
from support.scripted import format_named, means

TOOLS = '''
from pydantic import BaseModel
from goldcall import tool

STATE = {"tasks": {}, "rooms": {"101": {"free": True}, "102": {"free": True}}}

class Address(BaseModel):
    city: str
    floor: int | None
    country: str = "CH"
    zip: str | None = None

@tool
def add(state, text: str) -> dict:
    """Add a task."""
    state["tasks"][key := str(len(state["tasks"]) + 1)] = {"text": text}
    return {"task_id": key}

@tool
def rank(state, task: str, priority: int) -> str:
    """Rank a task."""
    state["tasks"][task]["priority"] = priority
    return "ok"

@tool
def book(state, room: str) -> str:
    """Book a room."""
    state["rooms"][room]["free"] = False
    return "ok"

@tool
def weather(unit: str = "C") -> str:
    """The weather."""
    return unit

@tool
def ship(to: Address) -> str:
    """Ship it."""
    return to.country

@tool
def fly(ends: tuple[str, str]) -> str:
    """Fly from one place to another."""
    return "ok"

@tool(live=True)
def find(name: str) -> dict:
    """Find a user."""
    return {"id": f"{name[0]}7", "active": True}

@tool(live=True)
def ban(id: str) -> str:
    """Ban a user."""
    return "ok"
'''
MILK, EGGS = "{call: add, arguments: {text: milk}}", "{call: add, arguments: {text: eggs}}"
RANK = "{call: rank, arguments: {task: '1', priority: 1}}"


def outcome(turns, *answers, mode="free", apis=None):
    text = f"version: 1\ndialogues:\n- {{id: one, turns: [{{user: Do it.}}, {turns}]}}"
    suite = suite_over(apis or write("tools.py", TOOLS), text)
    episode = played(suite, *answers, *["Done."] * (mode == "free"), mode=mode)
    scores = means(suite.scorer.task_scores(episode, format_named("bracket")))
    return verdicts(episode)[: len(answers)], scores.get("end_state")


@pytest.mark.parametrize("adding", [f"{MILK}, {EGGS}", f"{{any_order: [{MILK}, {EGGS}]}}"])
@pytest.mark.parametrize(("task", "verdict", "same"), [(2, "right", 1), (1, "wrong_argument", 0)])
def test_an_id_follows_its_row_when_the_model_takes_another_order(adding, task, verdict, same):
    answers = "[add(text='eggs')]", "[add(text='milk')]", f"[rank(task='{task}', priority=1)]"
    assert outcome(f"{adding}, {RANK}", *answers) == (["right", "right", verdict], same)


def test_a_numbered_row_in_the_initial_state_is_not_matched_to_another():
    assert outcome("{call: book, arguments: {room: '101'}}", "[book(room='102')]") == (["wrong_argument"], 0)


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize(
    ("gold", "answer", "verdict"),
    [
        ("weather, arguments: {unit: F}, accept: {unit: [C]}", "weather()", "right"),
        ("weather, arguments: {unit: F}, accept: {unit: [K]}", "weather()", "missing_argument"),
        ("ship, arguments: {to: {city: Bern}}", "ship(to={'city': 'Bern', 'country': 'CH', 'zip': None})", "right"),
        ("ship, arguments: {to: {city: Bern, country: CH}}", "ship(to={'city': 'Bern', 'floor': None})", "right"),
        ("ship, arguments: {to: {city: Bern}}", "ship(to={'city': 'Bern', 'country': 'DE'})", "wrong_argument"),
        ("fly, arguments: {ends: [Rome, Oslo]}", "fly(ends=['Oslo', 'Rome'])", "wrong_argument"),
    ],
)
def test_defaults_nulls_and_tuples(gold, answer, verdict, mode):
    assert outcome(f"{{call: {gold}}}", f"[{answer}]", mode=mode)[0] == [verdict]


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize(
    ("given", "verdict"), [("", "right"), (", unit=None", "right"), (", unit='F'", "wrong_argument")]
)
def test_a_strict_definition_requires_what_may_be_null(given, verdict, mode):
    properties = {"city": {"type": "string"}, "unit": {"type": ["string", "null"], "enum": ["C", "F", None]}}
    parameters = {"type": "object", "properties": properties, "required": ["city", "unit"]}
    apis = write("strict.json", [{"name": "weather", "description": "The weather.", "parameters": parameters}])
    gold = "{call: weather, arguments: {city: Bern, unit: null}}"
    assert outcome(gold, f"[weather(city='Bern'{given})]", mode=mode, apis=apis)[0] == [verdict]


@pytest.mark.parametrize(("name", "score"), [("Ann", 1), ("Bob", 0)])
def test_a_live_lookup_of_another_record_does_not_replace_the_gold_id(name, score):
    turns = "{call: find, arguments: {name: Ann}, result: {id: U1, active: true}}, {call: ban, arguments: {id: U1}}"
    write("one.yaml", f"version: 1\ndialogues:\n- {{id: one, turns: [{{user: Ban Ann.}}, {turns}]}}")
    answers = iter([f"[find(name='{name}')]", f"[ban(id='{name[0]}7')]", "Done."])
    apis = write("tools.py", TOOLS)
    with pytest.warns(UserWarning, match="Not rolled back"):
        result = goldcall.run("one.yaml", lambda _: next(answers), apis=apis, format="bracket", allow_live=True)
    assert (result.value(), result.value("end_state")) == (score, score)


def test_a_version_keeps_its_spelling_in_a_table_and_is_warned_of_in_yaml():
    apis = write("tools.py", TOOLS)
    suite = open_suite(Settings(suite=write("one.csv", "request,api,arguments.text\nAdd it.,add,1.10"), apis=apis))
    assert verdicts(played(suite, "[add(text='1.10')]", mode="teacher")) == ["right"]
    write(
        "one.yaml", "version: 1\ndialogues: [{id: a, turns: [{user: Add it.}, {call: add, arguments: {text: 1.10}}]}]"
    )
    [warning] = check_dialogues(Settings(suite="one.yaml", apis=apis)).warnings
    assert "read as '1.1'" in str(warning)


def test_an_id_given_to_another_row_does_not_match_the_gold_id():
    answers = "[add(text='eggs')]", "[rank(task='1', priority=1)]"
    assert outcome(f"{MILK}, {EGGS}, {RANK}", *answers) == (["right", "wrong_argument"], 0)


def test_a_call_that_the_schema_refuses_does_not_get_golds_result():
    parameters = {"type": "object", "properties": {"unit": {"enum": ["C", "F"]}}}
    turns = "[{user: Hot.}, {call: weather, arguments: {unit: C}, result: 20}]"
    apis = write("tools.json", [{"name": "weather", "parameters": parameters}])
    suite = suite_over(apis, f"version: 1\ndialogues: [{{id: one, turns: {turns}}}]")
    refused, answered = results(played(suite, "[weather(unit='c')]", "[weather(unit='C')]", "Done."))
    assert "is not one of" in refused.error
    assert answered.output == 20
