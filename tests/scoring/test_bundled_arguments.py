"""What the bundled tools forgive is declared by each of them, and reaches no other tool."""

from datetime import date

import pytest

from goldcall.apis import Api, Sandbox, Toolset, builtin_toolset, missing_login_tools
from goldcall.dialogues import Call, Tool
from goldcall.scoring.calls import score_call

TODAY = date(2025, 6, 10)
TIME, LATER = "2025-06-12 09:00:00", "2025-06-13 09:00:00"
BOOKING = {"patient_name": "Dr. Ann Li", "date": "2025-06-12", "doctor_name": "Dr. Oz"}
ACCOUNT = {"username": "bo", "password": "open sesame", "email": "bo@example.com"}


def assistant(*reminders):
    rows = {str(key): {"username": "ann", "content": text, "time": TIME} for key, text in enumerate(reminders)}
    history = {"04-21": [{"Title": "Rome", "Date": "753 BC", "Description": "Founded."}]}
    return builtin_toolset(
        "assistant", {"Account": {"ann": {"token": "t"}}, "Reminder": rows, "History": history}, TODAY
    )


@pytest.mark.parametrize(
    ("name", "gold", "change", "status"),
    [
        ("AppointmentRegistration", BOOKING, {"doctor_name": "Oz"}, "right"),
        ("AppointmentRegistration", BOOKING, {"doctor_name": "Doctor Oz"}, "right"),
        ("AppointmentRegistration", BOOKING, {"doctor_name": "Dr. Who"}, "wrong"),
        ("PlayMusic", {"music_name": "Doctor Robert"}, {"music_name": "Robert"}, "wrong"),
        ("PlayMusic", {"music_name": "A Day"}, {"music_name": "Day"}, "wrong"),
        ("QueryHistoryToday", {"date": "04-21"}, {"date": "2023-4-21"}, "right"),
        ("QueryStock", {"stock_code": "X", "date": "2023-04-21"}, {"date": "04-21"}, "wrong"),
        ("RegisterUser", ACCOUNT, {"password": "open sesame "}, "wrong"),
        ("RegisterUser", ACCOUNT, {"password": "Open Sesame"}, "wrong"),
        ("ForgotPassword", {"status": "Forgot Password"}, {"status": "forgot_password"}, "wrong"),
        ("Calculator", {"formula": "80*0.15"}, {"formula": "15 / 100 * 80"}, "right"),
        ("Calculator", {"formula": "80*0.15"}, {"formula": "12"}, "wrong"),
        ("Calculator", {"formula": "80*0.15"}, {"formula": "6+6"}, "wrong"),
    ],
)
def test_a_leniency_holds_only_where_it_is_declared(name, gold, change, status):
    assert score_call(Call(name, gold), Call(name, gold | change), Sandbox(assistant())).status == status


@pytest.mark.parametrize(
    ("stored", "given", "is_found"),
    [
        (["Shopping for groceries", "Pay bills"], "Grocery shopping", True),
        (["Pay bills"], "Stop paying bills", False),
        (["Pay bills", "Pay my bills"], "Pay the bills", False),
    ],
)
def test_a_rewording_finds_an_item_if_it_fits_only_one(stored, given, is_found):
    call = Call("ModifyReminder", {"token": "t", "content": given, "time": LATER})
    assert (Sandbox(assistant(*stored)).run(call).error is None) == is_found


def test_a_search_adds_only_a_declared_login_tool():
    assert missing_login_tools(["AddAlarm"], assistant()) == ["GetUserToken"]
    own = {name: Api(api.tool, api.run, custom=True) for name, api in assistant().apis.items()}
    assert missing_login_tools(["AddAlarm"], Toolset(own, {}, TODAY)) == []


def test_a_write_that_is_scored_by_its_result_must_leave_the_same_state():
    def add(state, item):
        state.edit("cart").append(item)
        return "success"

    tool = Tool("Add", "Adds an item.", {"type": "object", "properties": {"item": {"type": "string"}}})
    sandbox = Sandbox(Toolset({"Add": Api(tool, add, writes=True, by_result=True)}, {"cart": []}, TODAY))
    assert score_call(Call("Add", {"item": "tea"}), Call("Add", {"item": "gin"}), sandbox).status == "wrong"
