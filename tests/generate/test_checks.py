"""The checks that code makes before the tester is asked."""

import json

import pytest

from goldcall.apis import toolset_from_definitions
from goldcall.dialogues import Call, Dialogue, ToolCalls, ToolResult, UserError, UserTurn
from goldcall.generate.agents import (
    Exchange,
    WriterResponse,
    WrittenCall,
)
from goldcall.generate.checks import DialogueDraft, build_tool, check_dialogue
from goldcall.generate.config import Dropped
from goldcall.generate.sources import ToolPool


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


def function(name, description, **parameters):
    schema = {"type": "object", "properties": parameters, "required": [*parameters][:1]}
    return {"name": name, "description": description, "parameters": schema, "returns": {"id": {"type": "string"}}}


FIND = WrittenCall("FindKennel", {"town": "Leeds"}, "kennel in a town", {"id": "K7"})
BOOK = WrittenCall("BookStay", {"id": "K7", "nights": "3"}, "book a stay", {"id": "S1"})


async def draft_calls(level, *exchanges):
    text, nights = {"type": "string"}, {"type": "integer", "maximum": 5}
    apis = [
        function("FindKennel", "Finds a kennel.", town=text, note=text),
        function("BookStay", "", id=text, nights=nights),
    ]
    toolset = toolset_from_definitions(apis, "apis.json", UserError)
    request = "Board my dog in Leeds for three nights, or 9. He is afraid of loud noises."
    draft = DialogueDraft(request, level, [api.tool for api in toolset.apis.values()], ToolPool(toolset, False))
    assert await draft.extend(WriterResponse(list(exchanges)))
    check_dialogue(draft.turns, level, "")
    return Dialogue("", tuple(draft.turns), (), "").calls


async def test_a_chain_gets_its_searches_and_its_declared_types():
    calls = await draft_calls(3, Exchange([FIND, BOOK], "Booked."))
    assert [call.name for call in calls] == ["ToolSearcher", "FindKennel", "ToolSearcher", "BookStay"]
    assert calls[-1].arguments == {"id": "K7", "nights": 3}


async def test_calls_may_span_exchanges_and_closing_thanks_are_left_out():
    assert len(await draft_calls(3, Exchange([FIND]), Exchange([BOOK], "Booked.", "Thanks!"))) == 4


async def test_a_value_can_be_asked_for_and_free_text_is_matched_as_such():
    find = WrittenCall("FindKennel", {"town": "York", "note": "He is afraid of loud noises"}, result={"id": "K7"})
    (call,) = await draft_calls(
        1, Exchange([], "Leeds is full. Where else?", "York."), Exchange([find], "There is one.")
    )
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
async def test_an_invalid_dialogue_is_dropped_for_its_reason(level, exchanges, reason):
    with pytest.raises(Dropped) as caught:
        await draft_calls(level, *exchanges)
    assert caught.value.reason == reason
