"""What gold can allow, with scripted answers whose scores are worked out here."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from goldcall.agent import history
from goldcall.apis import load_apis
from goldcall.dialogues import ToolCalls, read_dialogues, write_dialogue
from goldcall.scoring.free_running import count_progress
from goldcall.tui.session.saved_dialogue import copy_accepted_alternatives
from support.custom_dialogues import TOOLS, own_suite
from support.scripted import format_named, means, run

BOOK = """
- user: A table at Da Enzo, for a birthday.
- call: book
  arguments: {place: Da Enzo, people: 4, note: Birthday dinner for Ann}
"""
MAIL = """
- user: Tell Bo.
- call: mail
  arguments: {text: The dinner starts at eight, copy_to: ann, route: [home, work]}
"""
WEATHER = "\n- user: How warm is Rome?\n- call: weather\n  arguments: {city: Rome}\n"
BOTH = """
- user: Book Da Enzo and Roma.
- any_order:
  - {call: book, arguments: {place: Da Enzo}}
  - {call: book, arguments: {place: Roma}}
"""
ASK_FIRST = """
- user: Book a table.
- no_call: true
  say: Where?
- user: Roma.
- {call: book, arguments: {place: Roma}}
"""
ENZO, ROMA, WRONG = "[book(place='Da Enzo')]", "[book(place='Roma')]", "[book(place='Milano')]"


def booking(place="Da Enzo", **others):
    given = {"place": place, "people": 4, "note": "Birthday dinner for Ann"} | others
    return f"[book({', '.join(f'{name}={value!r}' for name, value in given.items() if value is not None)})]"


def mailing(text="The dinner starts at eight", rest="copy_to='ann', route=['home', 'work']"):
    return f"[mail(text={text!r}, {rest})]"


def scores(suite, *answers, mode="free"):
    return means(suite.scorer.task_scores(run(suite, *answers, mode=mode), format_named("bracket")))


@pytest.fixture(params=["tools.py", "tools.json"])
def apis(request):
    """The same APIs as code, and as definitions alone."""
    Path("tools.py").write_text(TOOLS)
    definitions = []
    for name, api in load_apis("tools.py").apis.items():
        schema = api.tool.parameters
        marked = {
            key: field | {"x-match": api.matching.get(key, "name")} for key, field in schema["properties"].items()
        }
        definitions.append({"name": name, "parameters": schema | {"properties": marked}, "x-writes": api.writes})
    Path("tools.json").write_text(json.dumps(definitions))
    return request.param


CASES = [
    (BOOK, "", booking("Enzo"), "wrong_argument"),
    (BOOK, "accept: {place: [Enzo]}", booking("Enzo"), None),
    (BOOK, "accept: {place: [Enzo]}", booking(), None),
    (BOOK, "accept: {place: [Enzo]}", booking("Roma"), "wrong_argument"),
    (BOOK, "accept: {place: [Enzo], people: [5]}", booking("Enzo", people="5"), None),
    (BOOK, "", booking(note=None), "missing_argument"),
    (BOOK, "optional: [note]", booking(note=None), None),
    (BOOK, "accept: {note: [null]}", booking(note=None), None),
    (BOOK, "optional: [note]", booking(note="Wedding"), "wrong_argument"),
    (BOOK, "optional: [note]", booking(people=None), "missing_argument"),
    (BOOK, "optional: [place]", booking(place=None), "api_error"),
    (BOOK, "", booking(note="It is Ann's birthday dinner"), "wrong_argument"),
    (BOOK, "match: {note: prose}", booking(note="It is a birthday dinner for Ann"), None),
    (BOOK, "match: {note: prose}", booking(note="Birthday dinner for Bo"), "wrong_argument"),
    (BOOK, "match: {note: any}", booking(note="Wedding"), None),
    (BOOK, "match: {note: any}", booking(note=None), "missing_argument"),
    (BOOK, "match: {people: any}", booking(people="many"), "api_error"),
    (BOOK, "match: {place: exact}", booking("da enzo"), "wrong_argument"),
    (WEATHER, "", "[weather(city='Rome', unit='C')]", None),
    (WEATHER, "", "[weather(city='Rome', unit='F')]", "wrong_argument"),
    (WEATHER, "optional: [unit]", "[weather(city='Rome', unit='F')]", None),
    (WEATHER, "optional: [unit]\n  accept: {unit: [C]}", "[weather(city='Rome', unit='F')]", "wrong_argument"),
    (WEATHER, "optional: [unit]\n  accept: {unit: [F]}", "[weather(city='Rome')]", None),
    (WEATHER, "accept: {unit: [F]}", "[weather(city='Rome')]", "missing_argument"),
    (MAIL, "", mailing("Our dinner will start at 8"), None),
    (MAIL, "", mailing("The dinner starts at eight in Rome"), "wrong_argument"),
    (MAIL, "", mailing(rest="route=['home', 'work']"), "missing_argument"),  # though the result is the same
    (MAIL, "match: {route: exact}", mailing(rest="copy_to='ann', route=['work', 'home']"), "wrong_argument"),
]


@pytest.mark.parametrize("mode", ["teacher", "free"])
@pytest.mark.parametrize(("gold", "allows", "answer", "error_class"), CASES, ids=range(len(CASES)))
def test_one_call(apis, mode, gold, allows, answer, error_class):
    suite = own_suite(f"{gold}  {allows}", apis)
    episode = run(suite, answer, mode=mode)
    assert episode.attempts[0].verdict.error_class == error_class
    found = means(suite.scorer.task_scores(episode, format_named("bracket")))
    assert found["accuracy"] == found["dialogue_accuracy"] == (error_class is None)


def test_the_verdict_on_a_wrong_value_lists_the_accepted_alternatives():
    episode = run(own_suite(BOOK + "  accept: {place: [Enzo]}"), booking("Roma"))
    assert episode.attempts[0].verdict.reason.startswith("place is 'Roma' where gold has 'Da Enzo' or 'Enzo'. ")


@pytest.mark.parametrize(
    ("first", "error_class"),
    [
        (ENZO, None),
        (ROMA, None),
        (ROMA + ENZO, None),
        (ENZO + WRONG, "extra_call"),  # a booking that nobody asked for
        (WRONG + ENZO, "extra_call"),
        (ROMA + WRONG, "wrong_argument"),
        (ROMA + ROMA, "wrong_argument"),
        (WRONG + WRONG + ENZO, "wrong_argument"),
        ("[weather(city='Rome')]", "wrong_api"),
    ],
)
def test_teacher_forced_any_call_of_a_group_may_go_first(first, error_class):
    episode = run(own_suite(BOTH), first, ENZO + ROMA, mode="teacher")
    # The history then shows Da Enzo as booked, so only the other is left.
    assert [attempt.verdict.error_class for attempt in episode.attempts] == [error_class, "wrong_argument"]


def test_order_counts_outside_a_group():
    ordered = own_suite(BOTH.replace("- any_order:\n", "").replace("  - {", "- {"))
    assert scores(ordered, ROMA, ROMA, mode="teacher")["accuracy"] == 1 / 2
    assert scores(ordered, ROMA, ENZO)["end_state"] == 1  # only the serial numbers differ
    assert scores(own_suite(BOTH), ROMA, ENZO)["dialogue_accuracy"] == 1


def test_free_running_each_call_of_a_group_must_be_made(apis):
    found = scores(own_suite(BOTH, apis), ROMA, ROMA)
    assert (found["accuracy"], found["end_state"]) == (1 / 2, 0)


@pytest.mark.parametrize("answers", [(ROMA, ENZO), (ROMA + ENZO,), (ENZO, ROMA)])
def test_a_call_that_fits_two_gold_calls_is_matched_so_that_the_other_call_fits_too(apis, answers):
    suite = own_suite(BOTH.replace("Da Enzo}}", "Da Enzo}, accept: {place: [Roma]}}"), apis)
    assert scores(suite, *answers)["dialogue_accuracy"] == 1
    assert scores(suite, ROMA)["accuracy"] == 1 / 2


@pytest.mark.parametrize(
    ("mode", "answers", "accuracy", "no_call"),
    [
        ("teacher", ["Which place?", ROMA], 1, 1),
        ("teacher", [ROMA, ROMA], 1 / 2, 0),
        ("teacher", ["[book(place=", ROMA], 1 / 2, 0),
        ("teacher", ["", "Which place?"], 0, 0),
        ("teacher", ["No.", "No."], 1 / 2, 1),
        ("free", ["Which place?", ROMA], 1, 1),
        ("free", [ROMA, "Booked.", "It is."], 1 / 2, 0),
        ("free", ["[weather(city='Rome')]", "Which place?", ROMA], 1 / 2, 0),
        ("free", ["[book(place=", "Which place?", ROMA], 1 / 2, 0),
    ],
)
def test_no_call(mode, answers, accuracy, no_call):
    suite = own_suite(ASK_FIRST)
    episode = run(suite, *answers, mode=mode)
    found = means(suite.scorer.task_scores(episode, format_named("bracket")))
    assert (found["accuracy"], found["no_call"], found["dialogue_accuracy"]) == (accuracy, no_call, accuracy == 1)
    assert episode.attempts[0].verdict.status == ("right" if no_call else "wrong")
    assert mode == "teacher" or count_progress(episode, suite.toolset(episode.dialogue)) == (2 * accuracy, 2)


def test_no_prompt_says_that_a_call_is_expected_where_no_call_is_tested():
    def last_messages(turns):
        episode = run(own_suite(turns), mode="teacher")
        return [attempt.request.messages[-1]["content"].split("\n")[-1] for attempt in episode.attempts]

    assert last_messages(ASK_FIRST) == ["Book a table.", "Roma."]
    assert last_messages(WEATHER) != ["How warm is Rome?"]


@pytest.mark.parametrize("mode", ["teacher", "free"])
def test_a_dialogue_with_no_call_alone_is_run_and_reported(goldcall, mode):
    own_suite("\n- user: Tell me a joke.\n- no_call: true")
    ran = goldcall("--batch", "--suite", "one.yaml", "--apis", "tools.py", "--model", "gold", "--mode", mode, "--json")
    summary = json.loads(ran.out)
    assert [(score["value"], score["n"]) for score in summary["scores"] if score["metric"] == "accuracy"] == [(1, 1)]
    assert goldcall("show", summary["run"]).status == goldcall("compare", summary["run"], summary["run"]).status == 0


@pytest.mark.parametrize("suffix", ["yaml", "json", "jsonl"])
def test_saved_gold_allows_what_its_source_did(suffix):
    allows = "  accept: {place: [Enzo]}\n  optional: [people]\n  match: {note: prose}"
    suite = own_suite(BOOK + allows + BOTH + ASK_FIRST)
    source, note = suite.dialogues[0], "A birthday dinner for Ann"
    answers = (booking("Enzo", people=None, note=note), "Done.", ROMA, ENZO, "Done.", "Where to?", ROMA)
    turns = copy_accepted_alternatives(history(run(suite, *answers)), source, suite.toolset(source))
    write_dialogue(Path(f"saved.{suffix}"), replace(source, turns=tuple(turns)), "a test")
    [saved] = read_dialogues(Path(f"saved.{suffix}"))
    first = saved.calls[0]
    assert first.arguments == {"place": "Enzo", "note": note}
    assert first.accepts == {"place": ["Da Enzo"], "people": [4], "note": ["Birthday dinner for Ann"]}
    assert (first.optional, first.matching) == (("people",), {"note": "prose"})
    assert saved.call_groups == [[0], [1, 2], [3]]
    assert [saved.turns[at].text for at in saved.no_calls] == ["Where to?"]
    assert not any(turn.results for turn in saved.turns if isinstance(turn, ToolCalls))
