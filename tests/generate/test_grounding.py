"""Whether a call's values come from earlier messages or results."""

import pytest

from goldcall.generate.grounding import GroundingContext

SAID = (
    "Book two rooms at the Hôtel du Nord from March 3rd to 5th, arriving at 7:30 pm, for under $1,200 with 15% down. "
    "I'm ann@example.com, booking AB-1207. Tell them that we would like a quiet room facing the garden. 我在北京"
)


def is_grounded(value, schema=None):
    context = GroundingContext(2025)
    context.add(SAID)
    context.add({"guests": [{"id": 90071992547409931, "balance": -4.5}]})
    return not list(context.ungrounded_values(value, schema))


@pytest.mark.parametrize(
    "value",
    [
        *(2, "2", 1200, 1200.0, 0.15, -4.5, 90071992547409931, True, "hôtel du nord", "AB-1207", "北京"),
        *("2025-03-03", "2025-03-05", "2025-03-03 19:30:00", "19:30", "ann@example.com", "1200 * 15"),
        *("We would love a quiet room that faces the garden", ["rooms", {"count": 2}]),
    ],
)
def test_a_value_with_a_source_is_grounded(value):
    assert is_grounded(value)


@pytest.mark.parametrize(
    "value",
    [
        *(9, 120, 90071992547409932, "", "Paris", "Hôtel du Sud", "AB-120", "BA-1207", "上海", "ook"),
        *("2025-03-15", "2025-05-03", "2024-03-03", "2025-03-03 07:30:00", "example@ann.com", "1200 * 16"),
        *("Please send champagne to the room", ["rooms", {"count": 8}]),
    ],
)
def test_a_made_up_value_is_ungrounded(value):
    assert not is_grounded(value)


@pytest.mark.parametrize(
    ("said", "right", "wrong"),
    [
        ("twenty-five guests", 25, 20),
        ("two hundred and five dollars", 205, 100),
        ("a budget of $5k", 5000, 1000),
        ("1.1 million", 1_100_000, 10**400),
        ("12,50 € on the third floor", [12.5, 3], 1250),
        ("call (555) 123-4567", "5551234567", "5551234568"),
        ("it is $19.99", "19.99", "99"),
        ("Write to ann.lee@example.com.", "ann.lee@example.com", "lee@example.com"),
        ("the twenty-first of June", "2025-06-21", "2025-06-01"),
        ("for June 2026", "2026-06", "2025-06"),
        ("on June 5, 2026", "2026-06-05", "2025-06-05"),
        ("June 5 at 3pm UTC", "2025-06-05T15:00:00+00:00", "t"),
        ("Mar. 4, at the market 5 times", "2025-03-04", "2025-03-05"),
        ("on 4.3.2025, for $12.10", "2025-03-04", "2025-12-10"),
        ("2-4pm", ["14:00", "4:00 PM"], "2:00 AM"),
        ("from 11 to 1 pm", ["11:00", "13:00"], "12:00"),
        ("at 7:30 in the morning", "07:30", "19:30"),
    ],
)
def test_values_are_read_as_people_say_them(said, right, wrong):
    context = GroundingContext(2025)
    context.add(said)
    assert list(context.ungrounded_values([right, wrong], None)) == [wrong]


def test_choices_are_found_in_any_part_of_a_schema():
    root = {"$defs": {"Room": {"enum": ["suite"]}, "Loop": {"$ref": "#/$defs/Loop"}}}
    optional = {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Room"}}, {"type": "null"}]}
    assert list(GroundingContext(2025).ungrounded_values(["suite", "attic"], optional, root)) == ["attic"]
    odd = {"anyOf": None, "enum": None, "properties": [], "$ref": "#/$defs/Loop"}
    assert list(GroundingContext(2025).ungrounded_values({"room": "attic"}, odd, root)) == ["attic"]


def test_a_schemas_own_choices_need_no_source():
    assert is_grounded(["suite"], {"items": {"enum": ["suite", "single"]}})
    assert is_grounded(10, {"default": 10})
