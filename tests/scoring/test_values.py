"""Which argument values match, under each match kind."""

import pytest

from goldcall.scoring.values import same_value

ROOM = "The meeting about the new project is in Room 2. Please bring a pen."


@pytest.mark.parametrize(
    ("match", "gold", "given"),
    [
        ("name", "conference room", "The Conference_Room."),
        ("name", "O'Neil", "O’Neil"),
        ("name", "a12345", " A12345"),
        ("name", ["Ann", "Bo"], ["bo", "ann"]),
        ("name", [["Ann", 1], ["Bo", 2]], [["Bo", 2], ["Ann", 1]]),
        ("prose", ["Meeting", "Team meeting"], ["Meeting of the team", "A meeting"]),
        ("name", {"value": "80"}, {"value": "80.0"}),
        ("name", {"value": "80"}, {"value": 80}),
        ("name", 0.3, 0.1 + 0.2),
        ("moment", "2023-03-05 09:00:00", "2023-3-5 9:00:00"),
        ("formula", "(5+6)*3", "3 * (6 + 5)"),
        ("language", "es", "Spanish"),
        ("language", "fr", "fr-CA"),
        ("language", "zh-CN", "Simplified Chinese"),
        ("prose", "Caf\u00e9 visit", "our cafe\u0301 visit"),
        ("prose", "Pay bills", "pay the bills"),
        ("prose", "Don't forget your gloves", "Do not forget the gloves"),
        ("prose", "Order 2 boxes at 3:00 pm", "Order two boxes at 3pm"),
        ("prose", "Pay 1,000 for Room 02", "Pay 1000 for room 2"),
        ("prose", "Flight from Paris to Rome", "Flight to Rome from Paris"),
        ("prose", "Cancel the gym membership", "Gym membership cancellation"),
        ("prose", "给妈妈打电话", "记得给妈妈打电话"),
    ],
)
def test_equivalent_values_match(match, gold, given):
    assert same_value(gold, given, match)


@pytest.mark.parametrize(
    ("match", "gold", "given"),
    [
        ("exact", "pass123", "Pass123"),
        ("exact", "pass123", " pass123 "),
        ("name", "Dr. Johnson", "johnson"),
        ("prose", "Buy Dr. Pepper", "Buy Pepper"),
        ("place", "Doctor Street", "Street"),
        ("moment", "04-21", "2023-04-21"),
        ("name", "12345", "the 12345"),
        ("name", "12345", "12345.0"),
        ("name", "ann_lee@example.com", "ann lee@example.com"),
        ("name", "ann@example.com", "ann@example.com."),
        ("name", {"value": "0123"}, {"value": 123}),
        ("name", {"value": 1}, {"value": True}),
        ("name", {"value": 1}, {"value": 1, "unit": "kg"}),
        ("name", [120, 80], [80, 120]),
        ("name", [[1, 2], [3, 4]], [[3, 4], [1, 2]]),
        ("name", [True, False], [False, True]),
        ("name", [1, None], [None, 1]),
        ("exact", {"version": "1.10"}, {"version": "1.1"}),
        ("name", ["Ann", "Bo"], ["Ann", "Ann"]),
        ("name", 1e13, 1e13 + 1),
        ("name", 1.5, 10**400),
        ("moment", "2023-03-19 09:30:00", "03-19"),
        ("moment", "2023-03-19", "2024-03-19"),
        ("moment", "soon", "later"),
        ("formula", "1/0", "2/0"),
        ("language", "es", "French"),
        ("language", "zh-TW", "zh_CN"),
        ("language", "zh-TW", "Chinese (Simplified)"),
        ("prose", "Call John", "Don't call John"),
        ("prose", "Open example.com/Plans", "open example.com/plans"),
        ("prose", "Meeting with John", "Meeting"),
        ("prose", "Meeting with Client A", "Meeting with Client B"),
        ("prose", "Sales team meeting", "Design team meeting"),
        ("prose", "Lunch with John at the new Italian place", "Lunch with Mary at the new Italian place"),
        ("prose", "Order two boxes of printer ink", "Order three boxes of printer ink"),
        ("prose", "Take 1.5 tablets of aspirin daily", "Take 5.1 tablets of aspirin daily"),
        ("prose", ROOM, ROOM.replace("2", "1")),
        ("prose", ROOM, "Room 2 is booked"),
        ("prose", ROOM, "Room 2"),
        ("prose", ROOM, "Please bring a pen."),
        ("prose", ROOM, ROOM.replace("about the new project", "with the client")),
        ("prose", ROOM, ROOM.replace("meeting about the new project", "party")),
        ("prose", "Meeting with clients at ABC company", "Meeting with clients at xyz company"),
        ("prose", "John birthday party dinner", "Mary birthday party dinner"),
        ("prose", "Meeting with the sales team", "Design team meeting"),
        ("prose", "Turn on the oven", "Turn off the oven"),
        ("prose", "Take pills before dinner", "Take pills after dinner"),
        ("prose", "Check in at the hotel", "Check out of the hotel"),
        ("prose", "Flight to Paris", "Flight from Paris"),
        ("prose", "Flight from Paris to Rome", "Flight from Rome to Paris"),
        ("prose", "Move 50 from my savings to my wallet", "Move 50 from my wallet to my savings"),
        ("prose", "Meeting with John", "Meeting with John cancelled"),
        ("prose", "Postpone the team meeting", "Team meeting"),
        ("prose", "Call at 9 am", "Call at 9 pm"),
        ("prose", "It is", "Anything at all"),
        ("prose", "给妈妈打电话", "别给妈妈打电话"),
    ],
)
def test_different_values_do_not_match(match, gold, given):
    assert not same_value(gold, given, match)


def test_nesting_does_not_double_the_work_at_each_level():
    gold, given = "Ann", "Bo"
    for _ in range(40):
        gold, given = [gold, "Cy"], [given, "Cy"]
    assert not same_value(gold, given)


@pytest.mark.parametrize(
    ("gold", "given"),
    [
        ("Flight to Rome", "Flight from Rome to Paris"),
        ("Flight from Paris to Rome", "Flight from Rome"),
        ("Drive to Rome from Paris", "Drive to Paris from Rome"),
        ("Drive to the airport", "Drive home from the airport"),
    ],
)
def test_the_opposite_journey_does_not_match(gold, given):
    assert not same_value(gold, given, "prose")
