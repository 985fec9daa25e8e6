"""What must hold of every API, checked on small tables of our own."""

import copy
import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldcall.apis import Bm25Retriever, Sandbox, builtin_toolset, with_search
from goldcall.apis.packs import all_domains, builtin_apis
from goldcall.apis.packs.zh_common import make_id
from goldcall.dialogues import Call, UserError

NOON, LATER, DAY = "2024-05-06 12:00:00", "2024-05-06 13:00:00", "2024-05-06"
ENTRY = {"username": "ann", "content": "Swim", "time": NOON}
HERE = {"latitude": 1.5, "longitude": 2.5}
TABLES = {
    "Account": {
        "ann": {"password": "pw", "token": "t-ann", "email": "ann@example.com"},
        "bob": {"password": "pw", "token": "t-bob", "email": "bob@example.com"},
    },
    "Agenda": {"1": ENTRY | {"location": "Lido"}},
    "Alarm": {"1": {"username": "ann", "time": NOON}},
    "Appointments": {"7": {"patient_name": "Ann", "date": DAY, "doctor_name": "Dr. Oz"}},
    "Bank": {"ann": {"balance": 5.5}},
    "Dictionary": {"otter": ["A swimmer."]},
    "HealthData": {"1": [{"time": NOON, "pulse": 60}]},
    "History": {"05-06": [{"Title": "A", "Date": "1900-05-06", "Description": "B"}]},
    "ImageCaptioning": [{"url": "a.png", "caption": "an otter"}],
    "Meeting": {"1": {"username": "ann", "meeting_topic": "Plans", "start_time": NOON, "end_time": NOON}},
    "QuestionAnswering": {
        "a.txt": [
            {"question": "Who wrote it?", "answer": "Ann."},
            {"question": "How long is the river?", "answer": "Long."},
        ]
    },
    "Reminder": {"1": ENTRY},
    "Scenes": {"lamp": []},
    "SearchEngine": {"raw_documents": [{"title": "Otter", "url": "o", "abstract": "It swims."}]},
    "SpeechRecognition": {"a.wav": "Hello."},
    "Stock": {"OTR": {DAY: 1.5}},
    "Symptom": {"hiccups": [{"name": "Haste", "description": "Eating fast.", "aid": "Water."}]},
    "TimeSwitch": {"Lamp": [{"time": NOON, "on": False}]},
    "Translate": [{"src": "Otter", "tgt_lang": "fr", "translation": "Loutre"}],
    "Wiki": {"otter": {"url": "o", "summary": "A swimmer."}},
    "accounts": [{"username": "ann", "password": "pw", "email": "ann@example.com", "phone": "1"}],
    "flights": [{"source": "Rome", "destination": "Oslo", "departure_date": NOON, "arrival_date": LATER}],
    "genres_by_user": {"Ann": ["Noir"]},
    "hotels": [{"destination": "Oslo", "check_in_date": DAY, "check_out_date": DAY}],
    "likes": {"1": 3},
    "meetings": {"Ann": []},
    "members": {"Acme": ["Ann"]},
    "movies_by_genre": {"Noir": ["Laura"]},
    "places": [{"address": "Oslo"} | HERE],
    "posts": {"1": [1]},
    "salaries": {"Baker": 2000},
    "travel_status": {"Ann": "Traveling"},
    "watched_by_user": {"Ann": []},
    "weather": [HERE | {"temperature": 3, "humidity": 0.5, "description": "Clear"}],
}
_GOOD = [
    ("time start_time from_time", NOON),
    ("end_time to_time", LATER),
    ("date check_in_time check_out_time check_in_date check_out_date travel_dates", DAY),
    ("password old_password new_password", "pw"),
    ("email receiver recipient", "ann@example.com"),
    ("patient_name user_name member_name", "Ann"),
    ("address destination location hotel_name", "Oslo"),
    ("user_id post_id room_count adult_count child_count distance salary temperature humidity verification_code", 1),
    ("keyword src music_name subject account weather_conditions", "otter"),
    ("doctor_name new_appointment_doctor", "Dr. Who"),
    ("tgt_lang src_lang", "French"),
]
GOOD = {name: value for names, value in _GOOD for name in names.split()} | HERE | {
    "token": "t-ann", "username": "ann", "content": "Swim", "meeting_topic": "Plans", "attendees": ["Bob"],
    "devices": [{"name": "Fan", "description": "Big"}], "health_data": [{"name": "pulse", "value": 70}], "on": True,
    "appointment_id": "7", "new_appointment_date": "2024-05-07", "formula": "1+1", "question": "Who wrote this?",
    "symptom": "hiccups", "stock_code": "otr", "status": "Forgot Password", "source": "Rome", "occupation": "Baker",
    "organization": "Acme", "preferences": ["Noir"], "keywords": "meeting", "name": "lamp",
}  # fmt: skip
GOOD_FOR = {
    "AddScene": {"name": "dusk"},
    "AppointmentRegistration": {"patient_name": "Bob"},
    "DocumentQA": {"url": "a.txt"},
    "ImageCaption": {"url": "a.png"},
    "ModifyAgenda": {"location": "Sea"},
    "ModifyPassword": {"new_password": "new"},
    "ModifyReminder": {"time": LATER},
    "RegisterUser": {"username": "cat"},
    "SpeechRecognition": {"url": "a.wav"},
}


def searchable_toolset(set_name, tables):
    toolset = builtin_toolset(set_name, tables, date(2024, 5, 1))
    return with_search(toolset, Bm25Retriever(toolset))


TOOLSETS = {name: searchable_toolset(name, copy.deepcopy(TABLES)) for name in ("assistant", "planner")}
every_api = pytest.mark.parametrize(
    ("set_name", "name"), [(key, name) for key in TOOLSETS for name in TOOLSETS[key].apis]
)


def good_call(name, set_name="assistant", /, **changes):
    values = GOOD | GOOD_FOR.get(name, {})
    declared = TOOLSETS[set_name].apis[name].tool.parameters["properties"]
    return Call(name, {parameter: values[parameter] for parameter in declared} | changes)


def test_the_sets_hold_73_apis_in_a_fixed_order():
    assistant, planner = builtin_apis("assistant"), builtin_apis("planner")
    assert (len(assistant), len(planner)) == (52, 21)
    assert list(assistant) == sorted(assistant)
    assert assistant["Calculator"] is planner["Calculator"]
    assert assistant["AddMeeting"].tool != planner["AddMeeting"].tool
    with pytest.raises(UserError, match="Did you mean planner"):
        builtin_apis("planer")


@every_api
def test_a_good_call_works_the_same_twice_and_writes_only_if_it_says_so(set_name, name):
    toolset = TOOLSETS[set_name]
    one, other = Sandbox(toolset), Sandbox(toolset)
    result = one.run(good_call(name, set_name))
    assert result.error is None
    assert (other.run(good_call(name, set_name)), other.state.edited) == (result, one.state.edited)
    assert any(table != toolset.tables[key] for key, table in one.state.edited.items()) == toolset.apis[name].writes
    assert json.loads(json.dumps(one.state.edited)) == one.state.edited
    assert {key: toolset.tables[key] for key in TABLES} == TABLES


@every_api
def test_a_toolset_without_data_gives_results_or_errors(set_name, name):
    result = Sandbox(searchable_toolset(set_name, {})).run(good_call(name, set_name))
    assert (result.output is None) != (result.error is None)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


AWKWARD = [
    *["", " ", "\ud800", "'\\ud800'", "\x00", "²", "٣", "İ", "nan", "1e99", "9" * 5000, "[" * 5000, "(" * 900 + "1"],
    *["0000-01-01", "0001-01-01 00:00:00", "9999-12-31 23:59:60", "2023-02-29", "2-29", "1-1-1", "a" * 50_000 + "@"],
    *[-1, 0, 10**299, 10**5000, 1e308, float("nan"), float("inf"), True, None, [], {}, [None], [[]], nested(5000)],
    *[[{"name": "time", "value": 1}], [{"name": "a", "value": nested(5000)}], [{"name": "a", "value": float("nan")}]],
    *[[{"name": [], "description": {}}], ["\ud800"], "['\\ud800']", "Verification Code"],
]


def check_safe(set_name, call):
    sandbox = Sandbox(TOOLSETS[set_name])
    result = sandbox.run(call)
    assert (result.output is None) != (result.error is None)
    assert not (result.error and sandbox.state.edited)
    json.dumps([result.output, result.error, sandbox.state.edited], ensure_ascii=False, allow_nan=False).encode()


@every_api
def test_no_awkward_value_makes_an_api_throw_or_half_finish(set_name, name):
    for parameter in [*good_call(name, set_name).arguments, "\ud800"]:
        for value in AWKWARD:
            check_safe(set_name, good_call(name, set_name, **{parameter: value}))


_TEXT = st.text(st.characters(), max_size=12) | st.text("0123456789-: .+*/()", max_size=20)
_VALUES = st.recursive(
    _TEXT | st.integers() | st.floats() | st.booleans() | st.none() | st.sampled_from(list(GOOD.values())),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "value", "description"]), inner)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("set_name", sorted({name for domain in all_domains() for name in domain.sets}))
def test_every_pack_that_is_found_takes_any_value_and_gives_the_same_results_twice(set_name):
    toolset = searchable_toolset(set_name, {})
    one, other = Sandbox(toolset), Sandbox(toolset)
    for name, api in toolset.apis.items():
        for value in ("", "1", 1, "2024-05-02", "12:00", "\x00", "a" * 5000, True, [], ["a"], {}):
            call = Call(name, dict.fromkeys(api.tool.parameters["properties"], value))
            before = json.dumps(one.state.edited)
            result = one.run(call)
            assert result == other.run(call)
            json.dumps(result.output, allow_nan=False)
            assert json.dumps(one.state.edited) == before or (api.writes and not result.error), call


@pytest.mark.parametrize("set_name", TOOLSETS)
@given(data=st.data())
def test_no_arguments_make_an_api_throw_or_half_finish(set_name, data):
    name = data.draw(st.sampled_from(list(TOOLSETS[set_name].apis)))
    parameters = st.sampled_from(list(good_call(name, set_name).arguments) or ["extra"])
    check_safe(set_name, good_call(name, set_name, **data.draw(st.dictionaries(parameters, _VALUES, max_size=3))))


@pytest.fixture
def call():
    sandbox = Sandbox(TOOLSETS["assistant"])
    return lambda name, /, **changes: sandbox.run(good_call(name, **changes))


def test_timestamps_are_stored_padded_and_found_by_value(call):
    call("AddAlarm", time="2024-6-1 7:5:0")
    assert call("QueryAlarm", time="2024-06-1 07:05:00").output["time"] == "2024-06-01 07:05:00"


@pytest.mark.parametrize("time", ["2024-05-06T12:00:00", "2024/05/06 12:00:00", "2024-05-06", "noon", f" {NOON}"])
def test_other_spellings_are_refused_with_the_format(call, time):
    assert "YYYY-MM-DD HH:MM:SS" in call("AddAlarm", time=time).error


def test_one_user_cannot_reach_another_s_rows(call):
    assert "no reminder" in call("DeleteReminder", token="t-bob").error
    assert call("QueryReminder").output == ENTRY


def test_of_two_reminders_with_one_text_the_time_decides(call):
    call("AddReminder", time=LATER)
    call("DeleteReminder", time=LATER)
    assert call("QueryReminder", time=LATER).output["time"] == NOON


def test_a_change_keeps_what_is_left_blank(call):
    call("ModifyAgenda", time="")
    assert call("QueryAgenda").output == ENTRY | {"location": "Sea"}


def test_a_verification_code_works_once(call):
    finish = {"status": "Verification Code", "verification_code": call("ForgotPassword").output, "new_password": "new"}
    assert call("ForgotPassword", **finish).output == "success"
    assert call("GetUserToken", password="new").output == {"token": "t-ann"}
    assert "No reset" in call("ForgotPassword", **finish).error


def test_ids_depend_on_what_they_are_for_and_not_on_earlier_calls(call):
    alone = Sandbox(TOOLSETS["assistant"]).run(good_call("AppointmentRegistration", date="2024-5-6")).output
    assert call("AppointmentRegistration", patient_name="Cat").output != alone
    assert call("AppointmentRegistration").output == alone


def test_document_qa_answers_the_nearest_question_or_none(call):
    assert call("DocumentQA", question="how LONG are these rivers").output == "Long."
    assert "cannot answer" in call("DocumentQA", question="What colour is the sky?").output


def test_the_bank_starts_with_the_account_test(call):
    assert call("OpenBankAccount", account="test").output == "failed"


def test_today_is_the_toolset_s(call):
    assert call("GetToday").output == "2024-05-01"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("CreateEvent", {"date": "2024-05-02", "time": "09:30", "title": "周会"}),
        ("BookTable", {"restaurant": "桂语小馆", "date": "2024-05-03", "time": "18:30", "people": 4}),
        ("BookTrainTicket", {"train": "G7351", "date": "2024-05-04", "passenger": "林晓"}),
    ],
)
def test_a_row_of_the_chinese_data_file_cannot_be_booked_again(name, arguments):
    assert "已经有" in Sandbox(searchable_toolset("chinese", {})).run(Call(name, arguments)).error


@pytest.mark.parametrize(
    ("table", "prefix", "fields"), [("events", "E", 2), ("table_bookings", "R", 4), ("tickets", "T", 4)]
)
def test_the_chinese_data_file_has_the_ids_that_the_tools_would_make(table, prefix, fields):
    rows = searchable_toolset("chinese", {}).tables[table]
    assert list(rows) == [make_id(prefix, *list(row.values())[:fields]) for row in rows.values()]


def test_a_long_argument_gives_no_long_result(call):
    planner = Sandbox(TOOLSETS["planner"])
    assert "at most 100" in planner.run(Call("MovieRecommendations", {"preferences": ["Noir"] * 101})).error
    for bad in (Call("x" * 100_000, {}), Call("Calculator", {"x" * 100_000: 1})):
        assert len(planner.run(bad).error) < 2100


def test_only_the_beginning_of_a_long_query_or_name_is_read(call):
    padding = "zzz " * 2500
    assert call("SearchEngine", keyword=f"otter {padding}").error is None
    assert call("SearchEngine", keyword=f"{padding} otter").error
    assert call("ToolSearcher", keywords=f"{padding} meeting").error
    assert "cannot answer" in call("DocumentQA", question="the " * 2500 + "Who wrote it?").output
    marks = "京" + "\u0301\u0316" * 400_000  # all of it would take a quarter of an hour to normalise
    assert Sandbox(searchable_toolset("chinese", {})).run(Call("GetCityClimate", {"city": marks})).error


def test_a_long_history_is_replayed_once_and_its_branches_stay_apart(monkeypatch):
    toolset, ran, run = TOOLSETS["assistant"], [], Sandbox.run
    monkeypatch.setattr(Sandbox, "run", lambda self, call: ran.append(call) or run(self, call))
    calls = [good_call("AddAlarm", time=f"{DAY} 01:{minute:02}:00") for minute in range(30)]
    sandboxes = [Sandbox(toolset, calls[:count]) for count in range(20, 31)]
    assert ran == calls
    sandboxes[-1].run(good_call("DeleteAlarm"))
    sandboxes += [Sandbox(toolset, replay) for replay in (calls, calls[:25], calls[:10] + calls[12:])]
    assert [len(sandbox.state.read("Alarm")) for sandbox in sandboxes] == [*range(21, 31), 30, 31, 26, 29]
