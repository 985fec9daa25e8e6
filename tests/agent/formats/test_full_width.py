"""Calls typed on a Chinese keyboard."""

import pytest

from goldcall.agent import READERS
from goldcall.dialogues import AssistantMessage, Call

CALL = Call("BookTable", {"restaurant": "桂语（湖滨店），二楼", "people": 4})


@pytest.mark.parametrize(
    ("syntax", "text"),
    [
        (
            "react",
            "Thought：订座。\nAction：BookTable。\nAction Input：｛“restaurant”：“桂语（湖滨店），二楼”，“people”：4｝",
        ),
        ("react", "Action：\u3000【BookTable】\nAction Input：{＂restaurant＂：「桂语（湖滨店），二楼」，'people'：4}"),
        ("bracket", "好的。[BookTable（restaurant＝‘桂语（湖滨店），二楼’，people＝4）]"),
        ("bracket", "【BookTable（people＝4，restaurant＝“桂语（湖滨店），二楼”）】。"),
        ("bracket", "［BookTable(people=4, restaurant='桂语（湖滨店），二楼'）］"),
        ("json", "｛“name”：“BookTable”，“arguments”：｛“people”：4，“restaurant”：“桂语（湖滨店），二楼”｝｝"),
    ],
)
def test_full_width_marks_make_a_call_and_stay_as_they_are_in_a_value(syntax, text):
    assert READERS[syntax](text).calls == (CALL,)


@pytest.mark.parametrize("syntax", READERS)
@pytest.mark.parametrize(
    "text", ["【提示（重要）】明天有雨。", "[北京（首都）]很冷", "【AQI（空气指数）】为 40", "集合｛1，2｝"]
)
def test_chinese_text_with_such_marks_stays_a_reply(syntax, text):
    assert READERS[syntax](text) == AssistantMessage(text)
