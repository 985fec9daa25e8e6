"""Which arguments of a user's own tools match gold's. The pairs are model-written."""

import json

import pytest

from goldcall.apis import Sandbox, toolset_from_definitions
from goldcall.dialogues import Call, UserError
from goldcall.scoring.calls import score_call
from goldcall.scoring.end_state import end_state_differences
from goldcall.scoring.free_running import free_running_scores
from goldcall.scoring.gold import teacher_forced_scores
from goldcall.selection import open_suite
from support import make_settings
from support.custom_tools import played, suite_over, verdicts, write

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}
SET = TEXTS | {"uniqueItems": True}
INSTANT = TEXT | {"format": "date-time"}
PAIRS = {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}


def fields(**properties):
    return {"type": "object", "properties": properties}


def score(parameter, gold, given, schema=TEXT, description="Does it."):
    """`parameter` is a name, or `tool.name`."""
    tool, _, name = parameter.rpartition(".")
    definition = {"name": tool or "act", "description": description, "parameters": fields(**{name: schema})}
    sandbox = Sandbox(toolset_from_definitions([definition], "apis.json", UserError))
    return score_call(Call(tool or "act", {name: gold}), Call(tool or "act", {name: given}), sandbox)


SAME = [
    ("city", "Paris", "paris"),
    ("city", "New York", "new  york "),
    ("city", "São Paulo", "SÃO PAULO"),
    ("city", "Winston-Salem", "winston-salem"),
    ("city", "St. John's", "st. john’s"),
    ("city", "Washington, D.C.", "washington, d.c."),
    ("city", "The Hague", "the hague"),
    ("city", "Москва", "москва"),
    ("city", "Αθήνα", "αθήνα"),
    ("city", "北京", " 北京"),
    ("city", "東京タワー", "東京ﾀﾜｰ"),
    ("city", "नई दिल्ली", "नई  दिल्ली"),
    ("city", "Caf\u00e9 Flore", "cafe\u0301 flore"),
    ("guest", "Siobhan O'Rourke", "siobhan o'rourke"),
    ("guest", "O'Neil", "o'neil"),
    ("guest", "Ronald McDonald", "ronald mcdonald"),
    ("guest", "J. R. R. Tolkien", "j. r. r. tolkien"),
    ("room", "living room", "Living_Room"),
    ("room", "living room", "the living room"),
    ("room", "Room 2B", "room 2b"),
    ("address", "221B Baker Street, Flat #4", "221b baker street, flat #4"),
    ("company", "Marks & Spencer", "marks & spencer"),
    ("product", "iPhone 15 Pro", "iphone 15 pro"),
    ("title", "Buy milk.", "buy milk"),
    ("title", "Is it 50% off?", "is it 50% off?"),
    ("search_web.query", "best pizza in Naples", "Best Pizza in Naples"),
    ("add_contact.name", "Ann Lee", "ann lee"),
    ("share_file.recipient", "Ann Lee", "ann lee"),
    ("keyword", "Solar panels", "solar panels"),
    ("to", "Ann.Lee@Example.com", "ann.lee@example.com"),
    ("to", "ann@example.com", "Ann@example.com", TEXT | {"format": "email"}),
    ("code", "print(1)\n", "print(1)"),
    ("order_id", "41", 41),
    ("count", 2, "2", {"type": "integer"}),
    ("amount", 2.5, "2.50", {"type": "number"}),
    ("anything", 80, "80", {}),
    ("at", "2026-03-04T09:00:00Z", "2026-03-04T09:00:00+00:00", INSTANT),
    ("at", "2026-03-04T09:00:00Z", "2026-03-04T10:00:00.000+01:00", INSTANT),
    ("at", "2026-03-04T23:30:00-05:00", "2026-03-05T04:30:00Z"),
    ("at", "2026-03-04T09:00:00", "2026-03-04T09:00", INSTANT),
    ("at", "2026-03-04T09:00:00Z", "2026-03-04T14:30:00+05:30", TEXT | {"x-match": "moment"}),
    ("at", "09:00:00Z", "10:00:00+01:00", TEXT | {"format": "time"}),
    ("span", {"end": "2026-03-04T09:00:00Z"}, {"end": "2026-03-04T09:00:00+00:00"}, fields(end=INSTANT)),
    ("stops", ["Oban", "Mull"], ["oban", "mull"], TEXTS),
    ("item_ids", ["41", "77"], ["77", "41"], SET),
    ("seats", [4, 7], [7, 4], {"type": "array", "uniqueItems": True}),
    ("guests", ["Ann", "Ann", "Carl"], ["carl", "Ann", "Ann"], TEXTS | {"x-match": "unordered"}),
    ("points", [[1, 2], [3, 4]], [[3, 4], [1, 2]], PAIRS | {"x-match": "unordered"}),
    ("filter", {"tags": ["red", "new"]}, {"tags": ["new", "red"]}, fields(tags=SET)),
    ("filter", {"tags": ["red", "new"]}, {"tags": ["new", "red"]}, fields(tags=TEXTS | {"x-match": "unordered"})),
    ("tags", ["red", "new"], ["new", "red"], {"anyOf": [TEXT, SET]}),
    ("place", {"city": "Rome", "id": "Ab"}, {"id": "Ab", "city": "rome"}, fields(city=TEXT, id=TEXT)),
]

# What the value looks like is enough, under a name that says nothing.
LOOKS_EXACT = [
    ("git branch -d old", "git branch -D old"),
    ("ls -r", "ls -R"),
    ("rm -rf ./Build", "rm -rf ./build"),
    ("cat a | wc", "cat A | wc"),
    ("echo $HOME", "echo $home"),
    ("SELECT * FROM users WHERE name = 'Bo'", "SELECT * FROM users WHERE name = 'bo'"),
    ("name is 'Ann'", "name is 'ann'"),
    ("SELECT first_name FROM users", "SELECT first name FROM users"),
    (r"\d+", r"\D+"),
    ("^[a-z]+$", "^[A-Z]+$"),
    ("*.Py", "*.py"),
    ("%Y-%m", "%y-%M"),
    ("README.md", "readme.md"),
    ("my report.pdf", "my_report.pdf"),
    ("Annual Report.docx", "annual report.docx"),
    ("/home/Ann", "/home/ann"),
    ("C:\\Temp", "c:\\temp"),
    (".env", ".ENV"),
    ("..", "."),
    ("https://youtu.be/dQwX", "https://youtu.be/dqwx"),
    ("git@example.com:Ann/x", "git@example.com:ann/x"),
    ("aGVsbG8=", "agvsbg8="),
    ("aGVsbG", "AGVSBG"),
    ("cus_NffrFe", "cus_nffrfe"),
    ("a1B2c3", "A1b2C3"),
    ("user_accounts", "user accounts"),
    ("__init__", "init"),
    ("admin", "_admin"),
    ("getUser", "getuser"),
    ("UserService", "userservice"),
    ("feature-login", "Feature-Login"),
    ("USD", "usd"),
    ("Mb", "MB"),
    ("m", "M"),
    ("3.10", "3.1"),
    ("v1.2.0-RC1", "v1.2.0-rc1"),
    ("007", "7"),
    ("+1 202 555 0152", "1 202 555 0152"),
    ("if a:\n    b", "if a: b"),
    ('{"On": 1}', '{"on": 1}'),
    ("<B>hi</B>", "<b>hi</b>"),
    ("文档/Ab.txt", "文档/ab.txt"),
    ("x² y", "x y"),
    (" ", ""),
    ("\n", ""),
    ("ann_lee@example.com", "ann lee@example.com"),
    ("Doctor Who", "The Who"),
    ("The Batman", "Batman"),
    ("A Wing", "Wing"),
    ("北京", "南京"),
    ("Malmö", "Malmo"),
]

DIFFERENT = [
    *(("thing", gold, given) for gold, given in LOOKS_EXACT),
    ("password", "Sunflower", "sunflower"),
    ("newPassword", "blue heron", "Blue Heron"),
    ("password", "hunter", "hunter "),
    ("password", "Ann@home.net", "ann@home.net"),
    ("api_key", "Secret", "secret"),
    ("userID", "Maya", "maya"),
    ("command", "git checkout Main", "git checkout main"),
    ("pattern", "error ", "error"),
    ("directories", ["Photos"], ["photos"], TEXTS),
    ("branches", ["Main"], ["main"], TEXTS),
    ("path", "My Documents", "my_documents"),
    ("delete_file.name", "Makefile", "makefile"),
    ("edit_file.old_string", "return True", "return true"),
    ("grep.query", "Error", "error"),
    ("runSQL.query", "select name from Users", "select name from users"),
    ("run.input", "make Clean", "make clean", TEXT, "Runs a shell command."),
    ("word", "Polish", "polish", TEXT | {"description": "The word. Case-sensitive."}),
    ("where", "Photos", "photos", TEXT | {"description": "A path on the server."}),
    ("level", "High", "high", TEXT | {"enum": ["High", "high"]}),
    ("level", "very high", "very_high", TEXT | {"enum": ["very high", "low"]}),
    ("level", "High", "high", {"anyOf": [{"const": "High"}, {"const": "high"}]}),
    ("levels", ["High"], ["high"], {"type": "array", "items": {"enum": ["High", "high"]}}),
    ("phrase", "Open Sesame", "open sesame", TEXT | {"format": "password"}),
    ("label", "Blue", "blue", TEXT | {"pattern": "^[A-Za-z]+$"}),
    ("label", "Blue", "blue", TEXT | {"x-match": "exact"}),
    ("account", {"password": "Heron"}, {"password": "heron"}, {"type": "object"}),
    ("env", {"MODE": "Debug"}, {"MODE": "debug"}, {"type": "object"}),
    ("build", {"python": "3.10"}, {"python": "3.1"}, fields(python=TEXT)),
    ("build", {"python": "3.10"}, {"python": 3.1}, {"type": "object", "additionalProperties": TEXT}),
    ("builds", [{"python": "3.10"}], [{"python": "3.1"}], {"type": "array"}),
    ("release", "3.10", 3.1, {"type": ["string", "number"]}),
    ("at", "2026-03-04T09:00:00Z", "2026-03-04T09:00:00+01:00", INSTANT),
    ("at", "2026-03-04T09:00:00Z", "2026-03-04T09:00:00", INSTANT),
    ("at", "2026-03-04T09:00:00Z", "2026-03-04T09:00:00.0000001Z", INSTANT),
    ("at", "2026-03-04T00:00:00Z", "2026-03-04", INSTANT),
    ("at", "2026-03-04T09:00:00Z", "2026-13-04T09:00:00Z", INSTANT),
    ("at", "2026-03-04 09:00:00", "2026-03-04T09:00"),
    ("stops", ["Oban", "Mull"], ["Mull", "Oban"], TEXTS),
    ("stops", ["Oban", "Mull"], ["Mull", "Oban"], SET | {"x-match": "exact"}),
    ("trip", {"stops": ["Oban", "Mull"]}, {"stops": ["Mull", "Oban"]}, fields(stops=TEXTS)),
    ("guests", ["Ann", "Ann", "Carl"], ["Ann", "Carl", "Carl"], TEXTS | {"x-match": "unordered"}),
    ("paths", ["Src", "Docs"], ["docs", "src"], TEXTS | {"x-match": "unordered"}),
    ("points", [[1, 2], [3, 4]], [[2, 1], [3, 4]], PAIRS | {"x-match": "unordered"}),
    ("pair", ["Rome", "Low"], ["Rome", "low"], {"type": "array", "prefixItems": [TEXT, {"enum": ["Low", "low"]}]}),
]


@pytest.mark.parametrize("row", SAME, ids=str)
def test_another_way_to_write_the_value_is_right(row):
    assert score(*row).status == "right"


@pytest.mark.parametrize("row", DIFFERENT, ids=str)
def test_another_value_is_a_wrong_argument(row):
    assert score(*row).error_class == "wrong_argument"


def test_the_verdict_says_how_to_allow_any_order_only_where_that_would_help():
    assert (
        "uniqueItems, or the match kind unordered" in score("stops", ["Oban", "Mull"], ["mull", "Oban"], TEXTS).reason
    )
    assert "unordered" not in score("stops", ["Oban", "Mull"], ["Iona", "Oban"], TEXTS).reason


TOOLS = '''
from goldcall import tool

STATE = {"trips": [], "queue": [{"song": "a"}, {"song": "b"}], "playlist": []}

@tool
def plan(state, stops: list[str]) -> str:
    """Plan a trip."""
    state["trips"].append({"stops": stops})
    return " > ".join(stops)

@tool
def play(state, songs: list[str]) -> None:
    """Set the playlist."""
    state["playlist"] = songs

@tool
def reverse(state) -> None:
    """Reverse the queue."""
    state["queue"].reverse()

@tool
def ring(at: str) -> str:
    """Ring."""
    return f"Rings at {at}"
'''
PLAN = "{call: plan, arguments: {stops: [Oban, Mull]}}"


def play(gold, *answers):
    suite = suite_over(write("tools.py", TOOLS), f"{{version: 1, dialogues: [{{id: a, turns: [user: Go, {gold}]}}]}}")
    episode = played(suite, *answers)
    return verdicts(episode)[0], end_state_differences(episode, suite.toolset(episode.dialogue))


@pytest.mark.parametrize(
    ("gold", "answer", "table"),
    [
        (PLAN, "[plan(stops=['Mull', 'Oban'])]", "trips"),
        ("{call: play, arguments: {songs: [One, Two]}}", "[play(songs=['Two', 'One'])]", "playlist"),
        ("{call: reverse}", "Done.", "queue"),
    ],
)
def test_order_counts_in_the_end_state(gold, answer, table):
    assert play(gold, answer)[1] == [table]


def test_rows_may_be_added_in_any_order():
    gold = f"{PLAN}, {{call: plan, arguments: {{stops: [Iona]}}}}"
    assert play(gold, "[plan(stops=['Iona'])]", "[plan(stops=['Oban', 'Mull'])]") == ("right", [])


def test_a_tool_that_echoes_a_set_or_an_instant_does_not_make_it_wrong():
    unordered = "{call: plan, arguments: {stops: [Oban, Mull]}, match: {stops: unordered}}"
    assert play(unordered, "[plan(stops=['Mull', 'Oban'])]") == ("right", [])
    ring = "{call: ring, arguments: {at: '2026-03-04T09:00:00Z'}}"
    assert play(ring, "[ring(at='2026-03-04T10:00:00+01:00')]") == ("right", [])


@pytest.mark.parametrize(
    ("parameter", "schema"),
    [
        ("new_pw", TEXT),
        ("密码", TEXT),
        ("login.user", TEXT),
        ("state", TEXT | {"description": "One of draft or live."}),
    ],
)
def test_a_plain_word_is_exact_where_its_parameter_may_hold_a_secret_or_an_enum(parameter, schema):
    assert score(parameter, "draft", "Draft", schema).status == "wrong"


@pytest.mark.parametrize(("matching", "status"), [({}, "right"), ({"tasks": "exact"}, "wrong")])
def test_a_gold_calls_exact_overrides_the_match_kind_of_an_item(matching, status):
    tasks = {"type": "array", "items": TEXT | {"x-match": "prose"}}
    sandbox = Sandbox(toolset_from_definitions([{"name": "act", "parameters": fields(tasks=tasks)}], "a", UserError))
    gold = Call("act", {"tasks": ["Pay the rent"]}, matching=matching)
    assert score_call(gold, Call("act", {"tasks": ["pay rent"]}), sandbox).status == status


ADD = {"name": "add", "parameters": fields(item=TEXT) | {"required": ["item"]}}


def dialogue_accuracy(scores):
    return [score.value for score in scores if score.metric == "dialogue_accuracy"]


@pytest.mark.parametrize("times", [1, 2, 3])
@pytest.mark.parametrize("only_reads", [False, True])
def test_a_repeated_call_that_may_write_is_made_as_often_as_gold_makes_it(times, only_reads):
    call = {"call": "add", "arguments": {"item": "apple"}, "result": "ok"}
    dialogue = {"version": 1, "id": "a", "turns": [{"user": "Two apples."}, call, call, {"say": "Done."}]}
    suite = suite_over(write("apis.json", [ADD | {"x-writes": False} if only_reads else ADD]), json.dumps(dialogue))
    episode = played(suite, *["[add(item='Apple')]"] * times, "Done.")
    scores = free_running_scores(episode, suite.toolset(episode.dialogue))
    assert dialogue_accuracy(scores) == [only_reads or times == 2]


@pytest.mark.parametrize(
    ("answer", "passes"), [("What shall I add?", True), ("[add(item='apple')]", True), ("[empty_cart()]", False)]
)
def test_a_mistake_in_the_place_of_an_invalid_logged_call_fails_the_dialogue(answer, passes):
    messages = []
    for arguments in ('{"thing": "apple"}', '{"item": "pear"}'):
        call = {"id": arguments, "type": "function", "function": {"name": "add", "arguments": arguments}}
        messages += [
            {"role": "user", "content": "Add one."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": arguments, "content": "ok"},
            {"role": "assistant", "content": "Done."},
        ]
    log = {"tools": [ADD, {"name": "empty_cart", "parameters": fields()}], "messages": messages}
    suite = open_suite(make_settings(suite=write("log.jsonl", json.dumps(log))))
    episode = played(suite, answer, "Done.", "[add(item='pear')]", "Done.", mode="teacher")
    assert dialogue_accuracy(teacher_forced_scores(episode)) == [passes]
