"""Free text whose `to` and `from` stand before other words than gold's."""

import pytest

from goldcall.scoring.values import same_value


@pytest.mark.parametrize(
    ("gold", "given"),
    [
        ("Buy milk from the store", "Go to the store to buy milk"),
        ("Pick up kids from school", "Drive to school to pick up the kids"),
        ("Reply to the email from John", "Reply to John's email"),
        ("Get the report from John", "Talk to John and get the report"),
    ],
)
def test_going_to_a_place_to_fetch_from_it_is_the_same_errand(gold, given):
    assert same_value(gold, given, "prose")


@pytest.mark.parametrize(
    ("gold", "given"),
    [
        ("Flight to Rome", "Flight from Rome to Paris"),
        ("Flight from Paris to Rome", "Flight from Rome"),
        ("Drive to Rome from Paris", "Drive to Paris from Rome"),
        ("Drive to the airport", "Drive home from the airport"),
    ],
)
def test_the_opposite_journey_is_not(gold, given):
    assert not same_value(gold, given, "prose")
