"""The word rule for free text and place names."""

import random

import pytest

from goldcall.apis.wording import TextContext, same_free_text

SAID = TextContext(
    conversation=[
        "Cancel my alarm and remind me to water the balcony plants tomorrow, not the lawn.",
        "I will stop by the shed to water plants.",
    ],
    names="AddReminder content",
    other_values=["Garden House", "18:30"],
)


@pytest.mark.parametrize(
    "given",
    [
        "Water my plants",
        "Don't forget to water the plants!",
        "Reminder: water plants",
        "Water the balcony plants tomorrow",
        "Water plants at the Garden House at 6:30 pm",
    ],
)
def test_an_added_word_may_come_from_the_conversation_or_the_call(given):
    assert same_free_text("Water plants", given, SAID)


@pytest.mark.parametrize(
    "given",
    [
        "Water the office plants",  # nobody said it
        "Cancel watering plants",  # said of another matter
        "Water plants and lawn",  # said, and ruled out
        "Stop watering plants",  # said, but not in that position
        "Do not water plants",
        "Water the balcony",
        "Water plants at 6:30 am",
        "Plants will water",
    ],
)
def test_other_changes_fail(given):
    assert not same_free_text("Water plants", given, SAID)


@pytest.mark.parametrize(
    ("gold", "given"),
    [
        ("Lunch with the auditors", "Auditor lunch"),
        ("Ring Ines", "Give Ines a ring"),
        ("Pay the rent", "Rent payment"),
        ("Reply to the note from Ines", "Reply to Ines's note"),
        ("Buy flour and eggs", "Buy eggs and flour"),
        ("Send Ines the slides", "Send the slides to Ines"),
        ("Leave at 7pm", "Leave at 19:00"),
        ("What is the food like at the inn?", "How is the food at the inn?"),
    ],
)
def test_a_rewording_with_the_same_words_passes_both_ways(gold, given):
    assert same_free_text(gold, given) and same_free_text(given, gold)


@pytest.mark.parametrize(
    ("gold", "given"),
    [
        ("Pay bills", "Stop paying bills"),
        ("Ines pays Omar", "Omar pays Ines"),
        ("Lunch with Ines", "Lunch about Ines"),
        ("Ring Ines", "Ring from Ines"),
        ("Invite Ines, not Omar", "Invite Omar, not Ines"),
        ("Buy 2 pens and 3 pads", "Buy 3 pens and 2 pads"),
        ("Give Ines a book", "Take Ines a book"),
        ("Refund $40", "Refund €40"),
        ("Set it to -4", "Set it to 4"),
        ("Heating on", "Heating"),
        ("Read example.com/Plans", "Read example.com/plans"),
        ("Ask Ines and Omar", "Ask Ines or Omar"),
        ("I owe you the rent", "You owe me the rent"),
        ("Lunch at my flat", "Lunch at your flat"),
        ("Do not ring Ines, do not write", "Do not ring Ines, write"),
        ("Introduce Ines to Omar", "Introduce Omar to Ines"),
        ("Order size M", "Order size S"),
        ("Take vitamin D", "Take vitamin"),
        ("Ring IT", "Ring"),
        ("Ask Will", "Ask"),
        ("The rent is paid", "The rent must be paid"),
        ("Buy 2 pens and 2 pads", "Buy 2 pens and pads"),
        ("Check 2 * 3", "Check 2 / 3"),
        ("买牛奶", "买牛肉"),
    ],
)
def test_a_change_of_meaning_fails_both_ways(gold, given):
    assert not same_free_text(gold, given) and not same_free_text(given, gold)


@pytest.mark.parametrize(
    ("gold", "given", "same"),
    [
        ("Library on Elm Road", "the Elm Rd library", True),
        ("Third floor kitchen", "Kitchen, 3rd floor", True),
        ("Seaview", "Seaview Hotel", True),
        ("Studio A", "Studio", False),
        ("Studio A", "Studio B", False),
        ("Elm Road", "Elm Street", False),
        ("The library", "Behind the library", False),
        ("Seaview Hotel", "Hotel", False),
    ],
)
def test_places(gold, given, same):
    assert same_free_text(gold, given, TextContext(names="hotel_name"), is_place=True) is same


def test_a_word_added_to_a_place_must_have_been_said_as_part_of_it():
    context = TextContext(["Add lunch with Omar at the canteen on the roof."])
    assert same_free_text("canteen", "Canteen on the roof", context, is_place=True)
    assert not same_free_text("canteen", "Omar's canteen", context, is_place=True)


def test_a_word_of_gold_may_be_left_to_another_argument_but_not_replaced():
    context = TextContext(["Add a chat with Omar, a long chat with Omar."], other_values=["the cafe"])
    assert same_free_text("Chat with Omar at the cafe", "Chat with Omar", context)
    assert not same_free_text("Chat with Omar at the cafe", "Chat at the cafe", context)


def test_no_content_word_can_be_added_or_dropped_unnoticed():
    rng, words = random.Random(0), ["ship", "crate", "harbour", "invoice", "blue", "seven", "Ines", "before", "late"]
    for _ in range(200):
        *kept, extra = rng.sample(words, rng.randint(2, 6))
        longer = [*kept]
        longer.insert(rng.randint(0, len(kept)), extra)
        short, long = " ".join(kept), " ".join(longer)
        assert same_free_text(long, f"The {long}.")
        assert not same_free_text(short, long) and not same_free_text(long, short)
