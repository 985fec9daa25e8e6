"""What code decides before the tester is asked."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from goldcall.apis import described_toolset
from goldcall.dialogues import MAX_REPLY, Call, Dialogue, Reply, ToolCalls, ToolResult, UserError, UserTurn
from goldcall.generate.agents import (
    Exchange,
    Plan,
    ProposerResponse,
    QualityVerdict,
    WriterResponse,
    WrittenCall,
    parse_response,
)
from goldcall.generate.checks import DialogueDraft, build_tool, check_dialogue
from goldcall.generate.config import Dropped
from goldcall.generate.duplicates import NearDuplicateIndex
from goldcall.generate.grounding import GroundingContext
from goldcall.generate.sources import Domain, ToolPool

SAID = (
    "Book two rooms at the Hôtel du Nord from March 3rd to 5th, arriving at 7:30 pm, for under $1,200 with 15% down. "
    "I'm ann@example.com, booking AB-1207. Tell them that we would like a quiet room facing the garden. 我在北京"
)


def is_grounded(value, schema=None):
    known = GroundingContext(2025)
    known.add(SAID)
    known.add({"guests": [{"id": 90071992547409931, "balance": -4.5}]})
    return not list(known.ungrounded_values(value, schema))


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
def test_a_made_up_value_is_not(value):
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
    known = GroundingContext(2025)
    known.add(said)
    assert list(known.ungrounded_values([right, wrong], None)) == [wrong]


def test_choices_are_found_in_any_part_of_a_schema():
    root = {"$defs": {"Room": {"enum": ["suite"]}, "Loop": {"$ref": "#/$defs/Loop"}}}
    optional = {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Room"}}, {"type": "null"}]}
    assert list(GroundingContext(2025).ungrounded_values(["suite", "attic"], optional, root)) == ["attic"]
    odd = {"anyOf": None, "enum": None, "properties": [], "$ref": "#/$defs/Loop"}
    assert list(GroundingContext(2025).ungrounded_values({"room": "attic"}, odd, root)) == ["attic"]


def test_a_schemas_own_choices_need_no_source():
    assert is_grounded(["suite"], {"items": {"enum": ["suite", "single"]}})
    assert is_grounded(10, {"default": 10})


def dialogue(text, **arguments):
    return Dialogue("", (UserTurn(text), ToolCalls((Call("Book", arguments),))), (), "")


@pytest.mark.parametrize(
    ("other", "alike"),
    [
        (dialogue("Could you please book tables for 6 at Luigi's tonight?"), True),
        (dialogue("Dinner, the usual place", size=4), True),
        (dialogue("Book a table for 4 at Chez Paul on Friday", size=5), False),
        (dialogue("Cancel everything"), False),
    ],
)
def test_likeness_goes_by_the_words_or_the_calls(other, alike):
    index = NearDuplicateIndex()
    index.add("first", dialogue("Book a table for 4 at Luigi's tonight", size=4))
    index.add("second", dialogue("What time is it?"))
    assert bool(index.find(other)) == alike


@settings(max_examples=40)
@given(st.lists(st.sets(st.sampled_from([f"w{letter}x" for letter in "bcdfgklmnprt"]), min_size=1), min_size=2))
def test_the_index_finds_what_comparing_every_pair_would(texts):
    *earlier, new = texts
    index = NearDuplicateIndex()
    for each in earlier:
        index.add("", dialogue(" ".join(each)))
    alike = any(len(new & each) >= 0.7 * len(new | each) or (each <= new and len(each) >= 8) for each in earlier)
    assert bool(index.find(dialogue(" ".join(new)))) == alike


def test_an_answer_past_the_limit_is_dropped_unread():
    with pytest.raises(Dropped, match="longer than"):
        parse_response(Reply('{"verdict": "keep"}' + "." * MAX_REPLY), QualityVerdict)


def test_a_dialogue_too_deep_for_its_file_is_dropped():
    result = ToolResult(json.loads("[" * 48 + "]" * 48))
    with pytest.raises(Dropped, match="nested too deeply"):
        check_dialogue([UserTurn("Hi"), ToolCalls((Call("Book", {}),), (result,))], 1, "")


def test_a_design_becomes_a_json_schema():
    days = {"name": "days", "type": "array", "items": "str", "enum": ["Mon"], "required": False}
    design = {"name": "Book", "description": "Books.", "returns": [{"name": "id", "type": "int"}]}
    assert build_tool(design | {"parameters": [days]}).parameters == {
        "type": "object",
        "properties": {"days": {"type": "array", "items": {"type": "string", "enum": ["Mon"]}, "description": ""}},
        "required": [],
    }
    for parameters in (
        [days, days],
        [days | {"type": "colour"}],
        [days | {"items": "int"}],
        [days | {"name": "a b"}],
        3,
    ):
        with pytest.raises(Dropped):
            build_tool(design | {"parameters": parameters})


@pytest.mark.parametrize(
    "text",
    [
        '<think>{"verdict": "wrong"}</think>{"verdict": "keep"}',
        "With {braces} first.\n```json\n{'verdict': 'keep',}\n```",
        '{"reason": "\\ud800 <think>", "verdict": "keep"}',
    ],
)
def test_an_answer_is_found_among_other_text(text):
    finding = parse_response(Reply(text), QualityVerdict)
    assert finding.verdict == "keep"
    assert finding.reason.encode() is not None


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
def test_a_slip_of_form_is_mended(text, meant):
    assert parse_response(Reply(text), type(meant)) == meant


def test_no_exchange_of_a_broken_script_is_taken_for_the_whole():
    with pytest.raises(Dropped):
        parse_response(Reply('{"exchanges": [oops, {"calls": [], "reply": "Done."}]}'), WriterResponse)


@pytest.mark.parametrize(
    "parameters",
    [
        [{"name": "days", "type": "array", "items": {"type": "string"}, "description": None}],
        [{"name": "days", "type": "array of dates"}],
        {"days": "string[]"},
        {"type": "object", "properties": {"days": {"type": "array", "items": "string"}}, "required": ["days"]},
    ],
)
def test_a_design_may_be_written_in_the_usual_other_ways(parameters):
    tool = build_tool({"name": "Book", "description": "Books.", "parameters": parameters, "returns": {"id": "int"}})
    assert tool.parameters["properties"] == {"days": {"type": "array", "items": {"type": "string"}, "description": ""}}
    assert (tool.parameters["required"], tool.returns["id"]["type"]) == (["days"], "integer")


def test_no_part_of_an_answer_that_was_cut_off_is_taken_for_the_whole():
    with pytest.raises(Dropped) as caught:
        parse_response(
            Reply('{"verdict": "wrong", "like": {"verdict": "keep"}, "reason": "Beca', cut_off=True), QualityVerdict
        )
    assert caught.value.reason == "cut_off"


def function(name, description, **parameters):
    schema = {"type": "object", "properties": parameters, "required": [*parameters][:1]}
    return {"name": name, "description": description, "parameters": schema, "returns": {"id": {"type": "string"}}}


FIND = WrittenCall("FindKennel", {"town": "Leeds"}, "kennel in a town", {"id": "K7"})
BOOK = WrittenCall("BookStay", {"id": "K7", "nights": "3"}, "book a stay", {"id": "S1"})


async def drafted(level, *exchanges):
    text, nights = {"type": "string"}, {"type": "integer", "maximum": 5}
    apis = [
        function("FindKennel", "Finds a kennel.", town=text, note=text),
        function("BookStay", "", id=text, nights=nights),
    ]
    toolset = described_toolset(apis, "apis.json", UserError)
    request = "Board my dog in Leeds for three nights, or 9. He is afraid of loud noises."
    draft = DialogueDraft(request, level, [api.tool for api in toolset.apis.values()], ToolPool(toolset, False))
    assert await draft.extend(WriterResponse(list(exchanges)))
    check_dialogue(draft.turns, level, "")
    return Dialogue("", tuple(draft.turns), (), "").calls


async def test_a_chain_gets_its_searches_and_its_declared_types():
    calls = await drafted(3, Exchange([FIND, BOOK], "Booked."))
    assert [call.name for call in calls] == ["ToolSearcher", "FindKennel", "ToolSearcher", "BookStay"]
    assert calls[-1].arguments == {"id": "K7", "nights": 3}


async def test_calls_may_span_exchanges_and_closing_thanks_are_left_out():
    assert len(await drafted(3, Exchange([FIND]), Exchange([BOOK], "Booked.", "Thanks!"))) == 4


async def test_a_value_can_be_asked_for_and_free_text_is_matched_as_such():
    find = WrittenCall("FindKennel", {"town": "York", "note": "He is afraid of loud noises"}, result={"id": "K7"})
    (call,) = await drafted(1, Exchange([], "Leeds is full. Where else?", "York."), Exchange([find], "There is one."))
    assert call.matching == {"note": "prose"}


@pytest.mark.parametrize(
    ("level", "exchanges", "reason"),
    [
        (1, [Exchange([BOOK, FIND], "Booked.")], "ungrounded"),
        (1, [Exchange([FIND, WrittenCall("BookStay", {"id": "K7", "nights": 9})], "Booked.")], "bad_arguments"),
        (1, [Exchange([WrittenCall("FindKennel", {})], "Found.")], "bad_arguments"),
        (1, [Exchange([WrittenCall("FindKennel", FIND.arguments, result={"id": 7})], "Found.")], "bad_result"),
        (1, [Exchange([FIND, FIND], "Found.")], "malformed"),
        (1, [Exchange([], "No.")], "malformed"),
        (1, [Exchange([FIND], "")], "malformed"),
        (1, [Exchange([FIND], "Found.", "Book it."), Exchange([], "For how long?", "3.")], "malformed"),
        (1, [Exchange([FIND], "I will call [BookStay(id='K7')] next.")], "malformed"),
        (
            2,
            [Exchange([WrittenCall("FindKennel", FIND.arguments, "book a stay", FIND.result)], "Found.")],
            "search_miss",
        ),
        (2, [Exchange([WrittenCall("FindKennel", FIND.arguments, "", FIND.result)], "Found.")], "off_level"),
        (3, [Exchange([FIND], "Found.")], "off_level"),
        (3, [Exchange([FIND], "Found.", "Book it."), Exchange([BOOK], "Booked.")], "off_level"),
    ],
)
async def test_a_faulty_dialogue_is_dropped_for_its_reason(level, exchanges, reason):
    with pytest.raises(Dropped) as caught:
        await drafted(level, *exchanges)
    assert caught.value.reason == reason
