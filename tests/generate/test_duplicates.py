"""Near-duplicate detection."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcall.dialogues import Call, Dialogue, ToolCalls, UserTurn
from goldcall.generate.duplicates import NearDuplicateIndex


def dialogue(text, **arguments):
    return Dialogue("", (UserTurn(text), ToolCalls((Call("Book", arguments),))), (), "")


@pytest.mark.parametrize(
    ("other", "similar"),
    [
        (dialogue("Could you please book tables for 6 at Luigi's tonight?"), True),
        (dialogue("Dinner, the usual place", size=4), True),
        (dialogue("Book a table for 4 at Chez Paul on Friday", size=5), False),
        (dialogue("Cancel everything"), False),
    ],
)
def test_near_duplicates_are_found_by_words_or_by_calls(other, similar):
    index = NearDuplicateIndex()
    index.add("first", dialogue("Book a table for 4 at Luigi's tonight", size=4))
    index.add("second", dialogue("What time is it?"))
    assert bool(index.find(other)) == similar


@settings(max_examples=40)
@given(st.lists(st.sets(st.sampled_from([f"w{letter}x" for letter in "bcdfgklmnprt"]), min_size=1), min_size=2))
def test_the_index_finds_what_comparing_every_pair_would(texts):
    *earlier, new = texts
    index = NearDuplicateIndex()
    for text in earlier:
        index.add("", dialogue(" ".join(text)))
    similar = any(len(new & text) >= 0.7 * len(new | text) or (text <= new and len(text) >= 8) for text in earlier)
    assert bool(index.find(dialogue(" ".join(new)))) == similar
