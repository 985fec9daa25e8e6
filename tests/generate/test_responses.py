"""Parsing the agents' responses."""

import pytest

from goldcall.dialogues import MAX_REPLY, Reply
from goldcall.generate.agents import (
    Exchange,
    Plan,
    ProposerResponse,
    QualityVerdict,
    WriterResponse,
    WrittenCall,
    parse_response,
)
from goldcall.generate.config import Dropped
from goldcall.generate.sources import Domain


def test_a_reply_over_the_size_limit_is_dropped():
    with pytest.raises(Dropped, match="longer than"):
        parse_response(Reply('{"verdict": "keep"}' + "." * MAX_REPLY), QualityVerdict)


@pytest.mark.parametrize(
    "text",
    [
        '<think>{"verdict": "wrong"}</think>{"verdict": "keep"}',
        "With {braces} first.\n```json\n{'verdict': 'keep',}\n```",
        '{"reason": "\\ud800 <think>", "verdict": "keep"}',
    ],
)
def test_a_response_is_found_among_other_text(text):
    response = parse_response(Reply(text), QualityVerdict)
    assert response.verdict == "keep"
    assert response.reason.encode() is not None


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ('{"Verdict": "Off-level", "reason": null}', QualityVerdict("off_level")),
        ('{"result": {"verdict": "KEEP"}}', QualityVerdict("keep")),
        ('I could say {"verdict": "keep"}, but: {"verdict": "wrong"}', QualityVerdict("wrong")),
        ('{"verdict": "wrong"} Else it would be {"verdict": "keep"}', QualityVerdict("wrong")),
        ('Here: [{"name": "Pets", "description": null}, "Cars"]', ProposerResponse([Domain("Pets"), Domain("Cars")])),
        ('{"level": "Level 2", "apis": "Book", "request": "Hi"}', Plan(2, ["Book"], "Hi")),
        ('{"exchanges": [{"calls": null, "reply": "Where?"}]}', WriterResponse([Exchange([], "Where?")])),
        (
            '{"calls": [{"name": "A", "arguments": "{\\"Id\\": null}"}]}',
            WriterResponse([Exchange([WrittenCall("A", {"Id": None})])]),
        ),
    ],
)
def test_a_formatting_mistake_is_repaired(text, meant):
    assert parse_response(Reply(text), type(meant)) == meant


def test_no_exchange_of_a_broken_response_is_taken_for_the_whole():
    with pytest.raises(Dropped):
        parse_response(Reply('{"exchanges": [oops, {"calls": [], "reply": "Done."}]}'), WriterResponse)


def test_no_part_of_a_reply_that_was_cut_off_is_taken_for_the_whole():
    with pytest.raises(Dropped) as caught:
        parse_response(
            Reply('{"verdict": "wrong", "like": {"verdict": "keep"}, "reason": "Beca', cut_off=True), QualityVerdict
        )
    assert caught.value.reason == "cut_off"
